"""Bringing notes in. The source is only ever read."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from fleet_memory.core.memory import Place, Scope
from fleet_memory.host.manager import blaming
from fleet_memory.host.notes.folder import passed_over
from fleet_memory.host.notes.records import Note, NoteStore
from fleet_memory.host.source import Source
from fleet_memory.store.caller import Caller
from fleet_memory.store.store import Store
from fleet_memory.store.writer import Action, Change, Writer
from fleet_memory.transfer.comparison import agreed
from fleet_memory.transfer.import_plan import Claims, ImportJudge
from fleet_memory.transfer.plan import FolderPlan, Item, Plan, Progress, Status
from fleet_memory.transfer.targets import Target, by_folder

_BATCH = 50


class Importer:
    def __init__(self, store: Store, source: Source, note_stores: Iterable[NoteStore]) -> None:
        self._store = store
        self._source = source
        self.note_stores = [notes for notes in note_stores if _may_exist(notes.folder)]

    def plan(self) -> Plan:
        plan = Plan(self._source.name)
        claims: Claims = {}
        for target, notes in self._read():
            items = self._held(target, notes)
            if items is None:
                judge = self._judge(target, notes, claims)
                items = [judge.judge(note) for note in notes]
            plan.folders.append(FolderPlan(target.folder, items, self._remark(target)))
        return plan

    def apply(self, progress: Progress | None = None, seen: Plan | None = None) -> Plan:
        """Reads and judges every note again. With `seen`, only takes notes as they were then."""
        done = Plan(self._source.name)
        folders = list(self._read())
        total, count = sum(len(notes) for _, notes in folders), 0
        previewed = {(i.note.key, i.note.hash) for i in seen.items if i.note} if seen else None
        for target, notes in folders:
            held = self._held(target, notes)
            folder = FolderPlan(target.folder, held or [], self._remark(target))
            done.folders.append(folder)
            for items in () if held is not None else self._import(target, notes, previewed):
                folder.items += items
                if progress:
                    progress(count + len(folder.items), total)
            count += len(notes)
        self._store.index.catch_up()
        return done

    def _import(
        self, target: Target, notes: list[Note], previewed: set[tuple[str, str]] | None
    ) -> Iterator[list[Item]]:
        if target.checkout:
            found = self._store.projects.register(target.checkout)
            target = replace(target, places=[Place(Scope.PROJECT, id_) for id_ in found])
        claims: Claims = {}
        judge = self._judge(target, notes, claims)
        for start in range(0, len(notes), _BATCH):
            items = []
            with self._store.writing() as writer:
                for note in notes[start : start + _BATCH]:
                    item = judge.judge(note)
                    claims.clear()  # the store itself has the names from here on
                    unseen = previewed is not None and (note.key, note.hash) not in previewed
                    if unseen and item.status in (Status.NEW, Status.UPDATE):
                        item.status = Status.NEEDS_CONFIRMATION
                        item.detail = "changed since the preview. Run the import again."
                    self._carry_out(writer, target, item, note)
                    items.append(item)
            yield items

    def _carry_out(self, writer: Writer, target: Target, item: Item, note: Note) -> None:
        if item.content and item.status in (Status.NEW, Status.UPDATE):
            current = item.memory
            change = Change(
                Action.IMPORT,
                Caller(),
                current.place if current else target.places[0],
                item.content,
                current.id if current else "",
                current.revision if current else None,
                origin=note.key,
                source=self._source.name,
            )
            item.memory = writer.apply(change)
        elif item.status is not Status.UNCHANGED:
            return
        earlier = item.agreement
        if item.memory is None or (earlier and (earlier.key, earlier.source_hash) == _id(note)):
            return
        if earlier:
            self._store.ledger.drop(earlier)
        ours = bool(earlier and earlier.ours)
        self._store.ledger.record(agreed(note, item.memory, self._source.name, target.folder, ours))

    def _read(self) -> Iterator[tuple[Target, list[Note]]]:
        for targets in by_folder(self._store, self.note_stores).values():
            target = targets[0]
            if target.notes.scope is Scope.PROJECT and len({t.identity for t in targets}) > 1:
                target = replace(target, problem=target.problem or "several projects share it")
            with blaming(self._source):
                notes = list(self._source.read(target.notes))
            if notes:
                yield target, notes

    def _remark(self, target: Target) -> str:
        index = self._source.index_file
        remarks = (target.notes.remark, passed_over(target.folder, index) if index else "")
        return "; ".join(filter(None, remarks))

    def _judge(self, target: Target, notes: list[Note], claims: Claims) -> ImportJudge:
        return ImportJudge(self._store, self._source, target, {n.key for n in notes}, claims)

    def _held(self, target: Target, notes: list[Note]) -> list[Item] | None:
        """The folder's items, if the user must first say where they belong."""
        command = f"fleet-memory import {self._source.name}"
        if target.problem:
            path = shlex.quote(str(target.folder))
            detail = f"{target.problem}. Run `{command} {path}` in the project it belongs to."
        elif target.notes.needs_confirmation:
            scope = target.notes.scope
            detail = f"they would reach every project. `{command} --scope {scope}` brings them."
        else:
            return None
        items = []
        for note in notes:
            settled = any(a.source_hash == note.hash for a in self._store.ledger.for_key(note.key))
            item = Item(note.content.name, Status.UNCHANGED, note.path)
            if note.problem and not note.holds_secret:
                item.judged(Status.INVALID, note.problem)
            elif not settled:
                item.judged(Status.NEEDS_CONFIRMATION, detail)
            items.append(item)
        return items


def _id(note: Note) -> tuple[str, str]:
    return note.key, note.hash


def _may_exist(folder: Path) -> bool:
    try:
        return folder.exists()
    except OSError:
        return True  # reading it will say what is wrong
