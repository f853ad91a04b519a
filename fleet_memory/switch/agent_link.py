"""Everything that can be done with one profile of one agent."""

import contextlib
import os
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from fleet_memory.adapters.agent import Agent, HookTrust, Moment
from fleet_memory.adapters.installed import installed_version, too_old
from fleet_memory.adapters.machine import Profile
from fleet_memory.adapters.manager import AdapterBroken, adapter_errors
from fleet_memory.adapters.notes.records import NoteStore
from fleet_memory.adapters.wiring import Wiring, wiring_for
from fleet_memory.configedit import by_hand, marks
from fleet_memory.configedit.draft import read_config
from fleet_memory.configedit.edits import Append, ConfigFile, Entry, FileEdit, OwnFile
from fleet_memory.configedit.values import runs_us
from fleet_memory.configedit.writer import ConfigWriter, FileChange, Leftovers
from fleet_memory.core.errors import Attention, ConfigReadOnly, FleetMemoryError
from fleet_memory.core.memory import Scope
from fleet_memory.core.text import counted, first_few
from fleet_memory.platform import files
from fleet_memory.platform.launcher import PROGRAM_NAME, is_of_another_machine
from fleet_memory.runtime import Runtime
from fleet_memory.switch.profiles import ProfileState, ProfileStates
from fleet_memory.transfer.export_plan import ExportOptions
from fleet_memory.transfer.exporter import Exporter
from fleet_memory.transfer.importer import Importer
from fleet_memory.transfer.plan import WRITING, Plan, Progress
from fleet_memory.transfer.snapshots import Snapshots
from fleet_memory.transfer.targets import by_folder
from fleet_memory.transfer.user_file import UserFile
from fleet_memory.upkeep.lint import clear_outdated_marks

_INTO_DOCS = "prints a patch that adds one to the repository's instruction file."
_WAYS_OVER = {
    Scope.TEAM: f"`fleet-memory promote NAME --to docs` {_INTO_DOCS}",
    Scope.THREAD: f"`fleet-memory promote NAME --thread THREAD --to docs` {_INTO_DOCS}",
}
"""How to carry over the memories that no write-back or export takes."""


