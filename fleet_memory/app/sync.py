"""Joining, syncing with and leaving remotes."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from fleet_memory.adapters.remote import Offline, Unanswered
from fleet_memory.app.teams import join_team
from fleet_memory.core import clock
from fleet_memory.core.erase_order import EraseOrdered
from fleet_memory.core.errors import InvalidInput, NotAllowed
from fleet_memory.core.permissions import Rights
from fleet_memory.core.remote_urls import SERVER_KEY_PREFIX
from fleet_memory.platform import terminal
from fleet_memory.runtime import Runtime
from fleet_memory.store import meta
from fleet_memory.store.remotes import PERSONAL
from fleet_memory.sync import engine, key_expiry
from fleet_memory.sync.accounts import account_of, record_owner, recorded_owners
from fleet_memory.sync.conflicts import resolve_by_model, sync_conflicts
from fleet_memory.sync.device_key import check_key, code_for, key_for
from fleet_memory.sync.joining import Invitation, join_checked
from fleet_memory.sync.status import SyncStatus, sync_status
from fleet_memory.worker.ordered_erasure import obey_erase_orders
from fleet_memory.worker.purge import finish_purges


class RemoteReport(NamedTuple):
    """How one remote stands after a sync, and what was exchanged."""

    status: SyncStatus
    sent: int
    received: int
    renamed: list[str]
    error: Exception | None
    warnings: list[str]
    proposed: int = 0
    """How many changes went to wait for approval elsewhere."""

    def to_json(self) -> dict[str, Any]:
        exchanged = ("sent", "received", "renamed", "proposed")
        return self.status.to_json() | {key: getattr(self, key) for key in exchanged}


def remote_statuses(runtime: Runtime) -> list[SyncStatus]:
    return [sync_status(runtime.store, remote.id) for remote in runtime.store.remotes.all()]


def personal_status(runtime: Runtime) -> SyncStatus:
    return sync_status(runtime.store)


def has_had_an_account(runtime: Runtime) -> bool:
    """Return whether a key could be another account's than this home's."""
    return bool(recorded_owners(runtime.home) or runtime.store.remotes.all())


def join_remote(runtime: Runtime, given: Invitation) -> None:
    """Join the user's own remote. A key for one team joins that team instead."""
    joined = runtime.store.remotes.get(PERSONAL)
    is_new = not (joined and joined.url.rstrip("/") == given.url.rstrip("/"))
    if given.brings or (is_new and not given.project):  # a runner's home has nothing to send yet
        runtime.require_the_user("chooses where memories are sent")
    given = given._replace(url=given.url.rstrip("/")) if given.is_for_a_server else given
    with _hearing_orders(runtime):
        if not given.project and (team := _team_of_the_key(runtime, given)):
            join_team(runtime, team, given, "", None)
        else:
            join_checked(runtime, PERSONAL, given)


@contextlib.contextmanager
def _hearing_orders(runtime: Runtime) -> Iterator[None]:
    """If a server refuses a key, find out whether this device is to erase, and do it."""
    try:
        yield
    except (NotAllowed, EraseOrdered):
        remotes, home = runtime.store.remotes.all(), runtime.home
        ids = [each.id for each in remotes if key_for(home, each.url).startswith(SERVER_KEY_PREFIX)]
        obey_erase_orders(runtime, engine.sync_remotes(runtime, ids))
        if ids and (notice := runtime.store.get(meta.ERASED_ON_ORDER)):
            raise NotAllowed(notice) from None
        raise


def _team_of_the_key(runtime: Runtime, given: Invitation) -> str:
    if given.key:
        check_key(given.url, given.key)
    try:
        account = account_of(runtime, given.url, given.key)
    except Unanswered:
        raise
    except Offline:
        return ""
    return account.team if account else ""


def join_commands(runtime: Runtime) -> list[dict[str, str]]:
    """Return each encrypted remote's code, with the command that joins it on another device."""
    found = []
    for remote in runtime.store.remotes.all():
        if code := code_for(runtime.home, remote.url):
            team = runtime.store.teams.get(remote.id)
            words = ["teams", "join", team.name, "--as", "NAME"] if team else ["sync"]
            command = terminal.join(
                ["fleet-memory", *words, "--remote", remote.url, "--code", code]
            )
            found.append({"remote": remote.url, "code": code, "command": command})
    return found


def renew_keys(runtime: Runtime) -> list[str]:
    """Renew this device's keys to team servers, and say until when each holds."""
    runtime.require_the_user("renews a key")
    with _hearing_orders(runtime):
        renewed = key_expiry.renew_keys(runtime)
    return [
        f"The key to {url} "
        + (f"now expires at {clock.iso(clock.now() + left)}." if left else "never expires.")
        for url, left in renewed.items()
    ]


def leave_remote(runtime: Runtime) -> None:
    runtime.store.put(meta.ERASED_ON_ORDER, None)
    with engine.leaving(runtime.store, PERSONAL) as remote:
        if remote:
            record_owner(runtime, remote)


def sync_now(
    runtime: Runtime, only: str | None = None, erase_history: bool = False, is_last: bool = False
) -> list[RemoteReport]:
    """Sync one remote or else all, and have the text model settle what conflicts it may."""
    ids = [remote.id for remote in runtime.store.remotes.all() if only in (None, remote.id)]
    if not ids or (erase_history and PERSONAL not in ids):
        raise InvalidInput("Sync is off. `fleet-memory sync --remote URL` joins a remote.")
    results = engine.sync_remotes(runtime, ids, erase_history, is_last)
    obey_erase_orders(runtime, results)
    if only is None:  # a server may have named new teams
        new = [each.id for each in runtime.store.remotes.all() if each.id not in ids]
        results |= engine.sync_remotes(runtime, new)
        if len(results) > 1 and _waited_for_a_team(runtime):
            _sync_again(runtime, results, [PERSONAL], is_last)
    resolved, warnings = resolve_by_model(runtime)
    _sync_again(runtime, results, ids if resolved else [], is_last=False)
    finish_purges(runtime.store)
    warnings = [*warnings, *(each.message for each in key_expiry.expiry_attention(runtime.store))]
    reports = []
    for id_, r in results.items():
        exchanged = (r.sent, r.received, r.renamed, r.error, warnings, r.proposed)
        reports.append(RemoteReport(sync_status(runtime.store, id_), *exchanged))
    return reports


def _waited_for_a_team(runtime: Runtime) -> bool:
    """Return whether a held change needed a team's memory, or a team now has a promoted one."""
    own, status = runtime.store.remotes.get(PERSONAL), sync_status(runtime.store)
    has_more = own and own.rights != Rights.READ and status.waiting
    return bool(has_more) or any(path.startswith("held/") for path in status.problems)


def _sync_again(
    runtime: Runtime, results: dict[str, engine.SyncResult], ids: list[str], is_last: bool
) -> None:
    working = [id_ for id_ in ids if not results[id_].error]
    for id_, again in engine.sync_remotes(runtime, working, is_last=is_last).items():
        results[id_].sent, results[id_].error = results[id_].sent + again.sent, again.error


def has_sync_conflicts(runtime: Runtime) -> bool:
    return bool(sync_conflicts(runtime.store))
