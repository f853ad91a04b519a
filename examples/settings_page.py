"""An orchestrator's settings page for memory, built on the library alone.

`render` gives the page as text, and each function in ACTIONS is one of its buttons. The calls run
in threads, so that the orchestrator's event loop never waits. Run it with
`python examples/settings_page.py`: it presses a few of the buttons in a throwaway home.
"""

import asyncio
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from fleet_memory import FleetMemory, FleetMemoryError, HeldForApproval

Confirm = Callable[[str], bool]


def render(fleet: FleetMemory) -> Iterator[str]:
    status = fleet.status()
    yield f"Memory is {status.phase}: {status.memories} memories in {status.projects} projects"
    sections = {
        "Needs you": [each.message for each in status.attention],
        "Agents": [f"{each.title}: {each.phase}, may {each.allowed}" for each in status.agents],
        "Changed settings": [
            f"{each.key} = {each.value}"
            for each in fleet.settings.all()
            if each.value != each.default
        ],
        "Held": [f"{each.title}, because {each.reason}" for each in fleet.review.held()],
        "Conflicts": [f"{each.name}: {each.cause}" for each in fleet.conflicts.all()],
        "Stale": [f"{each.memory.name}: {each.detail}" for each in fleet.lint.run().findings],
        "Sync": [f"{each.remote}: {each.state}" for each in fleet.sync.status()],
        "Conversations": [each.title for each in fleet.conversations.latest()],
        "Documents": [each.name for each in fleet.documents.sources()],
        "Tokens": [f"{each.name}: {each.access}" for each in fleet.tokens.all()],
    }
    for title, lines in sections.items():
        yield from [f"{title}:", *(f"  {line}" for line in lines)] if lines else ()


def flip(fleet: FleetMemory, on: bool, confirm: Confirm) -> str:
    preview = fleet.switch.preview_on() if on else fleet.switch.preview_off()
    notes = sum(len(each.plan.items) for each in preview.agents if each.plan)
    files = sum(len(each.edited_files) for each in preview.agents)
    if not confirm(f"Carry over {notes} notes and edit {files} files?"):
        return "Nothing was changed."
    status = fleet.switch.apply(preview, lambda work, done, total: print(f"{work} {done}/{total}"))
    return f"Switched {status.phase}."


def back_up(fleet: FleetMemory, file: Path, confirm: Confirm) -> str:
    preview = fleet.transfer.preview_export("bundle", file)
    if not confirm(f"Write {len(preview.plan.items)} memories to {file.name}?"):
        return "Nothing was written."
    return f"Wrote {len(fleet.transfer.apply(preview).items)} memories."


ACTIONS: dict[str, Callable[..., Any]] = {
    "switch": flip,
    "back up": back_up,
    "set": lambda fleet, key, value: fleet.settings.set({key: value}) or "Saved.",
    "approve all": lambda fleet: [fleet.review.approve(c)[0].name for c in fleet.review.held()],
    "resolve": lambda fleet, conflict, keep: fleet.conflicts.resolve(conflict, keep),
    "check": lambda fleet: [each.message for each in fleet.doctor.check()] or "All is well.",
    "sync now": lambda fleet: [each.error or "Synced." for each in fleet.sync.now()],
    "add document": lambda fleet, text: fleet.documents.add_text(text).name,
    "new token": lambda fleet, name: fleet.tokens.create(name),
    "try a prompt": lambda fleet, text, project: fleet.pack(text, project=project).text,
}


async def press(fleet: FleetMemory, button: str, *given: object) -> None:
    try:
        result = await asyncio.to_thread(ACTIONS[button], fleet, *given)
    except FleetMemoryError as refusal:  # its message is written for the user
        result = f"Refused: {refusal}"
    print(f"[{button}] {result}")


def say_yes(question: str) -> bool:
    print(question, "Yes.")
    return True


async def main(home: Path) -> None:
    project = home / "repos" / "app"
    project.mkdir(parents=True)
    (home / ".claude").mkdir()
    fleet = FleetMemory(home / "memory", {"HOME": str(home), "PATH": os.devnull})
    await press(fleet, "set", "embedding_model", "")
    await press(fleet, "switch", True, say_yes)
    await press(fleet, "set", "approval", "sometimes")
    await press(fleet, "set", "approval", "always")
    try:
        fleet.as_agent("claude").save(
            "queue", "Jobs go through one queue", "No cron.", project=project
        )
    except HeldForApproval as held:
        print(held)
    await press(fleet, "add document", "# Handbook\nRefunds take a week.")
    print(await asyncio.to_thread(lambda: "\n".join(render(fleet))))
    await press(fleet, "approve all")
    await press(fleet, "try a prompt", "Which queue do the jobs go through?", project)
    await press(fleet, "back up", home / "backup.jsonl", say_yes)
    await press(fleet, "switch", False, say_yes)
    fleet.stop_worker()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
