"""The forms for a new memory, an existing one and the profile."""

from fleet_memory.app.agent_names import resolve_agents, unknown_agent
from fleet_memory.app.browse import record_by_id
from fleet_memory.app.folders import Folders
from fleet_memory.app.history import link_names, revision_of
from fleet_memory.app.limiting import Limits
from fleet_memory.app.memories import memories_here
from fleet_memory.app.profile import FIELDS, read_profile, save_profile
from fleet_memory.app.saving import Draft
from fleet_memory.core.diffs import content_diff
from fleet_memory.core.errors import InvalidInput, Outdated
from fleet_memory.core.memory import DEFAULT_TYPE, USER_SCOPE, Content, Memory, StaleRevision
from fleet_memory.core.properties import normalise, without
from fleet_memory.core.records import State
from fleet_memory.core.text import with_plain_line_ends
from fleet_memory.core.validity import KEYS, UNLIMITED, with_validity
from fleet_memory.web.console.outcomes import Outcome, Redirect, Render
from fleet_memory.web.console.request import Request, Routes, memories_in_scope_of, record_of

routes = Routes()


@routes.page("/memories/new")
def new(request: Request) -> Outcome:
    folders = Folders(request.runtime)
    scope_refs, asked = folders.scope_refs, folders.key_of(request["project"])
    default = asked if asked in scope_refs else folders.default or USER_SCOPE.key
    values = {"memory": None, "content": Content(request["name"], "", ""), "validity": UNLIMITED}
    return Render("editor", values | {"places": scope_refs, "place": default})


@routes.action("/memories/new")
def create(request: Request) -> Outcome:
    memories, scope = Folders(request.runtime).memories_at(request["place"])
    if taken := memories.is_taken(request["name"], scope):
        cause = f"The name {taken.name!r} is taken in {taken.where}."
        raise InvalidInput(f"{cause} Choose another, or edit that.").at("name")
    draft = Draft(request["name"], request["description"], request["body"], scope)
    limits = Limits(*(request[key] or None for key in Limits._fields))
    memory = memories.save(draft._replace(type=request["type"].strip(), limits=limits)).memory
    return Redirect(f"/memories/{memory.id}", f"Created {memory.name} in {memory.where}.")


@routes.page("/memories/{id}/edit")
def edit(request: Request) -> Outcome:
    """Show the edit form, even if the memory is gone, since a refused save is shown here too."""
    record = record_by_id(request.runtime, request["id"])
    memory = record.memory if record and record.state is not State.PURGED else None

    def changed_since(revision: str) -> str:
        is_known = memory and revision.isascii() and revision.isdecimal()
        seen = revision_of(request.runtime, request["id"], int(revision[:9])) if is_known else None
        if not (seen and memory):
            return ""
        sides = (seen.content, memory.content)
        return content_diff(*sides, link_names(request.runtime, *sides))

    values: dict[str, object] = {
        "memory": memory,
        "content": memory or Content("", "", ""),
        "places": None,
    }
    values["validity"] = memory.validity if memory else UNLIMITED
    values["properties"] = without(memory.properties, KEYS.values()) if memory else ""
    return Render("editor", values | {"changed_since": changed_since}, 200 if memory else 404)


@routes.action("/memories/{id}/edit")
def save(request: Request) -> Outcome:
    record = record_of(request)
    if record.state is State.TRASHED:
        raise InvalidInput("It was forgotten meanwhile. Restore it from the trash, then save.")
    now = record.memory
    typed = filter(None, map(str.strip, request["agents"].split(",")))
    agents, unknown = resolve_agents(request.runtime, typed, now.agents)
    if unknown:
        raise InvalidInput(unknown_agent(request.runtime, unknown[0])).at("agents")
    properties = with_plain_line_ends(request.given.get("properties", now.properties)).strip()
    if properties.split() != normalise(properties).split():
        message = "Write each property as `key: value`, on a line of its own."
        raise InvalidInput(message).at("properties")
    content = now.content._replace(
        name=request["name"],
        description=request["description"],
        body=request["body"],
        type=request["type"].strip() or DEFAULT_TYPE,
        agents=tuple(sorted(set(agents))),
        properties=properties,
    )
    content = _with_limits(request, now, content)
    revision = request.number("revision")
    try:
        saved = memories_in_scope_of(request).replace(now._replace(revision=revision), content)
    except StaleRevision as error:
        credit = error.current.author.credit
        raise Outdated(
            f"{'Another window or command' if credit == 'user' else credit} changed this memory "
            "while you were editing. Your draft is below, and is not saved. Work that change in, "
            "then save again."
        ) from None
    notice = "Saved." if saved.outcome == "updated" else "Nothing changed."
    if (stored := record_by_id(request.runtime, now.id)) and stored.memory.gist:
        notice += " Its description is older than its text, so check that too."
    return Redirect(request.origin or f"/memories/{now.id}", notice)


def _with_limits(request: Request, now: Memory, content: Content) -> Content:
    """Apply the limits that were changed in the form. An end that has passed may stay."""
    shown = now.validity._replace(until=now.validity.local_until)._asdict()
    typed = {key: request.given.get(key, was).strip() for key, was in shown.items()}
    limits = Limits(**{key: text for key, text in typed.items() if text != shown[key]})
    if normalise(content.properties) == without(now.properties, KEYS.values()):
        properties = now.properties  # in their order
    else:
        properties = with_validity(normalise(content.properties), now.validity)
    return limits.applied_to(content._replace(properties=properties), now.scope, None)


@routes.page("/profile")
def profile(request: Request) -> Outcome:
    memory, answers = read_profile(memories_here(request.runtime))
    return Render("profile", {"memory": memory, "answers": answers, "fields": FIELDS})


@routes.action("/profile")
def change_profile(request: Request) -> Outcome:
    if changes := request.changed(FIELDS):
        save_profile(memories_here(request.runtime), changes)
    return Redirect("/profile", "Saved. Every agent is told." if changes else "Nothing changed.")
