"""Where the switch stands, each agent's health, and the settings."""

from __future__ import annotations

from fleet_memory.core.errors import FleetMemoryError, InvalidInput
from fleet_memory.core.memory import Scope
from fleet_memory.core.settings import Settings
from fleet_memory.llm.choice import disclosure, set_key
from fleet_memory.store.switch_state import read_wish
from fleet_memory.switch.configuring import change_settings
from fleet_memory.switch.doctor import examine
from fleet_memory.switch.profiles import ProfileStates
from fleet_memory.switch.status import current_status
from fleet_memory.web.console.outcomes import Notice, Outcome, Show
from fleet_memory.web.console.paging import paged
from fleet_memory.web.console.setting_fields import SECTIONS, field_of
from fleet_memory.web.console.surveys import Survey
from fleet_memory.web.console.visit import Routes, Visit

routes = Routes()

STATUS = Survey(current_status, seconds=10)
_SHOWN_WITH_BUTTONS = ("import_failed", "write_back_failed", "write_back_owed")


@routes.page("/settings")
def settings(visit: Visit) -> Outcome:
    runtime, store, status = visit.runtime, visit.store, visit.survey(STATUS)
    counts, agents = store.records.counts(), runtime.plugins.agents
    attention = status.value.attention if status.value else []
    try:
        sent = list(disclosure(runtime))
    except FleetMemoryError as error:
        sent = [str(error)]
    values = {
        "settings": runtime.settings,
        "is_wanted": read_wish(store.db).on,
        "memories": sum(counts.values()),
        "projects": sum(place.scope is Scope.PROJECT for place in counts),
        "last": next(iter(store.records.latest_revisions(1)), None),
        "status": status,
        # Fresher than the survey, so that progress and failures show at once.
        "states": {state.owner: state for state in ProfileStates(store.db).all()},
        "titles": {name: agent.title for name, agent in agents.items()},
        "attention": paged(
            [item for item in attention if item.kind not in _SHOWN_WITH_BUTTONS],
            visit.number("page", 1),
            10,
        ),
        "sections": SECTIONS,
        "field_of": lambda key: field_of(runtime.settings, key),
        "sent": sent,
    }
    return Show("settings", values)


@routes.action("/settings")
def change(visit: Visit) -> Outcome:
    agents = (f"agents.{name}.access" for name in visit.runtime.plugins.agents)
    changes = visit.changed([*Settings.model_fields, *agents])
    try:
        sent = change_settings(visit.runtime, changes) if changes else []
    except InvalidInput as error:
        key, _, cause = str(error).partition(": ")
        label = next((labels[key] for labels in SECTIONS.values() if key in labels), None)
        raise InvalidInput(f"{label}: {cause}") if label else error from None
    return visit.back(Notice("Saved." if changes else "Nothing changed.", details=sent))


@routes.action("/settings/key")
def keep_key(visit: Visit) -> Outcome:
    set_key(visit.runtime, visit["key"])
    return visit.back("The key is in the keychain.")


@routes.action("/settings/check")
def check(visit: Visit) -> Outcome:
    return visit.start(
        "Starting each agent's server and hooks",
        lambda runtime, _: Show("health", {"findings": examine(runtime)}),
    )
