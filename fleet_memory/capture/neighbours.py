"""The other live sessions in a working tree: what each was asked, and what it has changed."""

import contextlib
import os
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from fleet_memory.capture.liveness import is_at_work, is_live, last_sign_of
from fleet_memory.core import clock
from fleet_memory.core.paths import from_root
from fleet_memory.core.permissions import Access
from fleet_memory.core.records import Session
from fleet_memory.platform.checkout import Checkout
from fleet_memory.platform.files import changed_at
from fleet_memory.store.activity import file_key
from fleet_memory.store.store import Store

_LATELY = 30 * 60
_COARSEST_FILE_TIME = 2.0


class Edit(NamedTuple):
    number: int
    """It rises with each file that a session edits for the first time."""
    first: float
    last: float


class Changed(NamedTuple):
    path: str
    """From the working tree's root."""
    edit: Edit


class Neighbour:
    def __init__(self, store: Store, session: Session, checkout: Checkout) -> None:
        self._store, self.session, self._checkout = store, session, checkout

    @cached_property
    def edits(self) -> dict[str, Edit]:
        return {key: Edit._make(rest) for key, *rest in self._store.edits.of(self.session.id)}

    @property
    def last_edit(self) -> int:
        return max((each.number for each in self.edits.values()), default=0)

    @cached_property
    def turn(self) -> int:
        return self._store.activity(self.session.id).turn()

    @property
    def progress(self) -> int:
        """A number that changes with each of its prompts, and each further file that it edits."""
        return self.turn + self.last_edit

    @cached_property
    def last_sign(self) -> float:
        return last_sign_of(self._store, self.session)

    @property
    def is_at_work(self) -> bool:
        return is_at_work(self._store, self.session)

    @property
    def matters(self) -> bool:
        """An unused terminal does not, nor one that was left open with nothing uncommitted."""
        return bool(self.turn and clock.is_recent(self.last_sign, _LATELY)) or bool(self.changed)

    @cached_property
    def changed(self) -> list[Changed]:
        """The files that it has changed and that are not committed, the latest first."""
        return self._changed(()) if self.edits else []

    def changed_among(self, paths: Collection[str]) -> list[Changed]:
        edited = self._edited_among(paths)
        return self._changed(edited) if edited else []

    def drop_settled(self, paths: Collection[str]) -> None:
        """Forget its edits of those files that are clean, whose next change is not its own."""
        if not (edited := self._edited_among(paths)):
            return
        from fleet_memory.platform.uncommitted import uncommitted

        if (dirty := uncommitted(self._checkout, edited)) is not None:
            self._store.edits.drop(self.session.id, map(self._key, set(edited) - set(dirty)))

    def _edited_among(self, paths: Iterable[str]) -> list[str]:
        """Take paths that are real or from the root, and return them from the root."""
        edited = (each for each in paths if self._key(each) in self.edits)
        inside = (from_root(each, str(self._checkout.worktree)) for each in edited)
        return [each for each in inside if not os.path.isabs(each)]

    def _changed(self, among: Sequence[str]) -> list[Changed]:
        from fleet_memory.platform.uncommitted import committed_since, uncommitted

        dirty = self._edited_among(uncommitted(self._checkout, among) or ())
        found = [Changed(each, self.edits[self._key(each)]) for each in dirty]
        if not (found := list(filter(self._was_written, found))):
            return []
        # What has changed since a later commit is somebody else's work.
        commits = committed_since(self._checkout, min(each.edit.last for each in found))
        found = [each for each in found if commits.get(each.path, 0) <= each.edit.last]
        return sorted(found, key=lambda each: -each.edit.last)

    def _was_written(self, changed: Changed) -> bool:
        """An edit is recorded before it runs, and may have been refused."""
        with contextlib.suppress(OSError):  # it was deleted
            written = changed_at(os.lstat(self._checkout.worktree / changed.path))
            return written > changed.edit.first - _COARSEST_FILE_TIME
        return True

    def _key(self, path: str) -> str:
        return file_key(str(self._checkout.worktree / path))


def neighbours_of(
    store: Store, own: Session, others: Iterable[Session], checkout: Checkout
) -> list[Neighbour]:
    """Return those of the other open sessions in a working tree that are live, and not its own."""
    settings, found = store.settings(), []
    for other in others:
        limits = settings.permissions(other.agent, other.identity, [other.access])
        if limits.access is not Access.NONE and not _is_kin(own, other) and is_live(store, other):
            found.append(Neighbour(store, other, checkout))
    return found


def _is_kin(own: Session, other: Session) -> bool:
    """Return whether two sessions do the same work: by a `/clear`, a handoff or a delegation."""
    pairs = (
        (own.pid, other.pid),
        (own.launch, other.launch),
        (own.continues, other.id),
        (own.parent, other.launch),
        (own.parent, other.id),
        (own.launch, other.parent),
        (own.id, other.parent),
    )
    return any(ours and ours == theirs for ours, theirs in pairs)
