"""One agent session's tool calls: identifying the caller, checking access, opening the store."""

from __future__ import annotations

import contextlib
import functools
import os
import time
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fleet_memory.app.tools.memories import Arguments, ToolOutcome, Tools
from fleet_memory.app.tools.replies import no_project_note
from fleet_memory.app.tools.sandbox import naming_what_to_allow
from fleet_memory.core import clock, errors
from fleet_memory.core.dialect import Dialect
from fleet_memory.core.dialect_parts import Process
from fleet_memory.core.errors import FAILURES, FleetMemoryError, SwitchedOff
from fleet_memory.core.hook_events import PROBE_FIELD
from fleet_memory.core.ids import new_id
from fleet_memory.core.own_agents import PROTOCOL, is_own_agent
from fleet_memory.core.permissions import ACCESS_VARIABLE
from fleet_memory.core.records import ActivityKind, Session
from fleet_memory.core.settings import Settings
from fleet_memory.core.text import storable, tokens_in
from fleet_memory.platform.checkout import Checkout, find_checkout
from fleet_memory.platform.files import inode_of
from fleet_memory.platform.home import LAUNCH_VARIABLE, Home, session_folder
from fleet_memory.platform.locks import LockBusy
from fleet_memory.platform.processes import our_starter
from fleet_memory.platform.worker import worker_is_running
from fleet_memory.policy.gate import Gate
from fleet_memory.policy.view import NoProject, View, agent_principal
from fleet_memory.recall.changes import changes_for
from fleet_memory.recall.session_index import IndexLimits, session_index
from fleet_memory.store.activity import Activity
from fleet_memory.store.principal import Principal
from fleet_memory.store.reconcile import reconcile
from fleet_memory.store.stamp import is_small, may_have_changed
from fleet_memory.store.store import Store

if TYPE_CHECKING:
    from fleet_memory.app.tools.question import Answer, Question
    from fleet_memory.policy.approval import PendingProposal

_OFF = (
    "fleet-memory is switched off, so nothing was read or saved. Do not retry. "
    "The user can turn it on with `fleet-memory on`."
)
_UNANNOUNCED = (
    "Nothing was changed, since no `before_tool` hook told whose call this is. Do not retry. "
    "The agent's program must send that with the same tool and arguments."
)
_GO_ON = "Go on without it, and do not retry."
_CHECKOUT_SECONDS = 1
_FIRST_ANSWERS_INDEX = 8_000
_ONE_CALL, _BETWEEN_CALLS = 10, 10 * 60
_Fields = Mapping[str, Any]
ACTIONS = {
    "memory_save": "save",
    "memory_patch": "save",
    "memory_forget": "forget",
    "memory_feedback": "feedback",
}


