"""A console request, and the state that all requests share."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from starlette.datastructures import QueryParams

from fleet_memory.adapters.manager import Plugins
from fleet_memory.app.browse import change_stamps, memories_beside, record_by_id
from fleet_memory.app.lifecycle import adopt_hand_edits, follow_up
from fleet_memory.app.memories import Memories
from fleet_memory.core.errors import NotFound
from fleet_memory.core.paging import PAGE, Paged, paged
from fleet_memory.core.records import Record, State
from fleet_memory.platform.log import error_for_user
from fleet_memory.runtime import OWNER, Runtime
from fleet_memory.transfer.plan import Progress
from fleet_memory.web.console.outcomes import Flash, Outcome, Posted, Redirect, Refused, Render
from fleet_memory.web.console.query_cache import CachedQuery, CachedResult, QueryCache
from fleet_memory.web.console.tasks import Tasks
from fleet_memory.web.security import OwnerSession
from fleet_memory.web.site import Site

T = TypeVar("T")
Work = Callable[[Runtime, Progress], Render | Redirect]
_LARGEST_NUMBER = 2**48


class Console:
    def __init__(self, site: Site, is_on_demand: bool = False) -> None:
        self.site = site
        self.is_on_demand = is_on_demand
        self.plugins = Plugins()
        self.queries = QueryCache(self.runtime)
        self.tasks = Tasks()
        self.notices: dict[OwnerSession, Flash] = {}
        self.listings: dict[tuple[OwnerSession, str], str] = {}

    def runtime(self, folder: Path | None = None) -> Runtime:
        return Runtime(self.site.home, self.site.env, OWNER, folder, self.plugins, by_the_user=True)


@dataclass
class Request:
    console: Console
    runtime: Runtime
    session: OwnerSession
    path: str
    given: QueryParams
    """The query parameters of a page, or the form fields of an action."""
    parts: Mapping[str, str] = field(default_factory=dict)
    """The path parameters."""
    is_a_refresh: bool = False
    """Whether the page's script made the request, so that nobody need have seen the response."""

    def __getitem__(self, name: str) -> str:
        return self.parts.get(name) or self.given.get(name, "").replace("\r\n", "\n")

    def number(self, name: str, default: int = 0) -> int:
        text = self[name]
        is_a_number = text.isascii() and text.isdecimal()
        return min(int(text[:20]), _LARGEST_NUMBER) if is_a_number else default

    def paged(self, items: Sequence[T], name: str = "page", size: int = PAGE) -> Paged[T]:
        """Return the page of `items` whose number is in the parameter `name`."""
        return paged(items, self.number(name, 1), size)

    def changed(self, names: Iterable[str]) -> dict[str, str]:
        """Return the fields that differ from what the form showed, so others' changes are kept."""
        shown = (name for name in names if f"was.{name}" in self.given)
        return {name: self[name].strip() for name in shown if self[name] != self[f"was.{name}"]}

    @cached_property
    def stamps(self) -> tuple[str, str]:
        return change_stamps(self.runtime)

    def cached(self, cached: CachedQuery[T], waits: bool = True) -> CachedResult[T]:
        return self.console.queries.latest(cached, self.stamps[0], waits)

    def lines(self, name: str) -> list[str]:
        return list(dict.fromkeys(filter(None, map(str.strip, self[name].split("\n")))))

    def note_listing(self, path: str) -> None:
        """Remember how a list is narrowed and paged, so that the way back leads there."""
        query = f"?{self.given}" if self.given else ""
        self.console.listings[self.session, path] = path + query

    def listing(self, path: str) -> str:
        return self.console.listings.get((self.session, path), path)

    @property
    def origin(self) -> str:
        """The address of the timeline's step from which the owner came, or ""."""
        return self["from"] if self["from"].startswith("/session?") else ""

    @property
    def came_from(self) -> str:
        """The address of the page that the form was on, as far as it is safe in a link."""
        return self["back"] if re.match(r"/\w", self["back"]) else "/"

    def back(self, notice: Flash | str = "") -> Redirect:
        """Return a redirect to the page that the form was on."""
        return Redirect(self["back"], notice)

    def start(self, title: str, work: Work, folder: Path | None = None) -> Outcome:
        """Run slow work as a background task, which goes on if the page is closed.

        Return its redirect or error if that comes at once; otherwise redirect to the task's page.
        """
        console, posted = self.console, Posted(self.path, self.given)

        def run(progress: Progress) -> Outcome:
            try:
                with console.runtime(folder) as runtime:
                    adopt_hand_edits(runtime)
                    outcome = work(runtime, progress)
                    follow_up(runtime)
                return outcome
            except Exception as error:  # whatever it is, the page that waits must be told
                return Refused(error_for_user(console.site.home, "console", error), posted)
            finally:
                console.queries.expire()

        task = console.tasks.start(title, run)
        is_told_at_once = isinstance(task.outcome, Redirect | Refused)
        return task.outcome if task.outcome and is_told_at_once else Redirect(f"/tasks/{task.id}")


Handler = Callable[[Request], Outcome]


class Routes:
    """A module's routes: pages (GET), which change nothing, and actions (POST)."""

    def __init__(self) -> None:
        self.pages: dict[str, Handler] = {}
        self.actions: dict[str, Handler] = {}

    def page(self, path: str) -> Callable[[Handler], Handler]:
        return lambda handler: self.pages.setdefault(path, handler)

    def action(self, path: str) -> Callable[[Handler], Handler]:
        return lambda handler: self.actions.setdefault(path, handler)


def record_of(request: Request) -> Record:
    """Return the record that the URL names, up to date with its file, or raise `NotFound`."""
    record = record_by_id(request.runtime, request["id"])
    if record is None or record.state is State.PURGED:
        raise NotFound("There is no such memory. It may have been erased.")
    return record


def memories_in_scope_of(request: Request) -> Memories:
    """Return `Memories` that resolve names, such as a link's, from the URL's memory's scope."""
    return memories_beside(request.runtime, record_of(request).memory)
