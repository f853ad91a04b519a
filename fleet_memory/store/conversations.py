"""Conversations in the archive, and their entries."""

import json
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from fleet_memory.core import clock
from fleet_memory.core.ids import digest
from fleet_memory.store.archive import delete_rows, index_words
from fleet_memory.store.database import Database
from fleet_memory.store.exposures import Exposure

AUTOMATION = ("headless", "subagent")


class Conversation(NamedTuple):
    id: str
    agent: str
    project: str = ""
    folder: str = ""
    kinds: tuple[str, ...] = ()
    """Those of a session, and `delegated`, `read_only`, `older` or `asked` (to be summarised)."""
    parent: str = ""
    readings: tuple[Exposure, ...] = ()
    is_witnessed: bool = True
    """Whether `readings` are all that it read from outside."""
    title: str = ""
    started: float = 0.0
    updated: float = 0.0
    touched: float = 0.0
    """When its transcript last grew, by this machine's clock."""
    last_entry: int = 0
    summarised_entry: int = 0
    summarised: float = 0.0

    def to_json(self) -> dict[str, Any]:
        shown = {key: getattr(self, key) for key in ("id", "agent", "folder", "title", "kinds")}
        return shown | {"started": clock.iso(self.started), "updated": clock.iso(self.updated)}


class Entry(NamedTuple):
    position: int
    role: str
    """`user`, `assistant` or `tool`."""
    at: float
    text: str

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"at": clock.iso(self.at)}


class Conversations:
    def __init__(self, archive: Database) -> None:
        self.db = archive

    def get(self, conversation_id: str) -> Conversation | None:
        return next(iter(self.where("id = ?", (conversation_id,))), None)

    def where(self, condition: str, values: Sequence[object] = ()) -> list[Conversation]:
        rows = self.db.execute(f"SELECT * FROM conversations WHERE {condition}", values)
        return [
            each._replace(
                kinds=tuple(json.loads(row[4])), readings=tuple(map(tuple, json.loads(row[6])))
            )
            for row in rows.fetchall()
            for each in [Conversation._make(row)]
        ]

    def readings_of(self, conversation: Conversation) -> list[Exposure]:
        """Return what it read from outside, with what its subagents read for their reports."""
        pending, seen, readings = list(conversation.readings), {conversation.id}, []
        for kind, name in pending:
            author = self.get(name) if kind == "subagent" and name else None
            if author is None or not author.is_witnessed:
                readings.append((kind, "" if kind == "subagent" else name))
            elif author.id not in seen:
                seen.add(author.id)
                pending += author.readings
        return readings

    def put(self, conversation: Conversation) -> None:
        row = list(conversation)
        row[4], row[6] = json.dumps(conversation.kinds), json.dumps(conversation.readings)
        self.db.execute(f"REPLACE INTO conversations VALUES ({', '.join('?' * len(row))})", row)

    def add(self, conversation_id: str, entry: Entry, identity: str) -> int:
        """Gives its number, or 0 if it was here before: what is gone or inherited stays out."""
        if not self.note_as_seen(identity):
            return 0
        query = "INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?)"
        number = self.db.execute(query, (conversation_id, *entry)).lastrowid or 0
        if entry.role != "tool":
            index_words(self.db, "entries", number, entry.text)
        return number

    def note_as_seen(self, identity: str) -> bool:
        hashed = int(digest(identity)[:15], 16)
        return bool(
            self.db.execute("INSERT OR IGNORE INTO seen_entries VALUES (?)", (hashed,)).rowcount
        )

    def before(self, conversation_id: str, position: int, most: int, after: int = 0) -> list[Entry]:
        """The latest first. `after` is an entry's number."""
        rows = self.db.execute(
            "SELECT position, role, at, text FROM entries "
            "WHERE conversation = ? AND position < ? AND +number > ? "
            "ORDER BY position DESC LIMIT ?",
            (conversation_id, position, after, most),
        )
        return list(map(Entry._make, rows))

    def position_after(self, conversation_id: str, moment: float) -> int | None:
        """That of the first prompt after a moment, if there is one."""
        position: int | None = self.db.one(
            "SELECT min(position) FROM entries WHERE conversation = ? AND role = 'user' AND at > ?",
            (conversation_id, moment),
        )
        return position

    def delete(self, conversation_ids: Collection[str]) -> None:
        for conversation_id in conversation_ids:
            delete_rows(self.db, "entries", "conversation = ?", conversation_id)
            self.db.execute("DELETE FROM conversations WHERE id = ?", (conversation_id,))
