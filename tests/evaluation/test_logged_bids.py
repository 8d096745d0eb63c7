"""Logs of a bidder's own results, made by censoring a full log, so that the truth is known."""

import json

import numpy as np
import polars as pl
import pytest

from benchmarks.own_bids import EXACT, Case, cases, errors, logs
from bidwell import Bidder, InputError, backtest
from bidwell.logs.reader import read_log
from bidwell.markets.simulated import display_market, with_outcomes
from bidwell.report.backtest_answer import answer
from bidwell.report.backtest_words import remarks
from tests.helpers import only

FULL = display_market(30_000, seed=3)


def censor(log, bid, auction="second"):
    bid = np.broadcast_to(bid, len(log))
    won = bid >= log.price
    paid = np.where(won, bid if auction == "first" else log.price, np.nan)
    return pl.DataFrame({"value": log.value, "bid": bid, "won": won, "paid": paid}).fill_nan(None)


def varied_bids(log):
    return 0.5 * log.value * np.random.default_rng(1).lognormal(0, 0.5, len(log))


def words(result):
    return " ".join(remarks(result, 10))


def test_as_logged_by_hand():
    log = {"value": [4, 1, 3, 2], "bid": [3, 3, 2, 0], "won": [1, 1, 0, 0], "paid": [1, 2.5, None, None]}
    result = backtest(log, budget=3, min_roi=2)
    logged, prices = result.as_logged, result.prices
    assert (logged.reward, logged.spend, logged.wins, logged.overspend) == (5, 3.5, 2, 0.5)
    assert logged.worst_roi_shortfall == 2
    assert (prices.known, prices.capped, prices.unobserved, prices.observed_up_to) == (2, 0, 2, 2.5)
    # At worst only the two wins are on offer. At best the third costs 2, and the fourth nothing.
    assert prices.optimum_range == pytest.approx((4.5, 9))
    assert json.loads(json.dumps(result.to_dict()))["as_logged"]["name"] == "as logged"
    assert backtest(log, budget=2, period=1).as_logged.overspend == 0.5


@pytest.mark.parametrize("auction", ["second", "first"])
def test_the_truth_lies_within_the_bounds_and_near_the_estimate(auction):
    log = censor(FULL, varied_bids(FULL), auction)
    limits = {"budget": log["paid"].sum(), "auction": auction}
    truth, result = backtest(FULL, **limits), backtest(log, **limits)
    low, high = only(result).reward_range
    assert low < only(truth).reward < high
    assert result.prices.optimum_range[0] < truth.optimum.reward < result.prices.optimum_range[1]
    assert only(result).reward == pytest.approx(only(truth).reward, rel=0.03)
    assert 0 < only(result).modelled_reward < only(result).reward
    assert result.as_logged.reward == pytest.approx(log.filter("won")["value"].sum())


def test_with_every_min_to_win_nothing_is_modelled():
    log = censor(FULL, varied_bids(FULL), "first").with_columns(min_to_win=FULL.price)
    result = backtest(log, budget=10)
    assert only(result).reward == only(backtest(FULL, budget=10, auction="first")).reward
    assert (only(result).reward_range, only(result).modelled_reward) == (None, 0)


def test_wins_alone_give_no_score():
    wins = censor(FULL, 0.002).filter("won")  # A poor bidder: it ignores value.
    result = backtest(wins, budget=wins["paid"].sum())
    assert result.as_logged.reward == pytest.approx(result.optimum.reward)
    assert (result.as_logged.share_of_optimum, only(result).share_of_optimum) == (None, None)
    assert "cannot show whether a strategy beats" in words(result)
    assert "against the logged" not in words(result)


def test_at_first_price_the_payment_is_not_the_price():
    log = censor(FULL, 2 * FULL.value, "first")
    result = backtest(log, budget=10)
    assert (result.terms.auction, result.prices.known) == ("first", 0)
    truth = only(backtest(FULL, budget=10, auction="first")).reward
    assert only(result).reward_range[0] < truth < only(result).reward_range[1]
    assert only(result).modelled_reward > 0.9 * only(result).reward
    with pytest.raises(InputError, match="not the price to beat"):
        backtest(log, budget=10, auction="second")
    misnamed = backtest(log.filter("won").drop("bid"), budget=10, auction="first", columns={"price": "paid"})
    assert misnamed.prices.known == 0


def test_losses_need_their_bids():
    with pytest.raises(InputError, match="add a bid column"):
        backtest(censor(FULL, 0.002).drop("bid"), budget=10)


def test_field_case_11_prices_seen_only_on_wins():
    price = np.random.default_rng(0).uniform(0, 10, 20_000)
    won = price <= 4
    log = {"value": np.full(20_000, 8.0), "bid": np.full(20_000, 4.0), "won": won, "paid": price * won}
    estimated = read_log(log).price
    assert (estimated <= 4).mean() == pytest.approx(0.4, abs=0.01)
    assert (estimated[~won] > 4).all()
    assert estimated.mean() > 4  # Although the average paid is 2.
    result = backtest(log, budget=30_000)
    assert result.prices.unobserved == (~won).sum()
    assert "above 4.000 prices are unobserved" in words(result)


