"""Finding paths and symbols that memories name and that the default branch has since lost.

Two cases are not reported. What the repository never had may belong to another program. What was
already gone when a memory was written is presumably that memory's topic, in whatever language.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from fleet_memory.core.memory import Memory
from fleet_memory.core.references import references_in
from fleet_memory.store.marks import Marks
from fleet_memory.upkeep.default_branch import DefaultBranch
from fleet_memory.upkeep.findings import LintFinding


def lost_references(
    branch: DefaultBranch, written: Mapping[Memory, float], marks: Marks
) -> Iterator[LintFinding]:
    """Yield a finding per lost path or symbol. `written` maps memories to their last text edit."""
    named = [(memory, each) for memory in written for each in references_in(memory)]
    absent = {each.path for _, each in named if each.path and not branch.has(each.path)}
    absent -= branch.ignored(absent)
    symbols = {each.symbol for _, each in named if each.symbol and not branch.has(each.symbol)}
    removals = branch.removals_of(symbols - branch.in_code(symbols))
    for memory, reference in named:
        loss = branch.loss_of(reference.path) if reference.path in absent else None
        was_there = marks.sightings(memory).get(reference.key)
        if reference.path and not was_there and not branch.had(reference.path):
            was_there = None  # it is named from some subfolder
        commit = loss.commit if loss else removals.get(reference.symbol)
        if not commit or not (
            branch.is_after(commit, written[memory]) if was_there is None else was_there
        ):
            continue
        if loss:
            fate = f"was renamed to {loss.new_path} on" if loss.new_path else "is not on"
            detail = f"{reference.written} {fate} {branch.name}"
            yield LintFinding(memory, "missing_path", detail, reference.written)
        else:
            detail = f"`{reference.symbol}` is not on {branch.name}"
            yield LintFinding(memory, "missing_symbol", detail, reference.written)
