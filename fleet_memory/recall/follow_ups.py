"""A session's latest prompts, which say what a short follow-up is about."""

import threading
from collections.abc import Sequence

from fleet_memory.core.text import tokens_in
from fleet_memory.recall.relevance import Occasion

_SHORT_TOKENS = 12
_KEPT_PROMPTS = 2
_KEPT_CHARACTERS = 300
_KEPT_SESSIONS = 200

# Prompts are never stored, so only the worker, which answers most hooks, has any here.
_earlier: dict[str, list[str]] = {}
_lock = threading.Lock()


def note_prompt(session: str, prompt: str) -> list[str]:
    """Keep a prompt's start in this process, and return the session's prompts before it."""
    with _lock:
        before = _earlier.pop(session, [])
        _earlier[session] = [*before, prompt[:_KEPT_CHARACTERS]][-_KEPT_PROMPTS:]
        if len(_earlier) > _KEPT_SESSIONS:
            del _earlier[next(iter(_earlier))]
    return before


def in_context(prompt: str, earlier: Sequence[str]) -> str:
    """Return a short prompt after the earlier ones, or "" if it stands alone or names nothing."""
    is_a_follow_up = earlier and tokens_in(prompt) <= _SHORT_TOKENS and Occasion(prompt).terms
    return " ".join([*earlier, prompt]) if is_a_follow_up else ""
