"""The definition of each setting. Slow to import, so `settings.py` serves those that only read."""

from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

from pydantic import BaseModel, Field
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


class AgentModel(BaseModel, extra="forbid"):
    """What one agent or identity has instead of the general settings."""

    access: AccessWord | None = None
    deny: list[Rule] = []
    pack: bool | None = None
    pack_tokens: PackTokens | None = None
    pack_memories: PackMemories | None = None


class _Tuning(BaseModel):
    """The sizes and times that few users need to change."""

    index_characters: int = Field(
        25_000,
        ge=500,
        le=_MOST,
        description="The most memory text in a session's index. After raising it, run `on` again.",
    )
    subagent_characters: Count = Field(
        8_000, description="The same for a subagent, beside any notes of its own."
    )
    pack_tokens: PackTokens = Field(1_200, description="The most that one pack may take.")
    pack_memories: PackMemories = Field(3, description="The most memories in one pack.")
    pack_documents: int = Field(0, ge=0, le=10, description="Passages of documents in a pack.")
    pack_conversations: int = Field(
        0, ge=0, le=10, description="Passages of conversations in a pack."
    )
    read_seconds: float = Field(3.0, ge=0.001, le=600, description="The deadline of a tool's read.")
    turn_tokens: Count = Field(25_000, description="What one turn may read; 0 for no limit.")
    question_seconds: float = Field(
        120, ge=0, le=3_600, description="How long a question waits for your answer; 0: never ask."
    )
    writes_per_turn: Count = Field(10, description="Changes in one turn; 0 for no limit.")
    oversized_bytes: int = Field(
        16_000, ge=100, le=_MOST, description="Lint reports a body over this size."
    )
    unused_days: Count = Field(180, description="Lint reports a memory unused so long; 0: never.")
    handoff_tokens: int = Field(
        1_500, ge=200, le=8_000, description="The most that a handoff's brief may take."
    )
    model_tokens: int = Field(
        20_000, ge=500, le=_MOST, description="What one run of the model may use."
    )


class SettingsModel(BaseSettings, _Tuning, case_sensitive=True):
    repo_roots: list[str] = Field(
        ["~/repos"], description="Folders searched for the working copies of agents' projects."
    )
    embedding_model: str = Field(
        DEFAULT_MODEL,
        pattern=r"^$|^[/~]|^[\w.-]+/[\w.-]+$",
        description="A Hugging Face repository, or a folder by its full path. Empty: words only.",
    )
    pack: bool = Field(True, description="Hand each prompt the memories that matter for it.")
    tool_recall: bool = Field(
        True, description="Hand a tool call the memory about its file, command or error."
    )
    agents: dict[str, AgentModel] = Field({}, description="Access and pack settings for one agent.")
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
    trusted_hosts: list[Entry] = Field([], description="Hosts whose pages need no approval.")
    trusted_remotes: list[Entry] = Field([], description="Git remotes that need no approval.")
    trusted_servers: list[Entry] = Field([], description="MCP servers that need no approval.")
    auto_lint: bool = Field(False, description="Mark suspect memories when sessions are idle.")
    retired_terms: list[Entry] = Field([], description="Words that lint reports: old, or old=new.")
    write_cues: bool = Field(
        False, description="Have the model say when each imported note will matter."
    )
    tidy_up: bool = Field(
        False, description="Have the model suggest edits, merges and retirements."
    )
    log_conversations: bool = Field(True, description="Keep what is said while the switch is on.")
    conversation_days: Count = Field(
        180, description="How long a conversation is kept; 0 for ever."
    )
    capture: bool = Field(
        True, description="Keep what you ask an agent to remember, if the agent does not."
    )
    recent_work: bool = Field(True, description="Start a session with a few lines on recent work.")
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

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        *_: Any,
        **__: Any,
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


def _choices(kind: Any) -> list[str]:
    if get_origin(kind) is Literal:
        return list(get_args(kind))
    return [choice for inner in get_args(kind) for choice in _choices(inner)]


DECLARATIONS = {
    key: Declaration(
        field.default,
        field.description or "",
        _choices(field.annotation),
        key in _Tuning.model_fields,
    )
    for key, field in sorted(
        SettingsModel.model_fields.items(), key=lambda each: each[0] in _Tuning.model_fields
    )
}
"""Every setting, with those that only tune last."""


def known_key(key: str) -> str:
    """Return the key if it is a setting's, and refuse it with a suggestion if not."""
    if key not in DECLARATIONS:
        import difflib

        near = difflib.get_close_matches(key, DECLARATIONS, 1)
        step = f"Did you mean {near[0]}?" if near else "`fleet-memory config get` lists them."
        raise InvalidInput(f"No setting is named {key!r}. {step}")
    return key
