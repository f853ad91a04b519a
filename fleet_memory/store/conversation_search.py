"""The queries that rank conversations, among those that a `ConversationQuery` admits."""

from __future__ import annotations

import json
from collections.abc import Collection, Sequence

from fleet_memory.core import words
from fleet_memory.core.archive_records import ConversationEntry
from fleet_memory.store.conversations import ConversationQuery, sql_condition
from fleet_memory.store.database import Database, until

_MOST_POSTINGS = 3_000
"""A term is counted in so many of the latest messages at most, which bounds a search's time."""


class ConversationSearch:
    def __init__(self, archive: Database, query: ConversationQuery) -> None:
        self._db, self._query = archive, query
        self._condition, self._values = sql_condition(query, "at")

    def spans(self) -> dict[str, tuple[float, float]]:
        """Return when each conversation began and was last active."""
        condition, values = sql_condition(
            self._query._replace(since=0, until=float("inf")), "updated"
        )
        query = f"SELECT id, started, updated FROM conversations WHERE {condition} "
        query += "AND updated >= ? AND started <= ?"
        rows = self._db.execute(query, (*values, self._query.since, self._query.until))
        return {id_: (started, updated) for id_, started, updated in rows}

    def last_message(self) -> int:
        query = "SELECT number FROM entries WHERE role != 'tool' ORDER BY number DESC LIMIT 1"
        return int(self._db.one(query) or 0)

    def matches(self, terms: Sequence[str], most: int, deadline: float) -> dict[int, float]:
        """Return the best messages' BM25 scores by number. Raise TimeoutError at `deadline`."""
        query = (
            "SELECT number, -bm25(entries_words) AS score FROM entries_words "
            "CROSS JOIN entries ON number = entries_words.rowid "
            "CROSS JOIN conversations ON id = conversation "
            f"WHERE entries_words MATCH ? AND {self._condition} ORDER BY score DESC LIMIT ?"
        )
        with until(self._db.connection, deadline):
            values = (words.match_any(terms), *self._values, most)
            return dict(self._db.execute(query, values)) if terms else {}

    def counts(self, term: str, deadline: float) -> dict[str, int]:
        """Return how many messages have the term, in each conversation of the archive."""
        query = (
            "SELECT conversation, count(*) FROM entries WHERE number IN (SELECT rowid FROM "
            "entries_words WHERE entries_words MATCH ? ORDER BY rowid DESC LIMIT ?) GROUP BY 1"
        )
        with until(self._db.connection, deadline):
            return dict(self._db.execute(query, (words.match_any([term]), _MOST_POSTINGS)))

    def lengths(self, conversation_ids: Collection[str]) -> dict[str, int]:
        """Return each conversation's number of entries."""
        query = "SELECT conversation, count(*) FROM entries "
        query += "WHERE conversation IN (SELECT value FROM json_each(?)) GROUP BY 1"
        return dict(self._db.execute(query, (json.dumps(list(conversation_ids)),)))

    def openings(self, conversation_ids: Collection[str]) -> list[int]:
        """Return the number of each conversation's first prompt."""
        query = "SELECT min(number) FROM entries WHERE conversation = ? AND role = 'user'"
        return list(filter(None, (self._db.one(query, (each,)) for each in conversation_ids)))

    def messages(self, numbers: Collection[int]) -> dict[int, tuple[str, ConversationEntry]]:
        """Return those of the messages that the query admits, each after its conversation's id."""
        query = (
            "SELECT number, conversation, position, role, at, text FROM entries CROSS JOIN "
            "conversations ON id = conversation "
            f"WHERE number IN (SELECT value FROM json_each(?)) AND {self._condition}"
        )
        rows = self._db.execute(query, (json.dumps(list(numbers)), *self._values))
        return {number: (id_, ConversationEntry(*entry)) for number, id_, *entry in rows}
