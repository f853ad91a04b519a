"""The library's groups for threads, and for what outgrows memory."""

from __future__ import annotations

from fleet_memory.app.promotion import Offers, offers_here, patch_for
from fleet_memory.app.threads import (
    OpenThread,
    ThreadMemory,
    close_thread,
    open_thread,
    open_threads,
)
from fleet_memory.library.base import Folder, Group


class ThreadsGroup(Group):
    """Threads, which the launches with the same `thread` share."""

    def all(self) -> list[OpenThread]:
        """Return the open threads."""
        with self._open() as runtime:
            return open_threads(runtime)

    def open(self, name: str, brief: str = "") -> None:
        """Open a thread, or replace the brief that each of its agents starts with."""
        with self._open() as runtime:
            open_thread(runtime, name, brief)

    def close(self, name: str) -> list[ThreadMemory]:
        """Close a thread, and return its memories, those worth keeping first."""
        with self._open() as runtime:
            return close_thread(runtime, name)


class PromotionGroup(Group):
    """Moving memories into a repository's own docs. Nothing in the repository is changed."""

    def offers(self, project: Folder, *, file: str = "") -> Offers:
        """Return the memories that are ready for its docs, and those that they now hold."""
        with self._open(project) as runtime:
            return offers_here(runtime, file)

    def patch(self, name: str, project: Folder, *, file: str = "") -> str:
        """Return a patch that adds one memory to `file`, by default AGENTS.md."""
        with self._open(project) as runtime:
            return patch_for(runtime, name, file=file)
