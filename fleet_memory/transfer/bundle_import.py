"""Importing from a bundle, whose memories are matched by their ids and places."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from fleet_memory.adapters.agent import Source
from fleet_memory.adapters.notes.records import Note, NoteStore
from fleet_memory.adapters.specs import hookimpl
from fleet_memory.core.errors import InvalidInput, SecretFound
from fleet_memory.core.limits import refuse_secret
from fleet_memory.core.memory import Content, Link, Memory, Scope, ScopeRef
from fleet_memory.core.records import FORGOTTEN, KEPT, Record, State
from fleet_memory.core.redaction import redact
from fleet_memory.core.secrets import find_secret, mask_secrets
from fleet_memory.store.change import Change, Past
from fleet_memory.store.ledger import TransferBase
from fleet_memory.store.store import Store
from fleet_memory.store.tombstones import Tombstone
from fleet_memory.transfer import bundle_extras
from fleet_memory.transfer.bundle_format import Bundle, BundledMemory, read_bundle, revision_hash
from fleet_memory.transfer.import_plan import Claims, ImportJudge, storable_content
from fleet_memory.transfer.importer import Group, Importer
from fleet_memory.transfer.plan import Item, ItemStatus, Plan
from fleet_memory.transfer.targets import Target

_NO_PLACE = {
    Scope.PROJECT: "Its project is missing from the bundle.",
    Scope.TEAM: "A team that is joined here gets its memories from its remote alone.",
}


class BundleSource(Source):
    name = "bundle"
    title = "Bundle"
    is_one_file = True
    is_one_memory = False
    keeps_ties = True


@hookimpl
def fleet_memory_sources() -> Iterable[Source]:
    return [BundleSource()]


def importer_of(store: Store, source: Source, note_stores: Iterable[NoteStore]) -> Importer:
    kind = _BundleImporter if isinstance(source, BundleSource) else Importer
    return kind(store, source, note_stores)


@dataclass(frozen=True, kw_only=True)
class _BundledNote(Note):
    bundled: BundledMemory
    saved_again: bool

    @property
    def key(self) -> str:
        return _key(self.bundled.id)


class _BundleImporter(Importer):
    def plan(self) -> Plan:
        plan = super().plan()
        for notes in self.note_stores:
            bundle = read_bundle(notes.folder.resolve())
            also, left_out = bundle_extras.tally(bundle.extras), map(redact, bundle.left_out[:20])
            plan.attention += bundle_extras.summary(also, "Also in the bundle, if all is taken")
            plan.attention += bundle_extras.summary(list(left_out), "Not in the bundle", "left_out")
        return plan

    def _finish(self, plan: Plan, is_whole: bool) -> None:
        for notes in self.note_stores:
            bundle = read_bundle(notes.folder.resolve())
            ids = self._project_ids(bundle)
            placing, twins = partial(self._scope_ref, project_ids=ids), self._twins(bundle, ids)
            bundle_extras.import_cues(self._store, bundle.memories, twins)
            for each in (each for each in bundle.memories if each.outdated):
                self._store.records.note_outdated(twins.get(each.id, each.id), each.content)
            if is_whole:
                report = bundle_extras.import_extras(self._store, bundle.extras, placing, twins)
                plan.attention += report
            else:
                left_out = bundle_extras.tally(bundle.extras)
                plan.attention += bundle_extras.summary(left_out, "Left out", "left_out")

    def _read(self, applying: bool = False) -> Iterator[Group]:
        for notes in self.note_stores:
            path = notes.folder.resolve()
            bundle = read_bundle(path)
            ids = self._project_ids(bundle)
            excluded = self._store.projects.excluded_ids()
            # One that the bundle excludes as well is being carried over as it was.
            excluded -= {ids[each.id] for each in bundle.projects if each.excluded}
            if applying:
                with self._store.writing():
                    self._adopt_projects(bundle, ids)
                    self._store.tombstones.keep(self._tombstones(bundle, ids))
            for group in self._groups(path, bundle, ids):
                group.target.is_excluded = any(p.owner in excluded for p in group.target.scope_refs)
                yield group

    def _scope_ref(self, key: str, project_ids: dict[str, str]) -> ScopeRef | None:
        scope_ref = ScopeRef.from_key(key)
        if self._store.teams.get(scope_ref.team):
            return None  # it may be another team of that name, and would reach this one's remote
        if scope_ref.scope is not Scope.PROJECT:
            return scope_ref
        owner = project_ids.get(scope_ref.owner)
        return None if owner is None else ScopeRef(Scope.PROJECT, owner)

    def _judge(self, group: Group, claims: Claims) -> ImportJudge:
        return _BundleJudge(self._store, self.source, group.target, group.keys, claims)

    def _project_ids(self, bundle: Bundle) -> dict[str, str]:
        """Map the id of each project in the bundle to its id in this home."""
        projects = self._store.projects
        ids = {each.id: projects.known_by(each.aliases) or each.id for each in bundle.projects}
        return ids | {id_: id_ for id_ in ids if projects.get(id_)}

    def _adopt_projects(self, bundle: Bundle, ids: dict[str, str]) -> None:
        """Create the bundle's new projects. Known ones keep their own binding and exclusion."""
        projects = self._store.projects
        for each in bundle.projects:
            if projects.get(ids[each.id]):
                continue
            projects.create(mask_secrets(each.name), each.id)
            for alias in each.aliases:
                if "\0" not in alias.text and not find_secret(" ".join(alias)):
                    projects.add_alias(alias.text, each.id, alias.remote)
            if project := projects.get(each.id):
                bound_to = ids.get(each.bound_to or "", "")
                projects.update(project._replace(bound_to=bound_to, excluded=each.excluded))

    def _tombstones(self, bundle: Bundle, ids: dict[str, str]) -> Iterator[Tombstone]:
        for each in bundle.tombstones:
            record, scope_ref = self._store.records.get(each.id), self._scope_ref(each.place, ids)
            if scope_ref and not (record and record.state in KEPT):
                for hashed in each.hashes.items():
                    yield Tombstone(*hashed, each.id, scope_ref)

    def _groups(self, path: Path, bundle: Bundle, ids: dict[str, str]) -> Iterator[Group]:
        by_scope: dict[ScopeRef | None, list[Note]] = {None: list(self._unusable(path, bundle))}
        forgotten = {hashed for each in bundle.tombstones for hashed in each.hashes}
        twins = self._twins(bundle, ids)
        for each in {memory.id: memory for memory in bundle.memories}.values():
            links = (Link(relation, twins.get(id_, id_)) for relation, id_ in each.links)
            scope_ref = self._scope_ref(each.place, ids)
            note = _BundledNote(
                path,
                each.content._replace(links=tuple(links)),
                revision_hash(each.content),
                each.id,
                problem="" if scope_ref else _NO_PLACE[ScopeRef.from_key(each.place).scope],
                links=tuple(Link(relation, _key(id_)) for relation, id_ in each.links),
                bundled=each,
                saved_again=each.content.text_hash in forgotten,
            )
            by_scope.setdefault(scope_ref, []).append(note)
        keys = {note.key for notes in by_scope.values() for note in notes}
        names = {ids[each.id]: each.name for each in bundle.projects}
        for scope_ref, notes in by_scope.items():
            target = Target(NoteStore(path, scope=scope_ref.scope if scope_ref else Scope.USER))
            if scope_ref:
                target.scope_refs, target.project_name = [scope_ref], names.get(scope_ref.owner, "")
            if notes:
                yield Group(target, notes, keys)

    def _unusable(self, path: Path, bundle: Bundle) -> Iterator[Note]:
        for where, problem in bundle.problems.items():
            yield Note.invalid(path, problem, where, where)
        for each in bundle.tombstones:
            if (record := self._store.records.get(each.id)) and record.state in KEPT:
                problem = "It was forgotten there, but is kept here: `fleet-memory forget` agrees."
                yield Note.invalid(path, problem, each.id, each.id)

    def _twins(self, bundle: Bundle, ids: dict[str, str]) -> dict[str, str]:
        """Map bundled ids to same-named memories here with other ids, so that links resolve."""
        twins = {}
        for each in bundle.memories:
            scope_ref = self._scope_ref(each.place, ids)
            holder = self._store.records.named(each.name, scope_ref) if scope_ref else None
            if holder and not self._store.records.get(each.id):
                twins[each.id] = holder.memory.id
        return twins


