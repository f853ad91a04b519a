"""A hook's arguments and input, and its line to the worker, which spares it opening the store.

The launcher runs this file before `site`, since that and even `os` take as long to import as the
worker takes to answer. On Linux and macOS it runs a copy, which imports only built-in modules.
"""

import marshal
import sys
import time

if sys.platform == "win32":
    from fleet_memory.platform.windows.hook_io import connect, environment, exit_at_once, read_input

    _USER_HOME, _GREETING = "USERPROFILE", 0.1  # its timers are coarse, and its starts slow
else:
    import _socket
    import posix
    import select

    _USER_HOME, _GREETING, exit_at_once = "HOME", 0.03, posix._exit

    def connect(path: str, timeout: float) -> _socket.socket:
        connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
        try:
            connection.settimeout(timeout)
            connection.connect(path)
        except OSError:
            connection.close()
            raise
        return connection

    def environment() -> dict[str, str]:
        codec = ("utf-8", "surrogateescape")
        return {name.decode(*codec): value.decode(*codec) for name, value in posix.environ.items()}

    def read_input(deadline: float) -> bytes:
        """Return what arrives on stdin in time, whether or not it is ever closed."""
        chunks = []
        try:
            while select.select([0], [], [], max(deadline - time.monotonic(), 0))[0]:
                chunks.append(posix.read(0, 1 << 20))
                if not chunks[-1] or time.monotonic() > deadline:
                    break
        except OSError:
            return b""
        return b"".join(chunks)


REPLIES_IN_ASCII = sys.platform == "win32"
"""PowerShell may read a hook's reply in the console's code page."""
SOCKET_NAME = "hooks.sock"
READY, ANSWERED = b"?", b"!"
_INPUT = 1.0
_ANSWER = 8.0
_NOT_FORWARDED = ("stop", "end")
"""The last events of a turn may write for a while, and a session's end must not keep the worker."""
_OPTIONS = (
    "home",
    "agent",
    "project",
    "launch",
    "access",
    "session",
    "part",
    "forms",
    "index-file",
)
_FLAGS = ("json", "yes", "standalone", "no-index", "uncapped", "index", "client", "shared")


def parse_options(args: list[str]) -> tuple[list[str], dict[str, str]]:
    """Split arguments into those left over and the options that `mcp` and `hook` take."""
    others, options = [], {}
    remaining = list(args)
    while remaining:
        word = remaining.pop(0)
        name, equals, value = word[2:].partition("=") if word.startswith("--") else ("", "", "")
        if name in _OPTIONS and (equals or remaining):
            options[name] = value if equals else remaining.pop(0)
        elif name in _FLAGS and not equals:
            options[name] = "yes"
        else:
            others.append(word)
    return others, options


def forward_or_read(arguments: list[str]) -> bytes:
    """Print the worker's answer to a hook and exit. If there is none, return the hook's payload."""
    (args, options), payload = parse_options(arguments), read_input(time.monotonic() + _INPUT)
    if len(args) != 2 or args[1].lower().endswith(_NOT_FORWARDED):
        return payload
    env, received = environment(), b""
    home = options.get("home") or env.get("FLEET_MEMORY_HOME") or "~/.fleet-memory"
    home = env.get(_USER_HOME, "~") + home[1:] if home.startswith("~/") else home
    try:
        connection = connect(f"{home}/{SOCKET_NAME}", _GREETING)
    except OSError:
        return payload
    try:
        if connection.recv(1) == READY:  # until it is, it has been told nothing
            connection.settimeout(_ANSWER)
            connection.sendall(marshal.dumps((args, options, payload, env)))
            while more := connection.recv(1 << 16):
                received += more
    except OSError:
        received = b""
    if received.endswith(ANSWERED):
        print_reply(received[:-1])
        exit_at_once(0)  # which hangs up, and so tells the worker that the next part may follow
    connection.close()
    return payload


def print_reply(reply: bytes) -> None:
    sys.stdout.buffer.write(reply)
    sys.stdout.buffer.flush()
