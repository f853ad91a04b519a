"""Importing notes as memories. The source is only ever read."""

import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from fleet_memory.adapters.agent import Source
from fleet_memory.adapters.index_adoption import adopt_index
from fleet_memory.adapters.notes.folder import describe_skipped
from fleet_memory.adapters.notes.index_loader import loaded_entries
from fleet_memory.adapters.notes.records import Note, NoteStore
from fleet_memory.core.errors import InvalidInput, SecretFound, Stopped
from fleet_memory.core.memory import Scope, ScopeRef
from fleet_memory.core.paging import batched
from fleet_memory.core.records import State
from fleet_memory.platform import terminal
from fleet_memory.store.import_results import ERASED, ImportResults, ItemResult
from fleet_memory.store.index_entries import IndexEntry
from fleet_memory.store.store import Store
from fleet_memory.store.writer import Writer
from fleet_memory.transfer.comparison import transfer_base_of
from fleet_memory.transfer.import_plan import Claims, ImportJudge
from fleet_memory.transfer.note_reader import masked_note, read_store
from fleet_memory.transfer.plan import FolderPlan, Item, ItemStatus, Plan, Progress
from fleet_memory.transfer.targets import Target, by_folder, target_of

_BATCH = 50
_RETIED = "Its links or its pin changed."


@dataclass
class Group:
    """The notes of one store that go to one place."""

    target: Target
    notes: list[Note]
    keys: set[str]
    """The keys of all the store's notes."""
    entries: dict[str, IndexEntry] | None = None
    """What the store's index said of its notes, by key. None if no agent loaded one."""


@dataclass
class _Run:
    plan: Plan
    previewed: set[tuple[str, str]] | None
    results: ImportResults | None
    progress: Progress | None
    total: int
    judged: list[tuple[ImportJudge, Item]] = field(default_factory=list)

    def report(self) -> None:
        if self.progress:
            self.progress(self.total - self.plan.remaining, self.total)


