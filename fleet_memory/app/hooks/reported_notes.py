"""Saving the `<remember>` notes in the final report of a subagent that lacks our tools.

They pass the same write gate as a save through a tool.
"""

import html
import re
from collections.abc import Iterator

from fleet_memory.adapters.transcripts import HOOK_BYTES
from fleet_memory.app.hooks.call import HookCall
from fleet_memory.app.memories import Memories
from fleet_memory.app.saving import Draft
from fleet_memory.core.errors import FAILURES, NotFound, describe
from fleet_memory.core.memory import Subagent
from fleet_memory.core.note_text import fenced_lines, first_line
from fleet_memory.core.records import ActivityKind
from fleet_memory.core.text import printable
from fleet_memory.policy.gate import Gate
from fleet_memory.policy.transcript_scanner import LAST_WORDS
from fleet_memory.policy.view import View

_OPENING = re.compile(r"""(?<!`)<remember((?:\s+\w+=(?:"[^"]*"|'[^']*'))+)\s*>""")
_ATTRIBUTE = re.compile(r"""\b(\w+)=(?:"([^"]*)"|'([^']*)')""")
_TIMEOUT = 5.0
_KINDS = {"held": ActivityKind.HELD, "unchanged": ActivityKind.UNCHANGED}


def save_reported_notes(call: HookCall, subagent: Subagent, report: str) -> str:
    """Save the notes in a report. Return a message on the first one refused, or "" if none was."""
    store = call.store
    store.set_timeout(_TIMEOUT)
    gate, refusal = Gate(call.agent, call.env, is_sealed=False, most_bytes=HOOK_BYTES), ""
    for attributes, text in _notes_in(report):
        try:
            principal = call.principal._replace(subagent=subagent)
            if View(store, principal).is_excluded:
                return ""
            View(store, principal).require("save", subagent.scope or "")
            last_words = report.strip()[-LAST_WORDS:]
            principal = gate.admit(store, principal, store.settings(), {}, 1, last_words)
            memories = Memories(store, principal)
            saved = memories.save(_draft(memories, subagent, attributes, text))
            gate.note_changes(1)
            call.activity.record(_KINDS.get(saved.outcome, ActivityKind.SAVE), [saved.memory.id])
        except FAILURES as error:
            message = f"fleet-memory did not save a note of {subagent.name}: {describe(error)}"
            refusal = refusal or message
    return printable(" ".join(refusal.split()))


def _notes_in(report: str) -> Iterator[tuple[dict[str, str], str]]:
    """Yield the attributes and text of each `<remember>` block, except those quoted as code."""
    code, start = fenced_lines(report.split("\n")), 0
    while opening := _OPENING.search(report, start):
        start = opening.end()
        if report.count("\n", 0, opening.start()) in code:
            continue
        if (end := report.find("</remember>", start)) < 0:
            return
        pairs = _ATTRIBUTE.findall(opening[1])
        yield {key: html.unescape(a or b) for key, a, b in pairs}, report[start:end].strip()
        start = end


def _draft(memories: Memories, subagent: Subagent, attributes: dict[str, str], text: str) -> Draft:
    name, description = attributes.get("name", ""), attributes.get("description", "")
    draft = Draft(name, description or first_line(text), text, type=attributes.get("type"))
    try:
        current = memories.read(subagent.qualified(name), subagent.scope)
    except NotFound:
        return draft
    if attributes.get("replace", "").lower() != "true":
        body = current.body if text in current.body else f"{current.body.rstrip()}\n{text}".strip()
        draft = draft._replace(description=current.description, body=body)
    return draft._replace(revision=current.revision)
