"""Erasing forgotten text for good, from everything that was derived from it."""

import contextlib

from fleet_memory.core.errors import FAILURES, is_damage, tolerating
from fleet_memory.core.records import TRASH_DAYS
from fleet_memory.core.secrets import SCAN_VERSION
from fleet_memory.platform.locks import locked
from fleet_memory.store import meta
from fleet_memory.store.change import Action
from fleet_memory.store.store import Store


def finish_purges(store: Store) -> bool:
    """Purge expired trash and finish pending purges. Return False while any is still pending."""
    with contextlib.suppress(*FAILURES):
        if store.persistent:
            store.days.record_today()
        _expire_trash(store)
        if (store.get(meta.SCAN_VERSION) or SCAN_VERSION) < SCAN_VERSION:
            with locked(store.home.lock("purge"), store.timeout):
                from fleet_memory.worker.erasure import rescan

                rescan(store)
        if store.get(meta.PURGE_PENDING):
            # A command and the worker take turns: side by side, each is in the other's way.
            with locked(store.home.lock("purge"), store.timeout):
                from fleet_memory.worker.erasure import erase_traces

                erase_traces(store)
    return not store.get(meta.PURGE_PENDING)


def _expire_trash(store: Store) -> None:
    deadline = store.days.ago(TRASH_DAYS)
    if store.records.trashed_before(deadline):
        with store.writing() as writer:
            for record in store.records.trashed_before(deadline):
                writer.apply_as_owner(Action.EXPIRE, record.memory)


def turns_erased_with(store: Store, memory_id: str) -> int:
    with tolerating(is_damage):
        return int(store.archive().get(meta.TURNS_ERASED).get(memory_id, 0))
    return 0
