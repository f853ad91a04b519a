"""The worker's jobs. What is due is derived from stored state, so none is lost or queued twice."""

import contextlib
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from fleet_memory.capture import settling, transcript_tail
from fleet_memory.capture.erasure import expire_conversations, expired_conversations
from fleet_memory.core import clock
from fleet_memory.core.archive_records import DocumentSource
from fleet_memory.core.errors import FAILURES, FleetMemoryError, PartlyFailed, describe
from fleet_memory.core.redaction import redact
from fleet_memory.core.text import counted
from fleet_memory.learn import beliefs, contradictions, cues, summaries
from fleet_memory.learn.lessons import draw_lessons, lessons_due
from fleet_memory.learn.pipeline import IN_THE_BACKGROUND, Gather, has_tokens_left, work_through
from fleet_memory.learn.rules import RuleFinder, projects_due
from fleet_memory.platform.home import Home
from fleet_memory.platform.locks import LockBusy, locked
from fleet_memory.platform.log import log, log_error
from fleet_memory.platform.worker import wake_worker, worker_is_running
from fleet_memory.recall.embedding_status import waiting_to_be_embedded
from fleet_memory.recall.model_state import forget_failure
from fleet_memory.runtime import Runtime
from fleet_memory.store import meta
from fleet_memory.store.store import Store
from fleet_memory.switch.machine import Switch
from fleet_memory.sync.conflicts import model_eligible_conflicts, resolve_by_model
from fleet_memory.sync.engine import sync_remotes
from fleet_memory.sync.schedule import due_remotes
from fleet_memory.worker.ordered_erasure import obey_erase_orders
from fleet_memory.worker.purge import finish_purges
from fleet_memory.worker.upkeep import back_up_databases, do_upkeep, due_for_a_backup, upkeep_is_due

_AFTER_A_FAILURE = 10 * clock.MINUTE
"""How long a job waits after a run that failed or used up its budget."""
_POLL = 0.2
_MEMORIES = ("memory", "memories")


class Job(NamedTuple):
    name: str
    queued: Callable[[Runtime, bool], int]
    """Returns how many items are due; given True, also those that await a better moment."""
    run: Callable[[Runtime, bool], str]
    """Runs the job, and returns the outcome in a few words."""
    uses_the_model: bool = False
    rests: bool = True
    """Whether a partial failure pauses the whole job. If not, each item backs off by itself."""


class JobResult(NamedTuple):
    at: float
    outcome: str
    failed: bool
    model: str
    has_crashed: bool = False
    """Whether the job failed as a whole, rather than for some of its items."""

    @property
    def line(self) -> str:
        return f"failed. {self.outcome}" if self.failed else self.outcome


def recent_work(runtime: Runtime) -> dict[str, JobResult]:
    return {name: JobResult(*saved) for name, saved in runtime.store.get(meta.RECENT_WORK).items()}


def is_due(runtime: Runtime, job: Job) -> bool:
    last, model = recent_work(runtime).get(job.name), runtime.store.settings().model
    must_rest = last and last.failed and last.model == model and (job.rests or last.has_crashed)
    if last and must_rest and clock.is_recent(last.at, _AFTER_A_FAILURE):
        return False
    if job.uses_the_model and model:
        is_spent = job.name in IN_THE_BACKGROUND and not has_tokens_left(runtime.store)
        if is_spent or runtime.store.model_runs.is_paused(model):
            return False
    try:
        return bool(job.queued(runtime, False))
    except FAILURES:
        return True  # running it will record why it fails


def run_job(runtime: Runtime, job: Job, at_once: bool = False) -> JobResult:
    store, has_crashed = runtime.store, False
    with locked(runtime.home.lock(f"job-{job.name}"), -1):
        try:
            outcome, failed = job.run(runtime, at_once), False
        except Exception as error:  # whatever it is, the job must rest and `status` must tell
            log_error(runtime.home, f"job {job.name}", error)
            outcome, failed = redact(describe(error)), True
            has_crashed = not isinstance(error, PartlyFailed)
        done = JobResult(clock.now(), outcome, failed, runtime.settings.model, has_crashed)
        log(runtime.home, f"job {job.name} {'failed' if failed else 'done'}")
        with store.transaction():
            store.put(meta.RECENT_WORK, store.get(meta.RECENT_WORK) | {job.name: done})
    return done


def _unread(runtime: Runtime, _: bool) -> int:
    is_outdated = transcript_tail.logging_is_outdated(runtime)
    waiting = 1 if is_outdated else len(transcript_tail.unread(runtime))
    return waiting + len(expired_conversations(runtime.store))


def _read_transcripts(runtime: Runtime, _: bool) -> str:
    count = transcript_tail.catch_up(runtime, -1)
    expire_conversations(runtime.store)
    return _unless_failed(f"{counted(count, 'transcript')} read", transcript_tail.failures(runtime))


def _captures_due(runtime: Runtime, _: bool) -> int:
    store = runtime.store
    abandoned = sum(settling.is_abandoned(store, c) for c in store.captures.pending().values())
    return abandoned + len(settling.expired_suggestions(store))


def _settle_captures(runtime: Runtime, _: bool) -> str:
    store = runtime.store
    settling.expire_suggestions(store)
    settling.settle(store, runtime.env, partial(settling.is_abandoned, store), False, float("inf"))
    return "settled"


def _draw_lessons(runtime: Runtime, _: bool) -> str:
    store = runtime.store
    return counted(draw_lessons(store, lessons_due(store), store.findings.new_run()), "lesson")


