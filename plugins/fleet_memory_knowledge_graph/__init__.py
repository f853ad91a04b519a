"""The JSON Lines file of the reference MCP memory server: entities and their relations."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fleet_memory import plugin
from fleet_memory.adapters.helpers import first_line, is_short_word, json_or_none

_LARGEST = 256 * 1024 * 1024
_SPELLINGS = {
    "_type": "type",
    "entity_type": "entityType",
    "relation_type": "relationType",
    "from_entity": "from",
    "to_entity": "to",
}
_ENTITY_KEYS = ("type", "name", "entityType", "observations", "embedding")
_EMPTY: tuple[object, ...] = ("", [], {})
_TEXT_KEYS = ("content", "text", "observation", "value", "fact")
_IN_NPX_CACHE = ".npm/_npx/*/node_modules/@modelcontextprotocol/server-memory/dist/memory.json*"


@dataclass
class _Entity:
    type: str
    facts: list[str] = field(default_factory=list)
    relations: list[plugin.Link] = field(default_factory=list)
    properties: dict[str, Any] = field(default_factory=dict)


class KnowledgeGraph(plugin.Source):
    name = "knowledge-graph"
    title = "MCP knowledge graph"
    is_one_file = True
    is_one_memory = False
    keeps_ties = True

    def find_stores(
        self, machine: plugin.Machine, folders: Sequence[Path]
    ) -> Iterable[plugin.NoteStore]:
        files = (machine.folder("MEMORY_FILE_PATH"), *machine.home.glob(_IN_NPX_CACHE))
        return map(plugin.NoteStore, filter(None, files))

    def read(self, store: plugin.NoteStore) -> Iterable[plugin.Note]:
        path = store.folder
        file = plugin.read_text(path.parent, path, _LARGEST)
        if file.problem or not file.text.strip():
            yield plugin.Note.invalid(path, file.problem or "It is empty.")
        entities: dict[str, _Entity] = {}
        # Entities first, wherever they stand.
        records = ((where, _with_standard_keys(record)) for where, record in _records(file.text))
        for where, record in sorted(records, key=lambda each: _is_relation(each[1])):
            if problem := _add(record, entities):
                message = f"{where.capitalize()} {problem}."
                yield plugin.Note.invalid(path, message, where, f"\n{where}")
        for name in entities:
            yield _note(path, name, entities)


def _records(text: str) -> Iterator[tuple[str, Any]]:
    match json_or_none(text, strict=False):
        case {"entities": list(entities)} as graph:  # as read_graph gives it
            for kind, records in (("entity", entities), ("relation", graph.get("relations") or [])):
                for number, record in enumerate(records, 1):
                    yield f"{kind} {number}", record
        case list(records):
            yield from ((f"record {number}", record) for number, record in enumerate(records, 1))
        case _:
            for number, line in enumerate(text.split("\n"), 1):
                if line.strip():
                    yield f"line {number}", json_or_none(line, strict=False)


def _with_standard_keys(record: Any) -> Any:
    """Return a record with the reference server's keys, and with its type filled in.

    Forks of the server spell the keys in other ways, and many leave the record's type out.
    """
    if not isinstance(record, dict):
        return record
    record = {_SPELLINGS.get(key, key): value for key, value in record.items()}
    is_an_entity = "observations" in record or str(record.get("type")).lower() == "entity"
    shape = "relation" if {"from", "to"} <= record.keys() and not is_an_entity else "entity"
    if (said := str(record.get("type") or shape)).lower() not in ("entity", "relation"):
        record.setdefault(f"{shape}Type", said)
    return record | {"type": shape}


def _is_relation(record: Any) -> bool:
    return isinstance(record, dict) and record["type"] == "relation"


def _add(record: Any, entities: dict[str, _Entity]) -> str:
    """Add an entity or relation to `entities`. Return what is wrong with it, or "" if nothing."""
    match record:
        case {"type": "entity", "name": str(name)}:
            given = record.get("observations") or []
            facts = list(map(_fact, given if isinstance(given, list) else [given]))
            if None in facts:
                return "has observations without a text"
            entity = entities.setdefault(name, _Entity(str(record.get("entityType") or "").strip()))
            entity.facts += (fact for fact in facts if fact and fact.strip())
            keys = (key for key in record if key not in _ENTITY_KEYS and is_short_word(key))
            entity.properties |= {key: record[key] for key in keys if record[key] not in _EMPTY}
        case {"type": "relation", "from": str(start), "to": str(end)}:
            if start not in entities:
                return "is a relation from an entity that the file lacks"
            kind = str(record.get("relationType") or "").strip()
            entities[start].relations.append(plugin.Link(kind or "related", end))
        case None:
            return "is not JSON"
        case _:
            return "is neither an entity with a name nor a relation with from and to"
    return ""


def _fact(observation: Any) -> str | None:
    if isinstance(observation, dict):
        observation = next(filter(None, map(observation.get, _TEXT_KEYS)), None)
    return observation if isinstance(observation, str) else None


def _note(path: Path, name: str, entities: dict[str, _Entity]) -> plugin.Note:
    entity = entities[name]
    facts, links = list(entity.facts), []
    content = plugin.Content(
        name, "", "", properties=plugin.FrontMatter().updated(entity.properties).block()
    )
    if is_short_word(entity.type):
        content = content._replace(type=entity.type)
    elif entity.type:
        facts.append(f"Type: {entity.type}")
    for relation, target in dict.fromkeys(entity.relations):
        if is_short_word(relation) and target in entities:
            links.append(plugin.Link(relation, plugin.Note.part_of(path, target, content).key))
        else:
            facts.append(f"{relation} [[{target}]]")  # what a typed link cannot say
    body = "\n".join("- " + fact.strip().replace("\n", "\n  ") for fact in dict.fromkeys(facts))
    description = first_line(body) or f"{name} ({entity.type or 'entity'})"
    note = plugin.Note.part_of(path, name, content._replace(description=description, body=body))
    return replace(note, links=tuple(links))


@plugin.hookimpl
def fleet_memory_sources() -> Iterable[plugin.Source]:
    return [KnowledgeGraph()]
