"""Conversations in the archive, and their entries."""

import itertools
import json
import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from fleet_memory.core import clock, words
from fleet_memory.core.archive_records import Conversation, ConversationEntry, Taint
from fleet_memory.core.ids import digest, new_id
from fleet_memory.core.text import shorten, storable
from fleet_memory.core.typed import gist_of
from fleet_memory.store import meta
from fleet_memory.store.archive_schema import delete_rows, index_words
from fleet_memory.store.database import Database, Repository, marks, until
from fleet_memory.store.surveys import Surveys

AUTOMATION = ("headless", "subagent")
PIECES = 10
"""The most entries that a long message is split into, so it can be read a page at a time."""
ERASED = "[erased]"
CUT_OFF = "[cut off]"
"""The text of a `tool` entry that ends a turn which has no answer."""
_TITLE_CHARACTERS = 100


def is_a_cut(entry: ConversationEntry) -> bool:
    return (entry.role, entry.text) == ("tool", CUT_OFF)


def entry_position(record: int, part: int) -> int:
    """Return the position of an entry, from that of its record and its place among the events."""
    return (record * 100 + (part if part < 100 else 99)) * PIECES


def record_position(entry: int) -> int:
    return entry // (100 * PIECES)


def title_from(prompt: str) -> str:
    return shorten(" ".join(gist_of(prompt)[:1_000].split()), _TITLE_CHARACTERS)


class Cursor(NamedTuple):
    size: int = 0
    """The file's size when it was last read."""
    offset: int = 0
    """The offset at which the last finished turn ends."""
    has_gap: bool = False
    """Whether a part was skipped, since it was written while we were not logging."""


class ConversationQuery(NamedTuple):
    """Which conversations to look at."""

    projects: Sequence[str] | None = None
    """None is all of them."""
    automation: bool = True
    agent: str = ""
    id_prefix: str = ""
    folder: str = ""
    since: float = 0
    until: float = float("inf")


