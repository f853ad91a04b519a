"""Any folder of Markdown notes, each named after its file. Obsidian and basic-memory vaults too."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from fleet_memory import plugin
from fleet_memory.adapters.helpers import name_key, no_device, split_front_matter
from fleet_memory_markdown.links import Targets, is_links, written_links

_NOT_IN_FILE_NAMES = re.compile(r'[\\/:*?"<>|#^\[\]]')
_STEM_BYTES = 200
_NAME_CHARACTERS = 128
_OUR_KEYS = ("name", "description", "type", "pinned", "metadata", "title", "aliases", "permalink")


class Markdown(plugin.Source):
    name = "markdown"
    title = "Markdown folder"
    is_one_memory = False
    takes_a_file = True
    keeps_ties = True
    takes_exports = True

    def find_stores(
        self, machine: plugin.Machine, folders: Sequence[Path]
    ) -> Iterable[plugin.NoteStore]:
        return map(plugin.NoteStore, _find_vaults(machine))

    def read(self, store: plugin.NoteStore) -> Iterable[plugin.Note]:
        folder, texts = store.folder, plugin.read_texts(store.folder)
        if folder.is_file():
            folder, texts = folder.parent, iter([plugin.read_text(folder.resolve(), folder)])
        files = [(file.as_note(), *split_front_matter(file.text)) for file in texts]
        targets = Targets(folder, [(note.path, front) for note, front, _ in files])
        for note, front, body in files:
            links = () if note.problem else targets.resolve(note.path, written_links(front, body))
            taken = ["pinned", *(key for key in front if targets.finds_all(note.path, front, key))]
            content, name = plugin.without_properties(note, taken).content, _name(note)
            if name != content.name == front.text("name") and not note.problem:
                own_name = front.entries()["name"]
                content = content._replace(properties=f"{own_name}\n{content.properties}")
            pinned = front.text("pinned").lower() in ("true", "yes")
            yield replace(note, content=content._replace(name=name, pinned=pinned), links=links)

    def note_path(self, note: plugin.OutgoingNote) -> str:
        memory = note.memory
        if note.is_here:
            return f"{_stem(memory.name)}.md"
        owner = memory.project or memory.scope_ref.owner
        return f"{memory.scope}s/{_stem(owner)}/{_stem(memory.name)}.md"

    def render_note(self, note: plugin.OutgoingNote, existing: str | None) -> str:
        memory, front = note.memory, note.front_matter(existing)
        own = plugin.FrontMatter(memory.properties)
        about = {"name": memory.name, "description": memory.description, "type": memory.type}
        fields: dict[str, object] = {**about, "pinned": memory.pinned or None}
        # A property of links is how Obsidian writes a typed link.
        others = (key for key in front if key not in _OUR_KEYS)
        fields |= {key: None for key in others if is_links(front.items(key))}
        links: dict[str, list[str]] = {}
        for relation, target in note.links:
            key = f"{relation}_link" if relation.lower() in _OUR_KEYS else relation
            links.setdefault(key, []).append(f"[[{_stem(target)}]]")
        lone = {key: each[0] for key, each in links.items() if each == [front.text(key.lower())]}
        fields |= links | lone
        fields = {key: value for key, value in fields.items() if key.lower() not in own}
        return front.updated(fields).document(memory.body)


def _name(note: plugin.Note) -> str:
    """Return a note's name: its file's stem, unless that is unusable or made from its own name."""
    stem, own = " ".join(note.path.stem.split()), note.content.name
    was_made_fit = re.sub("-[0-9a-f]{16}$", "", stem) == _stem(own)
    return own if was_made_fit or not name_key(stem) or len(stem) > _NAME_CHARACTERS else stem


def _stem(name: str) -> str:
    """Return a file stem as close to the name as file systems and Obsidian's links allow."""
    plain = " ".join(_NOT_IN_FILE_NAMES.sub(" ", name).split())
    return no_device(plain.encode()[:_STEM_BYTES].decode(errors="ignore").strip(". ") or "note")


@plugin.hookimpl
def fleet_memory_sources() -> Iterable[plugin.Source]:
    return [Markdown()]


def _find_vaults(machine: plugin.Machine) -> Iterator[Path]:
    """Yield the vaults that Obsidian and basic-memory have on record."""
    home = machine.home
    flatpak = home / ".var/app/md.obsidian.Obsidian/config"
    usual = machine.folder("XDG_CONFIG_HOME") or home / ".config"
    configs = (usual, flatpak, home / "Library/Application Support", home / "AppData/Roaming")
    tables = [plugin.read_config(folder / "obsidian/obsidian.json", "vaults") for folder in configs]
    tables.append(plugin.read_config(home / ".basic-memory/config.json", "projects"))
    for table in tables:
        for entry in table.values() if isinstance(table, dict) else ():
            path = entry.get("path") if isinstance(entry, dict) else entry
            if isinstance(path, str) and (vault := plugin.full_path(path, home)):
                yield vault
    yield machine.folder("BASIC_MEMORY_HOME") or home / "basic-memory"
