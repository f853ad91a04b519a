"""Noticing hand edits, changed settings, and notes that agents write for themselves."""

import contextlib
import os
import time
from collections.abc import Generator
from pathlib import Path

import watchfiles

from fleet_memory.core.errors import FAILURES
from fleet_memory.platform.files import PRIVATE_FOLDER, signature_on_disk
from fleet_memory.runtime import Runtime
from fleet_memory.store.reconcile import reconcile
from fleet_memory.switch.agent_link import link_of
from fleet_memory.switch.notices import report_native_writes
from fleet_memory.switch.profiles import Phase, ProfileStates

TICK_MS = 250
_POLL_MS = 2_000

Changes = set[tuple[watchfiles.Change, str]]


class Watcher:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._profiles: object = None
        self._wanted: list[Path] = []
        self._watched: list[Path] = []
        self._must_poll = False
        self._events: Generator[Changes, None, None] | None = None
        self._config = signature_on_disk(runtime.home.config)

    def wait_and_react(self) -> None:
        """Wait for file changes and handle them. Return within one tick if there are none."""
        memories = self._runtime.home.memories
        restarted = self._follow_profiles()
        try:
            changes = next(self._events) if self._events else set()
        except (OSError, RuntimeError, StopIteration) as error:
            # Unless a folder just went away, the system has no watches left to give.
            self._must_poll |= not isinstance(error, FileNotFoundError)
            self.close()
            time.sleep(TICK_MS / 1000)
            return
        paths = {Path(path) for _, path in changes}
        ours = {path for path in paths if path.is_relative_to(memories)}
        if restarted or not all(map(self._is_known, ours)):
            reconcile(self._runtime.store)
        if restarted or paths - ours:
            report_native_writes(self._runtime)
        if (config := signature_on_disk(self._runtime.home.config)) != self._config:
            self._config = config
            self._runtime.reload_settings()

    def close(self) -> None:
        if self._events:
            self._events.close()
        self._events, self._watched = None, []

    def _follow_profiles(self) -> bool:
        """Watch the memory folder and the folders of the profiles that are on.

        Return True if the watch was restarted, in which case changes may have been missed.
        """
        runtime = self._runtime
        states = [s for s in ProfileStates(runtime.store).all() if s.phase is Phase.ON]
        if (profiles := [(state.owner, state.late_import) for state in states]) != self._profiles:
            self._profiles, self._wanted = profiles, [runtime.home.memories]
            for state in states:
                with contextlib.suppress(*FAILURES):
                    self._wanted += link_of(runtime, state).watched_folders()
        runtime.home.memories.mkdir(PRIVATE_FOLDER, exist_ok=True)
        present = [folder for folder in dict.fromkeys(self._wanted) if os.path.isdir(folder)]
        if present == self._watched:
            return False
        self.close()
        self._watched = present
        self._events = watchfiles.watch(
            *present,
            watch_filter=lambda _, path: not path.endswith((".jsonl", ".json", "-tmp", ".lock")),
            debounce=TICK_MS * 2,
            rust_timeout=TICK_MS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
            force_polling=self._must_poll or None,
            poll_delay_ms=_POLL_MS,
        )
        return True

    def _is_known(self, path: Path) -> bool:
        """Return whether the change to this file is just our own save, which needs no scan."""
        store = self._runtime.store
        record = store.records.at_path(path.relative_to(store.home.memories).as_posix())
        return store.is_fresh(record) if record else path.suffix == ".md" and not path.exists()
