"""The settings, as typed records that hooks can use without a validation library."""

# ruff: noqa: RUF012 - the defaults are never changed in place
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple, get_args

from fleet_memory.core.errors import InvalidInput

DEFAULT_MODEL = "ibm-granite/granite-embedding-107m-multilingual"

ACTIONS = ("read", "write", "save", "forget", "feedback", "history")
"""What a rule can deny. `write` is the three after it, and `history` is conversations."""
RULE = f"^({'|'.join(ACTIONS)})(:(thread|project|team|user))?$"
AccessWord = Literal["none", "read", "write"]


class About(NamedTuple):
    """A setting's help text, and what its value or each of its items must keep to."""

    help: str
    least: float | None = None
    most: float = 10**9
    pattern: str = ""


class AgentSettings(NamedTuple):
    """What one agent or identity has instead of the general settings."""

    access: AccessWord | None = None
    deny: list[str] = []
    pack: bool | None = None
    pack_tokens: int | None = None
    pack_memories: int | None = None


class Settings(NamedTuple):
    repo_roots: Annotated[
        list[str], About("Folders searched for the working copies of agents' projects.")
    ] = ["~/repos"]
    index_characters: Annotated[
        int,
        About("The most memory text in a session's index. After raising it, run `on` again.", 500),
    ] = 25_000
    subagent_characters: Annotated[
        int, About("The same for a subagent, beside any notes of its own.", 0)
    ] = 8_000
    embedding_model: Annotated[
        str,
        About(
            "A Hugging Face repository, or a folder by its full path. Empty: words only.",
            pattern=r"^$|^[/~]|^[\w.-]+/[\w.-]+$",
        ),
    ] = DEFAULT_MODEL
    pack: Annotated[bool, About("Hand each prompt the memories that matter for it.")] = True
    tool_recall: Annotated[
        bool, About("Hand a tool call the memory about its file, command or error.")
    ] = True
    pack_tokens: Annotated[int, About("The most that one pack may take.", 100)] = 1_200
    pack_memories: Annotated[int, About("The most memories in one pack.", 0, 20)] = 3
    agents: Annotated[
        dict[str, AgentSettings], About("Access and pack settings for one agent.")
    ] = {}
    pack_documents: Annotated[int, About("Passages of documents in a pack.", 0, 10)] = 0
    pack_conversations: Annotated[int, About("Passages of conversations in a pack.", 0, 10)] = 0
    read_seconds: Annotated[float, About("The deadline of a tool's read.", 0.001, 600)] = 3.0
    turn_tokens: Annotated[int, About("What one turn may read; 0 for no limit.", 0)] = 25_000
    desktop_notices: Annotated[
        bool, About("Show a desktop notification when files are left for you.")
    ] = True
    outside_access: Annotated[
        Literal["off", "read", "write"],
        About("The most that a caller of `serve` may do with memory."),
    ] = "off"
    access: Annotated[AccessWord, About("What an agent may do with memory.")] = "write"
    deny: Annotated[
        list[str], About("Rules such as save:user, for every agent.", pattern=RULE)
    ] = []
    read_only: Annotated[
        list[Literal["headless", "fork", "subagent"]],
        About("The kinds of session that may only read."),
    ] = []
    approval: Annotated[
        Literal["never", "untrusted", "always"], About("When an agent's change waits for your yes.")
    ] = "untrusted"
    question_seconds: Annotated[
        float, About("How long a question waits for your answer; 0: never ask.", 0, 3600)
    ] = 120
    trusted_hosts: Annotated[
        list[str], About("Hosts whose pages need no approval.", pattern=r"\S")
    ] = []
    trusted_remotes: Annotated[
        list[str], About("Git remotes that need no approval.", pattern=r"\S")
    ] = []
    trusted_servers: Annotated[
        list[str], About("MCP servers that need no approval.", pattern=r"\S")
    ] = []
    writes_per_turn: Annotated[int, About("Changes in one turn; 0 for no limit.", 0)] = 10
    auto_lint: Annotated[bool, About("Mark suspect memories when sessions are idle.")] = False
    retired_terms: Annotated[
        list[str], About("Words that lint reports: old, or old=new.", pattern=r"\S")
    ] = []
    oversized_bytes: Annotated[int, About("Lint reports a body over this size.", 100)] = 16_000
    unused_days: Annotated[int, About("Lint reports a memory unused so long; 0: never.", 0)] = 180
    write_cues: Annotated[
        bool, About("Have the model say when each imported note will matter.")
    ] = False
    tidy_up: Annotated[bool, About("Have the model suggest edits, merges and retirements.")] = False
    log_conversations: Annotated[bool, About("Keep what is said while the switch is on.")] = True
    conversation_days: Annotated[int, About("How long a conversation is kept; 0 for ever.", 0)] = (
        180
    )
    capture: Annotated[
        bool, About("Keep what you ask an agent to remember, if the agent does not.")
    ] = True
    recent_work: Annotated[bool, About("Start a session with a few lines on recent work.")] = True
    handoff_tokens: Annotated[
        int, About("The most that a handoff's brief may take.", 200, 8_000)
    ] = 1_500
    history_across_projects: Annotated[
        bool, About("Let an agent read the conversations of other projects.")
    ] = False
    remember_conversations: Annotated[
        bool, About("Have the text model summarise conversations.")
    ] = True
    model: Annotated[str, About("The text model: a server's address, or an agent's name.")] = ""
    model_is_local: Annotated[
        bool, About("The text model runs on this machine, so identifiers need no masking.")
    ] = False
    model_tokens: Annotated[int, About("What one run of the model may use.", 500)] = 20_000

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Settings":
        known = {key: saved[key] for key in cls._fields if key in saved}
        agents = {name: AgentSettings(**own) for name, own in saved.get("agents", {}).items()}
        known["agents"] = agents
        return cls(**known)

    @classmethod
    def declaration(cls, key: str) -> tuple[Any, About]:
        """Return a setting's type and its description."""
        kind, about = get_args(cls.__annotations__[key])
        return kind, about

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"agents": {n: own._asdict() for n, own in self.agents.items()}}

    def of_agent(self, name: str) -> AgentSettings:
        return self.agents.get(name) or AgentSettings()

    def value(self, key: str) -> Any:
        """Return the value of a key, which for one agent's own setting is `agents.NAME.KEY`."""
        match key.split("."):
            case ["agents", agent, own] if own in AgentSettings._fields:
                value = getattr(self.of_agent(agent), own)
                return getattr(self, own) if value is None else value
        return self.to_json()[known_key(key)]


def known_key(key: str) -> str:
    """Return the key if it is a setting's, and refuse it with a suggestion if not."""
    if key not in Settings._fields:
        import difflib

        near = difflib.get_close_matches(key, Settings._fields, 1)
        step = f"Did you mean {near[0]}?" if near else "`fleet-memory config get` lists them."
        raise InvalidInput(f"No setting is named {key!r}. {step}")
    return key
