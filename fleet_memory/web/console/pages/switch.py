"""Turning the switch on and off: the preview, the confirmation, repair and retry."""

from __future__ import annotations

from functools import partial
from typing import Any

from fleet_memory.app.switch import SwitchRequest, flip_switch, preview_switch
from fleet_memory.switch.preview import Preview
from fleet_memory.transfer.export_plan import ExportOptions
from fleet_memory.web.console.outcomes import Outcome, Redirect, Render
from fleet_memory.web.console.request import Request, Routes

routes = Routes()


_NOTICES = {
    "on": "Switching on. Restart running sessions once it is done.",
    "off": "Switching off. New sessions use the agents' own memory.",
    "repair": "Repairing.",
    "retry": "Trying again.",
}
_WORKING = "Working out what would change"


def _flip(goal: Any, request: Request) -> Outcome:
    """Show the preview. On the owner's yes the worker does the work, whether or not they stay."""
    options = ExportOptions(user_memories=bool(request["user_memories"]))
    wanted = SwitchRequest(
        goal, request.given.getlist("agent"), False, options, bool(request["force"])
    )

    def confirmed(request: Request, seen: Preview | None = None) -> Outcome:
        if seen and not seen.covers(newer := preview_switch(request.runtime, wanted)):
            return request.start(_WORKING, lambda *_: shown(newer, has_changed=True))
        flip_switch(request.runtime, wanted, wait=False)
        return Redirect("/settings", _NOTICES[goal])

    def shown(preview: Preview, has_changed: bool = False) -> Render:
        values = wanted._asdict() | {"preview": preview, "has_changed": has_changed}
        return Render("switch", values, 200, partial(confirmed, seen=preview))

    if goal == "retry":
        return confirmed(request)
    return request.start(_WORKING, lambda runtime, _: shown(preview_switch(runtime, wanted)))


routes.actions |= {f"/switch/{goal}": partial(_flip, goal) for goal in _NOTICES}
