"""Sessions: what each was given, read and saved, and carrying its work on in another agent."""

from __future__ import annotations

from fleet_memory.app.conversations import conversation_of
from fleet_memory.app.handoff import continuing_commands, handoff
from fleet_memory.app.sessions import list_sessions, session_events
from fleet_memory.app.timeline import can_be_continued, events_shown, steps_of
from fleet_memory.core.errors import NotFound
from fleet_memory.core.paging import PAGE, Paged, paged
from fleet_memory.core.text import tokens_in
from fleet_memory.web.console.outcomes import Outcome, Render
from fleet_memory.web.console.pages.conversations import TRANSCRIPTS
from fleet_memory.web.console.pages.documents import passage_url
from fleet_memory.web.console.request import Request, Routes

routes = Routes()

_STEPS_EACH_PAGE = 100
_LAST_PAGE = 10_000


@routes.page("/sessions")
def sessions(request: Request) -> Outcome:
    request.note_listing("/sessions")
    request.console.queries.refresh_if_stale(TRANSCRIPTS)
    number = min(max(request.number("page"), 1), _LAST_PAGE)
    found = list_sessions(request.runtime, number * PAGE + 1)[(number - 1) * PAGE :]
    rows = [(each, conversation_of(request.runtime, each.id)) for each in found[:PAGE]]
    return Render("sessions", {"listed": Paged(rows, number, len(found) > PAGE, None)})


@routes.page("/session")
def timeline(request: Request) -> Outcome:
    if not request["id"]:
        raise NotFound("There is no such session.")
    request.console.queries.refresh_if_stale(TRANSCRIPTS)
    runtime = request.runtime
    session, everything = session_events(runtime, request["id"])
    events = events_shown(everything)
    listed = paged(events, request.number("page", 1), _STEPS_EACH_PAGE)
    values = {
        "session": session,
        "conversation": conversation_of(runtime, session.id),
        "can_be_continued": can_be_continued(runtime, session, events),
        "listed": listed,
        "steps": steps_of(runtime, session, list(listed.items), everything),
        "tokens": sum(event.tokens for event in events),
        "passage_url": passage_url,
    }
    return Render("session", values)


@routes.page("/handoff")
def hand_off(request: Request) -> Outcome:
    if not request["id"]:
        raise NotFound("There is no such conversation.")
    brief = handoff(request.runtime, request["id"])
    commands = continuing_commands(request.runtime, brief.conversation)
    return Render(
        "handoff", {"brief": brief, "tokens": tokens_in(brief.text), "commands": commands}
    )