class Importer:
    def __init__(self, store: Store, source: Source, note_stores: Iterable[NoteStore]) -> None:
        self._store = store
        self.source = source
        self.note_stores = [notes for notes in note_stores if _may_exist(notes.folder)]

    def plan(self) -> Plan:
        plan = Plan(self.source.name)
        claims: Claims = {}
        judged: list[tuple[ImportJudge, Item]] = []
        for group in self._masked_groups():
            items = self._items_left_out(group)
            if items is None:
                judge = self._judge(group, claims)
                items = [_judge_note(judge, note) for note in group.notes]
                judged += ((judge, item) for item in items)
            plan.folders.append(self._folder(group, items))
        coming = {item.key for item in plan.items if item.status is ItemStatus.NEW}
        for judge, item in judged if self.source.keeps_ties else ():
            if item.status is ItemStatus.UNCHANGED and item.note and item.memory:
                retied = judge.metadata_update(item.note, coming)
                if retied and retied[1] != item.memory:
                    item.mark(ItemStatus.UPDATE, _RETIED)
        return plan

    def apply(
        self,
        progress: Progress | None = None,
        seen: Plan | None = None,
        only: Collection[str] | None = None,
        keep_result: bool = False,
    ) -> Plan:
        """Import the notes, reading and judging each one again, and return the results.

        With `seen`, a previewed plan, only notes unchanged since then are imported. `only` are the
        keys of the notes to import.
        """
        groups = list(self._masked_groups(applying=True))
        for group in groups:
            group.notes = [note for note in group.notes if only is None or note.key in only]
        total = sum(len(group.notes) for group in groups)
        previewed = {_id(item.note) for item in seen.items if item.note} if seen else None
        results = self._store.import_results if keep_result else None
        run = _Run(Plan(self.source.name, remaining=total), previewed, results, progress, total)
        if run.results:
            run.results.begin(self.source.name, total)
        try:
            if keep_result:  # Ctrl-C may have come while the source was read
                run.report()
            for group in (group for group in groups if group.notes):
                self._import(run, group)
            if self.source.keeps_ties:
                self._tie(run)
        except Stopped:
            run.plan.was_stopped = True
        self._store.index.catch_up()
        self._finish(run.plan, is_whole=only is None and not run.plan.was_stopped)
        return run.plan

    def _finish(self, plan: Plan, is_whole: bool) -> None:
        """Import what the source has beside its notes. Only a bundle has anything."""

    def _import(self, run: _Run, group: Group) -> None:
        folder = self._folder(group, [])
        run.plan.folders.append(folder)
        if (held := self._items_left_out(group)) is not None:
            self._record_results(run, folder, held)
            return
        if checkout := group.target.checkout:
            found = self._store.projects.register(checkout)
            scope_refs = [ScopeRef(Scope.PROJECT, id_) for id_ in found]
            group.target = replace(group.target, scope_refs=scope_refs)
        claims: Claims = {}
        judge = self._judge(group, claims)
        for batch in batched(group.notes, _BATCH):
            with self._store.writing() as writer:
                items = []
                for note in batch:
                    item = _judge_note(judge, note)
                    claims.clear()  # the store itself has the names from here on
                    if run.previewed is None or _id(note) in run.previewed:
                        run.judged.append((judge, item))
                    elif item.is_new_or_updated:
                        item.leave_out("changed since the preview. Run the import again.")
                    self._carry_out(writer, judge, group.target, item, note)
                    items.append(item)
                self._record_results(run, folder, items)
            run.report()
        if group.entries:  # an index that is gone or unreadable says nothing new
            adopt_index(self._store, group.target.folder, group.entries, group.keys)

    def _record_results(self, run: _Run, folder: FolderPlan, items: list[Item]) -> None:
        if run.results:
            run.results.add(self.source.name, map(self._result, items))
        folder.items += items
        run.plan.remaining -= len(items)

    def _result(self, item: Item) -> ItemResult:
        """Return an item's result, tied to a memory's id so that a purge erases it too."""
        result = ItemResult(**item.to_json())
        if item.status is not ItemStatus.FORGOTTEN:
            return result
        record = self._store.records.get(item.forgotten_id)
        if record is None or record.state is State.PURGED:
            return result._replace(name=ERASED, path=None)
        return result._replace(id=item.forgotten_id)

    def _carry_out(
        self, writer: Writer, judge: ImportJudge, target: Target, item: Item, note: Note
    ) -> None:
        if item.content and item.is_new_or_updated:
            before, earlier = item.memory, item.transfer_base
            item.memory = writer.apply(judge.change_for(item, note, item.content))
            if before and earlier and earlier.memory_hash == before.content.note_hash:
                now = item.memory.content.note_hash
                self._store.ledger.record(earlier._replace(memory_hash=now))
        elif item.status is not ItemStatus.UNCHANGED:
            return
        earlier = item.transfer_base
        if item.memory is None or (earlier and (earlier.key, earlier.source_hash) == _id(note)):
            return
        transfer_base = transfer_base_of(note, item.memory, self.source.name, target.folder)
        if earlier:
            self._store.ledger.drop(earlier)
            transfer_base = transfer_base._replace(ours=earlier.ours, ties=earlier.ties)
        self._store.ledger.record(transfer_base)

    def _tie(self, run: _Run) -> None:
        due = [(j, i) for j, i in run.judged if i.note and j.metadata_update(i.note)]
        for batch in batched(due, _BATCH):
            with self._store.writing() as writer:
                for judge, item in batch:
                    self._update_metadata(writer, judge, item)
                    if run.results:
                        run.results.correct(self.source.name, self._result(item))
            run.report()

    def _update_metadata(self, writer: Writer, judge: ImportJudge, item: Item) -> None:
        if not (item.note and item.memory and (retied := judge.metadata_update(item.note))):
            return
        transfer_base, memory = retied
        change = judge.change_for(replace(item, memory=memory), item.note, memory.content)
        try:
            item.memory = writer.apply(change)
        except (InvalidInput, SecretFound) as error:
            item.caveat = f"Its links were left out. {error}"
            return
        self._store.ledger.record(transfer_base)
        if item.status is ItemStatus.UNCHANGED and item.memory.revision != memory.revision:
            item.mark(ItemStatus.UPDATE, _RETIED)

    def _masked_groups(self, applying: bool = False) -> Iterator[Group]:
        for group in self._read(applying):
            yield replace(group, notes=list(map(masked_note, group.notes)))

    def _read(self, applying: bool = False) -> Iterator[Group]:
        found = by_folder(self._store, self.note_stores)
        index = self.source.index_file
        loaded = (target for targets in found.values() for target in targets if target.notes.loaded)
        with_index = (t for t in loaded if index and os.path.exists(t.folder / index.name))
        has_loaded_index = {(target.identity, target.notes.subagent) for target in with_index}
        for targets in found.values():
            target = targets[0]
            if target.notes.scope is Scope.PROJECT and len({t.identity for t in targets}) > 1:
                target = replace(target, problem=target.problem or "several projects share it")
            notes, entries = read_store(self._store, self.source, target.notes), None
            is_superseded = (target.identity, target.notes.subagent) in has_loaded_index
            if index and (any(each.notes.loaded for each in targets) or not is_superseded):
                entries = loaded_entries(target.folder, index, self.source.name)
                notes = [_pinned_if_loaded(note, entries.get(note.key)) for note in notes]
            keys = {note.key for note in notes}
            by_project: dict[Path | None, list[Note]] = {}
            for note in notes:
                by_project.setdefault(note.working_copy, []).append(note)
            for folder, some in by_project.items():
                own = folder and target_of(self._store, NoteStore(target.folder, folder))
                yield Group(own or target, some, keys, entries)

    def _folder(self, group: Group, items: list[Item]) -> FolderPlan:
        index, target = self.source.index_file, group.target
        remarks = (target.notes.remark, describe_skipped(target.folder, index) if index else "")
        remark = "; ".join(filter(None, remarks))
        about = (remark, target.is_excluded, target.destination)
        return FolderPlan(target.folder, items, *about, target, group.entries or {})

    def _judge(self, group: Group, claims: Claims) -> ImportJudge:
        return ImportJudge(self._store, self.source, group.target, group.keys, claims)

    def _items_left_out(self, group: Group) -> list[Item] | None:
        """Return the group's items if the user must first say where they belong, else None."""
        detail = _why_held(self.source, group.target)
        if not detail:
            return None
        items = []
        for note in group.notes:
            settled = any(a.source_hash == note.hash for a in self._store.ledger.for_key(note.key))
            item = Item(note.content.name, ItemStatus.UNCHANGED, note.path, note=note)
            if note.problem and not note.holds_secret:
                item.mark(ItemStatus.INVALID, note.problem)
            elif not settled:
                item.leave_out(detail)
            items.append(item)
        return items


