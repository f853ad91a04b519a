"""Flipping the switch: the preview, the yes, and what to do after a failure."""

from __future__ import annotations

from fleet_memory.runtime import Runtime
from fleet_memory.switch.machine import Switch
from fleet_memory.switch.preview import Preview, preview_off, preview_on, preview_repair
from fleet_memory.switch.recovery import hand_over
from fleet_memory.transfer.export_plan import ExportOptions
from fleet_memory.transfer.plan import Progress
from fleet_memory.web.console.outcomes import Go, Outcome, Show
from fleet_memory.web.console.visit import Routes, Visit

routes = Routes()


@routes.action("/switch/on")
def on(visit: Visit) -> Outcome:
    agents = visit.given.getlist("agent")

    def confirmed(visit: Visit) -> Outcome:
        Switch(visit.runtime).ask_on(agents, background=True)
        return _handed_over(visit, "Switching on. Restart running sessions once it is done.")

    def work(runtime: Runtime, _: Progress) -> Show:
        return Show(
            "switch", {"goal": "on", "preview": preview_on(runtime, agents)}, 200, confirmed
        )

    return visit.start("Working out what would change", work)


@routes.action("/switch/off")
def off(visit: Visit) -> Outcome:
    agents, force = visit.given.getlist("agent"), bool(visit["force"])
    options = ExportOptions(user_memories=bool(visit["user_memories"]))

    def shown(preview: Preview, has_changed: bool = False) -> Show:
        def confirmed(visit: Visit) -> Outcome:
            if not preview.covers(newer := preview_off(visit.runtime, agents, options)):
                return visit.start(title, lambda *_: shown(newer, has_changed=True))
            Switch(visit.runtime).ask_off(agents, options, force, background=True)
            return _handed_over(visit, "Switching off. New sessions use the agents' own memory.")

        values = {"goal": "off", "preview": preview, "has_changed": has_changed}
        asked = {"agents": agents, "force": force, "options": options}
        return Show("switch", values | asked, 200, confirmed)

    title = "Working out what would change"
    return visit.start(title, lambda runtime, _: shown(preview_off(runtime, agents, options)))


@routes.action("/switch/repair")
def repair(visit: Visit) -> Outcome:
    def confirmed(visit: Visit) -> Outcome:
        Switch(visit.runtime).ask_repair()
        return _handed_over(visit, "Repairing.")

    def work(runtime: Runtime, _: Progress) -> Show:
        return Show(
            "switch", {"goal": "repair", "preview": preview_repair(runtime)}, 200, confirmed
        )

    return visit.start("Working out what would change", work)


@routes.action("/switch/retry")
def retry(visit: Visit) -> Outcome:
    Switch(visit.runtime).ask_retry()
    return _handed_over(visit, "Trying again.")


def _handed_over(visit: Visit, notice: str) -> Go:
    """The worker carries on whether or not the console stays open."""
    hand_over(visit.runtime)
    return Go("/settings", notice)
