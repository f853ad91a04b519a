"""Giving a container or a CI runner the memory of its project, and delivering what it learns."""

from __future__ import annotations

import time

from fleet_memory.adapters.remote import Offline, PushRaceLost
from fleet_memory.app.settings import change_settings
from fleet_memory.app.switch import SwitchRequest, flip_switch
from fleet_memory.app.sync import RemoteReport, join_remote, sync_now
from fleet_memory.app.teams import bind_team
from fleet_memory.capture.learning import settle
from fleet_memory.core.errors import FleetMemoryError, InvalidInput
from fleet_memory.core.permissions import Rights
from fleet_memory.core.records import State
from fleet_memory.runtime import Runtime
from fleet_memory.store.remotes import PERSONAL, JoinedRemote, Remotes
from fleet_memory.sync.conflicts import resolve_sync_conflict, sync_conflicts
from fleet_memory.sync.engine import PartlyRefused
from fleet_memory.sync.joining import Invitation

_RETRY_AFTER = (1, 2, 4, 8)


def attach(runtime: Runtime, given: Invitation, agents: list[str]) -> list[RemoteReport]:
    """Fetch this project's memories, and switch on these agents or else all that are installed."""
    store, checkout = runtime.store, runtime.principal().checkout
    if not (checkout and checkout.remote) or checkout.remote.startswith("/"):
        raise InvalidInput(
            "Run it in a clone whose `origin` is the project's git remote, which is how the "
            "project is known."
        )
    earlier = Remotes(store.db).get(PERSONAL)
    if (earlier and not earlier.project) or (not earlier and store.records.counts(State.LIVE)):
        raise InvalidInput(
            "This home has memories or a remote of its own. `fleet-memory sync --remote URL` "
            "joins it."
        )
    if earlier and earlier.project != checkout.remote and given.is_for_a_server:
        raise InvalidInput(
            f"This home is attached to {earlier.project}, and serves one repository. Run this "
            "repository's jobs with a HOME of their own."
        )
    join_remote(runtime, given._replace(project=checkout.remote))
    reports = _synced(runtime, is_last=False)
    for team in store.teams.all():
        bind_team(runtime, team.name, None)
    rights = (Remotes(store.db).get(PERSONAL) or JoinedRemote("", "")).rights
    limits = {Rights.READ: {"access": "read"}, Rights.PROPOSE: {"approval": "always"}}
    if limit := limits.get(Rights(rights)):
        change_settings(runtime, limit)
    if flip_switch(runtime, SwitchRequest("on", agents)).has_failed:
        raise FleetMemoryError(
            "The agent could not be switched on. `fleet-memory status` says why."
        )
    return reports


def has_own_memories(runtime: Runtime) -> bool:
    """Return whether the remote gave anything but team memories."""
    return any(not place.team for place in runtime.store.records.counts())


def deliver(runtime: Runtime) -> list[RemoteReport]:
    """Send all that this machine has learnt or holds, or raise."""
    settle(runtime.store, runtime.env, lambda _: True, tells=False)
    try:
        reports = _synced(runtime, is_last=True)
    except FleetMemoryError as error:
        raise FleetMemoryError(f"This machine's changes were NOT delivered. {error}") from None
    if conflicts := sync_conflicts(runtime.store):
        for conflict in conflicts:  # nobody is here to choose, so both texts are kept
            resolve_sync_conflict(
                runtime.store, conflict, conflict.theirs, "Kept both.", conflict.memory.content
            )
        return deliver(runtime)
    return reports


def _synced(runtime: Runtime, is_last: bool) -> list[RemoteReport]:
    for delay in (*_RETRY_AFTER, None):
        reports = sync_now(runtime, is_last=is_last)
        errors = [each.error for each in reports if each.error]
        if not errors:
            break
        if not is_last and all(isinstance(each, PartlyRefused) for each in errors):
            break  # the fetch worked, and the delivery will say what did not
        if delay is None or not isinstance(errors[0], Offline | PushRaceLost):
            raise errors[0]
        time.sleep(delay)
    return reports
