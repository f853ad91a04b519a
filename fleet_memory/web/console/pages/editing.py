"""The forms for a new memory, an existing one and the profile."""

from __future__ import annotations

from fleet_memory.answers.profile import FIELDS, read_profile, save_profile
from fleet_memory.core.diffs import content_diff
from fleet_memory.core.errors import InvalidInput, Outdated, StaleRevision
from fleet_memory.core.memory import DEFAULT_TYPE, USER_PLACE, Content
from fleet_memory.core.properties import normalised
from fleet_memory.core.text import with_plain_line_ends
from fleet_memory.launch.names import resolve_agents, unknown_agent
from fleet_memory.store import lookup
from fleet_memory.store.caller import Caller
from fleet_memory.store.operations import Draft, Memories
from fleet_memory.store.records import State
from fleet_memory.web.console.outcomes import Go, Outcome, Show
from fleet_memory.web.console.places import Folders
from fleet_memory.web.console.records import memories_around, record_of
from fleet_memory.web.console.visit import Routes, Visit

routes = Routes()


@routes.page("/memories/new")
def new(visit: Visit) -> Outcome:
    folders = Folders(visit.runtime)
    places, asked = folders.places, folders.key_of(visit["project"])
    default = asked if asked in places else folders.default or USER_PLACE.key
    blank = Content(visit["name"], "", "")
    return Show("editor", {"memory": None, "content": blank, "places": places, "place": default})


@routes.action("/memories/new")
def create(visit: Visit) -> Outcome:
    caller, scope = Folders(visit.runtime).caller(visit["place"])
    if taken := lookup.candidates(visit.store, caller, visit["name"], scope):
        name, where = taken[0].memory.name, taken[0].memory.where
        raise InvalidInput(f"The name {name!r} is taken in {where}. Choose another, or edit that.")
    draft = Draft(visit["name"], visit["description"], visit["body"], scope, visit["type"].strip())
    memory = Memories(visit.store, caller).save(draft).memory
    return Go(f"/memories/{memory.id}", f"Created {memory.name} in {memory.where}.")


@routes.page("/memories/{id}/edit")
def edit(visit: Visit) -> Outcome:
    """After a refused save too, so it must give a form even if the memory is gone."""
    store, record = visit.store, visit.store.records.get(visit["id"])
    if record and record.state is State.LIVE:
        record = record_of(visit)
    memory = record.memory if record and record.state is not State.PURGED else None

    def changed_since(revision: str) -> str:
        is_known = memory and revision.isascii() and revision.isdecimal()
        seen = store.records.revision(visit["id"], int(revision[:9])) if is_known else None
        return content_diff(seen.content, memory.content) if seen and memory else ""

    values = {
        "memory": memory,
        "content": memory or Content("", "", ""),
        "changed_since": changed_since,
    }
    return Show("editor", values | {"places": None}, 200 if memory else 404)


@routes.action("/memories/{id}/edit")
def save(visit: Visit) -> Outcome:
    record = record_of(visit)
    if record.state is State.TRASHED:
        raise InvalidInput("It was forgotten meanwhile. Restore it from the trash, then save.")
    now, seen = record.memory, visit.store.records.revision(visit["id"], visit.number("revision"))
    typed = filter(None, map(str.strip, visit["agents"].split(",")))
    agents, unknown = resolve_agents(visit.runtime, typed, now.agents)
    if unknown:
        raise InvalidInput(unknown_agent(visit.runtime, unknown[0]))
    properties = with_plain_line_ends(visit.given.get("properties", now.properties)).strip()
    if properties.split() != normalised(properties).split():
        raise InvalidInput("Write each property as `key: value`, on a line of its own.")
    content = now.content._replace(
        name=visit["name"],
        description=visit["description"],
        body=visit["body"],
        type=visit["type"].strip() or DEFAULT_TYPE,
        agents=tuple(sorted(set(agents))),
        properties=properties,
    )
    # A pin or a link that came meanwhile is kept, and is no conflict.
    is_same = seen and seen.content._replace(pinned=now.pinned, links=now.links) == now.content
    revision = now.revision if is_same else visit.number("revision")
    try:
        saved = memories_around(visit).replace(now._replace(revision=revision), content)
    except StaleRevision as error:
        credit = error.current.author.credit
        raise Outdated(
            f"{'Another window or command' if credit == 'user' else credit} changed this memory "
            "while you were editing. Your draft is below, and is not saved. Work that change in, "
            "then save again."
        ) from None
    return Go(f"/memories/{now.id}", "Saved." if saved.outcome == "updated" else "Nothing changed.")


@routes.page("/profile")
def profile(visit: Visit) -> Outcome:
    memory, answers = read_profile(Memories(visit.store, Caller()))
    return Show("profile", {"memory": memory, "answers": answers, "fields": FIELDS})


@routes.action("/profile")
def change_profile(visit: Visit) -> Outcome:
    changes = visit.changed(FIELDS)
    if changes:
        save_profile(Memories(visit.store, Caller()), changes)
    return Go("/profile", "Saved. Every agent is told." if changes else "Nothing changed.")
