"""Asking the worker what a text means. Standard library only, and never for long.

The worker embeds the question while we look for its words, so a call has two steps.
"""

import _socket  # `socket` itself would add a tenth to a hook's time
import contextlib
import json
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from fleet_memory.core.filters import Filters
from fleet_memory.platform.home import Home

_LONGEST_ADDRESS = 100
_GRACE = 0.005
"""For the worker's last step, if our own work has used up the patience."""


class SemanticQuery(NamedTuple):
    text: str
    places: Sequence[str]
    filters: Filters
    wanted: int
    sequence: int
    """The last change that the answer should know of."""
    timeout: float
    """How long the worker may take to embed recent changes first."""
    texts: Sequence[int] | None = None
    """Asks of these documents instead. Each answer's `start` is then a passage's position."""


class Similarity(NamedTuple):
    number: int
    cosine: float
    """Of the memory's nearest chunk."""
    token_match: float
    start: int
    end: int
    """The span of the body's nearest chunk."""


class SemanticResult(NamedTuple):
    close: list[Similarity]
    incomplete_reason: str
    """Why it does not cover every memory, if it does not."""


@contextlib.contextmanager
def socket_address(home: Home) -> Iterator[str]:
    """Addresses are short, so a deep home is reached through a link in a private folder."""
    if len(os.fsencode(home.socket)) <= _LONGEST_ADDRESS:
        yield str(home.socket)
        return
    import tempfile

    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # $TMPDIR may be just as deep
        os.symlink(home.root, f"{folder}/home")
        yield f"{folder}/home/{home.socket.name}"


class SemanticCall:
    """Raises OSError if no worker listens."""

    def __init__(self, home: Home, question: SemanticQuery, timeout: float) -> None:
        self._deadline = time.monotonic() + timeout
        self._socket = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
        try:
            self._socket.settimeout(timeout)
            with socket_address(home) as address:
                self._socket.connect(address)
            self._send(question)
        except OSError:
            self._socket.close()
            raise

    def tell(self, words: Mapping[int, float]) -> None:
        with contextlib.suppress(OSError):  # then no answer will come either
            self._send(list(words.items()))

    def answer(self) -> SemanticResult | None:
        """None if it does not come in time."""
        deadline, received = max(self._deadline, time.monotonic() + _GRACE), b""
        try:
            while not received.endswith(b"\n"):
                self._socket.settimeout(max(deadline - time.monotonic(), 0.0001))
                if not (more := self._socket.recv(1 << 16)):
                    return None
                received += more
        except OSError:
            return None
        finally:
            self._socket.close()
        close, incomplete_reason = json.loads(received)
        return SemanticResult([Similarity(*each) for each in close], incomplete_reason)

    def _send(self, message: Any) -> None:
        self._socket.sendall(json.dumps(message).encode() + b"\n")
