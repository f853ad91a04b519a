"""Finding memories that have gone stale, with no model."""

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

from fleet_memory.core import clock, words
from fleet_memory.core.errors import Attention, StoreUnavailable
from fleet_memory.core.memory import USER_SCOPE, Memory, Scope, ScopeRef
from fleet_memory.core.names import mentioned_names, name_key
from fleet_memory.core.quotation import words_of
from fleet_memory.core.references import Reference, references_in
from fleet_memory.platform.checkout import find_checkout
from fleet_memory.runtime import Runtime
from fleet_memory.store.activity import Usage
from fleet_memory.store.marks import DANGLING_LINK, JUDGED, Mark, Marks
from fleet_memory.upkeep.default_branch import DefaultBranch

DUPLICATE = "duplicate"
_ATTACHMENT = re.compile(r"\.(png|jpe?g|gif|svg|webp|pdf|mp[34]|canvas|base)$", re.IGNORECASE)
_AT_WORK_IN_THE_INDEX = ("user", "feedback")
"""Types never reported as unused: a preference works from its index line, without being read."""
OF_THE_REPOSITORY = ("missing_path", "missing_symbol")
_ALIKE = 0.7
"""The least share of their words that two memories must have in common to be duplicates."""
_FEWEST_WORDS = 4
_MOST_COMPARED = 200


class LintFinding(NamedTuple):
    memory: Memory
    kind: str
    detail: str
    subject: str = ""
    """What the finding is about, as in `Mark.subject`."""

    @property
    def rank(self) -> tuple[int, bool]:
        """A key that sorts what may mislead an agent before what is merely untidy."""
        kinds = (JUDGED, (*OF_THE_REPOSITORY, "retired_term", "unreadable_limit"), (DUPLICATE,))
        weight = next((n for n, each in enumerate(kinds) if self.kind in each), len(kinds))
        return weight, not self.memory.pinned

    @property
    def mark(self) -> Mark:
        return Mark(self.memory.id, self.kind, self.subject, self.detail, self.memory.revision)

    def to_json(self) -> dict[str, Any]:
        about = {"id": self.memory.id, "scope": self.memory.scope, "project": self.memory.project}
        return {"name": self.memory.name, "kind": self.kind, "detail": self.detail} | about


