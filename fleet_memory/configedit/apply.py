"""Applying an adapter's edits to a draft, and working out the steps that undo them."""

import json
from typing import Any, Literal, NamedTuple

from fleet_memory.configedit.draft import ConfigDraft, refuse_secret_in_undo
from fleet_memory.configedit.edits import Append, ConfigFile, Default, Entry, KeyPath, SetKey
from fleet_memory.configedit.values import ABSENT, Steps, dotted, runs_us, same, to_json
from fleet_memory.core.errors import ConfigUnusable
from fleet_memory.core.text import json_or_none

StepKind = Literal["restore", "drop", "drop_item", "prune", "drop_if_alone"]


class UndoStep(NamedTuple):
    kind: StepKind
    path: KeyPath
    ours: Any = None
    earlier: tuple[Any, ...] = ()
    """The value that a `restore` step puts back, as a 1-tuple; empty if the key was absent."""


class Applier:
    def __init__(self, draft: ConfigDraft, file: ConfigFile, saved: list[UndoStep] | None) -> None:
        self._draft = draft
        self._file = file
        self._steps = {(step.kind, step.path): step for step in saved or ()}
        # Our entries with no record of making them came with the file, from another machine.
        self.inherited = saved is None and runs_us(draft.parsed())
        self._replaced = self._read_receipt()

    def apply(self) -> list[UndoStep]:
        for edit in self._file.edits:
            self._draft.require_tables(edit.path)
            match edit:
                case SetKey():
                    self._set_key(edit)
                case Entry():
                    self._entry(edit)
                case Append():
                    self._append(edit)
                case Default():
                    self._default(edit)
        if self._file.receipt and self._replaced:
            self._draft.require_tables(self._file.receipt)
            self._remember(UndoStep("drop", self._file.receipt))
            self._put(self._file.receipt, json.dumps(self._replaced, sort_keys=True))
        return list(self._steps.values())

    def _read_receipt(self) -> dict[str, Any]:
        written = self._draft.get(self._file.receipt) if self._file.receipt else None
        replaced = json_or_none(written)
        return replaced if isinstance(replaced, dict) else {}

    def _set_key(self, edit: SetKey) -> None:
        key, earlier = dotted(edit.path), self._draft.get(edit.path)
        if earlier is ABSENT and edit.only_if_present:
            return
        if same(earlier, edit.value):
            if ("restore", edit.path) in self._steps:
                return
            if self.inherited:
                earlier = self._replaced.get(key, ABSENT)
        self._replaced.pop(key, None)
        if earlier is not ABSENT:
            self._replaced[key] = earlier
        self._replace(edit.path, edit.value, earlier)

    def _entry(self, edit: Entry) -> None:
        existing = self._draft.get(edit.path)
        ours = existing is ABSENT or ("drop", edit.path) in self._steps
        if ours or (self.inherited and runs_us(existing)):
            self._remember(UndoStep("drop", edit.path))
        for field, value in edit.fields.items():
            path = (*edit.path, field)
            self._draft.require_tables(path)
            earlier = self._draft.get(path)
            if ("drop", edit.path) in self._steps or same(earlier, value):
                self._put(path, value)
            else:  # the user registered a server of this name by hand
                step = self._steps.get(("restore", path))
                self._replace(path, value, (*step.earlier, ABSENT)[0] if step else earlier)

    def _append(self, edit: Append) -> None:
        items = self._draft.get(edit.path)
        items = [] if items is ABSENT else items
        if not isinstance(items, list):
            raise ConfigUnusable(f"`{dotted(edit.path)}` should be a list, but is not")
        found = find_item(items, edit.item)
        if found is None or self.inherited or runs_us(edit.item):
            self._remember(UndoStep("drop_item", edit.path, edit.item))
        if found is None:
            self._put((*edit.path, len(items)), edit.item)
        elif not found[1:]:
            # In place: an agent may tie its trust in a hook to the hook's position.
            self._put((*edit.path, *found), edit.item)
        else:
            self._merge_into_shared_list((*edit.path, *found[:2]), edit.item[found[1]])

    def _merge_into_shared_list(self, path: Steps, ours: list[Any]) -> None:
        """Replace our items in a list shared with others, without moving theirs up."""
        present = self._draft.get(path)
        positions = [at for at, one in enumerate(present) if runs_us(one)]
        for at in reversed(positions[len(ours) :]):
            self._draft.delete((*path, at))
            self._draft.changes.append(f"- our item in {dotted(path)}")
        positions += range(len(present), len(present) + len(ours))
        for at, one in zip(positions, ours, strict=False):
            self._put((*path, at), one)

    def _default(self, edit: Default) -> None:
        if self._draft.get(edit.path) is ABSENT:
            self._remember(UndoStep("drop_if_alone", edit.path))
            self._put(edit.path, edit.value)

    def _replace(self, path: KeyPath, value: Any, earlier: Any) -> None:
        kept = () if earlier is ABSENT else (earlier,)
        refuse_secret_in_undo(to_json(kept), dotted(path))
        self._remember(UndoStep("restore", path, value, kept))
        self._put(path, value)

    def _remember(self, step: UndoStep) -> None:
        self._steps[step.kind, step.path] = step
        containers = len(step.path) + (step.kind == "drop_item")
        for depth in range(1, containers):
            above = step.path[:depth]
            if self.inherited or self._draft.get(above) is ABSENT:
                self._steps["prune", above] = UndoStep("prune", above)

    def _put(self, path: Steps, value: Any) -> None:
        earlier = self._draft.get(path)
        if same(earlier, value):
            return
        self._draft.set(path, value)
        was = "" if earlier is ABSENT else f" (was {to_json(earlier)})"
        refuse_secret_in_undo(was, dotted(path))
        self._draft.changes.append(f"{'~' if was else '+'} {dotted(path)} = {to_json(value)}{was}")


def find_item(items: list[Any], ours: Any) -> Steps | None:
    """Return the path to our item in `items`, or None if it is absent.

    If others have added to the item's inner list, return the path to our first element in that.
    """
    for position, item in enumerate(items):
        if same(item, ours):
            return (position,)
        if runs_us(ours) and runs_us(item):
            for key, inner in item.items() if isinstance(item, dict) else ():
                shared = isinstance(inner, list) and not all(map(runs_us, inner))
                if shared and runs_us(inner) and key in ours:
                    return (position, key, next(i for i, one in enumerate(inner) if runs_us(one)))
            return (position,)
    return None
