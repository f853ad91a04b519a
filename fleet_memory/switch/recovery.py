"""Carrying on with whatever an earlier process left undone."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping

from fleet_memory.conversations.following import follow_the_switch
from fleet_memory.core.locks import LockBusy
from fleet_memory.core.worker_link import wake_worker
from fleet_memory.recall.embedding_status import waiting_to_be_embedded
from fleet_memory.runtime import Runtime
from fleet_memory.sharing.progress import due_channels
from fleet_memory.store.store import Store
from fleet_memory.store.switch_state import read_wish
from fleet_memory.switch.machine import FAILURES, Switch
from fleet_memory.upkeep.purge import finish_purges


def resume(runtime: Runtime) -> None:
    """Work that the user chose not to wait for stays the worker's."""
    switch = Switch(runtime)
    if not any(state.is_pending and state.options.get("background") for state in switch.due()):
        with contextlib.suppress(LockBusy):
            switch.carry_on(patience=0)
    finish_purges(runtime.store)
    if Switch(runtime).outstanding():
        wake_worker(runtime.home, runtime.machine.env)


def hand_over(runtime: Runtime) -> None:
    """After a transfer: wake the worker for a retry, a late import, or memories to embed."""
    store, env = runtime.store, runtime.machine.env
    with contextlib.suppress(*FAILURES):  # the worker tries again, and `status` says why
        follow_the_switch(runtime)
    if Switch(runtime).outstanding() or (
        read_wish(store.db).on and waiting_to_be_embedded(store, env)
    ):
        wake_worker(runtime.home, env)


def wake_for_sync(store: Store, env: Mapping[str, str]) -> None:
    """After whatever may have changed a memory, outside a session."""
    with contextlib.suppress(*FAILURES):
        if due_channels(store):
            wake_worker(store.home, env)
