"""The input and the reply of one hook call."""

import contextlib
import json
import sqlite3
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from fleet_memory.core.dialect import Dialect
from fleet_memory.core.dialect_parts import Event, FieldName
from fleet_memory.core.errors import FAILURES, FleetMemoryError
from fleet_memory.core.hook_events import HOOK_PARENT
from fleet_memory.core.ids import new_id
from fleet_memory.core.memory import Subagent
from fleet_memory.core.permissions import ACCESS_VARIABLE, Access
from fleet_memory.core.records import Session
from fleet_memory.core.text import storable, utf16_length
from fleet_memory.platform.checkout import Checkout, find_checkout
from fleet_memory.platform.home import LAUNCH_VARIABLE, session_folder
from fleet_memory.platform.processes import how_started, starter_of
from fleet_memory.policy.view import agent_principal
from fleet_memory.store.activity import Activity
from fleet_memory.store.captures import PendingCapture
from fleet_memory.store.principal import Principal
from fleet_memory.store.store import Store

if TYPE_CHECKING:
    from fleet_memory.core.tool_calls import ToolCall

WRITE_TIMEOUT = 2.0


class HookCall(NamedTuple):
    store: Store
    agent: str
    dialect: Dialect
    payload: Mapping[str, Any]
    env: Mapping[str, str]
    options: Mapping[str, str]
    event: Event
    others: Sequence[Session] = ()
    """The other sessions in the caller's working tree that may be live."""

    def field(self, ours: FieldName) -> str:
        """Return the text of one of the payload's fields, or ""."""
        value = self.dialect.value(self.payload, ours)
        return value if isinstance(value, str) else ""

    @property
    def tool(self) -> str:
        server = f"{self.field('server')}/" if self.event.adds_server else ""
        return self.event.tool + server + self.field("tool")

    @property
    def tool_input(self) -> Mapping[str, Any]:
        given = self.dialect.value(self.payload, "input")
        if isinstance(given, str):
            with contextlib.suppress(ValueError, RecursionError):
                given = json.loads(given)
        return given if isinstance(given, dict) else self.payload if self.event.tool else {}

    @property
    def session(self) -> str:
        return storable(self.field("session_id"))

    @property
    def folder(self) -> str:
        process = self.dialect.process
        told = process.named_folders(self.env)
        match self.dialect.value(self.payload, "cwd"):
            case str(given) | [str(given), *_]:
                told.insert(0, given)
        return session_folder(told, process.starts_in_project, self.env)

    @property
    def transcript(self) -> str:
        return self.field("transcript")

    @property
    def session_record(self) -> Session:
        """The session as far as this call tells of it."""
        return Session(self.session, self.agent, None, self.folder, self.transcript)

    @property
    def launch_id(self) -> str:
        return storable(self.env.get(LAUNCH_VARIABLE, ""))

    @property
    def launch(self) -> Session | None:
        return self.store.sessions.get(self.launch_id, self.agent)

    @property
    def pid(self) -> int | None:
        return self._pid_in(self.dialect.pid_variable)

    @property
    def run_by(self) -> list[str]:
        """The id of the process that ran this hook, unless the agent names its own."""
        return [str(found)] if not self.pid and (found := self._pid_in(HOOK_PARENT)) else []

    def _pid_in(self, variable: str) -> int | None:
        if not ((told := self.env.get(variable, "")).isdecimal() and len(told) < 10):
            return None
        return (starter_of(int(told)) or None) if variable == HOOK_PARENT else int(told)

    @property
    def is_headless(self) -> bool:
        if not (self.pid and (process := self.dialect.process).headless_arguments):
            return self.dialect.value(self.payload, "headless") is True
        arguments, has_terminal = how_started(self.pid)
        flags = {each.partition("=")[0] for each in arguments}
        is_attended = has_terminal or not flags.isdisjoint(process.editor_arguments)
        return not (is_attended and flags.isdisjoint(process.headless_arguments))

    @property
    def is_attended(self) -> bool:
        """Whether a person may have typed the prompt, as far as the agent has told by now."""
        from fleet_memory.policy.attendance import is_unattended  # it loads the adapter

        is_delegated = self.field("subagent_id") or ((launch := self.launch) and launch.parent)
        session = self.store.sessions.get(self.session, self.agent)
        # Its start may not be on record: that hook can come later, or meet a busy database.
        if is_delegated or (session or self).is_headless:
            return False
        return not is_unattended(self.agent, self.env, self.session, self.transcript)

    @property
    def principal(self) -> Principal:
        checkout = find_checkout(Path(self.folder)) if self.folder else None
        settings, limits = self.store.settings(), [self.env.get(ACCESS_VARIABLE)]
        who = (self.agent, checkout, self.session, self.launch)
        return agent_principal(settings, *who, limits, self.folder)

    def worktree_on_record(self, checkout: Checkout | None) -> str:
        """Return the working tree in which others are told of the session; none without access."""
        is_hidden = self.env.get(ACCESS_VARIABLE) == Access.NONE
        return storable(str(checkout.worktree)) if checkout and not is_hidden else ""

    @property
    def text_cap(self) -> int:
        """The most characters that one reply should give the model."""
        cap = self.dialect.context_cap
        return min(cap, self.dialect.replies.cap_bytes or cap) * 9 // 10

    def text_size(self, text: str) -> int:
        """Measure a text as `text_cap` does."""
        return len(text.encode()) if self.dialect.replies.cap_bytes else utf16_length(text)

    @property
    def command(self) -> str:
        """Our command inside the agent, if a hook answers it."""
        return self.dialect.command if self.dialect.replies.answer else ""

    @property
    def has_index_by_server(self) -> bool:
        """`--index` is for a version of the agent that takes none from the server."""
        return self.dialect.mcp.index_by_server and "index" not in self.options

    @property
    def activity(self) -> Activity:
        return self.store.activity(self.session or new_id())

    @property
    def callers_activity(self) -> Activity:
        """A subagent's own record, if one calls. It has seen nothing that its parent was given."""
        subagent = storable(self.field("subagent_id"))
        return self.store.activity(f"{self.session}/{subagent}") if subagent else self.activity

    @property
    def subagent(self) -> Subagent | None:
        """Return the subagent that this call is about, if its type can keep notes."""
        kind, plain = storable(self.field("subagent_type")), self.dialect.plain_subagents
        if not kind or plain is None or kind in plain:
            return None
        from fleet_memory.adapters.manager import describe_subagent  # it loads the adapter

        try:
            return describe_subagent(self.agent, self.env, Path(self.folder), kind)
        except (FleetMemoryError, OSError):
            return Subagent(self.agent, kind)  # its notes still reach it

    def gist_to_keep(self, call: "ToolCall") -> str:
        """Return a call's gist for the session's timeline, unless it may tell what it must not."""
        from fleet_memory.core.secrets import find_secret
        from fleet_memory.recall.irrelevance import gist_of

        store = self.store
        if not store.settings().log_conversations or self.session in store.derivations.forgotten():
            return ""
        is_private = find_secret(call.subject) or store.projects.excludes_any_inside(call.root)
        return "" if is_private else gist_of(call)

    def is_first_to_answer(self, event: str) -> bool:
        """Claim this event, and return whether no other set of our hooks has answered it.

        A standalone launch brings hooks of its own, beside any in the user's config.
        """
        occasion = storable(f"{event} {self.session}")
        try:
            return self.store.sessions.claim(occasion, self.options.get("standalone", ""))
        except sqlite3.Error:
            return True

    def settle_captures(self, own: bool, tells: bool) -> str:
        """Settle this session's pending captures, or everyone's. Return a line for the user."""

        def is_due(pending: PendingCapture) -> bool:
            return pending.session == self.session or not own

        if not any(map(is_due, self.store.captures.pending().values())):
            return ""
        from fleet_memory.capture.settling import settle

        self.store.set_timeout(WRITE_TIMEOUT)
        with contextlib.suppress(*FAILURES):  # they stay pending, for the worker
            return settle(self.store, self.env, is_due, tells, command=self.command)
        return ""


class Reply(NamedTuple):
    context: str = ""
    """Text to add to the model's context."""
    notice: str = ""
    """Text to show to the user."""
    more: Sequence[str] = ()
    """Further text for the model, a part for each of the event's other hooks."""
    refusal: str = ""
    """The reason for which a tool call is stopped."""
    answer: str = ""
    """What the user is shown in place of sending their prompt to the model."""
