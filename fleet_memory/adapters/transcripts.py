"""The events that an adapter reads from its agent's transcripts, and the reader's interface."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from fleet_memory.adapters.machine import Profile
from fleet_memory.core import clock
from fleet_memory.core.dialect import Dialect
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.paths import is_windows, of_file_url
from fleet_memory.core.shell_syntax import move
from fleet_memory.core.tool_calls import patched_files
from fleet_memory.platform.json_lines import records_from

SessionKind = Literal["headless", "fork", "subagent"]
Records = Iterator[tuple[Mapping[str, Any] | None, int]]
_PATH_KEY = r"(?i)(?:path|file|filename|dir|directory|directories|folder|cwd)s?\Z"
_GLOB_KEY = r"(?i)pattern|glob|include"
_FOLDER_KEYS = ("workdir", "cwd", "directory", "dir_path", "working_directory", "path")
_SEARCH_TOOL = r"(?i)grep|search|read_many|\Arg\Z"
HEAD_BYTES = 256 * 1024
"""How much of a transcript's start is read for what kind of session it is, and its first prompt."""
HOOK_BYTES = 2 * 1024 * 1024
"""How much of a transcript's end is read while an agent waits."""
NOTE_MARK = "If you do not have its tools"
"""Words of our instruction note by which to find it in a transcript."""
_HEAD_RECORDS = 20


@dataclass(frozen=True)
class About:
    """An event that says what kind of session the transcript records."""

    kinds: tuple[SessionKind, ...] = ()
    parent: str = ""
    """The session whose context it inherits, if that is not copied into this transcript."""
    folder: str = ""
    within: str = ""
    """For a subagent's record, the session that the record says it belongs to."""


@dataclass(frozen=True)
class Inherited:
    """An event that marks all earlier records as copied from the `parent` session."""

    parent: str


@dataclass(frozen=True)
class Said:
    """What the user typed or the model answered, without what the agent or a hook added."""

    role: Literal["user", "assistant"]
    text: str
    id: str = ""
    """The message's id, which is the same in every transcript that has a copy of it."""
    at: str = ""
    """The message's time, in ISO 8601."""
    call: str = ""
    """If the user's words (such as an answer) came in a tool result, that `ToolResult`'s `id`."""
    tools: str = ""
    """A regex for the tools whose results can hold the user's words. Others are not trusted."""


@dataclass(frozen=True)
class TurnEnded:
    """The turn is over without an answer, as when the user interrupts it."""

    is_interrupted: bool = False
    """Whether the agent was stopped, so that words just before were no answer."""


@dataclass(frozen=True)
class Turn:
    id: str


@dataclass(frozen=True)
class Placed:
    """A record's place in its session. It comes last among the record's events."""

    id: str
    parent: str = ""
    role: Literal["prompt", "message", ""] = ""
    """Set it if rewinds have no record: a prompt after the same message as another replaces it."""


@dataclass(frozen=True)
class Rewound:
    """The session goes on from an earlier point. With no field set, that is its start."""

    before: str = ""
    """The id of the first prompt or `Placed` record that is taken back."""
    after: str = ""
    """The id of the last `Placed` record that stays."""
    prompts: int | None = None
    """How many of the latest prompts are taken back."""
    file: str = ""
    """The `part`, or else the `session`, of a transcript that stays up to `offset`."""
    offset: int = 0


@dataclass(frozen=True)
class Planning:
    is_on: bool
    call: str = ""
    """The id of a `ToolUse` that must succeed first, if any."""


@dataclass(frozen=True)
class ToolUse:
    id: str
    name: str
    result_id: str = ""
    """The `id` of its `ToolResult`, if that differs from `id`."""


@dataclass(frozen=True)
class ToolResult:
    id: str
    failed: bool = False
    characters: int = 0
    output: str = ""
    """What a call that failed said. It is never stored."""
    is_running: bool = False
    """Whether its command goes on in the background, so that the outcome is not known."""


@dataclass(frozen=True)
class Edited:
    """A file was changed, unless the call with this `ToolResult` id failed."""

    path: str
    call: str = ""


