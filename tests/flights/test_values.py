"""Values learned from features: by `ValueModel`, by a `Bidder`, and in backtests."""

import copy
import re
from itertools import product

import numpy as np
import polars as pl
import pytest

from bidwell import Bidder, InputError, Layout, Pacer, ValueModel, backtest, read_log, sweep
from bidwell.markets.featured import featured_auctions
from bidwell.markets.simulated import NEW_YEAR
from bidwell.problem.schedule import DAY
from bidwell.report.backtest_page import write_backtest_page
from bidwell.report.backtest_table import print_backtest
from bidwell.research import OracleL2fob, Task
from tests.helpers import only

CHANCES = np.array([0.01, 0.01, 0.01, 0.1])  # By site. Prices are alike.


def raw(count=40_000, seed=0, **columns):
    rng = np.random.default_rng(seed)
    site = rng.integers(4, size=count)
    click = (rng.random(count) < CHANCES[site]).astype(float)
    return pl.DataFrame({"site": site, "price": rng.uniform(0.005, 0.015, count), "click": click} | columns)


def play(bidder, log, value=None):
    bids = []
    for site, price, click in log.iter_rows():
        bids.append(bid := bidder.bid(value, features={"site": site}))
        if bid.price >= price:
            bidder.won(bid, paid=price)
            bidder.converted(bid, click)
        else:
            bidder.lost(bid)
    return bids


def taught(log, model=None):
    model = model or ValueModel()
    for site, _, click in log.iter_rows():
        model.learn({"site": site}, click)
    return model


def test_the_model_finds_each_chance_within_a_width_that_narrows():
    model = taught(raw(20_000))
    for site, chance in enumerate(CHANCES):
        assert abs(model.predict({"site": site}) - chance) < model.width({"site": site}) < 2 * chance
    assert model.width({"site": "new"}) > model.width({"site": 0})


def test_weights_undo_the_sampling_of_failures():
    model = ValueModel()
    for i, (site, _, click) in enumerate(raw(100_000).iter_rows()):
        if click or i % 20 == 0:
            model.learn({"site": site}, click, 1 if click else 20)
    assert model.predict({"site": 3}) == pytest.approx(0.1, rel=0.3)


@pytest.mark.parametrize(
    ("days", "impressions", "order"),
    [
        *product([30], [100, 1000], ["clicks last", "clicks first", "shuffled"]),
        *product([5], [1_000_000], ["clicks last", "clicks first"]),
    ],
)
def test_the_counts_of_a_report_teach_each_chance(days, impressions, order):
    rng, model, rows = np.random.default_rng(0), ValueModel(), []
    chances = rng.lognormal(-5.5, 0.8, 100)
    for site in list(range(100)) * days:
        clicks = rng.binomial(impressions, chances[site])
        pair = [(site, 0, impressions - clicks), (site, 1, clicks)]
        rows += pair[::-1] if order == "clicks first" else pair
    for site, outcome, weight in rng.permutation(rows).tolist() if order == "shuffled" else rows:
        model.learn({"site": site}, outcome, weight)
    predicted = [model.predict({"site": site}) for site in range(100)]
    assert np.corrcoef(predicted, chances)[0, 1] > 0.85
    assert sum(predicted) == pytest.approx(chances.sum(), rel=0.2)


def test_sizes_are_learned_by_feature():
    model, rng = ValueModel(), np.random.default_rng(0)
    for i in range(20_000):
        model.learn({"shop": i % 2}, (rng.random() < 0.2) * rng.exponential([10, 50][i % 2]))
    assert [model.predict({"shop": shop}) for shop in (0, 1)] == pytest.approx([2, 10], rel=0.2)


def test_one_heavy_order_moves_sizes_no_further_than_itself():
    model = ValueModel()
    for size in (1.0, 2.0, 1.0):
        model.learn({"shop": "a"}, size)
    model.learn({"shop": "b"}, 50.0, weight=1e6)
    assert model.predict({"shop": "b"}) < 3 * 50


def test_the_model_follows_a_change():
    model = taught(raw(20_000, 1).with_columns(site=3 - pl.col("site")), taught(raw(40_000)))
    assert [model.predict({"site": site}) for site in (0, 3)] == pytest.approx([0.1, 0.01], abs=0.015)


