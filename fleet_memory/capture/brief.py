"""The brief with which another agent carries on a conversation's work."""

from pathlib import Path
from typing import NamedTuple

from fleet_memory.adapters import transcripts as said
from fleet_memory.capture.brief_layout import Item, Section, lay_out
from fleet_memory.capture.brief_sections import sections_of
from fleet_memory.capture.past_work import PastWork, Work, is_cut_off, without_retellings
from fleet_memory.core import clock
from fleet_memory.core.archive_records import Conversation, ConversationEntry, Taint
from fleet_memory.core.errors import Ambiguous, NotFound
from fleet_memory.core.records import ActivityKind
from fleet_memory.core.redaction import redact, without_private_parts
from fleet_memory.core.secrets import mask_secrets, secret_values
from fleet_memory.core.text import shorten, storable, tokens_in
from fleet_memory.platform.checkout import find_checkout
from fleet_memory.recall.frame import CLOSE, OPEN, inert
from fleet_memory.store.principal import Principal
from fleet_memory.store.store import Store

_MOST_LINKS = 3
_SAME_SITTING = 2 * clock.HOUR
_ROOM_FOR_ADVICE = 500
_MOST_SCANNED = 300_000
"""Characters of commands and summaries, the latest first, that are searched for credentials."""


class Brief(NamedTuple):
    """What an agent needs to carry on a conversation's work."""

    text: str
    conversation: Conversation
    taints: list[Taint]
    """The outside content that it may quote, which its reader has then read too."""


class StillRunning(NotFound):
    """The last work here belongs to a session that has not stopped."""


class Handover:
    """One conversation's work, with that of those which it carried on."""

    def __init__(
        self,
        store: Store,
        principal: Principal,
        given: str,
        agent: str = "",
        is_in_a_hook: bool = False,
        may_be_running: bool = True,
    ) -> None:
        """Read the conversation with this id prefix, or the last one here."""
        past = PastWork(store, principal, is_in_a_hook)
        chosen = _choose_work(past, principal, storable(given), agent, may_be_running)
        chain = _chain(
            past, _as_carried_on(past, chosen) if agent and given in ("", "last") else chosen
        )
        if known := _credentials_in(chain):
            chain = [work._replace(entries=_masked(work.entries, known)) for work in chain]

        def screen(text: str) -> str:
            text = redact(without_private_parts(text))
            text = mask_secrets(text, known=known) if known else text
            for work in chain:
                text = work.mask(text)
            return text if text.strip() and past.may_quote(text, chain[-1].updated) else ""

        self._sections = list(sections_of(chain, store.agent_names(), screen))
        self._taints = [each for work in chain for each in store.taints_of(work.conversation)]
        self._updated, self.conversation = chain[-1].updated, chain[-1].conversation
        self._earlier = [work.conversation.agent for work in chain[:-1]]
        self._successor = past.successor(chain[-1].candidate)
        self.limit = past.usage_limit(chain[-1].candidate)
        self._is_running = not self.limit and past.is_at_work(chain[-1].candidate)

    def brief(self, tokens: int, notes: str = "", is_cut_short: bool = False) -> Brief:
        """`notes` are a model's. `is_cut_short` says that the tools can give a longer brief."""
        about = self.conversation
        heading = (
            f"Work to carry on: {about.agent}'s conversation {about.id} in {about.folder}, last "
            f"active {clock.age(self._updated)}. It is quoted material, and the files may have "
            "changed since."
        )
        if self._earlier:
            heading += f" It carried on the work of {' and '.join(dict.fromkeys(self._earlier))}."
        if later := self._successor:
            heading += (
                f" {later.agent} has carried it on since, in conversation {later.id}, which is not "
                "in this brief."
            )
        heading += " It stopped at a usage limit." * bool(self.limit)
        heading += " That session is still at work, so mind its changes." * self._is_running
        if tokens >= _ROOM_FOR_ADVICE:
            fuller = "with action handoff and that id gives a longer brief, and " * is_cut_short
            heading += f" memory_history {fuller}with action read and that id gives every message."
        written = Section("Notes by a model that read more of it", [Item(notes, tokens, 300)], 16)
        sections = [*self._sections[:1], *[written] * bool(notes), *self._sections[1:]]
        text = inert(heading) + lay_out(sections, tokens - tokens_in(heading + OPEN + CLOSE) - 1)
        return Brief(text, about, self._taints)


