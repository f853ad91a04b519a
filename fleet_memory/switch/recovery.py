"""Carrying on with whatever an earlier process left undone."""

from __future__ import annotations

import contextlib

from fleet_memory.core.locks import LockBusy
from fleet_memory.core.worker_link import wake_worker
from fleet_memory.runtime import Runtime
from fleet_memory.switch.machine import Switch
from fleet_memory.upkeep.purge import finish_purges


def resume(runtime: Runtime) -> None:
    """Work that the user chose not to wait for stays the worker's."""
    switch = Switch(runtime)
    if not any(state.is_pending and state.options.get("background") for state in switch.due()):
        with contextlib.suppress(LockBusy):
            switch.carry_on(patience=0)
    finish_purges(runtime.store)
    hand_over(runtime)


def hand_over(runtime: Runtime) -> None:
    """Wake the worker if there is work to come: a retry, a late import, a transfer."""
    if Switch(runtime).outstanding():
        wake_worker(runtime.home, runtime.machine.env)
