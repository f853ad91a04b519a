"""One sync: take the remote's changes, merge by revisions, and push unless it has moved on."""

import contextlib
import math
import random
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from fleet_memory.adapters.remote import (
    ANSWER_SECONDS,
    Changes,
    Offline,
    Pushed,
    PushRaceLost,
    Rejected,
    Remote,
    RemoteAddress,
    RemovedFromTeam,
    Unanswered,
)
from fleet_memory.core import clock
from fleet_memory.core.errors import FleetMemoryError, InvalidInput, StoreUnavailable, describe
from fleet_memory.core.permissions import Rights
from fleet_memory.core.records import State
from fleet_memory.core.redaction import redact
from fleet_memory.core.remote_urls import split_team_url
from fleet_memory.platform.files import remove_tree
from fleet_memory.platform.home import Home
from fleet_memory.platform.locks import locked
from fleet_memory.platform.log import log_error
from fleet_memory.runtime import Runtime
from fleet_memory.store import meta
from fleet_memory.store.remotes import PERSONAL, JoinedRemote
from fleet_memory.store.store import Store
from fleet_memory.sync import device_key, records
from fleet_memory.sync.accounts import recorded_owners
from fleet_memory.sync.erasure import drop_departed, purge_copies
from fleet_memory.sync.key_expiry import note_expiry
from fleet_memory.sync.membership import drop_team, join_offered
from fleet_memory.sync.pull import Pull
from fleet_memory.sync.push import Delivery, Push
from fleet_memory.sync.remotes.hub import erase_replaced_history, hub_locked

_ROUNDS = 8
_SHOWN_REFUSALS = 5
_GUARD_REFUSED = "A guard does not reach your other devices. The server may need an upgrade."
_HELD_FOR = 10 * clock.MINUTE
"""How long a throwaway machine keeps a held change, in case somebody is there to approve it."""


class PartlyRefused(Rejected):
    """The remote refused some of the changes, and all else was exchanged."""


@dataclass
class SyncResult:
    sent: int = 0
    received: int = 0
    proposed: int = 0
    """How many changes went to wait for approval elsewhere."""
    error: Exception | None = None
    renamed: list[str] = field(default_factory=list)
    """The new names of memories whose name another device had taken."""


def join(store: Store, remote_id: str, url: str) -> None:
    remotes = store.remotes
    with locked(store.home.lock("sync"), -1):
        refuse_if_in_use(store, remote_id, url)
        if not (earlier := remotes.get(remote_id)) or earlier.url != url:
            remotes.drop(remote_id)
            remotes.put(JoinedRemote(remote_id, url))
            server, owner = split_team_url(url)[0], recorded_owners(store.home).get(PERSONAL)
            if remote_id == PERSONAL and not (owner and owner.server == server):
                mark = {server: store.records.last_sequence()}
                store.put(meta.REVISION_AT_JOIN, mark | store.get(meta.REVISION_AT_JOIN))
        store.put(meta.ERASED_ON_ORDER, None)


def refuse_if_in_use(store: Store, remote_id: str, url: str) -> None:
    if any(each.url == url and each.id != remote_id for each in store.remotes.all()):
        raise InvalidInput(f"{url} is in use. You and each team need a remote of your own.")


@contextlib.contextmanager
def leaving(store: Store, remote_id: str) -> Iterator[JoinedRemote | None]:
    """Yield a remote while no sync runs, and then drop it with its key and its mirror."""
    with locked(store.home.lock("sync"), -1):
        yield (remote := store.remotes.get(remote_id))
        if remote:
            _drop(store, remote)


def _drop(store: Store, remote: JoinedRemote) -> None:
    store.remotes.drop(remote.id)
    if remote.id == PERSONAL:
        device_key.keep_attachment(store.home, "")
    device_key.release_key(store, remote.url)
    with contextlib.suppress(OSError):
        remove_tree(mirror_folder(store.home, remote.id))


