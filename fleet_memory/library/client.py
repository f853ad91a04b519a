"""`FleetMemory`, the library's one entry point."""

from __future__ import annotations

import contextlib
import copy
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from fleet_memory.adapters.manager import Plugins
from fleet_memory.app.acting import ActingAgent, index_for, note_reading
from fleet_memory.app.agent_names import refuse_malformed_agent
from fleet_memory.app.events import ChangeEvent, changes_since
from fleet_memory.app.guards import ended_guards
from fleet_memory.app.handoff import handoff
from fleet_memory.app.launch import Launch, LaunchOptions, prepare_launch
from fleet_memory.app.limiting import Limits
from fleet_memory.app.memories import Memories, memories_here, memories_to_write
from fleet_memory.app.promotion import TakesFromTeam, promote
from fleet_memory.app.purging import purge_memory
from fleet_memory.app.recall import pack_for_prompt, search_memories
from fleet_memory.app.saving import Draft
from fleet_memory.app.sessions import end_session
from fleet_memory.app.status import Status, current_status
from fleet_memory.app.switch import SwitchRequest, flip_switch
from fleet_memory.app.visible_sessions import visible_sessions
from fleet_memory.app.work import wait_until_idle
from fleet_memory.capture.brief import Brief
from fleet_memory.core.errors import HeldForApproval, InvalidInput, NotAllowed, StoreUnavailable
from fleet_memory.core.memory import Memory, Scope
from fleet_memory.core.paging import DEFAULT_LIMIT
from fleet_memory.core.permissions import Access
from fleet_memory.core.records import Filters, Session
from fleet_memory.library import setup, sharing, upkeep
from fleet_memory.library.archive import ConversationsGroup, DocumentsGroup, EventsGroup, poll
from fleet_memory.library.base import Connection, Folder, listed, scope_of, whole_number
from fleet_memory.library.learning import LearningGroup
from fleet_memory.library.sessions import AgentSession
from fleet_memory.platform.home import Home, expand
from fleet_memory.platform.worker import stop_worker
from fleet_memory.recall.pack_text import Pack
from fleet_memory.recall.search import Query, Results
from fleet_memory.transfer.export_plan import ExportOptions


class ImportedNote(NamedTuple):
    """What became of one note in `import_notes`."""

    name: str
    status: str
    path: Path | None
    detail: str


