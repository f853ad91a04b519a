"""The settings as form fields. Their descriptions and bounds come from `SettingsModel`."""

import json
from collections.abc import Mapping
from typing import Literal, NamedTuple

from fleet_memory.core.settings import Settings
from fleet_memory.core.settings_model import DECLARATIONS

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