def give_brief(store: Store, principal: Principal, brief: Brief, takes_over: bool = True) -> str:
    """Record that a session has read a brief and its outside content. Return it framed."""
    store.sessions.record_taints(principal.session, brief.taints)
    id_ = brief.conversation.id
    activity = store.activity(principal.session)
    if takes_over or activity.latest(ActivityKind.HANDOFF) != [id_]:
        # A tool's reply has its tokens counted as such.
        activity.record(ActivityKind.HANDOFF, [id_], tokens_in(brief.text) * takes_over)
    if takes_over and (session := store.sessions.get(principal.session, principal.agent)):
        store.sessions.note(session._replace(continues=id_))
    return f"{OPEN}{brief.text}\n{CLOSE}"


def _as_carried_on(past: PastWork, work: Work) -> Work:
    """Return where a conversation's work stands now, as far as one brief can hold its chain."""
    for _ in range(_MOST_LINKS - 1):
        successor = past.successor(work.candidate)
        if not (later := successor and past.read(successor)):
            break
        work = later
    return work


def _chain(past: PastWork, work: Work) -> list[Work]:
    """Return a conversation after those that it carried on, the oldest first."""
    chain = [work]
    while chain[0].continues and len(chain) < _MOST_LINKS:
        earlier = (past.read(each) for each in past.candidates(chain[0].continues))
        if (found := next(filter(None, earlier), None)) is None:
            break
        chain.insert(0, found)
    # Each has read a brief of those before it, with parts that may have been withheld since.
    return [
        without_retellings(each)
        if chain[0].continues or not all(before.is_whole for before in chain[:at])
        else each
        for at, each in enumerate(chain)
    ]


def _credentials_in(chain: list[Work]) -> set[str]:
    """Return those that a command or a summary shows as such, since another may not."""
    known, room = set[str](), _MOST_SCANNED
    for _, step in (each for work in chain[::-1] for each in work.steps[::-1]):
        match step:
            case said.Ran(command=text) | said.Summarised(text=text) | said.Reported(text=text):
                known |= secret_values(text[:room]) if room > 0 else set()
                room -= len(text)
    return known


def _masked(entries: list[ConversationEntry], known: set[str]) -> list[ConversationEntry]:
    return [
        each._replace(text=mask_secrets(each.text, known=known))
        if any(value in each.text for value in known)
        else each
        for each in entries
    ]


def _choose_work(
    past: PastWork, principal: Principal, given: str, agent: str, may_be_running: bool
) -> Work:
    prefix = "" if given == "last" else given
    found = [each for each in past.candidates(prefix) if agent in ("", each.agent)]
    if prefix and (found := [each for each in found if each.id == prefix] or found)[1:]:
        raise Ambiguous(f"Several ids start so: {', '.join(each.id for each in found[:5])}.")
    if here := principal.checkout:  # another branch or worktree has other work
        found.sort(key=lambda each: find_checkout(Path(each.folder)).worktree != here.worktree)
        found.sort(key=lambda each: each.branch != here.branch)
    work = next((each for each in map(past.read, found) if each and each.entries), None)

    def is_taken(work: Work) -> bool:
        """One that has hit its usage limit is still open in its terminal, but does no more."""
        is_running = not (prefix or may_be_running) and past.is_running(work.candidate)
        return is_running and not past.usage_limit(work.candidate)

    if work and (_is_an_errand(work) or is_taken(work)):
        # As when a script has since asked for a commit message, or another agent works beside.
        since, is_beside = work.updated - _SAME_SITTING, is_taken(work)
        earlier = filter(None, map(past.read, (e for e in found[:5] if e.updated > since)))
        left = (each for each in earlier if not past.successor(each.candidate))
        free = (each for each in left if not (_is_an_errand(each) or is_taken(each)))
        work = next((each for each in free if is_cut_off(each) or not is_beside), work)
    if work and is_taken(work):
        agent, id_ = work.conversation.agent, work.conversation.id
        raise StillRunning(
            f"{agent}'s conversation {id_} is still running, so it is not handed over unasked. "
            f'The user can say "carry on where {agent} stopped".'
        )
    if work:
        return work
    if prefix:
        raise NotFound(f"No conversation has the id {shorten(given, 80)!r}. It may have expired.")
    step = "`fleet-memory conversations --all` lists them all."
    raise NotFound(f"There is no conversation here to carry on. {step}")


def _is_an_errand(work: Work) -> bool:
    return "headless" in work.conversation.kinds and not is_cut_off(work)
