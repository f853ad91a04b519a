"""The Markdown file of a memory: where it lies and what it says."""

from pathlib import Path
from typing import Any, NamedTuple

from fleet_memory.core import clock, frontmatter, properties
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.fields import FIELDS, OWN_FIELDS
from fleet_memory.core.frontmatter import FrontMatter
from fleet_memory.core.ids import digest, is_id
from fleet_memory.core.limits import FILE_BYTES, refuse_secret
from fleet_memory.core.memory import Content, Memory, as_json
from fleet_memory.core.note_text import content_of
from fleet_memory.core.text import decode
from fleet_memory.platform import files

IN_USE = "in use"
"""In place of the hash of a file that another program lets nobody read for now."""
_OUR_KEYS = ("id", "name", "description", "type", *OWN_FIELDS, "created", "origin")


class ParsedFile(NamedTuple):
    content: Content
    id: str
    origin: str


def render(memory: Memory, earlier: bytes | None = None, earlier_properties: str = "") -> bytes:
    """Return a memory's file content, keeping the `earlier` file's comments and key order."""
    front = frontmatter.split(decode(earlier))[0] if earlier else FrontMatter()
    fields: dict[str, Any] = {
        "id": memory.id,
        "name": memory.name,
        "description": memory.description,
        "type": memory.type,
        **{name: as_json(getattr(memory, name)) or None for name in OWN_FIELDS},
        "created": clock.iso(memory.created),
        "origin": memory.origin or None,
    }
    before = properties.escape(earlier_properties, _OUR_KEYS)
    after = properties.escape(memory.properties, _OUR_KEYS)
    front = properties.rewrite(front.updated(fields), before, after)
    if "type" in front.nested("metadata"):
        front = front.updated({"metadata": {"type": memory.type}})
    return front.document(memory.body).encode()


def parse(data: bytes, stem: str) -> ParsedFile:
    text = decode(data)
    refuse_secret(text, "It")
    front, body = frontmatter.split(text)
    if not front and text.startswith("---\nid:"):
        raise InvalidInput("Its front matter is not closed. Add a line of --- after it.")
    content = content_of(front, body.removesuffix("\n"), stem)
    others = properties.without(content.properties, _OUR_KEYS)
    own = {name: FIELDS[name].from_front_matter(front, name) for name in OWN_FIELDS}
    content = content._replace(properties=properties.unescape(others, _OUR_KEYS), **own)
    claimed = front.text("id")
    return ParsedFile(content, claimed if is_id(claimed) else "", front.text("origin"))


def read(path: Path) -> bytes:
    return files.read_limited(path, FILE_BYTES)


def hash_on_disk(path: Path) -> str:
    """Return a file's hash, "" if it is missing, or `IN_USE` or "unreadable"."""
    try:
        return digest(read(path))
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except (OSError, InvalidInput) as error:
        return IN_USE if files.is_in_use(error) else "unreadable"
