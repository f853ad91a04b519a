"""A runner's home that an earlier job attached with another key, or to another remote."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator

from fleet_memory.app.sync import join_remote
from fleet_memory.app.throwaway import attachable_project, deliver, fit_settings, retried
from fleet_memory.core.errors import FleetMemoryError, InvalidInput, NotAllowed
from fleet_memory.core.memory import Scope
from fleet_memory.core.permissions import Rights
from fleet_memory.core.records import ProposalKind, State
from fleet_memory.platform.home import Home
from fleet_memory.platform.locks import locked
from fleet_memory.platform.worker import (
    announce_job,
    jobs_are_running,
    sessions_are_open,
    stop_worker,
)
from fleet_memory.policy.grants import GrantKind, Grants
from fleet_memory.runtime import Runtime
from fleet_memory.store import meta
from fleet_memory.store.remotes import PERSONAL, JoinedRemote
from fleet_memory.store.sent_holds import Outcome
from fleet_memory.store.store import Store
from fleet_memory.sync.accounts import account_of
from fleet_memory.sync.device_key import keep_key, key_for, release_key
from fleet_memory.sync.joining import Invitation, probe
from fleet_memory.sync.local_state import LocalSyncState
from fleet_memory.sync.schedule import count_unsent

Opener = Callable[[], contextlib.AbstractContextManager[Runtime]]
_OWN_HOME = "Run this job with a HOME of its own."


@contextlib.contextmanager
def job_in(home: Home, open_home: Opener, given: Invitation) -> Iterator[contextlib.ExitStack]:
    """Hold a home for one job, emptied first if it has what this job's key does not reach.

    Other jobs wait until the stack that is yielded is closed, which is due once it has attached.
    """
    home.create()
    with contextlib.ExitStack() as job, contextlib.ExitStack() as attaching:
        attaching.enter_context(locked(home.lock("attach"), -1))
        with open_home() as runtime:
            is_released = _release(runtime, given)
        if is_released:
            _erase(home)
            with open_home() as runtime:
                runtime.store.put(meta.REBUILT, None)
        if (running := announce_job(home)) is not None:
            job.callback(os.close, running)
        yield attaching


def _release(runtime: Runtime, given: Invitation) -> bool:
    """End an earlier job's hold on the home, if it must end. Return whether it is to be erased."""
    store, home = runtime.store, runtime.home
    given, remotes = given._replace(project=attachable_project(runtime)), store.remotes
    if (earlier := remotes.get(PERSONAL)) is None:
        return False
    old_key = key_for(home, earlier.url)
    if earlier.url.rstrip("/") == given.url.rstrip("/"):
        if old_key == given.key:
            return False
        if not given.key:
            raise InvalidInput("Set FLEET_MEMORY_KEY to this job's key.")
    new = retried(lambda: account_of(runtime, given.url, given.key))
    old = None
    with contextlib.suppress(FleetMemoryError):
        old = account_of(runtime, earlier.url, old_key)
    is_same = bool(old and new and old.id == new.id)
    if old and new and is_same and new.narrowing in (old.narrowing, ("", "")):
        return False  # the same account's key, and no narrower
    runtime.require_the_user("attaches a home with another key or to another remote")
    if jobs_are_running(home) or sessions_are_open(home):
        raise NotAllowed(f"A job with another key is still running in this home. {_OWN_HOME}")
    if not store.ledger.is_empty():
        raise NotAllowed(
            f"An agent's own notes here may hold what a job with another key got. {_OWN_HOME}"
        )
    _deliver_leftovers(
        runtime, earlier, given._replace(project=earlier.project) if is_same else None
    )
    joined = JoinedRemote(PERSONAL, given.url.rstrip("/"), project=given.project)
    retried(lambda: probe(runtime, joined, given._replace(must_answer=True), False))
    fit_settings(runtime, {})
    stop_worker(home)
    # What the file of the switch mirrors outlives the database.
    with locked(home.lock("sync"), -1), store.transaction():
        for remote in remotes.all():
            remotes.drop(remote.id)
        for grant in Grants(store).all(*GrantKind):
            Grants(store).revoke(grant)
        store.put(meta.LOGGED_SINCE, {})  # or the earlier jobs' transcripts would be read again
    return True


def _deliver_leftovers(
    runtime: Runtime, earlier: JoinedRemote, successor: Invitation | None
) -> None:
    """Send what an earlier job left behind: with its key, or else with its account's new one."""
    if not _has_leftovers(runtime):
        return
    try:
        try:
            _deliver_all(runtime)
        except FleetMemoryError:
            if successor is None:
                raise
            _deliver_as(runtime, earlier, successor)
    except FleetMemoryError as error:
        raise NotAllowed(
            f"This home has what a job with another key saved. {error} {_OWN_HOME}"
        ) from None


def _deliver_as(runtime: Runtime, earlier: JoinedRemote, successor: Invitation) -> None:
    home, remotes = runtime.home, runtime.store.remotes
    old_key = key_for(home, earlier.url)
    try:
        join_remote(runtime, successor)
        _deliver_all(runtime)
    except FleetMemoryError:
        if _has_leftovers(runtime):  # else only a team failed that the new key does not reach
            raise
    finally:  # or the new key's next job would take the home for its own, with all that it holds
        with locked(home.lock("sync"), -1):
            keep_key(home, earlier.url, old_key)
            remotes.put(earlier)
            release_key(home, successor.url.rstrip("/"), [each.url for each in remotes.all()])


def _deliver_all(runtime: Runtime) -> None:
    deliver(runtime)
    if _has_unsent_work(runtime.store):
        raise NotAllowed("That key or its role may only read there, so it cannot be delivered.")


def _has_unsent_work(store: Store) -> bool:
    """Return whether erasing would lose a change that was made here, a thread's aside."""
    for remote in store.remotes.all():
        if store.sent_holds.all(remote.id, Outcome.UNSENT):
            return True
        for here in (LocalSyncState(store, id_) for id_ in store.sync_bases.waiting(remote.id)):
            is_live = here.is_kept or (here.agreed and here.agreed.state is State.LIVE)
            if is_live and here.has_unsent and here.scope_ref.scope is not Scope.THREAD:
                return True
    held = store.proposals.all(ProposalKind.HELD)
    return any(
        change.scope_ref.scope is not Scope.THREAD for each in held for change in each.changes
    )


def _has_leftovers(runtime: Runtime) -> bool:
    store = runtime.store
    sending = [each for each in store.remotes.all() if each.rights != Rights.READ]
    is_held_here = store.proposals.count(ProposalKind.HELD) or store.captures.pending()
    can_send = any(is_held_here or count_unsent(store, each.id) for each in sending)
    return can_send or _has_unsent_work(store)


def _erase(home: Home) -> None:
    """Delete all that a home knows. Its settings and its edits to the agents' configs stay."""
    folders = (home.memories, home.backups, home.snapshots, home.mirrors, home.relay, home.hub)
    for folder in (*folders, home.launches, home.log.parent):
        if folder.exists():
            shutil.rmtree(folder)
    for database in (home.index, home.archive, home.state):
        for file in home.root.glob(f"{database.name}*"):
            file.unlink()
    if home.keys.exists():  # last, since it says whose the rest was
        shutil.rmtree(home.keys)
