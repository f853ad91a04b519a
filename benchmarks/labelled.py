"""Projects with notes and labelled prompts: the invented ones here, and any real ones given."""

import json
from pathlib import Path
from typing import NamedTuple

from fleet_memory.core.tool_calls import ToolCall

INVENTED = Path(__file__).with_name("coding_notes")
REAL = "real"


class Project(NamedTuple):
    name: str
    group: str
    """`real`, or the language of an invented project."""
    notes: dict
    prompts: list


def projects(real_file):
    real = json.loads(real_file.read_text()) if real_file else []
    found = [Project(f"real{n}", REAL, p["notes"], p["prompts"]) for n, p in enumerate(real)]
    for file in sorted(INVENTED.glob("*.json")):
        saved = json.loads(file.read_text())
        found.append(Project(file.stem, saved["language"], saved["notes"], saved["prompts"]))
    return found


def is_a_call(prompt):
    return prompt["kind"].startswith("action")


def tool_call(prompt):
    """The call that `Tool: subject` stands for; None for a tool that no hook is set for."""
    tool, _, subject = prompt["text"].partition(": ")
    if tool in ("Bash", "PowerShell"):
        return ToolCall.of_command(subject, "/project", "/project")
    if tool in ("Read", "Edit", "Write"):
        return ToolCall.on_files(
            "Read" if tool == "Read" else "Edit", [subject], "/project", "/project"
        )
    return None


def import_notes(fleet, folder, notes):
    """Import the notes as the project in `folder`, and return each file's memory name."""
    source = folder.with_name(f"{folder.name}-notes")
    for each in (folder, source):
        each.mkdir(exist_ok=True)
    for file, text in notes.items():
        (source / file).write_text(text)
    items = fleet.run("import", "markdown", source, cwd=folder)["items"]
    return {Path(item["path"]).name: item["name"] for item in items}
