"""Values learned from features, beside Vowpal Wabbit."""

from itertools import product

import numpy as np

from benchmarks import clicks, learned
from benchmarks.figures import Figure
from bidwell import backtest
from bidwell.markets.featured import featured_auctions
from tests.helpers import only

BUDGETS = (1 / 32, 1 / 8)  # Of all prices.
CASES = list(product(BUDGETS, ("second", "first")))


def figures():
    yield from _featured()
    yield from _beside_vowpal()
    yield from _late_conversions()
    yield from _budget_too_large()
    yield from _leaning_on_clicks()
    yield from _real_clicks()


def _featured():
    shares = [
        learned.learned_share(drawn, budget, auction)
        for drawn in (featured_auctions(seed=seed) for seed in range(5))
        for budget, auction in CASES
    ]
    yield Figure("Featured market, over two budgets, both rules and five seeds", shares, "%", 80, mean=True)
    usual = featured_auctions(seed=7)
    shapes = {
        "interactions": learned.with_interactions(usual, 7),
        "a change in mid-flight": learned.with_change(usual, 7),
        "0.05% clicks": featured_auctions(seed=7, click_rate=0.0005),
        "features all noise": featured_auctions(seed=7, fields=learned.NOISE),
    }
    for name, drawn in shapes.items():
        leads = [
            learned.learned_share(drawn, budget, "second")
            - learned.learned_share(drawn, budget, "second", blind=True)
            for budget in BUDGETS
        ]
        yield Figure(f"Lead on one value for all: {name}", leads, "points", worst_at_least=-3)


def _beside_vowpal():
    """One seed, since its loop runs in Python."""
    drawn = featured_auctions(seed=0)
    leads = [
        learned.learned_share(drawn, *case)
        - max(learned.vowpal_share(drawn, *case, setting) for setting in clicks.VOWPAL_SETTINGS)
        for case in CASES
    ]
    yield Figure("Lead on Vowpal Wabbit behind dual", leads, "points", worst_at_least=0)


def _late_conversions():
    runs = [learned.late_conversions(seed, auction=("second", "first")[seed % 2]) for seed in range(10, 30)]
    ratios = np.array([run.realised / run.spend / floor for run, _, floor in runs])
    yield Figure(
        "Criteo's delays: runs that keep the floor on realised ROI", 100 * (ratios >= 1).mean(), "%", 90
    )
    yield Figure("  realised ROI over the floor", ratios)
    yield Figure("  conversions", [run.realised for run, _, _ in runs])
    run, budget, _ = learned.late_conversions(0, converts=False)
    yield Figure("Traffic that never converts: budget spent", 100 * run.spend / budget, "%", at_most=15)


def _budget_too_large():
    logs = [learned.raw_log(featured_auctions(300_000, seed)) for seed in range(20, 30)]
    for name, max_cpa in ("usually in reach", 0.25), ("seldom in reach", 0.12):
        runs = [
            only(backtest(log, budget=1e5, max_cpa=max_cpa, auction=auction))
            for log in logs
            for auction in ("second", "first")
        ]
        costs = [run.spend / run.realised / max_cpa for run in runs]
        yield Figure(f"A budget too large to spend: CPC over a limit that is {name}", costs, "×")


def _leaning_on_clicks():
    for name, likeness in ("follow conversions", 1.0), ("half follow them", 0.5), ("are no guide", 0.0):
        with_clicks, without = np.transpose([learned.rare_conversions(seed, likeness) for seed in range(10)])
        yield Figure(
            f"Rare conversions: gain from clicks that {name}", 100 * (with_clicks / without - 1), "%"
        )


def _real_clicks():
    for name, tags in product(("june", "june_priced"), (False, True)):
        features, click, weight = clicks.real_clicks(name, tags)
        runs = [clicks.ours(features, click, np.ones(len(click))) for _ in range(3)]
        predicted, rate = runs[0][0], np.array([rate for _, rate in runs])
        rivals = [clicks.vowpal(features, click, setting) for setting in clicks.VOWPAL_SETTINGS]
        best = round(min(clicks.log_loss(each, click) for each, _ in rivals), 4)
        yield Figure(
            f"{name}{' with tags' * tags}: log loss", clicks.log_loss(predicted, click), at_most=best
        )
        yield Figure("  Vowpal Wabbit's log loss", best)
        late = slice(len(click) // 2, None)
        ratio = clicks.ours(features, click, weight)[0][late] @ weight[late] / (click[late] @ weight[late])
        yield Figure("  with weights, predicted over real clicks", ratio, at_least=0.95, at_most=1.05)
        yield Figure(
            "  rate from dictionaries over Vowpal Wabbit's", rate / max(r for _, r in rivals), "×", 3
        )