class Conversations(Repository):
    def get(self, conversation_id: str) -> Conversation | None:
        return next(iter(self._where("id = ?", (conversation_id,))), None)

    def readings_of(self, conversation: Conversation) -> list[Taint]:
        """Return the outside content that a conversation read, including its subagents'."""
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
        self._db.execute(f"REPLACE INTO conversations VALUES ({marks(row)})", row)

    def add(
        self, conversation_id: str, entries: Sequence[tuple[ConversationEntry, str]]
    ) -> dict[int, ConversationEntry]:
        """Add entries, each given with its identity, and return the new ones by their numbers.

        An identity that was seen before is left out: it was deleted, or is another conversation's.
        """
        unseen: dict[int, ConversationEntry] = {}
        for entry, identity in entries:
            unseen.setdefault(_hash_of(identity), entry)
        hashes, listed = [json.dumps(list(unseen))], "SELECT value FROM json_each(?)"
        for seen in self._db.column(
            f"SELECT hash FROM seen_entries WHERE hash IN ({listed})", hashes
        ):
            del unseen[seen]
        self._db.execute(f"INSERT OR IGNORE INTO seen_entries {listed}", hashes)
        added, query = {}, "INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?, NULL, ?)"
        for hashed, entry in unseen.items():
            number = self._db.execute(query, (conversation_id, *entry, hashed)).lastrowid or 0
            added[number] = entry
            if entry.role != "tool":
                index_words(self._db, "entries", number, entry.text)
        return added

    def withdraw(self, conversation_id: str, start: int, end: int) -> None:
        """Delete the entries from one position up to another, so that they may be added again."""
        where = "conversation = ? AND position >= ? AND position < ?"
        values = (conversation_id, start, end)
        identities = f"SELECT identity FROM entries WHERE {where} AND text != ?"
        self._db.execute(
            f"DELETE FROM seen_entries WHERE hash IN ({identities})", (*values, ERASED)
        )
        delete_rows(self._db, "entries", where, *values)
        self._retitle(conversation_id)

    def note_as_seen(self, identity: str) -> None:
        self._db.execute("INSERT OR IGNORE INTO seen_entries VALUES (?)", (_hash_of(identity),))

    def before(
        self, conversation_id: str, position: int, most: int, after: int = 0
    ) -> list[ConversationEntry]:
        """Return up to `most` entries before `position`, numbered above `after`, latest first."""
        condition = "position < ? AND +number > ? ORDER BY position DESC LIMIT ?"
        return self._entries(conversation_id, condition, position, after, most)

    def onwards(self, conversation_id: str, position: int, most: int) -> list[ConversationEntry]:
        """Return up to `most` entries from `position` on, earliest first."""
        condition = "position >= ? ORDER BY position LIMIT ?"
        return self._entries(conversation_id, condition, position, most)

    def prompts(self, conversation_id: str, after: int = 0) -> list[ConversationEntry]:
        """Return the user's entries that are numbered above `after`."""
        condition = "role = 'user' AND +number > ? ORDER BY position"
        return self._entries(conversation_id, condition, after)

    def whole_turns(
        self, conversation_id: str, first: int = 0, last: int = 2**62
    ) -> list[ConversationEntry]:
        """Return the entries of the whole turns from `first` to `last`, and the next prompt."""
        prompts = "FROM entries WHERE conversation = ?1 AND role = 'user' AND position"
        condition = (
            f"position BETWEEN coalesce((SELECT max(position) - ?4 {prompts} <= ?2), 0) "
            f"AND coalesce((SELECT min(position) {prompts} >= ?3 + ?4), {2**62}) ORDER BY position"
        )
        return self._entries(conversation_id, condition, first, last, PIECES)

    def rewrite(self, conversation_id: str, entry: ConversationEntry) -> None:
        """Replace an entry's text. The old words stay in the file until `erase_deleted` runs."""
        query = "SELECT number FROM entries WHERE conversation = ? AND position = ?"
        for number in self._db.column(query, (conversation_id, entry.position)):
            update = "UPDATE entries SET text = ?, vector = NULL WHERE number = ?"
            self._db.execute(update, (entry.text, number))
            self._db.put(meta.TEXT_GENERATION, new_id())
            self._db.execute("DELETE FROM entries_words WHERE rowid = ?", (number,))
            index_words(self._db, "entries", number, entry.text)
        self._retitle(conversation_id)

    def _retitle(self, conversation_id: str) -> None:
        first = self.first_prompt(conversation_id)
        query = "UPDATE conversations SET title = ? WHERE id = ?"
        self._db.execute(query, (title_from(first.text if first else ""), conversation_id))

    def first_prompt(self, conversation_id: str) -> ConversationEntry | None:
        found = self._entries(conversation_id, "role = 'user' ORDER BY position LIMIT 1")
        return found[0] if found else None

    def last_prompt(self, conversation_id: str, by: float = math.inf) -> ConversationEntry | None:
        condition = "role = 'user' AND at <= ? ORDER BY at DESC, position LIMIT 1"
        return next(iter(self._entries(conversation_id, condition, by)), None)

    def is_cut_off(self, conversation_id: str, position: int) -> bool:
        """Return whether the turn that has this position ended without an answer."""
        later = self.whole_turns(conversation_id, position, position)
        later = [
            each for each in later if each.position > position + PIECES - 1 or each.role != "user"
        ]
        own = itertools.takewhile(lambda each: each.role != "user", later)
        return any(each.position >= position and is_a_cut(each) for each in own)

    def open_turns(self) -> set[str]:
        """Return the keys of the transcripts whose last turn is yet to be logged."""
        return set(self._db.column("SELECT transcript FROM open_turns"))

    def note_open_turn(self, transcript: str, is_open: bool) -> None:
        change = "REPLACE INTO open_turns VALUES (?)"
        change = change if is_open else "DELETE FROM open_turns WHERE transcript = ?"
        self._db.execute(change, (transcript,))

    def position_after(self, conversation_id: str, moment: float) -> int | None:
        """Return the position of the first prompt after `moment`, or None."""
        condition = "role = 'user' AND at > ? ORDER BY position LIMIT 1"
        found = self._entries(conversation_id, condition, moment)
        return found[0].position if found else None

    def delete(self, conversation_ids: Collection[str]) -> None:
        Surveys(self._db).delete(conversation_ids)
        for conversation_id in conversation_ids:
            delete_rows(self._db, "entries", "conversation = ?", conversation_id)
            self._db.execute("DELETE FROM conversations WHERE id = ?", (conversation_id,))

    def all(self) -> list[Conversation]:
        return self._where("1")

    def starts(self, read_by_model: bool) -> list[tuple[str, str, float]]:
        """Return the id, project and start of each but a subagent's, or each the model read."""
        is_read = "last_entry <= (SELECT entry FROM read_by_model r WHERE r.id = conversations.id)"
        query = "SELECT id, project, started FROM conversations WHERE NOT instr(kinds, 'subagent')"
        return self._db.execute(f"{query} AND {is_read if read_by_model else 1}").fetchall()

    def children(self, parent: str) -> list[Conversation]:
        return self._where("parent = ?", (parent,))

    def unsummarised(self) -> list[Conversation]:
        return self._where("last_entry > summarised_entry")

    def unread_by_model(self) -> list[Conversation]:
        read = "SELECT entry FROM read_by_model r WHERE r.id = conversations.id"
        condition, values = _sql_condition(ConversationQuery(automation=False), "updated")
        return self._where(f"{condition} AND last_entry > coalesce(({read}), 0)", values)

    def read_by_model(self, conversation_id: str) -> tuple[int, int]:
        """Return the last entry up to which all was read, and a position reached among the rest."""
        query = "SELECT entry, position FROM read_by_model WHERE id = ?"
        return next(self._db.execute(query, (conversation_id,)), (0, -1))

    def mark_read_by_model(self, conversation: Conversation, position: int, is_all: bool) -> None:
        """Note that its prompts were read up to a position. One that is not logged has entry -1."""
        entry, reached = self.read_by_model(conversation.id)
        row = (-1 if is_all else entry, max(position, reached))
        if is_all and conversation.last_entry:
            row = (conversation.last_entry, -1)
        self._db.write("REPLACE INTO read_by_model VALUES (?, ?, ?)", (conversation.id, *row))

    def touched_before(self, moment: float) -> list[Conversation]:
        return self._where("touched < ?", (moment,))

    def latest(self, query: ConversationQuery, limit: int, skip: int = 0) -> list[Conversation]:
        condition, values = _sql_condition(query, "updated")
        return self._where(f"{condition} ORDER BY updated DESC LIMIT ?, ?", [*values, skip, limit])

    def mark_summarised(self, conversation: Conversation) -> None:
        query = "UPDATE conversations SET summarised_entry = ?, summarised = ? WHERE id = ?"
        self._db.write(query, (conversation.last_entry, clock.now(), conversation.id))

    def move_project(self, old: str, new: str) -> None:
        self._db.execute("UPDATE conversations SET project = ? WHERE project = ?", (new, old))

    def cursor(self, transcript: str) -> Cursor | None:
        query = "SELECT size, offset, has_gap FROM transcripts WHERE key = ?"
        return next(map(Cursor._make, self._db.execute(query, (transcript,))), None)

    def logged_up_to(self, conversation_id: str) -> int:
        """Return the offset up to which a conversation's one transcript is logged without gaps."""
        query = "SELECT offset FROM transcripts WHERE NOT has_gap AND substr(key, -length(?1)) = ?1"
        return int(self._db.one(query, (f" {conversation_id}",)) or 0)

    def put_cursor(self, transcript: str, cursor: Cursor) -> None:
        self._db.execute("REPLACE INTO transcripts VALUES (?, ?, ?, ?)", (transcript, *cursor))

    def exchange(
        self, conversation_id: str, position: int
    ) -> tuple[ConversationEntry | None, ConversationEntry | None]:
        """Return the prompt and the main reply of the turn that has this position."""
        entries = self.whole_turns(conversation_id, position, position)
        asked = [each for each in entries if each.role == "user" and each.position <= position]
        later = (each for each in entries if each.position >= position and each.role != "tool")
        replies = itertools.dropwhile(lambda each: each.role == "user", later)
        answers = list(itertools.takewhile(lambda each: each.role != "user", replies))
        # The last one, unless that only says "Done."
        main = max(reversed(answers), key=lambda each: min(len(each.text), 80), default=None)
        return asked[-1] if asked else None, main

    def _entries(self, id_: str, condition: str, *values: object) -> list[ConversationEntry]:
        query = "SELECT position, role, at, text FROM entries WHERE conversation = ?"
        rows = self._db.execute(f"{query} AND {condition}", (id_, *values))
        return list(map(ConversationEntry._make, rows))

    def _where(self, condition: str, values: Sequence[object] = ()) -> list[Conversation]:
        found = []
        for row in self._db.execute(f"SELECT * FROM conversations WHERE {condition}", values):
            kinds, readings = tuple(json.loads(row[4])), tuple(map(tuple, json.loads(row[6])))
            found.append(Conversation._make(row)._replace(kinds=kinds, readings=readings))
        return found


