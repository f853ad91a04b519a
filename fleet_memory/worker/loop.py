"""The worker's main loop: take the home's lock, work while needed, then exit."""

import contextlib
import marshal
import os
import socket
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import BinaryIO

from fleet_memory.adapters.manager import Plugins
from fleet_memory.core.errors import FAILURES
from fleet_memory.platform.files import inode_of
from fleet_memory.platform.home import Home
from fleet_memory.platform.hook_io import ANSWERED, READY, SOCKET_NAME
from fleet_memory.platform.log import log
from fleet_memory.platform.processes import handed_lock, was_replaced
from fleet_memory.platform.sockets import Connection
from fleet_memory.platform.worker import (
    sessions_are_open,
    take_worker_lock,
    wake_worker,
)
from fleet_memory.runtime import Runtime
from fleet_memory.store.principal import OWNER
from fleet_memory.store.reconcile import reconcile
from fleet_memory.switch.machine import Switch
from fleet_memory.sync.schedule import due_remotes
from fleet_memory.worker.jobs import LANES, Job, is_due, report_failure, run_due_jobs, run_job
from fleet_memory.worker.semantic_service import SemanticService
from fleet_memory.worker.socket_server import serving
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
_HOOK_THREADS = 32
_HOOK_TIMEOUT = 5

HookAnswerer = Callable[[Home, object, Callable[[bytes], None]], None]


class Lane:
    """Jobs in a thread of their own, since a model or a large transcript may take minutes."""

    def __init__(self, runtime: Runtime, jobs: Sequence[Job]) -> None:
        self._runtime, self._jobs = runtime, jobs
        self._thread = threading.Thread()
        self._next_look = 0.0

    @property
    def is_busy(self) -> bool:
        return self._thread.is_alive()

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
        home, env, plugins = self._runtime.home, self._runtime.env, self._runtime.plugins
        try:
            with Runtime(home, env, OWNER, None, plugins, create=False) as runtime:
                reconcile(runtime.store)
                for job in jobs:
                    run_job(runtime, job)
        except FAILURES as error:
            report_failure(home, error)


def run_worker(
    home: Home, env: Mapping[str, str], has_lock: bool, answer_hook: HookAnswerer = lambda *_: None
) -> None:
    sys.setswitchinterval(0.0005)  # a hook's question must not queue behind an import
    if not home.state.exists():
        return
    lock = handed_lock() if has_lock else take_worker_lock(home)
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
            wake_worker(home, env)
            return
        # Whoever asked for work just before the lock was dropped took us for still running.
        with Runtime(home, env, OWNER, None, Plugins(), create=False) as runtime:
            has_work = Switch(runtime).outstanding() or due_remotes(runtime.store)
            lock = take_worker_lock(home) if has_work else None


def _serve(runtime: Runtime, answer_hook: HookAnswerer) -> None:
    home, store_inode = runtime.home, inode_of(runtime.home.state)
    needed_at = searched_at = time.monotonic()
    failed_turns = 0
    log(home, "worker started")
    reconcile(runtime.store)
    runtime.store.usage.drop_old()
    lanes = [Lane(runtime, jobs) for jobs in LANES]

    def has_running_job() -> bool:
        return any(lane.is_busy for lane in lanes)

    def serve_hook(client: Connection, request: BinaryIO) -> None:
        """Answer unless busy. A hook that gets no answer works it out for itself."""

        def write(reply: bytes) -> None:
            client.sendall(reply + ANSWERED)
            client.shutdown(socket.SHUT_WR)
            client.recv(1)  # until the hook has exited, since agents join replies in that order

        client.settimeout(_HOOK_TIMEOUT)
        # Whatever fails here fails again in the hook, which reports it.
        with contextlib.suppress(Exception):
            if not (semantic.is_busy or has_running_job() or was_replaced()):
                client.sendall(READY)
                answer_hook(home, marshal.load(request), write)

    with contextlib.ExitStack() as stack:
        watcher = stack.enter_context(contextlib.closing(Watcher(runtime)))
        semantic = stack.enter_context(contextlib.closing(SemanticService(home, runtime.env)))
        with contextlib.suppress(OSError):  # as on a file system without sockets
            stack.enter_context(serving(home.root / SOCKET_NAME, serve_hook, _HOOK_THREADS))
        while failed_turns < _FAILED_TURNS and inode_of(home.state) == store_inode:
            if was_replaced() and not has_running_job():
                return
            try:
                idle_for = time.monotonic() - needed_at
                for lane in lanes:
                    lane.start_if_due(hurry=idle_for > LINGER / 2)
                was_searched = time.monotonic() - semantic.last_question < _NEXT_SEARCH
                in_use = semantic.is_busy or was_searched or has_running_job()
                is_switching = bool(Switch(runtime).outstanding())
                needed = in_use or is_switching or sessions_are_open(home)
                if is_switching or time.monotonic() - searched_at > _NEW_CLONES:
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