def test_a_saved_model_learns_on_as_the_original(tmp_path):
    model = taught(raw(3000))
    model.save(tmp_path / "model")
    models = (model, ValueModel.load(tmp_path / "model"), copy.deepcopy(model))
    assert len({taught(raw(1000, 1), each).predict({"site": 3}) for each in models}) == 1
    with pytest.raises(InputError, match="not a saved value model"):
        ValueModel.from_bytes(Bidder(budget=1, horizon=1).to_bytes())


@pytest.mark.parametrize(("outcome", "weight"), [(-1, 1), (float("nan"), 1), ("1", 1), (1, -1), (1, None)])
def test_bad_results_are_refused(outcome, weight):
    with pytest.raises(InputError, match="must be a finite number"):
        ValueModel().learn({"site": 1}, outcome, weight)


def test_the_model_is_an_oracle():
    model, context = ValueModel(), [{"arm": 0}, {"arm": 1}]
    for turn in range(400):
        model.update(context, turn % 2, float(turn % 4 == 1))
    assert model.estimate(context).mean == pytest.approx([0, 0.5], abs=0.1)
    assert model.estimate([context] * 3).width.shape == (3, 2)


def test_l2fob_finds_the_best_action_for_each_context_with_the_model_as_its_oracles():
    """Each audience has one creative that it likes. A click earns 1, and the third action shows nothing."""
    contexts = [[{"pair": f"{audience} {creative}"} for creative in ("a", "b", "none")] for audience in "ab"]
    task, rng = Task(horizon=4000, budget=800.0, min_roi=1.5), np.random.default_rng(0)
    learner, totals = OracleL2fob(reward=ValueModel(), cost=ValueModel()).start(task), np.zeros(2)
    for audience in rng.integers(2, size=task.horizon):
        action = learner.choose(contexts[audience])
        chance, cost = (0.0, 0.0) if action == 2 else (0.5 if action == audience else 0.05, 0.2)
        learner.learn(contexts[audience], action, float(rng.random() < chance), cost)
        totals += chance, cost
    reward, spend = totals
    assert spend <= task.budget
    assert reward > 0.85 * 0.5 * task.horizon


def test_a_list_that_is_changed_in_place_is_seen_anew():
    model, features = ValueModel(), {"tags": ["old"]}
    for turn in range(600):
        model.predict(features)
        features["tags"][0] = ("cars", "boats")[turn % 2]
        model.learn(features, turn % 4 == 0)
    assert model.predict({"tags": np.array(["cars", "cars"])}) == pytest.approx(0.5, abs=0.1)
    assert model.predict({"tags": ("boats",)}) < 0.1


def test_a_heavy_row_that_was_wrongly_sure_does_not_lower_all_other_chances():
    model = taught(raw(20_000))
    for _ in range(100):
        model.learn({"site": "sure"}, 1)
    model.learn({"site": "sure"}, 0, weight=100.0)
    assert model.predict({"site": 3}) > 0.06


@pytest.mark.parametrize("value", [None, 0.03])
def test_a_bidder_moves_its_money_to_the_site_that_converts(value):
    log, bidder = raw(), Bidder(budget=60.0, horizon=40_000)
    bids = play(bidder, log, value)
    late_wins = log.filter(np.array([bid.status == "won" and bid.time > 20_000 for bid in bids]))
    assert (late_wins["site"] == 3).mean() > 0.9
    assert 57 < bidder.spend <= 60
    assert bidder.credited == pytest.approx(bidder.realised, rel=0.2)
    assert bidder.reward == pytest.approx(sum(bid.value for bid in bids if bid.status == "won"), rel=0.02)


def test_a_saved_bidder_keeps_what_it_learned_and_awaits():
    bidder = Bidder(budget=20.0, horizon=10_000, min_roi=2.0)
    play(bidder, raw(5000))
    both = (Bidder.from_bytes(bidder.to_bytes()), bidder)
    first, second = ([bid.price for bid in play(each, raw(3000, 1))] for each in both)
    assert first == second


