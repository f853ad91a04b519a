"""Previews of `on` and `off`, computed by the same code that carries them out."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fleet_memory.adapters.installed import too_old
from fleet_memory.adapters.machine import Machine
from fleet_memory.configedit.writer import FileChange, to_undo_by_hand
from fleet_memory.core.errors import (
    Attention,
    ConfigReadOnly,
    FleetMemoryError,
    InvalidInput,
    describe,
)
from fleet_memory.core.memory import Scope
from fleet_memory.platform.checkout import find_checkout
from fleet_memory.platform.programs import git_program
from fleet_memory.recall.embedding_status import download_attention
from fleet_memory.runtime import Runtime
from fleet_memory.switch.agent_link import AgentLink, installed_links, link_of
from fleet_memory.switch.profiles import ProfileState, ProfileStates
from fleet_memory.switch.session_starts import SessionStart, session_starts
from fleet_memory.switch.shared_rules import (
    RuleGain,
    rule_gains,
    sharing_after_on,
    sharing_question,
)
from fleet_memory.transfer.export_plan import ExportOptions
from fleet_memory.transfer.plan import ItemStatus, Plan


@dataclass
class AgentPreview:
    agent: str
    title: str
    root: Path
    plan: Plan | None = None
    """The import or write-back plan; None if the agent has no transfer in this direction."""
    files: list[FileChange] = field(default_factory=list)
    attention: list[Attention] = field(default_factory=list)
    blocked: bool = False
    to_add: dict[str, str] = field(default_factory=dict)
    """What the user must add to each config file that is read-only, by its path."""

    def to_json(self) -> dict[str, Any]:
        return {
            "agent": self.agent,
            "root": str(self.root),
            "counts": dict(self.plan.counts()) if self.plan else None,
            "items": [item.to_json() for item in self.plan.items] if self.plan else [],
            "edits": [
                {"path": str(file.path), "changes": file.changes, "purpose": file.purpose}
                for file in self.files
            ],
            "to_add": self.to_add,
        }

    @property
    def edited_files(self) -> list[Path]:
        """The config files that would change."""
        return [each.path for each in self.files if each.is_needed]


@dataclass
class Preview:
    agents: list[AgentPreview] = field(default_factory=list)
    general: list[Attention] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    """Information for the user to read beforehand, which needs no action."""
    starts: list[SessionStart] = field(default_factory=list)
    rules: list[RuleGain] = field(default_factory=list)

    @property
    def sharing_question(self) -> str:
        return sharing_question(self.rules)

    @property
    def attention(self) -> list[Attention]:
        return self.general + [item for agent in self.agents for item in agent.attention]

    def add(self, link: AgentLink) -> AgentPreview:
        self.agents.append(AgentPreview(link.agent.name, link.agent.title, link.profile.root))
        return self.agents[-1]

    def covers(self, newer: Preview) -> bool:
        """Return whether confirming this preview also covers all that `newer` would change."""
        return newer._changes() <= self._changes()

    def _changes(self) -> set[tuple[Path, object]]:
        return {
            (agent.root, change)
            for agent in self.agents
            for change in ("", *agent.edited_files, *(agent.plan.changes if agent.plan else ()))
        }

    @property
    def offers_user_file(self) -> bool:
        items = (item for agent in self.agents if agent.plan for item in agent.plan.items)
        held = (item.memory for item in items if item.status is ItemStatus.NEEDS_CONFIRMATION)
        return any(memory and memory.scope is Scope.USER for memory in held)


def links_to_switch_on(
    runtime: Runtime, names: Sequence[str]
) -> tuple[list[AgentLink], list[Attention]]:
    agents = [runtime.plugins.agent(name) for name in names] or runtime.plugins.agents.values()
    links, attention = [], []
    for agent in agents:
        try:
            found = installed_links(runtime, agent)
            # One that is on already stays with us, so that its entries are kept harmless.
            is_new = found and not found[0].state().wanted_on
            if is_new and (age := too_old(agent, found[0].version, is_on=False)):
                attention += age
                continue
        except (FleetMemoryError, OSError) as error:
            attention.append(Attention("plugin", describe(error)))
            continue
        if names and not found and os.path.isdir(runtime.machine.home):
            raise InvalidInput(f"{agent.title} is not installed here. Install or start it first.")
        links += found
    return links, attention


def states_to_switch_off(runtime: Runtime, names: Sequence[str]) -> list[ProfileState]:
    states = ProfileStates(runtime.store).all()
    for name in set(names) - {state.agent for state in states}:
        runtime.plugins.agent(name)
    active = (s for s in states if s.wanted_on or s.is_pending or s.blocked or s.owed)
    leaving = {state.owner: state for state in active}
    for link in links_to_switch_on(runtime, ())[0]:
        state = link.state()
        if state.owner not in leaving and link.has_unrecorded_entries():
            leaving[state.owner] = state
    return [state for state in leaving.values() if state.agent in (names or [state.agent])]


def preview_on(
    runtime: Runtime,
    names: Sequence[str],
    standalone: bool = False,
    share_rules: bool | None = None,
) -> Preview:
    links, attention = links_to_switch_on(runtime, names)
    preview = Preview(general=attention + download_attention(runtime.store, runtime.env))
    preview.remarks += _about_logging(runtime) + _temporary_install_warning(runtime)
    if not os.path.isdir(runtime.machine.home):
        preview.general.append(out_of_reach(runtime.machine.home))
    elif not (links or any(each.kind == "too_old" for each in attention)):
        preview.general.append(Attention("no_agent", "No supported agent is installed here."))
    for link in links:
        state, entry = link.state(), preview.add(link)
        if state.is_out_of_reach:
            entry.attention.append(out_of_reach(link.profile.root))
            continue
        try:
            entry.files = [] if standalone else link.preview_edits()
            if link.note_stores and imports_at_on(link, state):
                entry.plan = link.importer().plan()
                entry.attention += entry.plan.left_for_user()
            if not standalone:
                entry.attention += link.problems() + link.remarks("on")
                entry.attention += link.user_file.attention() if link.user_file else []
                entry.attention += link.trust_warning(entry.files)
            paths = (file.path for file in entry.files)
            entry.attention += tracked_file_attention(runtime.machine, paths)
        except (FleetMemoryError, OSError) as error:
            entry.blocked, entry.files, entry.plan = True, [], None
            entry.attention = [blocked_attention(link.agent.title, True, describe(error))]
            entry.to_add = error.to_add if isinstance(error, ConfigReadOnly) else {}
    usable = [link for link, each in zip(links, preview.agents, strict=True) if not each.blocked]
    plans = [agent.plan for agent in preview.agents if agent.plan]
    preview.starts = session_starts(runtime, usable, plans)
    preview.general += (item for start in preview.starts for item in start.attention())
    sharing = sharing_after_on(runtime, [link.agent.name for link in links], share_rules)
    preview.rules = rule_gains(runtime, sharing, [each.agent for each in usable if each.has_hooks])
    preview.general += dict.fromkeys(item for gain in preview.rules for item in gain.attention())
    return preview


def preview_off(runtime: Runtime, names: Sequence[str], options: ExportOptions) -> Preview:
    preview = Preview()
    for state in states_to_switch_off(runtime, names):
        link = link_of(runtime, state)
        entry = preview.add(link)
        if state.is_out_of_reach:
            entry.attention.append(out_of_reach(link.profile.root, can_force=True))
            continue
        try:
            if link.agent.writes_back:
                entry.plan = link.plan_write_back(options)
                entry.attention += entry.plan.left_for_user()
            entry.attention += link.stays_here() + link.remarks("off")
            adopting = link.edits if link.has_unrecorded_entries() else ()
            undone = link.config.preview_undo(adopting, link.leftovers())
            entry.files = [each for each in undone if each.is_needed and not each.is_for_the_user]
            for change in (each for each in undone if each.is_for_the_user):
                cause = to_undo_by_hand(change)
                entry.attention.append(blocked_attention(link.agent.title, False, cause))
        except (FleetMemoryError, OSError) as error:
            entry.attention.append(blocked_attention(link.agent.title, False, describe(error)))
    return preview


def preview_repair(runtime: Runtime) -> Preview:
    """Return a preview of the edits that would repair our entries in the agents' configs."""
    preview = Preview()
    for state in ProfileStates(runtime.store).all():
        link = link_of(runtime, state)
        if state.wanted_on and not (state.is_standalone or state.is_out_of_reach):
            with contextlib.suppress(FleetMemoryError):  # the examination names it
                if files := link.preview_edits():
                    entry = preview.add(link)
                    entry.files, entry.attention = files, link.trust_warning(files)
    return preview


