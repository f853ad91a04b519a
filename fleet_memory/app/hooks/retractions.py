"""A prompt that may take something back. The model is shown what it may concern, and judges."""

import contextlib
import time
from collections.abc import Collection, Sequence

from fleet_memory.app.hooks.call import WRITE_TIMEOUT, HookCall, Reply
from fleet_memory.capture.intents import says_forget_that
from fleet_memory.core import words
from fleet_memory.core.errors import FAILURES
from fleet_memory.core.memory import CAPTURED, Memory
from fleet_memory.core.quotation import abridged, prompts_in, without_last_sequel, words_of
from fleet_memory.core.records import ActivityKind, Filters, ProposalKind
from fleet_memory.core.text import printable
from fleet_memory.core.typed import typed_part
from fleet_memory.policy.view import View
from fleet_memory.recall.frame import CLOSE, OPEN, inert, unmarked, warning
from fleet_memory.store.change import Action, Change

_MOST_SHOWN = 4
_CHARACTERS = 300
_CATCHING_UP = 0.1
_OWN = (ActivityKind.CAPTURE, ActivityKind.SAVE)
_ASKING = (
    "The user may be changing or taking back one of these memories. If so, correct it now "
    "(memory_patch, or memory_save with its name and revision), or memory_forget it.\n"
)


def undo_if_asked(call: HookCall, prompt: str, captured: Memory | None) -> tuple[Reply, bool]:
    """Take back what was kept of the last prompt. Also return whether that was a whole capture."""
    if not (_may_change(call) and says_forget_that(prompt) and call.is_attended):
        return Reply(), False
    if captured and prompts_in(captured.body)[1:]:
        undone, is_whole = _take_out_addition(call, captured), False
    elif name := _undo(call, captured):
        undone, is_whole = f'"{name}"', True
    else:
        undone, is_whole = _drop_correction(call), False
    if not undone:
        return Reply(), False
    told = f"The words that were just kept as {undone} are now forgotten."
    notice = printable(f"fleet-memory forgot {undone}.")
    return Reply(f"{OPEN}{inert(told)}\n{CLOSE}", notice), is_whole


def asking_about(concerned: Sequence[Memory], packed: Collection[str] = ()) -> str:
    """Ask the model to judge these. The text of those that are `packed` stands just above."""
    lines = [
        f"- {unmarked(m.name)} [{m.scope}, revision {m.revision}]"
        + ("\n" if m.id in packed else f": {_text_of(m)}\n")
        for m in concerned
    ]
    return f"{OPEN}{_ASKING}{inert(''.join(lines))}{CLOSE}" if lines else ""


def _may_change(call: HookCall) -> bool:
    return bool(call.session) and not call.principal.permissions.refusal("save")


def just_captured(call: HookCall) -> Memory | None:
    """Return what was captured of the last turn, unless the agent has saved something too.

    Call it before the new turn is recorded.
    """
    events = call.activity.events(call.activity.turn())
    kept = {each.kind: each.memory_ids for each in events if each.kind in _OWN}
    if list(kept) != [ActivityKind.CAPTURE] or not call.is_attended:
        return None
    captured = filter(None, map(call.store.captures.get, kept[ActivityKind.CAPTURE]))
    return next((m for m in captured if not (m.pinned or call.store.guards.has(m.id))), None)


def _undo(call: HookCall, captured: Memory | None) -> str:
    """Forget the last turn's capture, be it saved or held, and return its name."""
    store, events = call.store, call.activity.events(call.activity.turn())
    ids = [id_ for e in events if e.kind is ActivityKind.HELD for id_ in e.memory_ids]
    held = filter(None, (store.proposals.held_for(id_, call.session) for id_ in ids))
    waiting = next((each for each in held if each.author.check == CAPTURED), None)
    if not (captured or waiting):
        return ""
    store.set_timeout(WRITE_TIMEOUT)
    with contextlib.suppress(*FAILURES), store.writing() as writer:  # else the model is asked
        if captured:
            return writer.apply_as_owner(Action.FORGET, captured).name
        if waiting and (content := waiting.changes[0].content):
            writer.proposals.drop(waiting.id, "rejected")
            return content.name
    return ""


def _take_out_addition(call: HookCall, captured: Memory) -> str:
    """Take the last prompt out of a capture. It may have been about something else altogether."""
    text = without_last_sequel(captured.body)
    content = captured.content._replace(description=text, body=text)
    principal = call.principal._replace(check=CAPTURED, is_attended=True)
    change = Change(
        Action.SAVE, principal, captured.scope_ref, content, captured.id, captured.revision
    )
    call.store.set_timeout(WRITE_TIMEOUT)
    with contextlib.suppress(*FAILURES), call.store.writing() as writer:
        return f'the last addition to "{writer.apply(change).name}"'
    return ""


def _drop_correction(call: HookCall) -> str:
    """Take the last prompt out of Review, if it waits there."""
    proposals, events = call.store.proposals, call.activity.events(call.activity.turn())
    for each in proposals.all(ProposalKind.CORRECTION) if events else ():
        if each.author.session == call.session and each.at >= events[0].at:
            call.store.set_timeout(WRITE_TIMEOUT)
            with contextlib.suppress(*FAILURES), call.store.transaction():
                proposals.drop(each.id, "rejected")
                return "the correction that waited in Review"
    return ""


def concerned_by(call: HookCall, prompt: str) -> list[Memory]:
    """Return what this session has last saved, then what shares the prompt's words.

    Call it before the new turn is recorded.
    """
    if not _may_change(call):
        return []
    from fleet_memory.capture.subjects import may_concern, without_markers

    typed, last_turn = typed_part(prompt), call.activity.events(call.activity.turn())
    store, view = call.store, View(call.store, call.principal)
    scope_refs = view.scope_refs()
    ids = [id_ for e in call.activity.events() if e.kind in _OWN for id_ in e.memory_ids]
    records = list(filter(None, map(store.records.get, dict.fromkeys(reversed(ids)))))[:2]
    # Right after a save, a correction often shares no word with it. Later ones say what they mean.
    fresh = {id_ for e in last_turn for id_ in e.memory_ids}
    records = [
        each
        for each in records
        if each.memory.id in fresh
        or may_concern(typed, f"{each.memory.name} {words_of(each.memory.body)}")
    ]
    with contextlib.suppress(*FAILURES):
        store.index.catch_up(time.monotonic() + _CATCHING_UP)
        terms = [
            each for each in words.terms(without_markers(typed)) if each not in words.STOP_WORDS
        ]
        numbers = store.index.matches(terms, scope_refs, Filters(), _MOST_SHOWN) if terms else ()
        records += filter(None, map(store.records.numbered, numbers))
    found = {each.memory.id: each.memory for each in store.verified(records)}.values()
    current = (m for m in found if m.scope_ref in scope_refs and not m.successor)
    return [each for each in current if view.principal.is_offered(each)][:_MOST_SHOWN]


def _text_of(memory: Memory) -> str:
    text = " ".join((memory.body or memory.description).split())
    return unmarked(abridged(text, _CHARACTERS)) + warning(memory)
