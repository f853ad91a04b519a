"""Deciding what an import does with each note of a folder."""

import contextlib
import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

from fleet_memory.adapters.agent import Source
from fleet_memory.adapters.notes.records import Note
from fleet_memory.core.errors import InvalidInput, SecretFound
from fleet_memory.core.limits import NAME_CHARACTERS, check_content, refuse_secret
from fleet_memory.core.memory import Author, Content, Link, Memory, Subagent
from fleet_memory.core.names import name_key
from fleet_memory.core.records import FORGOTTEN, Record, State
from fleet_memory.store.change import Action, Change
from fleet_memory.store.ledger import TransferBase
from fleet_memory.store.principal import OWNER
from fleet_memory.store.store import Store
from fleet_memory.store.tombstones import fact_lines
from fleet_memory.transfer.comparison import RESOLVE, Changed, NoteMetadata, as_written, compare
from fleet_memory.transfer.plan import Item, ItemStatus
from fleet_memory.transfer.targets import Target

Claims = dict[tuple[str, str], Content]
"""The names that a preview has reserved for new memories, by project and name key."""

_EARLIEST_REAL_TIME = 946_684_800
"""The year 2000. Some archives and package stores date every file 1970 or 1980."""


class ImportJudge:
    def __init__(
        self, store: Store, source: Source, target: Target, keys: set[str], claims: Claims
    ) -> None:
        """`keys` are the keys of all the notes in the folder."""
        self._store, self._source, self._target, self._claims = store, source, target, claims
        self._identity = target.identity
        self._regroups = source.index_file is not None
        self._numbers: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(2))
        self._vanished: dict[str, tuple[TransferBase, Memory]] = {}
        for base in store.ledger.for_folder(str(target.folder)):
            record = None if base.key in keys else self._record_of(base)
            if record and record.state is State.LIVE:
                self._vanished[record.memory.content.text_hash] = (base, record.memory)
        self._vanished_keys = {base.key for base, _ in self._vanished.values()}
        self._vanished_facts: dict[str, str] = {}
        for text_hash, (_, memory) in self._vanished.items():
            self._vanished_facts |= dict.fromkeys(fact_lines(memory.content), text_hash)

    def judge(self, note: Note) -> Item:
        item = Item(note.content.name, ItemStatus.UNCHANGED, note.path, note=note)
        known = self._look_up(note.key) or self._find_retitled(note)
        if known and known[1].state in FORGOTTEN:
            item.transfer_base = known[0]
            return self._judge_forgotten(item, note, known[1].memory.id)
        if known:
            item.transfer_base, item.memory = known[0], known[1].memory
            item.name = item.memory.name
            if (note.key, note.hash) == (item.transfer_base.key, item.transfer_base.source_hash):
                return self._with_missed_properties(item, note, known[1])
        try:
            item.content = storable_content(note)
        except SecretFound as error:
            return item.mark(ItemStatus.SECRET, f"{error} {self._rerun()}")
        except InvalidInput as error:
            return item.mark(ItemStatus.INVALID, f"{error} {self._rerun()}")
        if known:
            return self._judge_changed(item, note, item.content, *known)
        return self._judge_unknown(item, note, item.content)

    def change_for(self, item: Item, note: Note, content: Content) -> Change:
        current = item.memory
        scope_ref = current.scope_ref if current else self._target.scope_refs[0]
        change = Change(Action.IMPORT, OWNER, scope_ref, content, origin=note.key)
        if current:
            change = change._replace(memory_id=current.id, revision=current.revision)
        return change._replace(author=Author(self._source.name), written=_time_written(note))

    def metadata_update(
        self, note: Note, coming: Collection[str] = ()
    ) -> tuple[TransferBase, Memory] | None:
        """Return the updated ledger entry and memory if the note's pin or links have changed.

        `coming` are the keys of notes that a preview expects to import.
        """
        known = self._look_up(note.key)
        if not known or known[1].state is not State.LIVE or known[0].source_hash != note.hash:
            return None
        links = []
        for relation, key in note.links:
            target = self._look_up(key)
            if target and target[1].state not in FORGOTTEN:
                links.append(Link(relation, target[1].memory.id))
            elif key in coming:
                links.append(Link(relation, key))
        transfer_base, memory = known[0], known[1].memory
        ties = NoteMetadata(note.content.pinned, tuple(links))
        agreed = NoteMetadata.load(transfer_base.ties)
        if ties == agreed:
            return None
        content = ties.merged_into(memory.content, agreed)
        retied = memory._replace(pinned=content.pinned, links=content.links)
        return transfer_base._replace(ties=ties.dump()), retied

    def _with_missed_properties(self, item: Item, note: Note, record: Record) -> Item:
        """Plan an update that adds the note's properties, which format 1 did not import."""
        memory = record.memory
        if memory.properties or not note.content.properties or record.state is not State.LIVE:
            return item
        if any(each.content.properties for each in self._store.records.history(memory.id)):
            return item
        try:
            content = memory.content._replace(properties=note.content.properties)
            item.content = check_content(content)
        except (InvalidInput, SecretFound) as error:
            item.caveat = f"Its properties were left out. {error}"
            return item
        return item.mark(ItemStatus.UPDATE, "Its properties come in.")

    def _properties_made_here(self, memory: Memory) -> str:
        """Return the properties to keep if the note has none: those that no import brought."""
        history = self._store.records.history(memory.id) if memory.properties else []
        first = next((r for r in history if r.content.properties == memory.properties), None)
        return "" if first and first.action == Action.IMPORT else memory.properties

    def _find_retitled(self, note: Note) -> tuple[TransferBase, Record] | None:
        """Find the vanished section that has most of this note's facts, as after a new heading."""
        if note.section is None or self._regroups or not self._vanished:
            return None
        facts = fact_lines(note.content)
        sharing = Counter(self._vanished_facts.get(line) for line in facts)
        for text_hash, count in sharing.most_common(2):
            if text_hash in self._vanished and count > max(len(facts) / 2, 1):
                transfer_base, _ = self._vanished.pop(text_hash)
                record = self._record_of(transfer_base)
                return (transfer_base, record) if record else None
        return None

    def _judge_changed(
        self, item: Item, note: Note, content: Content, transfer_base: TransferBase, record: Record
    ) -> Item:
        memory = record.memory
        if record.state is not State.LIVE:
            return item.mark(ItemStatus.INVALID, str(self._store.withheld_error(record)))
        holder = self._holder(content.name)
        keeps_name = holder and not (isinstance(holder, Memory) and holder.id == memory.id)
        item.content = memory.content.with_note(content)._replace(
            name=memory.name if keeps_name else content.name,
            properties=content.properties or self._properties_made_here(memory),
        )
        # A section of an index has no description of its own that could differ.
        is_in_index = self._regroups and note.section is not None and note.key == transfer_base.key
        has_its_text = is_in_index and content.plain_body == memory.content.plain_body
        forms = (memory.content, as_written(memory).content)
        if has_its_text or any(map(item.content.says_the_same, forms)):
            return item
        if compare(note, memory, transfer_base) is Changed.BOTH:
            return item.mark_conflict("It changed both there and here.")
        is_new_text = content.text_hash != memory.content.text_hash
        if is_new_text and self._store.tombstones.cover(content, [memory.scope_ref]):
            return item.mark(ItemStatus.FORGOTTEN, "Its new text was forgotten here.")
        item.name = item.content.name
        return item.mark(ItemStatus.UPDATE)

    def _judge_unknown(self, item: Item, note: Note, content: Content) -> Item:
        holder = self._holder(content.name)
        if holder and note.is_hint:  # as after a write-back that was cut short
            return item
        if isinstance(holder, Memory) and holder.content.is_the_same_note(content):
            item.memory = holder
            renamed = self._vanished.get(content.text_hash)
            item.transfer_base = renamed[0] if renamed and renamed[1].id == holder.id else None
            return item
        if renamed := self._vanished.pop(content.text_hash, None):
            item.transfer_base, item.memory = renamed
            return item
        tombstones, scope_refs = self._store.tombstones, self._target.scope_refs
        resembled = tombstones.find_similar(content, scope_refs, note.key, self._regroups)
        if buried := resembled or tombstones.owner_of_text(content, scope_refs):
            return self._judge_forgotten(item, note, buried)
        if isinstance(holder, Content) and holder.is_the_same_note(content):
            return item
        if isinstance(holder, Memory) and not self._is_sibling(holder):
            item.memory = holder
            return item.mark_conflict("A memory of that name has other text.")
        if holder:
            item.name = next(name for name in self._names(note, content) if not self._holder(name))
            item.content = content._replace(name=item.name)
            item.detail = f"Named so because {content.name!r} is taken."
        self._claims[self._identity, name_key(item.name)] = item.content or content
        return item.mark(ItemStatus.NEW, item.detail)

    def _judge_forgotten(self, item: Item, note: Note, memory_id: str) -> Item:
        record, item.forgotten_id = self._store.records.get(memory_id), memory_id
        if record and not note.problem:
            scope_refs = [record.memory.scope_ref, *self._target.scope_refs]
            if not self._store.tombstones.cover(note.content, scope_refs):
                item.memory, item.disputed = record.memory, True
                detail = "It has new text, but was forgotten here in its earlier form."
                return item.mark(ItemStatus.FORGOTTEN, f"{detail} {RESOLVE}")
        return item.mark(ItemStatus.FORGOTTEN, "It was forgotten here.")

    def _look_up(self, key: str) -> tuple[TransferBase, Record] | None:
        bases = self._store.ledger.for_key(key)
        pairs = [(base, record) for base in bases if (record := self._record_of(base))]
        return min(pairs, key=lambda pair: pair[1].state in FORGOTTEN, default=None)

    def _record_of(self, transfer_base: TransferBase) -> Record | None:
        """Return a ledger entry's record, if it applies to this import's target.

        A program's note is one memory in any scope; a plain file may be one memory in each scope.
        """
        record = self._store.records.get(transfer_base.memory_id)
        anywhere = transfer_base.ours or self._source.is_one_memory
        applies = record and (anywhere or record.memory.scope_ref in self._target.scope_refs)
        return record if applies else None

    def _holder(self, name: str) -> Memory | Content | None:
        for scope_ref in self._target.scope_refs:
            if record := self._store.records.named(name, scope_ref):
                return record.memory
        return self._claims.get((self._identity, name_key(name)))

    def _is_sibling(self, holder: Memory) -> bool:
        """Return whether `holder` came from another note of this source, so that both belong."""
        bases = self._store.ledger.for_memory(holder.id)
        theirs = (base for base in bases if base.source == self._source.name and not base.ours)
        folders = {base.folder for base in theirs if base.key not in self._vanished_keys}
        return bool(folders) if self._source.is_one_memory else str(self._target.folder) in folders

    def _names(self, note: Note, content: Content) -> Iterator[str]:
        if note.section is None and note.path.is_relative_to(self._target.folder):
            by_path = note.path.relative_to(self._target.folder).with_suffix("").as_posix()
            if subagent := self._target.notes.subagent:
                by_path = Subagent(self._source.name, subagent).qualified(by_path)
            if name_key(by_path) and by_path.isprintable() and len(by_path) <= NAME_CHARACTERS:
                yield by_path
        for number in self._numbers[name_key(content.name)]:
            yield f"{content.name[: NAME_CHARACTERS - 10]} ({number})"

    def _rerun(self) -> str:
        path = "" if self._source.is_one_memory else " PATH"
        return f"Once it is mended, `fleet-memory import {self._source.name}{path}` brings it in."


def storable_content(note: Note) -> Content:
    if note.problem:
        raise (SecretFound if note.holds_secret else InvalidInput)(note.problem)
    if not (note.content.description.strip() or note.content.body.strip()):
        raise InvalidInput("It is empty.")
    refuse_secret(note.key, "Its path")
    return check_content(note.content)


def _time_written(note: Note) -> float | None:
    """Return the note's modification time, if plausible, so that the memory keeps its age."""
    with contextlib.suppress(OSError):
        if (modified := note.path.stat().st_mtime) > _EARLIEST_REAL_TIME:
            return modified
    return None
