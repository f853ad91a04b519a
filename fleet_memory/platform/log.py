"""The log: a small rotated file of what was done and what failed.

It holds only our own words, numbers and code locations. An error's message is never written, since
it may quote a memory, a prompt or a credential.
"""

import contextlib
import errno
from pathlib import Path

from fleet_memory.core.errors import FAILURES, FleetMemoryError, describe, error_name
from fleet_memory.platform import files
from fleet_memory.platform.home import Home

_LARGEST_FILE = 512 * 1024
_FORMAT = "%(asctime)s %(levelname)s [%(process)d] %(message)s"


def log(home: Home, event: str, is_a_failure: bool = False) -> None:
    """Write one entry, unless the home is not in use. `event` must hold none of the user's text."""
    import logging.handlers  # slow to import, and hooks log only failures

    with contextlib.suppress(OSError):  # a log must never be what breaks a command
        if home.is_in_use:
            files.make_folder(home.log.parent)
            # Opened for each entry, since many processes write to it and any may rotate it.
            handler = logging.handlers.RotatingFileHandler(home.log, "a", _LARGEST_FILE, 2, "utf-8")
            handler.setFormatter(logging.Formatter(_FORMAT))
            handler.handleError = lambda record: None  # type: ignore[method-assign]
            with contextlib.closing(handler):
                level = "ERROR" if is_a_failure else "INFO"
                handler.handle(logging.makeLogRecord({"msg": event, "levelname": level}))
            home.log.chmod(files.PRIVATE_FILE)


def log_error(home: Home, work: str, error: BaseException) -> None:
    """Log the kind of an error and where it was raised."""
    import traceback

    code = error_name(error) or errno.errorcode.get(getattr(error, "errno", 0), "")
    frames = traceback.extract_tb(error.__traceback__)
    trace = "".join(f"\n    {each.filename}:{each.lineno} in {each.name}" for each in frames)
    log(home, f"{work}: {type(error).__name__} {code}".rstrip() + trace, is_a_failure=True)


def error_for_user(home: Home, work: str, error: Exception) -> Exception:
    """Return the error to tell the user of. One that is a bug is logged, and names the log."""
    if isinstance(error, FAILURES):
        return error
    log_error(home, work, error)
    where = f"`fleet-memory logs` shows where, from {home.log}."
    return FleetMemoryError(f"Unexpected error ({describe(error)}). {where}")


def read_log(home: Home) -> list[str]:
    parts = (files.read_if_present(Path(f"{home.log}{ending}")) for ending in (".2", ".1", ""))
    return b"".join(filter(None, parts)).decode(errors="replace").splitlines()