@pytest.mark.parametrize("strategy", ["frontier", "dual"])
@pytest.mark.parametrize(("min_roi", "stake"), [(0.0, 35), (5.0, 14)])
def test_a_small_share_of_the_budget_is_staked_before_any_outcome(strategy, min_roi, stake):
    log = raw().with_columns(click=0.0)
    assert 0 < only(backtest(log, budget=100.0, min_roi=min_roi, strategies=[strategy])).spend <= stake


def test_open_bids_count_towards_the_stake():
    bidder = Bidder(budget=100.0, horizon=100, min_roi=1.0, strategy="linear:multiplier=1")
    bids = [bidder.bid(features={"site": 1}) for _ in range(100)]
    assert 10 <= sum(bid.price for bid in bids) <= 14
    assert bids[-1].reason == "no outcome yet"


def test_a_flight_that_has_spent_its_stake_revives_when_tracking_is_mended():
    log = raw().with_columns(click=pl.col("click") * (pl.int_range(40_000) > 10_000))
    assert only(backtest(log, budget=100.0, min_roi=3.0)).realised > 100


@pytest.mark.parametrize("seed", range(3))
def test_outcomes_that_come_later_than_any_before_do_not_inflate_values(seed):
    """They find their wins already learned, and used to raise every weight at once."""
    drawn, rng = featured_auctions(200_000, seed, click_rate=0.01), np.random.default_rng(seed)
    times = {"time": np.linspace(0, 30 * DAY, 200_000), "outcome_delay": rng.uniform(10, 30, 200_000) * DAY}
    log = drawn.features | times | {"price": drawn.price, "click": drawn.click}
    result = only(backtest(log, budget=drawn.price.sum() / 8))
    assert result.credited < 2 * result.realised  # It is mostly a guess: from 0.3 to 1.6 times, by seed.


def test_outcomes_that_begin_halfway_do_not_unsettle_many_like_features():
    log = raw(30_000).with_columns(click=(pl.int_range(30_000) > 15_000) & (pl.col("price") > 0.009))
    log = log.with_columns(pl.col("site").alias(f"copy{i}") for i in range(40))
    effects = only(backtest(log, budget=200.0)).learned.features
    assert sum(effect.spread for effect in effects) < 1


def test_no_win_is_credited_with_more_than_a_certain_outcome():
    """Each tag triples the chance, until it nears 1."""
    rng, count = np.random.default_rng(0), 20_000
    tags = rng.random((10, count)) < 0.15
    click = rng.random(count) < np.minimum(0.005 * 3.0 ** tags.sum(axis=0), 0.9)
    log = {f"tag{i}": tag for i, tag in enumerate(tags)} | {"price": rng.uniform(1, 2, count), "click": click}
    top = only(backtest(log, budget=6000.0)).learned.calibration[-1]
    assert 0.6 < top.credited / top.wins <= 1.001


def test_the_guess_before_the_first_outcome_leaves_no_trace_in_the_reward():
    result = only(backtest(raw().with_columns(pl.col("price") * 1e6), budget=6e7))
    assert result.credited == pytest.approx(result.realised, rel=0.2)


def test_nothing_is_learned_from_lost_auctions_or_before_an_outcome_arrives():
    log = raw(time=NEW_YEAR + np.linspace(0, DAY, 40_000), outcome_delay=np.full(40_000, DAY / 2))

    def bids(log):
        return only(backtest(log, budget=60.0, keep_bids=True)).bids

    usual = bids(log)
    assert (bids(log.with_columns(click=pl.col("click") * (usual >= log["price"].to_numpy()))) == usual).all()
    unheard = bids(log.with_columns(click=0.0))
    assert (unheard == usual)[:20_000].all()
    assert (unheard != usual).any()