def _model_job(
    name: str,
    queued: Callable[[Store, bool], int],
    gather: Callable[[Runtime, bool], Gather],
    *noun: str,
) -> Job:
    """Return a job of the model's pipeline. `noun` is what it makes, and the plural."""

    def run(runtime: Runtime, at_once: bool) -> str:
        outcome = work_through(runtime, name, gather(runtime, at_once), at_once)
        if outcome.stopped:
            raise outcome.stopped
        return f"{counted(outcome.answered, 'request')}, {counted(outcome.made, *noun)}"

    return Job(name, lambda runtime, at_once: queued(runtime.store, at_once), run, True)


def _rule_requests(runtime: Runtime, at_once: bool) -> Gather:
    projects, run = projects_due(runtime.store, at_once), runtime.store.findings.new_run()
    return RuleFinder(runtime, projects, run, at_once).requests


def _sources_due(runtime: Runtime) -> list[DocumentSource]:
    if not runtime.home.archive.exists():
        return []
    return [source for source in runtime.store.archive().documents.sources() if source.is_due]


def _sync_sources(runtime: Runtime, _: bool) -> str:
    from fleet_memory.documents.refresh import sync_source  # httpx is slow to import

    due, failures = _sources_due(runtime), []
    for source in due:
        try:
            sync_source(runtime, source)
        except FleetMemoryError as error:
            failures.append(f"{source.name}: {error}")
    return _unless_failed(counted(len(due) - len(failures), "source"), failures)


def _sync(runtime: Runtime, at_once: bool) -> str:
    store = runtime.store
    due = (remote.id for remote in (store.remotes.all() if at_once else due_remotes(store)))
    obey_erase_orders(runtime, by_remote := sync_remotes(runtime, due))
    results = by_remote.values()
    sent, received = sum(each.sent for each in results), sum(each.received for each in results)
    failures = [each.error for each in runtime.store.remotes.all() if each.error]
    return _unless_failed(f"{sent:,} sent, {received:,} received", failures)


def _resolve_conflicts(runtime: Runtime, _: bool) -> str:
    resolved, failures = resolve_by_model(runtime)
    return _unless_failed(f"{resolved} resolved", failures)


def _unless_failed(outcome: str, failures: Sequence[str]) -> str:
    if failures:
        more = f" And {len(failures) - 1} more." if failures[1:] else ""
        raise PartlyFailed(f"{failures[0].rstrip('.')}.{more} Otherwise: {outcome}")
    return outcome


def _conflicts_due(runtime: Runtime, _: bool) -> int:
    is_untried = any(not each.model_tried for each in runtime.store.sync.arrivals())
    has_model = runtime.store.settings().model
    return len(model_eligible_conflicts(runtime.store)) if is_untried and has_model else 0


SYNC = (Job("sync", lambda runtime, now: len(due_remotes(runtime.store, now)), _sync, rests=False),)
"""Jobs in a thread of their own, so that a remote that hangs keeps nothing else waiting."""
QUICK = (
    Job("conversations", _unread, _read_transcripts, rests=False),
    Job("captures", _captures_due, _settle_captures),
)
"""Jobs in a thread of their own, so that they never wait behind the slow ones."""
BACKUPS = Job("backups", lambda runtime, _: len(due_for_a_backup(runtime)), back_up_databases)
SLOW = (
    Job("documents", lambda runtime, _: len(_sources_due(runtime)), _sync_sources, rests=False),
    Job("lessons", lambda runtime, _: len(lessons_due(runtime.store)), _draw_lessons),
    _model_job(
        "rules", lambda store, now: len(projects_due(store, now)), _rule_requests, "finding"
    ),
    _model_job(
        "contradictions",
        lambda store, _: contradictions.is_due(store),
        lambda runtime, _: partial(contradictions.requests, runtime.store),
        *_MEMORIES,
    ),
    _model_job(
        "summaries",
        lambda store, now: len(summaries.waiting_for_a_summary(store, now)),
        lambda runtime, now: partial(summaries.requests, runtime.store, now),
        *_MEMORIES,
    ),
    _model_job(
        "beliefs",
        beliefs.beliefs_are_due,
        lambda runtime, _: partial(beliefs.requests, runtime.store),
        "belief",
    ),
    Job("conflicts", _conflicts_due, _resolve_conflicts, uses_the_model=True, rests=False),
    _model_job(
        "cues",
        lambda store, _: cues.cues_due(store),
        lambda runtime, _: partial(cues.requests, runtime.store, None, lambda *_: None),
        *_MEMORIES,
    ),
    Job("upkeep", upkeep_is_due, do_upkeep, rests=False),
    BACKUPS,
)
LANES = (QUICK, SLOW, SYNC)
JOBS = (*QUICK, *SLOW, *SYNC)


def _work_is_due(runtime: Runtime) -> bool:
    embedding = waiting_to_be_embedded(runtime.store, runtime.env)
    return bool(Switch(runtime).due() or embedding) or any(is_due(runtime, job) for job in JOBS)


def run_due_jobs(runtime: Runtime) -> None:
    with contextlib.suppress(LockBusy):  # a command is doing it
        Switch(runtime).run_pending(timeout=0)
    finish_purges(runtime.store)
    runtime.store.sessions.end_dead_sessions()
    runtime.store.index.catch_up()


def report_failure(home: Home, error: Exception) -> None:
    log_error(home, "worker", error)
    print(f"fleet-memory worker: {describe(error)}", file=sys.stderr)


def wait_for_worker(runtime: Runtime) -> None:
    """Block until no job is due and every memory is embedded, starting the worker if need be."""
    forget_failure(runtime.store)
    starts = 0
    while _work_is_due(runtime):
        if not worker_is_running(runtime.home):
            if starts == 3:
                message = "The worker keeps stopping. `fleet-memory worker run` shows why."
                raise FleetMemoryError(message)
            starts += 1
            wake_worker(runtime.home, runtime.env)
        time.sleep(_POLL)
