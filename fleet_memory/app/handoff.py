"""Handing a conversation's work to another agent."""

import shlex
from pathlib import Path

from pydantic import BaseModel, Field

from fleet_memory.adapters.templates import render
from fleet_memory.adapters.text_model import ModelFailed
from fleet_memory.app.acting import note_reading
from fleet_memory.capture.brief import Brief, brief_of
from fleet_memory.capture.transcript_tail import read_new_turns
from fleet_memory.core.archive_records import Conversation
from fleet_memory.core.redaction import redact
from fleet_memory.core.text import shorten, storable, tokens_in
from fleet_memory.llm.model_run import JUNK, ModelRun, Unusable
from fleet_memory.platform.checkout import find_checkout
from fleet_memory.platform.processes import ancestors
from fleet_memory.recall.frame import inert
from fleet_memory.runtime import Runtime
from fleet_memory.store.principal import TEXT_MODEL

_SOURCE_FACTOR = 4


class _Condensed(BaseModel):
    brief: str = Field(min_length=20)


def handoff(
    runtime: Runtime, conversation: str = "", tokens: int | None = None, condense: bool = False
) -> Brief:
    """Return the brief of a conversation, by default the last one here."""
    store, tokens = runtime.store, tokens or runtime.settings.handoff_tokens
    read_new_turns(runtime)
    brief = brief_of(store, runtime.principal(), conversation, tokens)
    if condense:
        brief = brief._replace(text=_condense(runtime, brief.conversation, tokens))
    note_reading(runtime, brief.taints)
    for dialect in store.dialects().values():  # a model may have run the command
        if dialect.shell_variable == dialect.session_variable or dialect.session_meta:
            session = storable(runtime.env.get(dialect.shell_variable, ""))
            store.sessions.record_taints(session, brief.taints)
    if brief.taints:  # most agents name no session to their shell
        for session in store.sessions.ids_in(ancestors()):
            store.sessions.record_taints(session, brief.taints)
    return brief


def continuing_commands(runtime: Runtime, conversation: Conversation) -> dict[str, str]:
    """Return, by title, the command that has each agent that is on carry on a conversation."""
    names = dict.fromkeys(name for name, _ in runtime.store.switch.roots_on())
    agents = filter(None, map(runtime.plugins.agents.get, sorted(names)))
    folder, id_ = shlex.quote(conversation.folder), shlex.quote(conversation.id)
    return {
        agent.title: f"cd {folder} && fleet-memory run {agent.name} --continue-from {id_}"
        for agent in agents
        if not agent.chat_key_variable  # its model has no tools for files
    }


def _condense(runtime: Runtime, conversation: Conversation, tokens: int) -> str:
    model = TEXT_MODEL._replace(checkout=find_checkout(Path(conversation.folder)))
    most = min(tokens * _SOURCE_FACTOR, runtime.settings.model_tokens // 3)
    with ModelRun(runtime, "handoff", ignores_pause=True) as run:
        brief = brief_of(runtime.store, model, conversation.id, most)
        heading, _, text = brief.text.partition("\n\n")
        try:
            instructions = render("handoff.md.j2", words=tokens // 2)
            answer = run.ask(instructions, {"brief": text}, _Condensed)
        except Unusable:
            raise ModelFailed(f"{JUNK} Leave out --condense.") from None
    text = f"{heading}\n\n{inert(redact(answer.brief))}"
    return shorten(text, len(text) * tokens // tokens_in(text))
