"""Reading memories and their revisions from `state.db`."""

import json
from collections.abc import Iterator, Sequence
from typing import Literal

from fleet_memory.core import fields
from fleet_memory.core.findings import CAUSE
from fleet_memory.core.memory import (
    SUBAGENT_MARK,
    SUPERSEDES,
    Author,
    Content,
    Link,
    Memory,
    ScopeRef,
)
from fleet_memory.core.names import name_key
from fleet_memory.core.properties import values_of
from fleet_memory.core.records import FORGOTTEN, KEPT, Record, Revision, State
from fleet_memory.core.text import storable
from fleet_memory.store.database import Repository, marks
from fleet_memory.store.record_rows import (
    CONTENT,
    NEWEST_SUCCESSOR,
    RECORD,
    STEPS,
    author_from,
    record_from,
)

_MERGES_IN_A_ROW = 10
_REVISION = f"SELECT sequence, memory_id, number, action, at, author, {CONTENT}, id"
# What was forgotten before this device joined has no row in `memories`.
_STATE = """SELECT coalesce((SELECT state FROM memories WHERE id = ?1),
    (SELECT state FROM synced WHERE memory_id = ?1))"""
_NAMED = """?1 IS NULL OR m.agents = '[]'
    OR EXISTS (SELECT 1 FROM json_each(m.agents) a, json_each(?1) n"""
OFFERED = f"({_NAMED} WHERE a.value = n.value))"
"""`Principal.is_offered`, for the names in the first parameter."""
_MARK = f"'{SUBAGENT_MARK}'"
_VISIBLE = f"({_NAMED} WHERE instr(a.value || {_MARK}, n.value || {_MARK}) = 1))"
_WITH_VALIDITY = """SELECT sequence FROM revisions
    WHERE properties GLOB '*valid_until*' OR properties GLOB '*only_[io]n_*'"""
"""Its condition is that of an index, word for word."""
Names = Sequence[str] | None
"""A principal's `names`. With None, no memory is left out."""


