"""Acting on several memories at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from fleet_memory.app.browse import memories_beside, record_by_id
from fleet_memory.app.memories import Memories
from fleet_memory.core.errors import FleetMemoryError, InvalidInput
from fleet_memory.core.text import counted
from fleet_memory.web.console.outcomes import Flash, Outcome
from fleet_memory.web.console.request import Request, Routes

routes = Routes()

Deed = Callable[[Memories, str], object]


@routes.action("/selection")
def act(request: Request) -> Outcome:
    deeds: dict[str, tuple[str, Deed]] = {
        "pin": ("Pinned", lambda memories, id_: memories.pin(id_)),
        "unpin": ("Unpinned", lambda memories, id_: memories.pin(id_, False)),
        "tag": ("Tagged", lambda memories, id_: memories.add_tag(id_, request["tag"])),
        "forget": ("Forgot", lambda memories, id_: memories.forget(id_)),
    }
    ids = list(dict.fromkeys(request.given.getlist("selected")))
    if not ids or request["do"] not in deeds:
        raise InvalidInput("Tick the memories first, then choose what to do with them.")
    done, notice = _for_each(request, ids, *deeds[request["do"]])
    can_be_undone = done and request["do"] == "forget"
    return request.back(
        notice._replace(undo=f"/selection/restore/{','.join(done)}" if can_be_undone else "")
    )


@routes.action("/selection/restore/{ids}")
def restore(request: Request) -> Outcome:
    ids = request["ids"].split(",")
    return request.back(_for_each(request, ids, "Restored", Memories.restore)[1])


def _for_each(
    request: Request, ids: Sequence[str], verb: str, deed: Deed
) -> tuple[list[str], Flash]:
    """Do a deed to each memory. Return the ids that it worked for, and a notice of the others."""
    done, failures = [], []
    for id_ in ids:
        if (record := record_by_id(request.runtime, id_)) is None:
            failures.append("One of them no longer exists.")
            continue
        try:
            deed(memories_beside(request.runtime, record.memory), id_)
            done.append(id_)
        except FleetMemoryError as error:
            if error.field == "tag":  # it would fail for all of them
                raise
            failures.append(f"{record.memory.name or 'An erased memory'}: {error}")
    text = f"{verb} {counted(len(done), 'memory', 'memories')}."
    return done, Flash(text, details=failures, has_failed=bool(failures))
