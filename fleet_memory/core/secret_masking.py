"""Masking the credentials in a memory that is kept all the same: an import, or an old revision."""

import re

from fleet_memory.core.limits import as_words
from fleet_memory.core.memory import Content
from fleet_memory.core.note_text import first_line, summary
from fleet_memory.core.redaction import without_private_keys
from fleet_memory.core.secrets import MASK, Secret, find_secret, mask_secrets, secret_values


def secret_in(content: Content) -> Secret | None:
    """Return a credential of the content, whose label may be in another field."""
    return next(filter(None, map(find_secret, readings(content))), None)


def masked_content(content: Content) -> Content:
    """Return the content with its credentials masked in every field, except on waived lines."""
    if not secret_in(content):
        return content
    known = {value for text in readings(content) for value in secret_values(text)}

    def masked(text: str, label: str = "") -> str:
        whole = mask_secrets(f"{label}\n{without_private_keys(text)}", waivers=True, known=known)
        return whole.partition("\n")[2]

    body = content.body
    for label in _labels(content):
        body = masked(body, label)
    # One that was made from the body may hold a credential that is cut short or has lost its label.
    derive = {summary(content.body): summary, first_line(content.body): first_line}
    made_by = derive.get(content.description)
    return content._replace(
        name=_masked_name(masked(content.name), known),
        description=made_by(body) if made_by else masked(content.description),
        body=body,
        # To YAML, a value that starts with a star is an alias.
        properties=re.sub(r"(?m)(?<=[:-] )\*{4}$", f'"{MASK}"', masked(content.properties)),
    )


def _labels(content: Content) -> list[str]:
    """Return what may say that the body starts with a credential."""
    labels = (content.description, *([] if "\n" in content.body.strip() else [content.name]))
    return [" ".join(label.split()) for label in labels]


def readings(content: Content) -> list[str]:
    """Return the texts that must all be free of credentials."""
    labelled = (f"{label}\n{content.body}" for label in _labels(content))
    return [*labelled, content.name, as_words(content.name), content.properties]


def _masked_name(name: str, known: set[str]) -> str:
    """Mask the values also as a slug has them: in small letters, with hyphens for symbols."""
    for value in known:
        parts = re.findall(r"[^\W_]+", value.lower())
        if parts and parts[0] in name.lower():
            name = re.sub(rf"(?i)(?<![^\W_]){'[-_ ]?'.join(parts)}(?![^\W_])", MASK, name)
    return name
