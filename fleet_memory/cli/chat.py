"""`run AGENT --server URL`: a terminal chat in which the model can call the memory tools."""

import contextlib
import json
import sys
from collections.abc import Iterator

from fleet_memory.adapters.text_model import ModelFailed
from fleet_memory.app.chat import Chat
from fleet_memory.app.launch import LaunchOptions
from fleet_memory.app.sessions import end_session
from fleet_memory.cli.invocation import Invocation
from fleet_memory.core.text import shorten
from fleet_memory.llm.chat_endpoint import Message, ToolCall
from fleet_memory.mcp.definitions import INSTRUCTIONS, TOOLS
from fleet_memory.mcp.protocol import Server
from fleet_memory.platform.terminal import is_a_terminal

_MOST_ROUNDS = 8
# Local models have small contexts.
_LONGEST_RESULT = 6_000
_SCHEMAS = [
    {"name": t["name"], "description": t["description"], "parameters": t["inputSchema"]}
    for t in TOOLS
]
_FUNCTIONS: list[Message] = [{"type": "function", "function": each} for each in _SCHEMAS]


def chat(call: Invocation, name: str, url: str, options: LaunchOptions) -> None:
    with call.runtime() as runtime:
        session = Chat(runtime, options, name, url)
        launch, messages = session.launch, list[Message]()
        if launch.has_memory:
            system = f"{session.opening(runtime)}\n\n{INSTRUCTIONS}".strip()
            messages.append({"role": "system", "content": system})
        call.warn(*launch.limits)
        about = {"agent": name, "launch": launch.session, "sealed": "yes"}
        tools = Server({"home": str(call.home.root), **about})
        with session.endpoint, contextlib.closing(tools), contextlib.suppress(KeyboardInterrupt):
            _Dialogue(call, session, tools if launch.has_memory else None).hold(messages)
        end_session(runtime, launch.session)


class _Dialogue:
    def __init__(self, call: Invocation, chat: Chat, tools: Server | None) -> None:
        self._call, self._chat, self._tools = call, chat, tools

    def hold(self, messages: list[Message]) -> None:
        for prompt in _prompts():
            try:
                content = f"{self._chat.for_prompt(prompt)}\n\n{prompt}".strip()
                earlier = len(messages) + 1
                messages = self._turn([*messages, {"role": "user", "content": content}])
                self._chat.keep(prompt, messages[earlier:])
            except ModelFailed as error:
                if not is_a_terminal(sys.stdin):
                    raise
                self._call.warn(str(error))

    def _turn(self, messages: list[Message]) -> list[Message]:
        for _ in range(_MOST_ROUNDS):
            reply = self._chat.endpoint.reply(messages, _FUNCTIONS if self._tools else [])
            messages.append(reply.message)
            if reply.text:
                self._call.say(reply.text)
                sys.stdout.flush()
            if not reply.calls:
                return messages
            for wanted in reply.calls:
                result = shorten(self._use(wanted), _LONGEST_RESULT)
                self._call.warn(f"[{wanted.name}: {shorten(result.partition(chr(10))[0], 80)}]")
                messages.append({"role": "tool", "tool_call_id": wanted.id, "content": result})
        self._call.warn(f"[Stopped after {_MOST_ROUNDS} rounds of tool calls.]")
        return messages

    def _use(self, wanted: ToolCall) -> str:
        if self._tools is None:
            return "There are no tools."
        arguments = wanted.arguments
        try:
            arguments = json.loads(arguments or "{}") if isinstance(arguments, str) else arguments
        except ValueError:
            return "The arguments are not valid JSON."
        params = {"name": wanted.name, "arguments": arguments}
        answer = self._tools.answer({"id": 1, "method": "tools/call", "params": params}) or {}
        if "error" in answer:
            return str(answer["error"]["message"])
        return str(answer["result"]["content"][0]["text"])


def _prompts() -> Iterator[str]:
    if is_a_terminal(sys.stdin):
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401  (gives `input` line editing)
        print("Ctrl-D ends the chat.", file=sys.stderr)
    with contextlib.suppress(EOFError):
        while True:
            if prompt := input("> " if is_a_terminal(sys.stdin) else "").strip():
                yield prompt
