"""Writing memories back as an agent's own notes. Text we have not seen is never replaced."""

import contextlib
import itertools
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from fleet_memory.adapters.agent import Source
from fleet_memory.adapters.manager import adapter_errors
from fleet_memory.adapters.notes.records import Note, NoteStore
from fleet_memory.core.errors import (
    FleetMemoryError,
    InvalidInput,
    cannot_write,
    describe,
    tolerating,
)
from fleet_memory.core.ids import digest
from fleet_memory.core.memory import Memory, Scope, ScopeRef
from fleet_memory.core.text import decode, newline_of
from fleet_memory.platform import files
from fleet_memory.store.principal import Principal
from fleet_memory.store.store import Store
from fleet_memory.transfer.comparison import RESOLVE, Changed, agreed, compare, ties_of
from fleet_memory.transfer.export_plan import WRITING, ExportJudge, ExportOptions
from fleet_memory.transfer.index_update import IndexUpdate, index_problem
from fleet_memory.transfer.note_reader import masked_note, read_store
from fleet_memory.transfer.outgoing import Outgoing, reader_of
from fleet_memory.transfer.plan import FolderPlan, Item, ItemStatus, Plan, Progress
from fleet_memory.transfer.targets import Target

_NO_WORKING_COPY = "no working copy of {where} was found. Run `fleet-memory export {agent}` in one."
_NEVER_STARTED = (
    "{agent} has no folder of notes for {where}. Start it there once, and then run "
    "`fleet-memory export {agent}`."
)
_NO_SUBAGENT = (
    "their subagent has no folder of notes in {where}. Once its definition asks for memory "
    "there, run `fleet-memory export {agent}`."
)


