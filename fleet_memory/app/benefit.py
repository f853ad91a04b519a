"""What memory has done and cost, as far as that can be counted. Nothing here is an estimate."""

import bisect
import datetime
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from fleet_memory.core import clock
from fleet_memory.core.errors import is_damage, tolerating
from fleet_memory.core.findings import LESSON, Finding, Stage
from fleet_memory.core.records import ActivityKind, State
from fleet_memory.core.text import counted
from fleet_memory.runtime import Runtime
from fleet_memory.store.store import Store
from fleet_memory.store.tallies import MODEL

WEEKS = 8


class Week(NamedTuple):
    start: float
    """Its Monday's beginning, in local time."""
    learned: int = 0
    """New memories that were saved, captured or learned, and are still kept."""
    starts: int = 0
    """How often a session or a subagent was given its index."""
    recalled: int = 0
    """Memories and passages that were given with a prompt or a tool call."""
    stopped: int = 0
    handoffs: int = 0
    tokens: int = 0
    """All that hooks and memory tools have added to sessions."""
    model_tokens: int = 0

    @property
    def cost(self) -> int:
        return self.tokens + self.model_tokens


class Occurrences(NamedTuple):
    sessions: int
    of: int | None
    """How many sessions were looked at; None if some of them are no longer kept."""


class Repeats(NamedTuple):
    """In how many sessions a mistake was made, or an instruction typed, before and since."""

    finding: Finding
    learned: float
    before: Occurrences
    since: Occurrences

    def to_json(self) -> dict[str, Any]:
        counts = {"before": self.before._asdict(), "since": self.since._asdict()}
        about = {key: getattr(self.finding, key) for key in ("id", "kind", "name")}
        return about | {"learned": clock.iso(self.learned)} | counts


class Benefit(NamedTuple):
    weeks: list[Week]
    """The earliest first. The last is the current one."""
    repeats: list[Repeats]
    """Those that still recur first, then the most repeated."""

    @property
    def total(self) -> Week:
        return Week(self.weeks[0].start, *map(sum, list(zip(*self.weeks, strict=True))[1:]))

    @property
    def is_empty(self) -> bool:
        return not (any(self.total[1:]) or self.repeats)

    def lines(self) -> Iterator[str]:
        total = self.total
        done = [
            f"{counted(total.learned, 'memory', 'memories')} learned",
            f"{counted(total.starts, 'start')} with memory",
            f"{total.recalled:,} recalled",
            f"{counted(total.stopped, 'call')} stopped",
            counted(total.handoffs, "handoff"),
        ]
        yield f"In {WEEKS} weeks: {', '.join(done)}."
        model = f", and {total.model_tokens:,} of the text model" * bool(total.model_tokens)
        yield f"That cost about {counted(total.tokens, 'token')} in sessions{model}."
        yield self.repeats_line

    @property
    def repeats_line(self) -> str:
        parts = []
        for is_a_lesson, noun in ((True, "mistake"), (False, "instruction")):
            if own := [r for r in self.repeats if (r.finding.kind == LESSON) is is_a_lesson]:
                before, since = (sum(getattr(r, side).sessions for r in own) for side in _SIDES)
                later = f"{since:,} since" if any(r.since.of for r in own) else _NOT_YET
                came = f"came up {counted(before, 'time')} before being learned"
                parts.append(f"{counted(len(own), noun)} {came}, {later}.")
        return " ".join(parts) or "No repeated mistake or instruction is learned yet."

    def to_json(self) -> dict[str, Any]:
        weeks = [week._asdict() | {"start": clock.iso(week.start)} for week in self.weeks]
        return {"weeks": weeks, "repeats": [each.to_json() for each in self.repeats]}


_SIDES = ("before", "since")
_NOT_YET = "and no later session is checked yet"
_BY_EVENT = {
    ActivityKind.INDEX: "starts",
    ActivityKind.GUARD: "stopped",
    ActivityKind.HANDOFF: "handoffs",
}


def count_benefit(runtime: Runtime) -> Benefit:
    store, repeats = runtime.store, list[Repeats]()
    with tolerating(is_damage):  # of the archive, which has a notice of its own
        repeats = sorted(_repeats(store), key=lambda r: (-r.since.sessions, -r.before.sessions))
    return Benefit(_weeks(store), repeats)


def _weeks(store: Store) -> list[Week]:
    today = datetime.date.fromtimestamp(clock.now())
    days = (today - datetime.timedelta(today.weekday() + 7 * n) for n in reversed(range(WEEKS)))
    mondays = [datetime.datetime.combine(day, datetime.time()).timestamp() for day in days]
    counts = [Counter[str]() for _ in mondays]

    def week_of(moment: float) -> Counter[str]:
        return counts[max(bisect.bisect(mondays, moment) - 1, 0)]

    for moment in store.tallies.learned_since(mondays[0]):
        week_of(moment)["learned"] += 1
    for hour, kind, events, memories, tokens in store.tallies.since(mondays[0]):
        week = week_of(hour * clock.HOUR)
        week["model_tokens" if kind == MODEL else "tokens"] += tokens
        if kind in (ActivityKind.PACK, ActivityKind.TOOL):
            week["recalled"] += memories
        elif kind in _BY_EVENT and memories:
            week[_BY_EVENT[ActivityKind(kind)]] += events
    return [Week(start, **week) for start, week in zip(mondays, counts, strict=True)]


def _repeats(store: Store) -> Iterator[Repeats]:
    """Count only in the sessions that were looked at, since silence in others shows nothing."""
    closed = store.projects.excluded_ids()
    given = store.findings.at_stage(Stage.GIVEN, Stage.ACCEPTED)
    looked_at: dict[tuple[bool, str], dict[str, float]] = defaultdict(dict)
    for is_a_lesson in (True, False) if given else ():
        for id_, project, started in store.archive().conversations.starts(not is_a_lesson):
            if project not in closed and (store.settings().lessons or not is_a_lesson):
                looked_at[is_a_lesson, project][id_] = looked_at[is_a_lesson, ""][id_] = started
    for finding in given:
        record, is_a_lesson = store.records.get(finding.id), finding.kind == LESSON
        if not (record and record.state is State.LIVE) or finding.project in closed:
            continue
        seen = [(each.conversation, each.at) for each in finding.evidence]
        if is_a_lesson:  # its evidence follows only when the worker has run
            failures = store.archive().failures.with_cause(finding.subject)
            own = (f for f in failures if finding.project in ("", f.project))
            seen += ((f.conversation, f.at) for f in own if f.project not in closed)
        learned, sessions = record.memory.created, looked_at[is_a_lesson, finding.project]
        before = {id_ for id_, at in seen if at <= learned}
        since = {id_ for id_, at in seen if at > learned}
        earlier = {id_ for id_, started in sessions.items() if started <= learned}
        yield Repeats(
            finding,
            learned,
            Occurrences(len(before), len(earlier) if before <= earlier else None),
            Occurrences(len(since), len(sessions.keys() - earlier | since)),
        )
