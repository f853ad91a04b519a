"""Durable, atomic file writes, and reads that cannot hang or flood."""

import contextlib
import errno
import os
import stat
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.ids import new_id

if sys.platform == "win32":
    from fleet_memory.platform.windows import files as _own
else:
    from fleet_memory.platform.posix import files as _own

T = TypeVar("T")
PRIVATE_FILE = 0o600
PRIVATE_FOLDER = _own.FOLDER_MODE
LONGEST_PATH = _own.LONGEST_PATH
STAGED_SUFFIX = ".fleet-tmp"
_FLUSHED_AT_ONCE = 16
_PATIENCE = 3.0
"""Seconds to wait for a file that another program has open. Indexers and scanners soon let go."""
GLANCE = 0.1
"""The same, where the work can be left for later."""

changed_at = _own.changed_at
is_in_use = _own.is_in_use
is_never_writable = _own.is_never_writable
link_or_copy = _own.link_or_copy
lock_open_file = _own.lock_open_file
make_private = _own.make_private
open_to_read = _own.open_to_read
read_pieces = _own.read_pieces
signature = _own.signature
try_lock = _own.try_lock


class FileInUse(OSError):
    """On Windows, a file cannot be replaced or deleted while another program has it open."""


def _patiently(work: Callable[[], T], path: str | Path, seconds: float) -> T:
    deadline = time.monotonic() + seconds
    while True:
        try:
            return work()
        except OSError as error:
            if not is_in_use(error, path):
                raise
            if time.monotonic() >= deadline:
                cause = "Another program has it open. Close that, and try again"
                raise FileInUse(errno.ETXTBSY, cause, str(path or error.filename)) from error
            time.sleep(0.01)


def replace(source: str | Path, target: str | Path, seconds: float = _PATIENCE) -> None:
    _patiently(lambda: os.replace(source, target), target, seconds)


def unlink(path: Path, seconds: float = _PATIENCE) -> None:
    """Delete a file, if it is there."""
    _patiently(lambda: path.unlink(missing_ok=True), path, seconds)


def remove_tree(folder: Path, seconds: float = _PATIENCE) -> None:
    """Delete a folder, if it is there. On Windows git's read-only files would resist."""
    import shutil

    def again(remove: Callable[[str], object], path: str, _: object) -> None:
        if os.path.lexists(path):
            if remove not in (os.unlink, os.rmdir):
                raise
            if remove is os.unlink and not os.path.islink(path):
                os.chmod(path, PRIVATE_FILE)
            _patiently(lambda: remove(path), path, seconds)

    shutil.rmtree(folder, onerror=again)


def make_folder(folder: Path) -> None:
    """Like `mkdir -p`, but every folder it makes is private."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(PRIVATE_FOLDER, exist_ok=True)
        sync_path(folder.parent)


def sync_path(path: Path) -> None:
    try:
        _patiently(lambda: _own.flush(path), path, _PATIENCE)
    except OSError as error:
        error.filename = str(path)
        raise


def sync_paths(paths: Sequence[Path]) -> None:
    """Flush files side by side, so that many wait for the disk hardly longer than one."""
    if len(paths) < _FLUSHED_AT_ONCE:
        for path in paths:
            sync_path(path)
        return
    from concurrent.futures import ThreadPoolExecutor  # slow to import, and a save has one file

    with ThreadPoolExecutor(_FLUSHED_AT_ONCE) as pool:
        list(pool.map(sync_path, paths))


def staged_path(path: Path) -> Path:
    # A fixed name, so that a retry replaces what a crash left.
    return path.with_name(f".{path.name.lstrip('.')[:60]}{STAGED_SUFFIX}")


def fresh_staged_path(path: Path) -> Path:
    return path.with_name(f".{new_id()}{STAGED_SUFFIX}")


@contextlib.contextmanager
def _own_staged_path(target: Path) -> Iterator[Path]:
    """Yield a temporary path for writing `target`, without ever waiting for a lock.

    The process that gets the folder's lock uses the fixed name; others get a random one.
    """
    make_folder(target.parent)
    with _own.sole_writer_in(target.parent) as is_alone:
        yield staged_path(target) if is_alone else fresh_staged_path(target)


def stage(staged: Path, data: bytes, like: Path | None = None, is_secret: bool = False) -> None:
    """Write a file with the permissions of `like`. Flush it before renaming it into place."""
    make_folder(staged.parent)
    unlink(staged)
    try:
        with open(staged, "xb", opener=lambda at, flags: os.open(at, flags, PRIVATE_FILE)) as file:
            if like:
                _own.copy_permissions(like, file)
            elif is_secret:
                make_private(staged)
            file.write(data)
    except OSError as error:
        with contextlib.suppress(OSError):
            staged.unlink()
        error.filename = error.filename or str(staged.parent)
        raise


def write_atomically(
    path: Path, data: bytes, seconds: float = _PATIENCE, is_secret: bool = False
) -> None:
    """Replace a file's bytes atomically, following a symlink and keeping the mode.

    Of concurrent writers the last wins, so a read-modify-write needs a lock. A new file that
    `is_secret` is private even in a folder that is not, which on Windows it would inherit from.
    """
    target = Path(os.path.realpath(path))
    with _own_staged_path(target) as staged:
        stage(staged, data, target if target.exists() else None, is_secret)
        try:
            sync_path(staged)
            replace(staged, target, seconds)
        except OSError:
            with contextlib.suppress(OSError):
                staged.unlink()
            raise
    sync_path(target.parent)


def remove(path: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        _patiently(path.unlink, path, _PATIENCE)
        sync_path(path.parent)


def replace_if_unchanged(path: Path, before: bytes | None, after: bytes | None) -> bool:
    """Write a file, or with None remove it. Return False if it no longer holds `before`."""
    if read_if_present(path) != before:
        return False
    if after is None:
        remove(path)
    else:
        write_atomically(path, after)
    return True


def read_limited(path: Path, limit: int) -> bytes:
    """Return a file's bytes. Raise InvalidInput if it is not regular or exceeds `limit`."""
    with open(path, "rb", opener=open_to_read) as file:
        info = os.fstat(file.fileno())
        if not stat.S_ISREG(info.st_mode):
            raise InvalidInput("It is not a regular file.")
        if info.st_size > limit:
            raise InvalidInput(f"It has {info.st_size:,} bytes, over the limit of {limit:,}.")
        return file.read()


def read_if_present(path: Path) -> bytes | None:
    def read() -> bytes:
        with open(path, "rb", opener=open_to_read) as file:
            return file.read()

    try:
        return _patiently(read, "", GLANCE)
    except (FileNotFoundError, NotADirectoryError):
        return None


def signature_on_disk(path: str | Path) -> str | None:
    try:
        return signature(os.stat(path))
    except OSError:
        return None


def inode_of(path: Path) -> int | None:
    """Return the file's inode number, or None if it is gone. Replacing the file changes it."""
    try:
        return os.stat(path).st_ino
    except OSError:
        return None
