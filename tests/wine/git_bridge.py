"""Under Wine this is `sitecustomize`. It has run.py run the programs that only Linux has here."""

import _winapi
import os

_create, _exit_code = _winapi.CreateProcess, _winapi.GetExitCodeProcess
_terminate = _winapi.TerminateProcess
_NO_PROCESS = 2**31 - 4
_bridged = {}


def _words(line):
    import ctypes

    split, count = ctypes.windll.shell32.CommandLineToArgvW, ctypes.c_int()
    split.restype = ctypes.POINTER(ctypes.c_wchar_p)
    return split(line, ctypes.byref(count))[: count.value]


def _file(handle, mode):
    import msvcrt

    us, same = _winapi.GetCurrentProcess(), _winapi.DUPLICATE_SAME_ACCESS
    return open(msvcrt.open_osfhandle(_winapi.DuplicateHandle(us, handle, us, 0, 0, same), 0), mode)


class _Process:
    def __init__(self, words, cwd, env, startup):
        import ctypes
        import socket
        import threading

        self.line = socket.create_connection(("127.0.0.1", 7878))
        handles = (startup.hStdInput, startup.hStdOutput, startup.hStdError)
        files = [
            _file(handle, mode) if handle else open(os.devnull, mode)  # noqa: SIM115
            for handle, mode in zip(handles, ("rb", "wb", "wb"), strict=True)
        ]
        self.code, self.kernel = 1, ctypes.windll.kernel32
        self.ended = self.kernel.CreateEventW(None, True, False, None)
        request = (words, os.path.abspath(cwd or "."), dict(os.environ if env is None else env))
        threading.Thread(target=self.run, args=(request, *files), daemon=True).start()

    def run(self, request, given, output, errors):
        import contextlib
        import marshal

        with contextlib.suppress(OSError, EOFError), self.line, given, output, errors:
            self.line.sendall(marshal.dumps((*request, given.read())))
            with self.line.makefile("rb") as reply:
                self.code, printed, complaints = marshal.load(reply)
            output.write(printed)
            errors.write(complaints)
        self.kernel.SetEvent(self.ended)


def _create_process(program, line, *rest):
    first = line[1:].partition('"')[0] if line.startswith('"') else line.partition(" ")[0]
    name = os.path.basename(first).removesuffix(".exe")
    if name not in ("git", "fleet-memory-for-linux"):
        created = _create(program, line, *rest)
        _bridged.pop(created[0], None)  # a handle's number is used again
        return created
    *_, env, cwd, startup = rest
    process = _Process([name, *_words(line)[1:]], cwd, env, startup)
    _bridged[process.ended] = process
    return process.ended, process.kernel.CreateEventW(None, True, False, None), _NO_PROCESS, 0


_winapi.CreateProcess = _create_process
_winapi.GetExitCodeProcess = lambda at: _bridged[at].code if at in _bridged else _exit_code(at)
_winapi.TerminateProcess = lambda at, code: (
    _bridged[at].line.shutdown(2) if at in _bridged else _terminate(at, code)
)
