"""Opening, flushing, replacing and protecting files."""

import sys

assert sys.platform != "win32"

import contextlib
import fcntl
import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

FOLDER_MODE = 0o700
LONGEST_PATH = 1_023
"""On macOS. Linux allows more."""


def open_to_read(path: str | Path, flags: int) -> int:
    """An `opener` that does not wait for a pipe's writer."""
    return os.open(path, flags | os.O_NONBLOCK)


def read_pieces(file: IO[bytes], size: int, starts: Iterable[int]) -> bytes:
    """Read `size` bytes at each offset, without moving a position that others may share."""
    return b"".join(os.pread(file.fileno(), size, at) for at in starts)


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
        if sys.platform == "darwin":  # where fsync leaves the data in the drive's cache
            with contextlib.suppress(OSError):  # network file systems do not have it
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def sole_writer_in(folder: Path) -> Iterator[bool]:
    """Try for the folder's lock without waiting, and yield whether we hold it."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_held = True
        except OSError:  # held by another, or a file system without locks
            is_held = False
        yield is_held
    finally:
        os.close(descriptor)


def try_lock(path: Path, is_shared: bool) -> int | None:
    """Take a lock without waiting. Return a descriptor that holds it until closed, or None."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def lock_open_file(descriptor: int) -> None:
    """Take another program's lock on its file until that is closed, or raise BlockingIOError."""
    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def is_in_use(error: BaseException, path: str | Path = "") -> bool:
    """Return whether an error came of another program's having the file open."""
    return False


def copy_permissions(source: Path, file: IO[bytes]) -> None:
    like = source.stat()
    with contextlib.suppress(PermissionError):
        os.fchown(file.fileno(), like.st_uid, like.st_gid)
    os.fchmod(file.fileno(), stat.S_IMODE(like.st_mode))


def make_private(folder: Path) -> None:
    if folder.stat().st_mode & 0o077:
        folder.chmod(FOLDER_MODE)


def is_never_writable(file: Path) -> bool:
    """Return whether a file cannot be replaced even in a folder that we may write to."""
    return bool(os.statvfs(file).f_flag & os.ST_RDONLY)


def link_or_copy(source: Path, target: Path) -> None:
    """Make a file's content appear in a second place, with no copy if that can be had."""
    target.symlink_to(source)


def signature(info: os.stat_result) -> str:
    return f"{info.st_mtime_ns}:{info.st_size}:{info.st_ino}"


def changed_at(info: os.stat_result) -> float:
    """Return when a file was last written or put in place, even if it was dated back."""
    return info.st_ctime
