"""Distilling a finished conversation into what will still matter."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from fleet_memory.adapters.templates import render
from fleet_memory.capture.built_memories import SUMMARIES, build, is_model_authored, related
from fleet_memory.core import clock
from fleet_memory.core.archive_records import Conversation
from fleet_memory.core.memory import UNCHECKED, USER_SCOPE, Content, Scope, ScopeRef
from fleet_memory.core.text import shorten, tokens_in
from fleet_memory.llm.model_run import ModelRun, RequestTooLarge
from fleet_memory.platform.checkout import find_checkout
from fleet_memory.policy.survey import Survey
from fleet_memory.policy.trust import outside_content, sources_to_trust
from fleet_memory.policy.view import View
from fleet_memory.runtime import Runtime
from fleet_memory.store.principal import TEXT_MODEL, Principal
from fleet_memory.store.store import Store

NAME = "conversation summary"
_QUIET = 30 * clock.MINUTE
_RECENT = 7 * clock.DAY
"""How recent a conversation must be, so that setting a model does not send it months of them."""
_NEVER_SUMMARISED = {"subagent", "delegated", "read_only", "older"}
_MESSAGE_CHARACTERS = 1_500
_MOST_ENTRIES = 400
_KNOWN_MEMORIES = 8

Line = Annotated[str, Field(min_length=1, max_length=1_000)]


class _Promotion(BaseModel):
    scope: Literal["project", "user"]
    name: Line
    description: Line
    body: str = Field(min_length=1, max_length=4_000)


class _Answer(BaseModel):
    facts: list[Line] = Field(max_length=30)
    promote: list[_Promotion] = Field([], max_length=5)


def waiting_for_a_summary(store: Store, at_once: bool = False) -> list[Conversation]:
    """Return the conversations due for a summary.

    `at_once` waits neither for a session to go quiet nor for a day to pass since its last summary.
    """
    settings, now = store.settings(), clock.now()
    is_wanted = settings.model and settings.remember_conversations
    if not (is_wanted and (at_once or store.switch.desired().on)):
        return []
    barred = _NEVER_SUMMARISED | set(settings.read_only)
    allowed, survey = View(store, TEXT_MODEL).project_ids("*"), Survey(store)

    def is_due(each: Conversation) -> bool:
        session = store.sessions.get(each.id, each.agent)
        is_over = bool(session and session.ended) or not clock.is_recent(each.touched, _QUIET)
        is_wanted = each.touched > now - _RECENT or "asked" in each.kinds or each.summarised
        is_rested = not clock.is_recent(each.summarised, clock.DAY)
        return bool(is_wanted) and (at_once or (is_over and is_rested))

    return [
        each
        for each in store.archive().conversations.unsummarised()
        if barred.isdisjoint(each.kinds) and each.project in allowed and is_due(each)
        if not settings.permissions(each.agent).refusal("save", Scope.THREAD)
        # Its earlier summary, which the model would get, may be from before the exclusion.
        if not (each.summarised and survey.cutoff(each.id))
    ]


def summarise(
    runtime: Runtime, run: ModelRun, conversation: Conversation, tokens: int = 8_000
) -> int:
    """Summarise a conversation, and return the number of memories built or held for review.

    If `Unusable` is raised, the conversation remains due.
    """
    store, principal = runtime.store, _principal(runtime, conversation)
    thread, project = (
        principal.thread_scope or USER_SCOPE,
        ScopeRef(Scope.PROJECT, conversation.project),
    )
    earlier = store.records.named(NAME, thread)
    is_a_review = bool(conversation.summarised)
    messages = list(_latest(store, conversation, min(runtime.settings.model_tokens // 3, tokens)))[
        ::-1
    ]
    data: dict[str, Any] = {"conversation": messages}
    if earlier and not earlier.memory.agents:
        data["facts_so_far"] = earlier.memory.body
    if is_a_review:
        about = " ".join([data.get("facts_so_far", ""), *(each["text"] for each in messages)])
        data["memories"] = [
            {"name": m.name, "scope": m.scope, "body": shorten(m.body, 400)}
            | {"editable": is_model_authored(store, m)}
            for m in related(store, [project, USER_SCOPE], about, _KNOWN_MEMORIES)
        ]
    try:
        instructions = render("summary.md.j2", may_promote=is_a_review)
        answer = run.ask(instructions, data, _Answer) if messages else _Answer(facts=[], promote=[])
    except RequestTooLarge:  # ends, since the third refusal in a row pauses the work
        return summarise(runtime, run, conversation, tokens // 3)
    built = 0
    if facts := [" ".join(fact.split()) for fact in answer.facts if fact.strip()]:
        content = Content(
            NAME, shorten(facts[0], 200), "\n".join(f"- {f}" for f in facts), "summary"
        )
        built += build(runtime, principal, thread, content, [conversation.id])
    for each in answer.promote if is_a_review else ():
        if each.scope == "user" or conversation.project:
            content = Content(each.name, each.description, each.body, each.scope)
            scope_ref = USER_SCOPE if each.scope == "user" else _save_target(store, project)
            built += build(runtime, principal, scope_ref, content, [conversation.id])
    store.archive().conversations.mark_summarised(conversation)
    return built


def _principal(runtime: Runtime, conversation: Conversation) -> Principal:
    """Return the principal for a summary, with its conversation's permissions and trust."""
    store, settings = runtime.store, runtime.store.settings()
    limit = settings.permissions(conversation.agent)
    principal = Principal(SUMMARIES, None, conversation.id, conversation.id, limit)
    if settings.approval != "untrusted":
        return principal._replace(
            hold="the user approves every change" * (settings.approval == "always")
        )
    lineage, is_witnessed = [conversation], conversation.is_witnessed
    while (parent := lineage[-1].parent) and parent not in (each.id for each in lineage):
        known = store.archive().conversations.get(parent)
        is_witnessed = is_witnessed and bool(known and known.is_witnessed)
        lineage.append(known or Conversation(parent, conversation.agent))
    readings_of = store.archive().conversations.readings_of
    readings = [reading for each in lineage for reading in readings_of(each)]
    readings += store.sessions.taints([each.id for each in lineage])
    checkout = find_checkout(Path(conversation.folder)) if conversation.project else None
    if outside := outside_content(readings, settings, checkout):
        return principal._replace(
            hold=f"its conversation has read from outside ({outside})",
            sources=sources_to_trust(readings, settings, checkout),
        )
    return principal._replace(check="" if is_witnessed else UNCHECKED)


def _latest(store: Store, conversation: Conversation, tokens: int) -> Iterator[dict[str, str]]:
    """Yield the messages since the last summary, newest first, while they fit in `tokens`."""
    after = conversation.summarised_entry
    talk, hidden = store.archive().conversations, View(store, TEXT_MODEL).hidden_turns()
    latest = talk.before(conversation.id, sys.maxsize, _MOST_ENTRIES, after)
    for entry in hidden.redacted(talk, conversation.id, latest):
        text = shorten(entry.text, _MESSAGE_CHARACTERS)
        tokens -= tokens_in(text) + 10
        if tokens < 0:
            return
        yield {"role": entry.role, "text": text}


def _save_target(store: Store, scope_ref: ScopeRef) -> ScopeRef:
    project = store.projects.get(scope_ref.owner)
    return ScopeRef(Scope.PROJECT, project.bound_to) if project and project.bound_to else scope_ref
