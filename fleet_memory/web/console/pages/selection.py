"""Acting on the memories that are ticked in a list, or on all that it has."""

from collections.abc import Callable, Sequence

from fleet_memory.app import browse
from fleet_memory.app.guards import list_guards
from fleet_memory.app.memories import Memories
from fleet_memory.core.errors import FleetMemoryError, InvalidInput
from fleet_memory.core.records import State
from fleet_memory.core.text import counted
from fleet_memory.runtime import Runtime
from fleet_memory.transfer.plan import Progress
from fleet_memory.web.console.outcomes import Flash, Outcome, Redirect, Render
from fleet_memory.web.console.pages.memories import ONE_PAGE, wanted_facets
from fleet_memory.web.console.request import Request, Routes

routes = Routes()
Deed = Callable[[Memories, str], object]
_SHOWN_FAILURES = 20


@routes.action("/selection")
def act(request: Request) -> Outcome:
    deeds: dict[str, tuple[str, Deed]] = {
        "pin": ("Pinned", _pin),
        "unpin": ("Unpinned", lambda memories, id_: memories.pin(id_, False)),
        "tag": ("Tagged", lambda memories, id_: memories.add_tag(id_, request["tag"])),
        "untag": ("Untagged", lambda memories, id_: memories.remove_tag(id_, request["tag"])),
        "forget": ("Forgot", Memories.forget),
        "restore": ("Restored", Memories.restore),
    }
    deed, ids = request["do"], _selected(request)
    if not ids or deed not in deeds:
        raise InvalidInput("Tick the memories first, then choose what to do with them.")
    if deed == "forget" and (question := ask_about_guards(request, ids)):
        return question

    def work(runtime: Runtime, progress: Progress) -> Redirect:
        done, notice = _for_each(runtime, ids, *deeds[deed], progress)
        if done and deed == "forget":
            values = {"do": "restore", "selected": ",".join(done)}
            notice = notice._replace(undo="/selection", undo_values=values)
        return request.back(notice)

    return request.start(f"Changing {counted(len(ids), 'memory', 'memories')}", work)


def ask_about_guards(request: Request, ids: Sequence[str]) -> Render | None:
    """Return a question if forgetting these would end a guard that the owner was not shown."""
    agreed, doomed = request["guards"].split(","), set(ids)
    guards = [each for each in list_guards(request.runtime) if each.memory.id in doomed]
    if all(each.memory.id in agreed for each in guards):
        return None
    others = [id_ for id_ in ids if all(each.memory.id != id_ for each in guards)]
    return Render("forget_guards", {"guards": guards, "others": others, "here": request.came_from})


def _selected(request: Request) -> list[str]:
    """Return the ticked ids. With `everything`, that is all but those unticked."""
    ticked = [id_ for each in request.given.getlist("selected") for id_ in each.split(",") if id_]
    if not request["everything"]:
        return list(dict.fromkeys(ticked))
    listed = shown = set(request["shown"].split(","))
    if request["everything"] != ONE_PAGE:
        state = State.TRASHED if request["do"] == "restore" else State.LIVE
        wanted = wanted_facets(request, "only.")
        listed = browse.all_listed(request.runtime, wanted, state, request["everything"])
    unticked = shown.difference(ticked) if ticked else set()  # without scripts, none is ticked
    return sorted(listed - unticked - set(request["spared"].split(",")))


def _pin(memories: Memories, id_: str) -> None:
    memory = memories.read(id_)
    if memory.successor or memory.validity.has_expired:
        raise InvalidInput("No agent is given it any longer, so it was not pinned.")
    memories.pin(id_)


def _for_each(
    runtime: Runtime, ids: Sequence[str], verb: str, deed: Deed, progress: Progress
) -> tuple[list[str], Flash]:
    """Do a deed to each memory. Return the ids that it worked for, and a notice of the others."""
    done, failures = [], []
    for number, id_ in enumerate(ids):
        progress(number, len(ids))
        if (record := browse.record_by_id(runtime, id_)) is None:
            failures.append("One of them no longer exists.")
            continue
        try:
            deed(browse.memories_beside(runtime, record.memory), id_)
            done.append(id_)
        except FleetMemoryError as error:
            if error.field == "tag":  # it would fail for all of them
                raise
            failures.append(f"{record.memory.name or 'An erased memory'}: {error}")
    text = f"{verb} {counted(len(done), 'memory', 'memories')}."
    text += f" {len(failures):,} failed." * bool(failures[_SHOWN_FAILURES:])
    return done, Flash(text, details=failures[:_SHOWN_FAILURES], has_failed=bool(failures))