class Records(Repository):
    def get(self, memory_id: str) -> Record | None:
        return next(self._select("m.id = ?", (memory_id,)), None)

    def numbered(self, number: int) -> Record | None:
        return next(self._select("m.number = ?", (number,)), None)

    def all_numbered(self, numbers: Sequence[int]) -> list[Record]:
        condition = "m.number IN (SELECT value FROM json_each(?))"
        return list(self._select(condition, (json.dumps(numbers),)))

    def at_path(self, path: str) -> Record | None:
        condition = f"m.path = ? AND +m.state IN ({marks(KEPT)})"
        return next(self._select(condition, (path, *KEPT)), None)

    def named(
        self, name: str, scope_ref: ScopeRef, states: Sequence[State] = KEPT
    ) -> Record | None:
        """Return the memory with this name in a scope; the latest if the trash holds several."""
        condition = f"m.name_key = ? AND m.place = ? AND +m.state IN ({marks(states)})"
        values = (name_key(name), scope_ref.key, *states)
        return next(self._select(f"{condition} ORDER BY +m.head DESC", values), None)

    def ranked(
        self,
        scope_refs: Sequence[ScopeRef] | None,
        names: Names = None,
        limit: int = -1,
        state: State = State.LIVE,
    ) -> list[Record]:
        """Return memories pinned first, then latest changed. `scope_refs=None` means all scopes."""
        order = "ORDER BY m.pinned DESC, m.updated DESC LIMIT ?2"
        condition, values = f"{_VISIBLE} AND m.state = ?3", (_as_json(names), limit, state)
        if scope_refs is None:
            return list(self._select(f"{condition} {order}", values))
        found: list[Record] = []
        for scope_ref in scope_refs:
            found += self._select(f"{condition} AND m.place = ?4 {order}", (*values, scope_ref.key))
        found.sort(key=lambda record: (record.memory.pinned, record.memory.updated), reverse=True)
        return found if limit < 0 else found[:limit]

    def matching(
        self, pattern: str, scope_refs: Sequence[ScopeRef], limit: int, state: State = State.LIVE
    ) -> list[Record]:
        """Return the memories whose names match a `*` and `?` pattern, sorted by name."""
        keys = [scope_ref.key for scope_ref in scope_refs]
        glob = name_key(storable(pattern)[:500]).replace("[", "[[]")
        condition = f"m.name_key GLOB ? AND +m.place IN ({marks(keys)}) AND +m.state = ? "
        condition += "ORDER BY m.name_key LIMIT ?"
        return list(self._select(condition, (glob, *keys, state, limit)))

    def count(self, scope_refs: Sequence[ScopeRef], names: Names = None, most: int = -1) -> int:
        """Count the live memories visible to `agent`, stopping at `most` in each scope."""
        query = "SELECT count(*) FROM (SELECT 1 FROM memories m "
        query += f"WHERE {_VISIBLE} AND state = ?2 AND place = ?3 LIMIT ?4)"
        viewer = _as_json(names)
        return sum(self._db.one(query, (viewer, State.LIVE, each.key, most)) for each in scope_refs)

    def unavailable(self, names: Names) -> set[int]:
        """The numbers of the memories that are indexed, but withheld or not offered to `names`."""
        unusual = "(m.state IN ('withheld', 'missing') OR m.agents != '[]')"
        query = "SELECT number FROM memories m INDEXED BY memories_unusual "
        query += f"WHERE {unusual} AND NOT (+state = ?2 AND {OFFERED})"
        return set(self._db.column(query, (_as_json(names), State.LIVE)))

    def subagents(self) -> list[tuple[ScopeRef, str]]:
        """Return the scope and `Subagent.audience` of each subagent that has its own notes."""
        query = "SELECT DISTINCT place, value FROM memories m, json_each(m.agents) "
        query += "WHERE state = ? AND agents != '[]' AND instr(value, ?)"
        rows = self._db.execute(query, (State.LIVE, SUBAGENT_MARK))
        return [(ScopeRef.from_key(scope_ref), audience) for scope_ref, audience in rows]

    def counts(self, state: State = State.LIVE) -> dict[ScopeRef, int]:
        query = "SELECT place, count(*) FROM memories WHERE state = ? GROUP BY place"
        return {ScopeRef.from_key(key): count for key, count in self._db.execute(query, (state,))}

    def latest_changes(self) -> dict[ScopeRef, int]:
        """Return the sequence number of each scope's latest revision."""
        rows = self._db.execute("SELECT place, max(head) FROM memories GROUP BY place")
        return {ScopeRef.from_key(key): head for key, head in rows}

    def may_name_code(self, scope_ref: ScopeRef) -> bool:
        """Return whether any memory of a scope has a slash, a backtick or a folder."""
        query = "SELECT 1 FROM memories m JOIN revisions r ON sequence = head "
        query += "WHERE state = 'live' AND place = ? AND (r.description || body GLOB '*[/`]*' "
        query += "OR instr(properties, 'only_in_folder')) LIMIT 1"
        return bool(self._db.one(query, (scope_ref.key,)))

    def trashed_before(self, moment: float) -> list[Record]:
        return list(self._select("m.state = ? AND m.updated < ?", (State.TRASHED, moment)))

    def changed_since(self, sequence: int, limit: int) -> list[Record]:
        return list(self._select("m.head > ? ORDER BY m.head LIMIT ?", (sequence, limit)))

    def last_sequence(self) -> int:
        return int(self._db.one("SELECT max(sequence) FROM revisions") or 0)

    def sequence_at(self, moment: float) -> int:
        """Return the sequence number of the last revision that was made by then."""
        query = "SELECT sequence FROM revisions WHERE at <= ? ORDER BY sequence DESC LIMIT 1"
        return int(self._db.one(query, (moment,)) or 0)

    def touched_since(self, sequence: int) -> list[str]:
        """Return the ids of the memories with later revisions, and of all that they superseded."""
        changed = "SELECT memory_id FROM revisions WHERE sequence > ?1"
        linked = "SELECT json_extract(value, '$[1]') FROM revisions, json_each(links) "
        linked += f"WHERE memory_id IN ({changed}) AND json_extract(value, '$[0]') = ?2"
        return self._db.column(f"{changed} UNION {linked}", (sequence, SUPERSEDES))

    def successor_of(self, memory_id: str) -> Record | None:
        """Return the newest of the memories that supersede this one."""
        query = f"SELECT (SELECT s.id FROM {NEWEST_SUCCESSOR}) FROM memories m WHERE id = ?"
        return self.get(self._db.one(query, (memory_id,)) or "")

    def taken_back(self, scope_refs: Sequence[ScopeRef], most: int) -> list[Record]:
        """Return the latest memories that are trashed or superseded, and the revised captures."""
        keys = [each.key for each in scope_refs]
        here = f"place IN ({marks(keys)})"
        ids = f"""SELECT id FROM memories WHERE state = 'trashed' AND {here}
            UNION SELECT target FROM links INDEXED BY links_superseding
                WHERE relation = 'supersedes'
            UNION SELECT id FROM memories INDEXED BY memories_captured
                WHERE source = 'captured' AND state = 'live' AND updated != created"""
        condition = f"m.id IN ({ids}) AND +m.{here} ORDER BY +m.head DESC LIMIT ?"
        return list(self._select(condition, (*keys, *keys, most)))

    def history(self, memory_id: str) -> list[Revision]:
        return self._revisions("memory_id = ? ORDER BY number", (memory_id,))

    def revision(self, memory_id: str, number: int) -> Revision | None:
        found = self._revisions("memory_id = ? AND number = ?", (memory_id, number))
        return found[0] if found else None

    def text_revision(self, memory: Memory) -> Revision:
        """Return the revision that gave a stored memory its present text."""
        query = f"SELECT {STEPS} FROM memories m JOIN revisions r ON sequence = head WHERE m.id = ?"
        saved = self._db.one(query, (memory.id,))
        number = min(json.loads(saved))[0] if saved.startswith("[") else 1
        return self._revisions("memory_id = ? AND number = ?", (memory.id, number))[0]

    def last_changer(self, memory: Memory) -> Author:
        """Return who made a memory's latest change. Its `author` wrote its text."""
        latest = self.latest_revisions(1, of=memory.id)
        return latest[0].author if latest else memory.author

    def link_names(self, *contents: Content | None) -> dict[str, str]:
        """Return, by id, the names of the memories that these link to."""
        found = {k.target: self.get(k.target) for each in contents if each for k in each.links}
        return {id_: (r and r.memory.name) or "(an erased memory)" for id_, r in found.items()}

    def revisions_since(self, sequence: int, limit: int) -> list[Revision]:
        return self._revisions("sequence > ? ORDER BY sequence LIMIT ?", (sequence, limit))

    def latest_revisions(
        self, limit: int, skip: int = 0, of: str = "", without: Sequence[ScopeRef] = ()
    ) -> list[Revision]:
        """Return the newest revisions of the memory with id `of`, or of all outside `without`."""
        if of:
            condition = "memory_id = ? ORDER BY number DESC LIMIT ?, ?"
            return self._revisions(condition, (of, skip, limit))
        keys = [scope_ref.key for scope_ref in without]
        outside = f"memory_id NOT IN (SELECT id FROM memories WHERE place IN ({marks(keys)}))"
        condition = f"{outside if keys else 1} ORDER BY sequence DESC LIMIT ?, ?"
        return self._revisions(condition, (*keys, skip, limit))

    def ids_in(self, scope_refs: Sequence[ScopeRef]) -> list[str]:
        keys = [scope_ref.key for scope_ref in scope_refs]
        return self._db.column(f"SELECT id FROM memories WHERE place IN ({marks(keys)})", keys)

    def created_in(self, sessions: Sequence[str]) -> list[str]:
        """Return the ids of the memories that these sessions created."""
        query = "SELECT memory_id FROM revisions WHERE number = 1 AND json_extract(author, '$[1]')"
        return self._db.column(f"{query} IN ({marks(sessions)})", sessions)

    def head_of(self, memory_id: str) -> int:
        """Return the sequence number of a memory's latest revision; 0 if it has none here."""
        return int(self._db.one("SELECT head FROM memories WHERE id = ?", (memory_id,)) or 0)

    def namesakes(self, memory_id: str) -> list[str]:
        """Return the ids of the others in its scope with its name, the latest changed first."""
        query = "SELECT o.id FROM memories m JOIN memories o USING (name_key, place) "
        query += f"WHERE m.id = ? AND o.id != m.id AND +o.state IN ({marks(KEPT)})"
        return self._db.column(f"{query} ORDER BY +o.updated DESC", (memory_id, *KEPT))

    def latest_named(self, name: str, most: int) -> list[Record]:
        """Return the live memories with this name in any scope, the most recently changed first."""
        condition = "m.name_key = ? AND +m.state = 'live' ORDER BY +m.updated DESC LIMIT ?"
        return list(self._select(condition, (name_key(name), most)))

    def learned(
        self, origin: str, scope_refs: Sequence[ScopeRef], states: Sequence[State] = (State.LIVE,)
    ) -> list[Record]:
        """Return the learned memories of these scopes whose origin begins so."""
        keys = [each.key for each in scope_refs]
        condition = f"m.origin GLOB 'learned:*' AND m.place IN ({marks(keys)}) "
        condition += f"AND instr(m.origin, ?) = 1 AND +m.state IN ({marks(states)})"
        return list(self._select(condition, [*keys, origin, *states]))

    def team_lessons(self, cause: str, scope_refs: Sequence[ScopeRef]) -> list[Record]:
        """Return the live lessons for a failure's cause that teams have in these scopes."""
        if not (keys := [each.key for each in scope_refs if each.team]):
            return []
        condition = f"m.state = 'live' AND m.place IN ({marks(keys)}) AND instr(r.properties, ?)"
        found = self._select(condition, [*keys, cause])
        return [each for each in found if cause in values_of(each.memory.properties, CAUSE)]

    def with_validity(self, scope_refs: Sequence[ScopeRef] | None) -> list[Record]:
        """Return the live memories that hold only for a time, a branch or a folder."""
        keys = None if scope_refs is None else json.dumps([each.key for each in scope_refs])
        condition = f"m.head IN ({_WITH_VALIDITY}) AND +m.state = 'live' "
        condition += "AND (?1 IS NULL OR m.place IN (SELECT value FROM json_each(?1)))"
        return [each for each in self._select(condition, (keys,)) if any(each.memory.validity)]

    def has_learned(self) -> bool:
        return bool(self._db.one("SELECT 1 FROM memories WHERE origin GLOB 'learned:*'"))

    def limited(self) -> list[Record]:
        """Return the memories that only some agents may see, those in the trash included."""
        return list(self._select("m.agents != '[]' AND m.state != 'purged'", ()))

    def earlier_name_keys(self) -> set[str]:
        """Return the keys of the names that lead to a memory since a rename or a merge."""
        query = "SELECT name_key FROM merges JOIN memories ON id = absorbed UNION SELECT f.name_key"
        query += " FROM former_names f JOIN memories ON id = memory_id WHERE state = 'live'"
        return set(self._db.column(query))

    def revision_numbers(self, memory_id: str) -> dict[str, int]:
        """Return the number of each of a memory's revisions, by the revision's id."""
        query = "SELECT id, number FROM revisions WHERE memory_id = ?"
        return dict(self._db.execute(query, (memory_id,)))

    def has_revision(self, revision_id: str) -> bool:
        return bool(self._db.one("SELECT 1 FROM revisions WHERE id = ?", (revision_id,)))

    def was_ever_forgotten(self, memory_id: str) -> bool:
        query = "SELECT 1 FROM revisions WHERE memory_id = ? AND action = 'forget'"
        return bool(self._db.one(query, (memory_id,)))

    def unused_fields(self, memory_id: str) -> list[str]:
        """Return the `LATER_FIELDS` that no revision of a memory has set."""
        query = "SELECT 1 FROM revisions WHERE memory_id = ? AND {} != ?"
        blank = dict(zip(Content._fields, fields.to_row(Content("", "", "")), strict=True))
        later = ((name, query.format(name)) for name in fields.LATER_FIELDS)
        return [name for name, sql in later if not self._db.one(sql, (memory_id, blank[name]))]

    def survivor_of(self, memory_id: str) -> str:
        """Return the id of the memory that this one was merged into, if it was."""
        return self._db.one("SELECT survivor FROM merges WHERE absorbed = ?", (memory_id,)) or ""

    def merged_into(self, memory_id: str) -> list[tuple[int, str]]:
        """Return the trashed memories that this one absorbed, each after the revision that did."""
        query = "SELECT revision, absorbed FROM merges JOIN memories ON id = absorbed "
        query += "WHERE survivor = ? AND state = 'trashed'"
        return self._db.execute(query, (memory_id,)).fetchall()

    def moved_out_of_reach(self) -> list[str]:
        """Return the names of the user's trashed memories that live on as one this device lacks."""
        return self._db.column(
            "SELECT r.name FROM merges CROSS JOIN memories m ON m.id = absorbed "
            "JOIN revisions r ON r.sequence = m.head "
            "WHERE m.state = 'trashed' AND m.place NOT LIKE 'team:%' "
            "AND NOT EXISTS (SELECT 1 FROM memories WHERE id = survivor) "
            "AND NOT EXISTS (SELECT 1 FROM synced WHERE memory_id = survivor) ORDER BY r.name"
        )

    def overwrite(
        self, content: Content, key: Literal["memory_id", "sequence"], value: object
    ) -> None:
        """Replace the content of past revisions, to erase or mask it."""
        columns = ", ".join(f"{name} = ?" for name in Content._fields)
        query = f"UPDATE revisions SET {columns} WHERE {key} = ?"
        self._db.execute(query, (*fields.to_row(content), value))

    def note_outdated(self, memory_id: str, content: Content) -> None:
        """Take another store's word that an edit outdated this text's description."""
        record = self.get(memory_id)
        is_the_same = record and record.memory.content.claim_hash == content.claim_hash
        if record and is_the_same and not record.memory.gist:
            self._db.write("UPDATE revisions SET outdated = 1 WHERE sequence = ?", (record.head,))

    def record_merge(self, absorbed: str, survivor: str, revision: int = 0) -> None:
        self._db.execute("REPLACE INTO merges VALUES (?, ?, ?)", (absorbed, survivor, revision))

    def links_to(self, memory_id: str, names: Sequence[str], most: int) -> list[tuple[str, str]]:
        """Return the relation and source of each link to a memory, and mention of these names."""
        query = (
            "SELECT relation, source FROM links WHERE target IN "
            "(SELECT ?1 UNION SELECT 'name:' || value FROM json_each(?2) "
            "UNION SELECT absorbed FROM merges WHERE survivor = ?1) LIMIT ?3"
        )
        return self._db.execute(query, (memory_id, json.dumps(names), most)).fetchall()

    def former_name_keys(self, memory_id: str) -> list[str]:
        query = "SELECT name_key FROM former_names WHERE memory_id = ?"
        return self._db.column(query, (memory_id,))

    def _select(self, condition: str, values: Sequence[object]) -> Iterator[Record]:
        rows = self._db.execute(f"{RECORD} WHERE {condition}", values).fetchall()
        for each in map(record_from, rows):
            memory = each.memory
            yield each._replace(memory=self.without_dead_links(memory)) if memory.links else each

    def without_dead_links(self, memory: Memory) -> Memory:
        """Return the memory with links to forgotten ones dropped, or redirected if merged.

        This is done on reading, so forgetting a memory needs no revision of those that link to it.
        """
        followed = (Link(kind, self._successor(id_)) for kind, id_ in memory.links)
        links = (link for link in followed if link.target not in ("", memory.id))
        return memory._replace(links=tuple(dict.fromkeys(links)))

    def links_to_trashed(self, record: Record) -> list[Link]:
        """Return the record's links to trashed memories, which come back on a restore."""
        saved = self._db.one("SELECT links FROM revisions WHERE sequence = ?", (record.head,))
        links = map(Link._make, json.loads(saved))
        trashed = (each for each in links if self._db.one(_STATE, (each.target,)) == State.TRASHED)
        return [link for link in trashed if not self._successor(link.target)]

    def formerly_named(self, name: str, scope_refs: Sequence[ScopeRef]) -> list[Record]:
        """Return the live memories that once had this name, the nearest first."""
        ids = "SELECT memory_id FROM former_names WHERE name_key = ?"
        found = self._select(f"m.id IN ({ids}) AND +m.state = ?", (name_key(name), State.LIVE))
        near = (record for record in found if record.memory.scope_ref in scope_refs)
        return sorted(near, key=lambda record: scope_refs.index(record.memory.scope_ref))

    def _successor(self, memory_id: str) -> str:
        """Return the id to link to: this one or, if forgotten, its merge survivor's or ""."""
        for _ in range(_MERGES_IN_A_ROW):
            if self._db.one(_STATE, (memory_id,)) not in FORGOTTEN:
                return memory_id
            memory_id = self.survivor_of(memory_id)
        return ""

    def _revisions(self, condition: str, values: Sequence[object]) -> list[Revision]:
        rows = self._db.execute(f"{_REVISION} FROM revisions r WHERE {condition}", values)
        return [
            Revision(
                sequence, memory_id, number, action, at, author_from(by), fields.from_row(row), id_
            )
            for sequence, memory_id, number, action, at, by, *row, id_ in rows
        ]


def _as_json(names: Names) -> object:
    return names and json.dumps(names)