def test_wins_that_still_wait_are_not_failures():
    """A site as good as the rest appears in the last days, when none of its outcomes can have arrived."""
    bidder, rng, due = (
        Bidder(budget=1e3, start=0, end=30 * DAY, strategy="dual"),
        np.random.default_rng(0),
        [],
    )
    for now in np.linspace(0, 30 * DAY, 30_000).tolist():
        while due and due[0].time + 7 * DAY <= now:
            bidder.converted(due.pop(0), 1.0, now)
        bid = bidder.bid(features={"site": "new" if now > 25 * DAY else "old"}, time=now)
        if bid.price:
            bidder.won(bid, paid=bid.price / 2)
            due += [bid] * (rng.random() < 0.05)
    assert bid.value > 0.025  # Taken for failures, its 5,000 wins would leave it under 0.005.
    assert bidder.bid(features={"site": "old"}, time=now).value == pytest.approx(0.05, rel=0.3)


def test_clicks_that_come_at_once_do_not_flatter_a_young_flight():
    bidder = Bidder(
        budget=1e5, start=0, end=7 * DAY, max_cpa=1.0, max_bid=0.02, strategy="linear:multiplier=1"
    )
    assert bidder.bid(features={"site": 0}, time=0).value <= 0.04
    for i in range(3000):
        bid = bidder.bid(features={"site": 0}, time=i / 100)
        bidder.won(bid, paid=0.01)
        bidder.converted(bid, float(i % 10 == 0), i / 100)
    assert bid.value == pytest.approx(0.1, rel=0.2)


@pytest.mark.parametrize("auction", ["first", "second"])
def test_a_budget_too_large_to_spend_does_not_break_a_cost_per_action(auction):
    drawn = featured_auctions(300_000, seed=3)
    log = {"price": drawn.price, "click": drawn.click} | drawn.features
    roomy, vast = (
        only(backtest(log, budget=budget, max_cpa=0.25, auction=auction, keep_bids=True))
        for budget in (300, 1e5)
    )
    assert vast.spend <= 0.25 * (vast.realised + vast.realised_error)
    assert vast.realised > 0.85 * roomy.realised
    assert vast.credited < 1.5 * vast.realised
    assert vast.bids[0] < drawn.price.mean()


@pytest.mark.parametrize("auction", ["first", "second"])
def test_cheap_auctions_that_never_convert_do_not_hide_the_rest(auction):
    rng, count = np.random.default_rng(0), 200_000
    is_junk = rng.random(count) < 0.6
    log = {
        "price": rng.lognormal(0, 0.4, count) * np.where(is_junk, 0.0001, 0.003),
        "site": rng.integers(20, size=count) + 20 * is_junk,
        "click": ~is_junk & (rng.random(count) < 0.004),
    }
    run = only(backtest(log, budget=1000.0, max_cpa=1.5, auction=auction))
    assert run.realised > 0.5 * log["click"].sum()


def test_features_that_the_history_lacks_earn_no_credit():
    bidder = Bidder(budget=60.0, horizon=40_000, history=raw())
    features = {"site": 3} | dict.fromkeys(("device", "country", "size", "exchange"), "new")
    assert bidder.bid(features=features).value == pytest.approx(0.1, rel=0.2)


def test_a_history_warms_values_up():
    bidder = Bidder(budget=60.0, horizon=40_000, history=raw())
    values = [bidder.bid(features={"site": site}).value for site in range(4)]
    assert values == pytest.approx(CHANCES, rel=0.35)
    wins = raw().with_columns(bid=0.02, won=True).rename({"price": "paid"})
    assert Bidder(budget=60.0, horizon=40_000, history=wins).bid(features={"site": 3}).value > 0.07
    with pytest.raises(InputError, match="needs a value column"):
        Pacer(budget=60.0, horizon=40_000, history=raw())


def test_a_raw_log_is_compared_with_one_value_for_all(capsys, tmp_path):
    log = raw(request=np.arange(40_000), campaign=np.arange(40_000) % 2)
    log = log.with_columns(landed=pl.when(pl.col("click") > 0, pl.col("request") % 3 == 0).then(7))
    result = backtest(log, budget=30.0)
    assert result.reading.features == ("site",)
    assert only(result).realised > 2 * result.one_value.realised
    assert result.to_dict()["optimum"] is only(result).share_of_optimum is None
    print_backtest(result, "raw")
    write_backtest_page(result, "raw", tmp_path / "page.html")
    assert "one value for all" in capsys.readouterr().out
    rows = sweep(log, budgets=[30.0], workers=1).rows
    assert rows["reward"].sum() == only(result).realised
    assert rows["optimum"].is_null().all()


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"features": ["site", "copy"]}, "feature 'copy'"),
        ({"features": ["price"]}, "feature 'price'"),
        ({"columns": {"value": "click"}}, "value 'click'"),
        ({"columns": {"value": "copy", "outcome": "click"}}, "value 'copy'"),
    ],
)
def test_what_gives_the_result_away_is_refused_by_name(settings, name):
    with pytest.raises(InputError, match=f"{name} gives the"):
        backtest(raw(2000).with_columns(copy="click"), budget=1.0, **settings)


