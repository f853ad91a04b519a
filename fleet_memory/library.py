"""`FleetMemory`: the switch, launches and memories for a program that runs agents."""

from __future__ import annotations

import contextlib
import os
import sqlite3
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from fleet_memory.adapters.manager import Plugins
from fleet_memory.app import follow_up
from fleet_memory.app.imports import Import
from fleet_memory.app.launch import Launch, LaunchOptions, prepare_launch
from fleet_memory.app.memories import Draft, Memories
from fleet_memory.app.status import Status, current_status
from fleet_memory.core.errors import NotFound, StoreUnavailable, describe
from fleet_memory.core.filters import Filters
from fleet_memory.core.memory import Author, Memory, Scope
from fleet_memory.core.permissions import Access
from fleet_memory.platform.home import Home, expand
from fleet_memory.policy.view import View
from fleet_memory.recall.search import DEFAULT_LIMIT, Query, Results, search
from fleet_memory.runtime import Runtime
from fleet_memory.store.store import Store
from fleet_memory.switch.machine import Switch
from fleet_memory.transfer.export_plan import ExportOptions
from fleet_memory.worker.control import stop_worker, wait_for_worker
from fleet_memory.worker.purge import finish_purges

Folder = str | os.PathLike[str]
_CHANGES_AT_ONCE = 1_000


class ImportedNote(NamedTuple):
    name: str
    status: str
    path: Path | None
    detail: str


class ChangeEvent(NamedTuple):
    cursor: int
    """Pass it as `after` to get the changes that follow."""
    memory_id: str
    name: str
    action: str
    revision: int
    at: float
    author: Author


