"""The pack: the few memories that matter for one prompt, handed to the agent unasked."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from fleet_memory.core import clock
from fleet_memory.core.memory import Memory
from fleet_memory.core.records import ActivityKind
from fleet_memory.core.settings import DEFAULT_MODEL, Settings
from fleet_memory.core.text import shorten, tokens_in
from fleet_memory.policy.view import View
from fleet_memory.recall.frame import (
    CAUTION,
    CLOSE,
    OPEN,
    escape_entry_headings,
    inert,
    warning,
)
from fleet_memory.recall.hybrid import HybridQuery, ScoredRecord, Timeouts, apply_boosts
from fleet_memory.recall.passages import Passage
from fleet_memory.recall.relevance import Judgement, Prompt
from fleet_memory.recall.snippets import passage
from fleet_memory.store.activity import Activity
from fleet_memory.store.principal import Principal
from fleet_memory.store.store import Store
from fleet_memory.store.switch_state import saved_settings

HOOK_TIMEOUTS = Timeouts(answer=0.05)
_OPENING = f"{OPEN}Memories that may bear on this prompt. {CAUTION} Check before you rely on one.\n"
_SHORTLIST = 12
_LEAST_TOKENS = 40
_PROPERTIES_CHARACTERS = 200
_DESCRIPTION_CHARACTERS = 300


class PackLimits(NamedTuple):
    enabled: bool
    tokens: int
    memories: int
    characters: int = 9_000
    passages: tuple[int, int] = (0, 0)
    """The most passages to include from documents, and from conversations."""

    @classmethod
    def of(cls, settings: Settings, agent: str) -> "PackLimits":
        keys = ("pack", "pack_tokens", "pack_memories")
        own = settings.of_agent(agent)._asdict()
        enabled, tokens, memories = (
            getattr(settings, k) if own[k] is None else own[k] for k in keys
        )
        passages = (settings.pack_documents, settings.pack_conversations)
        return cls(enabled, tokens, memories, passages=passages)


class Choice(NamedTuple):
    memory: Memory
    why: str


class Pack(NamedTuple):
    text: str = ""
    choices: Sequence[Choice] = ()
    incomplete_reason: str = ""
    passages: Sequence[Passage] = ()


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
    limits = PackLimits.of(saved_settings(store.db), agent)._replace(characters=characters)
    known, whole = activity.in_context(), activity.given_whole()
    pack = pack_for(store, principal, env, prompt, limits, known=known, whole=whole)
    if pack.text:
        ids = [*(choice.memory.id for choice in pack.choices), *(p.id for p in pack.passages)]
        activity.record(ActivityKind.PACK, ids, tokens_in(pack.text))
    return pack.text


def pack_for(
    store: Store,
    principal: Principal,
    env: Mapping[str, str],
    text: str,
    limits: PackLimits,
    timeout: Timeouts = HOOK_TIMEOUTS,
    known: Collection[str] = (),
    whole: Collection[str] = (),
) -> Pack:
    """Select the memories and passages relevant to a prompt, and return them as a pack.

    `known` are the ids that the model has already seen, `whole` those in full in its index.
    """
    prompt = Prompt(text)
    places = View(store, principal).places()
    if not (
        limits.enabled and (limits.memories or any(limits.passages)) and prompt.terms and places
    ):
        return Pack()
    hybrid = HybridQuery(store, env, text, places, _SHORTLIST, timeout)
    hybrid.catch_up()
    unavailable = store.records.unavailable(principal.names, unasked=True)
    shared = prompt.look_up(store, places, unavailable)
    hybrid.offer(shared)
    close = [each for each in hybrid.similarity() if each.number not in unavailable]
    wordy = sorted(shared, key=shared.__getitem__, reverse=True)[:_SHORTLIST]
    embedded = {each.number for each in close}
    unembedded = (
        [n for n in wordy if n not in embedded] if hybrid.incomplete_reason or not close else []
    )
    english_only = saved_settings(store.db).embedding_model == DEFAULT_MODEL
    judged = {each.number: each for each in prompt.judge(close, unembedded, english_only)}
    records = store.verified(list(filter(None, map(store.records.numbered, judged))))
    candidates = [
        ScoredRecord(record, judged[record.number].margin, judged[record.number].similarity)
        for record in records
        if principal.is_offered(record.memory)
        and record.memory.place in places
        and record.memory.id not in whole
    ]
    # Cut before the known ones are dropped, or each repeat of a prompt would reach further down.
    best = apply_boosts(store, candidates)[: limits.memories]
    chosen = [
        (c.record.memory, judged[c.record.number]) for c in best if c.record.memory.id not in known
    ]
    passages: list[Passage] = []
    if any(limits.passages):
        from fleet_memory.recall.pack_passages import passages_for

        asked = (text, prompt.terms, limits.passages, timeout, known)
        passages = passages_for(store, principal, env, *asked)
    return _assembled(chosen, passages, prompt.terms, limits)._replace(
        incomplete_reason=hybrid.incomplete_reason
    )


def _assembled(
    chosen: Sequence[tuple[Memory, Judgement]],
    passages: Sequence[Passage],
    terms: Sequence[str],
    limits: PackLimits,
) -> Pack:
    # No character takes less than a quarter of a token, so this also keeps to the agent's cap.
    left = min(limits.tokens, limits.characters // 4) - tokens_in(_OPENING + CLOSE)
    parts, choices, quoted = [], [], []
    set_aside = left // 3 if passages else 0
    left -= set_aside
    for position, (memory, judgement) in enumerate(chosen):
        is_last = position == len(chosen) - 1
        share = left if is_last else max(left * 3 // 5, min(left, _LEAST_TOKENS * 2))
        if part := _part(memory, judgement, terms, share):
            parts.append(part)
            choices.append(Choice(memory, judgement.why))
            left -= tokens_in(part)
    left += set_aside
    for position, each in enumerate(passages):
        share = left // (len(passages) - position)
        for size in (share * 3, share * 2 // 3):  # the second for scripts with a token a character
            part = inert(f"\n## {each.label}\n> {each.excerpt(terms, max(size, _LEAST_TOKENS))}\n")
            if tokens_in(part) <= share:
                parts.append(part)
                quoted.append(each)
                left -= tokens_in(part)
                break
    return Pack(_OPENING + "".join(parts) + CLOSE, choices, "", quoted) if parts else Pack()


def _part(memory: Memory, judgement: Judgement, terms: Sequence[str], tokens: int) -> str:
    description = shorten(memory.description, _DESCRIPTION_CHARACTERS)
    built = ", built" if memory.is_built else ""
    about = f"[{memory.scope}{built}, {clock.age(memory.updated)}]{warning(memory)}"
    heading = f"\n## {memory.name} {about}\n{escape_entry_headings(description)}\n"
    if line := memory.properties_line:  # a status may say that the text no longer holds
        heading += f"({shorten(line, _PROPERTIES_CHARACTERS)})\n"
    size = (tokens - tokens_in(heading)) * 4
    while size >= _LEAST_TOKENS and memory.body.strip() not in description:
        excerpt = passage(memory, terms, judgement.similarity, size)
        more = "" if excerpt == memory.body.strip() else " (memory_read has all of it)"
        if tokens_in(part := inert(f"{heading}{escape_entry_headings(excerpt)}{more}\n")) <= tokens:
            return part
        size = min(size, len(excerpt)) * 9 // 10
    return inert(heading) if tokens_in(inert(heading)) <= tokens else ""
