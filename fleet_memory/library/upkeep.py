"""The library's groups for what waits for the user, for threads, and for moving memories."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from fleet_memory.adapters.notes.records import NoteStore
from fleet_memory.app import threads
from fleet_memory.app.conflicts import Conflict, Keep, find_conflicts, resolve
from fleet_memory.app.exports import Export, default_options
from fleet_memory.app.guards import Guard, list_guards, make_guard, remove_guard
from fleet_memory.app.imports import Import, stores_on_this_machine
from fleet_memory.app.lint import clear_marks, run_lint
from fleet_memory.app.promotion import Offers, offers_here, patch_for
from fleet_memory.app.review import Inbox
from fleet_memory.app.review_kinds import ReviewItem, item_of_proposal
from fleet_memory.app.threads import OpenThread, ThreadMemory
from fleet_memory.core.errors import Attention, InvalidInput, NotFound
from fleet_memory.core.memory import Memory
from fleet_memory.library.base import Folder, Group, listed, scope_of
from fleet_memory.platform.home import expand
from fleet_memory.policy.approval import PendingProposal
from fleet_memory.runtime import Runtime
from fleet_memory.transfer.plan import Plan, Progress
from fleet_memory.upkeep.lint import LintFinding

_Transfer = Callable[[Runtime], Import | Export]


class ReviewGroup(Group):
    """All that waits for the user's word."""

    def all(self, kind: str = "") -> list[ReviewItem]:
        """Return the items of every kind, or of one, as the command and the console list them."""
        with self._open(scan=True) as runtime:
            return Inbox(runtime).items([kind] if kind else ())

    def held(self) -> list[PendingProposal]:
        """Return the agents' changes that wait for approval, the oldest first."""
        return self._proposals("held")

    def suggestions(self) -> list[PendingProposal]:
        """Return the text model's suggestions."""
        return self._proposals("tidy")

    def corrections(self) -> list[PendingProposal]:
        """Return the user's corrections that no agent saved, the most repeated first."""
        return self._proposals("correction")

    def approve(
        self,
        change: ReviewItem | PendingProposal | str,
        *,
        overwrite: bool = False,
        trust: bool = False,
    ) -> list[Memory]:
        """Apply a change, given as it was listed or by its id, and return its memories.

        If the memory has changed since, `Outdated` is raised unless you `overwrite`. With `trust`,
        the sources that it was held for hold no more changes.
        """
        with self._open() as runtime:
            item = _item(inbox := Inbox(runtime), change)
            return inbox.decide(item, item.approval(trust), overwrite)

    def reject(self, change: ReviewItem | PendingProposal | str) -> None:
        """Drop a change."""
        self.decide(change, "reject")

    def decide(self, item: ReviewItem | PendingProposal | str, choice: str) -> list[Memory]:
        """Carry out one of an item's `choices`, and return the memories that it changed."""
        with self._open() as runtime:
            inbox = Inbox(runtime)
            return inbox.decide(_item(inbox, item), choice)

    def _proposals(self, kind: str) -> list[PendingProposal]:
        with self._open() as runtime:
            return [item.proposal for item in Inbox(runtime).items([kind]) if item.proposal]


class ConflictsGroup(Group):
    """Memories that disagree with an agent's note or with another device."""

    def all(self) -> list[Conflict]:
        """Return the conflicts."""
        with self._open(scan=True) as runtime:
            return find_conflicts(runtime)

    def resolve(self, conflict: Conflict, keep: Literal["ours", "theirs", "both"]) -> None:
        """Settle a conflict as it was listed, or raise `Outdated` if it has changed since."""
        if keep not in list(Keep):
            raise InvalidInput("Keep ours, theirs or both.")
        with self._open() as runtime:
            resolve(runtime, conflict, Keep(keep))


class LintReport(NamedTuple):
    """What lint has found, and what it could not check."""

    findings: list[LintFinding]
    attention: list[Attention]


