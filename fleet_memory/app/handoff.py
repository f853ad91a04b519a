"""Handing a conversation's work to another agent."""

from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel, Field

from fleet_memory.adapters.templates import render
from fleet_memory.adapters.text_model import ModelFailed
from fleet_memory.adapters.transcripts import moment_of
from fleet_memory.app.acting import note_reading
from fleet_memory.capture.brief import Brief, Handover
from fleet_memory.capture.transcript_tail import read_new_turns
from fleet_memory.core import clock
from fleet_memory.core.archive_records import Conversation
from fleet_memory.core.redaction import redact
from fleet_memory.core.text import storable
from fleet_memory.llm.model_run import JUNK, ModelRun, OverBudget, Unusable
from fleet_memory.platform import terminal
from fleet_memory.platform.checkout import find_checkout
from fleet_memory.platform.processes import ancestors
from fleet_memory.runtime import Runtime
from fleet_memory.store.findings import provider_of
from fleet_memory.store.principal import TEXT_MODEL

_SOURCE_FACTOR = 4
_TITLES = {"next": "Next", "decided": "Decided", "tried": "Tried", "ruled_out": "Ruled out"}


class _Notes(BaseModel):
    next: list[str] = Field(min_length=1)
    decided: list[str] = []
    tried: list[str] = []
    ruled_out: list[str] = []


def handoff(
    runtime: Runtime,
    conversation: str = "",
    tokens: int | None = None,
    condense: bool = False,
    warn: Callable[[str], None] = lambda _: None,
) -> Brief:
    """Return the brief of a conversation, by default the last one here.

    With `condense` the text model adds its notes. If it cannot, `warn` is told why.
    """
    store, tokens = runtime.store, tokens or runtime.settings.handoff_tokens
    read_new_turns(runtime)
    handover, notes = Handover(store, runtime.principal(), conversation), ""
    try:
        notes = _notes_on(runtime, handover, tokens) if condense else ""
    except (ModelFailed, OverBudget, Unusable) as error:
        warn(f"This is the plain brief. {str(error) or JUNK}")
    brief = handover.brief(tokens, notes)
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
    folder, id_ = conversation.folder, terminal.quote(conversation.id)
    return {
        agent.title: terminal.in_folder(
            folder, f"fleet-memory run {agent.name} --continue-from {id_}"
        )
        for agent in agents
        if not agent.chat_key_variable  # its model has no tools for files
    }


def _notes_on(runtime: Runtime, handover: Handover, tokens: int) -> str:
    about, settings = handover.conversation, runtime.settings
    with ModelRun(runtime, "handoff", tries=1) as run:
        limit = handover.limit if provider_of(settings.model) == about.agent else None
        if limit and (
            limit.resets > clock.now() or clock.is_recent(moment_of(limit.at), clock.HOUR)
        ):
            raise ModelFailed("The model is the agent that has reached its usage limit.")
        model = TEXT_MODEL._replace(checkout=find_checkout(Path(about.folder)))
        most = min(tokens * _SOURCE_FACTOR, settings.model_tokens * 2 // 3)
        text = Handover(runtime.store, model, about.id).brief(most).text.partition("\n\n")[2]
        answer = run.ask(render("handoff.md.j2", words=tokens // 15), {"work": text}, _Notes)
    parts = answer.model_dump().items()
    lines = (f"{_TITLES[key]}: {each}" for key, texts in parts for each in texts if each.strip())
    return redact("\n".join(lines))