def test_lost_auctions_do_not_count_as_failures_to_convert():
    full = with_outcomes(FULL, size=0.05)
    log = censor(full, 0.4 * full.value).with_columns(outcome=pl.when("won").then(pl.Series(full.outcome)))
    assert backtest(log, budget=10).bias.calibration == pytest.approx(1, abs=0.1)


def test_a_censored_history_teaches_nearly_as_much_as_a_full_one():
    today = display_market(2000, seed=4)
    past = display_market(2000, seed=5)
    full, censored = (
        only(backtest(today, budget=0.3, history=history)).reward
        for history in (past, censor(past, varied_bids(past)))
    )
    assert censored == pytest.approx(full, rel=0.02)


def test_a_history_of_wins_alone_is_not_learned_from():
    wins = censor(FULL, 0.002).filter("won")
    result = backtest(FULL, budget=10, history=wins)
    assert only(result).reward == only(backtest(FULL, budget=10)).reward
    assert "only wins" in result.notes[0]
    with pytest.raises(InputError, match="only wins"):
        Bidder(budget=10, horizon=1000, history=wins)


def test_the_servers_log(tmp_path):
    header = "time,campaign,value,bid,won,paid,min_to_win,floor,segment,auction\n"
    (tmp_path / "2027-01-01-0.csv").write_text(
        header + "1798761602.5,shoes,0.006,0.004,1,0.002,,0.0,site,second\n"
        "1798761601.5,shoes,0.006,0.004,0,,0.005,0.0,,second\n"
        "1798761603.5,shoes,0.006,0.003,1,,,0.001,,second\n"
    )
    (tmp_path / "2027-01-01-1.csv").write_text(header + "1798761600.5,hats,0.006,0.004,,,,0.0,,second\n")
    result = backtest(tmp_path, budget=1)
    assert (result.auctions, result.prices.known, result.prices.capped) == (3, 2, 1)
    assert 0.003 <= result.as_logged.spend <= 0.005
    assert result.notes == ("Left out hats: it has no price and no win.",)


@pytest.mark.parametrize("auction", ["second", "first"])
def test_a_shadow_log_is_a_history_but_no_backtest(auction):
    past, today = (display_market(5000, seed=seed, days=1) for seed in (1, 2))
    shadow = {"time": past.time - 86_400, "value": past.value, "bid": past.value, "won": [None] * 5000}
    with pytest.raises(InputError, match="shadow mode"):
        backtest(shadow, budget=1)
    helped, alone = (only(backtest(today, budget=1, auction=auction, history=h)) for h in (shadow, None))
    assert helped.reward > 0.98 * alone.reward


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"paid": [3.0]}, "at most the bid"),
        ({"won": [0]}, "where the bid lost"),
        ({"won": ["maybe"]}, "1 or 0"),
    ],
)
def test_results_that_cannot_be(row, message):
    with pytest.raises(InputError, match=f"row 1: .*{message}"):
        backtest({"value": [1.0], "bid": [2.0], "won": [1], "paid": [1.0]} | row, budget=1)


def test_a_price_of_0_on_a_loss_is_unknown_not_free():
    own = censor(FULL, varied_bids(FULL))
    zeros = own.rename({"paid": "price"}).fill_null(0.0)
    assert only(backtest(zeros, budget=10)).reward == only(backtest(own, budget=10)).reward
    assert "taken to be free" in words(backtest(zeros.select("value", "price"), budget=10))


@pytest.mark.parametrize(
    "zeros",
    [
        lambda own: own.drop("won").with_columns(min_to_win=0.0),
        lambda own: own.with_columns(price=0.0, min_to_win="paid").fill_null(0.0),
    ],
)
def test_a_price_of_0_is_unknown_beside_a_payment_or_a_price(zeros):
    own = censor(FULL, varied_bids(FULL))
    assert only(backtest(zeros(own), budget=10)).reward == only(backtest(own, budget=10)).reward


def test_a_price_of_0_on_a_win_with_no_payment_is_unknown():
    own = censor(FULL, varied_bids(FULL), "first").drop("paid")
    zeros, blank = (
        backtest(log, budget=10, auction="first") for log in (own.with_columns(min_to_win=0.0), own)
    )
    assert only(zeros).reward == only(blank).reward


def test_a_history_shared_by_all_keeps_its_order():
    past = pl.DataFrame({"value": FULL.value, "price": FULL.price}).sort("price")
    named = past.with_columns(campaign=pl.Series(["a", "b"] * 15_000))
    assert len({only(backtest(FULL, budget=5, history=history)).reward for history in (past, named)}) == 1


