"""One sync: fetch, merge by revisions, commit on the remote's tip, push with a lease."""

from __future__ import annotations

import contextlib
import random
import shutil
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from fleet_memory.core import clock
from fleet_memory.core.errors import FleetMemoryError, InvalidInput, StoreUnavailable, describe
from fleet_memory.core.records import State
from fleet_memory.core.redaction import redact
from fleet_memory.platform.locks import locked
from fleet_memory.platform.log import log_error
from fleet_memory.runtime import Runtime
from fleet_memory.store.remotes import PERSONAL, Remote, Remotes
from fleet_memory.store.store import Store
from fleet_memory.sync.device_key import drop_key, git_environment
from fleet_memory.sync.pull import Pull
from fleet_memory.sync.push import Push
from fleet_memory.sync.records import FORMAT_PATH, format_mark
from fleet_memory.sync.remotes.git import Mirror, Offline, PushRaceLost, Rejected
from fleet_memory.sync.remotes.hub import erase_replaced_history, hub_locked

_ROUNDS = 8


@dataclass
class SyncResult:
    sent: int = 0
    received: int = 0
    error: Exception | None = None
    renamed: list[str] = field(default_factory=list)
    """The new names of memories whose name another device had taken."""


def join(store: Store, remote_id: str, url: str) -> None:
    remotes = Remotes(store.db)
    with locked(store.home.lock("sync"), -1):
        if any(each.url == url and each.id != remote_id for each in remotes.all()):
            raise InvalidInput(f"{url} is in use. You and each team need a remote of your own.")
        if not (earlier := remotes.get(remote_id)) or earlier.url != url:
            remotes.drop(remote_id)
            remotes.put(Remote(remote_id, url))


def leave(store: Store, remote_id: str) -> None:
    with locked(store.home.lock("sync"), -1):
        if remote := Remotes(store.db).get(remote_id):
            Remotes(store.db).drop(remote_id)
            drop_key(store.home, remote.url)
        shutil.rmtree(store.home.mirrors / _folder(remote_id), ignore_errors=True)


def sync(runtime: Runtime, remote_id: str, new_root: bool = False) -> SyncResult:
    """Sync with one remote. A failure is recorded for `status`, and raised."""
    store, remotes, outcome = runtime.store, Remotes(runtime.store.db), SyncResult()
    with locked(store.home.lock("sync"), -1):
        remote = remotes.get(remote_id)
        if remote is None:
            raise InvalidInput("Sync is off. `fleet-memory sync --remote URL` joins a remote.")
        remote.tried_at = clock.now()
        remote.wants_new_root |= new_root
        try:
            _exchange(runtime, remote, outcome)
        except Exception as error:  # whatever it is, the worker must back off
            remote.failures += 1
            remote.error, remote.is_offline = (
                redact(describe(error)),
                isinstance(error, Offline),
            )
            raise
        else:
            remote.failures, remote.error, remote.is_offline = 0, "", False
            remote.synced_at = clock.now()
        finally:
            remotes.put(remote)
    return outcome


def _exchange(runtime: Runtime, remote: Remote, outcome: SyncResult) -> None:
    store = runtime.store
    if store.records.counts(State.MISSING):
        raise InvalidInput("Many memory files vanished. `fleet-memory status` says what to do.")
    env = git_environment(store.home, remote.url, runtime.env)
    mirror = Mirror(store.home.mirrors / _folder(remote.id), remote.url, env)
    for attempt in range(1, _ROUNDS + 1):
        try:
            return _round(store, remote, mirror, outcome)
        except PushRaceLost:
            if attempt == _ROUNDS:
                raise
            time.sleep(random.uniform(0, 0.05 * attempt))
        except StoreUnavailable:
            if attempt > 1:
                raise
            mirror.recreate_mirror()  # a kill may have left it with a lock, or half deleted
    return None


def _round(store: Store, remote: Remote, mirror: Mirror, outcome: SyncResult) -> None:
    tip, pull, sender = mirror.fetch(), Pull(store, remote, mirror), Push(store, remote.id)
    pull.take(tip)
    outcome.received += pull.received
    outcome.renamed += pull.renamed
    delivery = sender.prepare()
    count = sum(path.startswith("memories/") for path in delivery.files)
    if pull.lacks_format:
        delivery.files[FORMAT_PATH] = format_mark(remote.id != PERSONAL)
    if delivery.has_a_purge:
        remote.wants_new_root = True
        Remotes(store.db).put(remote)
    is_the_hub, refusal = remote.url == str(store.home.hub), None
    # The hub must not be pruned in the middle of a push.
    with hub_locked(store.home) if is_the_hub else contextlib.nullcontext():
        if remote.wants_new_root:
            try:
                tip = mirror.push(tip, delivery.files, new_root=True)
                remote.wants_new_root, delivery.files = False, {}
            except Rejected as error:  # a protected branch still takes the purge itself
                refusal = error
        if delivery.files:
            tip = mirror.push(tip, delivery.files, new_root=False)
    sender.landed(delivery)
    remote.seen_tip = tip
    outcome.sent += count
    if is_the_hub:
        erase_replaced_history(store.home)
    if refusal:
        raise Rejected(
            "Purged text is still in the remote's history. Allow forced pushes to its branch "
            f"fleet-memory. {refusal}"
        )


def _folder(remote_id: str) -> str:
    return f"{remote_id or 'own'}.git"


def sync_remotes(
    runtime: Runtime, remote_ids: Iterable[str], new_root: bool = False
) -> dict[str, SyncResult]:
    """Sync each remote in turn. One that fails has the error in its result, and stops no other."""
    results = {}
    for remote_id in remote_ids:
        try:
            results[remote_id] = sync(runtime, remote_id, new_root and remote_id == PERSONAL)
        except (FleetMemoryError, OSError) as error:
            log_error(runtime.home, "sync", error)
            results[remote_id] = SyncResult(error=error)
    return results
