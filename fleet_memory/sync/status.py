"""The sync status of each remote, and what of it needs the user."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from fleet_memory.core import clock
from fleet_memory.core.errors import Attention
from fleet_memory.core.text import counted
from fleet_memory.store import meta
from fleet_memory.store.remotes import PERSONAL
from fleet_memory.store.store import Store
from fleet_memory.sync.conflicts import rejected_team_deletions, sync_conflicts
from fleet_memory.sync.key_expiry import expiry_attention
from fleet_memory.sync.membership import kept_memories
from fleet_memory.sync.proposing import proposals_of
from fleet_memory.sync.schedule import count_unsent

_SHOWN_PROBLEMS = 20
_OUTCOMES = {
    "waiting": "Waiting for approval{by}: {names}.",
    "approved": "Approved{by}: {names}.",
    "rejected": "Rejected{by}: {names}. What you promoted is still yours, and other text is in "
    "the trash or in the memory's `log`.",
    "decided": "Reviewed{by}, and changed since: {names}.",
}


@dataclass(frozen=True)
class SyncStatus:
    state: str = "off"
    """The first state that applies: off, offline, failed, first_sync, held, waiting or ready."""
    remote: str | None = None
    team: str | None = None
    waiting: int = 0
    held: int = 0
    problems: dict[str, str] = field(default_factory=dict)
    error: str = ""
    last_sync: str | None = None
    proposals: list[dict[str, str]] = field(default_factory=list)
    """The `name` and `outcome` of each change that waits for approval there, or lately did."""
    conflicts: int = 0
    """How many of the held items are memories that were changed on two devices at once."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def line(self) -> str:
        parts = [] if self.state == "held" else [self.state.replace("_", " ")]
        parts += [f"{counted(self.waiting, 'change')} to send"] if self.waiting else []
        parts += [f"{counted(self.conflicts, 'conflict')} to settle in Review"] * bool(
            self.conflicts
        )
        parts += [f"{counted(len(self.problems), 'file')} not taken"] * bool(self.problems)
        if others := max(self.held - self.conflicts - len(self.problems), 0):
            parts.append(f"{counted(others, 'item')} held")
        title = f"Team {self.team}" if self.team else "Sync"
        return f"{title}: {', '.join(parts)}{f' ({self.remote})' if self.remote else ''}."

    def attention(self) -> Iterator[Attention]:
        if self.error:
            retry = "Changes wait here; `fleet-memory sync` tries again now."
            yield Attention("sync", f"Sync failed. {self.error.removesuffix('.')}. {retry}")
        for path, reason in list(self.problems.items())[:_SHOWN_PROBLEMS]:
            yield Attention("sync_item", f"{path} of {self.remote} was not taken. {reason}")
        for outcome, line in _OUTCOMES.items():
            if names := [each["name"] for each in self.proposals if each["outcome"] == outcome]:
                more = " and more" if names[_SHOWN_PROBLEMS:] else ""
                shown = ", ".join(names[:_SHOWN_PROBLEMS]) + more
                by = f" by the team {self.team}" if self.team else ""
                yield Attention("proposal", line.format(by=by, names=shown))


def sync_status(store: Store, remote_id: str = PERSONAL) -> SyncStatus:
    remote, team = store.remotes.get(remote_id), store.teams.get(remote_id)
    name = team.name if team else None
    if remote is None:
        return SyncStatus(team=name)
    waiting = count_unsent(store, remote_id)
    held = sum(each.remote == remote_id for each in store.sync.arrivals())
    conflicts = sum(c.held.remote == remote_id for c in sync_conflicts(store)) if held else 0
    held += len(remote.problems)
    states = {
        "offline": remote.is_offline,
        "failed": remote.error,
        "first_sync": not remote.synced_at,
        "held": held,
        "waiting": waiting,
    }
    state = next((state for state, holds in states.items() if holds), "ready")
    last = clock.iso(remote.synced_at) if remote.synced_at else None
    about = (remote.problems, remote.error, last, list(proposals_of(store, remote_id)))
    return SyncStatus(state, remote.url, name, waiting, held, *about, conflicts)


def held_attention(store: Store) -> Iterator[Attention]:
    yield from expiry_attention(store)
    if notice := store.get(meta.ERASED_ON_ORDER):
        yield Attention("erased", notice)
    if clashes := len(sync_conflicts(store)):
        changed = counted(clashes, "memory was", "memories were")
        message = f"{changed} changed on two devices at once: `fleet-memory conflicts` shows how."
        yield Attention("sync_conflict", message)
    for team in store.teams.all():
        if not store.remotes.get(team.id) and (kept := kept_memories(store, team.id)):
            stayed = f"{counted(kept, 'memory', 'memories')} of it stayed here, hidden from agents"
            advice = f"`fleet-memory teams leave {team.name}` removes them."
            yield Attention("team_left", f"You left the team {team.name}, and {stayed}. {advice}")
    for memory in rejected_team_deletions(store):
        cause = f"The team forgot {memory.name}, so it is on this device only."
        other = "saving its text under a new name shares it again"
        yield Attention("sync_item", f"{cause} `fleet-memory forget {memory.id}` agrees; {other}.")
