"""A total with a daily cap, part-days, schedules and even delivery, through every interface."""

import math
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from bidwell import Bidder, InputError, Pacer, backtest
from bidwell.logs.log import Log
from bidwell.markets.simulated import display_market
from bidwell.problem.schedule import DAY, HOUR, Schedule
from bidwell.problem.terms import LATEST_TIME, Terms
from tests.helpers import only, play

MONDAY = 4 * DAY


def market(start, end, per_hour=300, seed=0):
    """Nights are cheap, so a bidder that is free to would spend most in them."""
    rng = np.random.default_rng(seed)
    time = np.sort(rng.uniform(start, end, round((end - start) / HOUR * per_hour)))
    price = rng.lognormal(0.5 * np.cos(2 * np.pi * (time / DAY - 0.5)), 0.6)
    return Log(rng.lognormal(0, 0.5, len(time)), price, time=time)


def spend_by(log, bids, seconds):
    return np.bincount(((log.time - MONDAY) // seconds).astype(int), log.price * (bids >= log.price))


def replayed(log, **settings):
    return only(backtest(log, keep_bids=True, **settings))


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        ("9-17", {24 * day + hour for day in range(7) for hour in range(9, 17)}),
        ("Sat, SUNDAY", set(range(120, 168))),
        ("sun-mon 09:00 – 10:00, 14-15", {9, 14, 153, 158}),
        ("sun 23-1; tues 0-1;", {167, 0, 24}),
    ],
)
def test_a_schedule_opens_the_hours_that_it_names(text, hours):
    schedule = Schedule(text, "UTC")
    assert {
        h for h in range(168) if schedule.open_seconds(MONDAY + h * HOUR, MONDAY + (h + 1) * HOUR)
    } == hours
    assert schedule.open_seconds(MONDAY, MONDAY + 700 * DAY) == 100 * len(hours) * HOUR


@pytest.mark.parametrize(
    "text",
    ["9-17 mon", "mon 9-17, sat 10-14", "9:30-17", "9-9", "9-25", "24-2", "mo", "weekdays", ";", ["mon"]],
)
def test_an_unclear_schedule_is_refused(text):
    with pytest.raises(InputError, match="schedule must be"):
        Bidder(daily_budget=1, schedule=text)


def test_a_schedule_follows_local_clocks():
    def at(zone, *moment):
        return datetime(2027, *moment, tzinfo=ZoneInfo(zone)).timestamp()

    india = [at("Asia/Kolkata", 1, 4, hour) for hour in (3, 9, 17)]
    assert Schedule("9-17", "Asia/Kolkata").window(india[0]) == tuple(india[1:])
    paris = Schedule("sun 0-6", "Europe/Paris")
    assert paris.open_seconds(at("Europe/Paris", 3, 27), at("Europe/Paris", 3, 29)) == 5 * HOUR
    assert paris.open_seconds(at("Europe/Paris", 10, 30), at("Europe/Paris", 11, 1)) == 7 * HOUR


@pytest.mark.parametrize(
    ("changes", "day", "spent", "budget"),
    [
        ({}, 0, 0, 100),  # A tenth of the total,
        ({}, 5, 400, 120),  # or a fifth of what is left,
        ({}, 5, 0, 150),  # within the cap.
        ({}, 9, 990, 10),
        ({}, 9, 1001, 0),
        ({"end": LATEST_TIME}, 3, 900, 100),
        ({"end": LATEST_TIME, "start": MONDAY + 22 * HOUR}, 0, 0, 12.5),
        ({"end": MONDAY + 9.5 * DAY}, 9, 0, 75),
        ({"schedule": "mon-fri"}, 0, 0, 125),  # There are eight working days.
        ({"schedule": "mon-fri"}, 5, 0, 0),
        ({"schedule": "mon 9-10; tue", "budget": 550}, 0, 0, 100),  # The three later days can hold 450.
        ({"schedule": "9-17", "start": MONDAY + 15 * HOUR, "budget": 1e6}, 0, 0, 37.5),
    ],
)
def test_a_days_budget(changes, day, spent, budget):
    terms = Terms(
        **{"budget": 1000, "daily_budget": 150, "start": MONDAY, "end": MONDAY + 10 * DAY} | changes
    )
    assert terms.day_budget(MONDAY + (day + 0.99) * DAY, spent) == pytest.approx(budget)


@pytest.mark.parametrize("limits", [{"daily_budget": 240}, {"budget": 240, "period": "day"}])
@pytest.mark.parametrize("is_stated", [True, False])
def test_a_launch_at_22_00_gets_two_hours_money(limits, is_stated):
    log = market(MONDAY + 22 * HOUR, MONDAY + 3 * DAY)
    result = backtest(log, keep_bids=True, start=MONDAY + 22 * HOUR if is_stated else None, **limits)
    first, *rest = spend_by(log, only(result).bids, DAY)
    assert 17 < first <= 20.1
    assert 230 < min(rest) <= max(rest) <= 240
    assert result.optimum.spend == pytest.approx(500, abs=0.2)


def test_a_log_of_office_hours_has_whole_days():
    log = market(MONDAY + 9 * HOUR, MONDAY + 17 * HOUR)
    assert replayed(log, daily_budget=100).spend == pytest.approx(100, rel=0.02)


def test_a_total_is_spread_over_the_days_left_within_the_cap():
    log = market(MONDAY, MONDAY + 5 * DAY)
    log = log.take(np.flatnonzero((log.time < MONDAY + DAY) | (log.time >= MONDAY + 3 * DAY)))
    settings = {"budget": 500, "daily_budget": 180, "start": MONDAY, "end": MONDAY + 5 * DAY}
    result = backtest(log, keep_bids=True, **settings)
    days = spend_by(log, only(result).bids, DAY)
    assert days == pytest.approx([100, 0, 0, 180, 180], rel=0.04)
    assert (days <= [100, 0, 0, 180, 180]).all()
    assert result.optimum.spend == pytest.approx(500)


