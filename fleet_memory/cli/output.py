"""Formatting previews, results and the status screen as lines of text."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fleet_memory.app.health import Condition
from fleet_memory.app.review import review_lines
from fleet_memory.app.status import AgentStatus, Status
from fleet_memory.core import clock
from fleet_memory.core.errors import Attention
from fleet_memory.core.permissions import Access
from fleet_memory.core.records import RunRecord
from fleet_memory.core.secrets import mask_secrets
from fleet_memory.core.text import counted, shorten
from fleet_memory.mcp.cost import fixed_tokens
from fleet_memory.switch.preview import Preview
from fleet_memory.switch.profiles import Phase
from fleet_memory.switch.session_starts import SessionStart
from fleet_memory.switch.shared_rules import RuleGain
from fleet_memory.transfer.plan import ItemStatus, Plan

_SKIPPED = (ItemStatus.SECRET, ItemStatus.INVALID, ItemStatus.NEEDS_CONFIRMATION)
_ATTENTION_ON_ONE_SCREEN = 8
_STARTS_ON_ONE_SCREEN = 6
_OF_ONE_KIND = 2
_GUARDS = {
    "guarded": "guarded against planted memories",
    "unguarded": "unguarded: nothing tells what its sessions have read",
}


def import_counts(counts: Mapping[ItemStatus, int]) -> str:
    skipped = sum(counts.get(status, 0) for status in (*_SKIPPED, ItemStatus.FORGOTTEN))
    return (
        f"{counts.get(ItemStatus.NEW, 0)} new, {counts.get(ItemStatus.UPDATE, 0)} updated, "
        f"{counts.get(ItemStatus.UNCHANGED, 0)} unchanged, "
        f"{counts.get(ItemStatus.CONFLICT, 0)} in conflict, {skipped} skipped"
    )


def export_counts(counts: Mapping[ItemStatus, int]) -> str:
    return (
        f"{counts.get(ItemStatus.NEW, 0)} added, {counts.get(ItemStatus.UPDATE, 0)} updated, "
        f"{counts.get(ItemStatus.FORGOTTEN, 0)} removed, "
        f"{counts.get(ItemStatus.CONFLICT, 0)} left in conflict, "
        f"{sum(counts.get(status, 0) for status in _SKIPPED)} skipped"
    )


def plan_json(plan: Plan) -> dict[str, Any]:
    return {
        "items": [item.to_json() for item in plan.items],
        "counts": dict(plan.counts()),
        "attention": [item._asdict() for item in plan.left_for_user()],
    }


def plan_lines(
    plan: Plan, importing: bool, heading: str, items: bool = True, numbered: bool = False
) -> Iterator[str]:
    """Yield a plan's lines: the changes by folder, the items left for the user, and the counts."""
    verbs = {ItemStatus.NEW: "new", ItemStatus.UPDATE: "update"}
    verbs[ItemStatus.FORGOTTEN] = "forgotten here, stays out" if importing else "remove"
    numbers = itertools.count(1)
    for folder in plan.folders if items else ():
        changing = [item for item in folder.items if item.status in verbs]
        if changing:
            arrow = f" -> {folder.destination}" if folder.destination else ""
            yield f"{folder.folder or changing[0].path}{arrow}"
        for item in changing:
            has_a_number = numbered and item.status is not ItemStatus.FORGOTTEN
            number = f"{next(numbers)}. " if has_a_number else ""
            yield f"  {number}{verbs[item.status]}: {mask_secrets(item.name)}"
    yield from attention_lines(list(plan.left_for_user()))
    yield f"{heading}: {(import_counts if importing else export_counts)(plan.counts())}."


def preview_lines(
    preview: Preview, turning_on: bool, home: Path, diff: bool = False, width: int = 0
) -> Iterator[str]:
    """Yield a one-screen summary of each agent's changes. `diff` adds every edit and item.

    An edit is cut to `width`, if that is given.
    """

    def short(path: Path) -> str:
        return f"~/{path.relative_to(home).as_posix()}" if home in path.parents else str(path)

    for agent in preview.agents:
        yield f"{agent.title} ({short(agent.root)})"
        if agent.plan and turning_on:
            yield f"  Notes to import: {import_counts(agent.plan.counts())}"
        elif agent.plan:
            yield f"  Notes to write back: {export_counts(agent.plan.counts())}"
        for file in agent.files:
            verb = "Create" if file.before is None else "Delete" if file.after is None else "Edit"
            yield f"  {verb} {short(file.path)}" + (f": {file.purpose}" if file.purpose else "")
            for change in file.changes if diff else ():
                yield f"    {shorten(change, width) if width else change}"
        if not (agent.files or agent.blocked):
            yield "  No config edits."
        yield from _by_kind(agent.attention, diff, "  ")
        for path, text in agent.to_add.items():
            yield f"  Add to {short(Path(path))}:"
            yield from text.splitlines()  # not indented, so that it can be pasted
    yield from start_lines(preview.starts, diff, "--diff")
    yield from rule_lines(preview.rules)
    yield from _by_kind(preview.general, diff, "")
    yield from preview.remarks
    if preview.agents:
        items = (item for agent in preview.agents if agent.plan for item in agent.plan.items)
        notes = sum(item.status in (ItemStatus.NEW, ItemStatus.UPDATE) for item in items)
        files = sum(len(agent.files) for agent in preview.agents)
        transfer = f"{counted(notes, 'note')} to {'import' if turning_on else 'write back'}"
        hint = " --diff shows the edits." if files and not diff else ""
        yield f"In all: {transfer}, {counted(files, 'config file')} to change.{hint}"


