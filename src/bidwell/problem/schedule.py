"""The hours of the week in which a campaign may bid."""

import math
import re
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

from bidwell.problem.errors import InputError
from bidwell.problem.periods import find_zone

HOUR, DAY, WEEK_HOURS = 3600.0, 86_400.0, 168
WEEK = 7 * DAY
DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
QUARTER = HOUR / 4  # Every zone's hours begin on one.
LONGEST_TEXT = 2000
_DAY_RANGE = re.compile(r"([a-z]{3,})(?:-([a-z]{3,}))?")
_HOUR_RANGE = re.compile(r"(\d\d?)(?::00)?-(\d\d?)(?::00)?")


class Schedule:
    """Days, hours or both, by the clocks of one time zone. Without a text, it is always open.

    >>> office = Schedule("mon-fri 9-17; sat 10-14", "UTC")
    >>> office.open_seconds(0, 7 * DAY) / HOUR
    44.0
    """

    def __init__(self, text: str | None, timezone: str) -> None:
        self._zone = find_zone(timezone)
        if text is not None and not (isinstance(text, str) and len(text) <= LONGEST_TEXT):
            raise _unreadable(text)
        self._hours = frozenset(range(WEEK_HOURS)) if not text else _parse(text)
        self.days_a_week = len({hour // 24 for hour in self._hours})
        self.always_open = len(self._hours) == WEEK_HOURS

    def window(self, time: float) -> tuple[float, float]:
        """When the open span that holds `time`, or else the next one, opens and closes."""
        if self.always_open:
            return -math.inf, math.inf
        return _window(self._hours, self._zone, time // QUARTER * QUARTER)

    def spans(self, start: float, end: float) -> Iterator[tuple[float, float]]:
        """The open parts of a range of time."""
        while start < end:
            opens, closes = self.window(start)
            if opens < end:
                yield max(opens, start), min(closes, end)
            start = closes

    def open_seconds(self, start: float, end: float) -> float:
        """Past the first week, whole weeks are counted without their changes of clock."""
        weeks = max(end - start - WEEK, 0.0) // WEEK
        spans = self.spans(start, end - weeks * WEEK)
        return weeks * len(self._hours) * HOUR + sum(closes - opens for opens, closes in spans)

    def share(self, start: float, until: float, end: float) -> float:
        """Of the open time from `start` to `end`, that which comes before `until`."""
        whole = self.open_seconds(start, end)
        return min(self.open_seconds(start, min(until, end)) / whole, 1.0) if whole else 1.0


@lru_cache(maxsize=16_384)
def _window(hours: frozenset[int], zone: ZoneInfo, time: float) -> tuple[float, float]:
    def first_hour(time: float, is_open: bool, step: float) -> float:
        while True:
            local = datetime.fromtimestamp(time, zone)
            if (24 * local.weekday() + local.hour in hours) == is_open:
                return time - 60 * local.minute - local.second
            time += step

    within = first_hour(time, True, HOUR)
    return first_hour(within, False, -HOUR) + HOUR, first_hour(within, False, HOUR)


@lru_cache(maxsize=256)
def _parse(text: str) -> frozenset[int]:
    """The open hours, counted from Monday's midnight."""
    week: set[int] = set()
    for part in re.sub(r"\s*[-–]\s*", "-", text.lower()).split(";"):
        days: list[int] = []
        hours: list[int] = []
        words = part.replace(",", " ").split()
        for word in words:
            if not hours and (named := _DAY_RANGE.fullmatch(word)):
                first, last = _day(named[1], text), _day(named[2] or named[1], text)
                days += range(first, first + (last - first) % 7 + 1)
            elif (timed := _HOUR_RANGE.fullmatch(word)) and 24 > int(timed[1]) != int(timed[2]) <= 24:
                opens, closes = int(timed[1]), int(timed[2])
                hours += range(opens, closes + 24 * (closes < opens))
            else:
                raise _unreadable(text)
        if words:
            week |= {
                (24 * day + hour) % WEEK_HOURS for day in days or range(7) for hour in hours or range(24)
            }
    if not week:
        raise _unreadable(text)
    return frozenset(week)


def _day(name: str, text: str) -> int:
    for number, day in enumerate(DAYS):
        if day.startswith(name):
            return number
    raise _unreadable(text)


def _unreadable(text: object) -> InputError:
    return InputError(
        "schedule must be days and then whole hours, with a semicolon between its parts, "
        f'such as "mon-fri 9-17; sat 10-14", not {text!r:.80}'
    )