@dataclass(frozen=True)
class Todo:
    """An item of the session's to-do list. With an `id` that is known, what is given replaces."""

    text: str = ""
    status: str = ""
    """`pending`, `in_progress`, `completed`, or `deleted` to drop the item."""
    id: str = ""


@dataclass(frozen=True)
class Planned:
    """The session's whole to-do list, or its plan in prose, in place of the earlier one."""

    todos: tuple[Todo, ...] = ()
    text: str = ""


@dataclass(frozen=True)
class Summarised:
    """The agent compacted the conversation into this text. It is never stored."""

    text: str


@dataclass(frozen=True)
class Reported:
    """What a subagent concluded. It is never stored."""

    text: str


@dataclass(frozen=True)
class Refused:
    """The provider refused a request, in words by which the host knows a usage limit."""

    text: str
    at: str = ""
    """Its time, in ISO 8601."""
    resets: float = 0
    """When a limit is lifted, in seconds since 1970, if that is told apart from the words."""


@dataclass(frozen=True)
class Ran:
    """The session ran a shell command. The host works out whether it fetches outside content."""

    command: str
    folder: str = ""
    """Where it ran, if not in the session's own folder."""
    call: str = ""
    """The `id` of the `ToolResult` that has its outcome. Both may come twice, with the same id."""
    at: str = ""
    """Its time, in ISO 8601, if the record has one."""


@dataclass(frozen=True)
class WorkedIn:
    """A file or folder that was used or, if `stays`, the session's folder from here on."""

    folder: str
    stays: bool = False
    is_searched: bool = False
    """Whether the files below it were read too."""


@dataclass(frozen=True)
class Invoked:
    """A user's command or skill was invoked. Its file may have the agent run shell commands."""

    name: str
    folder: str = ""
    arguments: str = ""
    turn: str = ""


@dataclass(frozen=True)
class Reading:
    """The session read content from an outside source."""

    kind: Literal["host", "remote", "server", "joined", "subagent"]
    name: str = ""
    """A host or URL, a remote, an MCP server, or the id of the call that started a subagent.
    Empty if it is not known. `joined` is a server's name and its tool's, with `_` between."""
    folder: str = ""
    """The folder where a git remote's name was used, if not the session's own folder."""


@dataclass(frozen=True)
class Delegated:
    """An event that links a subagent's report to the transcript that decides its trust."""

    report: str
    """The `name` of the `Reading` that stands for the report."""
    session: str
    """The subagent's session; empty if its work is in this same transcript."""


@dataclass(frozen=True)
class Delegation:
    """How a subagent was started."""

    call: str = ""
    kind: str = ""
    """The subagent's type."""


_AboutSession = About | Inherited | Delegated | Planning | Todo | Planned
_Conversation = Said | Turn | TurnEnded | Summarised | Reported | Refused | Placed | Rewound
_Work = ToolUse | ToolResult | Ran | Reading | WorkedIn | Invoked | Edited
Event = _AboutSession | _Conversation | _Work


@dataclass(frozen=True)
class CallFacts:
    """What an MCP tool call itself reveals about its origin, without the transcript."""

    id: str = ""
    """The `id` that this call's `ToolUse` will have in the transcript."""
    session: str = ""
    """The session whose transcript has the call, if not the session that hooks name."""
    kinds: tuple[SessionKind, ...] = ()
    model_may_answer: bool = False
    """Whether the agent may have a model answer the questions that are meant for the user."""
    last_words: str = ""
    """For a change requested by a subagent's report instead of a tool call, that report's end."""


@dataclass(frozen=True)
class Context:
    """What a transcript shows of the model's context as it is now."""

    has_start_text: bool | None = None
    """Whether it has our instruction note, by any route; None if that cannot be told."""
    compaction: str = ""
    """A word that stands for the latest compaction, if no hook tells of those."""


@dataclass(frozen=True)
class Transcript:
    path: Path
    session: str
    parent: str = ""
    folder: str = ""
    """The folder that the session ran in, if the path shows it and the records do not."""
    part: str = ""
    """A label that distinguishes a session's later file from its first."""
    order: int = 0
    """This file's position among the session's files."""


