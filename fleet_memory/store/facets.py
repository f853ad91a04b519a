"""Paging through the owner's memories and counting them by facet, without reading them all."""

import json
from collections.abc import Collection, Mapping
from typing import Any

from fleet_memory.core.memory import Scope, ScopeRef
from fleet_memory.core.records import Facet, Record, State
from fleet_memory.store.store import Store

_LINKING_TO = """m.id IN (SELECT source FROM links WHERE target IN
    (SELECT 'name:' || :link UNION SELECT id FROM memories WHERE name_key = :link))"""
_TESTS = {
    Facet.SCOPE: "m.place BETWEEN :scope || ':' AND :scope || ';'",
    Facet.PROJECT: "m.place = :project",
    Facet.TYPE: "m.type = :type",
    Facet.TAG: "m.id IN (SELECT memory_id FROM tags WHERE tag = :tag)",
    Facet.AGENT: "m.author = :agent",
    Facet.SOURCE: "m.source = :source",
    Facet.LINK: _LINKING_TO,
}
_COLUMNS = {Facet.TYPE: "type", Facet.AGENT: "author", Facet.SOURCE: "source"}


class Selection:
    """The memories in one state that have the wanted value of each facet."""

    def __init__(
        self,
        store: Store,
        wanted: Mapping[Facet, str],
        state: State = State.LIVE,
        among: Collection[str] | None = None,
    ) -> None:
        """Select the matching memories, only `among` these ids (such as search hits) if given."""
        self._store = store
        self._values = {str(facet): value for facet, value in wanted.items()} | {"state": state}
        # With a few ids to start from, the index of states would only be a detour.
        has_ids = among is not None or Facet.LINK in wanted
        tests = [f"{'+' * has_ids}m.state = :state", *(_TESTS[facet] for facet in wanted)]
        if among is not None:
            tests.append("m.id IN (SELECT value FROM json_each(:among))")
            self._values["among"] = json.dumps(list(among))
        self._condition = " AND ".join(tests)

    def count(self) -> int:
        return int(self._rows("SELECT count(*) FROM memories m WHERE {}")[0][0])

    def fingerprint(self) -> str:
        """Return a value that changes when a memory enters or leaves it."""
        query = "SELECT count(*), total(number), total(number * number) FROM memories m WHERE {}"
        return "-".join(str(int(each)) for each in self._rows(query)[0])

    def ids(self) -> set[str]:
        return {id_ for (id_,) in self._rows("SELECT id FROM memories m WHERE {}")}

    def page(self, start: int, size: int) -> list[Record]:
        """Return `size` records from offset `start`: pinned first, then latest changed."""
        order = "ORDER BY m.pinned DESC, m.updated DESC, m.number DESC"
        rows = self._rows(f"SELECT number FROM memories m WHERE {{}} {order} LIMIT {start}, {size}")
        return list(filter(None, (self._store.records.numbered(number) for (number,) in rows)))

    def scope_refs(self) -> list[ScopeRef]:
        rows = self._rows("SELECT DISTINCT place FROM memories m WHERE {}")
        return [ScopeRef.from_key(key) for (key,) in rows]

    def groups(self, facet: Facet) -> dict[str, int]:
        """Return the number of memories for each value of a facet, the largest first."""
        counts: dict[str, int] = {}
        for value, count in self._link_counts() if facet is Facet.LINK else self._counts(facet):
            counts[value] = counts.get(value, 0) + count
        return dict(sorted(counts.items(), key=lambda group: (-group[1], group[0])))

    def _counts(self, facet: Facet) -> list[tuple[Any, ...]]:
        if facet is Facet.TAG:
            tagged = "tags CROSS JOIN memories m ON m.id = memory_id"
            return self._rows(f"SELECT tag, count(*) FROM {tagged} WHERE {{}} GROUP BY tag")
        # In the order of the index, so that SQLite need not sort.
        columns = "place, type, author, source"
        query = f"SELECT {columns}, count(*) FROM memories m WHERE {{}} GROUP BY {columns}"
        rows = self._rows(query)
        if facet is Facet.SCOPE:
            return [(ScopeRef.from_key(row[0]).scope, row[-1]) for row in rows]
        if facet is Facet.PROJECT:
            return [(row[0], row[-1]) for row in rows if not row[0].startswith(Scope.USER)]
        position = columns.split(", ").index(_COLUMNS[facet])
        return [(row[position], row[-1]) for row in rows]

    def _link_counts(self) -> list[tuple[Any, ...]]:
        return self._rows(
            "SELECT coalesce(t.name_key, substr(target, 6)) AS name, count(DISTINCT m.id) "
            "FROM links CROSS JOIN memories m ON m.id = links.source "
            "LEFT JOIN memories t ON t.id = target "
            "WHERE {} AND (t.state = 'live' OR target LIKE 'name:%') GROUP BY name"
        )

    def _rows(self, query: str) -> list[tuple[Any, ...]]:
        sql = query.format(self._condition)
        return self._store.db.connection.execute(sql, self._values).fetchall()


def name_for_key(store: Store, key: str) -> str:
    """Return the name of the live memory with this name key, or the key if there is none."""
    query = "SELECT name FROM memories m JOIN revisions ON sequence = head "
    return store.db.one(f"{query} WHERE name_key = ? AND +state = ?", (key, State.LIVE)) or key
