"""What a session's transcripts say of it, read a little further at each of its changes."""

from __future__ import annotations

import contextlib
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fleet_memory.core.json_lines import records_from
from fleet_memory.guard.fetching import fetches
from fleet_memory.host import transcripts as said
from fleet_memory.host.transcript_records import events_of
from fleet_memory.host.transcripts import CallFacts, Event, Reading, Transcripts

_FLUSH_SECONDS = 2.0
"""Agents write their transcripts a moment late."""
_POLL = 0.02
_SESSION_ID = re.compile(r"[\w-]{1,100}", re.ASCII)


@dataclass
class Evidence:
    is_complete: bool = False
    """Whether the transcript reaches this very call, so that nothing read before it is missing."""
    readings: list[Reading] = field(default_factory=list)
    kinds: set[str] = field(default_factory=set)
    turn: str = ""
    is_planning: bool | None = None
    ancestors: list[str] = field(default_factory=list)
    """The sessions whose context it inherits."""


@dataclass
class _Log:
    """The gist of one file so far."""

    offset: int = 0
    readings: dict[Reading, None] = field(default_factory=dict)
    calls: set[str] = field(default_factory=set)
    answered: set[str] = field(default_factory=set)
    kinds: set[str] = field(default_factory=set)
    parent: str = ""
    modes_asked_for: dict[str, bool] = field(default_factory=dict)
    copied_from: set[str] = field(default_factory=set)
    turn: str = ""
    is_planning: bool | None = None

    def take(self, event: Event) -> None:
        match event:
            case said.About():
                self.kinds, self.parent = set(event.kinds), event.parent or self.parent
            case said.Inherited():
                self.copied_from.add(event.parent)
            case said.Turn():
                self.turn = event.id
            case said.Planning() if event.call:
                self.modes_asked_for[event.call] = event.is_on
            case said.Planning():
                self.is_planning = event.is_on
            case said.ToolUse():
                self.calls.add(event.id)
            case said.ToolResult():
                self.answered.add(event.id)
                if event.id in self.modes_asked_for and not event.failed:
                    self.is_planning = self.modes_asked_for[event.id]
            case said.Ran() | Reading():
                self.readings |= dict.fromkeys(readings_of(event))


def readings_of(event: Event) -> Iterator[Reading]:
    if isinstance(event, said.Ran):
        yield from fetches(event.command)
    elif isinstance(event, Reading):
        yield event


class Witness:
    def __init__(self, transcripts: Transcripts, roots: Sequence[Path]) -> None:
        self._transcripts = transcripts
        self._roots = roots
        self._logs: dict[Path, _Log] = {}
        self._never_written: set[str] = set()

    def evidence(self, session: str, known_file: str, call: CallFacts) -> Evidence:
        """`known_file` is the transcript that the session's hook named, if one did."""
        if call.session not in ("", session):
            session, known_file = call.session, ""
        deadline = time.monotonic() + (0 if session in self._never_written else _FLUSH_SECONDS)
        while True:
            logs = self._read(session, known_file)
            own = next((log for log in logs if not call.id or call.id in log.calls), None)
            if own or not call.id or time.monotonic() > deadline:
                break
            time.sleep(_POLL)
        if not logs:
            self._never_written.add(session)
            return Evidence(kinds=set(call.kinds))
        caller, main = own or logs[0], logs[0]
        logs += self._ancestors(session, main)
        readings = [
            reading
            for log in logs
            for reading in log.readings
            # A subagent has not read the report that it has yet to give.
            if caller is log
            or reading.kind != "subagent"
            or not reading.name
            or reading.name in log.answered
        ]
        kinds = {*call.kinds, *caller.kinds}
        kinds |= {"fork"} if main.copied_from else set()
        ancestors = [each for log in logs for each in (log.parent, *log.copied_from) if each]
        return Evidence(own is not None, readings, kinds, main.turn, main.is_planning, ancestors)

    def _ancestors(self, session: str, log: _Log) -> Iterator[_Log]:
        seen = {session}
        while log.parent and log.parent not in seen:
            seen.add(log.parent)
            if not (logs := self._read(log.parent, "")):
                yield _Log(readings={Reading("host"): None})  # what it inherits cannot be known
                return
            yield from logs
            log = logs[0]

    def _read(self, session: str, known_file: str) -> list[_Log]:
        """The session's own first."""
        files = [Path(known_file)] if known_file else []
        for root in self._roots if _SESSION_ID.fullmatch(session) else ():
            with contextlib.suppress(OSError):
                files += self._transcripts.of_session(root, session)
        return list(filter(None, map(self._follow, dict.fromkeys(p.resolve() for p in files))))

    def _follow(self, path: Path) -> _Log | None:
        log = self._logs.get(path) or _Log()
        try:
            if path.stat().st_size < log.offset:
                log.offset = 0  # rewritten; what it had read stays read
            for record, offset in records_from(path, log.offset):
                for event in events_of(self._transcripts, record) if record else ():
                    log.take(event)
                log.offset = offset
        except OSError:
            return self._logs.get(path)
        return self._logs.setdefault(path, log)