class Transcripts:
    """The reader of an agent's transcripts. By default they are growing files of JSON Lines."""

    gives_evidence: bool = True
    """Whether each tool call can be matched to its transcript, and `events` reports all reads."""
    erases_rewound_turns: bool = False
    """Whether a rewind takes turns out of the transcript, so that no `Rewound` can tell of it."""

    def roots(self, profile: Profile) -> Iterable[Path]:
        """Return each place that may hold a profile's transcripts, the one in use first.

        A session elsewhere is read from the file that its hooks name.
        """
        return [profile.transcript_root]

    def all_in(self, root: Path, folders: Sequence[Path]) -> Iterable[Transcript]:
        """List the transcripts in one of `roots`, reading none. `folders` are working copies."""
        raise NotImplementedError

    def of_session(self, root: Path, session: str) -> Iterable[Path]:
        """Return a session's transcript file, and those of subagents that share its server.

        `root` is one of `roots`. `session` has only letters, digits, `-` and `_`.
        """
        return ()

    def size(self, transcript: Transcript) -> tuple[int, float]:
        """Return a number that grows with a transcript, and the time of its last change."""
        info = transcript.path.stat()
        return info.st_size, info.st_mtime

    def records(self, transcript: Transcript, start: int) -> Records:
        """Yield each record from `start` on, or None if unreadable, with the next one's `start`."""
        return records_from(transcript.path, start)

    def bytes_between(self, transcript: Transcript, start: int, end: int) -> int:
        """Return about how much there is to read between two offsets."""
        return max(end - start, 0)

    def start_of_tail(self, transcript: Transcript, size: int, most: int) -> int:
        """Return an offset after which there are about `most` bytes. It may be inside a record."""
        return max(size - most, 0)

    def events(self, record: Mapping[str, Any]) -> Iterator[Event]:
        raise NotImplementedError

    def typed(self, prompt: str) -> str:
        """Return a prompt without what the agent sends in the user's name, such as a plan."""
        return prompt

    def submitted(self, prompt: str, transcript: Transcript) -> str:
        """Return what was typed for the prompt that a hook has just got. It may read files."""
        return self.typed(prompt)

    def context(self, transcript: Transcript) -> Context:
        """Called at each prompt, if the agent takes the index from our server."""
        return Context()

    def run_by(self, invoked: Invoked, file: Path) -> Iterator[Event]:
        """Yield what a command or skill ran or read by itself. `file` is the transcript."""
        return iter(())

    def started_by(self, file: Path) -> Delegation:
        """Return how a subagent started. `file` is from `of_session`; its stem is a session id."""
        return Delegation()

    def call_facts(self, meta: Mapping[str, Any], env: Mapping[str, str]) -> CallFacts:
        """Return what a tool call's `_meta` and the server's environment say about the call."""
        return CallFacts()


def todos_in(items: Any, text_key: str) -> Planned:
    """Return a to-do list from a tool's argument: objects with a `status` and this key."""
    todos = (Todo(str(each.get(text_key)), str(each.get("status"))) for each in objects_in(items))
    return Planned(tuple(todos))


def refusal(text: Any, at: str, status: Any = None, resets: Any = None) -> Refused:
    """Return a refusal from a record's fields, with its HTTP status before words that lack it."""
    words = str(text or "")
    words = f"{status} {words}" if status and str(status) not in words else words
    return Refused(words.strip(), at, resets if isinstance(resets, int | float) else 0)


def objects_in(items: Any) -> list[dict[str, Any]]:
    """Return the objects in a JSON list; none if the value is not a list."""
    return [each for each in items if isinstance(each, dict)] if isinstance(items, list) else []


