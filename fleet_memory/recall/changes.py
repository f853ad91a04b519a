"""Telling a running session, once, that a memory which it was given no longer reads so."""

import contextlib
import heapq
from collections.abc import Sequence
from typing import NamedTuple

from fleet_memory.core.errors import FAILURES
from fleet_memory.core.findings import LESSON
from fleet_memory.core.lessons import without_count
from fleet_memory.core.memory import SUPERSEDES, Link, Memory
from fleet_memory.core.records import FORGOTTEN, ActivityKind, Record, Revision
from fleet_memory.core.text import tokens_in
from fleet_memory.core.validity import validity_of
from fleet_memory.platform.locks import LockBusy, locked
from fleet_memory.policy.view import View
from fleet_memory.recall.frame import CLOSE, OPEN, how_to_take, inert, unmarked
from fleet_memory.recall.pack_text import entry_for
from fleet_memory.store.activity import Activity, ActivityEvent
from fleet_memory.store.principal import Principal
from fleet_memory.store.store import Store

_OPENING = f"{OPEN}Memories that you were given have changed. Drop what they said before.\n"
_ERASED = "One was erased. Rely on none that memory_read no longer finds."
_GONE = "-"
_TOKENS, _LEAST_TOKENS, _ENTRY_TOKENS = 1_000, 150, 100
_LOCK_TIMEOUT = 0.2
_SHOWING = {
    ActivityKind.INDEX,
    ActivityKind.STARTED,
    ActivityKind.WHOLE,
    ActivityKind.PACK,
    ActivityKind.TOOL,
    ActivityKind.THREAD,
    ActivityKind.READ,
    ActivityKind.CHANGES,
}
_GLIMPSING = {ActivityKind.SEARCH, ActivityKind.SAVE, ActivityKind.UNCHANGED, ActivityKind.CAPTURE}
"""These make a memory known, but may show too little of it to replace what was known before."""


class _Known(NamedTuple):
    at: float
    is_gone: bool = False
    """Whether the session knows that it no longer holds."""


class _News(NamedTuple):
    line: str = ""
    """Empty if the session made the change itself."""
    current: Memory | None = None
    """The memory whose text to give."""
    is_gone: bool = False


def may_have_changes(store: Store, activity: Activity, start: Activity | None) -> bool:
    """Return whether any memory has changed since the reader last heard, which is quick."""
    return _cursor(store, activity, start) < store.records.last_sequence()


