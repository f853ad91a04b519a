"""The page that answers a question with citations, or shows a prompt's context pack."""

from typing import Any

from fleet_memory.app.ask import Citation, ask
from fleet_memory.app.folders import Folders
from fleet_memory.app.projects import is_excluded_here
from fleet_memory.app.recall import pack_for_prompt
from fleet_memory.core.archive_records import ArchiveFilter
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.text import tokens_in
from fleet_memory.runtime import Runtime
from fleet_memory.transfer.plan import Progress
from fleet_memory.web.console.outcomes import Outcome, Render
from fleet_memory.web.console.pages.documents import passage_url
from fleet_memory.web.console.request import Request, Routes

routes = Routes()


@routes.page("/ask")
def form(request: Request) -> Outcome:
    folders = Folders(request.runtime)
    return Render("ask", _values(request, folders, "", folders.default))


@routes.action("/ask")
def answer(request: Request) -> Outcome:
    """Answer the question or show its pack. It is an action since it may call the model."""
    folders, question = Folders(request.runtime), request["question"].strip()
    if not question:
        raise InvalidInput("The question is empty.").at("question")
    values = _values(request, folders, question, request["folder"])

    def work(runtime: Runtime, _: Progress) -> Render:
        if request["do"] == "pack":
            pack = pack_for_prompt(runtime, question)
            about = {"tokens": tokens_in(pack.text), "is_excluded": is_excluded_here(runtime)}
            return Render("ask", values | {"pack": pack} | about)

        found = ask(runtime, question, ArchiveFilter(repository="" if runtime.cwd else "*"))
        return Render("ask", values | {"answer": found, "link": _link})

    return request.start("Looking for the answer", work, folders.path(request["folder"]))


def _values(request: Request, folders: Folders, question: str, folder: str) -> dict[str, Any]:
    asked = {"question": question, "folder": folder, "folders": folders.choices}
    return asked | {"settings": request.runtime.settings, "answer": None, "pack": None}


def _link(item: Citation) -> str:
    if item.kind == "memory":
        return f"/memories/{item.source}"
    return passage_url(item.kind, item.source, item.name, item.position)