def _by_kind(attention: Sequence[Attention], everything: bool, indent: str) -> Iterator[str]:
    """Yield attention lines grouped by kind, cutting long groups short unless `everything`."""
    kinds: dict[str, list[Attention]] = {}
    for item in attention:
        kinds.setdefault(item.kind, []).append(item)
    for items in kinds.values():
        is_short = everything or len(items) <= _OF_ONE_KIND + 1
        shown = items if is_short else items[:_OF_ONE_KIND]
        yield from (f"{indent}! {item.message}" for item in shown)
        if not is_short:
            yield f"{indent}! ... and {len(items) - _OF_ONE_KIND} like that; --diff lists them."


def start_lines(starts: Sequence[SessionStart], everything: bool, flag: str) -> Iterator[str]:
    shown = starts if everything else starts[:_STARTS_ON_ONE_SCREEN]
    if starts:
        fixed = f"our tools and note (about {round(fixed_tokens(), -2):,} tokens)"
        yield f"A session starts with {fixed}, a few lines on recent work, and:"
    for start in shown:
        counts = {"whole": start.whole, "by a line": start.lines, "by name": start.named}
        counts["left out"] = start.left_out
        forms = ", ".join(f"{count:,} {form}" for form, count in counts.items() if count)
        yield f"  {start.title}: about {start.tokens:,} tokens; memories: {forms}"
    if rest := starts[len(shown) :]:
        yield f"  ... and {len(rest)} more of up to {rest[0].tokens:,} tokens; {flag} lists them."
    if cut := sum(start.cut_for_subagents for start in starts):
        yield (
            f"  Subagents get a smaller cut, with less of {counted(cut, 'memory', 'memories')}. "
            "The setting subagent_characters raises it."
        )


def rule_lines(gains: Sequence[RuleGain]) -> Iterator[str]:
    if lines := [f"  {gain.line}" for gain in gains if gain.line]:
        yield from ("Of the other agents' instruction files, a session here gets:", *lines)


def attention_lines(attention: Sequence[Attention], most: int | None = None) -> Iterator[str]:
    if attention:
        yield "Needs attention:"
        yield from (f"  ! {item.message}" for item in attention[:most])
    if most and len(attention) > most:
        yield f"  ... and {len(attention) - most} more; `fleet-memory status --all` lists them."


def status_lines(status: Status, everything: bool) -> Iterator[str]:
    verdict = f" Is it working? {status.health.verdict}" * (status.phase is Phase.ON)
    yield f"fleet-memory is {status.phase.replace('_', ' ')}.{verdict}"
    if status.phase is Phase.ON and not status.benefit.is_empty:
        yield from status.benefit.lines()
    memories = counted(status.memories, "memory", "memories")
    yield f"{memories}, {counted(status.projects, 'project')}. Search is {status.search}."
    if status.has_history_to_learn and status.phase is Phase.ON:
        yield "Earlier conversations are not read yet. `fleet-memory learn --all` learns from them."
    if last := status.last_change:
        subject = f" of {last.content.name}" if last.content.name else ""
        yield f"Last change: {last.action}{subject} by {last.author.credit}, {clock.age(last.at)}."
    for agent in status.agents:
        version = f" ({agent.version})" if agent.version else ""
        yield f"  {agent.title:<12} {_agent_state(agent):<28} {agent.root}{version}"
        denied = f", denied {', '.join(agent.deny)}" if agent.deny else ""
        now = f", now {agent.allowed}" if agent.allowed != agent.access else ""
        if agent.phase is not Phase.OFF or agent.access != Access.WRITE or denied:
            yield f"    access: {agent.access}{now}{denied}; {_GUARDS[agent.guard]}"
        if agent.lacks and agent.phase is Phase.ON:
            yield f"    It has no {', and no '.join(agent.lacks)}."
        if result := agent.last_result:
            counts = import_counts if result["work"] == "import" else export_counts
            when = clock.age(clock.parse(result["at"]))
            yield f"    last {result['work']}, {when}: {counts(result['counts'])}"
    yield from start_lines(status.starts, everything, "`status --all`")
    yield from rule_lines(status.rules)
    for launch in status.limited_launches:
        yield f"  Session {launch.id} of {launch.agent} was launched with access {launch.access}."
    yield from (each.line for each in (status.sync, *status.teams))
    yield from review_lines(status.review)
    if status.queued_work:
        queued = ", ".join(f"{name} ({count:,})" for name, count in status.queued_work.items())
        yield f"Queued: {queued}. `fleet-memory worker now` does it at once."
    for name, done in status.recent_work.items():
        yield f"  {name}, {clock.age(done.at)}: {done.line}"
    if status.last_model_run:
        yield f"Last model run: {run_line(status.last_model_run)}"
    yield from attention_lines(status.attention, None if everything else _ATTENTION_ON_ONE_SCREEN)


def run_line(run: RunRecord) -> str:
    use = f"{counted(run.calls, 'call')}, {run.use}"
    return f"{run.work} by {run.model}, {clock.age(run.at)}: {use}."


def _agent_state(agent: AgentStatus) -> str:
    state = agent.phase.replace("_", " ")
    if agent.progress:
        return f"{state}, {agent.progress[0]:,} of {agent.progress[1]:,}"
    if agent.condition == Condition.FAULTY:
        return f"{state}, but broken"
    if agent.standalone:
        return f"{state}, standalone launches"
    if agent.phase is Phase.ON and agent.hook_last_ran and agent.hook_trust != "new":
        return f"{state}, hook ran {clock.age(agent.hook_last_ran)}"
    if agent.phase is Phase.ON and agent.last_session and not agent.hook_last_ran:
        return f"{state}, used {clock.age(agent.last_session)}, no hook ran"
    if agent.hook_trust == "new":
        return f"{state}, hooks not trusted yet"
    return f"{state}, no session yet" if agent.phase is Phase.ON else state
