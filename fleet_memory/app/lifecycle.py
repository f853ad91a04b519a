"""Opening the store for a use case, and the work that comes before and after every one."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from fleet_memory.core.errors import FAILURES, cannot_write, tolerating
from fleet_memory.platform.home import Home
from fleet_memory.platform.locks import LockBusy
from fleet_memory.platform.worker import wake_worker
from fleet_memory.runtime import Runtime
from fleet_memory.store import meta
from fleet_memory.store.health import unsafe_command_attention
from fleet_memory.store.principal import OWNER
from fleet_memory.store.reconcile import reconcile
from fleet_memory.store.stamp import may_have_changed
from fleet_memory.store.store import Store
from fleet_memory.sync.schedule import due_remotes
from fleet_memory.worker.purge import finish_purges

if TYPE_CHECKING:
    from fleet_memory.adapters.manager import Plugins


@contextlib.contextmanager
def opened(
    home: Home,
    env: Mapping[str, str],
    cwd: Path | None = None,
    plugins: Plugins | None = None,
    *,
    create: bool = True,
    resume: bool = True,
    scan: bool = True,
) -> Iterator[Runtime]:
    """Yield a runtime for one use case, with hand edits taken in.

    Without `scan`, a large store's files are looked at only if one was added, removed or replaced.
    Without `resume`, as for a preview, no other work is done before or after.
    """
    with Runtime(home, env, OWNER, cwd, plugins, create=create) as runtime:
        with tolerating(cannot_write):  # reading must go on
            adopt_hand_edits(runtime, scan)
        if resume:
            resume_unfinished_work(runtime)
        yield runtime
        if resume:
            follow_up(runtime)


def adopt_hand_edits(runtime: Runtime, scan: bool = True) -> None:
    if scan or may_have_changed(runtime.store):
        reconcile(runtime.store)


def finish_upgrade(runtime: Runtime) -> None:
    if runtime.store.switch.may_have_unsafe_commands():
        from fleet_memory.switch.unsafe_commands import replace_unsafe_commands

        with contextlib.suppress(*FAILURES):  # the next command or session tries again
            replace_unsafe_commands(runtime)


def finish_upgrade_in(store: Store, env: Mapping[str, str]) -> str:
    """Finish an upgrade at a session's start, and return what the user must be told."""
    with contextlib.suppress(*FAILURES), Runtime(store.home, env, OWNER) as runtime:
        finish_upgrade(runtime)
    return " ".join(item.message for item in unsafe_command_attention(store))


def resume_unfinished_work(runtime: Runtime) -> None:
    """Do what an earlier process left undone. What nobody waited for stays the worker's."""
    finish_upgrade(runtime)
    if runtime.store.switch.has_unfinished_work() or runtime.store.get(meta.UNDISCOVERED):
        from fleet_memory.switch.machine import Switch

        switch = Switch(runtime)
        if not any(state.is_pending and state.options.get("background") for state in switch.due()):
            with contextlib.suppress(LockBusy):
                switch.run_pending(timeout=0)
        if switch.outstanding():
            wake_worker(runtime.home, runtime.env)
    finish_purges(runtime.store)


def follow_up(runtime: Runtime) -> None:
    """Finish a purge that the use case began, and have the worker sync what it changed."""
    with contextlib.suppress(*FAILURES):  # the next command tries again
        if runtime.store.get(meta.PURGE_PENDING):
            finish_purges(runtime.store)
        if due_remotes(runtime.store):
            wake_worker(runtime.home, runtime.env)


def wake_worker_if_needed(runtime: Runtime) -> None:
    """After a transfer, wake the worker for a retry, a late import, or memories to embed."""
    from fleet_memory.capture.transcript_tail import update_logging
    from fleet_memory.recall.embedding_status import waiting_to_be_embedded
    from fleet_memory.switch.machine import Switch

    with contextlib.suppress(*FAILURES):  # the worker tries again, and `status` says why
        update_logging(runtime)
    store, env = runtime.store, runtime.env
    is_on = store.switch.desired().on
    if Switch(runtime).outstanding() or (is_on and waiting_to_be_embedded(store, env)):
        wake_worker(runtime.home, env)
