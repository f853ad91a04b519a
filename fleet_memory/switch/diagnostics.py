"""Problems and notices about one agent profile that need the user's attention."""

import contextlib
from collections.abc import Iterator

from fleet_memory.core import clock
from fleet_memory.core.errors import Attention, FleetMemoryError
from fleet_memory.core.text import counted
from fleet_memory.runtime import Runtime
from fleet_memory.switch.agent_link import AgentLink, link_of
from fleet_memory.switch.delivery import delivery_faults
from fleet_memory.switch.notices import native_write_attention
from fleet_memory.switch.preview import blocked_attention, out_of_reach
from fleet_memory.switch.profiles import Phase, ProfileState, ProfileStates
from fleet_memory.transfer.export_plan import ExportOptions
from fleet_memory.transfer.plan import WRITING, ItemStatus, Plan

REPAIR = "Run `fleet-memory doctor --fix`."
_TOLD_ONCE = ("memory_folder", "excluded", "caveat")


def switch_problems(link: AgentLink, state: ProfileState) -> Iterator[Attention]:
    """Yield the reasons why the switch has not reached the desired state for this profile."""
    if state.blocked:
        yield blocked_attention(link.agent.title, state.wanted_on, state.blocked)
    if state.is_out_of_reach:
        if state.is_pending or (state.owed and link.agent.writes_back):
            yield out_of_reach(state.profile.root, can_force=state.phase is Phase.WRITING_BACK)
    elif state.error:
        yield _failure(link, state)


def agent_faults(runtime: Runtime, link: AgentLink, state: ProfileState) -> Iterator[Attention]:
    """Yield what keeps the sessions of an agent that is switched on from having all its memory."""
    is_hooked = state.phase is Phase.ON and not (state.is_standalone or state.blocked)
    if is_hooked and not state.is_out_of_reach:
        yield from config_faults(link)
        yield from delivery_faults(runtime, link, state.on_since or 0)


def config_faults(link: AgentLink) -> Iterator[Attention]:
    title = link.agent.title
    yield from link.problems()
    if paths := ", ".join(str(change.path) for change in link.preview_edits()):
        message = f"Our entries for {title} are missing or out of date ({paths})."
        yield Attention("drift", f"{message} {REPAIR}")
    elif link.hook_trust() == "changed":
        message = f"Our hooks have changed since {title} trusted them, so it does not run them."
        yield Attention("hooks_changed", f"{message} {link.agent.hook_advice}")


def left_for_user(
    runtime: Runtime, link: AgentLink, state: ProfileState, older: int
) -> Iterator[Attention]:
    if state.is_out_of_reach:
        return
    if state.phase is Phase.ON:
        plan = link.importer().plan()
        yield from (item for item in plan.left_for_user() if item.kind not in _TOLD_ONCE)
        if older:
            sessions = counted(older, f"{link.agent.title} session")
            message = f"{sessions} started before `on` and may still write native notes."
            outlook = "Those are imported when the last one exits."
            yield Attention("older_sessions", f"{message} {outlook}")
        else:
            yield from native_write_attention(link, plan)
        if not (state.is_standalone or state.blocked):
            yield from link.remarks("status")
            yield from link.user_file.attention() if link.user_file else ()
    elif not (state.is_pending or state.wanted_on):
        yield from _while_off(link, state)


def inherited_attention(link: AgentLink) -> Iterator[Attention]:
    if link.has_unrecorded_entries():
        message = "config has our entries, but was not switched on from this home."
        step = "`fleet-memory on` makes them work, and `fleet-memory off` removes them."
        yield Attention("inherited", f"{link.agent.title}'s {message} {step}")


def _while_off(link: AgentLink, state: ProfileState) -> Iterator[Attention]:
    yield from inherited_attention(link)
    if state.done and link.agent.writes_back:
        plan = link.plan_write_back(ExportOptions())
        yield from (item for item in plan.left_for_user() if item.kind == ItemStatus.CONFLICT)
        if not state.error:  # a failure has its own notice
            yield from _write_back_attention(link, plan)
        if link.user_file and link.user_file.is_stale(plan.folders[-1]):
            message = "still loads user memories that changed or were forgotten."
            step = f"Run `fleet-memory export {state.agent} --user-memories`."
            yield Attention("user_file", f"{link.agent.title} {message} {step}")


def owed_while_off(runtime: Runtime) -> Iterator[Attention]:
    for state in ProfileStates(runtime.store).all():
        link = link_of(runtime, state)
        if state.done and link.agent.writes_back and not (state.wanted_on or state.is_pending):
            with contextlib.suppress(FleetMemoryError, OSError):  # `status` says why
                yield from _write_back_attention(link, link.plan_write_back(ExportOptions()))


def _write_back_attention(link: AgentLink, plan: Plan) -> Iterator[Attention]:
    folders = plan.folders[:-1] if link.user_file else plan.folders  # that has a notice of its own
    if count := sum(item.status in WRITING for folder in folders for item in folder.items):
        message = f"{link.agent.title} is switched off, and its own notes lack"
        step = f"Run `fleet-memory export {link.agent.name}`."
        yield Attention("not_written_back", f"{message} {counted(count, 'change')}. {step}")


def _failure(link: AgentLink, state: ProfileState) -> Attention:
    title, wait = link.agent.title, max(state.retry_at - clock.now(), 0)
    retry = f"It is tried again in {wait:.0f} s; `fleet-memory retry` tries now."
    if state.wanted_on:
        return Attention("import_failed", f"Switching {title} on failed: {state.error}. {retry}")
    if state.is_pending:
        message = f"Switching {title} off failed, so its own memory stays off: {state.error}."
        way_out = "`fleet-memory off --force` gives it its memory back regardless."
        return Attention("write_back_failed", f"{message} {retry} {way_out}")
    return Attention("write_back_owed", f"{title} is owed a write-back: {state.error}. {retry}")
