"""`sessions`, `handoff` and `threads`: following agents' work, and passing it between them."""

from typing import Annotated

from typer import Argument, Option

from fleet_memory.app.acting import index_for
from fleet_memory.app.handoff import handoff as brief_for
from fleet_memory.app.sessions import account_lines, end_session
from fleet_memory.app.threads import close_thread, open_thread, open_threads
from fleet_memory.app.visible_sessions import visible_account, visible_sessions
from fleet_memory.cli.invocation import Commands, Invocation, command, read_input
from fleet_memory.cli.options import Thread
from fleet_memory.core import clock
from fleet_memory.core.limits import FILE_BYTES
from fleet_memory.core.records import Session
from fleet_memory.core.text import counted, tokens_in
from fleet_memory.platform import terminal

app = Commands()
sessions = app.group("sessions", "See what agents' sessions were given, read and saved.", "show")
_RECENT = 30
threads = app.group(
    "threads", "Have several agents share what they learn while they work.", "close release"
)
SessionId = Annotated[
    str | None, Argument(metavar="[ID]", help="Or its start. Default: the latest.")
]
Agent = Annotated[str, Option(metavar="NAME", help="Within this agent's limits.")]
Launched = Annotated[str, Option(metavar="ID", help="As this launch or session, with its limits.")]
Ended = Annotated[str, Argument(metavar="ID", help="The `session` that `launch` printed.")]
Tokens = Annotated[int | None, Option(min=200, max=20_000, help="The most that it may take.")]
Condense = Annotated[
    bool,
    Option("--condense", help="Have the text model add what was decided, tried and ruled out."),
]
Id = Annotated[
    str, Argument(metavar="[CONVERSATION]", help="An id, or its start. Default: the last one here.")
]
Brief = Annotated[str, Option(help="What each agent starts with; - reads it from stdin.")]
Name = Annotated[str, Argument(help="The thread's name.")]


@command(sessions, "list")
def list_recent(call: Invocation) -> None:
    """List the latest sessions."""
    with call.runtime(create=False) as runtime:
        found = visible_sessions(runtime, _RECENT)
    listing = {"sessions": list(map(Session.to_json, found))}
    call.result(listing, list(map(_line, found)) or ["No sessions yet."])


@command(sessions, "show")
def show(call: Invocation, session_id: SessionId = None) -> None:
    """Show what one session was given, read and saved, with the tokens."""
    with call.runtime(create=False) as runtime:
        session, account = visible_account(runtime, session_id or "")
    total = sum(part["tokens"] for part in account.values())
    parts = (f"  {line}" for line in account_lines(account))
    lines = [_line(session), *parts, f"About {total:,} tokens."]
    call.result(session.to_json() | account | {"tokens": total}, lines)


@command(sessions, "index", example="--agent triage")
def index(call: Invocation, agent: Agent = "", session: Launched = "", thread: Thread = "") -> None:
    """Print the memory index that a session starts with here."""
    with call.runtime(create=False) as runtime:
        text = index_for(runtime, runtime.plugins.canonical(agent), session, thread)
    call.result({"text": text, "tokens": tokens_in(text)}, [text] if text else [])


@command(sessions, "end", example="01k5v3x8m2q7t9c4h6j0n1r5wz")
def end(call: Invocation, session_id: Ended) -> None:
    """Record that a launch or a session has ended."""
    with call.runtime(create=False, scan=False) as runtime:
        end_session(runtime, session_id)
    call.result({"session": session_id}, ["Ended."])


def _line(session: Session) -> str:
    state = f"{clock.age(session.started)}{', ended' if session.ended else ''}"
    return f"{session.id}  {session.identity or session.agent}, {state}  {session.folder}"


@command(app, "handoff")
def handoff(
    call: Invocation, conversation: Id = "last", tokens: Tokens = None, condense: Condense = False
) -> None:
    """Print a brief with which any agent can carry on a conversation's work."""
    with call.runtime(create=False, scan=False) as runtime:
        text, about, _ = brief_for(runtime, conversation, tokens, condense, call.warn)
    data = {"brief": text, "conversation": about.id, "agent": about.agent}
    call.result(data | {"tokens": tokens_in(text)}, [text])


@command(threads, "list")
def list_threads(call: Invocation) -> None:
    """List the open threads."""
    with call.runtime(create=False) as runtime:
        found = open_threads(runtime)
    lines = [
        f"{t.name}: {counted(t.memories, 'memory', 'memories')}, opened {clock.age(t.opened)}"
        for t in found
    ]
    listing = [each._asdict() | {"opened": clock.iso(each.opened)} for each in found]
    lines = lines or ["No thread is open. `run --thread NAME` opens one."]
    call.result({"threads": listing}, lines)


@command(threads, "open", example='release --brief "Ship 2.0. Change no public name."')
def open_(call: Invocation, name: Name, brief: Brief = "") -> None:
    """Open a thread, or replace its brief."""
    text = read_input(FILE_BYTES) if brief == "-" else brief
    with call.runtime(scan=False) as runtime:
        open_thread(runtime, name, text)
    line = f"Start each agent with `fleet-memory run AGENT --thread {terminal.quote(name)}`."
    call.result({"thread": name}, [line])


@command(threads, "close", example="release")
def close(call: Invocation, name: Name) -> None:
    """Close a thread, and list what is worth keeping. Its memories stay."""
    with call.runtime(create=False) as runtime:
        found = close_thread(runtime, name)
    worth = [each for each in found if each.reason]
    verdict = "Worth keeping:" if worth else "Nothing in it seems worth keeping."
    lines = [f"Closed {name}. {verdict}"]
    for memory, reason in worth:
        lines.append(f"  {memory.name}: {memory.description} ({reason})")
        lines.append(f"    fleet-memory promote {memory.id} --to project")
    listing = [m.to_json() | {"worth_keeping": bool(why), "reason": why} for m, why in found]
    call.result({"thread": name, "memories": listing}, lines)
