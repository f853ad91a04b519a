"""Joining, syncing with and leaving remotes."""

from __future__ import annotations

import shlex
from typing import Any, NamedTuple

from fleet_memory.core.errors import InvalidInput
from fleet_memory.runtime import Runtime
from fleet_memory.store.remotes import PERSONAL, Remotes
from fleet_memory.sync import engine
from fleet_memory.sync.conflicts import resolve_by_model, sync_conflicts
from fleet_memory.sync.device_key import code_for
from fleet_memory.sync.joining import Invitation, join_checked
from fleet_memory.sync.status import SyncStatus, sync_status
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
        return self.status.to_json() | {
            key: getattr(self, key) for key in ("sent", "received", "renamed", "proposed")
        }


def remote_statuses(runtime: Runtime) -> list[SyncStatus]:
    return [sync_status(runtime.store, remote.id) for remote in Remotes(runtime.store.db).all()]


def personal_status(runtime: Runtime) -> SyncStatus:
    return sync_status(runtime.store)


def join_remote(runtime: Runtime, given: Invitation) -> None:
    if given.is_for_a_server:
        given = given._replace(url=given.url.rstrip("/"))
    join_checked(runtime, PERSONAL, given)


def join_commands(runtime: Runtime) -> list[dict[str, str]]:
    """Return each encrypted remote's code, with the command that joins it on another device."""
    found = []
    for remote in Remotes(runtime.store.db).all():
        if code := code_for(runtime.home, remote.url):
            team = runtime.store.teams.get(remote.id)
            words = ["teams", "join", team.name, "--as", "NAME"] if team else ["sync"]
            command = shlex.join(["fleet-memory", *words, "--remote", remote.url, "--code", code])
            found.append({"remote": remote.url, "code": code, "command": command})
    return found


def leave_remote(runtime: Runtime) -> None:
    engine.leave(runtime.store, PERSONAL)


def sync_now(
    runtime: Runtime, only: str | None = None, erase_history: bool = False, is_last: bool = False
) -> list[RemoteReport]:
    """Sync one remote or else all, and have the text model settle what conflicts it may."""
    ids = [remote.id for remote in Remotes(runtime.store.db).all() if only in (None, remote.id)]
    if not ids or (erase_history and PERSONAL not in ids):
        raise InvalidInput("Sync is off. `fleet-memory sync --remote URL` joins a remote.")
    results = engine.sync_remotes(runtime, ids, erase_history, is_last)
    if only is None:  # a server may have named new teams
        new = [each.id for each in Remotes(runtime.store.db).all() if each.id not in ids]
        results |= engine.sync_remotes(runtime, new)
        # A held change may have waited for a team's memory.
        if len(results) > 1 and any(
            path.startswith("held/") for path in sync_status(runtime.store).problems
        ):
            engine.sync_remotes(runtime, [PERSONAL], is_last=is_last)
    resolved, warnings = resolve_by_model(runtime)
    working = [id_ for id_ in ids if resolved and not results[id_].error]
    for id_, again in engine.sync_remotes(runtime, working).items():
        results[id_].sent, results[id_].error = results[id_].sent + again.sent, again.error
    finish_purges(runtime.store)
    return [
        RemoteReport(
            sync_status(runtime.store, id_),
            r.sent,
            r.received,
            r.renamed,
            r.error,
            warnings,
            r.proposed,
        )
        for id_, r in results.items()
    ]


def has_sync_conflicts(runtime: Runtime) -> bool:
    return bool(sync_conflicts(runtime.store))
