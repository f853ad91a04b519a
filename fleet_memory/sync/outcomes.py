"""Learning what became of this device's proposals, and telling the user."""

from __future__ import annotations

from collections.abc import Iterator

from fleet_memory.adapters.remote import Changes
from fleet_memory.core import clock
from fleet_memory.core.memory import Memory
from fleet_memory.core.records import Revision, State
from fleet_memory.store.change import Action, Change
from fleet_memory.store.principal import OWNER
from fleet_memory.store.remotes import JoinedRemote
from fleet_memory.store.sent_holds import Outcome, SentHold
from fleet_memory.store.store import Store
from fleet_memory.store.writer import Writer
from fleet_memory.sync.arrivals import PendingArrivals
from fleet_memory.sync.local_state import LocalSyncState
from fleet_memory.sync.records import hold_path, memory_path

_TOLD_FOR = 7 * clock.DAY
_REMOVING = (Action.FORGET, Action.ABSORB, Action.PURGE, Action.EXPIRE)


def proposed_revision(store: Store, hold: SentHold) -> Revision | None:
    """Return the revision that a hold proposes, unless its text has been erased since."""
    revision = store.records.revision(hold.memory_id, hold.revision)
    return revision if revision and revision.content.name else None


def is_a_removal(revision: Revision) -> bool:
    return revision.action in _REMOVING


def settle_proposals(store: Store, remote: JoinedRemote, changes: Changes) -> None:
    """Record the outcome of each proposal that no longer waits. Call it after a pull."""
    holds, undecided = store.sent_holds, changes.undecided
    for hold in holds.all(remote.id):
        revision = proposed_revision(store, hold)
        if hold.outcome is Outcome.WAITING and hold_path(hold.id) in (undecided or ()):
            continue
        is_told = not hold.is_open and not clock.is_recent(hold.at, _TOLD_FOR)
        if is_told or revision is None:
            with store.transaction():
                holds.drop(hold.id)
        elif hold.outcome is Outcome.WAITING:
            outcome = _outcome(store, hold, revision)
            is_on_its_way = memory_path(hold.target) in remote.problems
            if is_on_its_way or PendingArrivals(store).get(hold.target):
                continue
            with store.writing() as writer:
                if outcome is Outcome.APPROVED:
                    _finish_promotion(store, writer, hold, revision)
                    holds.put(hold, outcome)
                elif undecided is not None:
                    holds.put(hold, Outcome.UNSENT if changes.is_behind else outcome)


def proposals_of(store: Store, remote_id: str) -> Iterator[dict[str, str]]:
    """Yield the name and outcome of each change that waits for approval, or lately did."""
    for hold in store.sent_holds.all(remote_id):
        revision = proposed_revision(store, hold)
        if revision and (hold.is_open or clock.is_recent(hold.at, _TOLD_FOR)):
            outcome = Outcome.WAITING if hold.is_open else hold.outcome
            yield {"name": revision.content.name, "outcome": outcome.value}


def _outcome(store: Store, hold: SentHold, proposed: Revision) -> Outcome:
    target = LocalSyncState(store, hold.target)
    if is_a_removal(proposed):
        return Outcome.REJECTED if target.is_kept else Outcome.APPROVED
    if hold.base is None:
        is_there = target.is_known or _namesake(store, hold, proposed)
        return Outcome.APPROVED if is_there else Outcome.REJECTED
    # The revision after the proposed one took it back.
    later = [each for each in store.records.history(hold.target) if each.number > hold.revision + 1]
    if any(each.content.text_hash == proposed.content.text_hash for each in later):
        return Outcome.APPROVED
    return Outcome.DECIDED if later else Outcome.REJECTED


def _namesake(store: Store, hold: SentHold, proposed: Revision) -> Memory | None:
    """Return the memory of that name which got the text, as when approval overwrites one."""
    found = store.records.named(proposed.content.name, hold.scope_ref)
    is_same = found and found.memory.content.text_hash == proposed.content.text_hash
    return found.memory if found and is_same and found.memory.id != hold.memory_id else None


def _finish_promotion(store: Store, writer: Writer, hold: SentHold, proposed: Revision) -> None:
    """Let the team's memory stand for the user's own, unless that has changed since."""
    source, namesake = store.records.get(hold.memory_id), _namesake(store, hold, proposed)
    target = LocalSyncState(store, namesake.id if namesake else hold.target)
    if not (source and hold.scope_ref.team):
        return
    if source.memory.scope_ref == hold.scope_ref:
        if source.memory.id != target.id:
            writer.guards.move(source.memory.id, target.id)
        return
    memory = source.memory
    if memory.content.text_hash != proposed.content.text_hash or target.state is State.TRASHED:
        return
    if source.state is State.LIVE and store.is_fresh(source):
        writer.apply(Change(Action.ABSORB, OWNER, memory.scope_ref, memory.content, memory.id))
    elif not (source.state is State.TRASHED and memory.scope_ref.team == hold.scope_ref.team):
        return
    writer.hand_over(memory.id, target.id)
    store.records.record_merge(memory.id, target.id)
