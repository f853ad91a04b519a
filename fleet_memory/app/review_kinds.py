"""The kinds of item in Review: how each is found and shown, and what the user may do with it.

No door names a kind to list it, so a new one needs only a row in `KINDS`. Engines are imported
late, since `list` and the memory tools come here too.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from fleet_memory.app.guards import moving_lines
from fleet_memory.app.limiting import Limits
from fleet_memory.app.memories import memories_here
from fleet_memory.core import clock
from fleet_memory.core.errors import FAILURES, Attention, describe
from fleet_memory.core.findings import LESSON, Finding, Stage
from fleet_memory.core.ids import digest
from fleet_memory.core.memory import Content, Memory, Scope, ScopeRef
from fleet_memory.core.properties import values_of
from fleet_memory.core.records import ProposalKind
from fleet_memory.core.text import counted
from fleet_memory.policy.approval import PendingProposal, ProposalStep, Review
from fleet_memory.runtime import Runtime
from fleet_memory.store import meta
from fleet_memory.store.change import Action
from fleet_memory.store.health import held_notice

if TYPE_CHECKING:
    from fleet_memory.app.conflicts import Conflict
    from fleet_memory.app.team_lessons import LessonOffer
    from fleet_memory.upkeep.lint import LintFinding
    from fleet_memory.upkeep.merged_branches import Merged

_CAPTURE_DAYS = 30
_QUOTES_SHOWN = 5
_LARGE_STORE = 200
"""Above this many memories, `status` does not wait for a slow kind's search."""


class Choice(NamedTuple):
    label: str
    done: str
    """What the user is told afterwards."""
    act: Callable[[Runtime, bool], list[Memory] | None]
    """It is told whether to overwrite what has changed since, and returns what it saved."""
    trashes: str = ""
    """The id of the memory that it moves to the trash, so that a door can offer to undo that."""


class ReviewItem(NamedTuple):
    """One thing that waits for the user."""

    title: str
    summary: str
    """Where it comes from, and why it waits."""
    choices: Mapping[str, Choice]
    """Its keys are what can be decided, such as `approve` and `reject`."""
    names: Sequence[str] = ()
    """The names of the memories that it is about."""
    notes: Sequence[str] = ()
    """The evidence for it."""
    text: str = ""
    diffs: Sequence[str] = ()
    sides: Mapping[str, Content | None] | None = None
    """Two versions by their titles, for a door that can show them in place of `diffs`."""
    hint: str = ""
    """What to do in place of a choice that it lacks."""
    warning: str = ""
    fingerprint: str = ""
    """A value that changes when what is shown does."""
    scope_refs: Sequence[ScopeRef] = ()
    session: str = ""
    memory_id: str = ""
    """The memory that the user may want to open or edit."""
    proposal: PendingProposal | None = None
    kind: str = ""
    """Such as `held`, `correction`, `learned`, `captured`, `conflicts`, `merged` or `lint`."""
    id: str = ""

    def approval(self, trust: bool) -> str:
        """Return the choice that approves it, and trusts its sources if asked to and it has any."""
        return "trust" if trust and "trust" in self.choices else "approve"

    def to_json(self) -> dict[str, Any]:
        shown = ("kind", "id", "title", "summary", "names", "notes", "text", "diffs")
        return {key: getattr(self, key) for key in shown} | {"choices": list(self.choices)}


class Found(NamedTuple):
    entries: Mapping[str, Any]
    """What `Kind.describe` takes, by the item's id."""
    unchecked: Sequence[Attention] = ()


class Kind(NamedTuple):
    name: str
    title: str
    noun: tuple[str, str]
    """One item and several, as `status` counts them."""
    find: Callable[[Runtime], Found]
    describe: Callable[[Runtime, Any], ReviewItem | None]
    """It returns None for an entry that was settled since it was found."""
    seconds: float = 0
    """For a kind that is slow to find, how long the console keeps a result."""
    notice: Callable[[int], Attention] | None = None
    """What `status`, `list` and `doctor` say of so many, if they need attention."""

    def is_too_slow(self, runtime: Runtime) -> bool:
        return bool(self.seconds) and sum(runtime.store.records.counts().values()) > _LARGE_STORE

    def search(self, runtime: Runtime) -> Found:
        if not self.seconds:
            return self.find(runtime)
        try:
            return self.find(runtime)
        except FAILURES as error:  # it reads files that are not ours, and must not hide the others
            return Found({}, [Attention(self.name, f"{self.title}: {describe(error)}")])


def require_approver(runtime: Runtime) -> None:
    runtime.require_the_user("approves a change")


def approve_proposal(
    runtime: Runtime, seen: PendingProposal, overwrite: bool = False
) -> list[tuple[ProposalStep, Memory]]:
    """Apply just what the user has seen."""
    require_approver(runtime)
    return Review(runtime.store, seen.proposal.kind).approve(seen, overwrite)


