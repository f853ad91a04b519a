"""Taking our entries out of a file that others have changed since."""

from __future__ import annotations

from fleet_memory.configedit.apply import UndoStep, find_item
from fleet_memory.configedit.draft import ConfigDraft
from fleet_memory.configedit.values import ABSENT, dotted, same, shown, without


def undo(draft: ConfigDraft, steps: list[UndoStep]) -> None:
    for step in steps:
        current = draft.get(step.path)
        if current is ABSENT:
            continue
        if step.kind == "restore" and same(current, step.ours):  # else the user has chosen since
            _restore(draft, step)
        elif step.kind == "drop":
            while draft.get(step.path) is not ABSENT:
                draft.delete(step.path)
            draft.changes.append(f"- {dotted(step.path)}")
        elif step.kind == "drop_item" and isinstance(current, list):
            while found := find_item(draft.get(step.path), step.ours):
                draft.delete((*step.path, *found))
                draft.changes.append(f"- our item in {dotted(step.path)}")
    made = (step.path for step in steps if step.kind == "prune")
    for path in sorted(made, key=len, reverse=True):
        if draft.get(path) in ({}, []):
            draft.delete(path)
    defaults = [step.path for step in steps if step.kind == "drop_if_alone"]
    if not without(draft.parsed(), defaults):
        for path in defaults:
            draft.delete(path)


def _restore(draft: ConfigDraft, step: UndoStep) -> None:
    if not step.earlier:
        draft.delete(step.path)
        draft.changes.append(f"- {dotted(step.path)}")
    elif not same(step.earlier[0], step.ours):
        draft.set(step.path, step.earlier[0])
        draft.changes.append(f"~ {dotted(step.path)} = {shown(step.earlier[0])}")
