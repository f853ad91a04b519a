"""One memory: reading and changing it, and when and where it reaches agents."""

from functools import partial

from fleet_memory.app import purging
from fleet_memory.app.browse import details_of, memories_beside
from fleet_memory.app.folders import Folders, scope_name
from fleet_memory.app.guards import (
    advice_on,
    guard_patterns,
    hand_guard_on,
    make_guard,
    remove_guard,
)
from fleet_memory.app.irrelevance import effect_of, rule_in
from fleet_memory.app.memories import pin_outcome
from fleet_memory.app.promotion import TakesFromTeam, patch_for, promote, promote_to_team
from fleet_memory.app.teams import team_names
from fleet_memory.core.errors import FleetMemoryError, InvalidInput, Outdated
from fleet_memory.core.memory import SUPERSEDES, Link, Scope, ScopeRef
from fleet_memory.core.names import name_key
from fleet_memory.core.patch import Edit, facts_of
from fleet_memory.core.properties import values_of
from fleet_memory.core.records import TRASH_DAYS, State
from fleet_memory.runtime import Runtime
from fleet_memory.transfer.plan import Progress
from fleet_memory.web.console.link_picture import picture
from fleet_memory.web.console.outcomes import Flash, Outcome, Redirect, Render
from fleet_memory.web.console.pages.changes import undoing
from fleet_memory.web.console.pages.documents import passage_url
from fleet_memory.web.console.pages.selection import ask_about_guards
from fleet_memory.web.console.request import Request, Routes, memories_in_scope_of, record_of

routes = Routes()
_MOST_LINKS = 100
_TARGETS = ("user", "project", "team", "team_wide", "docs")


@routes.page("/memories/{id}")
def read(request: Request) -> Outcome:
    runtime, record = request.runtime, record_of(request)
    memory = record.memory
    around = memories_beside(runtime, memory).links(memory, _MOST_LINKS)
    folders, is_of_a_project = Folders(runtime), memory.scope is Scope.PROJECT
    successors = (n.memory for n in around if n.relation == SUPERSEDES and not n.outgoing)
    values = {
        "memory": memory,
        "state": record.state,
        **details_of(runtime, record),
        "where": scope_name(runtime, memory.scope_ref),
        "facts": request.paged(facts_of(memory.body), "facts"),
        "around": request.paged(around, "links"),
        "picture": picture(around),
        "mentions": {name_key(n.memory.name): f"/memories/{n.memory.id}" for n in around[::-1]},
        "name_key": name_key(memory.name),
        "days": TRASH_DAYS,
        "targets": _promotion_targets(request),
        "folders": folders.choices,
        "folder": folders.key_of(memory.scope_ref.key) if is_of_a_project else folders.default,
        "effect_of": effect_of,
        "place_name": lambda key: scope_name(runtime, ScopeRef.from_key(key)),
        "passage_url": passage_url,
        "successor": next(successors, None),
    }
    return Render("memory", values)


@routes.action("/memories/{id}/patch")
def patch(request: Request) -> Outcome:
    edit = Edit(**{key: request[key].strip() for key in Edit._fields if key not in ("old", "new")})
    if not any(edit._replace(relation="")):
        raise InvalidInput("Type a fact, or the name of the memory to link to.")
    saved = memories_in_scope_of(request).patch(request["id"], [edit])
    if saved.outcome == "unchanged":
        return request.back("It has that already.")
    said = f"Updated {saved.memory.name}."
    if edit.link and Link.typed(edit.relation, "").relation != SUPERSEDES:
        said += " A link leaves both in use. To retire one, see Replace."
    return request.back(Flash(said, undoing(saved.memory)))


@routes.action("/memories/{id}/replace")
def replace(request: Request) -> Outcome:
    """Have this memory take another's place, or the other take its place."""
    own, memories = record_of(request).memory, memories_in_scope_of(request)
    try:
        other = memories.to_change(request["other"].strip())
    except FleetMemoryError as error:
        raise error.at("other") from None
    new, old = (other, own) if request["do"] == "replaced" else (own, other)
    patterns, fate = guard_patterns(request.runtime).get(old.id), request["guard"]
    if patterns and not fate:
        values = {"new": new, "old": old, "patterns": patterns, "here": request.came_from}
        return Render("replace_guard", values)
    edit = Edit(link=old.id, relation=SUPERSEDES)
    saved = memories_beside(request.runtime, new).patch(new.id, [edit])
    said = f"{new.name} has replaced {old.name}, which agents are no longer given unasked."
    if not patterns:
        is_new = saved.outcome != "unchanged"
        return request.back(Flash(said, undoing(saved.memory) if is_new else ""))
    if fate == "move":
        hand_guard_on(request.runtime, old, new)
        return request.back(f"{said} {new.name} now stops {', '.join(patterns)}.")
    remove_guard(request.runtime, old.id, None)
    return request.back(f"{said} Its guard is ended.")


@routes.action("/memories/{id}/untag")
def untag(request: Request) -> Outcome:
    saved = memories_in_scope_of(request).remove_tag(request["id"], request["tag"])
    undo = "" if saved.outcome == "unchanged" else undoing(saved.memory)
    return request.back(Flash(f"Removed the tag {request['tag']}.", undo))


