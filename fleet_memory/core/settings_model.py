"""The definition of each setting. Slow to import, so `settings.py` serves those that only read."""

import contextlib
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, Field, TypeAdapter
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource

from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.memory import DEFAULT_MODEL
from fleet_memory.core.permissions import RULE

_MOST = 10**9
AccessWord = Literal["none", "read", "write"]
Count = Annotated[int, Field(ge=0, le=_MOST)]
Entry = Annotated[str, Field(pattern=r"\S")]
PackMemories = Annotated[int, Field(ge=0, le=20)]
PackTokens = Annotated[int, Field(ge=100, le=_MOST)]
Rule = Annotated[str, Field(pattern=RULE)]


def _as_flag(value: Any) -> Any:
    """Return a word for yes or no as a boolean, and anything else as it is."""
    with contextlib.suppress(ValueError):
        return value == "all" or TypeAdapter(bool).validate_python(value)
    return value


AutoLint = Annotated[Literal["repository", True, False], BeforeValidator(_as_flag)]


def _setting(default: object, description: str, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


class AgentModel(BaseModel, extra="forbid"):
    """What one agent or identity has instead of the general settings."""

    access: AccessWord | None = None
    deny: list[Rule] = []
    pack: bool | None = None
    pack_tokens: PackTokens | None = None
    pack_memories: PackMemories | None = None


class _Tuning(BaseModel):
    """The sizes and times that few users need to change."""

    index_characters: int = _setting(
        25_000,
        "The most memory text in a session's index. After raising it, run `on` again.",
        ge=500,
        le=_MOST,
    )
    subagent_characters: Count = _setting(
        8_000, "The same for a subagent, beside any notes of its own."
    )
    rule_characters: Count = _setting(
        16_000, "The most text of other agents' instruction files; 0: none. Then run `on` again."
    )
    pack_tokens: PackTokens = _setting(1_200, "The most that one pack may take.")
    pack_memories: PackMemories = _setting(3, "The most memories in one pack.")
    pack_documents: int = _setting(0, "Passages of documents in a pack.", ge=0, le=10)
    pack_conversations: int = _setting(0, "Passages of conversations in a pack.", ge=0, le=10)
    read_seconds: float = _setting(3.0, "The deadline of a tool's read.", ge=0.001, le=600)
    turn_tokens: Count = _setting(25_000, "What one turn may read; 0 for no limit.")
    question_seconds: float = _setting(
        120, "How long a question waits for your answer; 0: never ask.", ge=0, le=3_600
    )
    writes_per_turn: Count = _setting(10, "Changes in one turn; 0 for no limit.")
    oversized_bytes: int = _setting(16_000, "Lint reports a body over this size.", ge=100, le=_MOST)
    unused_days: Count = _setting(180, "Lint reports a memory unused so long; 0: never.")
    handoff_tokens: int = _setting(
        6_000, "The most that a handoff's brief may take.", ge=200, le=20_000
    )
    model_tokens: int = _setting(20_000, "What one run of the model may use.", ge=500, le=_MOST)
    daily_tokens: Count = _setting(100_000, "What the worker's model may use in a day.")


class SettingsModel(BaseSettings, _Tuning, case_sensitive=True):
    repo_roots: list[str] = _setting(
        ["~/repos"], "Folders searched for the working copies of agents' projects."
    )
    embedding_model: str = _setting(
        DEFAULT_MODEL,
        "A Hugging Face repository, or a folder by its full path. Empty: words only.",
        pattern=r"^$|^[/~]|^[A-Za-z]:[/\\]|^\\\\|^[\w.-]+/[\w.-]+$",
    )
    pack: bool = _setting(True, "Hand each prompt the memories that matter for it.")
    tool_recall: bool = _setting(
        True, "Hand a tool call the memory about its file, command or error."
    )
    agents: dict[str, AgentModel] = _setting({}, "Access and pack settings for one agent.")
    desktop_notices: bool = _setting(
        True, "Show a desktop notification when files are left for you."
    )
    outside_access: Literal["off", "read", "write"] = _setting(
        "off", "The most that a caller of `serve` may do with memory."
    )
    access: AccessWord = _setting("write", "What an agent may do with memory.")
    deny: list[Rule] = _setting([], "Rules such as save:user, for every agent.")
    read_only: list[Literal["headless", "fork", "subagent"]] = _setting(
        [], "The kinds of session that may only read."
    )
    approval: Literal["never", "untrusted", "always"] = _setting(
        "untrusted", "When an agent's change waits for your yes."
    )
    trusted_hosts: list[Entry] = _setting([], "Hosts whose pages need no approval.")
    trusted_remotes: list[Entry] = _setting([], "Git remotes that need no approval.")
    trusted_servers: list[Entry] = _setting([], "MCP servers that need no approval.")
    auto_lint: AutoLint = _setting(
        "repository", "What is marked unasked: lost paths and symbols; true: all findings."
    )
    retired_terms: list[Entry] = _setting([], "Words that lint reports: old, or old=new.")
    write_cues: bool = _setting(False, "Have the model say when each memory will matter.")
    tidy_up: bool = _setting(False, "Have the model suggest edits, merges and retirements.")
    log_conversations: bool = _setting(True, "Keep what is said while the switch is on.")
    conversation_days: Count = _setting(180, "How long a conversation is kept; 0 for ever.")
    capture: bool = _setting(True, "Keep what you ask an agent to remember, if the agent does not.")
    lessons: bool = _setting(True, "Learn from commands that failed, and what then worked.")
    recent_work: bool = _setting(True, "Tell a session of recent work, and of other live sessions.")
    history_across_projects: bool = _setting(
        False, "Let an agent read the conversations of other projects."
    )
    remember_conversations: bool = _setting(True, "Have the text model summarise conversations.")
    model: str = _setting("", "The text model: a server's address, or an agent's name.")
    model_is_local: bool = _setting(
        False, "The text model runs on this machine, so identifiers need no masking."
    )

    @classmethod
    def settings_customise_sources(  # type: ignore[override]
        cls, *_: Any, init_settings: PydanticBaseSettingsSource, **__: Any
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """Take no variables, since agents filter the environment of their servers."""
        return (init_settings,)


class Declaration(NamedTuple):
    default: Any
    help: str
    choices: list[str]
    """The words that it or each of its items can be, if there are only a few."""
    tuning: bool
    """Whether it only tunes, and so is listed apart."""


def _declaration(key: str) -> Declaration:
    field = SettingsModel.model_fields[key]
    choices = _choices(field.annotation)
    return Declaration(field.default, field.description or "", choices, key in _Tuning.model_fields)


def _choices(kind: Any) -> list[str]:
    if get_origin(kind) is Literal:
        return [each if isinstance(each, str) else str(each).lower() for each in get_args(kind)]
    return [choice for inner in get_args(kind) for choice in _choices(inner)]


_KEYS = sorted(SettingsModel.model_fields, key=lambda key: key in _Tuning.model_fields)
DECLARATIONS = {key: _declaration(key) for key in _KEYS}
"""Every setting, with those that only tune last."""


def known_key(key: str) -> str:
    """Return the key if it is a setting's, and refuse it with a suggestion if not."""
    if key not in DECLARATIONS:
        import difflib

        near = difflib.get_close_matches(key, DECLARATIONS, 1)
        step = f"Did you mean {near[0]}?" if near else "`fleet-memory config get` lists them."
        raise InvalidInput(f"No setting is named {key!r}. {step}")
    return key