def sync(
    runtime: Runtime, remote_id: str, new_root: bool = False, is_last: bool = False
) -> SyncResult:
    """Sync with one remote. A failure is recorded for `status`, and raised.

    In its last sync, a throwaway machine hands over all that it holds.
    """
    store, remotes, outcome = runtime.store, runtime.store.remotes, SyncResult()
    with locked(store.home.lock("sync"), -1):
        device_key.recover_attachment(store)
        if (remote := remotes.get(remote_id)) is None:
            raise InvalidInput("Sync is off. `fleet-memory sync --remote URL` joins a remote.")
        remote.tried_at = clock.now()
        remote.wants_new_root |= new_root
        try:
            _exchange(runtime, remote, outcome, is_last)
        except RemovedFromTeam as error:
            if team := store.teams.get(remote_id):
                drop_team(store, team)
                _drop(store, remote)
            raise RemovedFromTeam(f"{error} Its memories were erased from this device.") from None
        except Exception as error:  # whatever it is, the worker must back off
            _note_failure(remote, error)
            raise
        else:
            remote.failures, remote.error, remote.is_offline = 0, "", False
            remote.synced_at = clock.now()
        finally:
            if remotes.get(remote_id):
                remotes.put(remote)
    return outcome


def _note_failure(remote: JoinedRemote, error: Exception) -> None:
    remote.failures += 1
    remote.needs_code |= isinstance(error, records.WrongCode)
    remote.error, remote.is_offline = redact(describe(error)), isinstance(error, Offline)


def open_remote(runtime: Runtime, joined: JoinedRemote, key: str, code: str) -> Remote:
    folder = mirror_folder(runtime.home, joined.id)
    project, *more = joined.project.split("\n")
    about = (project, ANSWER_SECONDS, joined.last_cursor, more)
    remote = runtime.plugins.remote(RemoteAddress(joined.url, key, folder, runtime.env, *about))
    if not code:
        return remote
    from fleet_memory.sync.remotes.encrypted import Encrypted

    return Encrypted(remote, code)


def _exchange(runtime: Runtime, joined: JoinedRemote, outcome: SyncResult, is_last: bool) -> None:
    store, home = runtime.store, runtime.home
    if store.records.counts(State.MISSING):
        raise InvalidInput("Many memory files vanished. `fleet-memory status` says what to do.")
    # With a key for one team, the owner is out of reach, so that team's admins get what is held.
    own = store.remotes.get(PERSONAL)
    hands_over = joined.project and (joined.id == PERSONAL or (own and own.rights == Rights.READ))
    held_before = (math.inf if is_last else clock.now() - _HELD_FOR) if hands_over else None
    key, code = device_key.key_for(home, joined.url), device_key.code_for(home, joined.url)
    if joined.needs_code and not code:  # even if it has been emptied since
        records.check_format(records.ENCRYPTED_MARK, joined.url, joined.id != PERSONAL)
    with contextlib.closing(open_remote(runtime, joined, key, code)) as remote:
        for attempt in range(1, _ROUNDS + 1):
            try:
                return _round(store, joined, remote, outcome, held_before)
            except PushRaceLost:
                if attempt == _ROUNDS:
                    raise
                time.sleep(random.uniform(0, 0.05 * attempt))
            except StoreUnavailable:
                if attempt > 1:
                    raise
                # A kill may have left it with a lock, or half deleted.
                with contextlib.suppress(OSError):
                    remove_tree(mirror_folder(home, joined.id))
    return None


