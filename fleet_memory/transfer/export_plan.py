"""Planning what a write-back should do in one folder."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath

from fleet_memory.adapters.manager import AdapterBroken, adapter_errors
from fleet_memory.adapters.notes.index_text import OVERFLOW_NAME
from fleet_memory.adapters.notes.records import Note
from fleet_memory.core.memory import USER_SCOPE, Memory, Scope
from fleet_memory.core.names import name_key
from fleet_memory.core.records import FORGOTTEN, State
from fleet_memory.core.text import counted
from fleet_memory.platform import terminal
from fleet_memory.store.ledger import SECTION_KEY, TransferBase
from fleet_memory.store.store import Store
from fleet_memory.transfer.comparison import Changed, compare, ties_of
from fleet_memory.transfer.index_update import can_rewrite, index_problem
from fleet_memory.transfer.note_reader import masked_note, read_store
from fleet_memory.transfer.outgoing import EXPIRED, Outgoing, why_withheld
from fleet_memory.transfer.plan import WRITING, Item, ItemStatus
from fleet_memory.transfer.targets import Target

# No snapshot has a note with a credential, and its memory has only the mask.
_NOT_OVERWRITTEN = "It holds a credential, so it stays. Copy its memory's change to it by hand."
_NOT_REMOVED = "It was forgotten here, but holds a credential, so it stays: delete it by hand."


@dataclass(frozen=True)
class ExportOptions:
    add_only: bool = False
    user_memories: bool = False
    everything: bool = False
    """Also write the notes that the agent deleted, or that it keeps for another clone."""


class ExportJudge:
    def __init__(
        self, store: Store, outgoing: Outgoing, targets: list[Target], options: ExportOptions
    ) -> None:
        self._store, self._outgoing = store, outgoing
        self._targets, self._options = targets, options
        self._source, self._viewer = outgoing.source, outgoing.viewer
        self._folder, self._index = targets[0].folder, self._source.index_file
        notes = map(masked_note, read_store(store, self._source, targets[0].notes))
        self._notes = {note.key: note for note in notes}
        self._command = f"fleet-memory export {self._source.name}"
        reserved = (self._index.name, OVERFLOW_NAME) if self._index else ()
        self._file_names = {name.lower() for name in reserved}

    def judge(self, other_folders: set[str], shared_folders: set[str]) -> list[Item]:
        """Plan the folder's items, given the agent's other stores in use, and the shared ones."""
        agreements = self._store.ledger.for_folder(str(self._folder))
        has_file = {a.memory_id for a in agreements if not _is_section(a)}
        items = [item for a in agreements if (item := self._judge_known(a, has_file))]
        covered = {item.memory.id for item in items if item.memory}
        known = {transfer_base.key for transfer_base in agreements}
        unknown = (note for note in self._notes.values() if note.key not in known)
        files = (n for n in unknown if n.section is None and not (n.problem or n.is_hint))
        strangers = {name_key(note.content.name): note for note in files}
        bases = (base for each in shared_folders for base in self._store.ledger.for_folder(each))
        shared = {(base.memory_id, base.memory_hash) for base in bases}
        for target, memory in self._memories():
            if memory.id not in covered and (memory.id, memory.content.note_hash) not in shared:
                covered.add(memory.id)
                items.append(self._judge_unknown(target, memory, strangers, other_folders))
        self._hold_back(items)
        self._point_out_stale_lines(items, agreements)
        self._preview_index(items)
        return items

    def _preview_index(self, items: list[Item]) -> None:
        """Count a pin that changes the index as an update, and say what will not be loaded."""
        if not (self._index and (update := self._outgoing.index_update(self._folder, items))):
            return
        for item in update.recopied if not self._options.add_only else ():
            if item.status is ItemStatus.UNCHANGED:
                item.mark(ItemStatus.UPDATE).is_index_only = True
        limit = f"{self._source.title} loads only the start of {self._index.name}"
        for item in update.without_room:
            item.caveat = f"It is pinned, but {limit}, which is full. Shorten that file."
        written = [item for item in items if item.is_new_or_updated]
        if update.pushed_out and written:
            cause = next((item for item in written if item.is_section), written[0])
            lines = counted(update.pushed_out, "line")
            cause.caveat = f"{cause.caveat} {limit}, so {lines} at its end no longer fit.".lstrip()

    def _point_out_stale_lines(self, items: list[Item], agreements: list[TransferBase]) -> None:
        """Warn about stale user lines in the index, which the agent loads but we may not edit."""
        if not self._index:
            return
        facts = {a.memory_id for a in agreements if _is_section(a) and a.key in self._notes}
        entries = self._store.index_entries.of_folder(str(self._folder))
        caveat = f"It has changed, but your lines about it in {self._index.name} stay. Check them."
        for item in items:
            memory, note, base = item.memory, item.note, item.transfer_base
            stale = memory and item.status is ItemStatus.NEW and memory.id in facts
            if memory and note and base and item.status is ItemStatus.UPDATE:
                entry = entries.get(memory.id)
                redescribed = note.content.description != memory.headline
                redescribed |= bool(entry and entry.dropped)
                stale = redescribed and not base.ours and note.section is None
            if stale:
                item.caveat, item.caveat_is_about_index = caveat, True

    def _memories(self) -> Iterator[tuple[Target, Memory]]:
        for target in sorted(self._targets, key=lambda target: bool(target.problem)):
            notes = target.notes
            own = [ref for ref in target.scope_refs if ref.scope is Scope.PROJECT or notes.subagent]
            own += [USER_SCOPE] if target.takes_user_memories else []
            if (notes.loaded or target.problem) and not notes.is_shared:
                records = self._store.records.ranked(target.exported or own, self._viewer.names)
                yield from ((target, r.memory) for r in records if self._outgoing.belongs(r.memory))

    def _judge_known(self, transfer_base: TransferBase, has_file: set[str]) -> Item | None:
        record = self._store.records.get(transfer_base.memory_id)
        note = self._notes.get(transfer_base.key)
        if record is None or record.state in (State.WITHHELD, State.MISSING):
            return None
        memory = record.memory
        path = note.path if note else Path(SECTION_KEY.sub("", transfer_base.key))
        item = Item(memory.name or path.stem, ItemStatus.UNCHANGED, path, "", memory, note)
        item.transfer_base = transfer_base
        if record.state in FORGOTTEN:
            return _judge_forgotten(item, note, transfer_base) if note else None
        if not self._viewer.may_see(memory):
            return None
        is_as_agreed = note and note.hash == transfer_base.source_hash
        if note and is_as_agreed and memory.successor and not self._viewer.is_owner:
            return _judge_superseded(item, note, memory.successor)
        edited = memory.content.note_hash != transfer_base.memory_hash
        if _is_section(transfer_base) and (edited or memory.id in has_file):
            # Where it cannot be rewritten, the user's lines stay and the new text becomes a note.
            is_rewritable = memory.id not in has_file and self._is_rewritable(item, transfer_base)
            return item.mark(ItemStatus.UPDATE) if is_rewritable else None
        if note is None:
            if self._options.everything or not self._folder.is_dir():
                return None
            if edited:
                return item.mark_conflict("It was deleted there, changed here.")
            return item.leave_out(f"deleted there. `{self._command} --all` writes them again.")
        changed = compare(note, memory, transfer_base)
        if changed is Changed.BOTH:
            return item.mark_conflict("It changed both there and here.")
        retied = self._source.keeps_ties and transfer_base.ours and changed is Changed.NEITHER
        if changed is Changed.MEMORY or (retied and transfer_base.ties != ties_of(memory)):
            return item.mark(ItemStatus.UPDATE)
        return item

    def _is_rewritable(self, item: Item, transfer_base: TransferBase) -> bool:
        index, note = self._index, item.note
        if not (index and note and item.memory) or self._options.add_only:
            return False
        if any(item.memory.validity):  # a section has no front matter to state it
            return False
        body = item.memory.content.plain_body
        return (
            note.path == self._folder / index.name
            # The second holds after a crash between the index and the ledger.
            and (note.hash == transfer_base.source_hash or note.content.body == body)
            and not index_problem(self._folder, index)
            and can_rewrite(note, body)
        )

    def _judge_unknown(
        self, target: Target, memory: Memory, strangers: dict[str, Note], other_folders: set[str]
    ) -> Item:
        item = Item(memory.name, ItemStatus.NEW, memory=memory)
        if target.problem:
            command = f"{self._command} {terminal.quote(str(self._folder))}"
            step = f"Run `{command}` in the project it belongs to."
            return item.leave_out(f"{target.problem}. {step}")
        if namesake := strangers.pop(name_key(memory.name), None):
            item.note, item.path = namesake, namesake.path
            if namesake.content.is_the_same_note(memory.content):
                return item.mark(ItemStatus.UNCHANGED)
            return item.mark_conflict("A note of that name has other text.")
        bases = self._store.ledger.for_memory(memory.id)
        theirs = (base for base in bases if base.folder in other_folders and not base.ours)
        same = (base for base in theirs if base.memory_hash == memory.content.note_hash)
        is_elsewhere = any(memory.revision == 1 or _is_section(base) for base in same)
        if is_elsewhere and not self._options.everything:
            detail = f"another clone or profile has them. `{self._command} --all` copies them."
            return item.leave_out(detail)
        if target.takes_user_memories and not self._options.user_memories:
            command = f"`{self._command} --user-memories` (or that flag on `off`)"
            return item.leave_out(
                f"user-scope memories are written only on request. {command} puts them in "
                f"{self._folder}."
            )
        item.path = self._free_path(memory)
        return item

    def _free_path(self, memory: Memory) -> Path:
        with adapter_errors(self._source):
            path = PurePath(self._source.note_path(self._outgoing.note_for(memory)))
        if path.is_absolute() or ".." in path.parts:
            raise AdapterBroken(f"The {self._source.name} adapter gave a path outside its folder.")
        if str(path).casefold() in self._file_names or os.path.lexists(self._folder / path):
            path = path.with_stem(f"{path.stem}-{memory.id}")
        self._file_names.add(str(path).casefold())
        return self._folder / path

    def _hold_back(self, items: list[Item]) -> None:
        writing = [item for item in items if item.status in WRITING]
        problem = index_problem(self._folder, self._index) if writing and self._index else ""
        rerun = f" Then run `{self._command}`."
        for item in writing:
            is_forgotten = item.status is ItemStatus.FORGOTTEN
            given = None if is_forgotten else item.memory
            if any(target.notes.is_shared for target in self._targets):
                item.leave_out(f"others share {self._folder}, so change it there by hand.")
            elif given and (why := why_withheld(self._viewer, given)):
                item.leave_out(why.reason + (rerun if why.has_step else ""))
            elif given and given.validity.has_expired and item.status is ItemStatus.NEW:
                item.leave_out(EXPIRED)  # a note that exists is updated, so that it says so
            elif item.note and item.note.holds_secret:
                item.mark(ItemStatus.SECRET, _NOT_REMOVED if is_forgotten else _NOT_OVERWRITTEN)
            elif self._options.add_only and item.status is not ItemStatus.NEW:
                item.leave_out(f"--add-only touches no existing note. `{self._command}` does.")
            elif problem and item.status is ItemStatus.NEW:
                item.leave_out(problem + rerun)


def _judge_forgotten(item: Item, note: Note, transfer_base: TransferBase) -> Item:
    if note.section is not None:
        detail = "It was forgotten here, but its lines are yours: delete them by hand."
        return item.mark(ItemStatus.CONFLICT, detail)
    if note.hash != transfer_base.source_hash:
        return item.mark_conflict("It was forgotten here, changed there.")
    return item.mark(ItemStatus.FORGOTTEN)


def _judge_superseded(item: Item, note: Note, successor: str) -> Item:
    cause = f"It is superseded by {successor}"
    if note.section is not None:
        detail = f"{cause}, but its lines are yours: delete them by hand."
        return item.mark(ItemStatus.CONFLICT, detail)
    return item.mark(ItemStatus.FORGOTTEN, f"{cause}.")


def _is_section(transfer_base: TransferBase) -> bool:
    return bool(SECTION_KEY.search(transfer_base.key))
