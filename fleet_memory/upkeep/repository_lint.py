"""Paths and symbols that a project's memories name and its default branch lacks.

What was there once and is gone is always reported. What never was may well be another program's,
so that is reported only where it plainly claims to be this repository's.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from fleet_memory.core.memory import Memory
from fleet_memory.upkeep.default_branch import DefaultBranch
from fleet_memory.upkeep.findings import Finding
from fleet_memory.upkeep.references import Reference, references_in

_SOURCE_FILE = re.compile(
    r"\.(py|pyi|[cm]?[jt]sx?|go|rs|rb|java|kt|swift|scala|cs|c|cc|cpp|h|hpp|php|sh|sql|vue|exs?|tf)$"
)
_ANY_FILE = re.compile(r"[^/]\.[A-Za-z]\w{0,9}$")
_NOT_OURS = re.compile(r"(^|/)(node_modules|site-packages|vendor|path/to)/|^\.|^[^/]+\.[a-z]{2,}/")


def missing_references(branch: DefaultBranch, memories: Sequence[Memory]) -> Iterator[Finding]:
    named = [(m, each) for m in memories for each in references_in(f"{m.description}\n\n{m.body}")]
    paths = _missing_paths(branch, {each.path for _, each in named if each.path})
    symbols = _missing_symbols(branch, {each for _, each in named if each.symbol})
    for memory, reference in named:
        if (new_path := paths.get(reference.path)) is not None:
            fate = f"was renamed to {new_path} on" if new_path else "is not on"
            detail = f"{reference.written} {fate} {branch.name}"
            yield Finding(memory, "missing_path", detail, reference.written)
        elif reference in symbols:
            detail = f"`{reference.symbol}` is not on {branch.name}"
            yield Finding(memory, "missing_symbol", detail, reference.written)


def _missing_paths(branch: DefaultBranch, paths: set[str]) -> dict[str, str]:
    """With each one's new path, if git shows a rename."""
    absent = {path for path in paths if not branch.has(path)}
    absent -= branch.ignored(absent)
    gone = {path: fate for path in absent if (fate := branch.fate_of(path)) is not None}
    unknown = {
        path
        for path in absent - gone.keys()
        if _claims_to_be_ours(branch, path) and not branch.is_in_a_working_tree(path)
    }
    # The code itself may name a file that only exists while it runs.
    return gone | dict.fromkeys(unknown - branch.mentioned(unknown), "")


def _claims_to_be_ours(branch: DefaultBranch, path: str) -> bool:
    if "/" not in path:
        return False
    if branch.has_top_folder(path):
        return bool(_ANY_FILE.search(path))
    return bool(_SOURCE_FILE.search(path)) and not _NOT_OURS.search(path)


def _missing_symbols(branch: DefaultBranch, references: set[Reference]) -> set[Reference]:
    present = branch.in_code({reference.symbol for reference in references})
    absent = {r for r in references if r.symbol not in present and not branch.has(r.symbol)}
    gone = branch.once_mentioned({reference.symbol for reference in absent})
    unknown = {r for r in absent if r.is_called_code and r.symbol not in gone}
    # An owner that the repository does not define, as in `os.replace()`, is a library's.
    owners = {"", *branch.defines({r.owner for r in unknown if r.owner})}
    claimed = set() if branch.has(".gitmodules") else {r for r in unknown if r.owner in owners}
    uncommitted = branch.in_a_working_tree({reference.symbol for reference in claimed})
    return {r for r in absent if r.symbol in gone} | {
        r for r in claimed if r.symbol not in uncommitted
    }
