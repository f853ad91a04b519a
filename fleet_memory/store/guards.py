"""The user's guards. A guard is their rule about a memory, and no part of that memory.

So no save, import or teammate's edit can make or end one. It holds the hash of the text that the
user agreed to, and never gives another text in their name.
"""

from collections.abc import Sequence
from typing import NamedTuple

from fleet_memory.core.memory import APPROVED, SUPERSEDES, Content, Memory
from fleet_memory.core.records import Record, State
from fleet_memory.store.database import Repository
from fleet_memory.store.meta import Key
from fleet_memory.store.records import Records
from fleet_memory.store.teams import Teams

OFFERS = Key[dict[str, list[str]]]("guard_offers", {})
"""By memory id, the teammate who has made it a guard, followed by their patterns."""


class Guard(NamedTuple):
    """A memory that stops the calls which fit one of its patterns."""

    memory: Memory
    patterns: list[str]


class StoredGuard(NamedTuple):
    memory_id: str
    patterns: list[str]
    """Empty once the guard is ended, which other devices must learn too."""
    text_hash: str = ""
    """Empty for whatever text the memory has, until somebody changes that."""
    version: int = 1
    """Counts the changes on all of the user's devices."""
    sent: int = 0
    """The version that the user's own remote has."""
    offered: int = 0
    """The version that the remote of the memory's team has."""

    def agrees_with(self, content: Content) -> bool:
        return self.text_hash in ("", content.claim_hash)


class Guards(Repository):
    def all(self) -> dict[str, StoredGuard]:
        """Return every guard by its memory's id, the ended ones too."""
        patterns = self.patterns()
        found = {id_: StoredGuard(id_, own) for id_, own in patterns.items()}
        for id_, *state in self._db.execute("SELECT * FROM guard_states"):
            found[id_] = StoredGuard(id_, patterns.get(id_, []), *state)
        return found

    def put(self, guard: StoredGuard) -> None:
        with self.transaction():
            self._db.execute("DELETE FROM guards WHERE memory_id = ?", (guard.memory_id,))
            for pattern in dict.fromkeys(guard.patterns):
                self._db.execute("INSERT INTO guards VALUES (?, ?)", (guard.memory_id, pattern))
            state = (guard.memory_id, *guard[2:])
            self._db.execute("REPLACE INTO guard_states VALUES (?, ?, ?, ?, ?)", state)

    def set(self, memory_id: str, patterns: Sequence[str], text_hash: str = "") -> None:
        """Make, change or end a guard as the user's latest word on it."""
        with self.transaction():
            known = self.all().get(memory_id, StoredGuard(memory_id, [], version=0))
            wanted = known._replace(patterns=list(patterns), text_hash=text_hash)
            if wanted != known or not known.version:
                self.put(wanted._replace(version=known.version + 1))

    def follow(self, before: Memory, after: Content, is_the_users: bool) -> None:
        """Keep a guard's text hash right as its memory changes."""
        if self.has(before.id) and before.content.claim_hash != after.claim_hash:
            guard = self.all()[before.id]
            if is_the_users:
                self.set(before.id, guard.patterns, after.claim_hash)
            elif not guard.text_hash:
                self.put(guard._replace(text_hash=before.content.claim_hash))

    def move(self, old_id: str, new_id: str) -> None:
        """Hand a guard on to the memory that takes its memory's place."""
        if self.has(old_id):
            patterns = self.patterns()
            self.set(new_id, [*patterns.get(new_id, ()), *patterns[old_id]])
            self.set(old_id, ())

    def superseded_by(self, content: Content, before: Memory | None) -> list[Guard]:
        """Return the guards whose place a memory takes by changing to this content."""
        added = (link for link in content.links if not before or link not in before.links)
        ids = (id_ for relation, id_ in added if relation == SUPERSEDES and self.has(id_))
        records = filter(None, map(Records(self._db).get, ids))
        return [Guard(each.memory, self.patterns()[each.memory.id]) for each in records]

    def erase(self, memory_id: str) -> None:
        if self.has(memory_id):
            self.set(memory_id, ())
        self.offer(memory_id, "", ())

    def drop(self, memory_id: str) -> None:
        """Know a guard no longer, without ending it for the user's other devices."""
        for table in ("guards", "guard_states"):
            self._db.execute(f"DELETE FROM {table} WHERE memory_id = ?", (memory_id,))

    def agreed_text(self, guard: StoredGuard, memory: Memory) -> Content | None:
        """Return the text that the user made a guard, or None if this device never had it."""
        if guard.agrees_with(memory.content):
            return memory.content
        history = reversed(Records(self._db).history(memory.id))
        return next((each.content for each in history if guard.agrees_with(each.content)), None)

    def offers(self) -> dict[str, list[str]]:
        """Return the teammates' guards on which the user has not decided, as `OFFERS` has them."""
        decided = self.all()
        return {id_: offer for id_, offer in self._db.get(OFFERS).items() if id_ not in decided}

    def offer(self, memory_id: str, member: str, patterns: Sequence[str]) -> None:
        if patterns or memory_id in self._db.get(OFFERS):
            others = {id_: each for id_, each in self._db.get(OFFERS).items() if id_ != memory_id}
            self._db.put(OFFERS, others | ({memory_id: [member, *patterns]} if patterns else {}))

    def patterns(self) -> dict[str, list[str]]:
        """Return the patterns of each guard, by its memory's id."""
        found: dict[str, list[str]] = {}
        for memory_id, pattern in self._db.execute("SELECT * FROM guards ORDER BY rowid"):
            found.setdefault(memory_id, []).append(pattern)
        return found

    def has(self, memory_id: str) -> bool:
        return bool(self._db.one("SELECT 1 FROM guards WHERE memory_id = ?", (memory_id,)))

    def is_by_the_user(self, memory: Memory) -> bool:
        """Return whether the user made or approved a memory's latest change, on any device."""
        author = Records(self._db).last_changer(memory)
        team = Teams(self._db).get(memory.scope_ref.team)
        is_own = author.agent == "user" and author.member in ("", team.member if team else "")
        return is_own or author.check == APPROVED

    def is_in_force(self, record: Record) -> bool:
        """Return whether a guard's memory is kept, or was not forgotten by the user."""
        if record.state is State.TRASHED:
            return not self.is_by_the_user(record.memory)
        return record.state is not State.PURGED

    def any_in_force(self) -> bool:
        records = filter(None, map(Records(self._db).get, self.patterns()))
        return any(self.is_in_force(each) for each in records)
