"""Measuring age for retention, in a way that a wrong clock cannot inflate.

The time is recorded about once a day. An age is the sum of the gaps between those records, and each
gap is capped, since a jump of the clock looks just like a long absence.
"""

import contextlib
import itertools
import sqlite3

from fleet_memory.core import clock
from fleet_memory.store.database import Repository

_SHORTEST_STEP = 20 * clock.HOUR
_LONGEST_STEP = 3 * clock.DAY
"""The most that one gap adds to an age, chosen so that a weekend counts in full."""


class DaysSeen(Repository):
    def record_today(self) -> None:
        if not clock.is_recent(self._db.one("SELECT max(at) FROM days_seen") or 0, _SHORTEST_STEP):
            with contextlib.suppress(sqlite3.Error), self._db.best_effort():
                self._db.execute("DELETE FROM days_seen WHERE at > ?", (clock.now(),))
                self._db.execute("INSERT OR IGNORE INTO days_seen VALUES (?)", (clock.now(),))

    def ago(self, days: float) -> float:
        """Return a timestamp known to be at least `days` days ago, or 0 if there is none."""
        left = days * clock.DAY
        # The newest note may be the wrong clock's own.
        query = "SELECT at FROM days_seen WHERE at <= ? ORDER BY at DESC LIMIT 1, -1"
        for later, earlier in itertools.pairwise(self._db.column(query, (clock.now(),))):
            if (step := min(later - earlier, _LONGEST_STEP)) >= left:
                return float(earlier + step - left)
            left -= step
        return 0
