"""Giving a container or a CI runner the memory of its projects, and delivering what it learns.

Its home may be one that an earlier job attached with another key, or to another remote.
"""

import contextlib
import json
import os
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from fleet_memory.adapters.remote import Offline, PushRaceLost
from fleet_memory.app.switch import SwitchRequest, flip_switch
from fleet_memory.app.sync import RemoteReport, join_remote, sync_now
from fleet_memory.app.team_binding import bind_team
from fleet_memory.capture import transcript_tail
from fleet_memory.capture.settling import settle
from fleet_memory.core.errors import FAILURES, FleetMemoryError, InvalidInput, NotAllowed
from fleet_memory.core.memory import Scope, ScopeRef, repository_id
from fleet_memory.core.paths import is_absolute
from fleet_memory.core.permissions import Rights
from fleet_memory.core.records import ProposalKind, State
from fleet_memory.learn.lessons import draw_lessons, lessons_due
from fleet_memory.platform import worker
from fleet_memory.platform.files import remove_tree, unlink
from fleet_memory.platform.home import Home
from fleet_memory.platform.locks import locked
from fleet_memory.policy.grants import GrantKind, Grants
from fleet_memory.runtime import Runtime
from fleet_memory.store import meta
from fleet_memory.store.remotes import PERSONAL, JoinedRemote
from fleet_memory.store.store import Store
from fleet_memory.store.sync_tables import Outcome
from fleet_memory.sync.accounts import account_of
from fleet_memory.sync.conflicts import resolve_sync_conflict, sync_conflicts
from fleet_memory.sync.device_key import keep_key, key_for, recover_attachment, release_key
from fleet_memory.sync.engine import PartlyRefused
from fleet_memory.sync.joining import Invitation, probe
from fleet_memory.sync.local_state import LocalSyncState
from fleet_memory.sync.schedule import count_unsent

T = TypeVar("T")
_RETRY_AFTER = (1, 2, 4, 8)
Opener = Callable[[], contextlib.AbstractContextManager[Runtime]]
_OWN_HOME = "Run this job with a HOME of its own."


def _attachable_project(runtime: Runtime) -> str:
    """Return the git remote of the project here, or refuse a home that is somebody's own."""
    store, checkout = runtime.store, runtime.principal().checkout
    if not (checkout and checkout.remote) or is_absolute(checkout.remote):
        clone = "a clone whose `origin` is the project's git remote"
        raise InvalidInput(f"Run it in {clone}, which is how the project is known.")
    recover_attachment(store)
    earlier = store.remotes.get(PERSONAL)
    if (earlier and not earlier.project) or (not earlier and store.records.counts(State.LIVE)):
        advice = "`fleet-memory sync --remote URL` joins it."
        raise InvalidInput(f"This home has memories or a remote of its own. {advice}")
    return checkout.remote


def attach(runtime: Runtime, given: Invitation, agents: list[str]) -> None:
    """Fetch this project's memories, and switch on these agents or else all that are installed."""
    store, project = runtime.store, _attachable_project(runtime)
    earlier = store.remotes.get(PERSONAL)
    served = earlier.project.split("\n") if earlier else []
    if served and project not in served and given.is_for_a_server:
        runtime.require_the_user("attaches a home to another repository")
        given = given._replace(must_answer=True)  # a key that lacks it must be refused beforehand
    projects = list(dict.fromkeys([*served, project]))
    _with_retries(lambda: join_remote(runtime, given._replace(project="\n".join(projects))))
    _with_retries(lambda: _sync(runtime, is_last=False))
    teams = store.teams.all(joined_only=True)
    account = _with_retries(lambda: account_of(runtime, given.url, given.key)) if teams else None
    if teams and projects[1:] and given.is_for_a_server:
        # Which of them the server gave for this repository, and not for another.
        places, repository = store.records.latest_changes(), repository_id(project)
        if not (account and account.team):
            teams = [each for each in teams if ScopeRef.of_team(each.id, repository) in places]
    store.put(meta.HAS_UNSEEN_TEAMS, bool(account and account.teams > len(teams)))
    for team in teams:
        bind_team(runtime, team.name, None)
    _fit_settings(runtime, _limits_of_the_key(runtime))
    if flip_switch(runtime, SwitchRequest("on", agents)).has_failed:
        cause = "The agent could not be switched on."
        raise FleetMemoryError(f"{cause} `fleet-memory status` says why.")