def _judge_note(judge: ImportJudge, note: Note) -> Item:
    """Judge a note. Its caveat is told when it comes in, and not at each later import."""
    item = judge.judge(note)
    if item.is_new_or_updated:
        item.caveat = note.caveat
    return item


def _pinned_if_loaded(note: Note, entry: IndexEntry | None) -> Note:
    is_loaded = entry and entry.is_section
    return replace(note, content=note.content._replace(pinned=True)) if is_loaded else note


def _why_held(source: Source, target: Target) -> str:
    command, notes = f"fleet-memory import {source.name}", target.notes
    if target.is_excluded:
        return "their project is excluded. `fleet-memory projects include` ends that."
    if target.problem:
        path = terminal.quote(str(target.folder))
        return f"{target.problem}. Run `{command} {path}` in the project it belongs to."
    if not notes.needs_confirmation:
        return ""
    command += f" {terminal.quote(notes.label)}" if notes.label else ""
    if notes.scope is Scope.USER:
        return f"they would reach every project. `{command} --scope user` brings them."
    return f"they need a project. Run `{command} --scope project` in the right one."


def _id(note: Note) -> tuple[str, str]:
    return note.key, note.hash


def _may_exist(folder: Path) -> bool:
    try:
        return folder.exists()
    except OSError:
        return True  # reading it will say what is wrong