def _round(
    store: Store, joined: JoinedRemote, remote: Remote, total: SyncResult, held_before: float | None
) -> None:
    pull, sender = Pull(store, joined, remote), Push(store, joined.id)
    changes = pull.take()
    note_expiry(joined, changes)
    total.received += pull.received
    total.renamed += pull.renamed
    if joined.id == PERSONAL:
        join_offered(store, joined, changes.teams, changes.member)
    elif (team := store.teams.get(joined.id)) and changes.member not in ("", team.member):
        store.teams.put(team._replace(member=changes.member))
    delivery = sender.prepare(changes, held_before, pull.departed)
    if pull.lacks_format:
        delivery.files[records.FORMAT_PATH] = records.format_mark(joined.id != PERSONAL)
    if delivery.has_a_purge:
        joined.wants_new_root = True
        store.remotes.put(joined)
    remote.note_verdicts(delivery.verdicts)
    is_the_hub = joined.url == str(store.home.hub)
    # The hub must not be pruned in the middle of a push.
    with hub_locked(store.home) if is_the_hub else contextlib.nullcontext():
        pushed, refusals = _push(joined, remote, changes, delivery)
    was_unpurged = sender.record_landing(delivery, pushed)
    lingering = drop_departed(store, pull.departed)
    joined.seen_tip = "" if was_unpurged or lingering else pushed.cursor
    joined.last_cursor = pushed.cursor
    purge_copies(store)
    total.sent += len((delivery.memories.keys() - delivery.only_cues) & pushed.versions.keys())
    proposed = {*delivery.proposed, *delivery.followed, *delivery.handed_over}
    total.proposed += len(proposed & set(pushed.versions))
    if is_the_hub:
        erase_replaced_history(store.home)
    # An older server knows no guards, which must not hold up the memories.
    for path in pushed.refusals.keys() & delivery.guards if joined.id == PERSONAL else ():
        joined.problems[path] = f"{_GUARD_REFUSED} {pushed.refusals[path]}"
    unreported = {*delivery.guards, *delivery.relayed_purges, *delivery.only_cues}
    others = [each for each in pushed.refusals.items() if each[0] not in unreported]
    for path, reason in others[:_SHOWN_REFUSALS]:
        record = path in delivery.memories and store.records.get(delivery.memories[path].memory_id)
        refusals.append(f"{(record and record.memory.name) or path} was refused: {reason}")
    if refusals:
        raise PartlyRefused(" ".join(refusals))


def _push(
    joined: JoinedRemote, remote: Remote, changes: Changes, delivery: Delivery
) -> tuple[Pushed, list[str]]:
    files, refusals = delivery.in_order(), []
    if joined.wants_new_root and changes.rights is Rights.WRITE:
        try:
            pushed = remote.push(changes.cursor, files, erase=True)
            joined.wants_new_root = False
            return pushed, []
        except Rejected as error:  # a protected branch still takes the purge itself
            advice = "Allow forced pushes to its branch fleet-memory."
            refusals.append(f"Purged text is still in the remote's history. {advice} {error}")
    if files:
        return remote.push(changes.cursor, files, erase=False), refusals
    return Pushed(changes.cursor, {}), refusals


def mirror_folder(home: Home, remote_id: str) -> Path:
    return home.mirrors / f"{remote_id or 'own'}.git"


def sync_remotes(
    runtime: Runtime, remote_ids: Iterable[str], new_root: bool = False, is_last: bool = False
) -> dict[str, SyncResult]:
    """Sync each remote in turn. One that fails has the error in its result, and stops no other."""
    remotes, results = runtime.store.remotes, {id_: SyncResult() for id_ in remote_ids}
    silent: dict[str, Unanswered] = {}
    # Those that were offline go last, and a silent server is waited for once, not for each team.
    for remote in sorted(filter(None, map(remotes.get, results)), key=lambda r: r.is_offline):
        server = split_team_url(remote.url)[0]
        try:
            if server in silent:
                _skip(runtime.store, remote.id, silent[server])
                raise silent[server]
            is_own = remote.id == PERSONAL
            results[remote.id] = sync(runtime, remote.id, new_root and is_own, is_last)
        except (FleetMemoryError, OSError) as error:
            log_error(runtime.home, "sync", error)
            results[remote.id].error = error
            silent |= {server: error} if isinstance(error, Unanswered) else {}
    return results


def _skip(store: Store, remote_id: str, error: Exception) -> None:
    with locked(store.home.lock("sync"), -1):
        if remote := store.remotes.get(remote_id):
            remote.tried_at = clock.now()
            _note_failure(remote, error)
            store.remotes.put(remote)
