"""Looking for stale memories, and marking or clearing them."""

from collections.abc import Iterator, Sequence

from fleet_memory.app.memories import closed_projects, memories_here
from fleet_memory.core.errors import Attention, InvalidInput
from fleet_memory.core.memory import Memory, Scope
from fleet_memory.core.text import counted
from fleet_memory.runtime import Runtime
from fleet_memory.store.marks import JUDGED
from fleet_memory.upkeep.lint import OF_THE_REPOSITORY, Lint, LintFinding


def run_lint(
    runtime: Runtime, everywhere: bool = False, scope: Scope | None = None, apply: bool = False
) -> Lint:
    """Return what lint finds. With `apply`, also mark those memories as suspect."""
    lint = Lint(runtime, None if everywhere else memories_here(runtime).view.scope_refs(scope))
    if apply and runtime.store.persistent:
        lint.apply(insisting=True)
    lint.leave_out_dismissed()
    return lint


def lost_reference_notices(runtime: Runtime) -> Iterator[Attention]:
    """Yield a notice of the memories that are marked for naming what a repository has lost."""
    hidden = set(runtime.store.records.ids_in(closed_projects(runtime)))
    marks = (m for m in runtime.store.marks.all() if not (m.dismissed or m.memory_id in hidden))
    lost = {mark.memory_id: mark.detail for mark in marks if mark.kind in OF_THE_REPOSITORY}
    for record in filter(None, map(runtime.store.records.get, list(lost)[:1])):
        count = counted(len(lost), "memory names", "memories name")
        example = f"{record.memory.name}: {lost[record.memory.id]}"
        step = "Agents are told. `fleet-memory review --kind lint` shows each."
        yield Attention("lint", f"{count} what the repository has lost ({example}). {step}")


def clear_marks(
    runtime: Runtime, name: str | None, everywhere: bool = False, scope: Scope | None = None
) -> list[Memory]:
    """Take the marks off one memory or else all, and return those that had any."""
    here = memories_here(runtime)
    if name:
        found = [here.to_change(name, scope)]
    else:
        found = here.view.memories(scope, everywhere=everywhere)
    suspect = [memory for memory in found if memory.suspect]
    with runtime.store.transaction():
        for memory in suspect:
            runtime.store.marks.dismiss(memory.id)
    return suspect


def settle_findings(runtime: Runtime, findings: Sequence[LintFinding], is_dismissed: bool) -> None:
    """Confirm one memory's findings, so that agents are told of them, or dismiss them for good."""
    store, marks, seen = runtime.store, runtime.store.marks, findings[0].memory
    with store.writing():
        now = store.records.get(seen.id)
        if now is None or now.memory.revision != seen.revision:
            raise InvalidInput(f"{seen.name!r} has changed since. Look at it again.")
        known = {mark.key for mark in marks.of(seen.id)}
        for finding in findings:
            if finding.kind not in JUDGED and (finding.mark.key not in known or not is_dismissed):
                marks.add(finding.mark)
        if is_dismissed:
            marks.dismiss(seen.id)
