"""Moving a memory to a wider scope, or into the repository's own docs."""

from __future__ import annotations

import contextlib
import difflib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from fleet_memory.app.memories import memories_here
from fleet_memory.app.teams import team_named
from fleet_memory.core.attention import Attention
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.failures import FAILURES
from fleet_memory.core.ids import new_id
from fleet_memory.core.memory import Memory, Scope, ScopeRef
from fleet_memory.core.overlap import is_restated
from fleet_memory.core.records import State
from fleet_memory.core.text import counted, decode, lines_of, newline_of
from fleet_memory.platform import files
from fleet_memory.platform.checkout import Checkout
from fleet_memory.runtime import Runtime
from fleet_memory.store.activity import confirming_sessions, record_confirmation
from fleet_memory.store.change import Action, Change, Past
from fleet_memory.store.sync_bases import SyncBases
from fleet_memory.upkeep.default_branch import DefaultBranch

_SEVERAL = 2
_ASKED = "docs"
"""Stands among a memory's confirmations once the user has asked for its patch."""
_FILES = ("AGENTS.md", "CLAUDE.md")
_LARGEST_FILE = 4 * 1024 * 1024


class Offers(NamedTuple):
    """What could grow up in one repository."""

    for_docs: list[Memory]
    """The memories that several sessions confirmed, and that its docs lack."""
    patch: str
    """A patch that adds them, for `git apply`."""
    to_retire: list[tuple[Memory, str]]
    """The memories whose text the default branch holds, each with the file that has it."""


def promote(
    runtime: Runtime,
    name: str,
    to: Scope,
    scope: Scope | None = None,
    thread: str = "",
    team_wide: bool = False,
) -> Memory:
    """Move a memory to another scope, with its history and links."""
    memories = memories_here(runtime, thread)
    memory = memories.to_change(name, scope)
    if to is Scope.THREAD:
        raise InvalidInput("Promote to project, user or team.")
    return _move(runtime, memory, lambda: memories.view.place_for_new(to, team_wide), thread)


def promote_to_team(runtime: Runtime, memory_id: str, team_name: str, team_wide: bool) -> Memory:
    """Move a memory to one of the teams that see this project, and no wider than was asked."""
    memories, team = memories_here(runtime), team_named(runtime, team_name)
    places = [each for each in memories.view.places(Scope.TEAM) if each.team == team.id]
    if not places:
        raise InvalidInput(f"That project is not bound to {team.name}. Bind it under Projects.").at(
            "folder"
        )
    place = next((each for each in places if bool(each.repository) != team_wide), None)
    if place is None:
        raise InvalidInput(
            "That project has no git remote by which the team could know it, so the memory can "
            "only be for all of the team's repositories."
        ).at("to")
    return _move(runtime, memories.to_change(memory_id), lambda: place)


def _move(runtime: Runtime, memory: Memory, to: Callable[[], ScopeRef], thread: str = "") -> Memory:
    """`to` is called in the transaction, since it may register a project."""
    store, principal = runtime.store, runtime.principal(thread)
    if memory.successor:
        raise InvalidInput(f"{memory.name!r} is superseded. Promote {memory.successor!r} instead.")
    with store.writing() as writer:
        if (place := to()) == memory.place:
            return memory
        change = Change(Action.MOVE, principal, place, memory.content, memory.id, memory.revision)
        if not (place.team or memory.place.team) or not SyncBases(store.db).get(memory.id):
            return writer.apply(change)
        # An id keeps its remote and its place in a team, so it is forgotten in favour of a new one.
        past = Past(memory.created, memory.updated, memory.revision + 1, memory.author)
        writer.copy_history(memory, moved_id := new_id())
        moved = writer.apply(change._replace(memory_id=moved_id, revision=None, past=past))
        store.ledger.reassign(memory.id, moved_id)
        writer.absorb(memory, moved)
        return moved


def offers_here(runtime: Runtime, file: str = "") -> Offers:
    checkout, confirmed = runtime.principal().checkout, confirming_sessions(runtime.store.db)
    records = (
        runtime.store.records.get(id_)
        for id_, by in confirmed.items()
        if len(by) >= _SEVERAL or _ASKED in by
    )
    places = [
        p for p in memories_here(runtime).view.places() if p.scope in (Scope.PROJECT, Scope.TEAM)
    ]
    memories = [
        r.memory for r in records if r and r.state is State.LIVE and r.memory.place in places
    ]
    if not (memories and checkout and checkout.git_dir):
        return Offers([], "", [])
    branch = DefaultBranch(checkout, checkout.git_dir)
    held = [(each, branch.doc_with(each.body or each.description)) for each in memories]
    # What only some agents may see does not belong in a file that all of them read.
    fresh = [m for m, path in held if not (path or m.agents or m.suspect or m.successor)]
    patch = _patch(checkout, fresh, file)
    return Offers(fresh if patch else [], patch, [(each, path) for each, path in held if path])


def patch_for(
    runtime: Runtime, name: str, scope: Scope | None = None, thread: str = "", file: str = ""
) -> str:
    """Return a patch that adds one memory to the repository's docs. Nothing there is changed."""
    memory, checkout = (
        memories_here(runtime, thread).to_change(name, scope),
        runtime.principal().checkout,
    )
    if not (checkout and checkout.git_dir):
        raise InvalidInput("This folder is in no git repository.")
    with runtime.store.db.transaction():
        record_confirmation(runtime.store.db, memory.id, _ASKED)
    return _patch(checkout, [memory], file)


def promotion_attention(runtime: Runtime) -> Iterator[Attention]:
    with contextlib.suppress(*FAILURES):  # `promote` says why
        for_docs, _, to_retire = offers_here(runtime)
        if for_docs or to_retire:
            count = counted(len(for_docs) + len(to_retire), "memory", "memories")
            yield Attention(
                "promote",
                f"{count} could move to this repository's docs, or did: `fleet-memory promote`.",
            )


def _patch(checkout: Checkout, memories: Sequence[Memory], file: str) -> str:
    root = checkout.worktree
    path = (
        root / (file or next((each for each in _FILES if (root / each).exists()), _FILES[0]))
    ).resolve()
    if not path.is_relative_to(root) or path.is_relative_to(root / ".git"):
        raise InvalidInput(f"{file} is not a file of this repository.")
    data = files.read_limited(path, _LARGEST_FILE) if path.exists() else b""
    known, newline = decode(data), newline_of(data.decode("latin-1"))
    texts = [(each.name, each.content.plain_body or each.description) for each in memories]
    added = "".join(
        f"\n## {name}\n\n{text}\n" for name, text in texts if not is_restated(text, known)
    )
    if not added:
        return ""
    if b"\0" in data:
        raise InvalidInput(f"{path} is not UTF-8, so git cannot patch it. Save it as UTF-8.")
    old = data.decode()
    added = added.lstrip("\n") if not old else added if old.endswith("\n") else f"\n{added}"
    name = path.relative_to(root).as_posix()
    labels = (f"a/{name}" if path.exists() else "/dev/null", f"b/{name}")
    lines = difflib.unified_diff(
        lines_of(old), lines_of(old + added.replace("\n", newline)), *labels
    )
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )
