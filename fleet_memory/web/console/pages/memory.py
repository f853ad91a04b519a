"""One memory: reading it, its facts and links, pinning and forgetting it."""

from __future__ import annotations

from fleet_memory.core.errors import InvalidInput, Outdated
from fleet_memory.core.names import name_key
from fleet_memory.store.activity import Usage, usage_of
from fleet_memory.store.caller import Caller
from fleet_memory.store.graph import neighbours
from fleet_memory.store.patching import Edit, facts_of
from fleet_memory.store.records import State
from fleet_memory.upkeep.purge import TRASH_DAYS, about_turns, finish_purges, turns_erased_with
from fleet_memory.web.console.outcomes import Go, Notice, Outcome, Show
from fleet_memory.web.console.paging import paged
from fleet_memory.web.console.picture import picture
from fleet_memory.web.console.places import place_name
from fleet_memory.web.console.records import memories_around, record_of
from fleet_memory.web.console.visit import Routes, Visit

routes = Routes()

_MOST_LINKS = 100


@routes.page("/memories/{id}")
def read(visit: Visit) -> Outcome:
    store, record = visit.store, record_of(visit)
    memory = record.memory
    around = neighbours(store, Caller(place=memory.place), memory, _MOST_LINKS)
    is_withheld = record.state in (State.WITHHELD, State.MISSING)
    values = {
        "memory": memory,
        "state": record.state,
        "withheld": str(store.withheld_error(record)) if is_withheld else "",
        "where": place_name(store, memory.place),
        "facts": paged(facts_of(memory.body), visit.number("facts", 1)),
        "around": paged(around, visit.number("links", 1)),
        "picture": picture(around),
        "mentions": {name_key(n.memory.name): f"/memories/{n.memory.id}" for n in around[::-1]},
        "usage": usage_of(store.db, [memory.id]).get(memory.id, Usage()),
        "name_key": name_key(memory.name),
        "has_original": store.records.was_written_in_a_session(memory.id),
        "days": TRASH_DAYS,
    }
    return Show("memory", values)


@routes.action("/memories/{id}/patch")
def patch(visit: Visit) -> Outcome:
    edit = Edit(**{key: visit[key].strip() for key in Edit._fields if key not in ("old", "new")})
    if not any(edit._replace(relation="")):
        raise InvalidInput("Type a fact, or the name of the memory to link to.")
    saved = memories_around(visit).patch(visit["id"], [edit])
    if saved.outcome == "unchanged":
        return visit.back("It has that already.")
    undo = f"/memories/{saved.memory.id}/undo/{saved.memory.revision}"
    return visit.back(Notice(f"Updated {saved.memory.name}.", undo))


@routes.action("/memories/{id}/pin")
def pin(visit: Visit) -> Outcome:
    memory = memories_around(visit).pin(visit["id"], bool(visit["pinned"]))
    return visit.back(f"{'Pinned' if memory.pinned else 'Unpinned'} {memory.name}.")


@routes.action("/memories/{id}/forget")
def forget(visit: Visit) -> Outcome:
    memory = memories_around(visit).forget(visit["id"])
    notice = Notice(f"Forgot {memory.name}.", f"/memories/{memory.id}/restore")
    return Go("/memories", notice) if memory.id in visit["back"] else visit.back(notice)


@routes.action("/memories/{id}/restore")
def restore(visit: Visit) -> Outcome:
    return visit.back(f"Restored {memories_around(visit).restore(visit['id']).name}.")


@routes.page("/memories/{id}/purge")
def ask_to_purge(visit: Visit) -> Outcome:
    return Show("purge", {"memory": record_of(visit).memory})


@routes.action("/memories/{id}/purge")
def purge(visit: Visit) -> Outcome:
    record = record_of(visit)
    if (record.state, record.memory.revision) != (State.TRASHED, visit.number("revision")):
        raise Outdated("It was restored or changed meanwhile, so nothing was erased.")
    memories_around(visit).purge(visit["id"])
    visit.console.tasks.drop_results()
    is_erased = finish_purges(visit.store)
    turns = about_turns(turns_erased_with(visit.store, record.memory.id))
    return Go(
        "/trash", f"Erased for good.{turns}" if is_erased else "Erasing its last traces is pending."
    )
