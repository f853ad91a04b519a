"""Telling the user, in one line at a turn's end, what changed in memory, or that nothing will."""

import contextlib
import sqlite3
from collections.abc import Iterable, Sequence

from fleet_memory.app.hooks.call import HookCall
from fleet_memory.core.errors import FAILURES
from fleet_memory.core.memory import PREFERENCE_TYPES, SUPERSEDES
from fleet_memory.core.records import ActivityKind, ProposalKind
from fleet_memory.core.text import first_few, printable, shorten
from fleet_memory.policy.view import View
from fleet_memory.store.activity import ActivityEvent

_CHANGES = (ActivityKind.SAVE, ActivityKind.FORGET, ActivityKind.HELD)
_NAMES_SHOWN = 3
_NAME_CHARACTERS = 40


def turn_notice(call: HookCall) -> str:
    return f"{_changes(call)} {_closing(call)}".strip()


def _closing(call: HookCall) -> str:
    """Tell once that the session has read from an excluded project."""
    store, activity = call.store, call.activity
    if not (call.session and store.projects.has_exclusions()):
        return ""
    if activity.latest(ActivityKind.CLOSED) or View(store, call.principal).is_excluded:
        return ""
    from fleet_memory.capture.replay import Replay
    from fleet_memory.policy.survey import CLOSED

    with contextlib.suppress(*FAILURES):  # the next turn's end tries again
        is_closed = Replay(store, call.session_record).survey.cutoff(call.session)
        if is_closed and call.is_first_to_answer("closed"):
            activity.record(ActivityKind.CLOSED, [call.session])
            return f"fleet-memory: {CLOSED} A new session is open again."
    return ""


def _changes(call: HookCall) -> str:
    activity, records = call.activity, call.store.records
    events = activity.unannounced()
    if not any(event.kind in _CHANGES for event in events):
        return ""
    if not call.is_first_to_answer(f"stop {events[-1].at}"):
        return ""
    proposals, held, announced = call.store.proposals, [], set()
    for memory_id in _ids(events, ActivityKind.HELD):
        if proposal := proposals.held_for(memory_id, call.session):
            content = next(c.content for c in proposal.changes if c.memory_id == memory_id)
            record = records.get(memory_id)
            held.append(record.memory.name if record else content.name if content else "")
            announced.add(proposal.id)
    said = []
    for verb, kind in (("saved", ActivityKind.SAVE), ("forgot", ActivityKind.FORGET)):
        if names := [r.memory.name for r in map(records.get, _ids(events, kind)) if r]:
            said.append(f"{verb} {_quote_names(names)}")
    saved = [each.memory for each in map(records.get, _ids(events, ActivityKind.SAVE)) if each]
    old = (records.get(id_) for m in saved for how, id_ in m.links if how == SUPERSEDES)
    if rules := [r.memory.name for r in old if r and r.memory.rule and r.memory.successor]:
        said.append(f"your rule {_quote_names(rules)} is superseded")
    limited = (m for m in saved if m.pinned and any(m.validity))
    said += (f"{_quote_names([m.name])}: {printable(m.validity.statement[:-1])}" for m in limited)
    if held:
        said.append(f"held {_quote_names(held)} for your approval: run `fleet-memory review`")
        said += (printable(f"approving {each}") for each in _for_guards(call, announced))
    activity.record(ActivityKind.NOTICE)
    with contextlib.suppress(sqlite3.Error), call.store.best_effort():  # or it is told once more
        for proposal_id in announced:
            proposals.mark_announced(proposal_id)
    line = f"fleet-memory {'; '.join(said)}." if said else ""
    if preference := next((m for m in saved if m.type in PREFERENCE_TYPES and not m.rule), None):
        from fleet_memory.capture.settling import rule_offer  # slow to import

        line += printable(f" {rule_offer(preference, call.command)}")
    return line


def _for_guards(call: HookCall, proposal_ids: Iterable[str]) -> list[str]:
    if not call.store.guards.patterns():
        return []
    from fleet_memory.policy.approval import Review

    held = filter(None, map(Review(call.store, ProposalKind.HELD).get, sorted(proposal_ids)))
    return [clause for each in held for step in each.steps for clause in step.for_guards]


def _ids(events: Iterable[ActivityEvent], kind: ActivityKind) -> list[str]:
    return list(dict.fromkeys(id_ for e in events if e.kind is kind for id_ in e.memory_ids))


def _quote_names(names: Sequence[str]) -> str:
    quoted = [f'"{printable(shorten(name, _NAME_CHARACTERS))}"' for name in names]
    return first_few(quoted, _NAMES_SHOWN)