def changes_for(
    store: Store,
    principal: Principal,
    activity: Activity,
    start: Activity | None,
    characters: int,
) -> str:
    """Return and record what a reader has yet to hear. `start` has its index, if kept apart."""
    tokens = min(_TOKENS, characters // 4)
    if not principal.session or tokens < _LEAST_TOKENS:
        return ""
    # Calls that run side by side must not both tell it. After a failure, the next one does.
    with contextlib.suppress(LockBusy, *FAILURES), locked(store.home.lock("recall"), _LOCK_TIMEOUT):
        return _tell(View(store, principal), activity, start, tokens)
    return ""


def hear_again(store: Store, activity: Activity, served: Activity) -> None:
    """Have a reader told of all changes since `served`, whose older index it was just given."""
    if began := served.began():
        activity.record(ActivityKind.CHANGES, [f"@{store.records.sequence_at(began)}"])


def _cursor(store: Store, activity: Activity, start: Activity | None) -> int:
    """Return the last revision up to which the reader has heard all that concerns it."""
    if heard := activity.latest(ActivityKind.CHANGES):
        return int(heard[-1][1:])
    began = [at for each in (activity, start) if each and (at := each.began())]
    return store.records.sequence_at(min(began)) if began else store.records.last_sequence()


def _tell(view: View, activity: Activity, start: Activity | None, tokens: int) -> str:
    store, cursor = view.store, _cursor(view.store, activity, start)
    last = store.records.last_sequence()
    if cursor >= last or not view.scope_refs():
        return ""
    # Each list keeps its order, since an old index can be given after newer news.
    lists = (start.events() if start else [], activity.events())
    known = _known(list(heapq.merge(*lists, key=lambda each: each.at)))
    touched = (id_ for id_ in store.records.touched_since(cursor) if id_ in known)
    found = {id_: news for id_ in touched if (news := _news_of(view, id_, known[id_]))}
    shown = {news.current.id: news.current for news in found.values() if news.current}
    weight = f"\nAs they are now. {how_to_take(shown.values())}\n"
    left = tokens - tokens_in(_OPENING + weight + CLOSE)
    share = max(left * 3 // 4 // max(len(shown), 1), _ENTRY_TOKENS)
    lines, entries, told = dict[str, None](), dict[str, str](), list[str]()
    for id_, news in found.items():
        line = inert(f"- {unmarked(news.line)}\n") if news.line else ""
        new = news.current if news.current and news.current.id not in entries else None
        entry = entry_for(new, None, [], min(share, left - tokens_in(line))) if new else ""
        if lines and (tokens_in(line + entry) > left or (new and not entry and left < share)):
            last = cursor  # the rest come with the next hook
            break
        lines |= {line: None} if line else {}
        entries |= {new.id: entry} if new and entry else {}
        left -= tokens_in(line + entry)
        told.append(_GONE * news.is_gone + id_)
    now = weight + "".join(entries.values()) if entries else ""
    text = _OPENING + "".join(lines) + now + CLOSE if lines else ""
    ids = dict.fromkeys([*told, *entries, f"@{last}"])
    activity.record(ActivityKind.CHANGES, ids, tokens_in(text))
    return text


def _known(events: Sequence[ActivityEvent]) -> dict[str, _Known]:
    """Return when the reader last saw each memory. A compaction's summary may keep any of them."""
    known: dict[str, _Known] = {}
    for event in events:
        for id_ in event.memory_ids:
            if event.kind in _SHOWING:
                known[id_.removeprefix(_GONE)] = _Known(event.at, id_.startswith(_GONE))
            elif event.kind in _GLIMPSING:
                known.setdefault(id_, _Known(event.at))
    return known


def _news_of(view: View, memory_id: str, known: _Known) -> _News | None:
    store, own = view.store, view.principal.session
    history = store.records.history(memory_id)
    seen = [each for each in history if each.at <= known.at]
    if not (seen and (record := store.records.get(memory_id))):
        return None
    name, memory = seen[-1].content.name, _readable(view, record)
    by_others = [each for each in history[len(seen) :] if each.author.session != own]
    if memory is None:
        if known.is_gone:
            return None
        is_own = history[-1].author.session == own
        return _News(is_gone=True) if is_own else _loss(view, record, name)
    if memory.successor:
        return None if known.is_gone else _succession(view, memory, known)
    if known.is_gone:
        return _News(f"{memory.name} holds again.", memory)
    steps = zip(history[len(seen) - 1 :], history[len(seen) :], strict=False)
    is_theirs = any(new in by_others and _claim(old) != _claim(new) for old, new in steps)
    if is_theirs and _claim(seen[-1]) != _claim(history[-1]):
        return _News(f"{name} was changed.", memory)
    return None


def _loss(view: View, record: Record, name: str) -> _News:
    """Describe a memory that the reader can no longer see, by the name that it knew."""
    if not name:  # a purge erases that too
        return _News(_ERASED, is_gone=True)
    records = view.store.records
    if survivor := _readable(view, records.get(records.survivor_of(record.memory.id))):
        if survivor.author.session == view.principal.session:
            return _News(is_gone=True)
        is_moved = survivor.name == name and survivor.scope_ref != record.memory.scope_ref
        other = "another of that name" if survivor.name == name else survivor.name
        fate = f"moved to {survivor.where}" if is_moved else f"was merged into {other}"
        return _News(f"{name} {fate}.", survivor, True)
    what = "was forgotten" if record.state in FORGOTTEN else "no longer applies here"
    return _News(f"{name} {what}.", is_gone=True)


def _succession(view: View, memory: Memory, known: _Known) -> _News:
    records, link = view.store.records, Link(SUPERSEDES, memory.id)
    successor = records.successor_of(memory.id)
    history = records.history(successor.memory.id) if successor else []
    linking = next((each for each in history if link in each.content.links), None)
    if linking and (linking.at <= known.at or linking.author.session == view.principal.session):
        return _News(is_gone=True)
    new = _readable(view, successor)
    return _News(f"{memory.name} was superseded{f' by {new.name}' if new else ''}.", new, True)


def _readable(view: View, record: Record | None) -> Memory | None:
    for each in view.store.verified([record] if record else []):
        if view.may_see(each.memory) and each.memory.scope_ref in view.scope_refs():
            return each.memory
    return None


def _claim(revision: Revision) -> object:
    content = revision.content
    if content.type == LESSON:
        description, body = map(without_count, (content.description, content.body))
        content = content._replace(description=description, body=body)
    return content.claim_hash, validity_of(content.properties)
