"""Replacing the commands of earlier releases in the configs of agents that fill in variables.

Those commands named `$f` and `$HOME`, so such an agent could run another file, or nothing at all.
"""

from dataclasses import replace

from fleet_memory.configedit.draft import read_config
from fleet_memory.configedit.edits import Append, ConfigFile, Edit, Entry
from fleet_memory.configedit.values import runs_us
from fleet_memory.core.errors import FAILURES, describe
from fleet_memory.platform.locks import locked
from fleet_memory.runtime import Runtime
from fleet_memory.store.switch_state import UNSAFE_COMMANDS
from fleet_memory.switch.agent_link import AgentLink, link_of
from fleet_memory.switch.profiles import ProfileStates


def replace_unsafe_commands(runtime: Runtime) -> None:
    """Bring our own entries up to date, and note why if that fails. Nothing else is changed."""
    failures = []
    with locked(runtime.home.lock("switch"), 0):
        for state in ProfileStates(runtime.store).all():
            if state.has_edited and (link := link_of(runtime, state)).agent.expands_variables:
                try:
                    _update_entries(link)
                except FAILURES as error:
                    failures.append(f"{link.agent.title}: {describe(error)}")
        runtime.store.put(UNSAFE_COMMANDS, failures)


def _update_entries(link: AgentLink) -> None:
    for file in link.config_files:
        if unsafe := [edit for edit in file.edits if _is_unsafe(file, edit)]:
            link.config.apply(replace(file, edits=unsafe, receipt=()))


def _is_unsafe(file: ConfigFile, edit: Edit) -> bool:
    found = read_config(file.path, *edit.path, has_comments=file.has_comments)
    return isinstance(edit, Entry | Append) and runs_us(found) and "$f" in str(found)
