"""Conversations and sessions: listing, reading and forgetting them, and handing their work on."""

from fleet_memory.app import conversations as feature
from fleet_memory.app.browse import project_names
from fleet_memory.app.handoff import continuing_commands, handoff
from fleet_memory.app.sessions import Timeline, list_sessions
from fleet_memory.core import words
from fleet_memory.core.archive_records import ArchiveFilter
from fleet_memory.core.errors import NotFound
from fleet_memory.core.paging import PAGE, Paged
from fleet_memory.core.text import counted, tokens_in
from fleet_memory.recall.history import History, Page
from fleet_memory.runtime import Runtime
from fleet_memory.transfer.plan import Progress
from fleet_memory.web.console.outcomes import Outcome, Redirect, Render
from fleet_memory.web.console.pages.documents import passage_url
from fleet_memory.web.console.query_cache import CachedQuery
from fleet_memory.web.console.request import Request, Routes, record_of

routes = Routes()
_MATCHES = 30
TRANSCRIPTS = CachedQuery(
    lambda runtime: feature.history_of(runtime, ArchiveFilter(), 0), seconds=0
)
"""Run for its effect, which is to log the newest turns."""
_STEPS_EACH_PAGE = 100
_LAST_PAGE = 10_000


@routes.page("/conversations")
def conversations(request: Request) -> Outcome:
    request.note_listing("/conversations")
    project, automation = request["project"] or "*", bool(request["automation"])
    found = _history(request, ArchiveFilter(repository=project, automation=automation))
    text = request["q"].strip()
    number = max(request.number("page"), 1)
    latest, has_more = ([], False) if text else found.latest(number)
    values = {
        "text": text,
        "terms": words.terms(text),
        "matches": found.search(text, _MATCHES, _MATCHES) if text else [],
        "listed": Paged(latest, number, has_more, None),
        "projects": project_names(request.runtime),
        "is_logging": request.runtime.settings.log_conversations,
        "passage_url": passage_url,
    }
    return Render("conversations", values)


@routes.page("/conversation")
def read(request: Request) -> Outcome:
    found = _history(request, ArchiveFilter())
    conversation, before = found.find(request["id"]), request.number("before") or None
    if request["hit"] or request["from"]:
        position = request.number("hit" if request["hit"] else "from")
        page = found.near(conversation, position, feature.PAGE_CHARACTERS, bool(request["hit"]))
    else:
        page = found.read(conversation, before, feature.PAGE_CHARACTERS)
    values = {"page": page, "later": found.after(page), "projects": project_names(request.runtime)}
    return Render("conversation", values | {"memory": None, "elsewhere": None})


@routes.page("/memories/{id}/original")
def original(request: Request) -> Outcome:
    memory = record_of(request).memory
    found = feature.original_of(request.runtime, memory)
    page, elsewhere = (found, None) if isinstance(found, Page) else (None, found)
    later = _history(request, ArchiveFilter()).after(page) if page else None
    values = {"page": page, "later": later, "projects": project_names(request.runtime)}
    return Render("conversation", values | {"memory": memory, "elsewhere": elsewhere})


@routes.page("/conversation/forget")
def ask_to_forget(request: Request) -> Outcome:
    conversation = _history(request, ArchiveFilter()).find(request["id"])
    _, derived, saved = feature.preview_forgetting(request.runtime, conversation.id)
    values = {"conversation": conversation, "derived": derived, "saved": saved}
    return Render("forget_conversation", values)


@routes.action("/conversation/forget")
def forget(request: Request) -> Outcome:
    conversation = _history(request, ArchiveFilter()).find(request["id"])
    is_erased = feature.erase_conversation(request.runtime, conversation.id, bool(request["saved"]))
    request.console.tasks.drop_results()
    done = "Erased. The agent's own transcript is untouched."
    return Redirect("/conversations", done if is_erased else "Erasing its last traces is pending.")


@routes.action("/conversations/older")
def older(request: Request) -> Outcome:
    def confirm(request: Request) -> Outcome:
        def work(runtime: Runtime, progress: Progress) -> Redirect:
            added, _ = feature.Backfill(runtime).run(bool(request["summarise"]), progress)
            return Redirect("/conversations", f"{counted(added, 'conversation')} came in.")

        return request.start("Reading transcripts", work)

    def look(runtime: Runtime, _: Progress) -> Render:
        found, has_model = feature.Backfill(runtime), bool(runtime.settings.model)
        values = {"files": found.files, "too_old": found.too_old, "has_model": has_model}
        return Render("older_conversations", values, 200, confirm)

    return request.start("Looking for transcripts", look)


def _history(request: Request, where: ArchiveFilter) -> History:
    request.console.queries.refresh_if_stale(TRANSCRIPTS)
    return feature.history_of(request.runtime, where, wait=None)


@routes.page("/sessions")
def sessions(request: Request) -> Outcome:
    request.note_listing("/sessions")
    request.console.queries.refresh_if_stale(TRANSCRIPTS)
    number = min(max(request.number("page"), 1), _LAST_PAGE)
    found = list_sessions(request.runtime, number * PAGE + 1)[(number - 1) * PAGE :]
    rows = [(each, feature.conversation_of(request.runtime, each.id)) for each in found[:PAGE]]
    return Render("sessions", {"listed": Paged(rows, number, len(found) > PAGE, None)})


@routes.page("/session")
def timeline(request: Request) -> Outcome:
    if not request["id"]:
        raise NotFound("There is no such session.")
    request.console.queries.refresh_if_stale(TRANSCRIPTS)
    found = Timeline(request.runtime, request["id"])
    listed = request.paged(found.events, size=_STEPS_EACH_PAGE)
    values = {
        "session": found.session,
        "conversation": feature.conversation_of(request.runtime, found.session.id),
        "can_be_continued": found.can_be_continued,
        "listed": listed,
        "steps": found.steps(listed.items),
        "tokens": sum(event.tokens for event in found.events),
        "passage_url": passage_url,
    }
    return Render("session", values)


@routes.page("/handoff")
def hand_off(request: Request) -> Outcome:
    if not request["id"]:
        raise NotFound("There is no such conversation.")
    brief = handoff(request.runtime, request["id"])
    commands = continuing_commands(request.runtime, brief.conversation)
    values = {"brief": brief, "tokens": tokens_in(brief.text), "commands": commands}
    return Render("handoff", values)