def _fit_settings(runtime: Runtime, limits: dict[str, str]) -> None:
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
    with contextlib.suppress(*FAILURES):  # the saves matter more
        _learn_from_the_job(runtime)
    try:
        reports = _with_retries(lambda: _sync(runtime, is_last=True))
    except FleetMemoryError as error:
        raise FleetMemoryError(f"This machine's changes were NOT delivered. {error}") from None
    if conflicts := sync_conflicts(runtime.store):
        for conflict in conflicts:  # nobody is here to choose, so both texts are kept
            ours = conflict.memory.content
            resolve_sync_conflict(runtime.store, conflict, conflict.theirs, "Kept both.", ours)
        return deliver(runtime)
    return reports


def _learn_from_the_job(runtime: Runtime) -> None:
    """Draw the lessons now, since the machine may be gone before the worker gets to that."""
    store, own = runtime.store, runtime.store.remotes.get(PERSONAL)
    if runtime.settings.lessons and own and own.rights == Rights.WRITE:
        transcript_tail.catch_up(runtime, -1)
        with locked(runtime.home.lock("job-lessons"), -1):
            if due := lessons_due(store):
                draw_lessons(store, due, store.findings.new_run())


def _with_retries(attempt: Callable[[], T]) -> T:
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
        if (running := worker.announce_job(home)) is not None:
            job.callback(os.close, running)
        yield attaching


def _release(runtime: Runtime, given: Invitation) -> bool:
    """End an earlier job's hold on the home, if it must end. Return whether it is to be erased."""
    store, home = runtime.store, runtime.home
    given, remotes = given._replace(project=_attachable_project(runtime)), store.remotes
    if (earlier := remotes.get(PERSONAL)) is None:
        return False
    old_key = key_for(home, earlier.url)
    if earlier.url.rstrip("/") == given.url.rstrip("/"):
        if old_key == given.key:
            return False
        if not given.key:
            raise InvalidInput("Set FLEET_MEMORY_KEY to this job's key.")
    new = _with_retries(lambda: account_of(runtime, given.url, given.key))
    old = None
    with contextlib.suppress(FleetMemoryError):
        old = account_of(runtime, earlier.url, old_key)
    is_same = bool(old and new and old.id == new.id)
    if old and new and is_same and new.narrowing in (old.narrowing, ("", "")):
        return False  # the same account's key, and no narrower
    runtime.require_the_user("attaches a home with another key or to another remote")
    if worker.jobs_are_running(home) or worker.sessions_are_open(home):
        raise NotAllowed(f"A job with another key is still running in this home. {_OWN_HOME}")
    if not store.ledger.is_empty():
        cause = "An agent's own notes here may hold what a job with another key got."
        raise NotAllowed(f"{cause} {_OWN_HOME}")
    successor = given._replace(project=earlier.project) if is_same else None
    _deliver_leftovers(runtime, earlier, successor)
    joined = JoinedRemote(PERSONAL, given.url.rstrip("/"), project=given.project)
    _with_retries(lambda: probe(runtime, joined, given._replace(must_answer=True), False))
    _fit_settings(runtime, {})
    worker.stop_worker(home)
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
        cause = "This home has what a job with another key saved."
        raise NotAllowed(f"{cause} {error} {_OWN_HOME}") from None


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
            release_key(runtime.store, successor.url.rstrip("/"))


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
    held = (change for each in store.proposals.all(ProposalKind.HELD) for change in each.changes)
    return any(change.scope_ref.scope is not Scope.THREAD for change in held)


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
            remove_tree(folder)
    for database in (home.index, home.archive, home.state):
        for file in home.root.glob(f"{database.name}*"):
            unlink(file)
    if home.keys.exists():  # last, since it says whose the rest was
        remove_tree(home.keys)
