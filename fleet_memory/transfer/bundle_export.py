"""Writing a bundle. It holds no text from the trash or from earlier revisions."""

import itertools
import os
import sqlite3
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

from fleet_memory.core.errors import Attention, InvalidInput, StoreUnavailable, describe
from fleet_memory.core.memory import Memory
from fleet_memory.core.records import KEPT, State
from fleet_memory.core.text import counted
from fleet_memory.platform import files
from fleet_memory.store.store import Store
from fleet_memory.transfer import bundle_extras
from fleet_memory.transfer.bundle_format import (
    Bundle,
    BundledMemory,
    BundledProject,
    BundledTombstone,
    Extra,
    read_bundle,
    revision_hash,
)
from fleet_memory.transfer.plan import FolderPlan, Item, ItemStatus, Plan, Progress


class BundleExport:
    def __init__(
        self, store: Store, path: Path, with_transcripts: Callable[[], Collection[str]]
    ) -> None:
        """`with_transcripts` returns the ids of conversations that an agent has a copy of."""
        self._with_transcripts = with_transcripts
        self._store = store
        self._path = Path(os.path.realpath(path))

    def plan(self) -> Plan:
        extras, left_out = self._extras()
        return replace(self._plan_for(self._memories()), attention=_attention(extras, left_out))

    def left_out_of_a_part(self) -> list[Attention]:
        """Return what a bundle of some memories lacks, beside the other memories."""
        extras, left_out = self._extras()
        return _attention([], [*bundle_extras.listed(extras), *left_out])

    def apply(self, progress: Progress | None = None, only: Collection[str] | None = None) -> Plan:
        with self._store.snapshot():  # so that all of it is of one moment
            memories = [m for m in self._memories() if only is None or m.id in only]
            bundle = Bundle(self._projects(), self._tombstones(), list(map(self._whole, memories)))
        plan, earlier = self._plan_for(memories), self._replaced()
        if only is None:
            bundle.extras, bundle.left_out = self._extras()
            plan.attention = _attention(bundle.extras, bundle.left_out)
        elif earlier.extras or any(each.id not in only for each in earlier.memories):
            raise InvalidInput(f"{self._path} has other memories too. Name a new file for these.")
        else:  # a part tells nothing of the other projects
            plan.attention = self.left_out_of_a_part()
            scope_refs = {memory.scope_ref for memory in memories}
            owners, keys = {p.owner for p in scope_refs}, {p.key for p in scope_refs}
            bundle.projects = [each for each in bundle.projects if each.id in owners]
            bundle.tombstones = [each for each in bundle.tombstones if each.place in keys]
        files.write_atomically(self._path, bundle.encoded())
        return plan

    def _extras(self) -> tuple[list[Extra], list[str]]:
        """Return what a whole bundle has beside memories, and what even that leaves out."""
        store = self._store
        extras: list[Extra] = [*bundle_extras.guards(store), *bundle_extras.waiting(store)]
        trashed = sum(store.records.counts(State.TRASHED).values())
        left_out = [f"{counted(trashed, 'memory', 'memories')} in the trash"] * bool(trashed)
        try:
            extras += bundle_extras.sources(store)
            with_transcripts = set(self._with_transcripts())
            extras += bundle_extras.conversations(store, with_transcripts)
            if count := sum(c.id in with_transcripts for c in store.archive().conversations.all()):
                left_out.append(f"{counted(count, 'conversation')} that the agents still have")
        except (StoreUnavailable, sqlite3.Error) as error:
            left_out.append(f"documents and conversations ({describe(error).rstrip('.')})")
        left_out += ["turns that know of an excluded project"] * store.projects.has_exclusions()
        return extras, [*left_out, "earlier texts", "settings", "keys and remotes"]

    def _plan_for(self, memories: list[Memory]) -> Plan:
        earlier = {each.id: each.content for each in self._replaced().memories}
        items = []
        for memory in memories:
            same = earlier.get(memory.id) == memory.content
            known = ItemStatus.UNCHANGED if same else ItemStatus.UPDATE
            status = known if memory.id in earlier else ItemStatus.NEW
            items.append(Item(memory.name, status, self._path, memory=memory))
        gone = earlier.keys() - {memory.id for memory in memories}
        items += (Item(earlier[id_].name, ItemStatus.FORGOTTEN, self._path) for id_ in sorted(gone))
        return Plan("bundle", [FolderPlan(None, items)])

    def _replaced(self) -> Bundle:
        """Read the bundle to be overwritten. Raise if it is none, or has memories unknown here."""
        if not os.path.lexists(self._path) or (
            self._path.is_file() and not self._path.stat().st_size
        ):
            return Bundle()
        try:
            bundle = read_bundle(self._path)
        except InvalidInput:
            raise InvalidInput(f"{self._path} exists and is no bundle. Name a new file.") from None
        known = (
            self._store.records.get(each.id) or self._store.tombstones.knows(each.id)
            for each in bundle.memories
        )
        if not all(known):
            raise InvalidInput(f"{self._path} has memories that this home lacks. Name a new file.")
        return bundle

    def _memories(self) -> list[Memory]:
        kept = (r for state in KEPT for r in self._store.records.ranked(None, state=state))
        return [record.memory for record in sorted(kept, key=lambda record: record.number)]

    def _whole(self, memory: Memory) -> BundledMemory:
        history = [revision_hash(r.content) for r in self._store.records.history(memory.id)]
        fields = memory._asdict() | {"place": memory.scope_ref.key, "history": history}
        return BundledMemory.model_validate(fields)

    def _projects(self) -> list[BundledProject]:
        return [
            BundledProject(
                id=project.id,
                name=project.name,
                aliases=self._store.projects.portable_aliases(project.id),
                bound_to=project.bound_to or None,
                excluded=bool(project.excluded),
            )
            for project in self._store.projects.all()
        ]

    def _tombstones(self) -> list[BundledTombstone]:
        stones = sorted(self._store.tombstones.all(), key=lambda stone: stone[2:])
        return [
            BundledTombstone.model_validate(
                {"id": id_, "place": scope_ref.key, "hashes": {s.hash: s.kind for s in some}}
            )
            for (id_, scope_ref), some in itertools.groupby(
                stones, key=lambda s: (s.memory_id, s.scope_ref)
            )
        ]


def _attention(extras: list[Extra], left_out: list[str]) -> list[Attention]:
    also = bundle_extras.summary(bundle_extras.listed(extras), "Also in the bundle")
    return also + bundle_extras.summary(left_out, "Left out", "left_out")