def tool_events(dialect: Dialect, call_id: str, name: str, given: Any) -> Iterator[Event]:
    """Yield a tool call and what it did, by the dialect's table. `given` may be JSON text."""
    if isinstance(given, str):
        with contextlib.suppress(ValueError, RecursionError):
            given = json.loads(given)
    tool = dialect.tool(name)
    kind, value = tool.kind, tool.value(given) if isinstance(given, dict) else None
    yield ToolUse(call_id, name)
    yield from paths_given(name, given) if kind != "own" else ()
    if kind in ("read", "edit") and isinstance(value, str):
        yield WorkedIn(value)
        yield from [Edited(value, call_id)] if kind == "edit" else []
    elif kind == "patch":
        for path in patched_files(str(value or given)):
            yield from (WorkedIn(path), Edited(path, call_id))
    elif kind in ("run", "inlined"):
        yield Ran(str(value or ""), folder_given(given), call_id)
    elif kind == "todos":
        yield todos_in(value, tool.text_key)
    elif kind == "fetch":
        yield from (Reading("host", url) for url in re.findall(r"https?://\S+", str(value)) or [""])
    elif kind in ("server", "joined"):
        yield Reading(kind, tool.group(name))
    elif kind == "subagent":
        yield Reading("subagent", call_id)


def paths_given(tool: str, given: Any) -> Iterator[WorkedIn]:
    """Yield the paths in any tool's input, or in an attachment, by the names of their keys."""
    pending, is_searched = [("", given)], bool(re.search(_SEARCH_TOOL, tool))
    folder, has_a_path = folder_given(given), False
    for key, value in pending:  # it grows
        if isinstance(value, dict | list):
            pending += value.items() if isinstance(value, dict) else ((key, one) for one in value)
        elif isinstance(value, str) and value.startswith("file://"):
            yield WorkedIn(of_file_url(value))
        elif isinstance(value, str) and value and re.search(_PATH_KEY, key):
            has_a_path = True
            yield WorkedIn(value, is_searched=is_searched)
        elif isinstance(value, str) and re.search(_GLOB_KEY, key) and _has_folders(value):
            yield WorkedIn(move(folder, value.partition("**")[0]))
    if is_searched and not has_a_path and isinstance(given, dict) and "pattern" in given:
        yield WorkedIn(".", is_searched=True)


def _has_folders(pattern: str) -> bool:
    return "/" in pattern or is_windows(pattern) or pattern.startswith("..\\")


def folder_given(given: Any) -> str:
    """Return the folder in which a tool's input says to work, or ""."""
    values = map(given.get, _FOLDER_KEYS) if isinstance(given, dict) else ()
    folder = next(filter(None, values), None)
    return folder if isinstance(folder, str) else ""


def without_blocks(text: str, tags: str) -> str:
    """Return a text without its closed `<tag>…</tag>` blocks. `tags` is a regex for their names."""
    last_closing = {found[1]: found.start() for found in re.finditer(r"</([\w:-]+)>", text)}
    kept, end = [], 0
    for found in re.finditer(rf"<({tags})(?:\s[^<>]{{0,1000}})?>", text):
        if found.start() >= end and last_closing.get(found[1], 0) >= found.end():
            kept.append(text[end : found.start()])
            end = text.index(closing := f"</{found[1]}>", found.end()) + len(closing)
    return "".join([*kept, text[end:]])


def text_in(content: Any) -> str:
    """Return a message's text, whether it is a string or a list of parts with a `text`."""
    if isinstance(content, str):
        return content
    texts = (part.get("text") for part in objects_in(content) if not part.get("thought"))
    return "\n\n".join(text for text in texts if isinstance(text, str))


def head_events(transcripts: Transcripts, transcript: Transcript) -> Iterator[Event]:
    for record, end in itertools.islice(transcripts.records(transcript, 0), _HEAD_RECORDS):
        yield from events_of(transcripts, record, transcript.path) if record else ()
        if end > HEAD_BYTES:
            return


def moment_of(written: str) -> float:
    """Return the time of a message, or 0 if it has none."""
    try:
        return min(max(clock.parse(written), 0), clock.now()) if written else 0
    except (InvalidInput, OverflowError):
        return 0


def events_of(transcripts: Transcripts, record: Mapping[str, Any], file: Path) -> list[Event]:
    """Return a transcript record's events, without letting an adapter's error block the rest.

    A record that the adapter fails on may have described a fetch, so it counts as one.
    """
    try:
        events: list[Event] = []
        for event in transcripts.events(record):
            events += transcripts.run_by(event, file) if isinstance(event, Invoked) else [event]
        return events
    except Exception:
        return [Reading("host")]