class Lint:
    def __init__(
        self,
        runtime: Runtime,
        scope_refs: Collection[ScopeRef] | None,
        only_repositories: bool = False,
    ) -> None:
        """Lint these scopes. None means all of them, except for excluded projects.

        With `only_repositories`, look for lost paths and symbols alone, and read no other scope.
        """
        self._only_repositories = only_repositories
        self._store, self._settings, self._cwd = runtime.store, runtime.settings, runtime.cwd
        self.attention: list[Attention] = []
        self._by_scope: dict[ScopeRef, list[Memory]] = defaultdict(list)
        needed = list(scope_refs) if only_repositories and scope_refs is not None else None
        for record in self._store.records.ranked(needed):
            self._by_scope[record.memory.scope_ref].append(record.memory)
        excluded = self._store.projects.excluded_ids()
        everywhere = [scope_ref for scope_ref in self._by_scope if scope_ref.owner not in excluded]
        self._scope_refs = everywhere if scope_refs is None else list(scope_refs)
        self._unjudged: set[ScopeRef] = set()
        found = (finding for scope_ref in self._scope_refs for finding in self._in(scope_ref))
        self.findings = list({finding.mark.key: finding for finding in found}.values())
        self.dismissed: list[LintFinding] = []

    def leave_out_dismissed(self) -> None:
        """Move the findings that the user has dismissed from `findings` to `dismissed`."""
        keys = {mark.key for mark in self._store.marks.all() if mark.dismissed}
        self.dismissed = [each for each in self.findings if each.mark.key in keys]
        self.findings = [each for each in self.findings if each.mark.key not in keys]

    def apply(self, adding: Collection[str] | None = None, insisting: bool = False) -> None:
        """Save findings as marks and clear outdated ones.

        Only the kinds in `adding`, if given, get new marks.
        `insisting` revives dismissed ones.
        """
        marks, found = self._store.marks, {each.mark.key: each for each in self.findings}
        seen = {m.id: m for scope_ref in self._scope_refs for m in self._by_scope[scope_ref]}
        with self._store.writing():
            known = {mark.key: mark for mark in marks.all()}
            for key, mark in known.items():
                memory = seen.get(mark.memory_id)
                if not memory or key in found or mark.kind in JUDGED:
                    continue
                if mark.kind in OF_THE_REPOSITORY:
                    was_judged = memory.scope_ref not in self._unjudged
                else:
                    was_judged = not self._only_repositories
                if was_judged:
                    marks.drop([mark])
            for key, finding in found.items():
                earlier, current = known.get(key), self._store.records.get(finding.memory.id)
                if not (current and current.memory.revision == finding.memory.revision):
                    continue
                if earlier and not (earlier.dismissed and insisting):
                    marks.add(earlier._replace(detail=finding.detail))
                elif adding is None or finding.kind in adding:
                    marks.add(finding.mark)

    def _in(self, scope_ref: ScopeRef) -> Iterator[LintFinding]:
        if not self._only_repositories:
            yield from self._in_the_texts(scope_ref)
        if scope_ref.scope is Scope.PROJECT and self._by_scope[scope_ref]:
            yield from self._missing_in_repositories(scope_ref)

    def _in_the_texts(self, scope_ref: ScopeRef) -> Iterator[LintFinding]:
        memories, names = self._by_scope[scope_ref], self._names_seen_from(scope_ref)
        for memory in memories:
            yield from self._dangling_links(memory, names)
            yield from self._retired_terms(memory)
            yield from self._oversized(memory)
            if memory.validity.until and memory.validity.end is None:
                detail = "its valid_until is no ISO date or time, so it never expires"
                yield LintFinding(memory, "unreadable_limit", detail)
            yield from self._unused(memory)
            yield from (LintFinding(memory, *d) for d in memory.suspect if d.kind in JUDGED)
        yield from _near_duplicates(memories)

    def _names_seen_from(self, scope_ref: ScopeRef) -> set[str]:
        """Return the name keys that links from a scope can resolve to, source file names too."""
        project = self._store.projects.get(scope_ref.owner)
        near = [scope_ref, USER_SCOPE, ScopeRef(Scope.PROJECT, project.bound_to if project else "")]
        is_a_repositorys = project and not self._store.projects.is_shared(project.id)
        reached = near if is_a_repositorys else list(self._by_scope)
        memories = (memory for at in reached for memory in self._by_scope[at])
        own = (name for m in memories for name in (m.name, m.id, PurePath(m.origin).stem))
        return {*map(name_key, own), *self._store.records.earlier_name_keys()}

    def _dangling_links(self, memory: Memory, names: set[str]) -> Iterator[LintFinding]:
        for relation, target in memory.links:
            if self._store.records.get(target) is None:
                detail = f"its {relation} link leads to no memory"
                yield LintFinding(memory, DANGLING_LINK, detail, target)
        links = (n for n in mentioned_names(memory.body) if n == n.strip())  # `[[ -f x ]]` is shell
        notes = (name for name in links if not _ATTACHMENT.search(name))
        unresolved = [n for n in notes if not {name_key(n), name_key(PurePath(n).stem)} & names]
        # An import has turned those that were written with an alias into typed links.
        if not memory.origin or len(unresolved) > len(memory.links):
            for name in unresolved:
                yield LintFinding(memory, DANGLING_LINK, f"[[{name}]] names no memory", name)

    def _retired_terms(self, memory: Memory) -> Iterator[LintFinding]:
        text = f"{memory.name}\n{memory.description}\n{memory.body}"
        for entry in self._settings.retired_terms:
            old, _, new = map(str.strip, entry.partition("="))
            # One that has the new term too is most likely about the change itself.
            if old and _has_term(text, old) and not (new and _has_term(text, new)):
                detail = f'"{old}" is a retired term' + (f', now "{new}"' if new else "")
                yield LintFinding(memory, "retired_term", detail, old)

    def _oversized(self, memory: Memory) -> Iterator[LintFinding]:
        size, most = len(memory.body.encode()), self._settings.oversized_bytes
        if size > most:
            yield LintFinding(memory, "oversized", f"its body has {size:,} bytes, over {most:,}")

    def _unused(self, memory: Memory) -> Iterator[LintFinding]:
        days = self._settings.unused_days
        since = clock.now() - days * clock.DAY
        if days and memory.updated < since and not memory.pinned:
            usage = self._store.usage.of([memory.id]).get(memory.id, Usage())
            # An imported note is as old as its file, but could only be used since it came.
            came = self._store.records.revision(memory.id, memory.revision)
            is_idle = usage.last_used < since and came and came.at < since
            if is_idle and memory.type not in _AT_WORK_IN_THE_INDEX:
                yield LintFinding(memory, "unused", f"no session has used it for {days} days")

    def _missing_in_repositories(self, scope_ref: ScopeRef) -> list[LintFinding]:
        """Find the paths and symbols lost from every repository that shares a scope's memories."""
        current = (each for each in self._by_scope[scope_ref] if not each.validity.has_expired)
        if not (memories := list(filter(_references_of, current))):
            return []
        each_repository, why_not = [], "No working copy of it with a commit is on this machine."
        try:
            written = {memory: self._last_written(memory) for memory in memories}
            for branch in self._default_branches(scope_ref):
                judged = {m: at for m, (at, on) in written.items() if branch.has_merged(on)}
                lost = _lost_references(branch, judged, self._store.marks)
                each_repository.append({finding.mark.key: finding for finding in lost})
                why_not = "Its clone is shallow, so it lacks the history." * branch.is_shallow
        except StoreUnavailable as error:
            each_repository, why_not = [], str(error)
        if why_not:
            message = f"Paths and symbols were not checked in {memories[0].where}. {why_not}"
            self.attention.append(Attention("lint", message))
        if not each_repository:
            self._unjudged.add(scope_ref)
            return []
        first, *others = each_repository
        return [finding for key, finding in first.items() if all(key in each for each in others)]

    def _default_branches(self, scope_ref: ScopeRef) -> Iterator[DefaultBranch]:
        projects = self._store.projects
        members = [p.id for p in projects.all() if p.bound_to == scope_ref.owner]
        for project_id in members or [scope_ref.owner]:
            folders = [self._cwd, *projects.working_copies(project_id)]
            checkouts = (find_checkout(f) for f in folders if f and os.path.isdir(f))
            own = next((c for c in checkouts if project_id in projects.own(c)), None)
            if own and own.git_dir and (branch := DefaultBranch(own, own.git_dir)).name:
                yield branch

    def _last_written(self, memory: Memory) -> tuple[float, str]:
        """Return when and on which branch a memory's text was written, ignoring later pins."""
        at, branch = memory.updated, memory.author.branch
        history = self._store.records.history(memory.id) if memory.revision > 1 else []
        for revision in reversed(history[:-1]):
            if revision.content.text_hash != memory.content.text_hash:
                break
            at = memory.created if revision is history[0] else revision.at
            branch = revision.author.branch
        return at, memory.validity.branch or branch


