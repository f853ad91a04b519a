"""The worker's life: take the home's lock, work while anyone needs it, leave."""

from __future__ import annotations

import contextlib
import fcntl
import os
import sys
import time
from collections.abc import Iterator, Mapping

from fleet_memory.core.errors import describe
from fleet_memory.core.files import inode_of
from fleet_memory.core.home import Home
from fleet_memory.core.worker_link import sessions_are_open, try_lock
from fleet_memory.host.manager import Plugins
from fleet_memory.runtime import Runtime
from fleet_memory.switch.machine import FAILURES
from fleet_memory.worker.jobs import run_due_jobs, work_is_coming
from fleet_memory.worker.watching import Watcher

LINGER = 3.0
"""Seconds without a session or a job before it leaves; a session's server may be about to start."""


def run_worker(home: Home, env: Mapping[str, str]) -> None:
    if not home.state.exists():
        return
    while True:
        with _sole_worker(home) as is_sole:
            if not is_sole:
                return
            with Runtime(home, env, None, Plugins(), create=False) as runtime:
                _serve(runtime)
        # Whoever asked for work just before the lock was dropped took us for still running.
        with Runtime(home, env, None, Plugins(), create=False) as runtime:
            if not work_is_coming(runtime):
                return


def _serve(runtime: Runtime) -> None:
    home, store_inode = runtime.home, inode_of(runtime.home.state)
    needed_at = time.monotonic()
    with contextlib.closing(Watcher(runtime)) as watcher:
        while time.monotonic() - needed_at < LINGER and inode_of(home.state) == store_inode:
            try:
                needed = work_is_coming(runtime) or sessions_are_open(home)
                runtime.forget_working_copies()
                run_due_jobs(runtime)
                if needed:
                    needed_at = time.monotonic()
                watcher.wait_and_react()
            except FAILURES as error:
                print(f"fleet-memory worker: {describe(error)}", file=sys.stderr)
                time.sleep(1)


@contextlib.contextmanager
def _sole_worker(home: Home) -> Iterator[bool]:
    # Others hold the lock for an instant to see whether we run, so one failure proves nothing.
    for _ in range(10):
        if (descriptor := try_lock(home.lock("worker"), fcntl.LOCK_EX)) is not None:
            break
        time.sleep(0.01)
    else:
        yield False
        return
    try:
        os.ftruncate(descriptor, 0)
        os.write(descriptor, str(os.getpid()).encode())
        yield True
    finally:
        os.ftruncate(descriptor, 0)
        os.close(descriptor)
