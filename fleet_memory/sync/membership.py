"""Following a server's word on which teams the user is in."""

from __future__ import annotations

from collections.abc import Mapping

from fleet_memory.core.memory import team_id
from fleet_memory.core.records import KEPT, ProposalKind, State
from fleet_memory.store.change import Action, Change
from fleet_memory.store.principal import OWNER
from fleet_memory.store.remotes import JoinedRemote, Remotes
from fleet_memory.store.store import Store
from fleet_memory.store.sync_bases import SyncBases
from fleet_memory.store.teams import Team
from fleet_memory.sync.holds import Holds
from fleet_memory.sync.local_state import LocalSyncState


def join_offered(
    store: Store, personal: JoinedRemote, offered: Mapping[str, str], member: str
) -> None:
    """Join the account's teams, but not one that the user left or whose name another team has."""
    remotes = Remotes(store.db)
    for name, url in offered.items():
        team = store.teams.get(team_id(name)) or Team(team_id(name), name)
        is_taken = (
            remotes.get(team.id)
            or team.last_remote
            or any(each.url == url for each in remotes.all())
        )
        if not is_taken and not kept_memories(store, team.id):
            store.teams.put(team._replace(member=member, last_remote=url))
            remotes.put(JoinedRemote(team.id, url, project=personal.project))


def kept_memories(store: Store, team: str) -> int:
    records = map(store.records.get, SyncBases(store.db).memories_of(team))
    return sum(bool(each and each.state in KEPT) for each in records)


def drop_team(store: Store, team: Team) -> None:
    """Erase a team's memories here without forgetting them, which would spread to the team."""
    bases, holds = SyncBases(store.db), Holds(store, team.id)
    with store.writing() as writer:
        Remotes(store.db).drop(team.id)
        for record in filter(None, map(store.records.get, bases.memories_of(team.id))):
            memory = record.memory
            # Only forgetting gets past a file that is missing or was just edited.
            actions = [Action.FORGET] * (record.state in KEPT) + [Action.EXPIRE] * (
                record.state is not State.PURGED
            )
            for action in actions:
                writer.apply(Change(action, OWNER, memory.place, memory.content, memory.id))
            store.tombstones.lift(memory.id)
            bases.disown(memory.id, memory.place, LocalSyncState(store, memory.id).head)
        for hold_id in holds.received().values():
            holds.forget(hold_id)
        for proposal in writer.proposals.all(ProposalKind.HELD):
            if any(change.place.team == team.id for change in proposal.changes):
                writer.proposals.drop(proposal.id)
        store.teams.put(team._replace(last_remote=""))
