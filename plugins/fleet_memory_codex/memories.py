"""Codex's own memory: task groups in MEMORY.md, and ad-hoc notes. Its other files are not read."""

import os
import re
import time
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from fleet_memory import plugin
from fleet_memory.adapters.helpers import first_line, name_key, split_at_headings

ROOTS = ("memories", "memories_v2")
_AD_HOC = "extensions/ad_hoc/notes"
_LARGEST = 16 * 1024 * 1024
_NAME_CHARACTERS = 128
_GROUP = re.compile(r"task group\s*:\s*+(.*)", re.IGNORECASE)
_SCOPE = re.compile(r"^scope: *(\S.{0,1999})", re.IGNORECASE | re.MULTILINE)
_CWD = re.compile(
    r"""^[ \t]*(?:[-*] +)?(?:applies_to: *["']?cwd *=|cwd *[:=]) *([^;\n]*)""", re.I | re.MULTILINE
)
_AD_HOC_TAG = re.compile(r"\[ad[- ]hoc note\]", re.IGNORECASE)
_TASK = re.compile(r"## +Task (\d+)\b")
_CITATION = re.compile(r"\[Task (\d+)\]")
_SOURCE = re.compile(r"(rollout_summaries|ad_hoc[/\\]notes)[/\\]")
_REMARK = re.compile(r"(?: \(|, *(?![ /~$])).*")
_TIMESTAMP = re.compile(
    r"^\d{4}-?\d\d-?\d\d(?:[T_-]?\d\d[-:]?\d\d(?:[-:]?\d\d)?Z?(?:[-+]\d{4})?)?-"
)


def store_at(folder: Path) -> plugin.NoteStore:
    return plugin.NoteStore(folder, scope=plugin.Scope.USER, label=folder.name)


def read(store: plugin.NoteStore) -> Iterator[plugin.Note]:
    root, handbook = store.folder, store.folder / "MEMORY.md"
    if os.path.lexists(handbook):
        yield from _task_groups(plugin.read_text(root, handbook, _LARGEST), store.user_home)
    elif others := sorted(path.name for path in root.glob("[!.]*") if _is_unknown(path)):
        listed = ", ".join(others[:5])
        yield plugin.Note.invalid(root, f"Unknown layout: there is no MEMORY.md beside {listed}.")
    if not (root / _AD_HOC).resolve().is_relative_to(root):
        yield plugin.Note.invalid(root / _AD_HOC, "It is a link that leads out of its folder.")
        return
    for file in plugin.read_texts(root / _AD_HOC):
        note = plugin.without_properties(file.as_note(), ["applies_to"])
        slug = _TIMESTAMP.sub("", file.path.stem)
        if note.content.name == file.path.stem and name_key(slug):
            note = replace(note, content=note.content._replace(name=slug))
        yield replace(note, working_copy=_project(file.text, store.user_home))


def note_path(note: plugin.OutgoingNote) -> str:
    """Return an ad-hoc note's path, with the timestamp and lower-case ASCII slug Codex wants."""
    plain = unicodedata.normalize("NFKD", note.memory.name).encode("ascii", "ignore").decode()
    slug = "-".join(re.findall("[a-z0-9]+", plain.lower()))[:60].strip("-") or "note"
    moment = time.strftime("%Y-%m-%dT%H-%M-%S", time.gmtime(note.memory.updated))
    return f"{_AD_HOC}/{moment}-{slug}.md"


def render(note: plugin.OutgoingNote, existing: str | None) -> str:
    memory = note.memory
    fields = {"name": memory.name, "description": memory.description, "type": memory.type}
    if memory.project:
        fields["applies_to"] = f"cwd={note.working_copy or memory.project}; reuse_rule=only there"
    front = note.front_matter(existing, ["applies_to"])
    return front.updated(fields).document(memory.body)


def _task_groups(file: plugin.NoteText, home: Path | None) -> Iterator[plugin.Note]:
    if file.problem:
        yield file.as_note()
    seen: Counter[str] = Counter()
    for heading, _, text in split_at_headings(file.text, 1):
        group = _GROUP.fullmatch(heading)
        title = group[1] if group else heading
        identity = f"{title} {_written_cwd(text)}"  # projects may well have namesakes
        seen[identity] += 1
        key = f"{identity} {seen[identity]}"
        if group:
            if (own := _without_ad_hoc_notes(text)) is None:
                continue
            name = title[:_NAME_CHARACTERS] if name_key(title) else "Task group"
            scope = _SCOPE.search(text)
            content = plugin.Content(name, scope[1] if scope else first_line(own), own)
            yield replace(
                plugin.Note.part_of(file.path, key, content), working_copy=_project(text, home)
            )
        elif text.strip() not in ("", "v1"):
            problem = "Unknown layout: this text is under no `# Task Group:` heading."
            yield plugin.Note.invalid(file.path, problem, heading[:_NAME_CHARACTERS], key)


def _without_ad_hoc_notes(group: str) -> str | None:
    """Return a task group without what Codex merged into it from notes; None if that is all.

    Codex keeps those notes, and each is a memory by itself. It tags what it took from one, and
    lists the note as the source of a task.
    """
    head, *sections = re.split(r"(?m)^(?=## )", group)
    tasks = {part: task[1] for part in sections if (task := _TASK.match(part))}
    merged = {number for part, number in tasks.items() if _has_only_notes_as_sources(part)}

    def is_merged(point: str) -> bool:
        cited = set(_CITATION.findall(point))
        return bool(_AD_HOC_TAG.search(point) or (cited and cited <= merged))

    kept = []
    for part in (head, *(each for each in sections if tasks.get(each) not in merged)):
        points = re.split(r"(?m)^(?=\S)", part)  # each with its indented and empty lines
        own = [each for each in points if not (each.startswith(("- ", "* ")) and is_merged(each))]
        if own == points:
            kept.append(part)
        elif part is head or any(each.strip() and not each.startswith("#") for each in own):
            kept.append("".join(own).rstrip() + "\n\n")
    if (text := "".join(kept)) == group:
        return group
    return text.rstrip() if re.search(r"(?m)^(?!#|scope:|applies_to:)\S", text) else None


def _has_only_notes_as_sources(task: str) -> bool:
    sources = _SOURCE.findall(task)
    return bool(sources) and "rollout_summaries" not in sources


def _written_cwd(text: str) -> str:
    """Return the `cwd` that a note states, without any remark after it.

    A second path is kept, so that the value matches no folder.
    """
    found = _CWD.search(text)
    written = found[1].strip() if found else ""
    return written if os.path.isdir(written) else _REMARK.sub("", written).strip("`\"'")


def _project(text: str, home: Path | None) -> Path | None:
    """Return the project folder that a note's `cwd` names, or None if it names none here.

    A model wrote the value, so it may be two paths, words, or a path on another device.
    """
    written = _written_cwd(text)
    if home:
        written = re.sub(r"^(~|\$HOME|\$\{HOME\})(?=[/\\]|$)", lambda _: str(home), written)
    if not os.path.isabs(written) or "\0" in written:
        return None
    folder = Path(written)
    if not os.path.isdir(folder):
        checkout = plugin.find_checkout(folder)  # of a subfolder that is gone
        if checkout.git_dir is None or re.search(r"\s[/~$]", written):
            return None
        folder = checkout.worktree
    return None if (home or Path("/")).resolve().is_relative_to(folder.resolve()) else folder


def _is_unknown(path: Path) -> bool:
    has_text = os.path.isfile(path) or (os.path.isdir(path) and any(path.glob("*")))
    return has_text and path.name != "extensions"
