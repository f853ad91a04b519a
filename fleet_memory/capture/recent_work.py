"""A session's first lines on the latest work in its project."""

import itertools
from collections.abc import Iterator, Sequence

from fleet_memory.capture.past_work import PastConversation, PastWork, Work, is_cut_off
from fleet_memory.core import clock
from fleet_memory.core.archive_records import Taint
from fleet_memory.core.memory import Scope
from fleet_memory.core.settings import Settings
from fleet_memory.core.text import shorten, tokens_in
from fleet_memory.core.typed import gist_of
from fleet_memory.platform.checkout import Checkout
from fleet_memory.policy.view import View
from fleet_memory.recall.frame import CLOSE, OPEN, inert
from fleet_memory.store.principal import Principal
from fleet_memory.store.store import Store

_FEW_WORDS = 8
_CHARACTERS = 599
_RECENT = 14 * clock.DAY
_MOST_SHOWN, _MOST_READ = 2, 5
AT_A_LIMIT, _STILL_RUNNING = "Stopped by a usage limit.", "running"
_LEFT_OUT = "(left out)"
_OPENING = f"{OPEN}Recent work here, quoted:\n"
_CLOSING = f"To carry one on, call memory_history with action handoff and its id.\n{CLOSE}"


def _recent(store: Store, principal: Principal) -> Iterator[tuple[PastWork, Work]]:
    """Yield the latest work of a session's project and branch that it may be told of."""
    checkout = principal.checkout
    if not (store.settings().recent_work and checkout) or View(store, principal).is_excluded:
        return
    if principal.permissions.refusal("history", Scope.PROJECT):
        return
    past, branch = PastWork(store, principal, is_in_a_hook=True), checkout.branch
    recent = (each for each in past.candidates() if clock.now() - each.updated < _RECENT)
    for candidate in [each for each in recent if each.branch == branch][:_MOST_READ]:
        if (work := past.read(candidate, whole=False)) and _request(work):
            yield past, work


def stopped_work(store: Store, principal: Principal) -> PastConversation | None:
    """Return the last conversation here, if a usage limit has stopped it within a day."""
    for past, work in itertools.islice(_recent(store, principal), 1):
        if clock.is_recent(work.updated, clock.DAY) and _ending(past, work) == AT_A_LIMIT:
            return work.candidate
    return None


def _ending(past: PastWork, work: Work) -> str:
    """Return how a conversation ends, if not with an answer."""
    if not is_cut_off(work):
        return ""
    if successor := past.successor(work.candidate):
        return f"Carried on by {successor.agent}."
    if past.usage_limit(work.candidate):
        return AT_A_LIMIT
    return _STILL_RUNNING if past.is_at_work(work.candidate) else "Cut off before an answer."


def recent_work_lines(store: Store, principal: Principal) -> str:
    checkout, settings = principal.checkout, store.settings()
    ended = ((work, _ending(past, work)) for past, work in _recent(store, principal))
    works = list(itertools.islice((e for e in ended if e[1] != _STILL_RUNNING), _MOST_SHOWN))
    room = (_CHARACTERS - len(_OPENING + _CLOSING)) // max(len(works), 1)
    lines = []
    for work, ending in works:
        about, prompts = work.conversation, _request(work)
        # An answer may repeat what it read from outside, which would taint every new session.
        taints = store.taints_of(about)
        may_quote = about.is_witnessed and not _is_tainted(taints, settings, checkout)
        start = f"- {about.agent}, {clock.age(work.updated)} (id {about.id}). Asked: "
        answer = work.entries[-1].text if may_quote else ""
        end = ending or quoted(
            f"Answered: {answer}" if answer else "Answered.", (room - len(start)) // 2
        )
        lines.append(f"{start}{_in_turn(prompts, room - len(start + end) - 4)} | {end}\n")
    fitting = "".join(line for line in lines if len(line) <= room)
    return _OPENING + fitting + _CLOSING if lines else ""


def prompts_of(work: Work) -> tuple[list[str], int]:
    """Return its prompts, and the place of the last that is more than a few words, or else 0."""
    prompts = list(filter(None, (gist_of(e.text) for e in work.entries if e.role == "user")))
    telling = (at for at, each in enumerate(prompts) if tokens_in(each) > _FEW_WORDS)
    return prompts, max(telling, default=0)


def _request(work: Work) -> list[str]:
    """Return the prompt that states the task.

    With it come the last few after it, which may be "sorry, 9443" or "forget that".
    """
    from fleet_memory.capture.intents import may_take_back

    prompts, at = prompts_of(work)
    if is_cut_off(work) and prompts and tokens_in(prompts[-1]) > 3:  # its own, though it is short
        at = len(prompts) - 1
    at -= at > 0 and may_take_back(prompts[at])  # alone, a correction says nothing
    positions = [e.position for e in work.entries if e.role == "user" and gist_of(e.text)]
    shown = prompts[at : at + 1]
    for later in range(at + 1, len(prompts))[-3:]:
        # Without a mark, "forget that" would seem to be about the prompt that is quoted before it.
        has_a_gap = any(positions[at] < each < positions[later] for each in work.gaps)
        shown += [_LEFT_OUT] * (has_a_gap or later > at + 1) + [prompts[later]]
        at = later
    return shown


def _in_turn(prompts: Sequence[str], characters: int) -> str:
    later = f" Then: {quoted(' / '.join(prompts[1:]), characters // 2)}" * bool(prompts[1:])
    return quoted(prompts[0], characters - len(later)) + later


def _is_tainted(taints: Sequence[Taint], settings: Settings, checkout: Checkout | None) -> bool:
    from fleet_memory.policy.trust import outside_content

    return bool(outside_content(taints, settings, checkout))


def quoted(text: str, characters: int) -> str:
    return shorten(inert(" ".join(text[:2_000].split())), max(characters, 10))