def clear_outdated_marks(runtime: Runtime) -> None:
    if runtime.store.marks.exist():
        Lint(runtime, None).apply(adding=())


def _has_term(text: str, term: str) -> bool:
    """Return whether `text` has `term` as a whole word, in scripts that separate words."""
    return bool(re.search(rf"(?<![A-Za-z0-9_]){re.escape(term)}(?![A-Za-z0-9_])", text, re.I))


def _references_of(memory: Memory) -> list[Reference]:
    """Return what its text names, and its folder, without which it would reach no session."""
    folder = memory.validity.folder
    return [*references_in(memory), *[Reference(f"{folder}/", path=folder)] * bool(folder)]


def _lost_references(
    branch: DefaultBranch, written: Mapping[Memory, float], marks: Marks
) -> Iterator[LintFinding]:
    """Yield a finding per lost path or symbol. `written` maps memories to their last text edit.

    Two cases are not reported. What the repository never had may belong to another program. What
    was already gone when a memory was written is presumably its topic, in whatever language.
    """
    named = [(memory, each) for memory in written for each in _references_of(memory)]
    absent = {each.path for _, each in named if each.path and not branch.has(each.path)}
    absent -= branch.ignored_among(absent)
    symbols = {each.symbol for _, each in named if each.symbol and not branch.has(each.symbol)}
    removals = branch.removals_of(symbols - branch.in_code(symbols))
    for memory, reference in named:
        loss = branch.loss_of(reference.path) if reference.path in absent else None
        was_there = marks.sightings(memory).get(reference.key)
        if reference.path and not was_there and not branch.had(reference.path):
            was_there = None  # it is named from some subfolder
        commit = loss.commit if loss else removals.get(reference.symbol)
        if commit and was_there is None:
            was_there = branch.is_after(commit, written[memory])
        if not (commit and was_there):
            continue
        if loss:
            fate = f"was renamed to {loss.new_path} on" if loss.new_path else "is not on"
            detail = f"{reference.written} {fate} {branch.name}"
            yield LintFinding(memory, "missing_path", detail, reference.written)
        else:
            detail = f"`{reference.symbol}` is not on {branch.name}"
            yield LintFinding(memory, "missing_symbol", detail, reference.written)


def _near_duplicates(memories: Sequence[Memory]) -> Iterator[LintFinding]:
    """Report the newer of each near-duplicate pair. Only those sharing a rare word can match."""
    ordered = sorted(memories, key=lambda memory: memory.created)
    terms = [set(words.terms(words_of(m.body or m.description), None)) for m in ordered]
    frequency = Counter(term for each in terms for term in each)
    having: dict[str, list[int]] = defaultdict(list)
    for position, (memory, own) in enumerate(zip(ordered, terms, strict=True)):
        if len(own) < _FEWEST_WORDS:
            continue
        by_rarity = sorted(own, key=lambda term: (frequency[term], term))
        rarest = by_rarity[: len(own) - math.ceil(_ALIKE * len(own)) + 1]
        older = sorted({at for term in rarest for at in having[term][:_MOST_COMPARED]})
        for other, theirs in ((ordered[at], terms[at]) for at in older):
            # An agent must not learn the name of a memory that is hidden from it.
            is_comparable = (
                other.agents in ((), memory.agents) and other.validity == memory.validity
            )
            if is_comparable and _are_alike(own, theirs):
                yield LintFinding(memory, DUPLICATE, f"it nearly repeats {other.name}", other.id)
                break
        for term in rarest:
            having[term].append(position)


def _are_alike(one: set[str], other: set[str]) -> bool:
    """Return whether two word sets nearly match. Differing numbers, such as ports, rule it out."""
    differing = one ^ other
    both_have_numbers = all(any(map(str.isdigit, "".join(s & differing))) for s in (one, other))
    return len(one & other) >= _ALIKE * len(one | other) and not both_have_numbers
