"""What each hook event does."""

import contextlib
import json
import sqlite3
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from fleet_memory.core.access import ACCESS_VARIABLE, session_limit
from fleet_memory.core.checkout import find_checkout
from fleet_memory.core.dialect import Dialect
from fleet_memory.core.home import LAUNCH_VARIABLE
from fleet_memory.core.ids import new_id
from fleet_memory.core.text import storable, tokens_in, utf16_length
from fleet_memory.core.worker_link import wake_worker
from fleet_memory.store.activity import Activity, Kind
from fleet_memory.store.caller import Caller
from fleet_memory.store.sessions import Session
from fleet_memory.store.store import Store
from fleet_memory.store.switch_state import saved_settings

_NOTICE_CHARACTERS = 100
_REPLY_FRAME_BYTES = 200 + _NOTICE_CHARACTERS
_UNNAMED = "unnamed"


class HookCall(NamedTuple):
    store: Store
    agent: str
    dialect: Dialect
    payload: Mapping[str, Any]
    env: Mapping[str, str]
    options: Mapping[str, str]

    def field(self, *names: str) -> str:
        """The first of these payload fields that holds text, or a list that starts with some."""
        for value in map(self.payload.get, names):
            value = value[0] if isinstance(value, list) and value else value
            if isinstance(value, str) and value:
                return value
        return ""

    @property
    def session(self) -> str:
        return storable(self.field(*self.dialect.session_fields))

    @property
    def folder(self) -> str:
        return self.dialect.session_folder([self.field(*self.dialect.folder_fields)], self.env)

    @property
    def launch(self) -> Session | None:
        return self.store.sessions.get(storable(self.env.get(LAUNCH_VARIABLE, "")), self.agent)

    @property
    def caller(self) -> Caller:
        checkout = find_checkout(Path(self.folder)) if self.folder else None
        launch = self.launch or Session("", self.agent)
        limits = (launch.access, self.env.get(ACCESS_VARIABLE))
        limit = session_limit(saved_settings(self.store.db), self.agent, launch.identity, limits)
        return Caller(checkout, launch.identity or self.agent, self.session, self.session, limit)

    @property
    def activity(self) -> Activity:
        return Activity(self.store.db, self.session or new_id())

    def is_first_to_answer(self, event: str) -> bool:
        """A standalone launch brings hooks of its own, beside any in the user's config."""
        occasion = storable(f"{event} {self.session}")
        try:
            return self.store.sessions.claim(occasion, self.options.get("standalone", ""))
        except sqlite3.Error:
            return True


class Reply(NamedTuple):
    context: str = ""
    """For the model."""
    notice: str = ""
    """For the user."""


def session_start(call: HookCall) -> Reply:
    with contextlib.suppress(sqlite3.Error):  # the index matters more than the record
        _record_start(call)
    source, text, notice = call.field("source"), "", ""
    if call.is_first_to_answer(f"start {source}"):
        if source in ("compact", "clear"):
            compaction(call)
        # A resumed session still has its index, and a second one would only disagree with it.
        if not (source == "resume" and call.activity.has_index()):
            text = _index(call, call.activity)
        notice = "" if source == "compact" else _held_notice(call)
    with contextlib.suppress(OSError):
        wake_worker(call.store.home, call.env)
    if notice and not call.dialect.notice_path:
        return Reply(f"{text}\nTell the user: {notice}".lstrip())
    return Reply(text, notice)


def subagent_start(call: HookCall) -> Reply:
    first = call.is_first_to_answer(f"subagent {call.field('agent_id')}")
    activity = Activity(call.store.db, f"{call.session}/subagents")
    return Reply(_index(call, activity) if first else "")


def prompt_submit(call: HookCall) -> Reply:
    from fleet_memory.recall.pack import give_pack

    if not call.is_first_to_answer(f"prompt {call.field('prompt_id', 'turn_id')}"):
        return Reply()
    dialect, prompt = call.dialect, call.field("prompt")
    cap = min(dialect.context_cap, dialect.context_cap_bytes or dialect.context_cap) * 9 // 10
    activity = call.activity
    activity.record(Kind.TURN)
    if call.field("permission_mode") == "plan":
        activity.record(Kind.PLANNING)
    return Reply(give_pack(call.store, call.caller, call.env, prompt, call.agent, activity, cap))


def compaction(call: HookCall) -> Reply:
    call.activity.record(Kind.COMPACTION)
    return Reply()


def session_end(call: HookCall) -> Reply:
    if call.session:
        with contextlib.suppress(sqlite3.Error):  # the worker will notice that its process is gone
            call.store.sessions.end(call.session)
    return Reply()


def _record_start(call: HookCall) -> None:
    pid = call.env.get(call.dialect.pid_variable, "")
    launch = call.launch or Session("", call.agent)
    earlier = call.store.sessions.get(call.session, call.agent)
    session = launch._replace(
        id=call.session or _UNNAMED,
        pid=int(pid) if pid.isdecimal() and len(pid) < 10 else None,
        folder=storable(call.folder),
        transcript=storable(call.field("transcript_path")),
        is_fork=call.field("source") == "fork" or bool(earlier and earlier.is_fork),
        ended=None,
    )
    call.store.sessions.start(session)
    if checkout := call.caller.checkout:
        call.store.projects.observe(checkout)


def _held_notice(call: HookCall) -> str:
    held = call.store.db.one("SELECT count(*) FROM proposals WHERE kind = 'held'")
    if not held or call.caller.limit.refusal("read"):
        return ""
    from fleet_memory.store.health import held_notice

    return held_notice(held)


def _index(call: HookCall, activity: Activity) -> str:
    from fleet_memory.recall.session_index import session_index

    if "no-index" in call.options:
        return ""
    dialect = call.dialect
    cap = dialect.context_cap - _NOTICE_CHARACTERS
    budget = min(saved_settings(call.store.db)["index_characters"], cap)

    def size(text: str) -> float:
        """Each line counts by whichever of the agent's two caps it strains more."""
        if not dialect.context_cap_bytes:
            return utf16_length(text)
        share = len(json.dumps(text, ensure_ascii=False).encode())
        return max(
            utf16_length(text), budget * share / (dialect.context_cap_bytes - _REPLY_FRAME_BYTES)
        )

    text, memory_ids = session_index(call.store, call.caller, budget, size)
    if text:
        activity.record(Kind.INDEX, memory_ids, tokens_in(text))
    return text


HANDLERS: dict[str, Callable[[HookCall], Reply]] = {
    "SessionStart": session_start,
    "SubagentStart": subagent_start,
    "UserPromptSubmit": prompt_submit,
    "PostCompact": compaction,
    "PreCompact": compaction,
    "SessionEnd": session_end,
}
