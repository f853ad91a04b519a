"""`learn`: reading the history, asking for the model, and deciding on what was found."""

import contextlib
import copy
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

from fleet_memory.app.consent import ModelOffer, checked_model, give_consent, is_agreed, offer_for
from fleet_memory.app.lifecycle import wake_worker_if_needed
from fleet_memory.capture import transcript_tail
from fleet_memory.core import clock
from fleet_memory.core.errors import Excluded, NotFound, Stopped
from fleet_memory.core.findings import LESSON, Finding, Stage, most_repeated_first
from fleet_memory.core.memory import Memory
from fleet_memory.core.records import Reporter
from fleet_memory.learn import contradictions, cues, findings
from fleet_memory.learn.history import HistoryReader, ProjectHistory, find_history, summary_of
from fleet_memory.learn.lessons import draw_lessons, lessons_due
from fleet_memory.learn.pipeline import BY_COMMAND, work_through
from fleet_memory.learn.rules import RuleFinder
from fleet_memory.platform.locks import locked
from fleet_memory.runtime import Runtime
from fleet_memory.store import meta


class Learned(NamedTuple):
    """What a run of `learn` did, and where its projects stand."""

    findings: list[Finding]
    """All that wait or are given, those of earlier runs too, the most repeated first."""
    run: int
    """The number by which it is undone; 0 for a dry run."""
    conversations: int
    """How many were read."""
    cues: int = 0
    """How many memories got cues."""
    tokens: int = 0
    problems: Sequence[str] = ()
    """Why a transcript was not read, or the model did not finish."""
    is_complete: bool = True
    offer: ModelOffer | None = None
    """What a model could still read, if the user agreed."""
    retired: Sequence[Finding] = ()
    """What this run took back, as its command works again or later words overruled it."""

    def to_json(self) -> dict[str, Any]:
        shown = {key: getattr(self, key) for key in ("run", "conversations", "cues", "tokens")}
        return (
            {"findings": [each.to_json() for each in self.findings]}
            | shown
            | {
                "problems": list(self.problems),
                "complete": self.is_complete,
                "retired": [each.name for each in self.retired],
                "offer": self.offer and self.offer.to_json(),
            }
        )


class Learning:
    """One run, in steps between which a door can ask. Use it in a `with` block.

    A `report` may raise `Stopped`. All that was done is kept, and the next run goes on from there.
    """

    def __init__(
        self, runtime: Runtime, everywhere: bool, dry_run: bool = False, model: str = ""
    ) -> None:
        """`model` is the one that the user has named, in place of the one that suggests itself."""
        self.model = model and checked_model(runtime, model, dry_run)
        self._stack, self._is_dry = contextlib.ExitStack(), dry_run
        self._here = None if everywhere else runtime.principal().checkout
        if runtime.store.projects.is_excluded(self._here):
            raise Excluded
        if dry_run:
            runtime = copy.copy(runtime)
            runtime.store = self._stack.enter_context(runtime.store.scratch_copy())
        self._runtime, self._store = runtime, runtime.store
        self._reader, self._run = HistoryReader(runtime), 0
        self._result = Learned([], 0, 0)
        self.histories: list[ProjectHistory] = find_history(runtime, self._here)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()
        if self._run and not self._is_dry:
            wake_worker_if_needed(self._runtime)

    @property
    def summary(self) -> str:
        """What there is to read, such as "412 conversations in 6 projects"; empty if nothing."""
        return summary_of(self.histories)

    @staticmethod
    def was_offered(runtime: Runtime) -> bool:
        return runtime.store.get(meta.HISTORY_OFFER) == "answered"

    def decline(self) -> None:
        self._store.put(meta.HISTORY_OFFER, "answered")

    def read(self, report: Reporter, found: Callable[[str, int], None] = lambda *_: None) -> None:
        """Read the history and draw lessons. `found` gets each project's name and new lessons."""
        store, done = self._store, 0
        total = sum(len(each.files) for each in self.histories)
        self.decline()
        self._run = store.findings.new_run()
        if self._here and self.model:  # the consent names it, even if it has no history yet
            store.projects.register_own(self._here)
        with self._locked("lessons"):
            findings.offer_again(store, self._projects(), self._run)
            for history in self.histories:
                try:
                    for file in history.files:
                        tick = partial(report, "Reading", done, total)
                        self._reader.read(file, tick)
                        report("Reading", done := done + 1, total)
                except Stopped:
                    self._result = self._result._replace(is_complete=False)
                    break
                finally:
                    found(history.name, self._draw_lessons())
            self._draw_lessons()
        if self._result.is_complete and not self._here:
            store.put(meta.HISTORY_READ, True)
        problems = transcript_tail.failures(self._runtime)
        self._result = self._result._replace(conversations=self._reader.count, problems=problems)

    def offer(self) -> ModelOffer | None:
        """Return what a model could read, if the user has yet to agree to that."""
        if not self._result.is_complete:
            return None
        projects = None if self._here is None else self._projects()
        if not self._is_dry and is_agreed(self._runtime, self.model, projects):
            return None
        return offer_for(self._runtime, self.model, self._finder(self._projects()), projects)

    def judge(
        self, report: Reporter, agreed: ModelOffer | None = None, gives: bool = False
    ) -> None:
        """Have the model find rules and write cues, as far as the user has agreed, now or before.

        With `gives`, first findings are treated as later ones are: said twice, they are given.
        """
        runtime, result = self._runtime, self._result
        if self._is_dry or not result.is_complete or not (agreed or self._store.findings.consent()):
            return
        # Taken before the consent, or the worker would begin with its small budget.
        with self._locked("rules"), self._locked("contradictions"), self._locked("cues"):
            if agreed:
                give_consent(runtime, agreed)
            consent, projects = self._store.findings.consent(), self._projects()
            covered = [each for each in projects if consent and consent.covers(each)]
            finder = self._finder(covered, gives, partial(report, "Finding rules"))
            scopes = None if self._here is None else cues.scopes_of(self._store, covered)
            writing = partial(cues.requests, self._store, scopes, partial(report, "Writing cues"))
            began = clock.now()
            for gather in (
                (finder.requests, partial(contradictions.requests, self._store), writing)
                if covered
                else ()
            ):
                outcome = work_through(runtime, BY_COMMAND, gather, is_asked=True)
                result = result._replace(tokens=result.tokens + outcome.tokens)
                result = result._replace(cues=outcome.made if gather is writing else 0)
                if outcome.stopped:
                    problems = [*result.problems, *filter(None, [str(outcome.stopped)])]
                    result = result._replace(problems=problems, is_complete=False)
                    break
            self._store.model_runs.join(BY_COMMAND, began)
        self._result = result

    def result(self) -> Learned:
        store = self._store
        found = findings_in(self._runtime, None if self._here is None else self._projects())
        retired = [f for f in store.findings.of_run(self._run) if f.stage is Stage.RETIRED]
        store.findings.mark_told(each for each in (*found, *retired) if each.is_untold)
        run = 0 if self._is_dry else self._run
        shown = [
            each._replace(run=0) if self._is_dry and each.run == self._run else each
            for each in found
        ]
        return self._result._replace(findings=shown, run=run, offer=self.offer(), retired=retired)

    def _projects(self) -> list[str]:
        projects = self._store.projects
        if self._here:
            return projects.own(self._here)
        return [each.id for each in projects.all() if not each.excluded]

    def _finder(
        self,
        projects: Sequence[str],
        gives: bool = False,
        progress: Callable[[int, int], None] = lambda *_: None,
    ) -> RuleFinder:
        return RuleFinder(
            self._runtime, projects, self._run, True, self._reader.unlogged, gives, progress
        )

    def _draw_lessons(self) -> int:
        changed = lessons_due(self._store)
        due = [each for each in self._projects() if each in changed]
        is_wanted = self._runtime.settings.lessons
        return draw_lessons(self._store, due, self._run, not self._is_dry) if is_wanted else 0

    @contextlib.contextmanager
    def _locked(self, job: str) -> Iterator[None]:
        lock = locked(self._runtime.home.lock(f"job-{job}"), -1)
        with contextlib.nullcontext() if self._is_dry else lock:
            yield


