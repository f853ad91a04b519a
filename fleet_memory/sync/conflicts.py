"""Listing and resolving conflicts, where two devices changed the same part of a memory."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import BaseModel

from fleet_memory.adapters.templates import render
from fleet_memory.core import clock
from fleet_memory.core.errors import Ambiguous, FleetMemoryError, InvalidInput, NotFound
from fleet_memory.core.hidden_text import find_hidden_text
from fleet_memory.core.limits import check_content
from fleet_memory.core.memory import Author, Content, Memory
from fleet_memory.core.names import name_key
from fleet_memory.core.records import State
from fleet_memory.core.secrets import mask_secrets
from fleet_memory.core.text import shorten
from fleet_memory.llm.model_run import JUNK, ModelRun, Unusable
from fleet_memory.platform.locks import locked
from fleet_memory.policy.view import View
from fleet_memory.runtime import Runtime
from fleet_memory.store.change import Action, Change
from fleet_memory.store.principal import OWNER, TEXT_MODEL
from fleet_memory.store.store import Store
from fleet_memory.store.writer import Writer
from fleet_memory.sync import local_state
from fleet_memory.sync.merge import merge_fields
from fleet_memory.sync.names import free_name, resolve_name_clash
from fleet_memory.sync.receive import Arrival

KEPT_DAYS = 30


@dataclass(frozen=True)
class SyncConflict:
    memory: Memory
    held: local_state.PendingArrival
    base: Content | None

    @property
    def theirs(self) -> Content:
        return self.held.shared.keeping_absent(self.held.shared.content, self.memory.content)


class Resolution(NamedTuple):
    memory: Memory
    ours: Content
    theirs: Content
    result: int
    judgment: str
    at: float

    @property
    def can_be_reverted(self) -> bool:
        return self.memory.revision == self.result

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.memory.id,
            "name": self.memory.name,
            "ours": self.ours.body,
            "theirs": self.theirs.body,
            "judgment": self.judgment,
            "at": clock.iso(self.at),
            "can_be_reverted": self.can_be_reverted,
        }


class _Judgment(BaseModel):
    reason: str
    description: str
    body: str


def sync_conflicts(store: Store) -> list[SyncConflict]:
    """Return the open sync conflicts, including teammates' changes that the user rejected."""
    found = []
    under_review = store.proposals.memory_ids()
    for held in local_state.PendingArrivals(store).all():
        here = local_state.LocalSyncState(store, held.shared.id)
        is_reviewed = held.remote and here.id in under_review
        if here.record and here.is_kept and held.shared.state is State.LIVE and not is_reviewed:
            base = here.base(held.shared.lineage)
            is_approved = held.remote and here.has_seen(held.shared.lineage[-1])
            if not (is_approved or here.record.memory.content.says_the_same(held.shared.content)):
                found.append(SyncConflict(here.record.memory, held, base and base.content))
    return found


def rejected_team_deletions(store: Store) -> list[Memory]:
    """Return the memories that a teammate forgot but that the user chose to keep."""
    held = (each.shared for each in local_state.PendingArrivals(store).all())
    gone = {each.id for each in held if each.state is not State.LIVE}
    records = map(store.records.get, sorted(gone - store.proposals.memory_ids()))
    return [each.memory for each in records if each]


def resolve_sync_conflict(
    store: Store,
    seen: SyncConflict,
    content: Content,
    judgment: str,
    beside: Content | None = None,
    author: Author | None = None,
) -> None:
    """Resolve a conflict with the text of `content`, saving any `beside` as a separate memory."""
    memory = seen.memory
    with locked(store.home.lock("sync"), -1), store.writing() as writer:
        held, now = local_state.PendingArrivals(store).get(memory.id), store.records.get(memory.id)
        is_as_seen = now and now.memory.revision == memory.revision
        if not (held and held.blob == seen.held.blob and is_as_seen):
            raise FleetMemoryError(f"{memory.name!r} has just changed. Look at the conflict again.")
        result = theirs = Arrival(store, writer, held).adopt()
        content = merge_fields(content, seen.base, memory.content, theirs.content)
        content = held.shared.keeping_absent(content, memory.content)
        if not content.says_the_same(theirs.content):
            result = writer.apply_as_owner(Action.SYNC, theirs, content, author)
        resolve_name_clash(store, writer, memory.id, set())
        if beside:
            _save_beside(store, writer, result, beside)
        revisions = (memory.revision, theirs.revision, result.revision)
        store.sync.add_resolution(memory.id, revisions, judgment)