def guards_to_move(approved: PendingProposal) -> list[str]:
    """Return a line for each guard that it has superseded, with the command that moves it."""
    kept = (step for step in approved.steps if step.content)
    return [line for step in kept for line in moving_lines(step.ends, step.name)]


def reject_proposal(runtime: Runtime, seen: PendingProposal) -> None:
    Review(runtime.store, seen.proposal.kind).reject(seen)


def item_of_proposal(pending: PendingProposal) -> ReviewItem:
    about, title, sources = pending.proposal, pending.title, pending.source_names

    def approve(runtime: Runtime, overwrite: bool) -> list[Memory]:
        return [memory for _, memory in approve_proposal(runtime, pending, overwrite)]

    def trust(runtime: Runtime, overwrite: bool) -> list[Memory]:
        from fleet_memory.app.settings import trust_sources

        saved = approve(runtime, overwrite)
        trust_sources(runtime, about.sources)
        return saved

    label = "Approve and overwrite" if pending.is_outdated else "Approve"
    moving = "".join(f" {line}" for line in guards_to_move(pending))
    choices = {"approve": Choice(label, f"Approved: {title}.{moving}", approve)}
    if sources:
        done = f"Approved: {title}. Now trusted: {sources}.{moving}"
        choices["trust"] = Choice("Approve and trust", done, trust)
    done = f"Rejected: {title}."
    choices["reject"] = Choice("Reject", done, lambda runtime, _: reject_proposal(runtime, pending))
    outdated = "The memory has changed since. This is the difference from how it is now."
    return ReviewItem(
        title,
        f"By {about.author.credit}, {clock.age(about.at)}: {about.reason}",
        choices,
        names=[step.name for step in pending.steps],
        notes=about.evidence,
        diffs=[step.diff for step in pending.steps],
        warning=outdated if pending.is_outdated else "",
        fingerprint=pending.fingerprint,
        scope_refs=[change.scope_ref for change in about.changes],
        session=about.author.session,
        proposal=pending,
    )


def _proposals(
    kind: ProposalKind, title: str, noun: str, notice: Callable[[int], Attention] | None = None
) -> Kind:
    """Return the row for a kind that is stored as proposals."""

    def find(runtime: Runtime) -> Found:
        ids, expired = runtime.store.proposals.ids(kind), []
        if ids and kind is ProposalKind.CORRECTION:
            from fleet_memory.capture.settling import expired_suggestions

            expired = expired_suggestions(runtime.store)
        return Found({id_: id_ for id_ in ids if id_ not in expired})

    def describe(runtime: Runtime, id_: str) -> ReviewItem | None:
        pending = Review(runtime.store, kind).get(id_)
        return item_of_proposal(pending) if pending else None

    return Kind(kind.value, title, (noun, f"{noun}s"), find, describe, notice=notice)


def _correction_notice(count: int) -> Attention:
    message = f"{counted(count, 'correction')} of yours could be kept: `fleet-memory review`."
    return Attention("corrections", message)


def _tidy_notice(count: int) -> Attention:
    message = f"{counted(count, 'tidy-up suggestion')}: `fleet-memory tidy` shows them."
    return Attention("tidy", message)


def _id_for(kind: str, memory: Memory) -> str:
    """Return an item's id. It is not the memory's, since a memory can wait as several kinds."""
    return digest(f"{kind} {memory.id}")[:8]


def _item_of_memory(memory: Memory, summary: str, choices: Mapping[str, Choice]) -> ReviewItem:
    item = ReviewItem(memory.name, summary, choices, [memory.name], memory_id=memory.id)
    return item._replace(fingerprint=str(memory.revision), scope_refs=[memory.scope_ref])


def _forgetting(now: Runtime, memory: Memory) -> Choice:
    def forget(runtime: Runtime, _: bool) -> list[Memory]:
        return [memories_here(runtime).forget(memory.id)]

    label = "Forget, and end its guard" if now.store.guards.has(memory.id) else "Forget"
    return Choice(label, f"Forgot {memory.name}.", forget, memory.id)


def _find_captures(runtime: Runtime) -> Found:
    """Find what was lately kept in the user's own words and not yet looked at, newest first."""
    kept, since = runtime.store.get(meta.CAPTURES_KEPT), clock.now() - _CAPTURE_DAYS * clock.DAY
    new = (m for m in runtime.store.captures.memories() if m.id not in kept and m.created > since)
    # One that came from another device was in Review there.
    found = (m for m in new if runtime.store.records.history(m.id)[0].action == Action.SAVE)
    return Found({_id_for("captured", m): m for m in sorted(found, key=lambda m: -m.created)})


