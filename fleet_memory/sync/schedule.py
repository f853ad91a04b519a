"""What each remote has yet to be sent, and when the worker next syncs it."""

from fleet_memory.core import clock
from fleet_memory.core.clock import delay_after, doubling
from fleet_memory.core.memory import Memory
from fleet_memory.core.permissions import Rights
from fleet_memory.store import meta
from fleet_memory.store.guards import OFFERS, StoredGuard
from fleet_memory.store.remotes import PERSONAL, JoinedRemote
from fleet_memory.store.store import Store
from fleet_memory.store.sync_tables import Outcome
from fleet_memory.store.tables import Tables


def unsent_guards(store: Tables, remote: JoinedRemote) -> list[tuple[StoredGuard, Memory]]:
    """Return them with their memories. A runner sends none, since no user sits at it."""
    found, may_send = [], remote.rights == Rights.WRITE and not remote.project
    offers = store.get(OFFERS)
    for guard in store.guards.all().values() if may_send else ():
        there = guard.sent if remote.id == PERSONAL else guard.offered
        is_news = guard.version > there and (guard.patterns or there)
        if is_news and (record := store.records.get(guard.memory_id)):
            memory, project = record.memory, store.projects.get(record.memory.scope_ref.owner)
            is_private = project and project.excluded and guard.patterns
            # A team has one offer for each memory, which is its first maker's to withdraw.
            maker, team = offers.get(memory.id, [""])[0], store.teams.get(remote.id)
            is_anothers = team and maker not in ("", team.member)
            if remote.id in (PERSONAL, memory.scope_ref.team) and not (is_private or is_anothers):
                found.append((guard, memory))
    return found


_RETRY_DELAYS = doubling(5, 30 * clock.MINUTE)
_EVERY = 5 * clock.MINUTE


def due_remotes(store: Store, at_once: bool = False) -> list[JoinedRemote]:
    """Return the remotes due to sync, or if `at_once` any with work pending, despite backoff."""
    remotes = store.remotes.all()
    if at_once:
        return [remote for remote in remotes if remote.error or _has_news(store, remote)]
    return [remote for remote in remotes if _is_due(store, remote)]


def count_unsent(store: Store, remote_id: str) -> int:
    proposals = store.sent_holds.all(remote_id, Outcome.UNSENT)
    return len(store.sync_bases.waiting(remote_id)) + len(proposals)


def _has_news(store: Store, remote: JoinedRemote) -> bool:
    may_send = remote.rights != Rights.READ
    has_unsent = may_send and (count_unsent(store, remote.id) or unsent_guards(store, remote))
    return not remote.synced_at or bool(has_unsent)


def _is_due(store: Store, remote: JoinedRemote) -> bool:
    since = abs(clock.now() - remote.tried_at)  # the clock may have been set back
    if remote.failures:
        return since > delay_after(remote.failures, _RETRY_DELAYS)
    occasions = (store.sessions.last_started(), store.get(meta.PUSHED_TO_HUB))
    is_asked = any(remote.tried_at < (at or 0) <= clock.now() for at in occasions)
    return since > _EVERY or is_asked or _has_news(store, remote)
