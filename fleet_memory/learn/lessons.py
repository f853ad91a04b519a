"""Lessons: a command that failed for one reason in two sessions, and what then worked."""

import itertools
from collections.abc import Iterator, Sequence

from fleet_memory.core import words
from fleet_memory.core.archive_records import ConversationEntry
from fleet_memory.core.command_errors import VAGUE, Reason
from fleet_memory.core.findings import LESSON, Evidence, Finding, Stage, origin_for
from fleet_memory.core.ids import new_id
from fleet_memory.core.lessons import NO_FIX, Failure, best_fixed, lesson_text, without_count
from fleet_memory.core.memory import USER_SCOPE
from fleet_memory.core.records import State
from fleet_memory.learn.findings import is_declined, propose, refresh, renewed, retire, scope_of
from fleet_memory.policy.survey import Survey
from fleet_memory.policy.view import View
from fleet_memory.store.principal import OWNER
from fleet_memory.store.reconcile import reconcile
from fleet_memory.store.store import Store

_LEAST_SESSIONS = 2
_MOST_TRIGGERS = 3
_NAMES = {
    Reason.PATTERN: "unquoted patterns",
    Reason.FOLDER: "shell's folder",
    Reason.BANG: "exclamation marks",
}
_UNSURE = "No fix was seen, so only you can say whether this will last."
_UNSAFE = "Its fix is not plainly the same work, and an error's text can be planted."


def lessons_due(store: Store) -> list[str]:
    """Return the projects whose failures have changed."""
    return store.archive().failures.changed_projects() if store.settings().lessons else []


def draw_lessons(store: Store, projects: Sequence[str], run: int, may_give: bool = True) -> int:
    """Bring these projects' lessons up to date, and return how many are new."""
    failures, new = store.archive().failures, 0
    survey, closed = Survey(store), store.projects.excluded_ids()
    forgotten = store.derivations.forgotten()

    def is_open(each: Failure) -> bool:
        cutoff, entry = (
            survey.cutoff(each.conversation),
            ConversationEntry(each.position, "", each.at, ""),
        )
        is_hidden = each.conversation in forgotten or (cutoff and cutoff.covers(entry))
        return each.project not in closed and not is_hidden

    if may_give:
        reconcile(store)
    for project in projects:
        with failures.drawing(project):
            for cause in failures.causes_in(project):
                everywhere = list(filter(is_open, failures.with_cause(cause)))
                here = [each for each in everywhere if each.project == project]
                if len({each.project for each in everywhere}) > 1:
                    new += _update(store, everywhere, "", run, may_give)
                if here and not store.records.learned(origin_for(cause), [USER_SCOPE]):
                    new += _update(store, here, project, run, may_give)
    return new


def _update(store: Store, group: list[Failure], project: str, run: int, may_give: bool) -> bool:
    """Make, change or retire the lesson of failures with one cause. Return whether it is new."""
    subject = origin_for(group[0].cause)
    known = store.findings.with_origin(subject, project)
    finding = _lesson_of([each for each in group if not each.is_void], project)
    if known and known.is_declined:
        return False
    if not finding:
        has_worked = any(each.is_void for each in group)
        if known and known.stage is not Stage.RETIRED and has_worked and may_give:
            retire(store, known, run)
        return False
    if known:
        finding = known._replace(
            text=finding.text,
            doubt=finding.doubt,
            triggers=finding.triggers,
            evidence=finding.evidence,
        )
    if known and known.is_a_memory:
        if finding.doubt and without_count(finding.text) != without_count(known.text):
            finding = finding._replace(text=known.text)  # nobody saw the new one
        if may_give:
            refresh(store, finding)
        return False
    elsewhere = store.records.learned(subject, [scope_of(store, finding)], tuple(State))
    if is_declined(store, finding) or any(
        _stands_or_was_forgotten(store, r.memory.id) for r in elsewhere
    ):
        return False
    here = OWNER._replace(scope_ref=scope_of(store, finding))
    if store.records.team_lessons(group[0].cause, View(store, here).scope_refs()):
        return False
    is_new = not known or known.stage is Stage.RETIRED
    propose(store, renewed(store, finding) if known and is_new else finding, run, may_give)
    return is_new


def _stands_or_was_forgotten(store: Store, memory_id: str) -> bool:
    """Tell of the same lesson from another device, or from a project that shares the scope."""
    record = store.records.get(memory_id)
    return bool(record and record.state is State.LIVE) or store.tombstones.knows(memory_id)


def _lesson_of(group: Sequence[Failure], project: str) -> Finding | None:
    fixed = best_fixed(group) or _unfixed(group)
    if fixed is None or (not project and fixed.reason == Reason.IGNORED):
        return None
    # After a vague error, the fix has to recur as well.
    counted = (each for each in group if each.fix or fixed.reason not in VAGUE)
    if len({each.conversation if project else each.project for each in counted}) < _LEAST_SESSIONS:
        return None
    text = lesson_text(fixed, len({each.conversation for each in group}))
    is_a_warning = fixed.reason == Reason.REFUSED or fixed.fix == NO_FIX
    about = _NAMES.get(Reason(fixed.reason)) or fixed.subject
    name = next(words.names_for(f"{about} lesson"))
    triggers = dict.fromkeys(each.trigger for each in reversed(group))
    return Finding(
        *(new_id(), LESSON, project, origin_for(fixed.cause, project), name, text, Stage.DRAFT),
        is_for_user=not project,
        doubt="" if fixed.is_safe else _UNSURE if is_a_warning else _UNSAFE,
        triggers=tuple(itertools.islice(triggers, _MOST_TRIGGERS)),
        evidence=tuple(_evidence(group)),
    )


def _unfixed(group: Sequence[Failure]) -> Failure | None:
    """Return a failure that is worth a warning though no fix was seen, since it keeps coming."""
    is_frequent = len({each.conversation for each in group}) > _LEAST_SESSIONS
    is_plain = is_frequent and group[-1].reason not in VAGUE
    return group[-1]._replace(fix=NO_FIX, is_safe=False) if is_plain else None


def _evidence(group: Sequence[Failure]) -> Iterator[Evidence]:
    return (Evidence(each.conversation, each.position, each.at, each.shape) for each in group)
