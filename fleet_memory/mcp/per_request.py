"""MCP 2026-07-28: no handshake, and the client answers a question by calling again."""

from __future__ import annotations

from typing import Any

VERSION = "2026-07-28"
UNSUPPORTED_VERSION = -32022
UNCACHED = {"ttlMs": 0, "cacheScope": "private"}
QUESTION = "approval"
_META = "io.modelcontextprotocol/"

Message = dict[str, Any]


def told(params: Message, key: str) -> Any:
    """Return a client detail, such as `protocolVersion`, from a request's `_meta`, or None."""
    meta = params.get("_meta")
    return meta.get(_META + key) if isinstance(meta, dict) else None


def completed(result: Message, server: Message) -> Message:
    return {"resultType": "complete"} | result | {"_meta": {f"{_META}serverInfo": server}}


def asking(question: Message, state: str) -> Message:
    request = {"method": "elicitation/create", "params": question | {"mode": "form"}}
    return {
        "resultType": "input_required",
        "inputRequests": {QUESTION: request},
        "requestState": state,
    }


def answer_in(params: Message) -> Any:
    answers = params.get("inputResponses")
    return answers.get(QUESTION) if isinstance(answers, dict) else None
