"""Erasing a memory for good, with the turns that it came from and what capture kept of those."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from fleet_memory.app.folders import from_home
from fleet_memory.app.memories import memories_here
from fleet_memory.core import clock
from fleet_memory.core.archive_records import Conversation, ConversationEntry
from fleet_memory.core.errors import FAILURES, is_damage, tolerating
from fleet_memory.core.ids import new_id
from fleet_memory.core.memory import Memory, Scope
from fleet_memory.core.records import ActivityKind
from fleet_memory.core.text import counted, printable, shorten
from fleet_memory.platform.checkout import Checkout, find_checkout
from fleet_memory.runtime import Runtime
from fleet_memory.store import typed_words as typed
from fleet_memory.store.ledger import SECTION_KEY
from fleet_memory.store.store import Store
from fleet_memory.store.traces import ERASED, Trace, TurnMatcher, saves_of, trace_of
from fleet_memory.store.typed_words import TypedWords as TypedWords
from fleet_memory.worker.purge import finish_purges, turns_erased_with

_OPEN_SESSIONS = 50
_AT_THE_START = (ActivityKind.INDEX, ActivityKind.STARTED, ActivityKind.WHOLE, ActivityKind.NAMED)


class Purged(NamedTuple):
    memory: Memory
    is_pending: bool
    """Whether some copy of its text is still to be erased."""
    turns: int
    notes_left: list[str]
    """A sentence on each note outside our home that it came from or was written to."""
    related: list[TypedWords]
    """What the user typed that may tell of it, and was not erased."""
    conversations: list[Conversation]
    """Those that went on after they had saved it or been given it, the likeliest first."""


def purge_memory(
    runtime: Runtime, name: str, scope: Scope | None = None, thread: str = ""
) -> Purged:
    """Forget a memory and erase its text everywhere, in the turns that were just said too."""
    from fleet_memory.capture.transcript_tail import read_new_turns

    store, memories = runtime.store, memories_here(runtime, thread)
    with tolerating(is_damage):
        read_new_turns(runtime)
    trashed = memories.move_to_trash(name, scope)
    trace = trace_of(store, trashed.id)
    memory = memories.purge(trashed.id)
    if unlogged := list(_unlogged_entries(store, trace)):
        turns = Trace((), (), [(session, entry.position) for session, entry in unlogged])
        prompts = [(session, entry.text) for session, entry in unlogged if entry.role == "user"]
        with store.transaction():
            typed.erase_with_its_turns(store, new_id(), turns, prompts)
    is_erased = finish_purges(store)
    left = (notes_left(runtime, memory), _related_words(runtime, memory))
    erased, knew = turns_erased_with(store, memory.id), _conversations_that_knew(store, memory.id)
    return Purged(memory, not is_erased, erased, *left, knew)


def _related_words(runtime: Runtime, memory: Memory) -> list[TypedWords]:
    """Return what was typed around its saves, less what is known to be from another project."""
    store = runtime.store

    def project_of(checkout: Checkout | None) -> set[str]:
        return {str(checkout.root), *store.projects.own(checkout)} if checkout else set()

    def projects_of(session: str, about: Memory | None = None) -> set[str]:
        known = store.sessions.find(session) if session else []
        folders = (Path(each.folder) for each in known if each.folder and each.id == session)
        own = {about.scope_ref.owner} if about and about.scope is Scope.PROJECT else set()
        return own.union(*(project_of(find_checkout(folder)) for folder in folders))

    savers = (projects_of(session) for session, _ in saves_of(store, memory.id))
    its = (projects_of("", memory) or project_of(runtime.principal().checkout)).union(*savers)

    def is_from_there(words: TypedWords) -> bool:
        capture = store.records.get(words.key) if words.kind == typed.CAPTURED else None
        theirs = projects_of(words.session, capture.memory if capture else None)
        return not (its and theirs and its.isdisjoint(theirs))

    return list(filter(is_from_there, typed.related_words(store, memory.id)))


def _conversations_that_knew(store: Store, memory_id: str) -> list[Conversation]:
    """Go by who had the memory, since no comparison of words finds every retelling."""
    saves = [(session, ActivityKind.SAVE, at) for session, at in saves_of(store, memory_id)]
    since: dict[str, float] = {}
    used = set()
    for key, kind, at in (*saves, *store.usage.contacts_with(memory_id)):
        session = key.partition("/")[0]  # a subagent's activity is kept under its session
        since[session] = min(at, since.get(session, at))
        if kind not in _AT_THE_START:
            used.add(session)
    with tolerating(is_damage):
        log = store.archive().conversations
        found = []
        for each in filter(None, map(log.get, since)):
            later = (entry for entry in log.whole_turns(each.id) if entry.at >= since[each.id])
            if any(entry.role != "tool" and entry.text != ERASED for entry in later):
                found.append(each)
        return sorted(found, key=lambda each: (each.id not in used, -each.updated))
    return []


def conversation_lines(conversations: Sequence[Conversation]) -> list[str]:
    if not conversations:
        return []
    agents = ", ".join(dict.fromkeys(each.agent for each in conversations))
    command = f"fleet-memory conversations forget {' '.join(each.id for each in conversations)}"
    had = f"{counted(len(conversations), 'conversation')} with {agents} had it"
    them = "them, the likeliest first" if conversations[1:] else "that"
    return [printable(f"{had}, and may tell of it in other words. To erase {them}: `{command}`")]


def typed_words_named(runtime: Runtime, given: str) -> TypedWords | None:
    return next((each for each in typed.typed_words(runtime.store) if each.id == given), None)


def purge_typed_words(runtime: Runtime, words: TypedWords) -> tuple[bool, int]:
    """Erase them for good. Return whether that is still pending, and how many turns went too."""
    if words.kind == typed.CAPTURED:
        return purge_memory(runtime, words.key)[1:3]
    key = typed.erase_words(runtime.store, words)
    return not finish_purges(runtime.store), turns_erased_with(runtime.store, key)


def related_line(words: TypedWords) -> str:
    said = printable(shorten(" ".join(words.text.split()), 200))
    return (
        f'This {words.kind} is from around its save, so it may be related: "{said}" '
        f"`fleet-memory forget {words.id} --purge` erases it and its turn."
    )


def _unlogged_entries(store: Store, trace: Trace) -> Iterator[tuple[str, ConversationEntry]]:
    """Yield the entries of the turns under way that tell of a memory, each with its session.

    Later only the memory's hashes are left, which do not find it in other words.
    """
    from fleet_memory.capture.replay import Replay

    matcher = TurnMatcher([Trace((), (), facts=trace.facts)])
    for session in store.sessions.with_transcripts(_OPEN_SESSIONS) if matcher else ():
        last = store.activity(session.id).events()[-1:]
        if clock.is_recent(max([session.started, *(each.at for each in last)]), clock.DAY):
            with contextlib.suppress(*FAILURES):
                recorder = Replay(store, session).recorder(whole=False)
                for turn in matcher.turns(session.id, recorder.unsaved()[1] if recorder else ()):
                    yield from ((session.id, entry) for entry in turn)


def notes_left(runtime: Runtime, memory: Memory) -> list[str]:
    """Name the notes that a memory came from or went to, since a purge changes none of them."""
    lines = []
    for base in runtime.store.ledger.for_memory(memory.id):
        if os.path.isfile(path := SECTION_KEY.sub("", base.key)):
            fate = _fate_of_a_note(runtime, base.source)
            lines.append(f"{from_home(path, runtime.machine.home)} had the text too. {fate}")
    return list(dict.fromkeys(lines))


def _fate_of_a_note(runtime: Runtime, source: str) -> str:
    agent = runtime.plugins.agents.get(source)
    if not (agent and agent.writes_back):
        return "Delete it there yourself. No import brings it back."
    is_on = source in dict(runtime.store.switch.roots_on())
    later = "at `fleet-memory off`, or now " * is_on
    return f"It goes {later}with `fleet-memory export {source}`, unless it was edited there."


def erased_turns_message(count: int) -> str:
    turns = f"{counted(count, 'turn')} of conversations"
    return f" Also erased {turns} that tell of it, and any summary of those." if count else ""
