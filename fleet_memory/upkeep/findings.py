from __future__ import annotations

from typing import Any, NamedTuple

from fleet_memory.core.memory import Memory
from fleet_memory.store.marks import Mark

DUPLICATE = "duplicate"


class LintFinding(NamedTuple):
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
