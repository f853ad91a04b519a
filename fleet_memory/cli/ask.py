from typing import Annotated, Any

import typer
from typer import Argument, Option

from fleet_memory.app.ask import Citation, ask
from fleet_memory.app.memories import memories_here
from fleet_memory.app.profile import FIELDS, read_profile, save_profile
from fleet_memory.cli.invocation import Commands, Invocation, command, incomplete_note
from fleet_memory.cli.options import Automation, Thread
from fleet_memory.core.archive_records import ArchiveFilter
from fleet_memory.core.text import shorten

app = Commands()

Question = Annotated[list[str], Argument(help="In your own words.")]
Answer = Annotated[str | None, Option(help="An empty one takes it away.")]


@command(app, "ask", example="why did we drop redis")
def ask_(
    call: Invocation, question: Question, automation: Automation = False, thread: Thread = ""
) -> None:
    """Answer from memories, documents and conversations, citing each one used."""
    with call.runtime(create=False) as runtime:
        where = ArchiveFilter(thread=thread, automation=automation)
        answer = ask(runtime, " ".join(question), where)
    lines = [answer.text or answer.note, ""]
    lines += (f"[{item.number}] {item.label}" for item in answer.cited)
    for item in () if answer.text else answer.items:
        excerpt = shorten(" ".join(item.text.split()), 400)
        lines.append(f"[{item.number}] {item.label}\n    {excerpt}")
    lines += incomplete_note(answer.incomplete_reason)
    result = {"answer": answer.text, "note": answer.note, "complete": not answer.incomplete_reason}
    call.result(result | {"citations": _json(answer.cited), "passages": _json(answer.items)}, lines)


@command(app, "profile", example='--role "backend developer" --communication "short answers"')
def profile(
    call: Invocation,
    name: Answer = None,
    role: Answer = None,
    communication: Answer = None,
    goals: Answer = None,
    projects: Answer = None,
    avoid: Answer = None,
) -> None:
    """Tell every agent who you are. At a terminal it is a form; it is saved as a pinned memory."""
    given = zip(FIELDS, (name, role, communication, goals, projects, avoid), strict=True)
    changes = {key: value for key, value in given if value is not None}
    is_a_form = not changes and call.is_interactive
    with call.runtime(create=bool(changes) or is_a_form) as runtime:
        memories = memories_here(runtime)
        for key, earlier in read_profile(memories)[1].items() if is_a_form else ():
            typed = typer.prompt(FIELDS[key], earlier, show_default=bool(earlier), err=True)
            changes |= {key: "" if typed == "-" else typed} if typed != earlier else {}
        if changes:
            save_profile(memories, changes)
        memory, answers = read_profile(memories)
    text = memory.body if memory else "There is no profile. Run this at a terminal to fill it in."
    call.result({"profile": answers, "memory": memory and memory.to_json()}, [text])


def _json(items: list[Citation]) -> list[dict[str, Any]]:
    shown = ("number", "kind", "name", "label", "text")
    return [{key: getattr(item, key) for key in shown} for item in items]