class AgentLink:
    def __init__(self, runtime: Runtime, agent: Agent, profile: Profile) -> None:
        self.agent = agent
        self.profile = profile
        self._runtime = runtime
        self._store = runtime.store
        self.config = ConfigWriter(runtime.store, f"{agent.name}:{profile.root}")

    @cached_property
    def version(self) -> str:
        return installed_version(self._store, self._runtime.machine, self.agent)

    @cached_property
    def wiring(self) -> Wiring:
        own = self._wiring(self.profile.user_home)
        is_portable = self._runtime.home.root.is_relative_to(self.profile.user_home)
        others = (each for each in self._registered_programs(own) if each != own.server_command)
        if is_portable and any(map(is_of_another_machine, others)):
            return replace(own, prefix=(PROGRAM_NAME,))  # which each system finds on its PATH
        return own

    def _registered_programs(self, wiring: Wiring) -> Iterator[str]:
        """Yield the program of each server of ours that the configs have now."""
        with adapter_errors(self.agent):
            edited = list(self.agent.config_edits(self.profile, wiring))
        for file in (each for each in edited if isinstance(each, ConfigFile)):
            for entry in (each for each in file.edits if isinstance(each, Entry)):
                found = read_config(file.path, *entry.path, has_comments=file.has_comments)
                if isinstance(found, dict) and runs_us(found):
                    yield str(found.get("command"))

    @property
    def standalone_wiring(self) -> Wiring:
        return self._wiring(None)

    @cached_property
    def edits(self) -> list[FileEdit]:
        with adapter_errors(self.agent):
            return list(self.agent.config_edits(self.profile, self.wiring))

    @property
    def config_files(self) -> list[ConfigFile]:
        return [edit for edit in self.edits if isinstance(edit, ConfigFile)]

    @property
    def has_hooks(self) -> bool:
        is_a_plugin = any(isinstance(file, OwnFile) and runs_us(file.text) for file in self.edits)
        return is_a_plugin or bool(self._hook_files())

    @cached_property
    def note_stores(self) -> list[NoteStore]:
        with adapter_errors(self.agent):
            return list(self.agent.note_stores(self.profile, self._runtime.working_copies))

    @cached_property
    def user_file(self) -> UserFile | None:
        with adapter_errors(self.agent):
            path = self.agent.user_memory_file(self.profile)
        return UserFile(self._store, self.agent.name, path) if path else None

    def state(self) -> ProfileState:
        return ProfileStates(self._store).get(self.agent.name, self.profile)

    def preview_edits(self) -> list[FileChange]:
        """Return the changes that `on` would make. Raise if any file cannot take them."""
        changes = list(map(self.config.preview, self.edits))
        fixed = (edit for edit, c in zip(self.edits, changes, strict=True) if c.is_for_the_user)
        if to_add := {str(edit.path): by_hand.text_to_add(edit) for edit in fixed}:
            command = f"fleet-memory on --agent {self.agent.name}"
            raise ConfigReadOnly(
                f"{' and '.join(to_add)} cannot be edited, being read-only. Add our entries by "
                f"hand (`{command} --dry-run` prints them), then run `{command}`.",
                to_add,
            )
        return [change for change in changes if change.is_needed]

    def has_unrecorded_entries(self) -> bool:
        """Return whether the agent's config has entries for this home with no undo record.

        They come from another machine, or from before the records were lost.
        """
        with contextlib.suppress(FleetMemoryError, OSError):
            return any(map(self.config.has_unrecorded_edits, self.config_files))
        return False

    def leftovers(self) -> Leftovers:
        with contextlib.suppress(FleetMemoryError, OSError), adapter_errors(self.agent):
            return list(self.agent.leftovers(self.profile))
        return []  # they are harmless, and must not keep the switch on

    def importer(self) -> Importer:
        return Importer(self._store, self.agent, self.note_stores)

    def problems(self) -> list[Attention]:
        with adapter_errors(self.agent):
            found = list(self.agent.problems(self.profile, self._runtime.working_copies))
        found += too_old(self.agent, self.version, is_on=True)
        plugins = (each for each in self.edits if isinstance(each, OwnFile) and runs_us(each.text))
        for file in plugins:
            data = files.read_if_present(file.path)
            if data is not None and not marks.is_unchanged(data):
                message = f"{file.path} was changed, so {self.agent.title} may have no memory."
                step = "Delete it, and run `fleet-memory on`."
                found.append(Attention("override", f"{message} {step}"))
        return found

    def remarks(self, moment: Moment) -> list[Attention]:
        with adapter_errors(self.agent):
            remarks = list(self.agent.remarks(self.profile, moment))
        for file in self.config.changed_own_files() if moment == "off" else ():
            message = f"You changed {file}, so it stays. Delete it if you can do without."
            remarks.append(Attention("own_file", message))
        return remarks

    def hook_trust(self) -> HookTrust | None:
        """Return whether the agent trusts our hooks as they are. That they have run proves it."""
        with adapter_errors(self.agent):
            trust = self.agent.hook_trust(self.profile)
        if trust and (last_run := self._store.sessions.last_hook_run(self.agent.name)):
            with contextlib.suppress(OSError):
                if all(file.path.stat().st_mtime < last_run for file in self._hook_files()):
                    return "trusted"
        return trust

    def trust_warning(self, changes: Collection[FileChange]) -> list[Attention]:
        """Return a warning if these changes make the agent ask whether to trust our hooks."""
        paths = {file.path for file in self._hook_files()}
        changing = [each for each in changes if each.path in paths]
        if not (changing and self.hook_trust()):
            return []
        title = self.agent.title
        message = f"{title} will ask once whether to trust our hooks."
        if any(runs_us(read_config(each.path)) for each in changing):
            message = f"Our hooks change, so {title} will ask again whether to trust them."
        meanwhile = "Until you do, it has the memory tools but no index."
        return [Attention("hook_trust", f"{message} {meanwhile}")]

    def _hook_files(self) -> list[ConfigFile]:
        return [
            file
            for file in self.config_files
            if any(isinstance(edit, Append) and runs_us(edit.item) for edit in file.edits)
        ]

    def older_sessions(self, moment: float | None) -> int:
        """Count the agent's running sessions that began before `moment`; all of them if None."""
        with contextlib.suppress(AdapterBroken, OSError), adapter_errors(self.agent):
            sessions = self.agent.live_sessions(self.profile)
            return sum(moment is None or session.started < moment for session in sessions)
        return 0

    def watched_folders(self) -> list[Path]:
        with adapter_errors(self.agent):
            above = list(self.agent.watched_folders(self.profile))
        stores = (notes.folder for notes in self.note_stores)
        return above + [folder for folder in stores if not any(map(folder.is_relative_to, above))]

    def plan_write_back(self, options: ExportOptions) -> Plan:
        if not self.agent.writes_back:
            return Plan(self.agent.name)
        exporter = self._exporter(options)
        plan = exporter.plan()
        covered = {item.memory.id for item in plan.items if item.memory}
        plan.folders.append(exporter.plan_unexportable(covered))
        if self.user_file:
            plan.folders.append(self.user_file.plan(options.user_memories, covered))
        return plan

    def write_back(
        self,
        options: ExportOptions,
        progress: Progress | None = None,
        only: Collection[str] | None = None,
    ) -> Plan:
        """Snapshot the agent's notes, write the memories back as notes, and return the plan.

        `only` limits the write-back to the memories with these ids.
        """
        if not self.agent.writes_back:
            return Plan(self.agent.name)
        clear_outdated_marks(self._runtime)
        plan = self.plan_write_back(options)
        if only is not None:
            for folder in plan.folders:
                folder.items = [i for i in folder.items if i.memory and i.memory.id in only]
        changing = {f.folder for f in plan.folders if any(i.status in WRITING for i in f.items)}
        stores = self.note_stores
        if kept := [n for n in stores if os.path.isdir(n.folder) or n.folder.resolve() in changing]:
            Snapshots(self._store).take(self.agent, kept, "before a write-back")
        try:
            self._exporter(options).apply(plan, progress)
        except (FleetMemoryError, OSError):
            self._write_user_file(plan)
            raise
        self._write_user_file(plan)
        return plan

    def _write_user_file(self, plan: Plan) -> None:
        if self.user_file:
            self.user_file.apply(plan.folders[-1])

    def stays_here(self) -> list[Attention]:
        """Return a notice of the memories the agent loses at `off` that no write-back lists."""
        records, title = self._store.records, self.agent.title
        counts, found = records.counts(), []
        others = sum(count for ref, count in counts.items() if ref.scope not in _WAYS_OVER)
        if others and not self.agent.writes_back:
            way = ", as it has no place for them"
            if self.agent.takes_exports:
                way = f". `fleet-memory export {self.agent.name}` writes them into its own memory"
            found.append(
                f"{title} is not given {counted(others, 'memory', 'memories')}{way}. They are "
                "kept: `fleet-memory list --all` shows them, and `fleet-memory on` gives them back."
            )
        for scope, way in _WAYS_OVER.items():
            kept = records.ranked([ref for ref in counts if ref.scope is scope])
            if names := [each.memory.name for each in kept if not each.memory.successor]:
                memories = counted(len(names), f"{scope} memory", f"{scope} memories")
                found.append(f"{title} is not given {memories}: {first_few(names, 5)}. {way}")
        return [Attention("stays_here", message) for message in found]

    def _wiring(self, user_home: Path | None) -> Wiring:
        settings = self._runtime.settings
        return replace(
            wiring_for(self.agent.name, self._runtime.home, user_home),
            index_characters=settings.index_characters,
            subagent_characters=settings.subagent_characters,
            rule_characters=settings.rule_characters,
            agent_version=self.version,
            windows_shell=self.agent.windows_shell,
        )

    def _exporter(self, options: ExportOptions) -> Exporter:
        others = [
            notes
            for state in ProfileStates(self._store).all()
            if state.agent == self.agent.name and state.profile.root != self.profile.root
            for notes in AgentLink(self._runtime, self.agent, state.profile).note_stores
        ]
        targets = by_folder(self._store, self.note_stores)
        for target in (each for some in targets.values() for each in some if not self.user_file):
            notes = target.notes
            target.takes_user_memories = notes.scope is Scope.USER and not notes.subagent
        return Exporter(self._store, self.agent, targets, options, [*self.note_stores, *others])


