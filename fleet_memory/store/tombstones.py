"""Permanent hashes of forgotten memories, so that their text is recognised and never returns."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fleet_memory.core.ids import digest, plain_hash
from fleet_memory.core.memory import Content, ScopeRef
from fleet_memory.core.records import State
from fleet_memory.store.database import Repository
from fleet_memory.store.ledger import SECTION_KEY

_COLUMNS = "hash, kind, memory_id, place"
_FACT = 12
"""The minimum length of a line that counts as a fact; a shorter one is markup."""


class Tombstone(NamedTuple):
    hash: str
    kind: str
    memory_id: str
    scope_ref: ScopeRef


class Tombstones(Repository):
    def add(
        self, memory_id: str, scope_ref: ScopeRef, origins: Iterable[str], texts: Iterable[Content]
    ) -> None:
        origins, texts = list(filter(None, origins)), list(texts)
        hashes = {digest(origin): "origin" for origin in origins}
        # Facts that share a file with others are easily regrouped, so each is known by itself.
        if any(SECTION_KEY.search(origin) for origin in origins):
            lines = (line for content in texts for line in content.body.split("\n"))
            hashes |= dict.fromkeys(_line_hashes(lines), "line")
        hashes |= {content.text_hash: "text" for content in texts}
        self.keep(Tombstone(hashed, kind, memory_id, scope_ref) for hashed, kind in hashes.items())

    def keep(self, tombstones: Iterable[Tombstone]) -> None:
        query = f"INSERT OR IGNORE INTO tombstones ({_COLUMNS}) VALUES (?, ?, ?, ?)"
        for stone in tombstones:
            self._db.execute(query, (*stone[:3], stone.scope_ref.key))

    def all(self) -> list[Tombstone]:
        rows = self._db.execute(f"SELECT {_COLUMNS} FROM tombstones ORDER BY memory_id, hash")
        return [Tombstone._make([*stone, ScopeRef.from_key(key)]) for *stone, key in rows]

    def of(self, memory_id: str) -> dict[str, str]:
        """Return a memory's tombstone hashes, each mapped to `origin`, `text` or `line`."""
        query = "SELECT hash, kind FROM tombstones WHERE memory_id = ? ORDER BY hash"
        return dict(self._db.execute(query, (memory_id,)))

    def knows(self, memory_id: str) -> bool:
        return bool(self._db.one("SELECT 1 FROM tombstones WHERE memory_id = ?", (memory_id,)))

    def carry_over(self, old: ScopeRef, new: ScopeRef) -> None:
        query = "INSERT OR IGNORE INTO tombstones SELECT hash, memory_id, ?, kind FROM tombstones"
        self._db.execute(f"{query} WHERE place = ?", (new.key, old.key))

    def lift(self, memory_id: str) -> None:
        self._db.execute("DELETE FROM tombstones WHERE memory_id = ?", (memory_id,))

    def cover(self, content: Content, scope_refs: Sequence[ScopeRef], origin: str = "") -> bool:
        """Return whether this text was forgotten in these scopes, or this origin anywhere.

        A text counts only where it was forgotten, since other scopes may have the same text.
        """
        return bool(self._owner([content.text_hash], scope_refs)) or self.knows_origin(origin)

    def knows_origin(self, origin: str) -> bool:
        return self._owner([digest(origin)], None) is not None

    def owner_of_text(self, content: Content, scope_refs: Sequence[ScopeRef]) -> str | None:
        return self._owner([content.text_hash], scope_refs)

    def find_similar(
        self, content: Content, scope_refs: Sequence[ScopeRef], origin: str, regroups: bool
    ) -> str | None:
        """Return the id of a forgotten memory with this origin or, for a section, its lines.

        If the source `regroups` its lines, one shared line is enough. Otherwise it takes most of
        the section's lines, or most of the forgotten memory's.
        """
        if owner := self._owner([digest(origin)], None):
            return owner
        if not SECTION_KEY.search(origin):
            return None
        if regroups:
            return self._owner(_line_hashes(content.body.split("\n")), scope_refs)
        lines = _line_hashes(fact_lines(content))
        owners = Counter(filter(None, (self._owner([line], scope_refs) for line in lines)))
        had = "SELECT count(DISTINCT hash) FROM tombstones WHERE memory_id = ? AND kind = 'line'"
        for owner, shared in owners.most_common():
            if shared > min(max(len(lines) / 2, 1), self._db.one(had, (owner,)) / 2):
                return owner
        return None

    def scope_ref_of(self, memory_id: str) -> ScopeRef:
        query = "SELECT place FROM tombstones WHERE memory_id = ?"
        return ScopeRef.from_key(self._db.one(query, (memory_id,)))

    def owners(self, hashed: str, scope_ref: ScopeRef) -> list[str]:
        query = "SELECT memory_id FROM tombstones WHERE hash = ? AND place = ?"
        return self._db.column(query, (hashed, scope_ref.key))

    def _owner(self, hashes: Iterable[str], scope_refs: Sequence[ScopeRef] | None) -> str | None:
        query = "SELECT memory_id, place FROM tombstones WHERE hash = ?"
        for hashed in hashes:
            for memory_id, scope_ref in self._db.execute(query, (hashed,)).fetchall():
                if scope_refs is None or ScopeRef.from_key(scope_ref) in scope_refs:
                    return str(memory_id)
        return None

    def purged_hashes(self) -> set[str]:
        query = "SELECT hash FROM tombstones t LEFT JOIN memories m ON t.memory_id = m.id"
        return set(self._db.column(f"{query} WHERE coalesce(m.state = ?, 1)", (State.PURGED,)))


def fact_lines(content: Content) -> set[str]:
    """Return the body's lines of fact, without the headings that similar sections all repeat."""
    lines = (line.strip() for line in content.body.split("\n"))
    return {line for line in lines if len(line) >= _FACT and not line.startswith("#")}


def _line_hashes(lines: Iterable[str]) -> list[str]:
    return [plain_hash(line) for line in lines if len(line.strip()) >= _FACT]
