"""Reading, validating and editing `config.toml`. Slow to import, so used only on a change."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import ValidationError

from fleet_memory.core.errors import InvalidInput, describe
from fleet_memory.core.limits import refuse_secret
from fleet_memory.core.remote_urls import host_of
from fleet_memory.core.settings import Settings
from fleet_memory.core.settings_model import DECLARATIONS, SettingsModel, known_key
from fleet_memory.core.text import decode, shorten
from fleet_memory.platform import files

_HOST = r"[\w*?-]+(?:\.[\w*?-]+)*|[\da-f]*:[\da-f]*:[\da-f:]*"
_CAUSES = {
    "int_": "Give a whole number.",
    "float_": "Give a number.",
    "bool_": "Give true or false.",
    "list_": "Give a list.",
    "string_pattern": "{given!r} does not fit. {help}",
    "string_": "Give text.",
    "greater_than_equal": "The least is {ge:,}.",
    "less_than_equal": "The most is {le:,}.",
    "literal_": "Choose {expected}.",
    "extra_": "There is no such setting.",
}


def read_settings(path: Path) -> Settings:
    return _validate(_read(path)[1], f"{path}: ")


def write_settings(path: Path, typed: Mapping[str, str]) -> None:
    """Set keys from what a person typed, all or none, keeping the file's comments."""
    values = {key: parse_value(key, text) for key, text in typed.items()}
    document = tomlkit.parse(_read(path)[0])
    model = document.get("model")
    if document.get("model_is_local") and values.get("model", model) != model:
        values.setdefault("model_is_local", False)  # it was said of another model
    for key, value in values.items():
        *tables, last = key.split(".")
        parent: Any = document
        for table in tables:
            parent = parent.setdefault(table, tomlkit.table(is_super_table=table == "agents"))
        parent[last] = value
    files.write_atomically(path, tomlkit.dumps(document).encode())


def parse_value(key: str, typed: str) -> Any:
    refuse_secret(typed, "The value", key)
    *tables, last = key.split(".")
    nested: dict[str, Any] = {last: _from_typed(last if tables else known_key(key), typed)}
    for table in reversed(tables):
        nested = {table: nested}
    value = _validate(nested, "").value(key)
    if key == "trusted_hosts":
        return list(dict.fromkeys(map(_host, value)))
    for entry in value if key in ("trusted_remotes", "trusted_servers") else ():
        if entry.split() != [entry]:
            message = f"{entry!r} is no name or address. Put commas between several."
            raise InvalidInput(message).at(key)
    return value


def _host(typed: str) -> str:
    """Return the host of an address, since trust goes by the host alone."""
    if not re.fullmatch(_HOST, host := host_of(typed)):
        remedy = "Write docs.example.com or *.example.com, with commas between."
        raise InvalidInput(f"{typed!r} is no host. {remedy}").at("trusted_hosts")
    return host


def _read(path: Path) -> tuple[str, dict[str, Any]]:
    # pydantic-settings' own reader refuses a byte order mark, and skips what is no plain file.
    try:
        text = decode(files.read_if_present(path) or b"")
        return text, tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InvalidInput(f"{path}: {error}. Correct that line.") from None
    except (OSError, InvalidInput) as error:
        raise InvalidInput(f"{path}: {describe(error)}") from None


def _from_typed(key: str, typed: str) -> Any:
    if key not in DECLARATIONS or not isinstance(DECLARATIONS[key].default, list):
        return typed
    if not typed.lstrip().startswith("["):
        return [item.strip() for item in typed.split(",") if item.strip()]
    try:
        return tomllib.loads(f"value = {typed}")["value"]
    except tomllib.TOMLDecodeError:
        raise InvalidInput(f'Give {key} as a,b or as ["a", "b"].').at(key) from None


def _validate(values: dict[str, Any], source: str) -> Settings:
    try:
        checked = SettingsModel(**{known_key(key): value for key, value in values.items()})
        return Settings(checked.model_dump())
    except InvalidInput as error:
        raise InvalidInput(f"{source}{error}") from None
    except ValidationError as error:
        causes = [(".".join(_key_path(problem)), _cause(problem)) for problem in error.errors()]
        refusal = InvalidInput(source + " ".join(f"{key}: {cause}" for key, cause in causes))
        raise (refusal if source else refusal.at(*causes[0])) from None


def _key_path(problem: Mapping[str, Any]) -> list[str]:
    return [each for each in problem["loc"] if isinstance(each, str)]


def _cause(problem: Mapping[str, Any]) -> str:
    """Return what is wrong with a value, in our words and not the validation library's."""
    kind, limits = problem["type"], problem.get("ctx", {})
    for start, words in _CAUSES.items():
        if kind.startswith(start):
            key = _key_path(problem)[-1]
            about = DECLARATIONS[key].help if key in DECLARATIONS else ""
            return words.format(help=about, **limits, given=shorten(str(problem["input"]), 60))
    return "That is not a value of its kind."
