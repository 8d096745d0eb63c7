"""Calendar days in a time zone, for daily budgets."""

from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from bidwell.problem.errors import InputError


def find_zone(timezone: str) -> ZoneInfo:
    try:
        return ZoneInfo(timezone)
    except (ZoneInfoNotFoundError, ValueError, TypeError, OSError):
        raise InputError(f"timezone must be a name such as UTC or Europe/Paris, not {timezone!r}") from None


def day_bounds(seconds: float, timezone: str) -> tuple[float, float]:
    """The midnights before and after a moment. Where clocks change, they are 23 or 25 hours apart."""
    zone = find_zone(timezone)
    today = datetime.fromtimestamp(seconds // 1, zone).date()
    start, end = (datetime.combine(day, time(), zone).timestamp() for day in (today, today + timedelta(1)))
    return start, end
