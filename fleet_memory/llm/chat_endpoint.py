"""An OpenAI-compatible chat endpoint, such as llama-server's."""

from __future__ import annotations

import re
from typing import Any, NamedTuple, Self

import httpx

from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.text import shorten
from fleet_memory.host.text_model import ModelFailed, RequestRefused

Message = dict[str, Any]


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: Any
    """As the model wrote them: usually JSON text, and not always valid."""


class Reply(NamedTuple):
    text: str
    calls: list[ToolCall]
    message: Message
    """To be sent back as part of the conversation."""
    tokens: int = 0
    is_cut: bool = False
    prompt_tokens: int = 0


class ChatEndpoint:
    def __init__(self, url: str, key: str | None = None, seconds: float | None = None) -> None:
        """By default it waits for ever, since a local model may think for long."""
        if not url.startswith(("http://", "https://")):
            raise InvalidInput("Give the server's address as http://HOST:PORT.")
        base = url.rstrip("/").removesuffix("/chat/completions")
        has_a_version = re.search(r"//[^/]+/(.*/)?v\d", base)
        self._url = f"{base}{'' if has_a_version else '/v1'}/chat/completions"
        self._client = httpx.Client(
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(seconds, connect=10),
            trust_env=url.startswith("https://"),  # memories must not detour through a proxy
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def reply(self, messages: list[Message], tools: list[Message], **options: Any) -> Reply:
        request = {"messages": messages, **options} | ({"tools": tools} if tools else {})
        try:
            response = self._client.post(self._url, json=request)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise ModelFailed(f"Cannot reach {self._url}: {error}. Is the server up?") from None
        if not response.is_success:
            raise (RequestRefused if response.status_code in (400, 413, 422) else ModelFailed)(
                f"The server said {response.status_code}: {shorten(response.text, 300)}"
            )
        try:
            choice, usage = response.json()["choices"][0], response.json().get("usage") or {}
            message = choice["message"]
            calls = [
                ToolCall(
                    call.get("id", ""), call["function"]["name"], call["function"].get("arguments")
                )
                for call in message.get("tool_calls") or ()
            ]
            tokens, read = (int(usage.get(key) or 0) for key in ("total_tokens", "prompt_tokens"))
            is_cut = choice.get("finish_reason") == "length"
            text = str(message.get("content") or "")
            return Reply(text, calls, {"role": "assistant"} | message, tokens, is_cut, read)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ModelFailed(f"{self._url} did not answer as a chat server does.") from None
