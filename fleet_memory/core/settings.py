"""`config.toml`: its keys, and reading and editing it."""

from __future__ import annotations

import difflib
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import tomlkit
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from fleet_memory.core.addresses import host_of
from fleet_memory.core.errors import InvalidInput, describe
from fleet_memory.core.limits import refuse_secret
from fleet_memory.core.memory import Scope
from fleet_memory.core.permissions import ACTIONS
from fleet_memory.core.text import decode
from fleet_memory.platform import files
from fleet_memory.recall.model_files import DEFAULT_MODEL

_MOST = 10**9
_HOST = r"[\w*?-]+(?:\.[\w*?-]+)*|[\da-f]*:[\da-f]*:[\da-f:]*"

AccessWord = Literal["none", "read", "write"]
Rule = Annotated[str, Field(pattern=f"^({'|'.join(ACTIONS)})(:({'|'.join(Scope)}))?$")]
Term = Annotated[str, Field(pattern=r"\S")]


class AgentSettings(BaseModel):
    """What one agent has instead of the general settings."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    access: AccessWord | None = None
    deny: list[Rule] = []
    pack: bool | None = None
    pack_tokens: int | None = Field(None, ge=100, le=_MOST)
    pack_memories: int | None = Field(None, ge=0, le=20)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(extra="forbid", frozen=True)

    repo_roots: list[str] = Field(
        ["~/repos"], description="Folders searched for the working copies of agents' projects."
    )
    index_characters: int = Field(
        25_000,
        ge=500,
        le=_MOST,
        description="The most memory text in a session's index. After raising it, run `on` again.",
    )
    subagent_characters: int = Field(
        8_000, ge=0, le=_MOST, description="The same for a subagent, beside any notes of its own."
    )
    embedding_model: str = Field(
        DEFAULT_MODEL,
        pattern=r"^$|^[/~]|^[\w.-]+/[\w.-]+$",
        description="A Hugging Face repository, or a folder by its full path. Empty: words only.",
    )
    pack: bool = Field(True, description="Hand each prompt the memories that matter for it.")
    pack_tokens: int = Field(
        1_200, ge=100, le=_MOST, description="The most that one pack may take."
    )
    pack_memories: int = Field(3, ge=0, le=20, description="The most memories in one pack.")
    agents: dict[str, AgentSettings] = Field(
        {}, description="Access and pack settings for one agent."
    )
    pack_documents: int = Field(0, ge=0, le=10, description="Passages of documents in a pack.")
    pack_conversations: int = Field(
        0, ge=0, le=10, description="Passages of conversations in a pack."
    )
    read_seconds: float = Field(3.0, gt=0, le=600, description="The deadline of a tool's read.")
    turn_tokens: int = Field(
        25_000, ge=0, le=_MOST, description="What one turn may read; 0 for no limit."
    )
    desktop_notices: bool = Field(
        True, description="Show a desktop notification when files are left for you."
    )
    outside_access: Literal["off", "read", "write"] = Field(
        "off", description="The most that a caller of `serve` may do with memory."
    )
    access: AccessWord = Field("write", description="What an agent may do with memory.")
    deny: list[Rule] = Field([], description="Rules such as save:user, for every agent.")
    read_only: list[Literal["headless", "fork", "subagent"]] = Field(
        [], description="The kinds of session that may only read."
    )
    approval: Literal["never", "untrusted", "always"] = Field(
        "untrusted", description="When an agent's change waits for your yes."
    )
    question_seconds: float = Field(
        120, ge=0, le=3600, description="How long a question waits for your answer; 0: never ask."
    )
    trusted_hosts: list[Term] = Field([], description="Hosts whose pages need no approval.")
    trusted_remotes: list[Term] = Field([], description="Git remotes that need no approval.")
    trusted_servers: list[Term] = Field([], description="MCP servers that need no approval.")
    writes_per_turn: int = Field(
        10, ge=0, le=_MOST, description="Changes in one turn; 0 for no limit."
    )
    auto_lint: bool = Field(False, description="Mark suspect memories when sessions are idle.")
    retired_terms: list[Term] = Field([], description="Words that lint reports: old, or old=new.")
    oversized_bytes: int = Field(
        16_000, ge=100, le=_MOST, description="Lint reports a body over this size."
    )
    unused_days: int = Field(
        180, ge=0, le=_MOST, description="Lint reports a memory unused so long; 0: never."
    )
    tidy_up: bool = Field(
        False, description="Have the model suggest edits, merges and retirements."
    )
    log_conversations: bool = Field(True, description="Keep what is said while the switch is on.")
    conversation_days: int = Field(
        180, ge=0, le=_MOST, description="How long a conversation is kept; 0 for ever."
    )
    history_across_projects: bool = Field(
        False, description="Let an agent read the conversations of other projects."
    )
    remember_conversations: bool = Field(
        True, description="Have the text model summarise conversations."
    )
    model: str = Field("", description="The text model: a server's address, or an agent's name.")
    model_is_local: bool = Field(
        False, description="The text model runs on this machine, so identifiers need no masking."
    )
    model_tokens: int = Field(
        20_000, ge=500, le=_MOST, description="What one run of the model may use."
    )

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
        """Of a key, which for one agent's own setting is `agents.NAME.KEY`."""
        values = self.model_dump(mode="json")
        match key.split("."):
            case ["agents", agent, own] if own in AgentSettings.model_fields:
                value = getattr(self.agents.get(agent) or AgentSettings.model_validate({}), own)
                return values[own] if value is None else value
        return values[_known(key)]


