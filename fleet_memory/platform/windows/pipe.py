"""One end of a named pipe, with the methods of a socket. A hook loads this, before `site`."""

import sys

assert sys.platform == "win32"

import _winapi
import time

_ANONYMOUSLY = 0x00100000
"""SECURITY_SQOS_PRESENT with no level, so that a server cannot act in our name."""


class Pipe:
    """It carries messages, so that an empty one can stand for the end of what a side sends."""

    def __init__(self, handle: int) -> None:
        self._handle, self._milliseconds = handle, _winapi.INFINITE

    def settimeout(self, seconds: float, /) -> None:
        self._milliseconds = int(seconds * 1000) + 1

    def sendall(self, data: bytes, /) -> None:
        self._finish(_winapi.WriteFile(self._handle, data, overlapped=True)[0])

    def shutdown(self, how: int, /) -> None:
        self.sendall(b"")

    def recv(self, size: int, /) -> bytes:
        try:
            self._finish(reading := _winapi.ReadFile(self._handle, size, overlapped=True)[0])
        except BrokenPipeError:
            return b""
        return reading.getbuffer() or b""

    def close(self) -> None:
        if handle := self._handle:
            self._handle = 0
            _winapi.CloseHandle(handle)

    def _finish(self, work: "_winapi.Overlapped") -> None:
        if _winapi.WaitForSingleObject(work.event, self._milliseconds) == _winapi.WAIT_TIMEOUT:
            work.cancel()
        if work.GetOverlappedResult(True)[1] == _winapi.ERROR_OPERATION_ABORTED:
            raise TimeoutError("timed out")


def connect(file: str, timeout: float) -> Pipe:
    """Connect to the pipe that a file in our home names, or raise OSError.

    After a crash, another user could make a pipe of that name. So the server must first say a
    secret, which is in the same file.
    """
    with open(file, "rb") as written:
        name, _, secret = written.read().partition(b" ")
    pipe = Pipe(_open(name.decode(), time.monotonic() + timeout))
    try:
        _winapi.SetNamedPipeHandleState(pipe._handle, _winapi.PIPE_READMODE_MESSAGE, None, None)
        pipe.settimeout(timeout)
        if not secret or pipe.recv(len(secret)) != secret:
            raise ConnectionRefusedError("it is not the worker's pipe")
    except OSError:
        pipe.close()
        raise
    return pipe


def _open(name: str, deadline: float) -> int:
    access, flags = _winapi.GENERIC_READ | _winapi.GENERIC_WRITE, _winapi.FILE_FLAG_OVERLAPPED
    while True:
        try:
            return _winapi.CreateFile(
                name, access, 0, 0, _winapi.OPEN_EXISTING, flags | _ANONYMOUSLY, 0
            )
        except OSError as error:
            if error.winerror != _winapi.ERROR_PIPE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.001)
