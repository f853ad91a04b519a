"""The pack: the few memories that matter for one prompt, handed to the agent unasked."""

import re
import threading
from collections.abc import Collection, Mapping, Sequence

from fleet_memory.core.memory import ScopeRef
from fleet_memory.core.records import ActivityKind, Reason, Record
from fleet_memory.core.text import tokens_in
from fleet_memory.core.tool_calls import ToolCall
from fleet_memory.policy.view import View
from fleet_memory.recall.hybrid import ScoredRecord, Timeouts, apply_boosts
from fleet_memory.recall.pack_text import Pack, PackLimits, fit_into_pack
from fleet_memory.recall.passages import Passage
from fleet_memory.recall.relevance import Candidates, Judgement, Occasion
from fleet_memory.store.activity import Activity
from fleet_memory.store.principal import Principal
from fleet_memory.store.store import Store

HOOK_TIMEOUTS = Timeouts(answer=0.1)
_MODEL_START = 3.0
_POINTERS = 2
_CERTAIN = 10.0
_KEPT_PROMPTS = 2
_KEPT_CHARACTERS = 300
_KEPT_SESSIONS = 200

# Prompts are never stored, so only the worker, which answers most hooks, has any here.
_earlier: dict[str, list[str]] = {}
_lock = threading.Lock()


def give_pack(
    store: Store,
    principal: Principal,
    env: Mapping[str, str],
    prompt: str,
    agent: str,
    activity: Activity,
    characters: int,
) -> str:
    """Build and record a turn's pack, leaving out what the session has already been given."""
    limits = PackLimits.of(store.settings(), agent)._replace(characters=characters)
    known, whole = activity.in_context(), activity.given_whole()
    # Only a session's first prompt waits for the model, which its start began to load.
    timeout = HOOK_TIMEOUTS._replace(start=_MODEL_START if activity.is_first_turn() else 0)
    occasion, session = Occasion(prompt), principal.session
    pack = pack_for(store, principal, env, occasion, limits, timeout, known, whole)
    earlier = _note_prompt(f"{store.home.root} {session}", prompt) if session else []
    if not pack.text and (follow_up := occasion.in_context(earlier)):
        pack = pack_for(store, principal, env, follow_up, limits, HOOK_TIMEOUTS, known, whole)
    if pack.text:
        ids = [*(choice.memory.id for choice in pack.choices), *(p.id for p in pack.passages)]
        reasons = [choice.reason for choice in pack.choices]
        activity.record(ActivityKind.PACK, ids, tokens_in(pack.text), reasons)
    return pack.text


def pack_for(
    store: Store,
    principal: Principal,
    env: Mapping[str, str],
    occasion: Occasion,
    limits: PackLimits,
    timeout: Timeouts,
    known: Collection[str] = (),
    whole: Collection[str] = (),
) -> Pack:
    """Select the memories and passages relevant to an occasion, as a pack.

    `known` are the ids that the model has already seen, `whole` those in full in its index.
    """
    call, scope_refs = occasion.call, View(store, principal).scope_refs()
    terms, names = occasion.terms, occasion.names if limits.occasion == "prompt" else []
    has_room = limits.enabled and (limits.memories or any(limits.passages))
    if not (has_room and (terms or call or names) and scope_refs):
        return Pack()
    found = Candidates(store, principal, env, occasion, scope_refs, timeout)
    found.leave_out(whole)
    judged = {each.record.number: each for each in found.above_floor()}
    for record in _with_names(store, names, scope_refs):
        # With no margin it is above the floor, yet below what is judged to fit.
        judged.setdefault(record.number, Judgement(record, 0, Reason.NAME))
    for number, each in _certain_for(store, found, call, scope_refs, env).items() if call else ():
        judged.pop(number, None)
        judged |= {} if each.record.memory.id in known else {number: each}
    candidates = [
        ScoredRecord(record, judged[record.number].margin, judged[record.number].similarity)
        for record in store.verified([each.record for each in judged.values()])
        if principal.is_offered(record.memory)
        and record.memory.scope_ref in scope_refs
        and record.memory.id not in whole
        and not record.memory.successor
    ]
    # Cut before the known ones are dropped, or each repeat of a prompt would reach further down.
    ranked = [(c.record.memory, judged[c.record.number]) for c in apply_boosts(store, candidates)]
    chosen = [each for each in ranked[: limits.memories] if each[0].id not in known]
    following = () if call else ranked[limits.memories :][:_POINTERS]
    pointed = [memory for memory, _ in following if memory.id not in known]
    passages: list[Passage] = []
    if any(limits.passages):
        from fleet_memory.recall.elsewhere import passages_for

        passages = passages_for(store, principal, env, occasion, limits.passages, timeout, known)
    pack = fit_into_pack(chosen, passages, pointed, terms, limits)
    return pack._replace(incomplete_reason=found.incomplete_reason)


def _with_names(store: Store, names: Sequence[str], scope_refs: Sequence[ScopeRef]) -> list[Record]:
    """Return the memories with these names, but not one word that is merely spelt with a dash."""
    found = (store.records.matching(name, scope_refs, len(scope_refs)) for name in names)
    return [each for records in found for each in records if re.search("[-_ ]", each.memory.name)]


def _certain_for(
    store: Store,
    found: Candidates,
    call: ToolCall,
    scope_refs: Sequence[ScopeRef],
    env: Mapping[str, str],
) -> dict[int, Judgement]:
    """Return the memories whose triggers fit a call, and one that alone names its very file."""
    reasons = {
        n: (Reason.TRIGGER, f"its trigger {each}")
        for n, each in store.index.triggers(scope_refs)
        if call.matches(each, env.get("HOME", "~"))
    }
    on_files = call._replace(commands=())
    naming = [
        n
        for n, each in found.records.items()
        if on_files.naming_in(f"{each.memory.description}\n{each.memory.body}") == 1
    ]
    reasons |= {naming[0]: (Reason.FILE, "")} if len(naming) == 1 else {}
    records = filter(None, map(store.records.numbered, reasons))
    return {each.number: Judgement(each, _CERTAIN, *reasons[each.number]) for each in records}


def _note_prompt(session: str, prompt: str) -> list[str]:
    """Keep a prompt's start in this process, and return the session's prompts before it."""
    with _lock:
        before = _earlier.pop(session, [])
        _earlier[session] = [*before, prompt[:_KEPT_CHARACTERS]][-_KEPT_PROMPTS:]
        if len(_earlier) > _KEPT_SESSIONS:
            del _earlier[next(iter(_earlier))]
    return before
