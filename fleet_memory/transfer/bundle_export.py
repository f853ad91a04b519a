"""Writing a bundle. It holds no text from the trash or from earlier revisions."""

import itertools
import os
import sqlite3
from collections.abc import Callable, Collection
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from fleet_memory.core.errors import Attention, InvalidInput, StoreUnavailable, describe
from fleet_memory.core.memory import Memory
from fleet_memory.core.records import KEPT, State
from fleet_memory.core.text import counted
from fleet_memory.platform import files
from fleet_memory.store.store import Store
from fleet_memory.transfer import bundle_extras, bundle_format
from fleet_memory.transfer.plan import FolderPlan, Item, ItemStatus, Plan, Progress


class BundleExport:
    def __init__(
        self, store: Store, path: Path, with_transcripts: Callable[[], Collection[str]]
    ) -> None:
        """`with_transcripts` returns the ids of conversations that an agent has a copy of."""
        self._store, self._with_transcripts = store, with_transcripts
        self._path = Path(os.path.realpath(path))

    def plan(self) -> Plan:
        extras, left_out = self._extras()
        return replace(self._plan_for(self._memories()), attention=_attention(extras, left_out))

    def left_out_of_a_part(self) -> list[Attention]:
        """Return what a bundle of some memories lacks, beside the other memories."""
        extras, left_out = self._extras()
        return _attention([], [*bundle_extras.tally(extras), *left_out])

    def apply(self, progress: Progress | None = None, only: Collection[str] | None = None) -> Plan:
        with self._store.snapshot():  # so that all of it is of one moment
            memories = [m for m in self._memories() if only is None or m.id in only]
            bundle = bundle_format.Bundle(
                self._projects(), self._tombstones(), list(map(self._whole, memories))
            )
        plan, earlier = self._plan_for(memories), self._bundle_to_replace()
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
        files.write_atomically(self._path, bundle.to_bytes(), is_secret=True)
        return plan

    def _extras(self) -> tuple[list[bundle_format.Extra], list[str]]:
        """Return what a whole bundle has beside memories, and what even that leaves out."""
        store = self._store
        extras: list[bundle_format.Extra] = [
            *bundle_extras.guards(store),
            *bundle_extras.proposals(store),
        ]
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
        earlier = {each.id: each.content for each in self._bundle_to_replace().memories}
        items = []
        for memory in memories:
            same = earlier.get(memory.id) == memory.content
            known = ItemStatus.UNCHANGED if same else ItemStatus.UPDATE
            status = known if memory.id in earlier else ItemStatus.NEW
            items.append(Item(memory.name, status, self._path, memory=memory))
        gone = earlier.keys() - {memory.id for memory in memories}
        items += (Item(earlier[id_].name, ItemStatus.FORGOTTEN, self._path) for id_ in sorted(gone))
        return Plan("bundle", [FolderPlan(None, items)])

    def _bundle_to_replace(self) -> bundle_format.Bundle:
        """Read the bundle to be overwritten. Raise if it is none, or has memories unknown here."""
        path, store = self._path, self._store
        if not os.path.lexists(path) or (path.is_file() and not path.stat().st_size):
            return bundle_format.Bundle()
        try:
            bundle = bundle_format.read_bundle(path)
        except InvalidInput:
            raise InvalidInput(f"{path} exists and is no bundle. Name a new file.") from None
        ids = (each.id for each in bundle.memories)
        if not all(store.records.get(id_) or store.tombstones.knows(id_) for id_ in ids):
            raise InvalidInput(f"{path} has memories that this home lacks. Name a new file.")
        return bundle

    def _memories(self) -> list[Memory]:
        kept = (r for state in KEPT for r in self._store.records.ranked(None, state=state))
        return [record.memory for record in sorted(kept, key=lambda record: record.number)]

    def _whole(self, memory: Memory) -> bundle_format.BundledMemory:
        history = [
            bundle_format.revision_hash(r.content) for r in self._store.records.history(memory.id)
        ]
        fields = memory._asdict() | {"place": memory.scope_ref.key, "history": history}
        fields["cues"] = self._store.model_cues.to_share(memory.id)
        fields["outdated"] = bool(memory.gist)
        return bundle_format.BundledMemory.model_validate(fields)

    def _projects(self) -> list[bundle_format.BundledProject]:
        projects, bundled = self._store.projects, []
        for each in projects.all():
            fields = each._asdict() | {"aliases": projects.portable_aliases(each.id)}
            fields |= {"bound_to": each.bound_to or None, "excluded": bool(each.excluded)}
            bundled.append(bundle_format.BundledProject.model_validate(fields))
        return bundled

    def _tombstones(self) -> list[bundle_format.BundledTombstone]:
        stones, bundled = sorted(self._store.tombstones.all(), key=lambda stone: stone[2:]), []
        for (id_, scope), some in itertools.groupby(stones, attrgetter("memory_id", "scope_ref")):
            fields = {"id": id_, "place": scope.key, "hashes": {s.hash: s.kind for s in some}}
            bundled.append(bundle_format.BundledTombstone.model_validate(fields))
        return bundled


def _attention(extras: list[bundle_format.Extra], left_out: list[str]) -> list[Attention]:
    also = bundle_extras.summary(bundle_extras.tally(extras), "Also in the bundle")
    return also + bundle_extras.summary(left_out, "Left out", "left_out")
