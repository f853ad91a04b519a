"""JSON-RPC and the MCP handshake, without the SDK, which takes a second to import."""

from __future__ import annotations

import functools
import os
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from fleet_memory.core.ids import new_id
from fleet_memory.core.paths import is_absolute, of_file_url
from fleet_memory.mcp.definitions import FOR_A_CLIENT_WITHOUT_HOOKS, INSTRUCTIONS, SCHEMAS, TOOLS
from fleet_memory.version import __version__

if TYPE_CHECKING:
    from fleet_memory.app.tools.question import Question
    from fleet_memory.app.tools.session import ToolSession
    from fleet_memory.mcp.open_questions import OpenQuestions
    from fleet_memory.platform.home import Home

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
UNSUPPORTED_VERSION = -32022

_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_STATELESS_VERSION = "2026-07-28"
"""It has no handshake, and its client answers a question by calling again."""
_META = "io.modelcontextprotocol/"
_UNCACHED = {"ttlMs": 0, "cacheScope": "private"}
_QUESTION = "approval"
_SUPPORTED = [_STATELESS_VERSION, *reversed(_VERSIONS)]
_SERVER = {"name": "fleetmem", "version": __version__}
_ROOTS_ID = "roots"
_ROOTS_MAY_BE_NEW = ("notifications/initialized", "notifications/roots/list_changed")
_LONGEST_ANSWER = 36_000
_CUT = "\n[Cut here. Change so long a memory with memory_patch; memory_read pages by offset.]"

Message = dict[str, Any]
Send = Callable[[Message], None]


def error_reply(request_id: Any, code: int, message: str) -> Message:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}


