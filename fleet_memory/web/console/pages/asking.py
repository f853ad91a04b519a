"""A question with its cited answer, and the pack that a prompt would be given."""

from __future__ import annotations

from typing import Any

from fleet_memory.answers.asking import Item, ask
from fleet_memory.conversations.following import freshen
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.text import tokens_in
from fleet_memory.recall.pack import PackLimits, pack_for
from fleet_memory.recall.passages import Where
from fleet_memory.recall.search import AT_LEISURE
from fleet_memory.runtime import Runtime
from fleet_memory.store.switch_state import saved_settings
from fleet_memory.transfer.plan import Progress
from fleet_memory.web.console.outcomes import Outcome, Show
from fleet_memory.web.console.pages.documents import passage_url
from fleet_memory.web.console.places import Folders
from fleet_memory.web.console.visit import Routes, Visit

routes = Routes()


@routes.page("/ask")
def form(visit: Visit) -> Outcome:
    folders = Folders(visit.runtime)
    return Show("ask", _values(visit, folders, "", folders.default))


@routes.action("/ask")
def answer(visit: Visit) -> Outcome:
    """An action, since it may call the model."""
    folders, question = Folders(visit.runtime), visit["question"].strip()
    if not question:
        raise InvalidInput("The question is empty.")
    values = _values(visit, folders, question, visit["folder"])

    def work(runtime: Runtime, _: Progress) -> Show:
        if visit["do"] == "pack":
            limits = PackLimits.of(saved_settings(runtime.store.db), None)
            env = runtime.machine.env
            pack = pack_for(runtime.store, runtime.owner(), env, question, limits, AT_LEISURE)
            return Show("ask", values | {"pack": pack, "tokens": tokens_in(pack.text)})
        freshen(runtime)
        found = ask(runtime, question, Where(repository="" if runtime.cwd else "*"))
        return Show("ask", values | {"answer": found, "link": _link})

    return visit.start("Looking for the answer", work, folders.path(visit["folder"]))


def _values(visit: Visit, folders: Folders, question: str, folder: str) -> dict[str, Any]:
    asked = {"question": question, "folder": folder, "folders": folders.choices}
    return asked | {"settings": visit.runtime.settings, "answer": None, "pack": None}


def _link(item: Item) -> str:
    if item.kind == "memory":
        return f"/memories/{item.source}"
    return passage_url(item.kind, item.source, item.name, item.position)
