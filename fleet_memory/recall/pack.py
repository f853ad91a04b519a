"""The pack: the few memories that matter for one prompt, handed to the agent unasked."""

import re
import threading
from collections.abc import Collection, Sequence

from fleet_memory.core.findings import LESSON
from fleet_memory.core.memory import ScopeRef
from fleet_memory.core.properties import values_of
from fleet_memory.core.records import ActivityKind, Reason, Record
from fleet_memory.core.text import tokens_in
from fleet_memory.core.tool_calls import ToolCall
from fleet_memory.platform.home import named_user_home
from fleet_memory.recall.hybrid import ScoredRecord, Searcher, Timeouts, apply_boosts
from fleet_memory.recall.pack_text import Pack, PackLimits, fit_into_pack
from fleet_memory.recall.passages import Passage
from fleet_memory.recall.relevance import Candidates, Judgement, Occasion
from fleet_memory.store.activity import Activity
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


def give_pack(searcher: Searcher, prompt: str, agent: str, activity: Activity, room: int) -> str:
    """Build and record a turn's pack of `room` characters, less what the session has been given."""
    store, session, occasion = searcher.store, searcher.principal.session, Occasion(prompt)
    limits = PackLimits.of(store.settings(), agent)._replace(characters=room)
    known, whole = activity.in_context(), activity.given_whole()
    # Only a session's first prompt waits for the model, which its start began to load.
    timeout = HOOK_TIMEOUTS._replace(start=_MODEL_START if activity.is_first_turn() else 0)
    pack = pack_for(searcher._replace(timeout=timeout), occasion, limits, known, whole)
    earlier = _note_prompt(f"{store.home.root} {session}", prompt) if session else []
    if not pack.text and (follow_up := occasion.in_context(earlier)):
        pack = pack_for(searcher._replace(timeout=HOOK_TIMEOUTS), follow_up, limits, known, whole)
    if pack.text:
        ids = [*(choice.memory.id for choice in pack.choices), *(p.id for p in pack.passages)]
        reasons = [choice.reason for choice in pack.choices]
        activity.record(ActivityKind.PACK, ids, tokens_in(pack.text), reasons)
    return pack.text


def pack_for(
    searcher: Searcher,
    occasion: Occasion,
    limits: PackLimits,
    known: Collection[str] = (),
    whole: Collection[str] = (),
) -> Pack:
    """Select the memories and passages relevant to an occasion, as a pack.

    `known` are the ids that the model has already seen, `whole` those in full in its index.
    """
    store, call, scope_refs = searcher.store, occasion.call, searcher.view.scope_refs()
    terms, names = occasion.terms, occasion.names if limits.occasion == "prompt" else []
    has_room = limits.enabled and (limits.memories or any(limits.passages))
    if not (has_room and (terms or call or names) and scope_refs):
        return Pack()
    found = Candidates(searcher, occasion, scope_refs)
    found.leave_out(whole)
    judged = {each.record.number: each for each in found.above_floor()}
    if call:  # a lesson's triggers say exactly which commands it is about
        judged = {n: each for n, each in judged.items() if not _is_triggered_lesson(each.record)}
    for record in _with_names(store, names, scope_refs):
        # With no margin it is above the floor, yet below what is judged to fit.
        judged.setdefault(record.number, Judgement(record, 0, Reason.NAME))
    for number, each in _certain_for(searcher, found, call, scope_refs).items() if call else ():
        judged.pop(number, None)
        judged |= {} if each.record.memory.id in known else {number: each}
    for record in _of_folders_entered(searcher, occasion, scope_refs) if call else ():
        if record.memory.id not in known:
            why = f"its folder {record.memory.validity.folder}"
            judged.setdefault(record.number, Judgement(record, 0, Reason.FILE, why))
        else:  # it must not keep the folder's other memories out
            judged.pop(record.number, None)
    candidates = [
        ScoredRecord(record, judged[record.number].margin, judged[record.number].similarity)
        for record in store.verified([each.record for each in judged.values()])
        if searcher.principal.is_given(memory := record.memory, occasion.paths)
        if memory.scope_ref in scope_refs and memory.id not in whole
    ]
    if candidates:
        from fleet_memory.recall.irrelevance import ruled_out

        unwanted = ruled_out(store, [c.record.memory for c in candidates], occasion, scope_refs)
        candidates = [each for each in candidates if each.record.memory.id not in unwanted]
    # Cut before the known ones are dropped, or each repeat of a prompt would reach further down.
    ranked = [(c.record.memory, judged[c.record.number]) for c in apply_boosts(store, candidates)]
    chosen = [each for each in ranked[: limits.memories] if each[0].id not in known]
    following = () if call else ranked[limits.memories :][:_POINTERS]
    pointed = [each for each, _ in following if each.id not in known]
    passages: list[Passage] = []
    if any(limits.passages):
        from fleet_memory.recall.elsewhere import passages_for

        passages = passages_for(searcher, occasion, limits.passages, known)
    pack = fit_into_pack(chosen, passages, pointed, terms, limits)
    return pack._replace(incomplete_reason=found.incomplete_reason)


def _is_triggered_lesson(record: Record) -> bool:
    return record.memory.type == LESSON and bool(values_of(record.memory.properties, "triggers"))


def _with_names(store: Store, names: Sequence[str], scope_refs: Sequence[ScopeRef]) -> list[Record]:
    """Return the memories with these names, but not one word that is merely spelt with a dash."""
    found = (store.records.matching(name, scope_refs, len(scope_refs)) for name in names)
    return [each for records in found for each in records if re.search("[-_ ]", each.memory.name)]


def _certain_for(
    searcher: Searcher, found: Candidates, call: ToolCall, scope_refs: Sequence[ScopeRef]
) -> dict[int, Judgement]:
    """Return the memories whose triggers fit a call, and one that alone names its very file."""
    store, home = searcher.store, named_user_home(searcher.env) or "~"
    triggers = store.index.triggers(scope_refs)
    fired = {n: each for n, each in triggers if call.matches(each, home)}
    reasons = {n: (Reason.TRIGGER, f"its trigger {each}") for n, each in fired.items()}
    on_files = call._replace(commands=())
    texts = {n: f"{r.memory.description}\n{r.memory.body}" for n, r in found.records.items()}
    naming = [n for n, text in texts.items() if on_files.naming_in(text) == 1]
    reasons |= {naming[0]: (Reason.FILE, "")} if len(naming) == 1 else {}
    records = filter(None, map(store.records.numbered, reasons))
    return {each.number: Judgement(each, _CERTAIN, *reasons[each.number]) for each in records}


def _of_folders_entered(
    searcher: Searcher, occasion: Occasion, scope_refs: Sequence[ScopeRef]
) -> list[Record]:
    """Return the memories of the folders that a call works in, and the session does not."""
    here, found = [searcher.principal.subfolder], searcher.store.records.with_validity(scope_refs)
    elsewhere = (each for each in found if not each.memory.validity.covers(here))
    return [each for each in elsewhere if each.memory.validity.covers(occasion.paths)]


def _note_prompt(session: str, prompt: str) -> list[str]:
    """Keep a prompt's start in this process, and return the session's prompts before it."""
    with _lock:
        before = _earlier.pop(session, [])
        _earlier[session] = [*before, prompt[:_KEPT_CHARACTERS]][-_KEPT_PROMPTS:]
        if len(_earlier) > _KEPT_SESSIONS:
            del _earlier[next(iter(_earlier))]
    return before