@pytest.mark.parametrize("features", [(), ["site"]])
def test_a_raw_log_may_be_a_mapping_of_arrays(features):
    log = raw(3000)
    arrays = {name: log[name].to_numpy() for name in log.columns}
    results = [backtest(each, budget=5.0, features=features) for each in (log, arrays)]
    assert results[1].reading.features == ("site",)
    assert only(results[0]).spend == only(results[1]).spend


@pytest.mark.parametrize("features", [(), ["site"]])
@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_a_raw_log_may_be_a_file(tmp_path, suffix, features):
    log = raw(3000)
    getattr(log, f"write_{suffix}")(path := tmp_path / f"log.{suffix}")
    results = [only(backtest(each, budget=5.0, features=features)) for each in (log, path)]
    assert results[0].realised == results[1].realised > 0


@pytest.mark.parametrize("spellings", [("true", "false"), ("YES", "no"), ("1", "")])
def test_clicks_may_be_spelled_as_truths(tmp_path, spellings):
    log = raw(3000)
    log.with_columns(pl.col("click").replace_strict([1.0, 0.0], spellings)).write_csv(tmp_path / "log.csv")
    results = [only(backtest(each, budget=5.0)) for each in (log, tmp_path / "log.csv")]
    assert results[0].realised == results[1].realised > 0


def test_a_feature_with_decimal_commas_is_a_number(tmp_path):
    log = raw(3000, quality=np.random.default_rng(1).lognormal(size=3000))
    log.write_csv(tmp_path / "log.csv", separator=";", decimal_comma=True)
    assert np.array_equal(*(read_log(each).features for each in (log, tmp_path / "log.csv")))


def test_the_features_that_mattered_are_named_with_their_values():
    log = raw(noise=np.arange(40_000) % 7).with_columns(site=pl.format("s{}.example", "site"))
    learned = only(backtest(log, budget=200.0)).learned
    site, noise = learned.features
    assert (site.name, site.best.value, noise.name) == ("site", "s3.example", "noise")
    assert site.best.factor / site.worst.factor == pytest.approx(10, rel=0.4)
    assert noise.spread < site.spread / 5
    assert sum(band.realised for band in learned.calibration) == pytest.approx(
        sum(band.credited for band in learned.calibration), rel=0.1
    )


def test_ipinyou_logs_are_compared_with_their_own_bidder(shared_data):
    path = shared_data / "ipinyou/raw/2259.train.log.txt.gz"
    rows = pl.read_csv(path, separator="\t", has_header=False, infer_schema=False).select(
        pl.nth(20, 23).cast(int)
    )
    result = backtest(path, budget=200_000.0)
    assert (result.as_logged.realised, result.as_logged.wins) == (5, 8355)
    assert result.as_logged.spend == rows.max_horizontal().sum()
    assert result.prices.wins_only
    assert not {"bidid", "IP", "ipinyouid", "bidprice", "keypage"} & {*result.reading.features}


def test_a_log_too_short_to_find_prices_says_so(capsys):
    log = {"bidprice": [300] * 8, "payprice": list(range(40, 96, 7)), "click": [0, 0, 0, 1, 0, 0, 0, 0]}
    print_backtest(result := backtest(log, budget=200.0), "log")
    assert (result.as_logged.spend, result.as_logged.realised) == (516, 1)
    assert "8 auctions cannot show much" in capsys.readouterr().out