def _hash_of(identity: str) -> int:
    return int(digest(identity)[:15], 16)


def _sql_condition(query: ConversationQuery, time_column: str) -> tuple[str, list[object]]:
    tests: dict[str, Sequence[object]] = {}
    tests[f"{time_column} BETWEEN ? AND ?"] = (query.since, query.until)
    if query.projects is not None:
        tests[f"project IN ({marks(query.projects)})"] = query.projects
    if not query.automation:
        tests |= {f"NOT instr(kinds, '\"{kind}\"')": () for kind in AUTOMATION}
    for test, value in (
        ("agent = ?", query.agent),
        ("instr(id, ?) = 1", query.id_prefix),
        (
            r"instr('/' || replace(folder, '\', '/') || '/', ?) > 0",
            query.folder and _inner(query.folder),
        ),
    ):
        tests |= {test: [storable(value)]} if value else {}
    return " AND ".join(tests), [value for values in tests.values() for value in values]


_MOST_POSTINGS = 3_000
"""A term is counted in so many of the latest messages at most, which bounds a search's time."""


class ConversationSearch:
    def __init__(self, archive: Database, query: ConversationQuery) -> None:
        self._db, self._query = archive, query
        self._condition, self._values = _sql_condition(query, "at")

    def spans(self) -> dict[str, tuple[float, float]]:
        """Return when each conversation began and was last active."""
        at_any_time = self._query._replace(since=0, until=float("inf"))
        condition, values = _sql_condition(at_any_time, "updated")
        query = f"SELECT id, started, updated FROM conversations WHERE {condition} "
        query += "AND updated >= ? AND started <= ?"
        rows = self._db.execute(query, (*values, self._query.since, self._query.until))
        return {id_: (started, updated) for id_, started, updated in rows}

    def last_message(self) -> int:
        query = "SELECT number FROM entries WHERE role != 'tool' ORDER BY number DESC LIMIT 1"
        return int(self._db.one(query) or 0)

    def matches(self, terms: Sequence[str], most: int, deadline: float | None) -> dict[int, float]:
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


def _inner(folder: str) -> str:
    return "/{}/".format(folder.replace("\\", "/").strip("/"))