class Server:
    def __init__(self, options: Mapping[str, str], send: Send | None = None) -> None:
        """Create a server. Without `send`, for messages of its own, it asks the user nothing."""
        self._options = {"session": new_id()} | dict(options)
        if "agent" not in options:
            self._options["client"] = "yes"
        # A project that is named stays, whatever the client's roots are.
        named = options.get("project", "" if "client" in self._options else "/")
        self._follows_roots = not is_absolute(named)
        self._can_ask_for_roots = False
        self._asks_for_roots_each_call = False
        self._send = send
        self._questions: OpenQuestions | None = None
        self._asked: dict[str, tuple[Question, Message, float]] = {}
        """Open questions by `requestState`, each with its call's result if nobody answers."""
        self._session: ToolSession | None = None

    @property
    def restart_arguments(self) -> list[str]:
        """Return the options that pass the project, session id and form support to a restart."""
        keys = ("session", "forms", *(() if self._asks_for_roots_each_call else ("project",)))
        return [f"--{key}={self._options[key]}" for key in keys if self._options.get(key)]

    @property
    def is_asking(self) -> bool:
        awaits_a_call = any(time.monotonic() < end for *_, end in self._asked.values())
        return awaits_a_call or bool(self._questions and self._questions.are_open)

    def close(self) -> None:
        if self._questions:
            self._questions.close()
        if self._session:
            self._session.end()

    def answer(self, message: Any) -> Message | None:
        if not isinstance(message, dict):
            return error_reply(None, INVALID_REQUEST, "A request must be a JSON object.")
        request_id, method = message.get("id"), message.get("method")
        if isinstance(request_id, bool) or not isinstance(request_id, str | int | None):
            return error_reply(None, INVALID_REQUEST, "`id` must be a string or an integer.")
        if not isinstance(method, str):
            if "result" in message or "error" in message:
                return self._take_answer(message) or self._take_roots(message)
            return error_reply(request_id, INVALID_REQUEST, "`method` must be a string.")
        if request_id is None:
            match message:
                case {"method": "notifications/cancelled", "params": {"requestId": cancelled}}:
                    if self._questions:
                        self._questions.cancel_call(cancelled)
            return self._roots_request() if method in _ROOTS_MAY_BE_NEW else None
        params = {} if message.get("params") is None else message["params"]
        if not isinstance(params, dict):
            return error_reply(request_id, INVALID_PARAMS, "`params` must be an object.")
        if _client_detail(params, "protocolVersion") or method == "server/discover":
            return self._answer_stateless(request_id, method, params)
        result: Message
        match method:
            case "initialize":
                offered = params.get("capabilities")
                self._can_ask_for_roots = _has_roots(offered)
                self._options["forms"] = "yes" if _shows_forms(offered) else ""
                result = _initialize_result(params.get("protocolVersion"), self._instructions())
            case "ping":
                result = {}
            case "tools/list":
                result = {"tools": TOOLS}
            case "tools/call" if params.get("name") in list(SCHEMAS):
                return self._reply_or_question(request_id, self._call(params))
            case _:
                return _unknown_reply(request_id, method)
        return {"jsonrpc": "2.0", "id": request_id, "result": result}

    def _answer_stateless(self, request_id: str | int, method: str, params: Message) -> Message:
        """Answer a request of the handshake-free protocol, which carries its client's details."""
        version = _client_detail(params, "protocolVersion") or _STATELESS_VERSION
        shows_forms = _shows_forms(_client_detail(params, "clientCapabilities"))
        if version != _STATELESS_VERSION:
            reply = error_reply(request_id, UNSUPPORTED_VERSION, "Unsupported version.")
            reply["error"]["data"] = {"supported": _SUPPORTED, "requested": str(version)[:60]}
            return reply
        match method:
            # Only after a handshake can a question that nobody answers be withdrawn.
            case "server/discover" if not (shows_forms and self._agent_knows_the_handshake()):
                greeting = _initialize_result(None, self._instructions())
                result = {key: greeting[key] for key in ("capabilities", "instructions")}
                result |= {"supportedVersions": _SUPPORTED, **_UNCACHED}
            case "tools/list":
                result = {"tools": TOOLS, **_UNCACHED}
            case "tools/call" if params.get("name") in list(SCHEMAS):
                result = self._call_or_resume(params, shows_forms)
            case _:
                return _unknown_reply(request_id, method)
        result = {"resultType": "complete"} | result | {"_meta": {f"{_META}serverInfo": _SERVER}}
        return {"jsonrpc": "2.0", "id": request_id, "result": result}

    def _call_or_resume(self, params: Message, shows_forms: bool) -> Message:
        if asked := self._asked.pop(str(params.get("requestState")), None):
            question, held, _ = asked
            answers = params.get("inputResponses")
            response = {"result": answers.get(_QUESTION) if isinstance(answers, dict) else None}
            return self._decide(question, response) or held
        if asking_for_roots := self._roots_before_call(params):
            return asking_for_roots
        result = self._call(params)
        may_ask = shows_forms and self._send and not result["isError"]
        if may_ask and self._session and (new := self._session.question()):
            state = new_id()
            self._asked[state] = (new, result, time.monotonic() + new.seconds)
            request = {"method": "elicitation/create", "params": new.to_params() | {"mode": "form"}}
            asking = {"inputRequests": {_QUESTION: request}, "requestState": state}
            return {"resultType": "input_required", **asking}
        return result

    def _instructions(self) -> str:
        more = FOR_A_CLIENT_WITHOUT_HOOKS if "client" in self._options else ""
        if os.path.exists(index_file := self._options.get("index-file", "")):
            with open(index_file, encoding="utf-8") as file:
                more = file.read()
        elif "index" in self._options:
            more = self._tool_session().start_text()
        return f"{INSTRUCTIONS}\n\n{more}".strip()

    def _tool_session(self) -> ToolSession:
        # Imported now, so that the list of tools is in time for the agent's first request.
        from fleet_memory.app.tools.session import ToolSession

        self._session = self._session or ToolSession(self._options, os.environ)
        return self._session

    def _agent_knows_the_handshake(self) -> bool:
        from fleet_memory.app.tools.session import saved_dialect

        return saved_dialect(self._options, os.environ).mcp.knows_handshake

    def _reply_or_question(self, request_id: str | int, result: Message) -> Message:
        reply = {"jsonrpc": "2.0", "id": request_id, "result": result}
        session = self._session
        if result["isError"] or not (session and self._send and self._options.get("forms")):
            return reply
        if (question := session.question()) is None:
            return reply
        from fleet_memory.mcp.open_questions import OpenQuestions

        self._questions = self._questions or OpenQuestions(self._send, session.stop_asking)
        return self._questions.ask(question, reply)

    def _take_answer(self, response: Message) -> Message | None:
        waiting = self._questions.take(response.get("id")) if self._questions else None
        if waiting is None:
            return None
        result = self._decide(waiting.question, response)
        return waiting.held_reply | {"result": result} if result else waiting.held_reply

    def _decide(self, question: Question, response: Message) -> Message | None:
        """Carry out the user's answer, and return the call's result; None if nobody chose."""
        if (answer := question.answer_in(response)) is None:
            return None
        pending = question.pending
        return tool_result(lambda: self._tool_session().decide(pending, answer), self._home)

    def _roots_request(self) -> Message | None:
        """Return a `roots/list` request, unless the project is known in another way."""
        if self._can_ask_for_roots and self._follows_roots:
            return {"jsonrpc": "2.0", "id": _ROOTS_ID, "method": "roots/list"}
        return None

    def _roots_before_call(self, params: Message) -> Message | None:
        """Take the roots that came with a stateless call, or return the result that asks for them.

        Each call asks, since such a client does not say when they change.
        """
        if not (self._follows_roots and _has_roots(_client_detail(params, "clientCapabilities"))):
            return None
        self._asks_for_roots_each_call = True
        answers = params.get("inputResponses")
        if isinstance(answers, dict) and _ROOTS_ID in answers:
            self._follow(answers[_ROOTS_ID])
        elif params.get("requestState") != _ROOTS_ID:
            asking = {"inputRequests": {_ROOTS_ID: {"method": "roots/list"}}}
            return {"resultType": "input_required", **asking, "requestState": _ROOTS_ID}
        return None

    def _take_roots(self, response: Message) -> Message | None:
        if response.get("id") == _ROOTS_ID:
            self._follow(response.get("result"))
        return None

    def _follow(self, listed: Any) -> None:

        match listed:
            case {"roots": [*roots]}:
                uris = (str(each.get("uri")) for each in roots if isinstance(each, dict))
                folders = [of_file_url(uri) for uri in uris if uri.startswith("file:/")]
                # Of several, a hook tells the right one. A client without hooks has its first.
                if len(folders) == 1 or "client" in self._options:
                    self._options["project"] = next(iter(folders), "")

    @functools.cached_property
    def _home(self) -> Home:
        from fleet_memory.platform.home import Home

        return Home.locate(self._options.get("home"), os.environ)

    def _call(self, params: Message) -> Message:
        from fleet_memory.mcp.arguments import normalise_arguments

        tool, given, meta = params["name"], params.get("arguments"), params.get("_meta")

        def call() -> str:
            arguments = normalise_arguments(given, SCHEMAS[tool])
            about = [each if isinstance(each, dict) else {} for each in (meta, given)]
            return self._tool_session().call(tool, arguments, *about)

        return tool_result(call, self._home)