@pytest.mark.parametrize("limits", [{"daily_budget": 80}, {"budget": 240}, {"budget": 240, "even": True}])
def test_all_the_money_is_spent_within_the_schedule(limits):
    log = market(MONDAY, MONDAY + 7 * DAY)
    hours = {"schedule": "mon,wed 9-12, 13-17; fri 10-17", "timezone": "Asia/Kolkata"}
    settings = limits | hours | {"start": MONDAY, "end": MONDAY + 7 * DAY}
    result = replayed(log, **settings)
    day, hour = np.divmod((log.time - MONDAY + 5.5 * HOUR) // HOUR, 24)
    is_open = np.isin(day, (0, 2)) & np.isin(hour, (9, 10, 11, 13, 14, 15, 16))
    is_open |= (day == 4) & (hour >= 10) & (hour < 17)
    assert not result.bids[~is_open].any()
    assert 232 < result.spend <= 240
    assert result.share_of_optimum > (0.85 if "even" in limits else 0.92)  # The optimum need not be even.
    np.testing.assert_array_equal(play(Bidder(**settings), log), result.bids)


@pytest.mark.parametrize("limits", [{"daily_budget": 480}, {"budget": 1440}])
def test_even_delivery_gives_each_hour_the_same(limits):
    log, flight = market(MONDAY, MONDAY + 3 * DAY, per_hour=1000), {"start": MONDAY, "end": MONDAY + 3 * DAY}
    free, even = (
        spend_by(log, replayed(log, **limits, **flight, even=each).bids, HOUR) for each in (False, True)
    )
    assert free.max() > 40
    assert 15 < even.min() <= even.max() < 24
    assert (even.cumsum() <= 20 * np.arange(1, 73) + 1e-9).all()
    assert even.sum() > 1425


def test_campaigns_that_share_a_history_expect_their_own_part_of_its_traffic():
    past, log = (display_market(60_000, seed, days=1).columns() for seed in (1, 2))
    past["time"] = past["time"] - 7 * DAY
    campaign = {"campaign": np.arange(60_000) % 10}
    named, pooled = (only(backtest(log | campaign, budget=3, history=past | each)) for each in (campaign, {}))
    assert pooled.reward > 0.997 * named.reward


def test_a_saved_bidder_keeps_its_hours_and_its_total():
    log = market(MONDAY, MONDAY + 2 * DAY, per_hour=100)
    settings = {"budget": 50, "daily_budget": 30, "schedule": "6-20", "even": True, "end": MONDAY + 2 * DAY}
    bidder, bids = Bidder(start=MONDAY, **settings), []
    for first in range(0, len(log), 700):
        bids.append(play(bidder, log.span(first, first + 700)))
        bidder = Bidder.from_bytes(bidder.to_bytes())
    np.testing.assert_array_equal(np.concatenate(bids), play(Bidder(start=MONDAY, **settings), log))


def test_a_closed_hour_gives_its_reason_and_can_be_opened():
    bidder = Bidder(daily_budget=10, start=MONDAY, schedule="9-17")
    bid = bidder.bid(1.0, time=MONDAY + 8 * HOUR)
    assert (bid.price, bid.reason) == (0, "outside schedule")
    bidder.lost(bid)
    assert bidder.bid(1.0, time=MONDAY + 9 * HOUR).price > 0
    assert bidder.bid(1.0, time=MONDAY + 17 * HOUR).price == 0
    bidder.update(schedule="")
    assert bidder.bid(1.0, time=MONDAY + 17 * HOUR).price > 0


def test_a_pacer_allows_nothing_in_closed_hours():
    pacer = Pacer(daily_budget=80, start=MONDAY, schedule="9-17", even=True)
    assert [0 < pacer.step(time=MONDAY + h * HOUR).allowance <= 10 for h in (8, 9, 17)] == [
        False,
        True,
        False,
    ]
    assert pacer.step(time=MONDAY + 18 * HOUR).allowance == 0


def test_update_adds_a_total_but_no_daily_cap():
    bidder = Bidder(daily_budget=100, start=MONDAY, end=MONDAY + 10 * DAY)
    bidder.update(budget=500)
    assert bidder.left == pytest.approx(50)
    with pytest.raises(InputError, match="cannot be added"):
        Bidder(budget=1, start=0, end=DAY).update(daily_budget=1)


def test_a_callers_ledger_overrides_the_terms_for_one_day():
    bidder = Bidder(daily_budget=240, start=MONDAY + 22 * HOUR)
    bidder.pace_to(75, time=MONDAY + 23 * HOUR)
    assert bidder.left == 75
    bidder.pace_to(None)
    assert bidder.left == pytest.approx(20)
    bidder.pace_to(0)
    assert bidder.bid(1.0, time=MONDAY + 23 * HOUR).price < 1e-9
    bidder.bid(1.0, time=MONDAY + DAY)
    assert bidder.left == 240


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"daily_budget": 1, "horizon": 10},
        {"daily_budget": math.nan},
        {"budget": 5, "daily_budget": 1, "period": "day"},
        {"budget": 1, "horizon": 10, "even": True},
        {"daily_budget": 1, "even": "no"},
        {"budget": 1, "horizon": 10, "schedule": "9-17"},
    ],
)
def test_limits_that_cannot_be_kept_are_refused(settings):
    with pytest.raises(InputError):
        Bidder(**settings)