def imports_at_on(link: AgentLink, state: ProfileState) -> bool:
    """Return whether `on` should import this profile's notes.

    An agent whose notes we never write is imported once; after that, only by `import`.
    """
    return link.agent.writes_back or state.on_since is None


def blocked_attention(title: str, turning_on: bool, cause: str) -> Attention:
    outcome = "is not switched on" if turning_on else "is not fully restored"
    return Attention("config", f"{title} {outcome}: {cause}")


def out_of_reach(folder: Path, can_force: bool = False) -> Attention:
    message = f"{folder} is out of reach, so there are no counts."
    way_out = "; if it is gone for good, run `fleet-memory off --force`" if can_force else ""
    return Attention("out_of_reach", f"{message} The work is done at the next start{way_out}.")


def _about_logging(runtime: Runtime) -> list[str]:
    days = runtime.settings.conversation_days
    message = (
        "While the switch is on, what you and the agents say is kept on this machine "
        f"{f'for {days} days' if days else 'for good'}, so that they can search it. "
        "`fleet-memory config set log_conversations false` turns that off."
    )
    return [message] if runtime.settings.log_conversations else []


def _temporary_install_warning(runtime: Runtime) -> list[str]:
    """Return a warning if we run from a temporary environment, as with `uvx` or `pipx run`."""
    home = runtime.machine.home
    caches = (".cache", "Library/Caches", "AppData/Local/uv/cache", "AppData/Local/pipx/pipx/Cache")
    passing = (Path(tempfile.gettempdir()), *(home / each for each in caches))
    message = (
        f"This fleet-memory runs from {sys.prefix}, a temporary or cache folder, which may not "
        "last. Agents would then have no memory at all, so install it for good with `pipx install` "
        "or `uv tool install`."
    )
    return [message] if any(map(Path(sys.prefix).is_relative_to, passing)) else []


def tracked_file_attention(machine: Machine, paths: Iterable[Path]) -> Iterator[Attention]:
    for path in paths:
        target = Path(os.path.realpath(path))
        checkout = find_checkout(target.parent)
        if checkout.git_dir and _is_tracked(machine, target):
            yield Attention(
                "tracked",
                f"{path} is tracked in git ({checkout.worktree}). Our entries do nothing on a "
                "machine without fleet-memory, but the agent's own memory would be off there too.",
            )


def _is_tracked(machine: Machine, file: Path) -> bool:
    args = ["--literal-pathspecs", "ls-files", "--error-unmatch", "--", file.name]
    env = {name: value for name, value in machine.env.items() if not name.startswith("GIT_")}
    try:
        command = [git_program(env), *args]
        done = subprocess.run(
            command, cwd=file.parent, env=env, input=b"", capture_output=True, timeout=10
        )
    except (OSError, subprocess.SubprocessError):
        return False
    return done.returncode == 0