def tool_result(call: Callable[[], str], home: Home) -> Message:
    from fleet_memory.platform.log import error_for_user

    try:
        return text_result(call())
    except Exception as error:  # one bad call must not end the server
        return failure_result(error_for_user(home, "tool", error))


def failure_result(error: Exception) -> Message:
    from fleet_memory.app.tools.replies import failure_text

    return text_result(failure_text(error), has_failed=True)


def text_result(text: str, has_failed: bool = False) -> Message:
    if len(text) > _LONGEST_ANSWER:
        text = text[:_LONGEST_ANSWER] + _CUT
    return {"content": [{"type": "text", "text": text}], "isError": has_failed}


def _unknown_reply(request_id: str | int, method: str) -> Message:
    if method == "tools/call":
        return error_reply(request_id, INVALID_PARAMS, f"Use one of {', '.join(SCHEMAS)}.")
    return error_reply(request_id, METHOD_NOT_FOUND, f"No method {method[:60]!r}.")


def _client_detail(params: Message, key: str) -> Any:
    """Return a client detail, such as `protocolVersion`, from a request's `_meta`, or None."""
    meta = params.get("_meta")
    return meta.get(_META + key) if isinstance(meta, dict) else None


def _has_roots(capabilities: Any) -> bool:
    return isinstance(capabilities, dict) and "roots" in capabilities


def _shows_forms(capabilities: Any) -> bool:
    """Return whether the client supports form elicitation.

    An empty `elicitation` means forms, as it did before there were other modes.
    """
    modes = capabilities.get("elicitation") if isinstance(capabilities, dict) else None
    return isinstance(modes, dict) and ("form" in modes or not modes)


def _initialize_result(asked: Any, instructions: str) -> Message:
    return {
        "protocolVersion": asked if asked in _VERSIONS else _VERSIONS[-1],
        "capabilities": {"tools": {}},
        "serverInfo": _SERVER,
        "instructions": instructions,
    }
