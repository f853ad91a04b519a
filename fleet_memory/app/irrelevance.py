"""Saying that a memory was not relevant where a session got it, and taking that back."""

from pathlib import Path

from fleet_memory.app.sessions import Step
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.memory import Memory, Scope, ScopeRef
from fleet_memory.core.records import Session
from fleet_memory.platform.checkout import find_checkout
from fleet_memory.recall.irrelevance import shared_words
from fleet_memory.recall.relevance import Occasion
from fleet_memory.runtime import Runtime
from fleet_memory.store.irrelevance import CALL, PROMPT, Irrelevant


def rule_out(runtime: Runtime, session: Session, step: Step, memory: Memory) -> Irrelevant:
    """Keep a memory from such calls or prompts as this step's, in the session's project."""
    if not (step.can_be_judged and session.folder):
        raise InvalidInput("What brought it is no longer known.")
    project = runtime.store.projects.register_own(find_checkout(Path(session.folder)))[0]
    place = ScopeRef(Scope.PROJECT, project).key
    if step.answers:
        shared = "\n".join(sorted(shared_words(memory, Occasion(step.answers.text))))
        said = Irrelevant(memory.id, place, PROMPT, shared)
    else:
        said = Irrelevant(memory.id, place, CALL, step.event.subject)
    runtime.store.irrelevance.add(said)
    return said


def rule_in(runtime: Runtime, memory_id: str, place: str, kind: str, subject: str) -> None:
    runtime.store.irrelevance.drop(Irrelevant(memory_id, place, kind, subject))


def effect_of(said: Irrelevant) -> str:
    """Return what no longer brings the memory, as the end of a sentence."""
    if said.kind == CALL:
        return f"a call on {said.subject}"
    if shared := ", ".join(said.subject.split("\n")):
        return f"a prompt that shares only these words with it: {shared}"
    return "a prompt that shares no word with it"
