"""Times are seconds since the epoch inside, and ISO 8601 in UTC outside."""

from __future__ import annotations

import time

from fleet_memory.core.errors import InvalidInput

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR
_UNITS = {"h": HOUR, "d": DAY, "w": 7 * DAY}


def now() -> float:
    return time.time()


def is_recent(moment: float, seconds: float) -> bool:
    """A moment in the future is not: it was noted by a clock that has been corrected since."""
    return 0 <= now() - moment < seconds


def iso(moment: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))


def age(moment: float) -> str:
    seconds = now() - moment
    for unit, size in (("y", 365 * DAY), ("mo", 30 * DAY), ("d", DAY), ("h", HOUR), ("m", MINUTE)):
        if seconds >= size:
            return f"{int(seconds // size)}{unit} ago"
    return "just now"


def parse(written: str) -> float:
    """A moment, from an ISO date or time (UTC unless it says otherwise) or an age such as 7d."""
    from datetime import UTC, datetime

    count, unit = written[:-1], written[-1:]
    if count.isdecimal() and unit in _UNITS:
        return now() - int(count[:9]) * _UNITS[unit]
    try:
        moment = datetime.fromisoformat(written)
    except ValueError:
        raise InvalidInput(f"{written!r} is no time. Write 2026-01-31, 12h, 7d or 4w.") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
