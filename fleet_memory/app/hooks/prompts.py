"""What a prompt is given: a brief to carry on, its thread's news, the pack, and a nudge to save."""

from __future__ import annotations

import contextlib
import os
import sqlite3
from collections.abc import Sequence
from typing import TYPE_CHECKING

from fleet_memory.app.hooks.call import WRITE_TIMEOUT, HookCall, Reply
from fleet_memory.app.hooks.changes import changes
from fleet_memory.app.hooks.handover import asked_brief
from fleet_memory.app.hooks.late_index import late_index
from fleet_memory.app.hooks.retractions import (
    asking_about,
    concerned_by,
    just_captured,
    undo_if_asked,
)
from fleet_memory.capture.intents import Intent, intent_in, may_take_back
from fleet_memory.core import clock
from fleet_memory.core.errors import FAILURES, SecretFound, describe
from fleet_memory.core.permissions import ACCESS_VARIABLE
from fleet_memory.core.records import ActivityKind
from fleet_memory.core.text import storable
from fleet_memory.core.typed import typed_part, without_wrappers
from fleet_memory.policy.view import View
from fleet_memory.recall.frame import CLOSE, OPEN
from fleet_memory.recall.hybrid import Searcher
from fleet_memory.recall.pack import give_pack
from fleet_memory.recall.threads import thread_news
from fleet_memory.store.captures import PendingCapture

if TYPE_CHECKING:
    from fleet_memory.policy.survey import Survey

_ASKED = (
    "The user asks you to remember something. Save it now with memory_save{}, before you go on."
)
_CORRECTED = (
    "The user is correcting you or setting a rule. If it lasts, save it now with memory_save{}."
)
_NAMING = ", passing request={}"
_NOT_NOTED = "fleet-memory could not note your words, so only the agent can save them."
_COMMAND_WITHIN = 100
_LONGEST_PROMPT, _LONGEST_KEPT = 200_000, 40_000