class Exporter:
    def __init__(
        self,
        store: Store,
        source: Source,
        targets: Mapping[Path, list[Target]],
        options: ExportOptions,
        in_use: Iterable[NoteStore] = (),
        here: Collection[ScopeRef] | None = None,
    ) -> None:
        """`in_use` are the note stores of all the agent's profiles."""
        self._store = store
        self._source = source
        self._options = options
        self._targets = targets
        self._in_use = {str(notes.folder.resolve()) for notes in in_use if notes.loaded}
        self._here = here

    def plan(self) -> Plan:
        return Plan(self._source.name, list(self._folders()))

    def plan_unexportable(self, covered: Collection[str]) -> FolderPlan:
        """List the memories with no folder to be written to. `covered` are the ids of the rest."""
        agent = self._source.name
        served = {
            scope_ref
            for targets in self._targets.values()
            for target in targets
            if (target.notes.loaded or target.problem) and not target.notes.subagent
            for scope_ref in target.scope_refs
        }
        scope_refs = [
            p for p in self._store.records.counts() if p.scope in (Scope.PROJECT, Scope.USER)
        ]
        items = []
        for memory in (record.memory for record in self._store.records.ranked(scope_refs)):
            if Principal(agent).may_see(memory) and not Principal(agent).is_offered(memory):
                detail = "" if memory.id in covered else _NO_SUBAGENT
            else:
                is_stranded = memory.scope is Scope.PROJECT and memory.scope_ref not in served
                detail = self._why_stranded(memory.scope_ref) if is_stranded else ""
            if detail:
                detail = detail.format(where=memory.where, agent=agent)
                items.append(Item(memory.name, ItemStatus.NEEDS_CONFIRMATION, None, detail, memory))
        return FolderPlan(None, items)

    def _why_stranded(self, scope_ref: ScopeRef) -> str:
        is_here = any(map(os.path.isdir, self._store.projects.working_copies(scope_ref.owner)))
        return _NEVER_STARTED if is_here else _NO_WORKING_COPY

    def apply(self, plan: Plan, progress: Progress | None = None) -> None:
        """Carry out a plan, and correct the status of each item that has changed since."""
        total, done = len(plan.items), itertools.count(1)
        failures: list[Exception] = []
        for folder in plan.folders:
            try:
                for _ in self._written(folder):
                    if progress:
                        progress(next(done), total)
            except (OSError, InvalidInput) as error:  # one project's folder holds up no other
                failures.append(error)
        if failures[1:]:
            raise FleetMemoryError("; ".join(map(describe, failures)))
        if failures:
            raise failures[0]

    def _written(self, plan: FolderPlan) -> Iterator[Item]:
        if plan.folder is None:
            return
        # The index goes first: after a crash, a pointer to nothing is harmless and gets its
        # note on the next try, whereas a note without a pointer would look finished.
        outgoing = self._outgoing(self._targets[plan.folder][0])
        self._update_index(plan.folder, plan.items, outgoing)
        for item in plan.items:
            self._carry_out(plan.folder, item, outgoing)
            yield item

    def _folders(self) -> Iterator[FolderPlan]:
        for folder, targets in self._targets.items():
            has_memories = any(target.scope_refs or target.exported for target in targets)
            if not (has_memories or self._store.ledger.for_folder(str(folder))):
                continue
            notes = list(map(masked_note, read_store(self._store, self._source, targets[0].notes)))
            outgoing = self._outgoing(targets[0])
            judge = ExportJudge(self._store, self._source, targets, notes, self._options, outgoing)
            if items := judge.judge(self._in_use - {str(folder)}):
                yield FolderPlan(folder, items, targets[0].notes.remark)

    def _outgoing(self, target: Target) -> Outgoing:
        viewer = reader_of(self._store, self._source)
        return Outgoing(self._store, viewer, self._here, target.notes.subagent)

    def _update_index(self, folder: Path, items: list[Item], outgoing: Outgoing) -> None:
        index = self._source.index_file
        if not index or not any(i.status in WRITING for i in items) or index_problem(folder, index):
            return
        update = IndexUpdate(folder, index, outgoing.listable(items), outgoing.content_for)
        update.write()
        for item in update.outdated:
            item.judged(ItemStatus.CONFLICT, f"It changed there just now. {RESOLVE}")

    def _carry_out(self, folder: Path, item: Item, outgoing: Outgoing) -> None:
        memory, note, earlier = item.memory, item.note, item.transfer_base
        if memory is None or item.path is None:
            return
        ours = earlier.ours if earlier else item.status is ItemStatus.NEW
        if item.status is ItemStatus.UPDATE and note and note.section is not None:
            note = replace(note, hash=digest(memory.content.plain_body))  # the index has it now
        elif item.status in WRITING and not item.is_index_only:
            on_disk = files.read_if_present(item.path)
            expected = note.hash if note and not note.is_hint else None
            if (on_disk if on_disk is None else digest(on_disk)) != expected:
                item.judged(ItemStatus.CONFLICT, f"It changed there just now. {RESOLVE}")
                return
            if item.status is ItemStatus.FORGOTTEN:
                files.remove(item.path)
                note = None
            else:
                note = self._write(item.path, memory, on_disk, outgoing)
        elif not _only_ledger_is_behind(item):
            return
        with tolerating(cannot_write):  # the next transfer finds that the two say the same
            if note:
                transfer_base = agreed(note, memory, self._source.name, folder, ours)
                ties = ties_of(memory) if ours and self._source.keeps_ties else ""
                self._store.ledger.record(transfer_base._replace(ties=ties))
            elif earlier:
                self._store.ledger.drop(earlier)

    def _write(self, path: Path, memory: Memory, on_disk: bytes | None, outgoing: Outgoing) -> Note:
        with adapter_errors(self._source):
            text = self._source.render_note(
                outgoing.note_for(memory), decode(on_disk) if on_disk else None
            )
        data = text.replace("\n", newline_of((on_disk or b"").decode("latin-1"))).encode()
        files.write_atomically(path, data)
        if on_disk is None:  # its age goes along; a file that is replaced must not look older
            with contextlib.suppress(OSError):
                os.utime(path, (memory.updated, memory.updated))
        return Note(path, memory.content, digest(data))


def _only_ledger_is_behind(item: Item) -> bool:
    if item.status is not ItemStatus.UNCHANGED or not (item.note and item.memory):
        return False
    return (
        not item.transfer_base
        or compare(item.note, item.memory, item.transfer_base) is Changed.ALIKE
    )
