"""Where a campaign's spend should be by now, and where it is heading."""

import time
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from bidwell.live.settings import CampaignSettings
from bidwell.live.status import Standing
from bidwell.problem.periods import day_bounds

HOUR, DAY = 3600, 86_400
Shape = tuple[float, ...]  # Traffic in each hour of the UTC day, with a mean of 1.
EVEN: Shape = (1.0,) * 24


class Pace(NamedTuple):
    expected: float
    projected: float  # At the end of the day or flight, if spend keeps its recent share of the traffic.


def shape_of(requests_by_hour: Mapping[int, int], now: float) -> Shape:
    """From whole days before this hour. It is even until there is one."""
    this_hour = int(now // HOUR * HOUR)
    days = (this_hour - min(requests_by_hour, default=this_hour) - HOUR) // DAY
    requests = [0] * 24
    for hour in range(this_hour - days * DAY, this_hour, HOUR):
        requests[time.gmtime(hour).tm_hour] += requests_by_hour.get(hour, 0)
    return tuple(24 * each / sum(requests) for each in requests) if any(requests) else EVEN


def pace_of(
    campaign: CampaignSettings,
    standing: Standing,
    began: float,
    shape: Shape,
    recent_spend: float,
    now: float,
) -> Pace:
    """`recent_spend` is that of this hour and the one before."""
    start, end = began, standing.ends
    if standing.day:
        midnight, next_midnight = day_bounds(now, campaign.timezone)
        start, end = max(start, midnight), min(end, next_midnight)
    past = _traffic(shape, start, min(now, end))
    ahead = _traffic(shape, max(now, start), end)
    expected = standing.budget * past / (past + ahead) if past else 0.0
    if standing.state in ("paused", "ended"):
        return Pace(expected, standing.spend)
    recent = _traffic(shape, max(began, (now // HOUR - 1) * HOUR), now)
    projected = standing.spend + (recent_spend / recent * ahead if recent else 0.0)
    return Pace(expected, min(projected, max(standing.budget, standing.spend)))


@lru_cache(1000)
def _traffic(shape: Shape, start: float, end: float) -> float:
    """In seconds of average traffic."""
    days, rest = divmod(max(end - start, 0.0), DAY)
    traffic = days * DAY
    for hour in range(int(start // HOUR), int((start + rest) // HOUR) + 1):
        traffic += shape[hour % 24] * (min(start + rest, (hour + 1) * HOUR) - max(start, hour * HOUR))
    return traffic
