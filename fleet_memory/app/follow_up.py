"""Follow-up work: resuming what an earlier process left undone, and waking the worker."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping

from fleet_memory.capture.transcript_tail import update_logging
from fleet_memory.core.failures import FAILURES
from fleet_memory.platform.locks import LockBusy
from fleet_memory.platform.worker import wake_worker
from fleet_memory.recall.embedding_status import waiting_to_be_embedded
from fleet_memory.runtime import Runtime
from fleet_memory.store.store import Store
from fleet_memory.store.switch_state import read_desired_state
from fleet_memory.switch.machine import Switch
from fleet_memory.sync.status import due_remotes
from fleet_memory.worker.purge import finish_purges


def resume(runtime: Runtime) -> None:
    """Finish pending switch work and purges. Work requested with `--no-wait` stays the worker's."""
    switch = Switch(runtime)
    if not any(state.is_pending and state.options.get("background") for state in switch.due()):
        with contextlib.suppress(LockBusy):
            switch.run_pending(timeout=0)
    finish_purges(runtime.store)
    if Switch(runtime).outstanding():
        wake_worker(runtime.home, runtime.env)


def wake_worker_if_needed(runtime: Runtime) -> None:
    """After a transfer: wake the worker for a retry, a late import, or memories to embed."""
    store, env = runtime.store, runtime.env
    with contextlib.suppress(*FAILURES):  # the worker tries again, and `status` says why
        update_logging(runtime)
    if Switch(runtime).outstanding() or (
        read_desired_state(store.db).on and waiting_to_be_embedded(store, env)
    ):
        wake_worker(runtime.home, env)


def wake_for_sync(store: Store, env: Mapping[str, str]) -> None:
    """Wake the worker if a remote is due to sync. Call after any change made outside a session."""
    with contextlib.suppress(*FAILURES):
        if due_remotes(store):
            wake_worker(store.home, env)