class _BundleJudge(ImportJudge):
    def judge(self, note: Note) -> Item:
        if not isinstance(note, _BundledNote):
            return super().judge(note)
        item = Item(note.content.name, ItemStatus.UNCHANGED, note.path, note=note)
        bundled, known = note.bundled, self._look_up(note.key)
        record = known[1] if known else self._store.records.get(bundled.id)
        item.transfer_base = known[0] if known else None
        if record.state in FORGOTTEN if record else self._store.tombstones.knows(bundled.id):
            item.forgotten_id = record.memory.id if record else bundled.id
            return item.mark(ItemStatus.FORGOTTEN, "It was forgotten here.")
        try:
            item.content = storable_content(note)
            refuse_secret(" ".join([bundled.origin, *bundled.author]), "Its origin")
        except SecretFound as error:
            return item.mark(ItemStatus.SECRET, str(error))
        except InvalidInput as error:
            return item.mark(ItemStatus.INVALID, str(error))
        if record:
            return self._judge_kept(item, note, item.content, record)
        return self._judge_new(item, note, item.content)

    def change_for(self, item: Item, note: Note, content: Content) -> Change:
        change = super().change_for(item, note, content)
        if not isinstance(note, _BundledNote):
            return change
        its = note.bundled
        past = Past(its.created, its.updated, its.revision, its.author, note.saved_again)
        return change._replace(memory_id=change.memory_id or its.id, origin=its.origin, past=past)

    def metadata_update(
        self, note: Note, coming: Collection[str] = ()
    ) -> tuple[TransferBase, Memory] | None:
        """Update pin and links only if matched under another id; else the content has them."""
        is_twin = isinstance(note, _BundledNote) and not self._store.records.get(note.bundled.id)
        return super().metadata_update(note, coming) if is_twin else None

    def _judge_kept(self, item: Item, note: _BundledNote, content: Content, record: Record) -> Item:
        memory = item.memory = record.memory
        base = item.transfer_base
        if content.says_the_same(memory.content) or (base and base.source_hash == note.hash):
            return item
        ours = [revision_hash(r.content) for r in self._store.records.history(memory.id)]
        theirs = note.bundled.history
        if _ends_within(theirs, ours) and note.bundled.revision <= memory.revision:
            return item  # an older backup
        untouched = base and base.memory_hash == memory.content.note_hash
        holder = self._store.records.named(content.name, memory.scope_ref)
        is_free = not holder or holder.memory.id == memory.id
        is_behind = _ends_within(ours, theirs) or (untouched and memory.id != note.bundled.id)
        if not (is_behind and is_free and record.state is State.LIVE):
            return item.mark_conflict("It changed both there and here.")
        return self._unless_forgotten(item, note, memory.scope_ref, ItemStatus.UPDATE)

    def _judge_new(self, item: Item, note: _BundledNote, content: Content) -> Item:
        holder = self._holder(content.name)
        if not isinstance(holder, Memory):
            return self._unless_forgotten(item, note, self._target.scope_refs[0], ItemStatus.NEW)
        item.memory = holder
        if holder.content.is_the_same_note(content):
            return item
        return item.mark_conflict("A memory of that name has other text.")

    def _unless_forgotten(
        self, item: Item, note: _BundledNote, at: ScopeRef, status: ItemStatus
    ) -> Item:
        owner = self._store.tombstones.owner_of_text(note.content, [at])
        if owner is None or note.saved_again:
            return item.mark(status)
        item.forgotten_id = owner
        return item.mark(ItemStatus.FORGOTTEN, "Its text was forgotten here.")

    def _record_of(self, transfer_base: TransferBase) -> Record | None:
        return self._store.records.get(transfer_base.memory_id)


def _ends_within(history: list[str], other: list[str]) -> bool:
    return bool(history) and history[-1] in other


def _key(memory_id: str) -> str:
    return f"bundle:{memory_id}"
