"""One open store. Not for use from two threads at once; open one each."""

from __future__ import annotations

import contextlib
import sqlite3
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Self

from fleet_memory.core.errors import FleetMemoryError, is_disk_full, tolerating
from fleet_memory.core.memory import USER_SCOPE, Memory, Scope, ScopeRef
from fleet_memory.platform.files import inode_of, signature_on_disk
from fleet_memory.platform.home import Home
from fleet_memory.store.database import Database
from fleet_memory.store.ledger import Ledger
from fleet_memory.store.location import follow_location
from fleet_memory.store.principal import Principal
from fleet_memory.store.projects import Projects
from fleet_memory.store.records import Record, Records, State
from fleet_memory.store.safeguards import BEHIND, Safeguards
from fleet_memory.store.sessions import Sessions
from fleet_memory.store.teams import Teams
from fleet_memory.store.tombstones import Tombstones

if TYPE_CHECKING:
    from fleet_memory.store.index import Index
    from fleet_memory.store.writer import Writer


class Store:
    def __init__(self, home: Home, *, create: bool = True, timeout: float = 30.0) -> None:
        """Without `create`, a home that does not exist reads as empty and is not made."""
        self.home = home
        self.timeout = timeout
        self.persistent = create or home.is_in_use or home.memories.exists()
        if self.persistent and not home.state.exists():
            home.create()
        self.db = Database(home.state if self.persistent else None, timeout)
        self.records = Records(self.db)
        self.projects = Projects(self.db)
        self.tombstones = Tombstones(self.db)
        self.teams = Teams(self.db)
        self.ledger = Ledger(self.db)
        self.sessions = Sessions(self.db)
        self._archive: tuple[int | None, Database] | None = None
        if self.persistent:
            self._catch_up_with_the_disk()

    def _catch_up_with_the_disk(self) -> None:
        safeguards = Safeguards(self.db, self.home)
        self.db.after_commit = safeguards.follow
        try:
            with tolerating(is_disk_full):
                safeguards.check()
                follow_location(self)
            if self.db.get(BEHIND):  # hooks never scan, and a rebuilt database has no memories
                from fleet_memory.platform.locks import LockBusy
                from fleet_memory.store.reconcile import reconcile

                with contextlib.suppress(LockBusy), tolerating(is_disk_full):
                    reconcile(self)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if "index" in self.__dict__:
            self.index.close()
        if self._archive:
            self._archive[1].connection.close()
        self.db.connection.close()

    def set_timeout(self, timeout: float) -> None:
        """From now on, wait this many seconds for another writer."""
        self.timeout = timeout
        self.db.set_timeout(timeout)

    @cached_property
    def index(self) -> Index:
        from fleet_memory.store.index import Index

        return Index(self)

    def archive(self, create: bool = False) -> Database:
        """Without `create`, one that does not exist reads as empty."""
        from fleet_memory.store.archive import MIGRATIONS
        from fleet_memory.store.backups import note_new_archive

        inode = inode_of(self.home.archive)
        if self._archive is None or self._archive[0] != inode or (create and inode is None):
            if self._archive:
                self._archive[1].connection.close()
                self._archive = None
            path = self.home.archive if inode or (create and self.persistent) else None
            if path:
                note_new_archive(self.home)
            opened = Database(path, self.timeout, MIGRATIONS)
            self._archive = (inode_of(self.home.archive), opened)
        return self._archive[1]

    @contextlib.contextmanager
    def writing(self) -> Iterator[Writer]:
        """Changes that land together or not at all, and are durable once the block ends."""
        from fleet_memory.platform.locks import locked
        from fleet_memory.store.writer import Writer

        with locked(self.home.lock("store"), self.timeout):
            writer = Writer(self)
            writer.pending.finish()
            try:
                with self.db.transaction():
                    yield writer
            except BaseException:
                writer.pending.discard_staged()
                raise
            # The change is safe from here on: what fails now, the next writer finishes.
            with contextlib.suppress(OSError, sqlite3.Error):
                writer.pending.finish()

    def places(self, principal: Principal, scope: Scope | None = None) -> list[ScopeRef]:
        """What the caller can see, in the order that reads resolve."""
        if principal.agent and self.projects.is_excluded(principal.checkout):
            return []
        projects = self.projects.readable_from(principal.checkout) if principal.checkout else []
        if principal.place and principal.place.scope is Scope.PROJECT:
            projects = self.projects.with_shared([principal.place.owner])
        teams = (team.place for team in self.teams.seen_from(projects, principal.agent))
        places = [principal.thread_place, *(ScopeRef(Scope.PROJECT, id_) for id_ in projects)]
        places += [*teams, USER_SCOPE]
        if principal.place not in (None, *places):
            places.insert(0, principal.place)
        wanted = (place for place in places if place and scope in (None, place.scope))
        return [place for place in wanted if not principal.limit.refusal("read", place.scope)]

    def is_open_to_all(self, memory: Memory) -> bool:
        """What is kept from any agent is not sent to the text model either."""
        project, team = self.projects.get(memory.place.owner), self.teams.get(memory.place.owner)
        return not (memory.agents or (project and project.excluded) or (team and team.agents))

    def is_fresh(self, record: Record) -> bool:
        """Whether the memory's file still says what the database does."""
        path = f"{self.home.memories}/{record.path}"
        if signature_on_disk(path) == record.file_stat:
            return True
        from fleet_memory.store.memory_files import hash_on_disk

        return hash_on_disk(self.home.memories / record.path) == record.file_hash

    def verified(self, records: Sequence[Record]) -> list[Record]:
        """The live ones as their files have them now, without a scan of the store."""
        live = [record for record in records if record.state is State.LIVE]
        stale = {record.number: record for record in live if not self.is_fresh(record)}
        if not stale:
            return live
        from fleet_memory.store.reconcile import adopt_edits

        with contextlib.suppress(FleetMemoryError, OSError, sqlite3.Error):
            adopt_edits(self, stale.values())
        unwritten = self.db.column("SELECT path FROM pending_files")
        reread = (self.records.numbered(r.number) if r.number in stale else r for r in live)
        return [
            record
            for record in reread
            if record
            and record.state is State.LIVE
            and (record.number not in stale or record.path in unwritten or self.is_fresh(record))
        ]

    def withheld_error(self, record: Record) -> FleetMemoryError:
        reason = self.db.one("SELECT reason FROM withheld_files WHERE path = ?", (record.path,))
        path = self.home.memories / record.path
        reason = reason or f"It is gone. `fleet-memory restore {record.memory.id}` rewrites it."
        return FleetMemoryError(f"{record.memory.name!r} is withheld because of {path}: {reason}")
