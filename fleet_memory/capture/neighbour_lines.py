"""What a model is told of another live session. It obeys the rules of conversations."""

import contextlib
from collections.abc import Callable, Sequence

from fleet_memory.capture.neighbours import Neighbour
from fleet_memory.capture.past_work import PastWork, Work, is_cut_off
from fleet_memory.capture.recent_work import prompts_of, quoted
from fleet_memory.core import clock
from fleet_memory.core.errors import FAILURES
from fleet_memory.core.redaction import redact
from fleet_memory.core.text import first_few, storable
from fleet_memory.policy.survey import Survey
from fleet_memory.store.principal import Principal
from fleet_memory.store.store import Store

_OPENING = "Another agent's session is open in this working tree:"
_CLOSING = (
    "That is its task, not yours. Unless the user asks for just that, do not carry it on, and do "
    "not commit, revert or stash its changes."
)
_AT_A_LIMIT = "stopped by a usage limit"
_MOST_SESSIONS, _MOST_FILES = 3, 6
_REQUEST_CHARACTERS, _SEQUEL_CHARACTERS, _PATH_CHARACTERS = 160, 60, 80


def lines_on(
    store: Store,
    reader: Principal,
    neighbours: Sequence[Neighbour],
    fits: Callable[[Sequence[str]], bool],
) -> list[str]:
    """Describe as many as fit, but at least one, and count the rest."""
    ranked = sorted(neighbours, key=lambda each: (not each.changed, -each.last_sign))
    lines = [_line_on(store, reader, each) for each in ranked[:_MOST_SESSIONS]]
    while True:
        more = [f"- and {rest} more"] if (rest := len(ranked) - len(lines)) else []
        is_free = not more and all(f"), {_AT_A_LIMIT}." in each for each in lines)
        whole = [_OPENING, *lines, *more, *[_CLOSING] * (not is_free)]
        if len(lines) == 1 or fits(whole):
            return whole
        lines.pop()


def _line_on(store: Store, reader: Principal, other: Neighbour) -> str:
    session = other.session
    state = "at work now" if other.is_at_work else f"last active {clock.age(other.last_sign)}"
    request, files = "", " It has uncommitted changes." * bool(other.changed)
    with contextlib.suppress(*FAILURES):  # as for a reader that is denied the history
        past = PastWork(store, reader, is_in_a_hook=True)
        found = (each for each in past.candidates(session.id) if each.id == session.id)
        if store.settings().log_conversations and (candidate := next(found, None)):
            if work := past.read(candidate, whole=False):
                request = _request(work)
            if work and is_cut_off(work) and past.usage_limit(candidate):  # no hook tells of that
                state = _AT_A_LIMIT
            files = _files(store, past, work, other) or files
    id_ = quoted(session.id, _PATH_CHARACTERS)
    return f"- {session.agent} (id {id_}), {state}.{request}{files}"


def _files(store: Store, past: PastWork, work: Work | None, other: Neighbour) -> str:
    """Name its uncommitted files, but none whose name is private, secret or purged."""
    # The prompt hook has noted private words that the transcript may still lack.
    private, mask = Survey(store).private_words(other.session.id), work.mask if work else str
    paths = (storable(each.path) for each in other.changed)
    public = (each for each in paths if private.masked(mask(redact(each))) == each)
    names = [quoted(p, _PATH_CHARACTERS) for p in public if past.may_quote(p, other.last_sign)]
    return f" Changed and not committed: {first_few(names, _MOST_FILES)}" if names else ""


def _request(work: Work) -> str:
    """Quote the last prompt that is more than a few words, and the latest if that is another."""
    prompts, at = prompts_of(work)
    if not prompts:
        return ""
    sequel = f', then "{quoted(prompts[-1], _SEQUEL_CHARACTERS)}"' if prompts[at + 1 :] else ""
    return f' It was asked "{quoted(prompts[at], _REQUEST_CHARACTERS)}"{sequel}.'
