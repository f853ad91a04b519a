"""A hook's arguments and input, and its line to the worker, which spares it opening the store.

The launcher runs a copy of this file before `site`, since that and even `os` take as long to
import as the worker takes to answer. So it imports nothing of ours, and only built-in modules.
"""

import _socket
import marshal
import posix
import select
import sys
import time

SOCKET_NAME = "hooks.sock"
READY, ANSWERED = b"?", b"!"
_INPUT = 1.0
_GREETING = 0.03
"""Seconds to wait for the worker to be ready. Until it is, it has been told nothing."""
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
_FLAGS = ("json", "yes", "standalone", "no-index", "uncapped", "index", "client")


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
    (args, options), payload = parse_options(arguments), _read_input()
    if len(args) != 2 or args[1].lower().endswith(_NOT_FORWARDED):
        return payload
    env = {_text(name): _text(value) for name, value in posix.environ.items()}
    home = options.get("home") or env.get("FLEET_MEMORY_HOME") or "~/.fleet-memory"
    home = env.get("HOME", "~") + home[1:] if home.startswith("~/") else home
    connection, received = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM), b""
    try:
        connection.settimeout(_GREETING)
        connection.connect(f"{home}/{SOCKET_NAME}")
        if connection.recv(1) == READY:
            connection.settimeout(_ANSWER)
            connection.sendall(marshal.dumps((args, options, payload, env)))
            while more := connection.recv(1 << 16):
                received += more
    except OSError:
        received = b""
    if received.endswith(ANSWERED):
        print_reply(received[:-1])
        posix._exit(0)  # which hangs up, and so tells the worker that the next part may follow
    connection.close()
    return payload


def print_reply(reply: bytes) -> None:
    sys.stdout.buffer.write(reply)
    sys.stdout.buffer.flush()


def _text(given: bytes) -> str:
    return given.decode("utf-8", "surrogateescape")


def _read_input() -> bytes:
    """Return what arrives on stdin in time, whether or not it is ever closed."""
    chunks, deadline = [], time.monotonic() + _INPUT
    try:
        while select.select([0], [], [], max(deadline - time.monotonic(), 0))[0]:
            chunks.append(posix.read(0, 1 << 20))
            if not chunks[-1] or time.monotonic() > deadline:
                break
    except OSError:
        return b""
    return b"".join(chunks)