def _describe_capture(runtime: Runtime, memory: Memory) -> ReviewItem:
    from fleet_memory.capture.settling import wider_offer

    def keep(runtime: Runtime, _: bool) -> None:
        store = runtime.store
        with store.transaction():
            kept = {*store.get(meta.CAPTURES_KEPT), memory.id}
            store.put(meta.CAPTURES_KEPT, [m.id for m in store.captures.memories() if m.id in kept])

    why = "You asked for this to be remembered, so agents are given it already."
    summary = f"In {memory.where}, {clock.age(memory.created)}: {why}"
    keeping = Choice("Keep", f"Kept {memory.name}.", keep)
    item = _item_of_memory(
        memory, summary, {"approve": keeping, "reject": _forgetting(runtime, memory)}
    )
    return item._replace(text=memory.body or memory.description, hint=wider_offer(memory))


def _find_learned(runtime: Runtime) -> Found:
    store = runtime.store
    if not (store.findings.at_stage(Stage.WAITING) or store.records.has_learned()):
        return Found({})
    from fleet_memory.app.learning import findings_in, needs_the_user

    waiting = filter(needs_the_user, findings_in(runtime, None))
    return Found({digest(f"learned {each.id}")[:8]: each for each in waiting})


def _describe_finding(runtime: Runtime, finding: Finding) -> ReviewItem:
    from fleet_memory.app.learning import accept_finding, reject_finding

    name, project = finding.name, runtime.store.projects.get(finding.project)
    choices = {
        "approve": Choice(
            "Accept", f"Accepted {name}.", lambda now, _: [accept_finding(now, finding)]
        ),
        "reject": Choice(
            "Reject", f"Rejected {name}.", lambda now, _: reject_finding(now, finding)
        ),
    }
    where = "every project" if finding.is_for_user or not project else f"project {project.name}"
    seen = f"{'failed' if finding.kind == LESSON else 'said'} in "
    seen += counted(finding.sessions, "session") if finding.evidence else "sessions elsewhere"
    given = " Until you accept it, agents are given it as inferred." * finding.is_a_memory
    record = runtime.store.records.get(finding.id)
    latest = {each.conversation: each for each in finding.evidence}.values()
    return ReviewItem(
        name,
        f"A {finding.kind} for {where}, {seen}.{given}",
        choices,
        names=[name],
        notes=[f"{clock.iso(each.at)[:10]}: {each.quote}" for each in latest][-_QUOTES_SHOWN:],
        text=record.memory.body if record and not finding.evidence else finding.text,
        warning=finding.doubt,
        fingerprint=finding.fingerprint,
        scope_refs=[ScopeRef(Scope.PROJECT, finding.project)] * bool(finding.project),
        memory_id=finding.id * finding.is_a_memory,
    )


def _find_team_lessons(runtime: Runtime) -> Found:
    if not (runtime.store.teams.all(joined_only=True) and runtime.store.records.has_learned()):
        return Found({})
    from fleet_memory.app.team_lessons import lesson_offers

    return Found({_id_for("share", each.lesson): each for each in lesson_offers(runtime.store)})


def _describe_team_lesson(_: Runtime, offer: LessonOffer) -> ReviewItem:
    from fleet_memory.app.team_lessons import keep_lesson, share_lesson

    lesson, choices = offer.lesson, {}
    for team, scope_ref in offer.places.items():

        def share(runtime: Runtime, _: bool, scope_ref: ScopeRef = scope_ref) -> list[Memory]:
            runtime.require_the_user("offers a lesson to a team")
            return [share_lesson(runtime, lesson, scope_ref)]

        key = "approve" if team == offer.default else f"share:{team}"
        choices[key] = Choice(f"Share with {team}", f"{lesson.name} goes to {team}.", share)
    kept = f"{lesson.name} stays yours."
    choices["reject"] = Choice(
        "Keep to myself", kept, lambda now, _: keep_lesson(now.store, lesson)
    )
    teams = offer.default or " or ".join(offer.places)
    summary = f"Learned in {lesson.where}. The team {teams} would get this text and its triggers."
    step = f"`fleet-memory promote {lesson.id} --team NAME` names its team."
    return _item_of_memory(lesson, summary, choices)._replace(
        text=lesson.content.plain_body or lesson.description,
        notes=[f"trigger {each}" for each in values_of(lesson.properties, "triggers")],
        hint="" if offer.default else step,
    )


def _find_conflicts(runtime: Runtime) -> Found:
    from fleet_memory.app.conflicts import find_conflicts

    return Found({each.id: each for each in find_conflicts(runtime)})


