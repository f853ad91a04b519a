"""The one way to space out retries."""

from collections.abc import Sequence

from fleet_memory.core import clock


def doubling(first: float, longest: float) -> tuple[float, ...]:
    """Return delays that double, from the first up to the longest."""
    return (*(first * 2**step for step in range(20) if first * 2**step < longest), longest)


def delay_after(failures: int, delays: Sequence[float]) -> float:
    """Return how long to wait after so many failures in a row. The last delay repeats."""
    return delays[min(failures, len(delays)) - 1]


def is_waiting(until: float, longest: float) -> bool:
    """Return whether a retry is still to be waited for. One too far off is a wrong clock's."""
    return 0 < until - clock.now() <= longest
