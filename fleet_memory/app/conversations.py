"""Reading and forgetting conversations."""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

from fleet_memory.app.originals import Original, original_elsewhere, original_here
from fleet_memory.capture import transcript_tail
from fleet_memory.capture.erasure import dependents, derived_from, forget_conversation
from fleet_memory.core.archive_records import ArchiveFilter, Conversation
from fleet_memory.core.errors import Ambiguous, NotFound
from fleet_memory.core.memory import Memory
from fleet_memory.core.text import storable
from fleet_memory.recall.history import History, Page
from fleet_memory.recall.hybrid import Searcher
from fleet_memory.recall.passages import Passage
from fleet_memory.runtime import Runtime
from fleet_memory.transfer.plan import Progress
from fleet_memory.worker.purge import finish_purges

PAGE_CHARACTERS = 30_000


class Forgetting(NamedTuple):
    """What forgetting a conversation takes with it."""

    id: str
    derived: list[str]
    """What was built from it, and always goes."""
    saved: list[str]
    """The other memories that its agent saved, which go only on request."""


class Backfill:
    """Bringing in the conversations from before logging began."""

    def __init__(self, runtime: Runtime, agents: Sequence[str] = ()) -> None:
        self._runtime = runtime
        transcript_tail.read_new_turns(runtime)
        self.files, self.too_old = transcript_tail.older_transcripts(runtime, agents)

    def run(self, summarise: bool, progress: Progress) -> tuple[int, list[str]]:
        """Return how many conversations came in, and why any transcript was not read."""
        added = transcript_tail.import_transcripts(self._runtime, self.files, summarise, progress)
        return added, transcript_tail.failures(self._runtime)


def search(
    runtime: Runtime, where: ArchiveFilter, query: str, file: str, limit: int
) -> list[Passage]:
    """Return what was said, by its words, or the requests behind the changes to a file."""
    if file:
        transcript_tail.survey_the_rest(runtime)
    return history_of(runtime, where).search(query, limit, limit, file)


def history_of(runtime: Runtime, where: ArchiveFilter, wait: float | None = 5) -> History:
    """Return the conversations that whoever is acting may read.

    First the newest turns are logged, waiting so long for another reader; with None they are not.
    """
    if where.source:
        runtime.plugins.agent(where.source)
    if wait is not None:
        transcript_tail.read_new_turns(runtime, wait)
    return History(Searcher(runtime.store, runtime.principal(), runtime.env), where)


def conversation_of(runtime: Runtime, session_id: str) -> Conversation | None:
    """Return a session's conversation, if it is kept."""
    with contextlib.suppress(NotFound, Ambiguous):
        found = history_of(runtime, ArchiveFilter(), None).find(session_id)
        return found if found.id == session_id else None
    return None


def preview_forgetting(runtime: Runtime, given: str) -> Forgetting:
    transcript_tail.read_new_turns(runtime)
    # What was built from it outlives a conversation that has expired.
    store, wanted = runtime.store, storable(given)
    is_quoted = store.findings.quote(wanted) or store.archive().failures.has_any_of(wanted)
    is_an_id = is_quoted or derived_from(store, [wanted])
    id_ = given if is_an_id else history_of(runtime, ArchiveFilter(), None).find(given).id
    return Forgetting(id_, *dependents(runtime.store, id_))


def erase_conversation(runtime: Runtime, conversation_id: str, saved_too: bool) -> bool:
    """Erase it for good. Return False if erasing its last traces is still pending."""
    return erase_conversations(runtime, [conversation_id], saved_too)


def erase_conversations(runtime: Runtime, ids: list[str], saved_too: bool) -> bool:
    for each in ids:
        forget_conversation(runtime, each, saved_too)
    return finish_purges(runtime.store)


def original_of(runtime: Runtime, memory: Memory) -> Page | Original:
    """Return the turn that wrote a memory, from this device or else from the one that has it."""
    transcript_tail.read_new_turns(runtime)
    here = original_here(runtime.store, runtime.principal(), memory.id)
    return here or original_elsewhere(runtime.store, memory)
