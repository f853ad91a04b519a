"""A plan as a preview whose items the owner picks from, page by page."""

from collections.abc import Callable

from fleet_memory.core.errors import InvalidInput
from fleet_memory.transfer.plan import Item, ItemStatus, Plan
from fleet_memory.web.console.outcomes import Outcome, Redirect, Render, url
from fleet_memory.web.console.request import Request

Apply = Callable[[Request, set[str] | None], Outcome]
"""A callback that applies a plan, given the keys of the picked items, or None if all are picked."""


def preview(plan: Plan, verb: str, cancel: str, apply: Apply, can_pick: bool = True) -> Render:
    items, left_out = _unchanged_last(plan), set[int]()
    changing = {at for at, item in enumerate(items) if _changes(item, verb)}

    def proceed(request: Request) -> Outcome:
        shown, picked = (set(request.given.getlist(name)) for name in ("shown", "picked"))
        for position in (at for at in changing if str(at) in shown):
            (left_out.discard if str(position) in picked else left_out.add)(position)
        if request["do"] == "apply":
            if changing and left_out == changing:
                raise InvalidInput("Pick at least one item.")
            keys = {items[at].key for at in changing - left_out}
            return apply(request, keys if left_out else None)
        if request["do"] in ("all", "none"):
            left_out.clear()
            left_out.update(changing if request["do"] == "none" else ())
        page = request.number("do") or request.number("page")
        return Redirect(url(f"/tasks/{request['id']}", page=page))

    values = {"plan": plan, "items": items, "verb": verb, "cancel": cancel, "is_done": False}
    choice = {"changing": changing, "left_out": left_out, "can_pick": can_pick}
    return Render("plan", values | choice, 200, proceed)


def result(plan: Plan, verb: str, back: str) -> Render:
    values = {"plan": plan, "items": _unchanged_last(plan), "verb": verb, "cancel": back}
    return Render("plan", values | {"is_done": True, "can_pick": False})


def _changes(item: Item, verb: str) -> bool:
    """Return whether an item changes anything: a new or updated one, or one an export removes."""
    if item.status is ItemStatus.FORGOTTEN:
        return verb == "Export" and item.memory is not None
    return item.status in (ItemStatus.NEW, ItemStatus.UPDATE)


def _unchanged_last(plan: Plan) -> list[Item]:
    return sorted(plan.items, key=lambda item: item.status is ItemStatus.UNCHANGED)
