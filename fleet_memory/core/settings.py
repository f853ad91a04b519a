"""`config.toml`: its keys, and reading and editing it."""

from __future__ import annotations

import tomllib
from pathlib import Path
from typing import Any, Literal

import tomlkit
from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from fleet_memory.core import files
from fleet_memory.core.errors import InvalidInput, describe
from fleet_memory.core.limits import refuse_secret
from fleet_memory.core.text import decode

RESERVED_KEYS = ("outside_access", "approval", "writes_per_turn", "auto_lint", "tidy_up", "model")
"""Checked and stored, but no feature reads them."""


class Settings(BaseSettings):
    model_config = SettingsConfigDict(extra="forbid", frozen=True)

    repo_roots: list[str] = Field(
        ["~/repos"], description="Folders searched for the working copies of agents' projects."
    )
    index_characters: int = Field(
        8_000,
        ge=500,
        description="The most that a session's index may take. An agent's own cap also holds.",
    )
    desktop_notices: bool = Field(
        True, description="Show a desktop notification when files are left for you."
    )
    outside_access: Literal["off", "read", "write"] = "off"
    approval: Literal["never", "untrusted", "always"] = "untrusted"
    writes_per_turn: int = Field(10, ge=0)
    auto_lint: bool = False
    tidy_up: bool = False
    model: str = ""

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        # Agents filter the environment, so a variable would reach some of our processes only.
        return (init_settings,)

    def value(self, key: str) -> Any:
        return self.model_dump(mode="json")[_known(key)]


def read_settings(path: Path) -> Settings:
    return _validated(_read(path)[1], f"{path}: ")


def write_setting(path: Path, key: str, typed: str) -> None:
    """Set one key from what a person typed, keeping the file's comments."""
    refuse_secret(typed, "The value")
    value = _validated({_known(key): _from_typed(key, typed)}, "").value(key)
    document = tomlkit.parse(_read(path)[0])
    document[key] = value
    files.write_atomically(path, tomlkit.dumps(document).encode())


def _read(path: Path) -> tuple[str, dict[str, Any]]:
    try:
        text = decode(files.read_if_present(path) or b"")
        return text, tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InvalidInput(f"{path}: {error}. Correct that line.") from None
    except (OSError, InvalidInput) as error:
        raise InvalidInput(f"{path}: {describe(error)}") from None


def _known(key: str) -> str:
    if key not in Settings.model_fields:
        raise InvalidInput(f"No setting is named {key!r}. Use {', '.join(Settings.model_fields)}.")
    return key


def _from_typed(key: str, typed: str) -> Any:
    if not isinstance(Settings.model_fields[key].default, list):
        return typed
    if not typed.lstrip().startswith("["):
        return [item.strip() for item in typed.split(",") if item.strip()]
    try:
        return tomllib.loads(f"value = {typed}")["value"]
    except tomllib.TOMLDecodeError:
        raise InvalidInput(f'Give {key} as a,b or as ["a", "b"].') from None


def _validated(values: dict[str, Any], source: str) -> Settings:
    try:
        # BaseSettings takes keywords such as `_env_file` as orders, so only known keys go in.
        return Settings(**{_known(key): value for key, value in values.items()})
    except InvalidInput as error:
        raise InvalidInput(f"{source}{error}") from None
    except ValidationError as error:
        causes = (f"{problem['loc'][0]}: {problem['msg']}" for problem in error.errors())
        raise InvalidInput(f"{source}{'; '.join(causes)}.") from None
