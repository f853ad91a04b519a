"""Conversations: reading them, forgetting one, and bringing in older ones."""

from fleet_memory.app import conversations as feature
from fleet_memory.app.browse import project_names
from fleet_memory.app.session_list import has_a_timeline
from fleet_memory.core.archive_records import ArchiveFilter
from fleet_memory.core.text import counted
from fleet_memory.recall.history import History, Page
from fleet_memory.runtime import Runtime
from fleet_memory.transfer.plan import Progress
from fleet_memory.web.console.outcomes import Outcome, Redirect, Render
from fleet_memory.web.console.query_cache import CachedQuery
from fleet_memory.web.console.request import Request, Routes, record_of

routes = Routes()
TRANSCRIPTS = CachedQuery(
    lambda runtime: feature.history_of(runtime, ArchiveFilter(), 0), seconds=0
)
"""Run for its effect, which is to log the newest turns."""


@routes.page("/conversation")
def read(request: Request) -> Outcome:
    found = history_for(request, ArchiveFilter())
    conversation, before = found.find(request["id"]), request.number("before") or None
    if request["hit"] or request["from"]:
        position = request.number("hit" if request["hit"] else "from")
        page = found.near(conversation, position, feature.PAGE_CHARACTERS, bool(request["hit"]))
    else:
        page = found.read(conversation, before, feature.PAGE_CHARACTERS)
    values = {"page": page, "later": found.after(page), "projects": project_names(request.runtime)}
    values["has_a_timeline"] = has_a_timeline(request.runtime, conversation.id)
    return Render("conversation", values | {"memory": None, "elsewhere": None})


@routes.page("/memories/{id}/original")
def original(request: Request) -> Outcome:
    memory = record_of(request).memory
    found = feature.original_of(request.runtime, memory)
    page, elsewhere = (found, None) if isinstance(found, Page) else (None, found)
    later = history_for(request, ArchiveFilter()).after(page) if page else None
    values = {"page": page, "later": later, "projects": project_names(request.runtime)}
    return Render("conversation", values | {"memory": memory, "elsewhere": elsewhere})


@routes.page("/conversation/forget")
def ask_to_forget(request: Request) -> Outcome:
    conversation = history_for(request, ArchiveFilter()).find(request["id"])
    _, derived, saved = feature.preview_forgetting(request.runtime, conversation.id)
    values = {"conversation": conversation, "derived": derived, "saved": saved}
    return Render("forget_conversation", values)


@routes.action("/conversation/forget")
def forget(request: Request) -> Outcome:
    conversation = history_for(request, ArchiveFilter()).find(request["id"])
    is_erased = feature.erase_conversation(request.runtime, conversation.id, bool(request["saved"]))
    request.console.tasks.drop_results()
    done = "Erased. The agent's own transcript is untouched."
    return Redirect("/sessions", done if is_erased else "Erasing its last traces is pending.")


@routes.action("/conversations/older")
def older(request: Request) -> Outcome:
    def confirm(request: Request) -> Outcome:
        def work(runtime: Runtime, progress: Progress) -> Redirect:
            added, _ = feature.Backfill(runtime).run(bool(request["summarise"]), progress)
            return Redirect("/sessions", f"{counted(added, 'conversation')} came in.")

        return request.start("Reading transcripts", work)

    def look(runtime: Runtime, _: Progress) -> Render:
        found, has_model = feature.Backfill(runtime), bool(runtime.settings.model)
        values = {"files": found.files, "too_old": found.too_old, "has_model": has_model}
        return Render("older_conversations", values, 200, confirm)

    return request.start("Looking for transcripts", look)


def history_for(request: Request, where: ArchiveFilter) -> History:
    request.console.queries.refresh_if_stale(TRANSCRIPTS)
    return feature.history_of(request.runtime, where, wait=None)