@pytest.mark.parametrize("named", [True, False])
def test_one_campaigns_history_of_wins_alone_is_set_aside(named):
    own = censor(FULL, varied_bids(FULL))
    whole, wins = own.with_columns(campaign=pl.lit("a")), own.filter("won").with_columns(campaign=pl.lit("b"))
    today = pl.DataFrame({"value": FULL.value, "price": FULL.price})
    today = today.with_columns(campaign=pl.Series(["a", "b"] * 15_000)) if named else today
    mixed, clean = (backtest(today, budget=5, history=past) for past in (pl.concat([whole, wins]), whole))
    assert only(mixed).reward == only(clean).reward
    assert "such as 'b', was not used: it holds only wins" in words(mixed)


def test_without_a_budget_each_campaign_gets_what_it_spent():
    own = censor(FULL, varied_bids(FULL)).with_columns(campaign=pl.Series(["a", "b", "b"] * 10_000))
    spent = dict(own.group_by("campaign").agg(pl.col("paid").sum()).rows())
    assert {name: part.terms.budget for name, part in backtest(own).campaigns.items()} == pytest.approx(spent)
    with pytest.raises(InputError, match="give a budget"):
        backtest(own, period=5000)
    with pytest.raises(InputError, match="give a budget"):
        backtest(FULL)


def test_lost_auctions_convert_as_wins_with_their_features_did():
    rng = np.random.default_rng(0)
    site, won = rng.integers(2, size=40_000), rng.random(40_000) < 0.5
    click = won & (rng.random(40_000) < np.where(site, 0.08, 0.01))
    own = {"site": site, "noise": rng.integers(500, size=40_000), "bid": np.ones(40_000), "won": won}
    outcome = read_log(own | {"click": click}).outcome
    assert (outcome[won] == click[won]).all()
    assert [outcome[~won & (site == i)].mean() for i in (0, 1)] == pytest.approx([0.01, 0.08], rel=0.3)


def test_over_varied_markets_the_estimate_is_centred_and_its_interval_holds_the_truth():
    simulated = [case for case in cases(2000) if case.shape != "real"][::3]
    error, half = np.transpose([found for case in simulated for found in errors(case, [1.3], 20_000)])
    assert abs(np.median(error)) < 4
    assert np.mean(abs(error) <= half + EXACT) >= 0.8
    assert np.median(half) < 20


def test_a_bidder_that_knew_which_auctions_click_does_not_flatter_those_that_it_lost():
    rng = np.random.default_rng(0)
    rate, price = rng.lognormal(-3.5, 0.7, 60_000), rng.lognormal(-3.2, 0.5, 60_000)
    won, click = rate >= price, rng.random(60_000) < rate
    assert click[won].mean() > 2 * click[~won].mean()
    drawn = read_log({"bid": rate, "won": won, "paid": price * won, "click": click & won}).outcome
    assert drawn[~won].sum() == pytest.approx(click[~won].sum(), rel=0.2)


def test_lost_auctions_keep_clicks_as_a_guide_to_conversions():
    rng = np.random.default_rng(0)
    site, won = rng.integers(2, size=40_000), rng.random(40_000) < 0.5
    click = won & (rng.random(40_000) < np.where(site, 0.08, 0.01))
    own = {"site": site, "bid": np.ones(40_000), "won": won, "click": click}
    log = read_log(own | {"outcome": click & (rng.random(40_000) < 0.05)})
    assert [log.click[~won & (site == i)].mean() for i in (0, 1)] == pytest.approx([0.01, 0.08], rel=0.3)
    assert log.click[log.outcome > 0].all()


def test_the_interval_is_wide_only_where_the_log_cannot_tell():
    def error_of(auction):
        own, _ = logs(Case(0, "lognormal", "constant", auction, valued=True, linked=False), 20_000)
        result = backtest(own, budget=0.1 * own["paid"].sum(), auction=auction)
        assert result.to_dict()["strategies"][0]["model_error"] == only(result).model_error
        return only(result).model_error / only(result).reward

    # A small budget buys prices under the logged bid, which only second price shows.
    assert error_of("second") < 0.02 < 0.08 < error_of("first")


def test_a_lead_that_the_gaps_could_explain_is_called_so():
    own = censor(FULL, 0.002, "first")
    close, poor = (
        answer(backtest(own, strategies=["frontier", rival])) for rival in ("pid", "linear:multiplier=0.01")
    )
    assert "gaps could explain" in str(close)
    assert "could explain" not in str(poor)
    assert "90% interval" in str(poor)


def test_drawn_outcomes_are_no_evidence_of_biased_values():
    full = with_outcomes(FULL, size=0.05)
    own = censor(full, 0.002).with_columns(outcome=pl.when("won").then(pl.Series(full.outcome)))
    assert backtest(own, budget=10).bias.error > 2 * backtest(full, budget=10).bias.error


def test_outcomes_of_worthless_wins_leave_the_model_finite():
    won = np.arange(30) % 2
    own = {"value": 1.0 - won, "bid": np.arange(1.0, 31), "won": won, "outcome": won}
    assert np.isfinite(only(backtest(own, budget=10)).model_error)