@routes.action("/memories/{id}/relevant")
def give_again(request: Request) -> Outcome:
    rule_in(request.runtime, request["id"], request["place"], request["kind"], request["subject"])
    return request.back(f"{record_of(request).memory.name} can be given there again.")


@routes.action("/memories/{id}/pin")
def pin(request: Request) -> Outcome:
    memory = memories_in_scope_of(request).pin(request["id"], bool(request["pinned"]))
    return request.back(pin_outcome(memory))


@routes.action("/memories/{id}/forget")
def forget(request: Request) -> Outcome:
    if question := ask_about_guards(request, [request["id"]]):
        return question
    memory = memories_in_scope_of(request).forget(request["id"])
    notice = Flash(f"Forgot {memory.name}.", f"/memories/{memory.id}/restore")
    is_on_its_page = request["back"].startswith(f"/memories/{memory.id}")
    return Redirect(request.listing("/memories") if is_on_its_page else request["back"], notice)


@routes.action("/memories/{id}/restore")
def restore(request: Request) -> Outcome:
    return request.back(f"Restored {memories_in_scope_of(request).restore(request['id']).name}.")


@routes.page("/memories/{id}/purge")
def ask_to_purge(request: Request) -> Outcome:
    memory = record_of(request).memory
    return Render("purge", {"memory": memory, "notes": purging.notes_left(request.runtime, memory)})


@routes.action("/memories/{id}/purge")
def purge(request: Request) -> Outcome:
    record = record_of(request)
    if (record.state, record.memory.revision) != (State.TRASHED, request.number("revision")):
        raise Outdated("It was restored or changed meanwhile, so nothing was erased.")
    purged = purging.purge_memory(request.runtime, request["id"])
    request.console.tasks.drop_results()
    left = [*purged.notes_left, *map(purging.related_line, purged.related)]
    left += purging.conversation_lines(purged.conversations)
    done = "Erased here." if left else "Erased for good."
    text = "Erasing its last traces is pending." if purged.is_pending else done
    text += purging.erased_turns_message(purged.turns)
    return Redirect("/trash", Flash(text, details=left))


def _promotion_targets(request: Request) -> dict[str, str]:
    targets = {"user": "Every project (user scope)", "project": "The project"}
    for name in team_names(request.runtime):
        targets[f"team:{name}"] = f"Team {name}, for that repository"
        targets[f"team_wide:{name}"] = f"Team {name}, for all its repositories"
    return targets | {"docs": "The repository's docs, as a patch"}


@routes.action("/memories/{id}/triggers")
def set_triggers(request: Request) -> Outcome:
    now = values_of(record_of(request).memory.properties, "triggers")
    if now != request.lines("was.triggers"):
        cause = f"Its triggers were changed meanwhile, to {', '.join(now) or 'none'}."
        raise Outdated(f"{cause} Save again to replace them.").at("triggers")
    saved = memories_in_scope_of(request).set_triggers(request["id"], request.lines("triggers"))
    if saved.outcome == "unchanged":
        return request.back("Nothing changed.")
    return request.back(Flash("Saved its triggers.", undoing(saved.memory)))


@routes.action("/memories/{id}/guard")
def set_guard(request: Request) -> Outcome:
    memory = record_of(request).memory
    if request["do"] == "remove":
        remove_guard(request.runtime, memory.id, None)
        return request.back(f"{memory.name} no longer stops anything.")
    guard = make_guard(request.runtime, memory.id, request.lines("patterns"), None)
    stops = f"{memory.name} now stops {', '.join(guard.patterns)}."
    return request.back(" ".join([stops, *advice_on(request.runtime, guard, ())]))


@routes.action("/memories/{id}/promote")
def promote_memory(request: Request) -> Outcome:
    memory, (to, _, team) = record_of(request).memory, request["to"].partition(":")
    if to not in _TARGETS:
        raise InvalidInput("Choose where it goes.").at("to")
    folder = Folders(request.runtime).path(request["folder"])
    if folder is None and to != "user":
        raise InvalidInput("Choose the project.").at("folder")

    def work(runtime: Runtime, _: Progress, from_team: bool = False) -> Redirect | Render:
        if to == "docs":
            values = {"memory": memory, "folder": folder, "patch": patch_for(runtime, memory.id)}
            return Render("patch", values)
        try:
            if to.startswith("team"):
                promoted = promote_to_team(runtime, memory.id, team, to == "team_wide", from_team)
            else:
                promoted = promote(runtime, memory.id, Scope(to), from_team=from_team)
        except TakesFromTeam as warning:
            values = {"memory": memory, "warning": str(warning)}
            return Render("take_from_team", values, 200, confirm)
        moved = promoted.memory
        where = scope_name(runtime, moved.scope_ref)
        is_already = moved.scope_ref == memory.scope_ref and not promoted.waits_for
        said = f"{moved.name} is already in {where}." if is_already else promoted.message(where)
        return Redirect(f"/memories/{moved.id}", said)

    def confirm(request: Request) -> Outcome:
        return request.start("Promoting the memory", partial(work, from_team=True), folder)

    return request.start("Promoting the memory", work, folder)