def read_settings(path: Path) -> Settings:
    return _validated(_read(path)[1], f"{path}: ")


def write_settings(path: Path, typed: Mapping[str, str]) -> None:
    """Set keys from what a person typed, all or none, keeping the file's comments."""
    values = {key: _parsed(key, text) for key, text in typed.items()}
    document = tomlkit.parse(_read(path)[0])
    if document.get("model_is_local") and values.get(
        "model", document.get("model")
    ) != document.get("model"):
        values.setdefault("model_is_local", False)  # it was said of another model
    for key, value in values.items():
        *tables, last = key.split(".")
        parent: Any = document
        for table in tables:
            parent = parent.setdefault(table, tomlkit.table(is_super_table=table == "agents"))
        parent[last] = value
    files.write_atomically(path, tomlkit.dumps(document).encode())


def _parsed(key: str, typed: str) -> Any:
    refuse_secret(typed, "The value")
    *tables, last = key.split(".")
    nested: dict[str, Any] = {last: _from_typed(last if tables else _known(key), typed)}
    for table in reversed(tables):
        nested = {table: nested}
    value = _validated(nested, "").value(key)
    if key == "trusted_hosts":
        return list(dict.fromkeys(map(_host, value)))
    for entry in value if key in ("trusted_remotes", "trusted_servers") else ():
        if entry.split() != [entry]:
            raise InvalidInput(f"{entry!r} is no name or address. Put commas between several.")
    return value


def _host(typed: str) -> str:
    """Return the host of an address, since trust goes by the host alone."""
    if not re.fullmatch(_HOST, host := host_of(typed)):
        raise InvalidInput(
            f"{typed!r} is no host. Write docs.example.com or *.example.com, with commas between."
        )
    return host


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
        near = difflib.get_close_matches(key, Settings.model_fields, 1)
        step = f"Did you mean {near[0]}?" if near else "`fleet-memory config get` lists them."
        raise InvalidInput(f"No setting is named {key!r}. {step}")
    return key


def _from_typed(key: str, typed: str) -> Any:
    field = Settings.model_fields.get(key)
    if not (field and isinstance(field.default, list)):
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
        causes = (
            f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors()
        )
        raise InvalidInput(f"{source}{'; '.join(causes)}.") from None