class FleetMemory:
    """Safe to share between threads. It never prints, prompts or reads `os.environ`.

    `env` is the environment that the agents run in; its HOME and PATH say where they are.
    `project` arguments are any folder of a working copy; without one, only user scope is seen.
    Refusals and failures are raised as `FleetMemoryError`.
    """

    def __init__(
        self, home: Folder, env: Mapping[str, str], plugins: Iterable[object] = ()
    ) -> None:
        """`plugins` are used beside the installed ones, by this object but not by the worker."""
        if sys.getfilesystemencoding() != "utf-8":
            raise StoreUnavailable("Memory files are named in UTF-8. Set PYTHONUTF8=1.")
        self._env = dict(env)
        self._home = Home.locate(home, self._env)
        self._plugins = Plugins(plugins)

    def on(
        self, agents: Sequence[str] = (), *, standalone: bool = False, wait: bool = True
    ) -> Status:
        with self._runtime(resume=False) as runtime:
            Switch(runtime).request_on(_words(agents), standalone, background=not wait)
            return self._work(runtime, wait)

    def off(
        self,
        agents: Sequence[str] = (),
        *,
        add_only: bool = False,
        user_memories: bool = False,
        force: bool = False,
        wait: bool = True,
    ) -> Status:
        with self._runtime(resume=False) as runtime:
            options = ExportOptions(add_only, user_memories)
            Switch(runtime).request_off(_words(agents), options, force, background=not wait)
            return self._work(runtime, wait)

    def retry(self) -> Status:
        with self._runtime(resume=False) as runtime:
            Switch(runtime).request_retry()
            return self._work(runtime, wait=True)

    def status(self) -> Status:
        with self._runtime() as runtime:
            return current_status(runtime)

    def wait(self) -> None:
        """Returns when no background job is due."""
        with self._runtime(resume=False) as runtime:
            wait_for_worker(runtime)

    def stop_worker(self) -> None:
        stop_worker(self._home)

    def launch(
        self,
        agent: str,
        project: Folder,
        args: Sequence[str] = (),
        *,
        standalone: bool = False,
        identity: str = "",
        parent: str = "",
        access: str = "write",
    ) -> Launch:
        """What to start the agent with. The caller starts it, and calls `end_session` after."""
        with self._runtime(project) as runtime:
            options = LaunchOptions(
                _words(args), standalone, identity, parent, Access.parse(access)
            )
            return prepare_launch(runtime, agent, expand(project, self._env), options)

    def end_session(self, session: str) -> None:
        with self._runtime() as runtime:
            if not runtime.store.sessions.end(session):
                raise NotFound(f"No session has the id {session!r}.")

    def import_notes(
        self,
        source: str,
        path: Folder | None = None,
        *,
        project: Folder | None = None,
        scope: str | None = None,
        only: Sequence[str] = (),
        dry_run: bool = False,
    ) -> list[ImportedNote]:
        """`path` may also be a store's label. `only` picks notes by name."""
        with self._runtime(project) as runtime:
            work = Import(runtime, source, os.fspath(path) if path else None, _scope(scope))
            seen = work.plan() if only or dry_run else None
            keys = seen.keys_named(_words(only)) if seen and only else None
            if seen and dry_run:
                plan = seen if keys is None else seen.narrowed(keys)
            else:
                plan = work.apply(seen=seen, only=keys)
        return [ImportedNote(i.name, str(i.status), i.path, i.detail) for i in plan.items]

    def save(
        self,
        name: str,
        description: str,
        body: str,
        *,
        project: Folder | None = None,
        scope: str | None = None,
        type: str | None = None,
        revision: int | None = None,
        thread: str = "",
    ) -> Memory:
        with self._memories(project, thread) as memories:
            return memories.save(
                Draft(name, description, body, _scope(scope), type, revision)
            ).memory

    def read(
        self,
        name: str,
        *,
        project: Folder | None = None,
        scope: str | None = None,
        thread: str = "",
    ) -> Memory:
        with self._memories(project, thread) as memories:
            return memories.read(name, _scope(scope))

    def memories(self, *, project: Folder | None = None, thread: str = "") -> list[Memory]:
        """Pinned first, then the most recently changed."""
        with self._runtime(project) as runtime:
            places = View(runtime.store, runtime.principal(thread)).places()
            return [record.memory for record in runtime.store.records.ranked(places)]

    def search(
        self,
        query: str,
        *,
        project: Folder | None = None,
        limit: int = DEFAULT_LIMIT,
        scope: str | None = None,
        type: str | None = None,
        author: str | None = None,
        since: str | None = None,
        until: str | None = None,
        thread: str = "",
        tag: str | None = None,
    ) -> Results:
        wanted = Query(query, limit, _scope(scope), Filters.parse(type, author, since, until, tag))
        with self._runtime(project) as runtime:
            return search(runtime.store, runtime.principal(thread), self._env, wanted)

    def pin(
        self,
        name: str,
        pinned: bool = True,
        *,
        project: Folder | None = None,
        scope: str | None = None,
        thread: str = "",
    ) -> Memory:
        with self._memories(project, thread) as memories:
            return memories.pin(name, pinned, _scope(scope))

    def forget(
        self,
        name: str,
        *,
        project: Folder | None = None,
        scope: str | None = None,
        thread: str = "",
        purge: bool = False,
    ) -> Memory:
        with self._runtime(project) as runtime:
            memories = Memories(runtime.store, runtime.principal(thread))
            memory = (memories.purge if purge else memories.forget)(name, _scope(scope))
            finish_purges(runtime.store)
            return memory

    def restore(
        self,
        name: str,
        *,
        project: Folder | None = None,
        scope: str | None = None,
        thread: str = "",
    ) -> Memory:
        with self._memories(project, thread) as memories:
            return memories.restore(name, _scope(scope))

    def revert(
        self,
        name: str,
        revision: int | None = None,
        *,
        project: Folder | None = None,
        scope: str | None = None,
        thread: str = "",
    ) -> Memory:
        with self._memories(project, thread) as memories:
            return memories.revert(name, revision, _scope(scope)).memory

    def changes(self, after: int = 0) -> list[ChangeEvent]:
        """Changes by any process, oldest first, a thousand at most."""
        with _as_our_errors(), Store(self._home, create=False) as store:
            return [
                ChangeEvent(
                    r.sequence, r.memory_id, r.content.name, r.action, r.number, r.at, r.author
                )
                for r in store.records.revisions_since(after, _CHANGES_AT_ONCE)
            ]

    def watch(
        self, stop: threading.Event, after: int = 0, interval: float = 0.25
    ) -> Iterator[ChangeEvent]:
        """Changes as they happen. Once `stop` is set, it gives those still waiting and ends."""
        while True:
            stopping = stop.is_set()
            while events := self.changes(after):
                yield from events
                after = events[-1].cursor
            if stopping:
                return
            stop.wait(interval)

    def _work(self, runtime: Runtime, wait: bool) -> Status:
        if wait:
            Switch(runtime).run_pending()
        status = current_status(runtime, just_switched=True)
        follow_up.wake_worker_if_needed(runtime)
        return status

    @contextlib.contextmanager
    def _runtime(self, project: Folder | None = None, resume: bool = True) -> Iterator[Runtime]:
        cwd = expand(project, self._env) if project else None
        if cwd and not cwd.is_dir():
            raise NotFound(f"The project folder {cwd} does not exist.")
        with _as_our_errors(), Runtime(self._home, self._env, cwd, self._plugins) as runtime:
            if resume:
                follow_up.resume(runtime)
            yield runtime
            if resume:
                follow_up.wake_for_sync(runtime.store, runtime.env)

    @contextlib.contextmanager
    def _memories(self, project: Folder | None, thread: str = "") -> Iterator[Memories]:
        with self._runtime(project) as runtime:
            yield Memories(runtime.store, runtime.principal(thread))


def _words(given: Sequence[str]) -> list[str]:
    if isinstance(given, str):
        raise TypeError(f"Give a list of strings, not the string {given!r}.")
    return list(given)


def _scope(word: str | None) -> Scope | None:
    return None if word is None else Scope.parse(word)


@contextlib.contextmanager
def _as_our_errors() -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise StoreUnavailable(describe(error)) from error
