"""The user's terminal: whether there is one, its encoding, and commands that can be pasted there.

On Windows a simple command is written for both PowerShell and cmd, and any other for PowerShell.
"""

import contextlib
import errno
import io
import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

from fleet_memory.core.paths import is_windows
from fleet_memory.core.shell_text import quote_for_powershell

_ON_WINDOWS = sys.platform == "win32"
USUAL_EDITOR = "notepad" if _ON_WINDOWS else "vi"


def is_a_terminal(stream: IO[Any] | None) -> bool:
    if stream is None or not stream.isatty():
        return False
    if sys.platform == "win32" and stream is sys.__stdin__:  # where NUL counts as one too
        import ctypes
        import msvcrt

        handle = ctypes.c_void_p(msvcrt.get_osfhandle(0))
        return bool(ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(ctypes.c_ulong())))
    return True


def use_utf8() -> None:
    """Have what is piped in and out be UTF-8 with plain line ends, whatever the code page."""
    for stream in (sys.stdin, sys.stdout, sys.stderr) if _ON_WINDOWS else ():
        if isinstance(stream, io.TextIOWrapper):
            newline = None if stream is sys.stdin else "\n"
            stream.reconfigure(encoding="utf-8", errors=stream.errors, newline=newline)


@contextlib.contextmanager
def noticing_a_closed_pipe() -> Iterator[None]:
    """Raise BrokenPipeError for a reader that has gone, which Windows calls an invalid argument."""
    try:
        yield
    except OSError as error:
        if not (_ON_WINDOWS and error.errno == errno.EINVAL and error.filename is None):
            raise
        try:
            print(flush=True)
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # for what is still buffered
            raise BrokenPipeError(errno.EPIPE, "Broken pipe") from None
        raise


def has_windows_shells(folder: str) -> bool:
    """Return whether a command that ran in this folder, which may be unknown, ran on Windows."""
    return _ON_WINDOWS or is_windows(folder)


def is_built_in(program: str) -> bool:
    """Return whether a command that is not on PATH has one here that does the same."""
    from fleet_memory.core.windows_commands import has_a_twin

    return has_a_twin(program) if _ON_WINDOWS else "-" in program and has_a_twin(program)


def quote(word: str) -> str:
    if not _ON_WINDOWS:
        return shlex.quote(word)
    if re.fullmatch(r"\w[\w./:=+-]*|--[\w./:=+-]*|-\w?", word):
        return word
    is_plain = not re.search(r'[$`%"“”„\n]|\\\Z', word)
    return f'"{word}"' if is_plain else quote_for_powershell(word)


def join(words: Iterable[str]) -> str:
    return " ".join(map(quote, words))


def in_folder(folder: str, command: str) -> str:
    if _ON_WINDOWS:
        return f"cd -LiteralPath {quote(folder)}; if ($?) {{ {command} }}"
    return f"cd {quote(folder)} && {command}"


def with_variables(env: Mapping[str, str], words: Iterable[str]) -> str:
    if _ON_WINDOWS:
        settings = (f"$env:{name} = {quote_for_powershell(value)}; " for name, value in env.items())
        return f"{''.join(settings)}& {join(words)}"
    return "".join(f"{name}={quote(value)} " for name, value in env.items()) + join(words)


def with_input(command: str, file: Path) -> str:
    if _ON_WINDOWS:  # PowerShell has no `<`, and its pipe would change the encoding
        return f'cmd /c {command} "<" {quote(str(file))}'
    return f"{command} < {quote(str(file))}"


def run_in_shell(command: str, file: Path) -> int:
    """Run a command line of the user's on a file, and return its exit code."""
    import subprocess

    word = f'"{file}"' if _ON_WINDOWS else shlex.quote(os.fspath(file))
    return subprocess.call(f"{command} {word}", shell=True)
