"""The few lines on recent work in a project and branch that a session starts with."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from fleet_memory.capture.past_work import PastWork, Work, is_cut_off
from fleet_memory.core import clock
from fleet_memory.core.archive_records import Taint
from fleet_memory.core.memory import Scope
from fleet_memory.core.settings import Settings
from fleet_memory.core.text import shorten, tokens_in
from fleet_memory.platform.checkout import Checkout
from fleet_memory.policy.view import View
from fleet_memory.recall.frame import CLOSE, OPEN, inert
from fleet_memory.store.principal import Principal
from fleet_memory.store.store import Store

_CHARACTERS = 599
_RECENT = 14 * clock.DAY
_MOST_SHOWN, _MOST_READ = 2, 5
_OPENING = f"{OPEN}Recent work here, quoted:\n"
_CLOSING = f"To carry one on, call memory_history with action handoff and its id.\n{CLOSE}"


def recent_work_lines(store: Store, principal: Principal) -> str:
    checkout, settings = principal.checkout, store.settings()
    if (
        not (settings.recent_work and checkout)
        or View(store, principal).is_excluded
        or principal.permissions.refusal("history", Scope.PROJECT)
    ):
        return ""
    past, branch = PastWork(store, principal, is_in_a_hook=True), checkout.branch
    candidates = [
        each
        for each in past.candidates()
        if clock.now() - each.updated < _RECENT
        if each.branch == branch
    ]
    read = (past.read(each, whole=False) for each in candidates[:_MOST_READ])
    works = list(itertools.islice((each for each in read if each and _request(each)), _MOST_SHOWN))
    room = (_CHARACTERS - len(_OPENING + _CLOSING)) // max(len(works), 1)
    lines = []
    for work in works:
        about = work.conversation
        # An answer may repeat what it read from outside, which would taint every new session.
        may_quote = about.is_witnessed and not _has_read_from_outside(
            past.taints(work), settings, checkout
        )
        start = f"- {about.agent}, {clock.age(work.updated)} (id {about.id}). Asked: "
        answer = work.entries[-1].text if may_quote else ""
        end = (
            "Cut off before an answer."
            if is_cut_off(work)
            else f"Answered: {answer}"
            if answer
            else "Answered."
        )
        end = _cut(end, (room - len(start)) // 2)
        lines.append(f"{start}{_cut(_request(work), room - len(start + end) - 4)} | {end}\n")
    return (
        _OPENING + "".join(line for line in lines if len(line) <= room) + _CLOSING if lines else ""
    )


def _request(work: Work) -> str:
    """Return the last prompt that is more than a few words, or else the first."""
    prompts = [entry.text for entry in work.entries if entry.role == "user"]
    return next((each for each in reversed(prompts) if tokens_in(each) > 8), "".join(prompts[:1]))


def _has_read_from_outside(taints: Sequence[Taint], settings: Settings, checkout: Checkout) -> bool:
    from fleet_memory.policy.trust import outside_content

    return bool(outside_content(taints, settings, checkout))


def _cut(text: str, characters: int) -> str:
    return shorten(inert(" ".join(text[:2_000].split())), max(characters, 10))