class ToolSession:
    def __init__(self, options: Mapping[str, str], env: Mapping[str, str]) -> None:
        """`options` are the server's. `caller` names the session of every call."""
        self._home = Home.locate(options.get("home"), env)
        self._options, self._env, self._agent = options, env, options.get("agent", "mcp")
        self._own_id = options.get("session") or new_id()
        self._gate = Gate(self._agent, env, is_sealed="sealed" in options)
        self._store: Store | None = None
        self._inode: int | None = None
        self._noted_session = ""
        self._has_answered = False
        self._calls, self._called_at = 0, 0.0
        self._dialect: Dialect | None = None
        self._held: tuple[str, str] | None = None
        """The ids of a memory and a session, if the last call's change was held."""
        self._unanswered_turn: object = None

    def start_text(self) -> str:
        """Return the start text, if this agent takes it from the server's instructions."""
        with contextlib.suppress(*FAILURES):  # the first call reports it
            store = self._switched_on_store()
            if store.switch.may_have_unsafe_commands():  # which may keep every hook from running
                from fleet_memory.app.lifecycle import finish_upgrade_in

                finish_upgrade_in(store, self._env)
            if self._dialect_in(store).mcp.index_by_server:
                from fleet_memory.app.session_start import start_text

                principal = self._principal(store, store.settings(), {}, is_a_call=False)
                return start_text(store, self._env, principal, self._launch(store))
        return ""

    def call(self, tool: str, arguments: Arguments, call_meta: _Fields, as_given: _Fields) -> str:
        """Carry out a call. `as_given` are its arguments before they were normalised."""
        with naming_what_to_allow(self._agent, self._home):
            return self._carry_out(tool, arguments, call_meta, as_given)

    def _carry_out(
        self, tool: str, arguments: Arguments, call_meta: _Fields, as_given: _Fields
    ) -> str:
        self._held = None
        store = self._switched_on_store()
        settings = store.settings()
        self._calls, self._called_at = self._calls + 1, time.monotonic()
        if self._calls == 1 and "client" in self._options:
            self._join_earlier_calls(store)
        reports = self._dialect_in(store).reports_calls
        announced = self._options.get("caller") or (
            store.sessions.caller_of(self._agent, tool, as_given) if reports else ""
        )
        principal = self._principal(store, settings, call_meta, announced)
        activity = store.activity(principal.session)
        action = ACTIONS.get(tool, "read")
        View(store, principal).require(action, arguments.get("scope", ""))
        if action != "read":
            is_own = self._dialect and self._dialect.is_ours
            if not announced and is_own and self._agent in store.agent_names():
                raise errors.NotAllowed(_UNANNOUNCED)
            changes = 1 + len(arguments.get("more", ()))
            principal = self._gate.admit(
                store, principal, settings, call_meta, changes, is_announced=bool(announced)
            )

        def is_automated() -> bool:
            session = store.sessions.get(principal.session, self._agent)
            kinds = {"headless", "subagent"} & set(self._gate.kinds(store, call_meta))
            return bool(kinds or (session and session.is_headless))

        def run(caller: Principal) -> ToolOutcome:
            tools = Tools(store, caller, self._env, settings.read_seconds, is_automated)
            outcome: ToolOutcome = getattr(tools, tool)(arguments)
            return outcome

        no_project = "" if principal.checkout else self._no_project_note()
        try:
            if action == "read":
                if activity.tokens_this_turn() >= (settings.turn_tokens or float("inf")):
                    raise FleetMemoryError(f"This turn has read as much memory as it may. {_GO_ON}")
                outcome = self._read(store, settings.read_seconds, lambda: run(principal))
            else:
                try:
                    outcome = run(principal)
                except errors.Guarded as guarded:  # the whole call waits, as it lands only whole
                    outcome = run(principal._replace(hold=guarded.hold))
                self._gate.note_changes(outcome.changes)
        except (errors.NotFound, NoProject) as error:
            if no_project:
                error.args = (f"{error} {no_project}",)
            raise
        activity.record(outcome.kind, outcome.memory_ids, tokens_in(outcome.text))
        if outcome.kind is ActivityKind.HELD:
            self._held = (outcome.memory_ids[0], principal.session)
        note = no_project if outcome.kind is ActivityKind.SEARCH or not self._has_answered else ""
        addition = self._hook_substitute(store, principal, tool)
        return "\n".join(filter(None, (outcome.text, addition, note)))

    def _client_activity(self, store: Store) -> Activity:
        about = (self._agent, our_starter(), self._options.get("project") or os.getcwd())
        return store.activity(f"client {zlib.crc32(ascii(about).encode())}")

    def _join_earlier_calls(self, store: Store) -> None:
        """Carry on the session of a client that starts a server for each call."""
        earlier = self._client_activity(store)
        ids = earlier.latest(ActivityKind.START_TEXT)
        if ids and clock.is_recent(earlier.last_at(), _BETWEEN_CALLS):
            self._own_id, self._has_answered = ids[0], True

    def _no_project_note(self) -> str:
        is_a_client = "client" in self._options
        return no_project_note(self._options.get("agent", "other") if is_a_client else "")

    def _hook_substitute(self, store: Store, principal: Principal, tool: str) -> str:
        """Return what a hook would bring: its thread's news or, with no hooks, the index."""
        if principal.shares_a_thread:
            from fleet_memory.recall.threads import thread_news

            launch = self._launch(store)
            return thread_news(store, principal, launch.id if launch else "", 4_000)
        is_first, self._has_answered = not self._has_answered, True
        if "client" not in self._options:
            return ""
        if not is_first or tool == "memory_index":
            return changes_for(store, principal, store.activity(principal.session), None, 4_000)
        index = session_index(store, principal, IndexLimits(_FIRST_ANSWERS_INDEX))
        index.record(store.activity(principal.session))
        return index.text

    def question(self) -> Question | None:
        """Return the question for the user, if the last call was held and a person may be there."""
        if not (self._held and self._store and self._gate.may_ask):
            return None
        from fleet_memory.app.tools.question import Question
        from fleet_memory.policy.approval import Review

        seconds = self._store.settings().question_seconds
        if not seconds or self._gate.turn == self._unanswered_turn:
            return None
        proposal = self._store.proposals.held_for(*self._held)
        pending = proposal and Review(self._store, proposal.kind).get(proposal.id)
        return Question(pending, self._dialect or Dialect(), seconds) if pending else None

    def stop_asking(self) -> None:
        """Ask no more questions in this turn, since nobody answered the last one."""
        self._unanswered_turn = self._gate.turn

    def decide(self, pending: PendingProposal, answer: Answer) -> str:
        """Carry out the user's answer, and return what the model is told."""
        from fleet_memory.app.tools.question import decide

        return decide(self._switched_on_store().home, self._env, pending, answer)

    def _switched_on_store(self) -> Store:
        store = self._current_store()
        if store is None or not store.switch.desired().allows(self._agent):
            raise SwitchedOff(_OFF)
        return store

    def _read(self, store: Store, seconds: float, read: Callable[[], ToolOutcome]) -> ToolOutcome:
        # A read needs the store's lock only to adopt a hand edit.
        usual, store.timeout = store.timeout, seconds / 2
        try:
            with contextlib.suppress(LockBusy), errors.tolerating(errors.cannot_write):
                # Results are checked against their files anyway; the worker finds new ones.
                is_stale = may_have_changed(store)
                if is_stale and (is_small(store) or not worker_is_running(self._home)):
                    reconcile(store)
            return read()
        except (LockBusy, TimeoutError):
            raise FleetMemoryError(f"Memory did not answer in time. {_GO_ON}") from None
        finally:
            store.timeout = usual

    def end(self) -> None:
        """Close it for good. If its client has left after one call, the next server goes on."""
        has_left_at_once = self._calls == 1 and time.monotonic() - self._called_at < _ONE_CALL
        if self._store and has_left_at_once and self._has_answered and "client" in self._options:
            with contextlib.suppress(*FAILURES):
                self._client_activity(self._store).record(ActivityKind.START_TEXT, [self._own_id])
        self.close()

    def close(self) -> None:
        if self._store:
            self._store.close()
            self._store = None

    def _current_store(self) -> Store | None:
        """Return the store, reopened if its database was replaced; None if there is none.

        A session can outlive its store, or start before there is one.
        """
        inode = inode_of(self._home.state)
        if inode != self._inode or self._store is None or self._store.is_copy:
            self.close()
            self._store = Store(self._home, create=False) if self._home.is_in_use else None
            self._inode = inode_of(self._home.state)
        return self._store

    def _dialect_in(self, store: Store) -> Dialect:
        if not self._dialect:
            saved, is_a_client = store.dialects(), "client" in self._options
            unknown = Dialect(process=Process(starts_in_project=not is_a_client))
            is_own = not is_a_client and is_own_agent(self._agent, saved)
            self._dialect = PROTOCOL if is_own else saved.get(self._agent, unknown)
        return self._dialect

    def _launch(self, store: Store) -> Session | None:
        launch_id = self._options.get("launch") or self._env.get(LAUNCH_VARIABLE, "")
        return store.sessions.get(storable(launch_id), self._agent)

    def _principal(
        self,
        store: Store,
        settings: Settings,
        call_meta: _Fields,
        announced: str = "",
        is_a_call: bool = True,
    ) -> Principal:
        dialect = self._dialect_in(store)
        session = announced or self._session_id(store, dialect, call_meta)
        told = [self._options.get("project", "")]
        if "client" in self._options and not os.path.isdir(told[0]):  # it has moved since
            told = []
        is_elsewhere = not dialect.process.starts_in_project
        if is_elsewhere and (started := store.sessions.get(session, self._agent)):
            told.append(started.folder)
        named = [*told, *dialect.process.named_folders(self._env)]
        folder = session_folder(named, dialect.process.starts_in_project, self._env)
        launch = self._launch(store)
        limits = [self._options.get("access"), self._env.get(ACCESS_VARIABLE)]
        checkout = _checkout(folder, time.monotonic() // _CHECKOUT_SECONDS) if folder else None
        is_unnoted = is_a_call and PROBE_FIELD not in call_meta and session != self._noted_session
        if is_unnoted and not store.projects.is_excluded(checkout):
            about = Session(session, self._agent, None, storable(folder))
            store.sessions.note_call(about._replace(launch=launch.id if launch else ""))
            self._noted_session = session
        if launch and launch.id != session:  # what was read for it before its agent started
            store.sessions.record_taints(session, store.sessions.taints([launch.id]))
        return agent_principal(settings, self._agent, checkout, session, launch, limits, folder)

    def _session_id(self, store: Store, dialect: Dialect, call_meta: _Fields) -> str:
        if isinstance(given := call_meta.get(dialect.session_meta), str) and given:
            return storable(given)
        # The start hook's record beats the variable, which goes stale when the screen is cleared.
        if dialect.pid_variable and (session := store.sessions.of_process(our_starter())):
            return session.id
        named = self._env.get(dialect.session_variable) or self._options.get("launch")
        return storable(named or self._own_id)


@functools.lru_cache(maxsize=1)
def _checkout(folder: str, _period: float) -> Checkout:
    return find_checkout(Path(folder))


def saved_dialect(options: Mapping[str, str], env: Mapping[str, str]) -> Dialect:
    """Return the dialect of the agent that started this server, whatever state the store is in."""
    try:
        with Store(Home.locate(options.get("home"), env), create=False) as store:
            return store.dialects().get(options.get("agent", ""), Dialect())
    except FAILURES:
        return Dialect()  # the first call reports it