def _describe_conflict(runtime: Runtime, conflict: Conflict) -> ReviewItem:
    from fleet_memory.app.conflicts import Keep, resolve
    from fleet_memory.app.folders import from_home

    def choice(keep: Keep) -> Choice:
        done = f"Resolved {conflict.name}: kept {keep}."
        return Choice(f"Keep {keep}", done, lambda runtime, _: resolve(runtime, conflict, keep))

    name, theirs = conflict.name, "another device" if conflict.source == "sync" else "the note"
    rewrites = "That agent is off, so keeping ours or both also rewrites its note."
    return ReviewItem(
        name,
        f"{conflict.cause} {from_home(conflict.where, runtime.machine.home)}",
        {keep.value: choice(keep) for keep in Keep},
        names=[name],
        diffs=[conflict.diff],
        sides={"Ours: the memory": conflict.sides[0], f"Theirs: {theirs}": conflict.sides[1]},
        hint=f"`fleet-memory conflicts resolve {conflict.id} --keep ours` settles it.",
        warning=rewrites if conflict.writes_to else "",
        fingerprint=conflict.fingerprint,
    )


def _find_merged(runtime: Runtime) -> Found:
    if not any(each.memory.validity.branch for each in runtime.store.records.with_validity(None)):
        return Found({})
    from fleet_memory.upkeep.merged_branches import merged_memories

    found, unchecked = merged_memories(runtime)
    return Found({_id_for("merged", each.memory): each for each in found}, unchecked)


def _describe_merged(runtime: Runtime, merged: Merged) -> ReviewItem:
    from fleet_memory.upkeep.merged_branches import leave_on_branch

    def keep(runtime: Runtime, _: bool) -> list[Memory]:
        memories, lifted = memories_here(runtime), Limits(branch="")
        return [memories.patch(memory.id, [], None, memory.revision, lifted).memory]

    memory, branch = merged.memory, merged.memory.validity.branch
    left = f"{memory.name} stays on {branch}."
    choices = {
        "approve": Choice("Keep for every branch", f"{memory.name} holds on every branch.", keep),
        "reject": Choice("Leave on its branch", left, lambda now, _: leave_on_branch(now, merged)),
        "forget": _forgetting(runtime, memory),
    }
    summary = f"In {memory.where}, and only for the branch {branch}, which {merged.what_happened}."
    return _item_of_memory(memory, summary, choices)._replace(
        text=memory.body or memory.description
    )


def _find_stale(runtime: Runtime) -> Found:
    from fleet_memory.app.lint import run_lint

    by_memory, lint = defaultdict(list), run_lint(runtime, everywhere=True)
    for finding in sorted(lint.findings, key=lambda each: each.rank):
        by_memory[_id_for("lint", finding.memory)].append(finding)
    return Found(dict(by_memory), lint.attention)


def _describe_stale(runtime: Runtime, findings: list[LintFinding]) -> ReviewItem | None:
    from fleet_memory.app.lint import settle_findings

    def settle(is_dismissed: bool, runtime: Runtime, _: bool) -> None:
        settle_findings(runtime, findings, is_dismissed)

    record = runtime.store.records.get(findings[0].memory.id)
    if record is None or (memory := record.memory).revision != findings[0].memory.revision:
        return None
    marked = f"{memory.name} is marked as suspect."
    choices = {
        "approve": Choice("Mark as suspect", marked, partial(settle, False)),
        "reject": Choice("Dismiss", f"Dismissed for {memory.name}.", partial(settle, True)),
        "forget": _forgetting(runtime, memory),
    }
    summary = f"In {memory.where}, and looks stale"
    if memory.suspect:
        del choices["approve"]
        summary += "; agents are told that it is suspect"
    item = _item_of_memory(memory, f"{summary}.", choices)
    return item._replace(notes=[each.detail for each in findings])


_ROWS = [
    _proposals(
        ProposalKind.HELD, "Held saves", "held change", lambda n: Attention("held", held_notice(n))
    ),
    Kind(
        "conflicts", "Conflicts", ("conflict", "conflicts"), _find_conflicts, _describe_conflict, 10
    ),
    _proposals(ProposalKind.CORRECTION, "Your corrections", "correction", _correction_notice),
    Kind("learned", "Learned", ("finding", "findings"), _find_learned, _describe_finding),
    Kind(
        "share",
        "Lessons for a team",
        ("lesson for a team", "lessons for a team"),
        _find_team_lessons,
        _describe_team_lesson,
    ),
    Kind("captured", "Captured", ("capture", "captures"), _find_captures, _describe_capture),
    _proposals(ProposalKind.TIDY, "Tidy-up", "tidy-up suggestion", _tidy_notice),
    Kind(
        "merged",
        "Merged branches",
        ("memory of a merged branch", "memories of merged branches"),
        _find_merged,
        _describe_merged,
    ),
    Kind("lint", "Lint", ("stale memory", "stale memories"), _find_stale, _describe_stale, 60),
]
KINDS = {kind.name: kind for kind in _ROWS}
"""The weightiest first: what agents lack until the user decides, then what only tidies up."""
