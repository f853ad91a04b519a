"""Turning the switch on and off: the preview, the confirmation, repair and retry."""

from __future__ import annotations

from fleet_memory.app.follow_up import wake_worker_if_needed
from fleet_memory.runtime import Runtime
from fleet_memory.switch.machine import Switch
from fleet_memory.switch.preview import Preview, preview_off, preview_on, preview_repair
from fleet_memory.transfer.export_plan import ExportOptions
from fleet_memory.transfer.plan import Progress
from fleet_memory.web.console.outcomes import Outcome, Redirect, Render
from fleet_memory.web.console.request import Request, Routes

routes = Routes()


@routes.action("/switch/on")
def on(request: Request) -> Outcome:
    agents = request.given.getlist("agent")

    def confirmed(request: Request) -> Outcome:
        Switch(request.runtime).request_on(agents, background=True)
        return _handed_over(request, "Switching on. Restart running sessions once it is done.")

    def work(runtime: Runtime, _: Progress) -> Render:
        return Render(
            "switch", {"goal": "on", "preview": preview_on(runtime, agents)}, 200, confirmed
        )

    return request.start("Working out what would change", work)


@routes.action("/switch/off")
def off(request: Request) -> Outcome:
    agents, force = request.given.getlist("agent"), bool(request["force"])
    options = ExportOptions(user_memories=bool(request["user_memories"]))

    def shown(preview: Preview, has_changed: bool = False) -> Render:
        def confirmed(request: Request) -> Outcome:
            if not preview.covers(newer := preview_off(request.runtime, agents, options)):
                return request.start(title, lambda *_: shown(newer, has_changed=True))
            Switch(request.runtime).request_off(agents, options, force, background=True)
            return _handed_over(request, "Switching off. New sessions use the agents' own memory.")

        values = {"goal": "off", "preview": preview, "has_changed": has_changed}
        asked = {"agents": agents, "force": force, "options": options}
        return Render("switch", values | asked, 200, confirmed)

    title = "Working out what would change"
    return request.start(title, lambda runtime, _: shown(preview_off(runtime, agents, options)))


@routes.action("/switch/repair")
def repair(request: Request) -> Outcome:
    def confirmed(request: Request) -> Outcome:
        Switch(request.runtime).request_repair()
        return _handed_over(request, "Repairing.")

    def work(runtime: Runtime, _: Progress) -> Render:
        return Render(
            "switch", {"goal": "repair", "preview": preview_repair(runtime)}, 200, confirmed
        )

    return request.start("Working out what would change", work)


@routes.action("/switch/retry")
def retry(request: Request) -> Outcome:
    Switch(request.runtime).request_retry()
    return _handed_over(request, "Trying again.")


def _handed_over(request: Request, notice: str) -> Redirect:
    """Hand the work to the worker, which outlives the console, and redirect to the settings."""
    wake_worker_if_needed(request.runtime)
    return Redirect("/settings", notice)
