"""Having the text model say when each imported note will matter, so that more prompts find it."""

from collections.abc import Sequence

from pydantic import BaseModel

from fleet_memory.adapters.templates import render
from fleet_memory.core.memory import Memory
from fleet_memory.core.properties import values_of
from fleet_memory.core.redaction import redact
from fleet_memory.core.text import counted, shorten, storable
from fleet_memory.llm.model_run import JUNK, ModelRun, Unusable
from fleet_memory.policy.view import View
from fleet_memory.runtime import Runtime
from fleet_memory.store.principal import TEXT_MODEL

_AT_ONCE = 8
_BODY_CHARACTERS = 1_200
_MOST_CUES = 4
_CUE_CHARACTERS = 120


class _Reply(BaseModel):
    cues: dict[str, list[str]]


def cues_due(runtime: Runtime, _: bool = False) -> int:
    settings = runtime.store.settings()
    is_on = settings.write_cues and settings.model
    return len(runtime.store.model_cues.lacking(-1)) if is_on else 0


def write_cues(runtime: Runtime, at_once: bool) -> str:
    store, view, written = runtime.store, View(runtime.store, TEXT_MODEL), 0
    with ModelRun(runtime, "cues", ignores_pause=at_once) as run:
        while cues_due(runtime):
            records = store.records.all_numbered(store.model_cues.lacking(_AT_ONCE))
            visible = filter(view.may_see, (record.memory for record in records))
            sent = [memory for memory in visible if not values_of(memory.properties, "cues")]
            cues = _ask(run, sent) if sent else {}
            with store.transaction():
                for record in records:
                    if (now := store.records.numbered(record.number)) and now.head == record.head:
                        store.model_cues.put(record.memory.id, cues.get(record.memory.id, []))
            store.index.refresh([record.number for record in records])
            written += sum(map(bool, cues.values()))
    return f"cues for {counted(written, 'note')}"


def _ask(run: ModelRun, memories: Sequence[Memory]) -> dict[str, list[str]]:
    texts = (f"{m.name}: {m.description}\n{shorten(m.body, _BODY_CHARACTERS)}" for m in memories)
    notes = {str(number): text for number, text in enumerate(texts, 1)}
    try:
        answered = run.ask(render("cues.md.j2"), {"notes": notes}, _Reply).cues
    except Unusable:
        raise run.give_up(JUNK) from None
    cues = {}
    for key, memory in zip(notes, memories, strict=True):
        written = answered.get(key, [])[:_MOST_CUES]
        cues[memory.id] = [shorten(redact(storable(cue)), _CUE_CHARACTERS) for cue in written]
    return cues