def prompt_submit(call: HookCall) -> Reply:
    prompt, activity, principal = call.field("prompt"), call.activity, call.principal
    if not call.is_first_to_answer(f"prompt {call.field('prompt_id')}"):
        return Reply()
    if (words := _command_in(call, prompt)) is not None:
        from fleet_memory.app.hooks.user_command import answer_command

        return Reply(answer=answer_command(call, words))
    # The last turn may have been interrupted.
    notice = call.settle_captures(own=True, tells=call.dialect.replies.shows_notices)
    undone, captured, concerned = Reply(), None, []
    if may_take_back(prompt):
        captured = just_captured(call)
        undone, is_all_gone = undo_if_asked(call, prompt, captured)
        concerned = [] if is_all_gone else concerned_by(call, prompt)
    index = late_index(call, is_a_prompt=True)
    activity.record(ActivityKind.TURN, call.run_by)
    if call.session and "<private" in prompt.lower():
        _note_private(call, prompt)
    is_planning = call.field("mode") == "plan"
    if is_planning:
        activity.record(ActivityKind.PLANNING)
    follows = captured.id if captured and not undone.context and _may_be_a_sequel(prompt) else ""
    nudge = _nudge(call, prompt, is_planning, follows)
    concerned = [] if is_planning else concerned
    told = ("" if is_planning else undone.context, nudge.context)
    asks = "\n".join(filter(None, (asking_about(concerned), *told)))
    brief, withheld = asked_brief(call, prompt, _room(call, [index, asks]) * 9 // 10)[:2]
    notices = (notice, undone.notice, nudge.notice, withheld)
    store, notice = call.store, " ".join(filter(None, notices))
    news = thread_news(store, principal, call.launch_id, _room(call, [index, brief, asks]) // 2)
    news = "\n".join(
        filter(None, (changes(call, _room(call, [index, brief, news, asks]) // 2), news))
    )
    if call.others or activity.company():
        from fleet_memory.app.hooks.company import Company

        room = _room(call, [index, brief, news, asks])
        news = "\n".join(filter(None, (news, Company(call).news(room, is_between_turns=True))))
    room = _room(call, [index, brief, news, asks])
    pack = give_pack(Searcher(store, principal, call.env), prompt, call.agent, activity, room)
    asking = asking_about(concerned, activity.latest(ActivityKind.PACK) if pack else ())
    return Reply("\n".join(filter(None, (index, brief, news, pack, asking, *told))), notice)


def _command_in(call: HookCall, prompt: str) -> list[str] | None:
    """Return the words after our command, if the prompt is that."""
    command = call.command
    if not (command and command in prompt[:_COMMAND_WITHIN]):
        return None
    if not prompt.lstrip().startswith(command):  # the agent may have wrapped it
        prompt = _without_the_agents_part(call, prompt)
    first, *words = prompt.split() or [""]
    return words if first == command else None


def _note_private(call: HookCall, prompt: str) -> None:
    """Have the prompt's private parts known at once, since the agent may save in this turn."""
    from fleet_memory.policy.survey import Survey

    call.store.set_timeout(WRITE_TIMEOUT)
    with contextlib.suppress(*FAILURES):  # the transcript has them too
        call.store.archive(create=True)
        survey = Survey(call.store)
        if survey.note_private(call.session, storable(prompt[:_LONGEST_PROMPT])):
            survey.save(call.session)


def _room(call: HookCall, texts: Sequence[str]) -> int:
    return max(call.text_cap - sum(map(call.text_size, texts)), 0)


def _may_be_a_sequel(prompt: str) -> bool:
    typed, intent = typed_part(prompt), intent_in(prompt)
    return bool(typed) and not (intent and intent.is_request)


def _nudge(call: HookCall, prompt: str, is_planning: bool, follows: str) -> Reply:
    """`follows` names a capture that the prompt may correct. The model is asked that elsewhere."""
    principal, notice = call.principal, ""
    if not call.store.settings().capture or principal.permissions.refusal("save"):
        return Reply()
    if not (follows or intent_in(prompt)) or View(call.store, principal).is_excluded:
        return Reply()
    # Only now, since it loads the adapter.
    typed, number = _without_the_agents_part(call, prompt), 0
    own = intent_in(typed)
    if not (intent := Intent(False, True) if follows and typed else own):
        return Reply()
    if call.session and call.is_attended:
        call.store.set_timeout(WRITE_TIMEOUT)
        try:
            survey = _survey(call, prompt)
            if survey and survey.cutoff(call.session):
                from fleet_memory.capture.settling import NOT_KEPT
                from fleet_memory.policy.survey import CLOSED

                return Reply(notice=f"{NOT_KEPT} {CLOSED}" * intent.is_request)
            if intent.may_be_kept:
                number = _keep_pending(call, typed, intent, survey, follows)
        except sqlite3.Error as error:  # the agent is still told
            notice = f"{_NOT_NOTED} {describe(error)}"
    nudge = (_ASKED if intent.is_request else _CORRECTED).format(
        _NAMING.format(number) * bool(number)
    )
    return Reply("" if is_planning or not own else f"{OPEN}{nudge}\n{CLOSE}", notice)


def _without_the_agents_part(call: HookCall, prompt: str) -> str:
    from pathlib import Path

    from fleet_memory.adapters.manager import load_agent
    from fleet_memory.adapters.transcripts import Transcript

    agent, transcript = load_agent(call.agent), Transcript(Path(call.transcript), call.session)
    reader = agent.transcripts if agent else None
    return reader.submitted(prompt, transcript) if reader else prompt


def _survey(call: HookCall, prompt: str) -> Survey | None:
    """Return the survey of the session with this prompt, or None if the archive is damaged."""
    from fleet_memory.adapters.transcripts import Said
    from fleet_memory.capture.replay import Replay
    from fleet_memory.capture.surveying import Surveyor
    from fleet_memory.store.surveys import Progress

    with contextlib.suppress(*FAILURES):
        survey = Replay(call.store, call.session_record).survey
        surveyor = Surveyor(call.store, survey, call.session, Progress(folder=call.folder))
        surveyor.take([Said("user", storable(prompt[:_LONGEST_PROMPT]))], 0)
        return survey
    return None


def _keep_pending(
    call: HookCall, prompt: str, intent: Intent, survey: Survey | None, follows: str
) -> int:
    """Keep all that was typed until the turn ends. Return the number by which a save names it."""
    from fleet_memory.core.limits import refuse_secret
    from fleet_memory.core.redaction import without_private_parts

    text, refusal = without_wrappers(without_private_parts(storable(prompt))), ""
    text = text if len(text) <= _LONGEST_KEPT else typed_part(text)[:_LONGEST_KEPT]
    try:
        refuse_secret(text, "It")
        if survey and survey.private_words(call.session).found_in(text):
            raise SecretFound("It repeats what you marked as private.")
    except SecretFound as error:
        text, refusal = "", str(error)
    access, transcript = call.env.get(ACCESS_VARIABLE, ""), storable(call.transcript)
    where = (call.session, call.agent, storable(call.folder), call.launch_id, access, transcript)
    offset = os.path.getsize(call.transcript) if os.path.isfile(call.transcript) else 0
    branch = call.principal.branch
    when = (call.activity.turn(), clock.now(), refusal, offset, storable(branch), follows)
    return call.store.captures.add(PendingCapture(*where, intent.is_request, text, "", *when))
