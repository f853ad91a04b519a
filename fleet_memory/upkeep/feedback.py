"""Recording an agent's verdict on a memory, which affects its marks and its ranking."""

from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.hidden_text import find_hidden_text
from fleet_memory.core.limits import refuse_secret
from fleet_memory.core.memory import Memory
from fleet_memory.core.text import shorten, storable
from fleet_memory.policy.view import View
from fleet_memory.store.marks import VERDICTS, Mark
from fleet_memory.store.principal import Principal
from fleet_memory.store.store import Store

_REASON_CHARACTERS = 200


def give_feedback(
    store: Store, principal: Principal, memory: Memory, verdict: str, reason: str
) -> None:
    """Record a verdict on a memory.

    A session whose changes are held for review can only cast doubt, and its reason is not stored.
    """
    View(store, principal).require("feedback", memory.scope)
    refuse_secret(reason, "The reason")
    principal.refuse_private(reason)
    if hidden := find_hidden_text(reason):
        raise InvalidInput(f"The reason holds characters that hide text ({hidden}).")
    with store.writing():
        current = store.records.get(memory.id)
        if current is None or current.memory.revision != memory.revision:
            raise InvalidInput(f"{memory.name!r} has just changed. Read it again.")
        if verdict in VERDICTS:
            detail = f"{principal.author.agent} found it {verdict}"
            if reason.strip() and not principal.hold:
                detail += f": {shorten(' '.join(storable(reason).split()), _REASON_CHARACTERS)}"
            store.marks.add(Mark(memory.id, verdict, "", detail, memory.revision))
        elif not principal.hold:
            store.marks.drop(mark for mark in store.marks.of(memory.id) if mark.kind in VERDICTS)
            store.usage.record(memory.id, confirmations=1)
            store.usage.confirm(memory.id, principal.session or principal.agent)
