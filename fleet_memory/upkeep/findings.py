from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.memory import Memory
from fleet_memory.store.marks import VERDICTS, Mark, Marks
from fleet_memory.store.store import Store

DUPLICATE = "duplicate"


class Finding(NamedTuple):
    memory: Memory
    kind: str
    detail: str
    subject: str = ""
    """What the finding is about, as in `Mark.subject`."""

    @property
    def mark(self) -> Mark:
        return Mark(self.memory.id, self.kind, self.subject, self.detail, self.memory.revision)

    def to_json(self) -> dict[str, Any]:
        about = {"id": self.memory.id, "scope": self.memory.scope, "project": self.memory.project}
        return {"name": self.memory.name, "kind": self.kind, "detail": self.detail} | about


def settle_findings(store: Store, findings: Sequence[Finding], is_dismissed: bool) -> None:
    """Confirm one memory's findings, so that agents are told of them, or dismiss them for good."""
    marks, seen = Marks(store.db), findings[0].memory
    with store.writing():
        now = store.records.get(seen.id)
        if now is None or now.memory.revision != seen.revision:
            raise InvalidInput(f"{seen.name!r} has changed since. Look at it again.")
        known = {mark.key for mark in marks.of(seen.id)}
        for finding in findings:
            if finding.kind not in VERDICTS and (finding.mark.key not in known or not is_dismissed):
                marks.add(finding.mark)
        if is_dismissed:
            marks.dismiss(seen.id)
