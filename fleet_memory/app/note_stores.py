"""Finding a source's note stores, and selecting those that the user named."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from fleet_memory.adapters.agent import Agent, Source
from fleet_memory.adapters.manager import adapter_errors
from fleet_memory.adapters.notes.records import NoteStore
from fleet_memory.core.attention import Attention
from fleet_memory.core.errors import FleetMemoryError, InvalidInput, describe
from fleet_memory.core.memory import Scope
from fleet_memory.platform.checkout import find_checkout
from fleet_memory.platform.home import expand
from fleet_memory.runtime import Runtime
from fleet_memory.switch.agent_link import known_links


def stores_of(runtime: Runtime, source: Source) -> list[NoteStore]:
    links = known_links(runtime, source) if isinstance(source, Agent) else []
    with adapter_errors(source):
        by_hand = list(source.find_stores(runtime.machine, runtime.working_copies))
    return [*(notes for link in links for notes in link.note_stores), *by_hand]


def stores_on_this_machine(runtime: Runtime) -> Iterator[tuple[Source, NoteStore] | Attention]:
    for _, source in sorted(runtime.plugins.sources.items()):
        try:
            found = {notes.folder: notes for notes in reversed(stores_of(runtime, source))}
        except (FleetMemoryError, OSError) as error:
            yield Attention("source", f"{source.title} could not be searched: {describe(error)}")
            continue
        yield from ((source, found[folder]) for folder in sorted(found) if os.path.exists(folder))


def stores_to_import(
    runtime: Runtime, source: Source, where: str | None, scope: Scope | None
) -> list[NoteStore]:
    """Return the stores to import: those that `where`, a label or a path, names; else all."""
    if scope in (Scope.THREAD, Scope.TEAM):
        raise InvalidInput(f"Notes cannot be imported into a {scope}. Use project or user scope.")
    known = stores_of(runtime, source)
    stores = _named(runtime, source, known, where) if where else _all(runtime, source, known, scope)
    for notes in stores:
        if notes.only_scope and scope not in (None, notes.scope):
            raise InvalidInput(f"{notes.label or notes.folder} needs {notes.scope} scope.")
    if scope is not None:
        stores = [replace(notes, scope=scope, needs_confirmation=False) for notes in stores]
    return [_placed(runtime, replace(notes, user_home=runtime.machine.home)) for notes in stores]


def known_stores_at(stores: list[NoteStore], path: Path) -> list[NoteStore]:
    """Return the stores that `path` names, as their folder of notes or as their working copy."""
    real = Path(os.path.realpath(path))
    matched = [notes for notes in stores if not notes.problem]
    if found := [notes for notes in matched if notes.folder.resolve() == real]:
        return [replace(notes, loaded=True) for notes in found]
    checkout = find_checkout(real)
    return [n for n in matched if checkout.worktree == real and n.working_copy == checkout.root]


def _named(runtime: Runtime, source: Source, known: list[NoteStore], where: str) -> list[NoteStore]:
    if found := [notes for notes in known if notes.label == where.rstrip("/")]:
        return [replace(notes, problem="") for notes in found]
    path = expand(where, runtime.env)
    if not (path.is_file() if source.is_one_file else path.is_dir()):
        kind = "file" if source.is_one_file else "folder"
        labels = ", ".join(notes.label for notes in known if notes.label)
        choices = f" {source.title} has {labels}." if labels else ""
        raise InvalidInput(
            f"{where} is not a {kind}. Name the {kind} that holds the notes.{choices}"
        )
    with adapter_errors(source):
        found = known_stores_at(known, path) or list(source.stores_at(path, runtime.working_copies))
    if not found:
        raise InvalidInput(f"{path} has no layout that {source.title} is known to write.")
    # Naming a single store in a project says whose it is.
    return [replace(found[0], problem="")] if len(found) == 1 else found


def _all(
    runtime: Runtime, source: Source, known: list[NoteStore], scope: Scope | None
) -> list[NoteStore]:
    kind = "file" if source.is_one_file else "folder"
    if not source.is_one_memory:
        raise InvalidInput(f"Name the {kind}: `fleet-memory import {source.name} PATH`.")
    is_agent = isinstance(source, Agent) and known_links(runtime, source)
    if not (known or is_agent):
        raise InvalidInput(f"{source.title} is not installed here. Name a {kind} of its notes.")
    # A scope alone picks stores. It would be a surprise if it moved every project's notes.
    picked = [notes for notes in known if scope in (None, notes.scope)]
    if scope is None or picked:
        return picked
    if len(known) == 1 and known[0].label:
        return known
    raise InvalidInput(f"Name the {kind} to import into {scope} scope.")


def _placed(runtime: Runtime, notes: NoteStore) -> NoteStore:
    if notes.scope is not Scope.PROJECT or notes.working_copy or notes.problem:
        return notes
    if runtime.cwd is None:
        raise InvalidInput("Say which project the notes belong to, or use user scope.")
    return replace(notes, working_copy=runtime.cwd)