def link_here(runtime: Runtime, agent: Agent) -> AgentLink:
    """Return a link to the profile that the agent would use in this environment."""
    with adapter_errors(agent):
        return AgentLink(runtime, agent, agent.profile(runtime.machine))


def installed_links(runtime: Runtime, agent: Agent) -> list[AgentLink]:
    with adapter_errors(agent):
        return [link_here(runtime, agent)] if agent.is_installed(runtime.machine) else []


def known_links(runtime: Runtime, agent: Agent, ever: bool = False) -> list[AgentLink]:
    """Return links to the agent's profile in this environment and to any others that are on.

    With `ever`, include the profiles that were on in the past.
    """
    links = {link.profile.root: link for link in installed_links(runtime, agent)}
    for state in ProfileStates(runtime.store).all():
        if state.agent == agent.name and (ever or state.wanted_on):
            links.setdefault(state.profile.root, AgentLink(runtime, agent, state.profile))
    return list(links.values())


class _Uninstalled(Agent):
    """Stands in for an adapter that is gone: the undo records are enough to switch it off."""

    def __init__(self, name: str) -> None:
        self.name = self.title = name


def link_of(runtime: Runtime, state: ProfileState) -> AgentLink:
    agent = runtime.plugins.agents.get(state.agent) or _Uninstalled(state.agent)
    return AgentLink(runtime, agent, state.profile)
