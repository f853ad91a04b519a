"""What one session was given, read and saved."""

from collections.abc import Iterator
from typing import Any

from fleet_memory.core.records import Session
from fleet_memory.core.text import counted, first_few
from fleet_memory.store.activity import ActivityEvent
from fleet_memory.store.store import Store

Account = dict[str, dict[str, Any]]
HEADINGS = {
    "index": "Given in the index",
    "pack": "Given in packs",
    "tool": "Given with tool calls",
    "thread": "Given from its thread",
    "handoff": "Given a brief to carry on",
    "guard": "Guards that stopped a call",
    "search": "Found by searching",
    "read": "Read",
    "save": "Saved",
    "capture": "Kept in your words",
    "unchanged": "Saved again, unchanged",
    "forget": "Forgot",
    "feedback": "Gave feedback on",
    "held": "Held for approval",
}
_NAMES_SHOWN = 12


def events_of_session(store: Store, session: Session) -> list[ActivityEvent]:
    """Return the events of a session, its launch and its subagents, the oldest first."""
    subagents = store.usage.subagents_of(session.id)
    ids = dict.fromkeys(filter(None, (session.launch, session.id, *subagents)))
    return sorted((e for each in ids for e in store.activity(each).events()), key=lambda e: e.at)


def account_of(store: Store, session: Session) -> Account:
    events, account = events_of_session(store, session), {}
    for kind in HEADINGS:
        own = [event for event in events if event.kind == kind]
        ids = dict.fromkeys(memory_id for event in own for memory_id in event.memory_ids)
        names = [each.memory.name or "(purged)" for each in map(store.records.get, ids) if each]
        account[kind] = {"memories": names, "tokens": sum(event.tokens for event in own)}
    return account


def account_lines(account: Account) -> Iterator[str]:
    for kind, heading in HEADINGS.items():
        names, tokens = account[kind]["memories"], account[kind]["tokens"]
        if tokens or names:
            cost = f" ({counted(tokens, 'token')})" if tokens else ""
            yield f"{heading}{cost}: {first_few(names, _NAMES_SHOWN)}".removesuffix(": ")
