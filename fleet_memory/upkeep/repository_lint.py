"""Paths and symbols that a project's memories name, and that its default branch has lost since.

What the repository never had may be another program's. What was gone when a memory was written is
what that memory tells of, in whatever language. Neither is reported.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from fleet_memory.core.memory import Memory
from fleet_memory.upkeep.default_branch import DefaultBranch
from fleet_memory.upkeep.findings import Finding
from fleet_memory.upkeep.references import references_in


def lost_references(branch: DefaultBranch, written: Mapping[Memory, float]) -> Iterator[Finding]:
    """`written` has each memory, with the time at which its text was last written."""
    named = [(memory, each) for memory in written for each in references_in(memory)]
    absent = {each.path for _, each in named if each.path and not branch.has(each.path)}
    absent -= branch.ignored(absent)
    symbols = {each.symbol for _, each in named if each.symbol and not branch.has(each.symbol)}
    removals = branch.removals_of(symbols - branch.in_code(symbols))
    for memory, reference in named:
        loss = branch.loss_of(reference.path) if reference.path in absent else None
        if loss and branch.is_after(loss.commit, written[memory]):
            fate = f"was renamed to {loss.new_path} on" if loss.new_path else "is not on"
            detail = f"{reference.written} {fate} {branch.name}"
            yield Finding(memory, "missing_path", detail, reference.written)
        elif (commit := removals.get(reference.symbol)) and branch.is_after(
            commit, written[memory]
        ):
            detail = f"`{reference.symbol}` is not on {branch.name}"
            yield Finding(memory, "missing_symbol", detail, reference.written)
