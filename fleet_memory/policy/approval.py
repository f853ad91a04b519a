"""Reviewing, approving and rejecting held changes and tidy-up suggestions."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fleet_memory.core import clock
from fleet_memory.core.diffs import content_diff
from fleet_memory.core.errors import Outdated
from fleet_memory.core.ids import digest
from fleet_memory.core.memory import APPROVED, Content, Memory
from fleet_memory.core.records import KEPT, ProposalKind
from fleet_memory.store.change import Action, Change
from fleet_memory.store.guards import Guard
from fleet_memory.store.principal import OWNER
from fleet_memory.store.proposals import Proposal, Proposed
from fleet_memory.store.reconcile import reconcile
from fleet_memory.store.store import Store


@dataclass(frozen=True)
class ProposalStep:
    """A proposal's change to one memory, together with that memory's current state."""

    proposed: Proposed
    current: Memory | None
    is_outdated: bool
    where: str
    link_names: Mapping[str, str]
    ends: Sequence[Guard] = ()
    """The guards that approving it ends."""
    rewords: Sequence[Guard] = ()
    """The guard that would give the new text."""

    @property
    def for_guards(self) -> list[str]:
        """What approving it does to guards, as clauses."""
        said = (("ends", self.ends), ("changes the text of", self.rewords))
        return [
            f"{verb} the guard {memory.name} on {', '.join(patterns)}"
            for verb, guards in said
            for memory, patterns in guards
        ]

    @property
    def action(self) -> str:
        if self.proposed.content is None:
            return "forget"
        return "update" if self.current else "create"

    @property
    def name(self) -> str:
        about = self.current or self.proposed.content
        return about.name if about else ""

    @property
    def content(self) -> Content | None:
        """The content to apply. Only a teammate's change alters the pin and the agent limits.

        Those are for people to set, so an agent's or a model's change keeps the current ones.
        """
        content, current = self.proposed.content, self.current
        if content and current and self.proposed.revision_id is None:
            return content._replace(pinned=current.pinned, agents=current.agents)
        return content

    @property
    def diff(self) -> str:
        before = self.current.content if self.current else None
        return content_diff(before, self.content, self.link_names)


@dataclass(frozen=True)
class PendingProposal:
    proposal: Proposal
    steps: list[ProposalStep]

    @property
    def id(self) -> str:
        return self.proposal.id

    @property
    def reason(self) -> str:
        """Why it was held or suggested."""
        return self.proposal.reason

    @property
    def title(self) -> str:
        return "; ".join(
            ", which ".join([f"{step.action} {step.name} ({step.where})", *step.for_guards])
            for step in self.steps
        )

    @property
    def is_outdated(self) -> bool:
        return any(step.is_outdated for step in self.steps)

    @property
    def source_names(self) -> str:
        """The sources that the user could trust, in words; empty if none has a name."""
        return ", ".join(entry for _, entry in self.proposal.sources)

    @property
    def fingerprint(self) -> str:
        """A hash that changes whenever the proposal, or a memory that it would replace, does."""
        revisions = [step.current and step.current.revision for step in self.steps]
        return digest(json.dumps([self.proposal, revisions, self.title]))[:16]

    def to_json(self) -> dict[str, Any]:
        about = self.proposal
        return {
            "id": about.id,
            "name": self.steps[0].name,
            "at": clock.iso(about.at),
            "author": about.author._asdict(),
            "reason": about.reason,
            "evidence": about.evidence,
            "sources": [{"setting": key, "entry": entry} for key, entry in about.sources],
            "outdated": self.is_outdated,
            "changes": [
                {"action": step.action, "name": step.name, "diff": step.diff}
                | {"scope": step.proposed.scope_ref.scope}
                for step in self.steps
            ],
        }


class Review:
    def __init__(self, store: Store, kind: ProposalKind) -> None:
        self._store, self._kind, self._proposals = store, kind, store.proposals

    def pending(self) -> list[PendingProposal]:
        return list(map(self._with_current_state, self._proposals.all(self._kind)))

    def get(self, proposal_id: str) -> PendingProposal | None:
        found = self._proposals.get(proposal_id)
        return self._with_current_state(found) if found and found.kind is self._kind else None

    def approve(
        self, seen: PendingProposal, overwrite: bool = False
    ) -> list[tuple[ProposalStep, Memory]]:
        """Apply exactly what the user has seen, or nothing. Return each step with its result."""
        reconcile(self._store)
        with self._store.writing() as writer:
            if self._proposals.get(seen.proposal.id) != seen.proposal:
                raise Outdated(f"{seen.title}: it is void, or was replaced meanwhile.")
            now = self._with_current_state(seen.proposal)
            if now.is_outdated and not overwrite:
                advice = "--overwrite replaces it."
                raise Outdated(f"{now.title}: the memory has changed since. {advice}")
            if any(
                set(step.for_guards) - set(shown.for_guards)
                for step, shown in zip(now.steps, seen.steps, strict=True)
            ):
                raise Outdated(f"{now.title}: that guard has changed since. Review it again.")
            self._proposals.drop(seen.proposal.id, "approved")
            author = seen.proposal.author._replace(check=APPROVED)
            is_a_merge = self._kind is ProposalKind.TIDY and len(now.steps) > 1
            survivor, applied = None, []
            for step in sorted(now.steps, key=lambda step: step.content is None):
                change = _change(step, is_a_merge)._replace(author=author)
                if change.memory_id == step.proposed.memory_id:
                    change = change._replace(revision_id=step.proposed.revision_id or "")
                memory = writer.apply(change)
                # A forgotten guard is out of force already, and comes back with its memory.
                for guard in step.ends if step.content else ():
                    writer.guards.set(guard.memory.id, ())
                if survivor and is_a_merge:
                    self._store.records.record_merge(memory.id, survivor.id, survivor.revision)
                    writer.guards.move(memory.id, survivor.id)
                survivor = survivor or memory
                applied.append((step, memory))
        return applied

    def reject(self, seen: PendingProposal) -> None:
        with self._store.transaction():
            if self._proposals.get(seen.proposal.id) is None:
                raise Outdated(f"{seen.title}: that is no longer waiting.")
            self._proposals.drop(seen.proposal.id, "rejected")

    def _with_current_state(self, proposal: Proposal) -> PendingProposal:
        steps = [self._with_guards(self._step(each)) for each in proposal.changes]
        return PendingProposal(proposal, steps)

    def _with_guards(self, step: ProposalStep) -> ProposalStep:
        if self._kind is not ProposalKind.HELD:
            return step
        guards, current, content = self._store.guards, step.current, step.content
        is_a_guard = current and guards.has(current.id)
        own = [Guard(current, guards.patterns()[current.id])] if current and is_a_guard else []
        if content is None:
            return replace(step, ends=own)
        is_a_teammates = step.proposed.revision_id is not None  # the guard is not theirs to end
        ends = () if is_a_teammates else guards.superseded_by(content, current)
        rewords = [each for each in own if each.memory.content.claim_hash != content.claim_hash]
        return replace(step, ends=ends, rewords=rewords)

    def _step(self, proposed: Proposed) -> ProposalStep:
        records = self._store.records
        record = records.get(proposed.memory_id)
        if record is None and proposed.content:
            record = records.named(proposed.content.name, proposed.scope_ref)
        current = record.memory if record and record.state in KEPT else None
        project = self._store.projects.get(proposed.scope_ref.owner)
        where = f"project {project.name}" if project else f"{proposed.scope_ref.scope} scope"
        names = records.link_names(proposed.content, current.content if current else None)
        if current is None:
            return ProposalStep(proposed, None, False, where, names)
        is_same = (current.id, current.revision) == (proposed.memory_id, proposed.revision)
        return ProposalStep(proposed, current, not is_same, current.where, names)


def _change(step: ProposalStep, is_a_merge: bool) -> Change:
    current, content = step.current, step.content
    if current is None:
        if content is None:
            raise Outdated("The memory is already forgotten.")
        memory_id, scope_ref, _, _, origin, teammates = step.proposed
        # A teammate may have restored what is in the trash here.
        action = Action.SAVE if teammates is None else Action.SYNC
        return Change(action, OWNER, scope_ref, content, memory_id, origin=origin)
    action = Action.FORGET if content is None else Action.MERGE if is_a_merge else Action.SAVE
    content = content or current.content
    return Change(action, OWNER, current.scope_ref, content, current.id, current.revision)
