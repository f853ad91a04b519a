"""Validation of a memory's content. An error names the limit; nothing is truncated to fit."""

import re

from fleet_memory.core import properties
from fleet_memory.core.errors import InvalidInput, SecretFound
from fleet_memory.core.fields import texts_of
from fleet_memory.core.hidden_text import find_hidden_text
from fleet_memory.core.memory import Content
from fleet_memory.core.names import name_key
from fleet_memory.core.secrets import WAIVER, find_secret

NAME_CHARACTERS = 128
DESCRIPTION_CHARACTERS = 2_000
BODY_BYTES = 256 * 1024
PROPERTIES_CHARACTERS = 64_000
WORD_CHARACTERS = 32
LINKS = 1_000
# Room for the largest body in UTF-16, with its front matter.
FILE_BYTES = 1024 * 1024
DOCUMENT_BYTES = 20 * 1024 * 1024

_WORD = re.compile(rf"\w[\w -]{{0,{WORD_CHARACTERS - 1}}}")
_NOT_TEXT = re.compile("[\x00\ud800-\udfff]")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")


def is_short_word(text: str) -> bool:
    return _WORD.fullmatch(text) is not None


def check_content(content: Content) -> Content:
    """Return the content normalised for storage, or raise InvalidInput or SecretFound."""
    content = content._replace(
        name=" ".join(content.name.split()),
        description=" ".join(content.description.split()),
        type=content.type.strip().lower(),
        properties=content.properties and properties.normalise(content.properties),
    )
    _check_limits(content)
    fields = texts_of(content)
    fields["front matter"] = fields.pop("properties")
    whole = "\n\n".join(fields.values())
    # One look at all of it is much quicker; a second one only names the field.
    suspect = _NOT_TEXT.search(whole) or find_secret(whole) or find_hidden_text(whole)
    for field, text in fields.items() if suspect else ():
        if _NOT_TEXT.search(text):
            raise _invalid(field, "is not text: it holds a NUL or a broken character.")
        refuse_secret(text, f"The {field}", _input(field))
        if hidden := find_hidden_text(text):
            raise _invalid(field, f"holds characters that hide text ({hidden}). Take them out.")
    refuse_secret(as_words(content.name), "The name", "name")
    if suspect or "\n" not in content.body.strip():  # the name or the description may be its label
        for label in (content.name, content.description):
            refuse_secret(f"{label}\n{content.body}", "The body", "body")
    return content


def as_words(name: str) -> str:
    """Return a name such as `door-pin-is-1234` as a sentence, and a pile of nouns as it is."""
    return re.sub(r"[-_]", " ", name) if re.search(r"[-_](?:is[-_]|\d{4})", name) else name


def refuse_secret(text: str, subject: str, field: str = "") -> None:
    if text and (secret := find_secret(text)):
        way_out = f" If it is none, the user can add {WAIVER} to that line themselves."
        raise SecretFound(
            f"{subject} holds a credential ({secret.rule}, line {secret.line}: {secret.hint}). "
            f"Take it out, or say where it is kept instead.{way_out * secret.can_be_waived}"
        ).at(field)


def refuse_new_waivers(content: Content, before: Content | None) -> None:
    """Raise SecretFound if a new or changed line holds a credential, ignoring its waiver.

    Only the user may declare that something is not a credential; an agent may not.
    """
    known = set("\n".join(before[:3]).split("\n")) if before else set()
    if WAIVER in (text := "\n".join(content[:3])):
        lines = (line if line in known else line.replace(WAIVER, "") for line in text.split("\n"))
        refuse_secret("\n".join(lines), "It")


def _check_limits(content: Content) -> None:
    if not name_key(content.name):
        raise _invalid("name", "is empty. Give the memory a short name.")
    if _CONTROL.search(content.name):
        raise _invalid("name", "holds a control character. Use plain text.")
    if not content.description:
        raise _invalid("description", "is empty. Say in one line what the memory holds.")
    body_bytes = len(content.body.encode("utf-8", "surrogatepass"))
    for field, size, limit, unit in (
        ("name", len(content.name), NAME_CHARACTERS, "characters"),
        ("description", len(content.description), DESCRIPTION_CHARACTERS, "characters"),
        ("front matter", len(content.properties), PROPERTIES_CHARACTERS, "characters"),
        ("body", body_bytes, BODY_BYTES, "bytes (256 KiB)"),
    ):
        if size > limit:
            excess = f"{size:,}, over the limit of {limit:,} {unit}"
            raise _invalid(field, f"is too long: {excess}. Shorten it, or split the memory.")
    if re.search(r"[&\[{]", content.properties):
        properties.as_mapping(content.properties)  # which refuses too many aliases or brackets
    if len(content.links) > LINKS or not all(is_short_word(k.relation) for k in content.links):
        raise InvalidInput(
            f"A memory has at most {LINKS} links, and a relation is a word or two of at most "
            f"{WORD_CHARACTERS} characters, such as depends_on."
        ).at("relation")
    if not is_short_word(content.type):
        word = f"a word of at most {WORD_CHARACTERS} characters"
        raise _invalid("type", f"must be {word}, such as user, feedback, project or reference.")


def _invalid(field: str, complaint: str) -> InvalidInput:
    return InvalidInput(f"The {field} {complaint}").at(_input(field))


def _input(field: str) -> str:
    return "properties" if field == "front matter" else field