def test_a_leak_that_is_not_certain_is_left_out_unless_it_is_named(capsys):
    rng = np.random.default_rng(1)
    log = raw().with_columns(visit=rng.random(40_000) < np.where(raw()["click"] > 0, 0.7, 0.002))
    for named, used, words in [((), ("site",), "Left out"), (["visit"], ("visit",), "may come after")]:
        print_backtest(result := backtest(log, budget=60.0, features=named), "log")
        assert (result.reading.features, result.reading.suspects) == (used, ("visit",))
        assert words in capsys.readouterr().out


def test_a_limit_on_the_cost_of_a_click_is_shown_as_one(capsys):
    print_backtest(backtest(raw(), budget=100.0, max_cpa=0.01), "log")
    printed = capsys.readouterr().out
    assert "a CPC of at most 0.01000" in printed
    assert re.search(r"but broke a limit: realised CPC 0\.\d+ over 0\.01000", printed)


@pytest.mark.parametrize(
    ("limit", "outcome"), [({}, "click"), ({"max_cpa": 1.0}, "conversions"), ({"min_roi": 1.0}, "revenue")]
)
def test_a_floor_is_about_the_outcome_that_it_names(limit, outcome):
    log = raw(2000).with_columns(conversions=pl.col("click") * (pl.int_range(2000) % 2))
    result = backtest(log.with_columns(revenue=30 * pl.col("conversions")), budget=5.0, **limit)
    assert result.reading.used["outcome"] == outcome
    assert ("click" in result.reading.used) == bool(limit)


def test_a_history_teaches_the_outcome_that_the_floor_names():
    history = raw().with_columns(conversions=pl.col("click") * (pl.int_range(40_000) % 4 == 0))
    bidder = Bidder(budget=60.0, horizon=40_000, max_cpa=1.0, history=history)
    assert bidder.bid(features={"site": 3}).value == pytest.approx(CHANCES[3] / 4, rel=0.35)


def test_a_sweep_of_costs_per_action_bids_for_the_same_outcome_as_a_backtest():
    log = raw(4000).with_columns(conversions=pl.col("click") * (pl.int_range(4000) % 2))
    swept = sweep(log, budgets=[5.0], max_cpas=[0.5], workers=1).rows
    assert swept["reward"][0] == backtest(log, budget=5.0, max_cpa=0.5).strategies["frontier"].reward


def test_every_value_is_still_known_after_the_index_has_grown():
    model = ValueModel()
    for site in range(5000):
        model.learn({"site": site}, site % 2)
    middle = model.predict({"site": "new"})
    assert sum((model.predict({"site": site}) > middle) == site % 2 for site in range(5000)) > 4900


def test_a_copy_of_the_price_is_no_feature():
    log = raw(2000)
    log = log.with_columns(billed=1.2 * pl.col("price") * np.random.default_rng(1).uniform(0.98, 1.02, 2000))
    reading = backtest(log, budget=5.0).reading
    assert (reading.features, reading.suspects) == (("site",), ("billed",))


def test_a_column_may_be_chosen_by_its_currency():
    log = {"value": [0.02] * 2, "win_cost": [0.004, 0.005], "win_cost_usd": [0.0044, 0.0055]}
    assert backtest(log, budget=1.0, columns={"price": "win_cost_usd"}).optimum.spend == pytest.approx(0.0099)


def test_micros_are_read_as_money():
    log = {"value": [0.02] * 2, "bid_price_micros_usd": [9000] * 2, "win_cost_micros_usd": [4000, 4300]}
    assert backtest(log).as_logged.spend == pytest.approx(0.0083)


@pytest.mark.parametrize(("roi_on", "ratio"), [("auto", 1.0), ("realised", 10.0)])
def test_a_history_corrects_given_values_only_if_realised_roi_is_asked_for(roi_on, ratio):
    past = read_log(raw(value=np.full(40_000, 0.03)).rename({"click": "outcome"}), Layout(features=["site"]))
    bidder = Bidder(budget=60.0, horizon=40_000, history=past, roi_on=roi_on)
    poor, good = (bidder.bid(0.03, features={"site": site}).credited for site in (0, 3))
    assert good / poor == pytest.approx(ratio, rel=0.3)
