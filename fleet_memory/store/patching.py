"""Small edits to a memory's text, which land together or not at all."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from fleet_memory.core.errors import InvalidInput, StaleRevision
from fleet_memory.core.memory import Content, Memory


class Edit(NamedTuple):
    """Replace the one occurrence of `old`; with no `old`, append `new` as a line."""

    old: str = ""
    new: str = ""


def patched(memory: Memory, edits: Sequence[Edit]) -> Content:
    if not edits:
        raise InvalidInput("There is nothing to change: `edits` is empty.")
    content = memory.content
    for number, edit in enumerate(edits, 1):
        if not edit.old:
            body = f"{content.body.rstrip()}\n{edit.new}" if content.body.strip() else edit.new
            content = content._replace(body=body)
        elif content.body.count(edit.old) == 1:
            content = content._replace(body=content.body.replace(edit.old, edit.new))
        elif edit.old not in content.body and content.description.count(edit.old) == 1:
            content = content._replace(description=content.description.replace(edit.old, edit.new))
        else:
            found = content.body.count(edit.old) or content.description.count(edit.old)
            cause = f"Edit {number}: `old` must occur once, and occurs {found} times."
            raise StaleRevision(f"{cause} Nothing was changed.", memory)
    return content
