"""Reading from transcripts which commands failed, and what worked after them."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from fleet_memory.adapters import transcripts as said
from fleet_memory.adapters.transcripts import moment_of
from fleet_memory.capture.fix_safety import Bypassed
from fleet_memory.capture.fixes import (
    LEFT_TO_THE_USER,
    Attempt,
    Fix,
    fix_of,
    signature,
    signatures,
    what_failed,
)
from fleet_memory.capture.transcript_files import TranscriptFile
from fleet_memory.core.archive_records import Conversation, ConversationEntry
from fleet_memory.core.command_errors import Cause, Reason, cause_of
from fleet_memory.core.command_shapes import Call, calls_in
from fleet_memory.core.ids import digest
from fleet_memory.core.lessons import Failure
from fleet_memory.core.memory import Scope
from fleet_memory.core.redaction import redact
from fleet_memory.platform.checkout import find_checkout
from fleet_memory.policy.survey import Survey
from fleet_memory.recall.frame import GUARD_STOPPED
from fleet_memory.store.conversations import Cursor, entry_position
from fleet_memory.store.store import Store
from fleet_memory.store.traces import TurnMatcher, purged_traces

_WINDOW = 8
"""How many commands after a failure may be its fix."""
_ONLY_WITH_A_FIX = (Reason.REPORT, Reason.FOLDER)
"""These are mostly ordinary failures, which are not kept."""
_SETTING = (said.About, said.WorkedIn)
"""Most events are these, and tell nothing of commands."""


class _Command(NamedTuple):
    line: str
    call: str
    position: int
    at: float
    offset: int
    """Where its record begins in the transcript."""


@dataclass
class _Failed:
    command: _Command
    cause: Cause
    attempt: Attempt
    seen_at: int
    """The position of its result. A command from before that was no answer to it."""
    steps: list[Call] | None
    """The calls that have done work since; None once a file was edited."""
    left: int = _WINDOW
    fix: Fix | None = None


class _Session:
    """Joins one transcript's commands with their results, and failures with their fixes."""

    def __init__(self, root: str, worked: dict[str, float], at: float) -> None:
        self._root, self._worked, self._at = root, worked, at
        self.failed: list[_Failed] = []
        self._open: list[_Failed] = []
        self._running: dict[str, _Command] = {}
        self._call = ""

    def resume_at(self, end: int) -> int:
        """Return the offset from which to read next time, so that no fix is missed."""
        waiting = [*(each.command for each in self._open), *[*self._running.values()][-_WINDOW:]]
        return min((each.offset for each in waiting), default=end)

    def take(self, event: said.Event, position: int, offset: int) -> None:
        match event:
            case said.Said():
                self._at = moment_of(event.at) or self._at
                if event.role == "user" and not event.call:
                    self._running.clear()
            case said.ToolUse():
                self._call = event.result_id or event.id
            case said.Ran() if call := event.call or self._call:
                # Without a time of its own, it must still come after the command before it.
                self._at = moment_of(event.at) or self._at + 0.001
                self._running[call] = _Command(event.command, call, position, self._at, offset)
                self._call = ""
            case said.ToolResult():
                self._call = ""
                if (command := self._running.pop(event.id, None)) and not event.is_running:
                    self._finish(command, event, position)
            case said.Edited():
                for each in self._open:
                    each.steps = None
            case said.Inherited():
                self.failed, self._open = [], []

    def _finish(self, command: _Command, result: said.ToolResult, position: int) -> None:
        attempt = Attempt(command.line, calls_in(command.line, self._root), self._root)
        for each in (each for each in self._open if each.seen_at < command.position):
            each.left -= 1
            try:
                if not result.failed:
                    each.fix = fix_of(each.cause, each.attempt, attempt, each.steps)
                    if each.steps is not None:
                        each.steps += (call for call in attempt.calls if not call.is_looking)
            except Bypassed:
                each.left = 0
        self._open = [each for each in self._open if each.left and not each.fix]
        if not result.failed:
            for each_signature in signatures(attempt):
                self._worked[each_signature] = max(self._worked.get(each_signature, 0), command.at)
        elif GUARD_STOPPED not in result.output and (
            cause := cause_of(command.line, result.output, self._root)
        ):
            self.failed.append(_Failed(command, cause, attempt, position, []))
            if cause.reason is Reason.REFUSED:
                self.failed[-1].fix = LEFT_TO_THE_USER
            else:
                self._open.append(self.failed[-1])


