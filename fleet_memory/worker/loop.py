"""The worker's main loop: take the home's lock, work while needed, then exit."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import time
from collections.abc import Mapping, Sequence

from fleet_memory.adapters.manager import Plugins
from fleet_memory.core.failures import FAILURES
from fleet_memory.platform.files import inode_of
from fleet_memory.platform.home import Home
from fleet_memory.platform.installation import was_replaced
from fleet_memory.platform.log import log
from fleet_memory.platform.worker import (
    HANDED_LOCK,
    detach,
    sessions_are_open,
    take_worker_lock,
    wake_worker,
)
from fleet_memory.runtime import Runtime
from fleet_memory.store.principal import OWNER
from fleet_memory.store.reconcile import reconcile
from fleet_memory.sync.schedule import due_remotes
from fleet_memory.worker.hook_service import HookAnswerer, serving_hooks
from fleet_memory.worker.jobs import (
    QUICK,
    SLOW,
    SYNC,
    Job,
    has_outstanding_switch_work,
    is_due,
    report_failure,
    run_due_jobs,
    run_job,
)
from fleet_memory.worker.semantic_service import SemanticService
from fleet_memory.worker.watcher import Watcher

_LOOK_EVERY = 1.0
_REST_PER_SECOND = 50
"""Seconds of rest per second spent polling for work, since a poll checks every transcript."""
LINGER = 3.0
"""Seconds without a session or job before the worker exits; an MCP server may be about to start."""
_NEW_CLONES = 30.0
"""Seconds for which the list of working copies is cached."""
_NEXT_SEARCH = 10.0
"""Seconds for which a search keeps the worker alive, since another one often follows."""
_FAILED_TURNS = 3
"""Consecutive failed loop iterations after which the worker exits; the next one starts afresh."""


class Lane:
    def __init__(self, runtime: Runtime, jobs: Sequence[Job]) -> None:
        self._runtime = runtime
        self._jobs = jobs
        self._thread: threading.Thread | None = None
        self._next_look = 0.0

    @property
    def is_busy(self) -> bool:
        return bool(self._thread and self._thread.is_alive())

    def start_if_due(self, hurry: bool = False) -> None:
        if self.is_busy or not (hurry or time.monotonic() > self._next_look):
            return
        working = time.thread_time()
        due = [job for job in self._jobs if is_due(self._runtime, job)]
        rest = max((time.thread_time() - working) * _REST_PER_SECOND, _LOOK_EVERY)
        self._next_look = time.monotonic() + (_LOOK_EVERY if due else rest)
        if due:
            self._thread = threading.Thread(target=self._run, args=(due,), daemon=True)
            self._thread.start()

    def _run(self, jobs: Sequence[Job]) -> None:
        outer = self._runtime
        try:
            with Runtime(
                outer.home, outer.env, OWNER, None, outer.plugins, create=False
            ) as runtime:
                reconcile(runtime.store)
                for job in jobs:
                    run_job(runtime, job)
        except FAILURES as error:
            report_failure(outer.home, error)


def run_worker(
    home: Home, env: Mapping[str, str], has_lock: bool, answer_hook: HookAnswerer = lambda *_: None
) -> None:
    sys.setswitchinterval(0.0005)  # a hook's question must not queue behind an import
    if not home.state.exists():
        return None
    if has_lock:
        detach()
    lock = HANDED_LOCK if has_lock else take_worker_lock(home)
    while lock is not None:
        os.set_inheritable(lock, False)
        try:
            os.write(lock, str(os.getpid()).encode())
            with Runtime(home, env, OWNER, None, Plugins(), create=False) as runtime:
                _serve(runtime, answer_hook)
        finally:
            os.ftruncate(lock, 0)
            os.close(lock)
        if was_replaced():
            return wake_worker(home, env)
        # Whoever asked for work just before the lock was dropped took us for still running.
        with Runtime(home, env, OWNER, None, Plugins(), create=False) as runtime:
            lock = (
                take_worker_lock(home)
                if has_outstanding_switch_work(runtime) or due_remotes(runtime.store)
                else None
            )
    return None


def _serve(runtime: Runtime, answer_hook: HookAnswerer) -> None:
    home, store_inode = runtime.home, inode_of(runtime.home.state)
    needed_at = searched_at = time.monotonic()
    failed_turns = 0
    log(home, "worker started")
    reconcile(runtime.store)
    runtime.store.usage.drop_old()
    lanes = [Lane(runtime, jobs) for jobs in (QUICK, SLOW, SYNC)]
    with (
        contextlib.closing(Watcher(runtime)) as watcher,
        contextlib.closing(SemanticService(home, runtime.env)) as semantic,
        serving_hooks(
            home, answer_hook, lambda: semantic.is_busy or any(lane.is_busy for lane in lanes)
        ),
    ):
        while failed_turns < _FAILED_TURNS and inode_of(home.state) == store_inode:
            if was_replaced() and not any(lane.is_busy for lane in lanes):
                return
            try:
                idle_for = time.monotonic() - needed_at
                for lane in lanes:
                    lane.start_if_due(hurry=idle_for > LINGER / 2)
                in_use = (
                    semantic.is_busy or time.monotonic() - semantic.last_question < _NEXT_SEARCH
                )
                in_use |= any(lane.is_busy for lane in lanes)
                needed = in_use or has_outstanding_switch_work(runtime) or sessions_are_open(home)
                if time.monotonic() - searched_at > _NEW_CLONES or has_outstanding_switch_work(
                    runtime
                ):
                    runtime.forget_working_copies()
                    searched_at = time.monotonic()
                run_due_jobs(runtime)
                failed_turns = 0
                if needed:
                    needed_at = time.monotonic()
                elif idle_for >= LINGER:  # the clock alone would take a slow turn for idleness
                    return
                watcher.wait_and_react()
            except FAILURES as error:
                report_failure(home, error)
                failed_turns += 1
                time.sleep(1)