def history_to_offer(runtime: Runtime) -> str:
    """Return how much history there is, until all of it has been read once; else ""."""
    histories = [] if runtime.store.get(meta.HISTORY_READ) else find_history(runtime, None)
    hooked = {each.id for each in runtime.store.sessions.with_transcripts(-1)}
    # A session that runs has unread turns too, but the worker reads those.
    return summary_of(
        [
            h
            for h in histories
            if any(f.id not in hooked and not f.transcript.parent for f in h.files)
        ]
    )


def findings_in(runtime: Runtime, projects: Sequence[str] | None) -> list[Finding]:
    """Return the findings that wait or are given, the most repeated first. None is all projects."""
    found = runtime.store.findings.at_stage(Stage.WAITING, Stage.GIVEN, Stage.ACCEPTED)
    found += findings.from_elsewhere(runtime.store)
    here = (each for each in found if projects is None or each.project in ("", *projects))
    return sorted(findings.standing(runtime.store, here), key=most_repeated_first)


def needs_the_user(finding: Finding) -> bool:
    """Return whether it waits, or is a rule that is given as inferred."""
    is_inferred = finding.stage is Stage.GIVEN and finding.kind != LESSON
    return is_inferred or finding.stage is Stage.WAITING


def accept_finding(runtime: Runtime, seen: Finding) -> Memory:
    runtime.require_the_user("accepts a finding")
    return findings.accept(runtime.store, seen)


def reject_finding(runtime: Runtime, seen: Finding) -> None:
    findings.reject(runtime.store, seen)


def last_run(runtime: Runtime) -> int:
    """Return the latest run that has left something to undo, or 0."""
    found = [*findings_in(runtime, None), *runtime.store.findings.at_stage(Stage.RETIRED)]
    return max((each.run for each in found), default=0)


def undo_learning(runtime: Runtime, run: int | None = None) -> tuple[int, list[Finding]]:
    """Undo a run, by default the latest that has left something. Return it with its findings."""
    store = runtime.store
    run = run or last_run(runtime)
    if not (run and (undone := findings.undo(store, run))):
        raise NotFound(f"{f'Run {run}' if run else '`learn`'} has left nothing to undo.")
    wake_worker_if_needed(runtime)
    return run, undone