class FailureReader:
    """Stores the failures of the transcripts that it is given, in any order.

    Of the commands that worked it stores nothing but fixes. It only remembers their hashes.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._worked: dict[str, dict[str, float]] = defaultdict(dict)
        self._purged = TurnMatcher(purged_traces(store).values())

    def read(self, found: TranscriptFile, about: Conversation | None, survey: Survey) -> None:
        """Read what is new in a transcript. `about` is None if nothing may be kept of it."""
        failures = self._store.archive(create=True).failures
        cursor = failures.cursor(found.key) or Cursor()
        if found.was_rewritten(cursor.offset) or (cursor.has_gap and not found.since):
            cursor = Cursor()
        if not (about and self._store.settings().lessons and may_learn_from(self._store, about)):
            with failures.transaction(durable=False):
                failures.put_cursor(found.key, cursor._replace(size=found.size))
            return
        root = str(find_checkout(Path(about.folder)).worktree)
        session, offset = _Session(root, self._worked[about.project], about.started), cursor.offset
        surveyed = survey.findings(found.id).progress[found.key].offset
        with contextlib.suppress(OSError):  # the log reports it
            for events, position, end in found.events(offset):
                if end > surveyed:  # it has grown since
                    break
                for event in events:
                    if not isinstance(event, _SETTING):
                        session.take(event, entry_position(position, 0), offset)
                offset = end
        kept = list(self._kept(session.failed, about, survey))
        wanted = [each for each in kept if each.at >= found.since]
        has_gap = cursor.has_gap or len(wanted) < len(kept)
        with failures.transaction(durable=False):
            for failure in wanted:
                failures.put(failure)
            failures.void(about.project, self._worked[about.project])
            failures.put_cursor(found.key, Cursor(found.size, session.resume_at(offset), has_gap))

    def _kept(
        self, failed: list[_Failed], about: Conversation, survey: Survey
    ) -> Iterator[Failure]:
        cutoff, private = survey.cutoff(about.id), survey.private_words(about.id)
        session = about.parent if "subagent" in about.kinds and about.parent else about.id
        for each in failed:
            (_, call, position, at, _), cause, root = each.command, each.cause, each.attempt.root
            fix, is_safe, is_a_step = each.fix or Fix("", False)
            if cause.reason in _ONLY_WITH_A_FIX and not fix:
                continue
            flag = [cause.subject] if cause.reason is Reason.FLAG else []
            texts = [what_failed(cause, root), cause.call.shape(root), fix]
            texts.append(" ".join([*cause.call.head, *flag]))
            subject, shape, fix, trigger = (private.masked(redact(text)) for text in texts)
            entry = ConversationEntry(position, "assistant", at, f"{each.command.line}\n{fix}")
            is_closed = cutoff and (cutoff.covers(entry) or cutoff.began <= at)
            if not (is_closed or self._purged.matches_entry(entry)):
                id_ = digest(f"{about.agent} {call} {each.command.line}")[:16]
                where = (id_, session, position, at, about.project, cause.key, cause.reason)
                is_safe &= [subject, fix, trigger] == [texts[0], *texts[2:]]
                yield Failure(
                    *where,
                    subject,
                    shape,
                    trigger,
                    "" if is_a_step else signature(cause, root),
                    fix,
                    is_safe,
                )


def may_learn_from(store: Store, conversation: Conversation) -> bool:
    """Return whether a conversation's own limits let it add to its project's memory."""
    settings = store.settings()
    is_barred = not {"read_only", *settings.read_only}.isdisjoint(conversation.kinds)
    refusal = settings.permissions(conversation.agent).refusal("save", Scope.PROJECT)
    return bool(conversation.project) and not (is_barred or refusal)
