"""The client for the worker's semantic search. Standard library only, and never blocks long.

The worker embeds the query while we run the full-text search, so a call has two steps.
"""

import contextlib
import json
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from fleet_memory.core.records import Filters
from fleet_memory.platform.home import Home
from fleet_memory.platform.sockets import connect

_GRACE = 0.005
"""Seconds allowed for the worker's last step, if our own work has used up the timeout."""


class SemanticQuery(NamedTuple):
    text: str
    scope_refs: Sequence[str]
    filters: Filters
    wanted: int
    sequence: int
    """The number of the last change or text that the answer should reflect."""
    timeout: float = 0
    """How long the worker may take to embed recent changes first."""
    corpus: str = "memories"
    """Or `documents`, or `conversations`, whose ids are then the `scope_refs`."""
    only: Sequence[int] | None = None
    """The document texts to search."""
    wants_vector: bool = False
    by_cues: bool = True


class Similarity(NamedTuple):
    number: int
    cosine: float
    """The cosine of the nearest chunk, on a scale where unrelated texts have 0."""
    token_match: float
    start: int
    end: int
    """The span of the body's nearest chunk. For a passage, both are its position."""
    heading: float = 0.0
    """The cosine of the name and description."""
    mean: float = 0.0
    """The mean cosine of all chunks but the cues."""
    cues: float | None = None
    """The cosine of the cues; None if it has none, or the query does not go by them."""
    typicality: float = 0.0
    """How much nearer than usual the nearest chunk is to all the memories that are searched."""


class SemanticResult(NamedTuple):
    close: list[Similarity]
    incomplete_reason: str
    """Why the result does not cover everything; empty if it does."""
    model: str = ""
    """The name of the model's profile."""
    vector: Sequence[float] = ()


class SemanticCall:
    """One query to the worker. Creating it raises OSError if no worker is listening."""

    def __init__(self, home: Home, question: SemanticQuery, timeout: float) -> None:
        self._deadline = time.monotonic() + timeout
        self._socket = connect(home.socket, timeout)
        try:
            self._send(question)
        except OSError:
            self._socket.close()
            raise

    def tell(self, words: Mapping[int, float]) -> None:
        with contextlib.suppress(OSError):  # then no answer will come either
            self._send(list(words.items()))

    def answer(self) -> SemanticResult:
        """Wait for the worker's result and close the call. It is empty if it is not in time."""
        deadline, received = max(self._deadline, time.monotonic() + _GRACE), b""
        with contextlib.closing(self._socket), contextlib.suppress(OSError):
            while not received.endswith(b"\n"):
                self._socket.settimeout(max(deadline - time.monotonic(), 0.0001))
                if not (more := self._socket.recv(1 << 16)):
                    break
                received += more
        if not received.endswith(b"\n"):
            return SemanticResult([], "the worker did not answer in time")
        close, *rest = json.loads(received)
        return SemanticResult([Similarity(*each) for each in close], *rest)

    def _send(self, message: Any) -> None:
        self._socket.sendall(json.dumps(message).encode() + b"\n")