class LintGroup(Group):
    """Looking for memories that have gone stale. Without `project`, in every project."""

    def run(self, *, project: Folder | None = None, apply: bool = False) -> LintReport:
        """Return the findings. With `apply`, agents are told of them."""
        with self._open(project, scan=True) as runtime:
            lint = run_lint(runtime, project is None, apply=apply)
        return LintReport(lint.findings, lint.attention)

    def clear(self, name: str | None = None, *, project: Folder | None = None) -> list[Memory]:
        """Take the marks off one memory or else all, and return those that had any."""
        with self._open(project) as runtime:
            return clear_marks(runtime, name, project is None)


@dataclass
class TransferPreview:
    """What an import or an export would do. Give it to `transfer.apply`."""

    plan: Plan
    _project: Folder | None
    _transfer: _Transfer


class TransferGroup(Group):
    """Importing and exporting after showing the user what that does."""

    def stores(self) -> list[tuple[str, NoteStore]]:
        """Return the notes on this machine that could be imported, each after its source's name."""
        with self._open() as runtime:
            return [(source.name, notes) for source, notes in stores_on_this_machine(runtime)[0]]

    def preview_import(
        self,
        source: str,
        path: Folder | None = None,
        *,
        project: Folder | None = None,
        scope: str | None = None,
    ) -> TransferPreview:
        """Return each note with what would become of it. `path` may also be a store's label."""
        about = (source, os.fspath(path) if path else None, scope_of(scope))
        return self._preview(project, lambda runtime: Import(runtime, *about))

    def preview_export(
        self,
        target: str,
        path: Folder | None = None,
        *,
        project: Folder | None = None,
        add_only: bool = False,
        user_memories: bool = False,
    ) -> TransferPreview:
        """Return what would be written for an agent, as `markdown` or as a `bundle`.

        With `project`, only that project's memories are written.
        """
        plugins, env = self._connection.plugins, self._connection.env
        options = default_options(plugins, target, project, add_only, user_memories)
        to, of = (expand(each, env) if each else None for each in (path, project))
        return self._preview(project, lambda runtime: Export(runtime, target, to, options, of))

    def apply(
        self,
        preview: TransferPreview,
        progress: Progress | None = None,
        *,
        only: Sequence[str] = (),
    ) -> Plan:
        """Do what was previewed, or `only` the items of these names, and return the result.

        `progress` is called with the items done and their total.
        """
        with self._open(preview._project, scan=True) as runtime:
            keys = preview.plan.keys_named(names) if (names := listed(only)) else None
            return preview._transfer(runtime).apply(progress, preview.plan, keys)

    def _preview(self, project: Folder | None, transfer: _Transfer) -> TransferPreview:
        with self._open(project, create=False, resume=False, scan=True) as runtime:
            return TransferPreview(transfer(runtime).plan(), project, transfer)


def _item(inbox: Inbox, given: ReviewItem | PendingProposal | str) -> ReviewItem:
    if isinstance(given, PendingProposal):
        return item_of_proposal(given)
    if found := inbox.with_id(given) if isinstance(given, str) else given:
        return found
    raise NotFound("That is no longer waiting.")


class GuardsGroup(Group):
    """The memories that stop a matching tool call once. Set one only at the user's word."""

    def all(self) -> list[Guard]:
        """Return the guards of every project."""
        with self._open() as runtime:
            return list_guards(runtime)

    def set(
        self, name: str, patterns: Sequence[str] = (), *, project: Folder | None = None
    ) -> Guard:
        """Make a memory a guard for these commands or paths, by default its triggers."""
        with self._open(project) as runtime:
            return make_guard(runtime, name, listed(patterns), None)

    def remove(self, name: str, *, project: Folder | None = None) -> None:
        """Make it a plain memory again."""
        with self._open(project) as runtime:
            remove_guard(runtime, name, None)


class ThreadsGroup(Group):
    """Threads, which the launches with the same `thread` share."""

    def all(self) -> list[OpenThread]:
        """Return the open threads."""
        with self._open() as runtime:
            return threads.open_threads(runtime)

    def open(self, name: str, brief: str = "") -> None:
        """Open a thread, or replace the brief that each of its agents starts with."""
        with self._open() as runtime:
            threads.open_thread(runtime, name, brief)

    def close(self, name: str) -> list[ThreadMemory]:
        """Close a thread, and return its memories, those worth keeping first."""
        with self._open() as runtime:
            return threads.close_thread(runtime, name)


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
