"""The errors that are no bug of ours, for code that must carry on after one."""

import sqlite3

from fleet_memory.core.errors import FleetMemoryError

FAILURES = (FleetMemoryError, OSError, sqlite3.Error)
"""What can go wrong without a bug of ours."""
