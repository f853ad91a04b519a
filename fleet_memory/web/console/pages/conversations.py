"""Listing, searching, reading and forgetting conversations."""

from __future__ import annotations

from fleet_memory.conversations import forgetting
from fleet_memory.conversations.following import freshen
from fleet_memory.conversations.older import bring_in, older_transcripts
from fleet_memory.core.text import counted
from fleet_memory.recall import history
from fleet_memory.recall.history import History
from fleet_memory.recall.passages import Where
from fleet_memory.runtime import Runtime
from fleet_memory.sharing.originals import original_elsewhere, original_here
from fleet_memory.store import words
from fleet_memory.store.caller import Caller
from fleet_memory.transfer.plan import Progress
from fleet_memory.upkeep.purge import finish_purges
from fleet_memory.web.console.outcomes import Go, Outcome, Show
from fleet_memory.web.console.pages.documents import passage_url
from fleet_memory.web.console.paging import Paged
from fleet_memory.web.console.records import record_of
from fleet_memory.web.console.surveys import Survey
from fleet_memory.web.console.visit import Routes, Visit

routes = Routes()

_PAGE_CHARACTERS = 30_000
_MATCHES = 30
_TRANSCRIPTS = Survey(lambda runtime: freshen(runtime, 0), seconds=0)


@routes.page("/conversations")
def conversations(visit: Visit) -> Outcome:
    where = Where(repository=visit["project"] or "*", automation=bool(visit["automation"]))
    found, text, number = _history(visit, where), visit["q"].strip(), max(visit.number("page"), 1)
    latest, has_more = ([], False) if text else found.latest(number)
    values = {
        "text": text,
        "terms": words.terms(text),
        "matches": found.search(text, _MATCHES, _MATCHES) if text else [],
        "listed": Paged(latest, number, has_more, None, history.PAGE),
        "projects": {project.id: project.name for project in visit.store.projects.all()},
        "is_logging": visit.runtime.settings.log_conversations,
        "passage_url": passage_url,
    }
    return Show("conversations", values)


@routes.page("/conversation")
def read(visit: Visit) -> Outcome:
    found = _history(visit, Where())
    page = found.read(found.find(visit["id"]), visit.number("before") or None, _PAGE_CHARACTERS)
    return Show("conversation", {"page": page, "memory": None, "elsewhere": None})


@routes.page("/memories/{id}/original")
def original(visit: Visit) -> Outcome:
    memory = record_of(visit).memory
    freshen(visit.runtime)
    page = original_here(visit.store, Caller(), memory.id)
    elsewhere = None if page else original_elsewhere(visit.store, memory)
    return Show("conversation", {"page": page, "memory": memory, "elsewhere": elsewhere})


@routes.page("/conversation/forget")
def ask_to_forget(visit: Visit) -> Outcome:
    conversation = _history(visit, Where()).find(visit["id"])
    derived, saved = forgetting.heirs(visit.store, conversation.id)
    values = {"conversation": conversation, "derived": derived, "saved": saved}
    return Show("forget_conversation", values)


@routes.action("/conversation/forget")
def forget(visit: Visit) -> Outcome:
    conversation = _history(visit, Where()).find(visit["id"])
    forgetting.forget_conversation(visit.runtime, conversation.id, bool(visit["saved"]))
    visit.console.tasks.drop_results()
    if finish_purges(visit.store):
        return Go("/conversations", "Erased. The agent's own transcript is untouched.")
    return Go("/conversations", "Erasing its last traces is pending.")


@routes.action("/conversations/older")
def older(visit: Visit) -> Outcome:
    def confirmed(visit: Visit) -> Outcome:
        def work(runtime: Runtime, progress: Progress) -> Go:
            files, _ = older_transcripts(runtime)
            added = bring_in(runtime, files, bool(visit["summarise"]), progress)
            return Go("/conversations", f"{counted(added, 'conversation')} came in.")

        return visit.start("Reading transcripts", work)

    def look(runtime: Runtime, _: Progress) -> Show:
        files, too_old = older_transcripts(runtime)
        values = {"files": files, "too_old": too_old, "has_model": bool(runtime.settings.model)}
        return Show("older_conversations", values, 200, confirmed)

    return visit.start("Looking for transcripts", look)


def _history(visit: Visit, where: Where) -> History:
    visit.console.surveys.keep_up(_TRANSCRIPTS)
    return History(visit.store, Caller(), where)
