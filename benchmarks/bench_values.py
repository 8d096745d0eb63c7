"""Values learned from features, beside Vowpal Wabbit."""

import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import vowpalwabbit

from benchmarks import clicks, learned
from benchmarks.figures import Figure
from bidwell import backtest
from bidwell.markets.featured import featured_auctions


def figures():
    yield from _featured()
    yield from _beside_vowpal()
    yield from _late_conversions()
    yield from _real_clicks()
    yield from _from_files()


def _featured():
    shares = [
        learned.learned_share(drawn, budget, auction)
        for drawn in (featured_auctions(seed=seed) for seed in range(5))
        for budget, auction in product((1 / 32, 1 / 8), ("second", "first"))
    ]
    yield Figure("Featured market, no values: mean share of the informed bidder", np.mean(shares), "%", 80)
    yield Figure("  the worst of 20", min(shares), "%")
    usual = featured_auctions(seed=7)
    shapes = {
        "interactions": learned.with_interactions(usual, 7),
        "a change in mid-flight": learned.with_change(usual, 7),
        "0.05% clicks": featured_auctions(seed=7, click_rate=0.0005),
        "features all noise": featured_auctions(seed=7, fields=learned.NOISE),
    }
    for (name, drawn), divisor in product(shapes.items(), (32, 8)):
        ours, plain = (learned.learned_share(drawn, 1 / divisor, "second", blind) for blind in (False, True))
        yield Figure(
            f"  {name}, 1/{divisor}: points above one value ({plain:.0f}%)", ours - plain, at_least=-3
        )


def _beside_vowpal():
    """One seed, since its loop runs in Python."""
    drawn = featured_auctions(seed=0)
    for divisor, auction in product((32, 8), ("second", "first")):
        case = (drawn, 1 / divisor, auction)
        rival = max(learned.vowpal_share(*case, setting) for setting in clicks.VOWPAL_SETTINGS)
        name = f"  1/{divisor}, {auction} price: points above Vowpal Wabbit behind dual ({rival:.1f}%)"
        yield Figure(name, learned.learned_share(*case) - rival, at_least=0)


def _late_conversions():
    runs = [learned.late_conversions(seed, auction=("second", "first")[seed % 2]) for seed in range(10, 30)]
    ratios = np.array([run.realised / run.spend / floor for run, _, floor in runs])
    yield Figure(
        "Criteo's delays: runs that keep the floor on realised ROI", 100 * (ratios >= 1).mean(), "%", 90
    )
    yield Figure("  the worst ROI over the floor", ratios.min())
    yield Figure("  conversions in the median run", np.median([run.realised for run, _, _ in runs]))
    run, budget, _ = learned.late_conversions(0, converts=False)
    yield Figure("Traffic that never converts: budget spent", 100 * run.spend / budget, "%", at_most=15)


def _real_clicks():
    for name, tags in product(("june", "june_priced"), (False, True)):
        features, click, weight = clicks.real_clicks(name, tags)
        predicted, rate = clicks.ours(features, click, np.ones(len(click)))
        rivals = [clicks.vowpal(features, click, setting) for setting in clicks.VOWPAL_SETTINGS]
        best = round(min(clicks.log_loss(each, click) for each, _ in rivals), 4)
        yield Figure(
            f"{name}{' with tags' * tags}: log loss", clicks.log_loss(predicted, click), at_most=best
        )
        late = slice(len(click) // 2, None)
        ratio = clicks.ours(features, click, weight)[0][late] @ weight[late] / (click[late] @ weight[late])
        yield Figure("  with weights, predicted over real clicks", ratio, at_least=0.95, at_most=1.05)
        yield Figure(
            "  rate from dictionaries over Vowpal Wabbit's", rate / max(r for _, r in rivals), "×", 3
        )


def _from_files(copies=20):
    features, click, _ = clicks.real_clicks("june", False)
    rng, rows = np.random.default_rng(0), copies * len(click)
    log = pl.concat([pl.DataFrame(features).with_columns(click=click)] * copies)
    log = log.with_columns(price=rng.lognormal(0, 0.7, rows))
    lines = (
        f"{1 if y else -1} | {clicks.vowpal_text(row)}\n" for row, y in zip(features, click, strict=True)
    )
    with tempfile.TemporaryDirectory() as folder:
        log.write_parquet(Path(folder, "log.parquet"))
        Path(folder, "log.vw").write_text("".join(lines) * copies)
        backtest(log.head(1000), budget=10.0)
        start = time.perf_counter()
        backtest(Path(folder, "log.parquet"), budget=rows / 8, features=list(features[0]))
        middle = time.perf_counter()
        vowpalwabbit.Workspace(f"--quiet --loss_function logistic -d {folder}/log.vw").finish()
        ratio = (time.perf_counter() - middle) / (middle - start)
    yield Figure("A backtest from Parquet with 13 features", rows / (middle - start), "/s")
    yield Figure("  over Vowpal Wabbit's rate on its own file", ratio, "×", 10)
