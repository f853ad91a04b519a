"""A plan as a preview whose items the owner picks from, page by page."""

from __future__ import annotations

from collections.abc import Callable

from fleet_memory.core.errors import InvalidInput, Outdated
from fleet_memory.transfer.plan import Item, Plan, Status
from fleet_memory.web.console.outcomes import Go, Outcome, Show, url
from fleet_memory.web.console.visit import Visit

Apply = Callable[[Visit, list[Item] | None], Outcome]
"""Given the picked items, or None if that is all of them."""


def preview(plan: Plan, verb: str, cancel: str, apply: Apply, can_pick: bool = True) -> Show:
    items, left_out = _ordered(plan), set[int]()
    changing = {at for at, item in enumerate(items) if _changes(item, verb)}

    def proceed(visit: Visit) -> Outcome:
        shown, picked = (set(visit.given.getlist(name)) for name in ("shown", "picked"))
        for position in (at for at in changing if str(at) in shown):
            (left_out.discard if str(position) in picked else left_out.add)(position)
        if visit["do"] == "apply":
            if changing and left_out == changing:
                raise InvalidInput("Pick at least one item.")
            return apply(visit, [items[at] for at in changing - left_out] if left_out else None)
        if visit["do"] in ("all", "none"):
            left_out.clear()
            left_out.update(changing if visit["do"] == "none" else ())
        page = visit.number("do") or visit.number("page")
        return Go(url(f"/tasks/{visit['id']}", page=page))

    values = {"plan": plan, "items": items, "verb": verb, "cancel": cancel, "is_done": False}
    choice = {"changing": changing, "left_out": left_out, "can_pick": can_pick}
    return Show("plan", values | choice, 200, proceed)


def result(plan: Plan, verb: str, back: str) -> Show:
    values = {"plan": plan, "items": _ordered(plan), "verb": verb, "cancel": back, "is_done": True}
    return Show("plan", values | {"can_pick": False})


def _changes(item: Item, verb: str) -> bool:
    """An export removes the notes of forgotten memories."""
    is_removed = verb == "Export" and item.status is Status.FORGOTTEN and item.memory is not None
    return is_removed or item.status in (Status.NEW, Status.UPDATE)


def _ordered(plan: Plan) -> list[Item]:
    return sorted(plan.items, key=lambda item: item.status is Status.UNCHANGED)


def check_unchanged(seen: Plan, now: Plan, picked: list[Item] | None) -> None:
    keys = None if picked is None else {item.key for item in picked}

    def effects(plan: Plan) -> set[tuple[str, Status, int]]:
        wanted = (item for item in plan.items if keys is None or item.key in keys)
        return {(i.key, i.status, i.memory.revision if i.memory else 0) for i in wanted}

    if effects(seen) != effects(now):
        raise Outdated(
            "Something has changed since this preview, so nothing was done. Preview again."
        )
