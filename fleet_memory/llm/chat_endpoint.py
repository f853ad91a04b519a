"""An OpenAI-compatible chat endpoint, such as llama-server's."""

from __future__ import annotations

from typing import Any, NamedTuple, Self

import httpx

from fleet_memory.core.errors import FleetMemoryError, InvalidInput
from fleet_memory.core.text import shorten

Message = dict[str, Any]


class ModelFailed(FleetMemoryError):
    kind = "model"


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


class ChatEndpoint:
    def __init__(self, url: str, key: str | None = None) -> None:
        if not url.startswith(("http://", "https://")):
            raise InvalidInput("Give the server's address as http://HOST:PORT.")
        self._url = url.rstrip("/").removesuffix("/v1") + "/v1/chat/completions"
        self._client = httpx.Client(
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(None, connect=10),  # a local model may think for long
            trust_env=url.startswith("https://"),  # memories must not detour through a proxy
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def reply(self, messages: list[Message], tools: list[Message]) -> Reply:
        request = {"messages": messages} | ({"tools": tools} if tools else {})
        try:
            response = self._client.post(self._url, json=request)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise ModelFailed(f"Cannot reach {self._url}: {error}. Is the server up?") from None
        if not response.is_success:
            raise ModelFailed(
                f"The server said {response.status_code}: {shorten(response.text, 300)}"
            )
        try:
            message = response.json()["choices"][0]["message"]
            calls = [
                ToolCall(
                    call.get("id", ""), call["function"]["name"], call["function"].get("arguments")
                )
                for call in message.get("tool_calls") or ()
            ]
            return Reply(str(message.get("content") or ""), calls, {"role": "assistant"} | message)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ModelFailed(f"{self._url} did not answer as a chat server does.") from None
