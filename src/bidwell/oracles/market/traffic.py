"""How many auctions a timed flight has still to come.

Rates are kept for each hour of the week. An hour's forecast leans on the same hour of other days,
and an hour never seen gets the mean. Traffic that has lately run above or below its forecast is
expected to go on so for a few hours.
"""

import math
from typing import Annotated

import numpy as np

from bidwell.jit.kernels import Floats, step
from bidwell.jit.records import Record

HOUR = 3600.0
WEEK = 168
PERSISTENCE = 3 * HOUR
WEEKLY_KEEP = 0.6  # Of an hour's past weeks, each time it comes round.


class Traffic(Record):
    counted_to: float  # The time up to which auctions are counted.
    recent: float
    recent_forecast: float
    auctions: Annotated[Floats, WEEK]
    seconds: Annotated[Floats, WEEK]
    rate: Annotated[Floats, WEEK]


@step
def count_traffic(traffic: Traffic, auctions: float, time: float) -> None:
    """Count auctions that came in the hour of `counted_to`, and the time passed since."""
    since = traffic.counted_to
    traffic.auctions[int(since // HOUR) % WEEK] += auctions
    fade = math.exp(min(since - time, 0.0) / HOUR)
    traffic.recent = (traffic.recent + auctions) * fade
    since = max(since, time - 4 * WEEK * HOUR)
    while since < time:
        hour = int(since // HOUR)
        until = min((hour + 1) * HOUR, time)
        traffic.seconds[hour % WEEK] += until - since
        traffic.recent_forecast += traffic.rate[hour % WEEK] * (until - since)
        traffic.recent_forecast *= math.exp((since - until) / HOUR)
        if until == (hour + 1) * HOUR:
            traffic.auctions[(hour + 1) % WEEK] *= WEEKLY_KEEP
            traffic.seconds[(hour + 1) % WEEK] *= WEEKLY_KEEP
        since = until
    traffic.counted_to = since


def study_traffic(traffic: Traffic, times: Floats, excluded: Floats) -> None:
    """Count the auctions at these earlier times, which are sorted and lie outside `excluded`."""
    hours = np.arange(max(times[0], times[-1] - 8 * WEEK * HOUR) // HOUR, times[-1] // HOUR + 1)
    starts, ends = np.maximum(hours * HOUR, times[0]), np.minimum((hours + 1) * HOUR, times[-1])
    skipped = np.minimum(ends[:, None], excluded[:, 1]) - np.maximum(starts[:, None], excluded[:, 0])
    seconds = np.maximum(ends - starts - np.maximum(skipped, 0).sum(axis=1), 0)
    auctions = np.diff(np.searchsorted(times, np.append(hours, hours[-1] + 1) * HOUR))
    weight, slot = WEEKLY_KEEP ** ((hours[-1] - hours) // WEEK), hours.astype(int) % WEEK
    traffic.auctions[:] = np.bincount(slot, weight * auctions * (seconds > 0), WEEK)
    traffic.seconds[:] = np.bincount(slot, weight * seconds, WEEK)


@step
def forecast_traffic(traffic: Traffic, end: float, least_seconds: float, ahead: Floats) -> float:
    """Auctions from now to `end`, also by hour in `ahead`. Those so far took at least `least_seconds`."""
    _estimate_rates(traffic, least_seconds, traffic.rate)
    now = traffic.counted_to
    weeks = max(end - now, 0.0) // (WEEK * HOUR)
    surprise = 0.0
    if traffic.seconds[int(now // HOUR + 1) % WEEK] > 0 or traffic.seconds[int(now // HOUR - 23) % WEEK] > 0:
        surprise = min(max((traffic.recent + 30) / (traffic.recent_forecast + 30), 0.5), 3.0) - 1
    expected, since = 0.0, now
    for hour in range(WEEK):
        ahead[hour] = 0.0
    for hour in range(int(now // HOUR), int(now // HOUR) + WEEK + 1):
        if since >= end:
            break
        until = min((hour + 1) * HOUR, now + WEEK * HOUR)
        last_week = max(min(until, end - weeks * WEEK * HOUR) - since, 0.0)
        soon = min(until, end) - since
        auctions = traffic.rate[hour % WEEK] * (weeks * (until - since) + last_week + soon * surprise)
        ahead[hour % WEEK] += auctions
        expected += auctions
        surprise *= 1 - (until - since) / PERSISTENCE
        since = until
    return expected


@step
def _estimate_rates(traffic: Traffic, least_seconds: float, rate: Floats) -> None:
    auctions, seconds = traffic.auctions, traffic.seconds
    all_auctions = all_seconds = 0.0
    for hour in range(WEEK):
        all_auctions += auctions[hour]
        all_seconds += seconds[hour]
    mean = (all_auctions + 1) / max(all_seconds, least_seconds)
    prior_seconds = min(2 / mean, HOUR) + least_seconds
    for hour_of_day in range(24):
        day_auctions = day_seconds = 0.0
        for hour in range(hour_of_day, WEEK, 24):
            day_auctions += auctions[hour]
            day_seconds += seconds[hour]
        daily = (day_auctions + mean * prior_seconds) / (day_seconds + prior_seconds)
        for hour in range(hour_of_day, WEEK, 24):
            rate[hour] = (auctions[hour] + daily * HOUR / 2) / (seconds[hour] + HOUR / 2)
