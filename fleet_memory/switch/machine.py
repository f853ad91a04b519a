"""The switch: the wish is recorded first, and whichever process comes along does the work."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import asdict, fields

from fleet_memory.core import clock
from fleet_memory.core.errors import ConfigUnusable, FleetMemoryError, describe
from fleet_memory.core.locks import holding
from fleet_memory.host.wiring import write_launcher
from fleet_memory.runtime import Runtime
from fleet_memory.store.reconcile import reconcile
from fleet_memory.store.switch_state import Wish, read_wish, write_wish
from fleet_memory.switch.agent_link import AgentLink, link_of
from fleet_memory.switch.preview import imports_at_on, links_to_switch_on, states_to_switch_off
from fleet_memory.switch.profiles import ProfileState, ProfileStates
from fleet_memory.transfer.export_plan import ExportOptions
from fleet_memory.transfer.plan import Plan, Progress

RETRY_DELAYS = (30, 60, 120, 300, 600)
_FAILURES = (FleetMemoryError, OSError, sqlite3.Error)

Reporter = Callable[[str, int, int], None]
"""Told what is being done, the items done and their total."""


class _Overtaken(Exception):
    """The user has asked for something else meanwhile."""


class Switch:
    def __init__(self, runtime: Runtime, report: Reporter | None = None) -> None:
        self._runtime = runtime
        self._db = runtime.store.db
        self._states = ProfileStates(self._db)
        self._report = report
        self.transfers: dict[str, Plan] = {}
        """What this process carried over, by profile."""

    def ask_on(self, names: Sequence[str] = ()) -> None:
        links, _ = links_to_switch_on(self._runtime, names)
        write_launcher(self._runtime.home)
        with self._db.transaction():
            still_off = set(read_wish(self._db).except_agents) - set(names) if names else set()
            write_wish(self._db, Wish(True, tuple(sorted(still_off))))
            for link in links:
                self._states.request(ProfileState(link.agent.name, link.profile), True, {})

    def ask_off(self, names: Sequence[str], options: ExportOptions, force: bool = False) -> None:
        with self._db.transaction():
            leaving = states_to_switch_off(self._runtime, names)
            for state in leaving:
                self._states.request(state, False, asdict(options) | {"force": force})
            wish = read_wish(self._db)
            stays_on = any(state.wanted_on for state in self._states.all()) or not leaving
            if names and wish.on and stays_on:
                write_wish(self._db, Wish(True, tuple(sorted({*wish.except_agents, *names}))))
            else:
                write_wish(self._db, Wish())

    def ask_retry(self) -> None:
        with self._db.transaction():
            for state in self._states.all():
                if state.blocked:
                    self._states.request(state, state.wanted_on, state.options)
                elif state.retry_at:
                    self._states.update(state, retry_at=0.0)

    def due(self) -> list[ProfileState]:
        waiting = (state for state in self._states.all() if state.is_pending or state.owed)
        return [state for state in waiting if state.retry_at <= clock.now()]

    def carry_on(self, patience: float = -1) -> None:
        """Do all the work that is due. One profile's failure stops no other."""
        if not self.due():
            return
        with holding(self._runtime.home.lock("switch"), patience):
            while due := self.due():
                reconcile(self._runtime.store)
                self._advance(due[0])

    def _advance(self, state: ProfileState) -> None:
        link = link_of(self._runtime, state)
        try:
            if state.wanted_on:
                self._turn_on(link, state)
            else:
                self._turn_off(link, state)
        except _Overtaken:
            return
        except ConfigUnusable as error:
            self._states.update(state, done=state.asked, blocked=str(error), error="", owed=False)
        except _FAILURES as error:
            self._back_off(state, error)

    def _turn_on(self, link: AgentLink, state: ProfileState) -> None:
        link.preview_edits()  # one unusable file, and none is touched
        if imports_at_on(link, state):
            self._note(state, "import", link.importer().apply(self._progress(link, state)))
        self._check_still_wanted(state)
        for edit in link.edits:
            link.config.apply(edit)
        if link.user_file:
            link.user_file.take_back()
        self._settle(state, on_since=state.on_since or clock.now())

    def _turn_off(self, link: AgentLink, state: ProfileState) -> None:
        names = (option.name for option in fields(ExportOptions))
        options = ExportOptions(**{name: state.options.get(name, False) for name in names})
        try:
            if link.agent.writes_back:
                plan = link.write_back(options, self._progress(link, state))
                self._note(state, "write-back", plan)
        except _FAILURES:
            if state.options.get("force") and state.is_pending:
                link.config.undo()
                self._states.update(state, done=state.asked, on_since=None, blocked="", owed=True)
            raise
        self._check_still_wanted(state)
        link.config.undo()
        self._settle(state, on_since=None)

    def _settle(self, state: ProfileState, on_since: float | None) -> None:
        cleared = {"blocked": "", "error": "", "attempts": 0, "retry_at": 0.0, "owed": False}
        self._states.update(state, done=state.asked, on_since=on_since, **cleared)

    def _back_off(self, state: ProfileState, error: Exception) -> None:
        delay = RETRY_DELAYS[min(state.attempts, len(RETRY_DELAYS) - 1)]
        with self._db.transaction():
            if self._states.current(state).asked == state.asked:
                self._states.update(
                    state,
                    error=describe(error),
                    attempts=state.attempts + 1,
                    retry_at=clock.now() + delay,
                )

    def _note(self, state: ProfileState, work: str, plan: Plan) -> None:
        self.transfers[state.owner] = plan
        if plan.items:
            result = {"work": work, "at": clock.iso(clock.now()), "counts": dict(plan.counts())}
            self._states.update(state, last_result=result)

    def _progress(self, link: AgentLink, state: ProfileState) -> Progress:
        work = "Importing from" if state.wanted_on else "Writing back to"

        def progress(done: int, total: int) -> None:
            if self._report:
                self._report(f"{work} {link.agent.title}", done, total)
            self._check_still_wanted(state)

        return progress

    def _check_still_wanted(self, state: ProfileState) -> None:
        if self._states.current(state).wanted_on != state.wanted_on:
            raise _Overtaken