class FleetMemory:
    """One home of fleet-memory, for its owner.

    It is safe to share between threads, and never prints, prompts or reads `os.environ`.
    A `project` is any folder of a working copy; without one, only user scope is seen. Refusals and
    failures are raised as `FleetMemoryError`.
    """

    def __init__(
        self, home: Folder, env: Mapping[str, str], plugins: Iterable[object] = ()
    ) -> None:
        """`env` is the environment that the agents run in; its HOME and PATH say where they are.

        `plugins` are used beside the installed ones, by this object but not by the worker.
        """
        if sys.getfilesystemencoding() != "utf-8":
            raise StoreUnavailable("Memory files are named in UTF-8. Set PYTHONUTF8=1.")
        self._connect(Connection(Home.locate(home, env), dict(env), Plugins(plugins)))

    def _connect(self, connection: Connection) -> None:
        self._connection, self._open = connection, connection.open
        self.settings = setup.SettingsGroup(connection)
        self.switch = setup.SwitchGroup(connection)
        self.doctor = setup.DoctorGroup(connection)
        self.review = upkeep.ReviewGroup(connection)
        self.learning = LearningGroup(connection)
        self.conflicts = upkeep.ConflictsGroup(connection)
        self.guards = upkeep.GuardsGroup(connection)
        self.threads = upkeep.ThreadsGroup(connection)
        self.promotion = upkeep.PromotionGroup(connection)
        self.lint = upkeep.LintGroup(connection)
        self.transfer = upkeep.TransferGroup(connection)
        self.sync = sharing.SyncGroup(connection)
        self.teams = sharing.TeamsGroup(connection)
        self.projects = setup.ProjectsGroup(connection)
        self.conversations = ConversationsGroup(connection)
        self.documents = DocumentsGroup(connection)
        self.tokens = setup.TokensGroup(connection)
        self.events = EventsGroup(connection)

    def as_agent(self, agent: str, *, identity: str = "", session: str = "") -> FleetMemory:
        """Return a view that reads and saves as an agent does, under its limits and rules.

        With a `Launch.session`, it is that session: in its project, under its identity and limits,
        and having read what it has read. A change that needs approval raises `HeldForApproval`, and
        whatever only the owner may do raises `NotAllowed`.
        """
        if self._connection.agent:
            raise NotAllowed("An agent cannot act as another.")
        name = self._connection.plugins.canonical(agent)
        refuse_malformed_agent(name)
        view = copy.copy(self)
        acting = ActingAgent(name, identity, session, self._connection.env)
        view._connect(replace(self._connection, agent=acting))
        return view

    def on(
        self,
        agents: Sequence[str] = (),
        *,
        standalone: bool = False,
        wait: bool = True,
        share_rules: bool | None = None,
    ) -> Status:
        """Switch on without a preview. Without `wait`, the worker does the work.

        `share_rules` gives or takes back the user's yes to sharing personal instruction files.
        """
        wanted = SwitchRequest("on", listed(agents), standalone, share_rules=share_rules)
        return self._flip(wanted, wait)

    def off(
        self,
        agents: Sequence[str] = (),
        *,
        add_only: bool = False,
        user_memories: bool = False,
        force: bool = False,
        wait: bool = True,
    ) -> Status:
        """Write memories back and restore the agents' configs, without a preview."""
        options = ExportOptions(add_only, user_memories)
        return self._flip(SwitchRequest("off", listed(agents), False, options, force), wait)

    def retry(self) -> Status:
        """Try a failed `on` or `off` again now."""
        return self._flip(SwitchRequest("retry"), wait=True)

    def status(self) -> Status:
        """Return where the switch stands and what needs the user."""
        with self._open() as runtime:
            return current_status(runtime)

    def wait(self) -> None:
        """Return when no background job is due."""
        with self._open(resume=False) as runtime:
            wait_until_idle(runtime)

    def stop_worker(self) -> None:
        """Stop the background worker. The next session or job starts it again."""
        self._connection.require_owner()
        stop_worker(self._connection.home)

    def launch(
        self,
        agent: str,
        project: Folder,
        args: Sequence[str] = (),
        *,
        standalone: bool = False,
        identity: str = "",
        parent: str = "",
        access: str = "write",
        deny: Sequence[str] = (),
        thread: str = "",
        continue_from: str = "",
    ) -> Launch:
        """Return what to start an agent with. You start it, and call `end_session` afterwards.

        `deny` are rules for this launch and those that it starts, such as `forget` or `save:user`.
        `continue_from` is a conversation's id, or `last`.
        """
        with self._open(project) as runtime:
            args, limit, rules = listed(args), Access.parse(access), listed(deny)
            options = LaunchOptions(
                args, standalone, identity, parent, limit, rules, thread, continue_from
            )
            return prepare_launch(runtime, agent, expand(project, runtime.env), options)

    def session(
        self,
        agent: str,
        project: Folder,
        *,
        id: str = "",
        attended: bool = False,
        identity: str = "",
        parent: str = "",
        access: str = "write",
        deny: Sequence[str] = (),
        thread: str = "",
        continue_from: str = "",
    ) -> AgentSession:
        """Return a session for an agent of your own, under any name that no adapter has.

        An earlier session's `id` resumes it. `attended` says that a person types the prompts, so
        that their "remember this" is kept. The other arguments are those of `launch`.
        """
        self._connection.require_owner()
        limits = (Access.parse(access), listed(deny))
        options = LaunchOptions((), False, identity, parent, *limits, thread, continue_from)
        return AgentSession(self._connection, agent, project, options, id, attended)

    def index(self, *, project: Folder | None = None, thread: str = "") -> str:
        """Return the memory index that a session starts with."""
        with self._open(project, "read", thread) as runtime:
            return index_for(runtime, thread=thread)

    def handoff(
        self,
        conversation: str = "last",
        *,
        project: Folder | None = None,
        tokens: int | None = None,
        condense: bool = False,
    ) -> Brief:
        """Return the brief of a conversation, by default the project's last."""
        with self._open(project, "" if condense else "history") as runtime:
            most = tokens and whole_number("tokens", tokens, 200)
            return handoff(runtime, conversation, most, condense)

    def end_session(self, session: str) -> None:
        """Record that a launch has ended."""
        with self._open() as runtime:
            end_session(runtime, session)

    def sessions(self, limit: int = 30) -> list[Session]:
        """Return the latest sessions."""
        with self._open() as runtime:
            return visible_sessions(runtime, whole_number("limit", limit))

    def import_notes(
        self,
        source: str,
        path: Folder | None = None,
        *,
        project: Folder | None = None,
        scope: str | None = None,
        only: Sequence[str] = (),
        dry_run: bool = False,
    ) -> list[ImportedNote]:
        """Import in one step. `path` may be a store's label, and `only` picks notes by name."""
        seen = self.transfer.preview_import(source, path, project=project, scope=scope)
        plan = seen.plan if dry_run else self.transfer.apply(seen, only=only)
        plan = plan.subset(plan.keys_named(listed(only))) if dry_run and only else plan
        return [ImportedNote(i.name, str(i.status), i.path, i.detail) for i in plan.items]

    def save(
        self,
        name: str,
        description: str,
        body: str,
        *,
        project: Folder | None = None,
        scope: str | None = None,
        type: str | None = None,
        revision: int | None = None,
        thread: str = "",
        cues: Sequence[str] | None = None,
        triggers: Sequence[str] | None = None,
        supersedes: str = "",
        team: str = "",
        team_wide: bool = False,
        until: str | None = None,
        branch: str | None = None,
        folder: str | None = None,
    ) -> Memory:
        """Save a memory. To replace one, give the `revision` whose text you have seen.

        `until`, `branch` and `folder` limit when and where it holds, and "any" takes a limit off.
        Superseding a guard ends it, with a warning.
        `team` names the team that it is for, if several are bound.
        """
        draft = Draft(name, description, body, scope_of(scope), type, revision, team=team)
        draft = draft._replace(limits=Limits(until, branch, folder))
        draft = draft._replace(cues=cues and listed(cues), triggers=triggers and listed(triggers))
        with self._memories(project, thread, "save") as memories:
            saved = memories.save(draft._replace(supersedes=supersedes, team_wide=team_wide))
        for line in ended_guards(saved):
            warnings.warn(line, stacklevel=2)
        return _unless_held(saved.memory, saved.outcome == "held")

    def read(
        self,
        name: str,
        *,
        project: Folder | None = None,
        scope: str | None = None,
        thread: str = "",
    ) -> Memory:
        """Return the memory with this name or id."""
        with self._memories(project, thread, "read") as memories:
            return memories.read(name, scope_of(scope))

    def memories(self, *, project: Folder | None = None, thread: str = "") -> list[Memory]:
        """Return the memories, pinned first and then the most recently changed."""
        with self._memories(project, thread, "read") as memories:
            return memories.listed()

    def search(
        self,
        query: str,
        *,
        project: Folder | None = None,
        limit: int = DEFAULT_LIMIT,
        scope: str | None = None,
        type: str | None = None,
        author: str | None = None,
        since: str | None = None,
        until: str | None = None,
        thread: str = "",
        tag: str | None = None,
    ) -> Results:
        """Return the memories that best match, by meaning and by words."""
        filters = Filters.parse(type, author, since, until, tag)
        wanted = Query(query, limit, scope_of(scope), filters)
        with self._open(project, "read", thread) as runtime:
            return search_memories(runtime, wanted, thread)

    def pack(self, prompt: str, *, project: Folder | None = None, thread: str = "") -> Pack:
        """Return the memories that a prompt would be given, and their text for the model."""
        with self._open(project, "read", thread) as runtime:
            pack = pack_for_prompt(runtime, prompt, thread=thread)
            note_reading(runtime, (taint for each in pack.passages for taint in each.taints))
            return pack

    def pin(
        self,
        name: str,
        pinned: bool = True,
        *,
        project: Folder | None = None,
        scope: str | None = None,
        thread: str = "",
    ) -> Memory:
        """Have every session start with a memory in full, or end that."""
        with self._memories(project, thread) as memories:
            return memories.pin(name, pinned, scope_of(scope))

    def forget(
        self,
        name: str,
        *,
        project: Folder | None = None,
        scope: str | None = None,
        thread: str = "",
        purge: bool = False,
    ) -> Memory:
        """Move a memory to the trash. With `purge`, erase its text now and for good."""
        with self._open(project, "" if purge else "forget", thread) as runtime:
            if purge:
                return purge_memory(runtime, name, scope_of(scope), thread).memory
            memory = memories_here(runtime, thread).forget(name, scope_of(scope))
            return _unless_held(memory, bool(runtime.principal().hold))

    def restore(
        self,
        name: str,
        *,
        project: Folder | None = None,
        scope: str | None = None,
        thread: str = "",
    ) -> Memory:
        """Bring a memory back from the trash."""
        with self._memories(project, thread) as memories:
            return memories.restore(name, scope_of(scope))

    def revert(
        self,
        name: str,
        revision: int | None = None,
        *,
        project: Folder | None = None,
        scope: str | None = None,
        thread: str = "",
    ) -> Memory:
        """Bring back the text of an earlier revision, by default the previous one."""
        with self._memories(project, thread) as memories:
            return memories.revert(name, revision, scope_of(scope)).memory

    def promote(
        self,
        name: str,
        to: str,
        *,
        project: Folder | None = None,
        scope: str | None = None,
        thread: str = "",
        from_team: bool = False,
        team: str = "",
        team_wide: bool = False,
    ) -> Memory:
        """Move a memory to `project`, `user` or `team` scope, with its history and links.

        Moving one out of a team removes it for every member, and needs `from_team`. For a team
        with review it stays where it is until approved, and `sync.status()` has the outcome.
        """
        with self._open(project) as runtime:
            try:
                where = (Scope.parse(to), scope_of(scope), thread, team_wide)
                return promote(runtime, name, *where, from_team, team).memory
            except TakesFromTeam as warning:
                raise InvalidInput(f"{warning} Pass `from_team=True` to go ahead.") from None

    def changes(self, after: int = 0) -> list[ChangeEvent]:
        """Return up to a thousand changes to memories after a cursor, the oldest first."""
        with self._open(create=False, resume=False) as runtime:
            return changes_since(runtime, whole_number("after", after, 0))

    def watch(
        self, stop: threading.Event, after: int = 0, interval: float = 0.25
    ) -> Iterator[ChangeEvent]:
        """Yield those changes as they happen. Once `stop` is set, yield the rest and end."""
        return poll(self.changes, stop, after, interval)

    def _flip(self, wanted: SwitchRequest, wait: bool) -> Status:
        with self._open(resume=False, scan=True) as runtime:
            flip_switch(runtime, wanted, wait)
            return current_status(runtime, just_switched=True)

    @contextlib.contextmanager
    def _memories(
        self, project: Folder | None, thread: str, action: str = ""
    ) -> Iterator[Memories]:
        with self._open(project, action, thread) as runtime:
            yield (memories_to_write if action == "save" else memories_here)(runtime, thread)


def _unless_held(memory: Memory, is_held: bool) -> Memory:
    if is_held:
        raise HeldForApproval(f"The change to {memory.name!r} waits for the user's approval.")
    return memory
