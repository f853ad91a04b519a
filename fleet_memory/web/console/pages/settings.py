"""Flipping the switch, each agent's health, and the settings."""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any, Literal, NamedTuple

from fleet_memory.app.doctor import examine
from fleet_memory.app.settings import change_settings, disclosure, set_key
from fleet_memory.app.status import current_status, is_switched_on, store_totals
from fleet_memory.app.switch import SwitchRequest, flip_switch, preview_switch, profile_states
from fleet_memory.core.errors import FleetMemoryError
from fleet_memory.core.settings import Settings
from fleet_memory.core.settings_model import DECLARATIONS
from fleet_memory.switch.preview import Preview
from fleet_memory.transfer.export_plan import ExportOptions
from fleet_memory.web.console.outcomes import Flash, Outcome, Redirect, Render
from fleet_memory.web.console.query_cache import CachedQuery
from fleet_memory.web.console.request import Request, Routes

SECTIONS = {
    "Model": {"model": "Text model", "model_is_local": "It runs on this machine"},
    "Approval": {
        "approval": "Hold an agent's change",
        "trusted_hosts": "Trusted hosts",
        "trusted_remotes": "Trusted remotes",
        "trusted_servers": "Trusted servers",
    },
    "Pack": {"pack": "Give each prompt a pack", "tool_recall": "Give tool calls their memories"},
    "Conversations": {
        "log_conversations": "Keep conversations",
        "conversation_days": "Days to keep them",
        "history_across_projects": "Agents may read other projects'",
        "remember_conversations": "Summarise them",
    },
    "Tuning": {
        key: key.replace("_", " ").capitalize() for key, each in DECLARATIONS.items() if each.tuning
    },
}
_WORDS = {"untrusted": "After it has read from outside"}


class Field(NamedTuple):
    key: str
    kind: Literal["flag", "choice", "number", "text"]
    value: str
    help: str
    choices: Mapping[str, str] | None = None


def field_of(settings: Settings, key: str) -> Field:
    about, value = DECLARATIONS[key.rpartition(".")[2]], settings.value(key)
    field = Field(key, "text", str(value), about.help)
    if isinstance(value, bool):
        return field._replace(kind="flag", value=json.dumps(value))
    if about.choices and isinstance(value, str):
        words = {word: _WORDS.get(word, word.capitalize()) for word in about.choices}
        return field._replace(kind="choice", choices=words)
    if isinstance(value, list):
        is_plain = not any("," in item or item.startswith("[") for item in value)
        text = ", ".join(value) if is_plain else json.dumps(value, ensure_ascii=False)
        return field._replace(value=text, help=f"{field.help} Separate them with commas.")
    return field._replace(kind="number") if isinstance(value, int) else field


routes = Routes()
STATUS = CachedQuery(current_status, seconds=10)
_NOTICES = {
    "on": "Switching on. Restart running sessions once it is done.",
    "off": "Switching off. New sessions use the agents' own memory.",
    "repair": "Repairing.",
    "retry": "Trying again.",
}
_WORKING = "Working out what would change"


@routes.page("/settings")
def settings(request: Request) -> Outcome:
    runtime, status = request.runtime, request.cached(STATUS)
    agents = runtime.plugins.agents
    try:
        sent = list(disclosure(runtime))
    except FleetMemoryError as error:
        sent = [str(error)]
    values = {
        "settings": runtime.settings,
        **store_totals(runtime),
        "is_wanted": is_switched_on(runtime),
        "status": status,
        # Fresher than the cached status, so that progress and failures show at once.
        "states": profile_states(runtime),
        "titles": {name: agent.title for name, agent in agents.items()},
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
    title = "Starting each agent's server and hooks"
    return request.start(title, lambda runtime, _: Render("health", {"findings": examine(runtime)}))


def _flip(goal: Any, request: Request) -> Outcome:
    """Show the preview. On the owner's yes the worker does the work, whether or not they stay."""
    options = ExportOptions(user_memories=bool(request["user_memories"]))
    agents, is_from_overview = request.given.getlist("agent"), request["back"] == "/"
    wanted = SwitchRequest(goal, agents, False, options, bool(request["force"]))
    wanted = wanted._replace(share_rules=True if request["share_rules"] else None)

    def confirm(request: Request, seen: Preview | None = None) -> Outcome:
        if seen and not seen.covers(newer := preview_switch(request.runtime, wanted)):
            return request.start(_WORKING, lambda *_: show(newer, has_changed=True))
        flip_switch(request.runtime, wanted, wait=False)
        return Redirect("/" if is_from_overview else "/settings", _NOTICES[goal])

    def show(preview: Preview, has_changed: bool = False) -> Render:
        values = wanted._asdict() | {"preview": preview, "has_changed": has_changed}
        return Render("switch", values, 200, partial(confirm, seen=preview))

    if goal == "retry":
        return confirm(request)
    return request.start(_WORKING, lambda runtime, _: show(preview_switch(runtime, wanted)))


routes.actions |= {f"/switch/{goal}": partial(_flip, goal) for goal in _NOTICES}
