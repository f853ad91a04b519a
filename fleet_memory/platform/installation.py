"""Noticing an upgrade. A process that outlives one would go on to import a mix of two versions."""

import os
import sys
import time

from fleet_memory import version

_SETTLING = 3.0
"""Seconds to allow the installer, after the version file changes, to write the other files."""


def _written_at() -> float | None:
    try:
        return os.stat(version.__file__).st_ctime
    except OSError:
        return None


_AS_LOADED = _written_at()


def was_replaced() -> bool:
    written = _written_at()
    if written is None or written == _AS_LOADED:
        return False
    return abs(time.time() - written) > _SETTLING and os.access(sys.executable, os.X_OK)
