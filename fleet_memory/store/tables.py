"""The open databases and their repositories: all that the writer and the index build on."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Self

from fleet_memory.core.dialect import Dialect
from fleet_memory.core.errors import FleetMemoryError
from fleet_memory.core.records import Record
from fleet_memory.core.settings import Settings
from fleet_memory.platform.files import inode_of, signature_on_disk
from fleet_memory.platform.home import Home
from fleet_memory.store import meta
from fleet_memory.store.activity import Activity, DaysSeen, Edits, Events, UsageLog
from fleet_memory.store.captures import Captures
from fleet_memory.store.database import Database
from fleet_memory.store.grants import GrantTables
from fleet_memory.store.guards import Guards
from fleet_memory.store.import_results import ImportResults
from fleet_memory.store.index_entries import IndexEntries
from fleet_memory.store.ledger import Ledger
from fleet_memory.store.marks import Marks
from fleet_memory.store.model_cues import ModelCues
from fleet_memory.store.model_work import Derivations, ModelRuns
from fleet_memory.store.projects import Projects
from fleet_memory.store.proposals import Proposals
from fleet_memory.store.records import Records
from fleet_memory.store.sessions import Sessions, Threads
from fleet_memory.store.switch_state import SwitchState
from fleet_memory.store.teams import Teams
from fleet_memory.store.tombstones import Tombstones

if TYPE_CHECKING:
    from fleet_memory.core.archive_records import Conversation, Taint
    from fleet_memory.store.archive import Archive
    from fleet_memory.store.findings import Findings
    from fleet_memory.store.irrelevance import Irrelevance
    from fleet_memory.store.remotes import Remotes
    from fleet_memory.store.sync_bases import SyncBases
    from fleet_memory.store.sync_tables import SentHolds, SyncTables
    from fleet_memory.store.tallies import Tallies


class Tables:
    def __init__(
        self, home: Home, *, create: bool = True, timeout: float = 30.0, in_memory: bool = False
    ) -> None:
        """Without `create`, a home that does not exist reads as empty and is not made."""
        self.home = home
        self.timeout = timeout
        self.persistent = not in_memory and (create or home.is_in_use or home.memories.exists())
        if self.persistent and not home.state.exists():
            home.create()
        self.db = Database(home.state if self.persistent else None, timeout)
        self.records = Records(self.db)
        self.projects = Projects(self.db)
        self.tombstones = Tombstones(self.db)
        self.teams = Teams(self.db)
        self.ledger = Ledger(self.db)
        self.sessions = Sessions(self.db)
        self.derivations = Derivations(self.db)
        self.proposals = Proposals(self.db)
        self.marks = Marks(self.db)
        self.captures = Captures(self.db)
        self.threads = Threads(self.db)
        self.guards = Guards(self.db)
        self.index_entries = IndexEntries(self.db)
        self.import_results = ImportResults(self.db)
        self.grants = GrantTables(self.db)
        self.usage = UsageLog(self.db)
        self.edits = Edits(self.db)
        self.events = Events(self.db)
        self.model_runs = ModelRuns(self.db)
        self.model_cues = ModelCues(self.db)
        self.switch = SwitchState(self.db)
        self.days = DaysSeen(self.db)
        self.get, self.put = self.db.get, self.db.put
        self.transaction, self.best_effort = self.db.transaction, self.db.best_effort
        self.snapshot, self.dry_run = self.db.snapshot, self.db.dry_run
        self.empty_wal, self.is_copy = self.db.empty_wal, self.db.is_copy
        self._archive: tuple[int | None, Archive] | None = None
        self._scratch_archive: Archive | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._archive:
            self._archive[1].connection.close()
        self.db.connection.close()

    def set_timeout(self, timeout: float) -> None:
        """From now on, wait this many seconds for another writer."""
        self.timeout = timeout
        self.db.set_timeout(timeout)

    # These are imported late, since most hooks need none of them.
    @cached_property
    def remotes(self) -> Remotes:
        from fleet_memory.store.remotes import Remotes

        return Remotes(self.db)

    @cached_property
    def findings(self) -> Findings:
        from fleet_memory.store.findings import Findings

        return Findings(self.db)

    @cached_property
    def sync_bases(self) -> SyncBases:
        from fleet_memory.store.sync_bases import SyncBases

        return SyncBases(self.db)

    @cached_property
    def sync(self) -> SyncTables:
        from fleet_memory.store.sync_tables import SyncTables

        return SyncTables(self.db)

    @cached_property
    def sent_holds(self) -> SentHolds:
        from fleet_memory.store.sync_tables import SentHolds

        return SentHolds(self.db)

    @cached_property
    def tallies(self) -> Tallies:
        from fleet_memory.store.tallies import Tallies

        return Tallies(self.db)

    @cached_property
    def irrelevance(self) -> Irrelevance:
        from fleet_memory.store.irrelevance import Irrelevance

        return Irrelevance(self.db)

    def activity(self, session: str) -> Activity:
        return Activity(self.db, session)

    def archive(self, create: bool = False) -> Archive:
        """Return the archive database. Without `create`, a missing one reads as empty."""
        from fleet_memory.store.archive import Archive
        from fleet_memory.store.backups import note_new_archive

        if self._scratch_archive:
            return self._scratch_archive
        inode = inode_of(self.home.archive)
        if self._archive is None or self._archive[0] != inode or (create and inode is None):
            # The empty stand-in stays open, since a read that began on it may not be done.
            if self._archive and self._archive[0] is not None:
                self._archive[1].connection.close()
            self._archive = None
            path = self.home.archive if inode or (create and self.persistent) else None
            if path:
                note_new_archive(self.home)
            opened = Archive(path, self.timeout)
            self._archive = (inode_of(self.home.archive), opened)
        return self._archive[1]

    def scratch_copy(self) -> Self:
        """Return a copy of both databases in memory, for a long preview that must lock nothing."""
        from fleet_memory.store.archive import Archive

        copy = type(self)(self.home, create=False, in_memory=True)
        copy._scratch_archive = Archive(None, self.timeout)
        copy._archive = (None, copy._scratch_archive)
        self.db.connection.backup(copy.db.connection)
        self.archive().connection.backup(copy._scratch_archive.connection)
        return copy

    def taints_of(self, conversation: Conversation) -> list[Taint]:
        """Return the outside content that a conversation read, which taints its readers too."""
        readings = self.archive().conversations.readings_of(conversation)
        return [*readings, *self.sessions.taints([conversation.id])]

    def is_fresh(self, record: Record) -> bool:
        """Whether the memory's file still says what the database does."""
        path = f"{self.home.memories}/{record.path}"
        if signature_on_disk(path) == record.file_stat:
            return True
        from fleet_memory.store.memory_files import IN_USE, hash_on_disk

        return hash_on_disk(self.home.memories / record.path) in (record.file_hash, IN_USE)

    def withheld_error(self, record: Record) -> FleetMemoryError:
        reason = self.db.one("SELECT reason FROM withheld_files WHERE path = ?", (record.path,))
        path = self.home.memories / record.path
        reason = reason or f"It is gone. `fleet-memory restore {record.memory.id}` rewrites it."
        return FleetMemoryError(f"{record.memory.name!r} is withheld because of {path}: {reason}")

    def dialects(self) -> dict[str, Dialect]:
        """Return the dialects that a command last saved, as hooks and servers load no plugin."""
        saved = self.db.get(meta.DIALECTS)
        return {agent: Dialect.from_json(each) for agent, each in saved.items()}

    def agent_names(self) -> list[str]:
        """Return the names of the agents that have an adapter, and of those that have none."""
        return [*self.db.get(meta.DIALECTS), *self.db.get(meta.OWN_AGENTS)]

    def note_own_agent(self, name: str) -> None:
        if name not in self.db.get(meta.OWN_AGENTS):
            with self.db.transaction():
                self.db.put(meta.OWN_AGENTS, sorted({*self.db.get(meta.OWN_AGENTS), name}))

    def settings(self) -> Settings:
        """Return the last settings that were valid."""
        return Settings(self.db.get(meta.SETTINGS))
