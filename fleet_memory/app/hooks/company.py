"""Telling a session of the others in its working tree. Hooks load this only if there are any."""

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from fleet_memory.app.hooks.call import HookCall
from fleet_memory.capture.neighbours import Neighbour, neighbours_of
from fleet_memory.core.records import ActivityKind, Session
from fleet_memory.core.text import first_few, shorten, storable, tokens_in
from fleet_memory.platform.checkout import find_checkout
from fleet_memory.platform.locks import LockBusy, locked
from fleet_memory.policy.view import View
from fleet_memory.recall.frame import CLOSE, OPEN, inert
from fleet_memory.store.activity import file_key

_LOCK_TIMEOUT = 0.2
_MOST_FILES, _PATH_CHARACTERS = 3, 120
_GONE = "The {} session that you were told of is no longer open here. Its changes may remain."
_SAME_FILE = (
    "Another session in this working tree ({}) has changed {} and not committed it: keep its "
    "changes, and leave them out of your commits."
)


class _Known(NamedTuple):
    """What a session knows of another."""

    is_told: bool
    mark: int
    """If told, the other's last edit by then. Else its progress when it was passed over."""


class Company:
    def __init__(self, call: HookCall) -> None:
        self._call, self._store = call, call.store
        # Read anew, since this very hook may have handed it another's work.
        self._own = call.store.sessions.get(call.session, call.agent) or call.session_record
        self._neighbours = []
        if call.others and call.store.settings().recent_work:
            checkout = find_checkout(Path(call.others[0].worktree))
            self._neighbours = neighbours_of(call.store, self._own, call.others, checkout)

    def at_start(self, source: str, room: int) -> str:
        call = self._call
        has_lost_it = source != "resume" or call.dialect.replies.forgets_start_text
        if has_lost_it and (known := self._known()):
            self._keep({key: each for key, each in known.items() if not each.is_told})
        if source not in ("resume", "compact") and not call.pid:
            self._pass_over_predecessors(is_cleared=source == "clear")
        return "" if call.has_index_by_server else self.news(room, is_between_turns=True)

    def news(self, room: int, is_between_turns: bool) -> str:
        """Tell of those that are new. Only between turns, also of new files and of who is gone."""
        if not self._may_be_told():
            return ""
        before = self._known()
        known, due = dict(before), []
        for other in self._neighbours:
            key = _key(other.session)
            if _is_due(other, before.get(key), is_between_turns):
                due.append(other)
                known[key] = _Known(True, other.last_edit)
            elif key not in before or not before[key].is_told:
                known[key] = _Known(False, other.progress)
            elif is_between_turns:
                known[key] = _Known(True, other.last_edit)
        lines = []
        if is_between_turns:
            for key in sorted(known.keys() - {_key(each.session) for each in self._neighbours}):
                if known.pop(key).is_told and not self._is_continued(key):
                    lines.append(_GONE.format(key.rpartition("/")[0]))
        if known == before:
            return ""

        def fits(more: Sequence[str]) -> bool:
            return self._call.text_size(_framed([*lines, *more])) <= room

        if due:
            from fleet_memory.capture.neighbour_lines import lines_on

            lines += lines_on(self._store, self._call.principal, due, fits)
        if not fits([]):  # the next hook has more room
            return ""
        text = _framed(list(dict.fromkeys(lines)))
        # Calls that run side by side must not both bring it.
        with contextlib.suppress(LockBusy), locked(self._store.home.lock("recall"), _LOCK_TIMEOUT):
            if self._known() == before:
                self._keep(known, tokens_in(text))
                return text
        return ""

    def before_a_change(self, paths: Sequence[str]) -> None:
        for other in self._neighbours:
            other.drop_settled(paths)

    def on_files(self, paths: Sequence[str]) -> str:
        """Return a line if another has uncommitted changes at these real paths, once for each."""
        activity, lines, keys = self._call.callers_activity, list[str](), list[str]()
        known, told = self._known(), activity.shared_files()
        for other in self._neighbours:
            if known.get(_key(other.session)) == _Known(False, other.progress):
                continue
            id_, root = other.session.id, other.session.worktree
            if found := other.changed_among([p for p in paths if file_key(id_ + p) not in told]):
                names = [shorten(inert(storable(f.path)), _PATH_CHARACTERS) for f in found]
                lines.append(_SAME_FILE.format(other.session.agent, first_few(names, _MOST_FILES)))
                keys += (file_key(f"{id_}{Path(root, each.path)}") for each in found)
        occasion = f"same file {self._call.field('call_id')}"
        if not (lines and self._may_be_told() and self._call.is_first_to_answer(occasion)):
            return ""
        text = _framed(list(dict.fromkeys(lines))[:_MOST_FILES])
        activity.record(ActivityKind.SHARED_FILE, keys, tokens_in(text))
        return text

    def _pass_over_predecessors(self, is_cleared: bool) -> None:
        """Pass over the sessions that its terminal seems to have left, until they go on.

        An agent that names no process may not end them either. They are the idle ones whose start
        hook had the same parent, or after a `/clear` at least the last idle one.
        """
        same = (each for each in self._neighbours if each.session.agent == self._own.agent)
        idle = [each for each in same if not (each.session.pid or each.is_at_work)]
        parent = self._run_by(self._own)
        left = [each for each in idle if parent and self._run_by(each.session) == parent]
        if is_cleared and not left:
            left = sorted(idle, key=lambda each: each.last_sign)[-1:]
        if left:
            self._keep(self._known() | {_key(s.session): _Known(False, s.progress) for s in left})

    def _run_by(self, session: Session) -> list[str]:
        return self._store.activity(session.id).latest(ActivityKind.RUN_BY)

    def _is_continued(self, key: str) -> bool:
        return any(_key(s) == key and s.id == self._own.continues for s in self._call.others)

    def _may_be_told(self) -> bool:
        principal = self._call.principal
        if principal.permissions.refusal("read") or not self._store.settings().recent_work:
            return False
        return not View(self._store, principal).is_excluded

    def _known(self) -> dict[str, _Known]:
        words = (each.rsplit(":", 2) for each in self._call.activity.company())
        return {key: _Known(is_told == "1", int(mark)) for key, is_told, mark in words}

    def _keep(self, known: Mapping[str, _Known], tokens: int = 0) -> None:
        words = (f"{key}:{each.is_told:d}:{each.mark}" for key, each in known.items())
        self._call.activity.record(ActivityKind.COMPANY, words, tokens)


def _is_due(other: Neighbour, known: _Known | None, is_between_turns: bool) -> bool:
    if not (known and known.is_told):
        return (known is None or known.mark != other.progress) and other.matters
    has_gone_on = is_between_turns and other.last_edit > known.mark
    return has_gone_on and any(each.edit.number > known.mark for each in other.changed)


def _key(session: Session) -> str:
    return f"{session.agent}/{file_key(session.id)}"


def _framed(lines: Sequence[str]) -> str:
    return OPEN + "".join(f"{each}\n" for each in lines) + CLOSE if lines else ""
