"""The errors and notices that users are meant to read: each gives the cause and the next step."""

import contextlib
import errno
import sqlite3
from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

REPEATS_PURGED = (
    "It repeats text that the user has erased for good. Leave that out, in any wording. "
    "Only they can save it again, with `fleet-memory save` in their terminal."
)
REPAIR = "`fleet-memory doctor --fix` repairs it."


class FleetMemoryError(Exception):
    """The base of all expected refusals and failures. `kind` is a stable code for programs."""

    kind = "failed"
    field = ""
    form_message = ""

    def at(self, field: str, form_message: str = "") -> Self:
        """Name the input that is at fault, and what a form says if the message names a flag."""
        self.field, self.form_message = field, form_message
        return self


class InvalidInput(FleetMemoryError):
    """An argument is wrong. The message says how."""

    kind = "invalid"


class NotFound(FleetMemoryError):
    """What was named does not exist, or may not be seen."""

    kind = "not_found"


class Ambiguous(FleetMemoryError):
    kind = "ambiguous"


class SecretFound(FleetMemoryError):
    """The text holds what looks like a credential, and was not stored."""

    kind = "secret"


class Forgotten(FleetMemoryError):
    kind = "forgotten"


class SwitchedOff(FleetMemoryError):
    """fleet-memory is off for that agent."""

    kind = "off"


class NotAllowed(FleetMemoryError):
    """A limit or a rule forbids the action."""

    kind = "not_allowed"


class Guarded(NotAllowed):
    """An agent would change a guard's memory. With `hold` as its reason, the change can wait."""

    def __init__(self, name: str) -> None:
        self.hold = f"the user has made {name!r} a guard"
        step = "They can do it in a terminal of their own."
        super().__init__(f"The user has made {name!r} a guard, so only they change it. {step}")


class Excluded(FleetMemoryError):
    """The project is closed to agents."""

    kind = "excluded"

    def __init__(self, reason: str = "") -> None:
        usual = "This project is excluded from memory, so nothing was read or saved. "
        usual += "The user can end that with `fleet-memory projects include`."
        super().__init__(reason or usual)


class StoreUnavailable(FleetMemoryError):
    """The home cannot be read or written."""

    kind = "store"


class Damaged(StoreUnavailable):
    pass


class ConfigUnusable(FleetMemoryError):
    """An agent's config file that cannot be edited safely, and is left alone."""

    kind = "config"


class ConfigReadOnly(ConfigUnusable):
    """Config files that only the user can edit."""

    def __init__(self, message: str, to_add: dict[str, str]) -> None:
        super().__init__(message)
        self.to_add = to_add
        """The text that each file lacks, by its path."""


class Outdated(FleetMemoryError):
    """The action that the user approved no longer matches what would happen."""

    kind = "outdated"


class PartlyFailed(FleetMemoryError):
    """Some parts of a piece of work failed, and the others are done."""


def describe(error: BaseException) -> str:
    """Return a readable message for any error, with the path if the OS names one."""
    if isinstance(error, FleetMemoryError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        path = error.filename2 or error.filename
        return f"{error.strerror}: {path}" if path else error.strerror
    if is_damage(error):
        return f"A database is damaged ({error}). {REPAIR}"
    if is_busy(error):
        return "The database is locked by another process. Try again shortly."
    if is_disk_full(error):
        return f"The disk is full, or cannot be written ({error})"
    if is_read_only(error):
        return "fleet-memory's home cannot be written. In a sandbox, allow writing to it."
    return f"{type(error).__name__}: {error}"


def error_name(error: BaseException) -> str:
    """Return SQLite's name for the error, or "" if it is none of SQLite's."""
    return getattr(error, "sqlite_errorname", "")


def is_busy(error: BaseException) -> bool:
    return error_name(error).startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))


def is_damage(error: BaseException) -> bool:
    name = error_name(error)
    return isinstance(error, Damaged) or name.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT"))


def is_disk_full(error: BaseException) -> bool:
    name = error_name(error)
    is_quota = getattr(error, "errno", 0) in (errno.ENOSPC, errno.EDQUOT)
    return is_quota or name in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE", "SQLITE_IOERR_WRITE")


def is_read_only(error: BaseException) -> bool:
    name = error_name(error)
    is_refused = getattr(error, "errno", 0) in (errno.EROFS, errno.EACCES, errno.EPERM)
    return is_refused or name.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN"))


def cannot_write(error: BaseException) -> bool:
    """Return whether only a write has failed, so that reading can go on."""
    return is_disk_full(error) or is_read_only(error)


@contextlib.contextmanager
def tolerating(*tests: Callable[[BaseException], bool]) -> Iterator[None]:
    """Suppress the exceptions for which any of the `tests` returns true."""
    try:
        yield
    except Exception as error:
        if not any(test(error) for test in tests):
            raise


class HeldForApproval(FleetMemoryError):
    """An agent's change was not made yet. It waits in `review` for the user's yes."""

    kind = "held"


FAILURES = (FleetMemoryError, OSError, sqlite3.Error)
"""What can go wrong without a bug of ours."""


class Attention(NamedTuple):
    """A notice of something the user should know or decide. `kind` is a stable code."""

    kind: str
    message: str


class Stopped(Exception):
    """Raised by a progress callback to end long work after the current batch."""
