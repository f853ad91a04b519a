"""Giving a container or a CI runner the memory of its project, and delivering what it learns."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from typing import TypeVar

from fleet_memory.adapters.remote import Offline, PushRaceLost
from fleet_memory.app.switch import SwitchRequest, flip_switch
from fleet_memory.app.sync import RemoteReport, join_remote, sync_now
from fleet_memory.app.teams import bind_team
from fleet_memory.capture.learning import settle
from fleet_memory.core.errors import FleetMemoryError, InvalidInput
from fleet_memory.core.permissions import Rights
from fleet_memory.core.records import State
from fleet_memory.runtime import Runtime
from fleet_memory.store import meta
from fleet_memory.store.remotes import PERSONAL
from fleet_memory.sync.attachment import recover_attachment
from fleet_memory.sync.conflicts import resolve_sync_conflict, sync_conflicts
from fleet_memory.sync.engine import PartlyRefused
from fleet_memory.sync.joining import Invitation

T = TypeVar("T")
_RETRY_AFTER = (1, 2, 4, 8)


def attachable_project(runtime: Runtime) -> str:
    """Return the git remote of the project here, or refuse a home that is somebody's own."""
    store, checkout = runtime.store, runtime.principal().checkout
    if not (checkout and checkout.remote) or checkout.remote.startswith("/"):
        raise InvalidInput(
            "Run it in a clone whose `origin` is the project's git remote, which is how the "
            "project is known."
        )
    recover_attachment(store)
    earlier = store.remotes.get(PERSONAL)
    if (earlier and not earlier.project) or (not earlier and store.records.counts(State.LIVE)):
        raise InvalidInput(
            "This home has memories or a remote of its own. `fleet-memory sync --remote URL` "
            "joins it."
        )
    return checkout.remote


def attach(runtime: Runtime, given: Invitation, agents: list[str]) -> list[RemoteReport]:
    """Fetch this project's memories, and switch on these agents or else all that are installed."""
    store, project = runtime.store, attachable_project(runtime)
    earlier = store.remotes.get(PERSONAL)
    if earlier and earlier.project != project and given.is_for_a_server:
        raise InvalidInput(
            f"This home is attached to {earlier.project}, and serves one repository. Run this "
            "repository's jobs with a HOME of their own."
        )
    retried(lambda: join_remote(runtime, given._replace(project=project)))
    reports = retried(lambda: _sync(runtime, is_last=False))
    for team in store.teams.all(joined_only=True):
        bind_team(runtime, team.name, None)
    fit_settings(runtime, _limits_of_the_key(runtime))
    if flip_switch(runtime, SwitchRequest("on", agents)).has_failed:
        raise FleetMemoryError(
            "The agent could not be switched on. `fleet-memory status` says why."
        )
    return reports


def fit_settings(runtime: Runtime, limits: dict[str, str]) -> None:
    """Narrow these settings, and give back those that were narrowed for an earlier key."""
    before = runtime.store.get(meta.SETTINGS_BEFORE_ATTACH)
    if not (before or limits):
        return
    from fleet_memory.app.settings import change_settings  # slow to import, and most keys fit

    now = {key: runtime.settings.value(key) for key in limits}
    typed = {key: each if isinstance(each, str) else json.dumps(each) for key, each in now.items()}
    runtime.store.put(meta.SETTINGS_BEFORE_ATTACH, typed | before)
    change_settings(runtime, before | limits)
    kept = {key: (typed | before)[key] for key in limits}
    runtime.store.put(meta.SETTINGS_BEFORE_ATTACH, kept)


def _limits_of_the_key(runtime: Runtime) -> dict[str, str]:
    """Return the settings that keep an agent from saving what the key could not deliver."""
    rights = {each.id: each.rights for each in runtime.store.remotes.all()}
    if set(rights.values()) == {Rights.READ}:
        return {"access": "read"}
    if rights[PERSONAL] == Rights.READ:  # the key is for one team
        rules = dict.fromkeys([*runtime.settings.deny, "write:project", "write:user"])
        return {"deny": json.dumps(list(rules))}
    return {"approval": "always"} if rights[PERSONAL] == Rights.PROPOSE else {}


def has_own_memories(runtime: Runtime) -> bool:
    """Return whether the remote gave anything but team memories."""
    return any(not scope_ref.team for scope_ref in runtime.store.records.counts())


def deliver(runtime: Runtime) -> list[RemoteReport]:
    """Send all that this machine has learnt or holds, or raise."""
    settle(runtime.store, runtime.env, lambda _: True, tells=False)
    try:
        reports = retried(lambda: _sync(runtime, is_last=True))
    except FleetMemoryError as error:
        raise FleetMemoryError(f"This machine's changes were NOT delivered. {error}") from None
    if conflicts := sync_conflicts(runtime.store):
        for conflict in conflicts:  # nobody is here to choose, so both texts are kept
            resolve_sync_conflict(
                runtime.store, conflict, conflict.theirs, "Kept both.", conflict.memory.content
            )
        return deliver(runtime)
    return reports


def retried(attempt: Callable[[], T]) -> T:
    """Try what needs the remote again after each pause, unless waiting has used their time up."""
    deadline = time.monotonic() + sum(_RETRY_AFTER)
    for delay in _RETRY_AFTER:
        try:
            return attempt()
        except (Offline, PushRaceLost):
            if (left := deadline - time.monotonic()) <= 0:
                raise
            time.sleep(min(delay, left))
    return attempt()


def _sync(runtime: Runtime, is_last: bool) -> list[RemoteReport]:
    reports = sync_now(runtime, is_last=is_last)
    errors = [each.error for each in reports if each.error]
    # If only changes were refused, the fetch worked, and the delivery will say what did not.
    if errors and (is_last or not all(isinstance(each, PartlyRefused) for each in errors)):
        raise errors[0]
    return reports
