"""Opening, flushing, replacing and protecting files."""

import sys

assert sys.platform == "win32"

import _winapi
import contextlib
import msvcrt
import os
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

FOLDER_MODE = 0o777
"""A folder inherits its parent's ACL. With 0o700, Python would give it one that names no user."""
LONGEST_PATH = 259
"""Unless an administrator has allowed more, which editors need not know of."""
_SHARE_READ, _SHARE_WRITE, _SHARE_DELETE = 1, 2, 4
_SHARE_ALL = _SHARE_READ | _SHARE_WRITE | _SHARE_DELETE
_OPEN_ALWAYS = 4
_DENIED, _IN_USE = 5, (32, 33, 1224)  # shared, locked or mapped by another


def _create_file(path: str, access: int, sharing: int, how: int) -> int:
    is_unicode = sys.version_info >= (3, 12, 2) or (3, 11, 8) <= sys.version_info < (3, 12)
    if is_unicode or path.isascii():  # earlier ones read the path in the code page
        return _winapi.CreateFile(path, access, sharing, 0, how, 0, 0)
    import win32file

    from fleet_memory.platform.windows.acl import as_os_errors

    with as_os_errors(path):
        return int(win32file.CreateFileW(path, access, sharing, None, how, 0, None).Detach())


def _open(path: str | Path, access: int, sharing: int, how: int = _winapi.OPEN_EXISTING) -> int:
    try:
        handle = _create_file(os.fspath(path), access, sharing, how)
    except OSError as error:
        error.filename = os.fspath(path)
        raise
    return msvcrt.open_osfhandle(handle, os.O_NOINHERIT)


def open_to_read(path: str | Path, flags: int) -> int:
    """An `opener` that lets others delete the file meanwhile, and whose errors tell their cause."""
    return _open(path, _winapi.GENERIC_READ, _SHARE_ALL)


def read_pieces(file: IO[bytes], size: int, starts: Iterable[int]) -> bytes:
    """Read `size` bytes at each offset, without moving a position that others may share."""
    pieces = []
    with open(file.name, "rb", 0, opener=open_to_read) as own:
        for at in starts:
            own.seek(at)
            pieces.append(own.read(size))
    return b"".join(pieces)


def flush(path: Path) -> None:
    if path.is_dir():  # it cannot be flushed, and NTFS keeps a journal of renames
        return
    descriptor = _open(path, _winapi.GENERIC_WRITE, _SHARE_ALL)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def sole_writer_in(folder: Path) -> Iterator[bool]:
    """Try for the folder's lock without waiting, and yield whether we hold it.

    A folder cannot be locked, so the lock is a pipe that is named after it.
    """
    name = rf"\\.\pipe\fleet-memory-folder-{zlib.crc32(os.fsencode(folder).lower()):08x}"
    only_one = _winapi.PIPE_ACCESS_INBOUND | _winapi.FILE_FLAG_FIRST_PIPE_INSTANCE
    try:
        handle = _winapi.CreateNamedPipe(name, only_one, 0, 1, 0, 0, 0, 0)
    except OSError:
        handle = 0
    try:
        yield bool(handle)
    finally:
        if handle:
            _winapi.CloseHandle(handle)


def try_lock(path: Path, is_shared: bool) -> int | None:
    """Take a lock without waiting. Return a descriptor that holds it until closed, or None.

    It lies in whom we let write meanwhile. Unlike a lock on bytes, a child can inherit that.
    """
    sharing = _SHARE_ALL if is_shared else _SHARE_ALL ^ _SHARE_WRITE
    try:
        return _open(path, _winapi.GENERIC_READ | _winapi.GENERIC_WRITE, sharing, _OPEN_ALWAYS)
    except OSError as error:
        if error.winerror in _IN_USE:
            return None
        raise


def lock_open_file(descriptor: int) -> None:
    """Take another program's lock on its file until that is closed, or raise BlockingIOError."""
    try:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
    except PermissionError:
        raise BlockingIOError from None


def is_in_use(error: BaseException, path: str | Path = "") -> bool:
    """Return whether an error came of another program's having the file open.

    To replace such a file is merely denied, so give its `path` after a replacement.
    """
    code = getattr(error, "winerror", None)
    return code in _IN_USE or (
        code == _DENIED and os.path.isfile(path) and os.access(path, os.W_OK)
    )


def copy_permissions(source: Path, file: IO[bytes]) -> None:
    from fleet_memory.platform.windows import acl

    acl.copy(source, Path(file.name))


def make_private(folder: Path) -> None:
    from fleet_memory.platform.windows import acl

    acl.make_private(folder)


def is_never_writable(file: Path) -> bool:
    """Return whether a file cannot be replaced even in a folder that we may write to."""
    return not os.access(file, os.W_OK)


def link_or_copy(source: Path, target: Path) -> None:
    """Make a file's content appear in a second place, with no copy if that can be had."""
    try:
        os.link(source, target)  # a symbolic one needs a privilege
    except OSError:  # as on another drive
        target.write_bytes(source.read_bytes())


def signature(info: os.stat_result) -> str:
    return f"{info.st_mtime_ns}:{info.st_size}"  # a folder's listing has no file ids


def changed_at(info: os.stat_result) -> float:
    """Return when a file was last written or put in place, even if it was dated back."""
    return max(info.st_mtime, info.st_ctime)