def model_eligible_conflicts(store: Store) -> list[SyncConflict]:
    """Return the conflicts that the model has not tried yet and may see.

    That excludes memories hidden from any agent, and changes from a team that needs review.
    """
    reviewed = {team.id for team in store.teams.all() if team.needs_review}
    untried = (each for each in sync_conflicts(store) if not each.held.model_tried)
    unreviewed = (each for each in untried if each.held.remote not in reviewed)
    view = View(store, TEXT_MODEL)
    return [each for each in unreviewed if view.may_see(each.memory) and not each.theirs.agents]


def resolve_by_model(runtime: Runtime) -> tuple[int, list[str]]:
    """Have the model try each conflict once. Return how many it resolved, and why others failed."""
    store, resolved, failures = runtime.store, 0, []
    for conflict in model_eligible_conflicts(store) if runtime.settings.model else ():
        if store.model_runs.is_paused(runtime.settings.model):
            break  # each has one try, which a pause must not use up
        store.sync.note_model_tried(conflict.memory.id)
        try:
            _ask_the_model(runtime, conflict)
            resolved += 1
        except (FleetMemoryError, Unusable) as error:
            failures.append(f"The model did not resolve a conflict. {str(error) or JUNK}")
    return resolved, failures


def _ask_the_model(runtime: Runtime, conflict: SyncConflict) -> None:
    sides = {"before": conflict.base, "one": conflict.memory.content, "other": conflict.theirs}
    data = {side: {"description": c.description, "body": c.body} for side, c in sides.items() if c}
    with ModelRun(runtime, "conflicts") as run:
        answer = run.ask(render("conflict.md.j2"), data, _Judgment)
    if not answer.body.strip() or find_hidden_text(answer.reason):
        raise Unusable
    text = check_content(conflict.theirs._replace(description=answer.description, body=answer.body))
    reason = shorten(mask_secrets(answer.reason), 500)
    resolve_sync_conflict(runtime.store, conflict, text, reason, author=Author("model"))


def resolutions(store: Store) -> list[Resolution]:
    """Return the conflict resolutions of the last 30 days, the latest first."""
    found = []
    rows = store.sync.resolutions(clock.now() - KEPT_DAYS * clock.DAY)
    for memory_id, ours, theirs, result, judgment, at in rows:
        record = store.records.get(memory_id)
        one, other = (store.records.revision(memory_id, number) for number in (ours, theirs))
        if record and record.state is State.LIVE and one and other:
            sides = (one.content, other.content)
            found.append(Resolution(record.memory, *sides, result, judgment, at))
    return found


def revert_resolution(store: Store, name: str) -> Memory:
    """Restore this device's version, and return a new memory that holds the other version."""
    with store.writing() as writer:
        recent, key = resolutions(store), name_key(name)
        named = [r for r in recent if name == r.memory.id or key == name_key(r.memory.name)]
        if not named:
            raise NotFound(f"No conflict named {name!r} was resolved in the last {KEPT_DAYS} days.")
        if len(ids := {f"{each.memory.id} ({each.memory.where})" for each in named}) > 1:
            raise Ambiguous(f"Several have that name. Give an id: {', '.join(sorted(ids))}.")
        latest, memory = named[0], named[0].memory
        if not latest.can_be_reverted:
            raise InvalidInput(f"{memory.name!r} has changed since. `fleet-memory log` shows how.")
        writer.apply_as_owner(Action.RESOLVE, memory, latest.ours)
        return _save_beside(store, writer, memory, latest.theirs)


def _save_beside(store: Store, writer: Writer, memory: Memory, content: Content) -> Memory:
    content = content._replace(name=free_name(store, memory.name, memory.scope_ref))
    return writer.apply(Change(Action.SAVE, OWNER, memory.scope_ref, content))
