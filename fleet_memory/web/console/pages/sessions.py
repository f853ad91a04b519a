"""Sessions: finding one, what it was given and why, and handing its work on."""

from fleet_memory.app import conversations as feature
from fleet_memory.app.browse import project_names
from fleet_memory.app.handoff import continuing_commands, handoff
from fleet_memory.app.irrelevance import effect_of, rule_out
from fleet_memory.app.session_list import LAST_PAGE, session_rows, sessions_named
from fleet_memory.app.sessions import Timeline
from fleet_memory.core import words
from fleet_memory.core.archive_records import ArchiveFilter
from fleet_memory.core.errors import NotFound
from fleet_memory.core.paging import Paged
from fleet_memory.core.text import tokens_in
from fleet_memory.web.console.outcomes import Flash, Outcome, Render
from fleet_memory.web.console.pages.conversations import TRANSCRIPTS, history_for
from fleet_memory.web.console.pages.documents import passage_url
from fleet_memory.web.console.request import Request, Routes, record_of

routes = Routes()
_MATCHES = 30
_STEPS_EACH_PAGE = 100


@routes.page("/sessions")
def sessions(request: Request) -> Outcome:
    request.note_listing("/sessions")
    runtime, text = request.runtime, request["q"].strip()
    project, automation = request["project"] or "*", bool(request["automation"])
    where = ArchiveFilter(repository=project, automation=automation)
    history = history_for(request, where)
    if text:
        listed = Paged(sessions_named(runtime, text) if project == "*" else [], 1, False, None)
    else:
        listed = session_rows(runtime, where, min(max(request.number("page"), 1), LAST_PAGE))
    values = {
        "text": text,
        "terms": words.terms(text),
        "matches": history.search(text, _MATCHES, _MATCHES) if text else [],
        "listed": listed,
        "projects": project_names(runtime),
        "is_logging": runtime.settings.log_conversations,
        "passage_url": passage_url,
    }
    return Render("sessions", values)


@routes.action("/session/irrelevant")
def not_relevant(request: Request) -> Outcome:
    found, memory = Timeline(request.runtime, request["session"]), record_of(request).memory
    events = [e for e in found.events if repr(e.at) == request["at"] and memory.id in e.memory_ids]
    if not events:
        raise NotFound("That step is no longer on record.")
    said = rule_out(request.runtime, found.session, found.steps(events)[0], memory)
    text = f"In this project, {memory.name} no longer comes with {effect_of(said)}."
    return request.back(Flash(text, f"/memories/{memory.id}/relevant", undo_values=said._asdict()))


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
