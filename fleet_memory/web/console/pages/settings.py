"""Where the switch stands, each agent's health, and the settings."""

from __future__ import annotations

from fleet_memory.app.browse import overview
from fleet_memory.app.doctor import examine
from fleet_memory.app.settings import change_settings
from fleet_memory.app.status import current_status
from fleet_memory.app.switch import profile_states
from fleet_memory.app.text_model import disclosure, set_key
from fleet_memory.core.errors import FleetMemoryError
from fleet_memory.core.paging import paged
from fleet_memory.core.settings_model import DECLARATIONS
from fleet_memory.web.console.outcomes import Flash, Outcome, Render
from fleet_memory.web.console.query_cache import CachedQuery
from fleet_memory.web.console.request import Request, Routes
from fleet_memory.web.console.setting_fields import SECTIONS, field_of

routes = Routes()

STATUS = CachedQuery(current_status, seconds=10)
_SHOWN_WITH_BUTTONS = ("import_failed", "write_back_failed", "write_back_owed")


@routes.page("/settings")
def settings(request: Request) -> Outcome:
    runtime, status = request.runtime, request.cached(STATUS)
    agents = runtime.plugins.agents
    attention = status.value.attention if status.value else []
    try:
        sent = list(disclosure(runtime))
    except FleetMemoryError as error:
        sent = [str(error)]
    values = {
        "settings": runtime.settings,
        **overview(runtime),
        "status": status,
        # Fresher than the cached status, so that progress and failures show at once.
        "states": profile_states(runtime),
        "titles": {name: agent.title for name, agent in agents.items()},
        "attention": paged(
            [item for item in attention if item.kind not in _SHOWN_WITH_BUTTONS],
            request.number("page", 1),
            10,
        ),
        "sections": SECTIONS,
        "field_of": lambda key: field_of(runtime.settings, key),
        "sent": sent,
    }
    return Render("settings", values)


@routes.action("/settings")
def change(request: Request) -> Outcome:
    agents = (f"agents.{name}.access" for name in request.runtime.plugins.agents)
    changes = request.changed([*DECLARATIONS, *agents])
    sent = change_settings(request.runtime, changes) if changes else []
    return request.back(Flash("Saved." if changes else "Nothing changed.", details=sent))


@routes.action("/settings/key")
def keep_key(request: Request) -> Outcome:
    set_key(request.runtime, request["key"])
    return request.back("The key is in the keychain.")


@routes.action("/settings/check")
def check(request: Request) -> Outcome:
    return request.start(
        "Starting each agent's server and hooks",
        lambda runtime, _: Render("health", {"findings": examine(runtime)}),
    )
