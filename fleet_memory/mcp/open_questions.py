"""Tool calls whose reply waits for the user's answer, while the server goes on with others."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from fleet_memory.core.ids import new_id

if TYPE_CHECKING:
    from fleet_memory.app.tools.question import Question

Message = dict[str, Any]


class Waiting(NamedTuple):
    question: Question
    held_reply: Message
    """The reply to send to the tool call if the user does not answer."""
    timer: threading.Timer


class OpenQuestions:
    def __init__(self, send: Callable[[Message], None], on_timeout: Callable[[], None]) -> None:
        """`send` may be called from another thread."""
        self._send, self._on_timeout = send, on_timeout
        self._waiting: dict[str, Waiting] = {}

    @property
    def are_open(self) -> bool:
        return bool(self._waiting)

    def ask(self, question: Question, held_reply: Message) -> Message:
        """Open a question, and return the request that asks it, whose id cannot be guessed."""
        asked = f"question-{new_id()}"
        timer = threading.Timer(question.seconds, self._time_out, [asked])
        timer.daemon = True
        self._waiting[asked] = Waiting(question, held_reply, timer)
        timer.start()
        params = question.to_params()
        return {"jsonrpc": "2.0", "id": asked, "method": "elicitation/create", "params": params}

    def take(self, asked: Any) -> Waiting | None:
        """Remove and return the open question with this id, or None if it is no longer open.

        So of an answer, a timeout and a cancellation, only the first gets it.
        """
        if waiting := self._waiting.pop(asked, None):
            waiting.timer.cancel()
        return waiting

    def cancel_call(self, request_id: Any) -> None:
        for asked, waiting in self._waiting.copy().items():
            if waiting.held_reply["id"] == request_id:
                self._withdraw(asked, replies=False)

    def close(self) -> None:
        for asked in self._waiting.copy():
            self._withdraw(asked)

    def _time_out(self, asked: str) -> None:
        self._on_timeout()
        self._withdraw(asked)

    def _withdraw(self, asked: str, replies: bool = True) -> None:
        if waiting := self.take(asked):
            params = {"requestId": asked}
            self._send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params})
            if replies:
                self._send(waiting.held_reply)
