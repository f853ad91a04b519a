"""Giving a session or a subagent its index, within what its agent takes from hooks."""

import contextlib
import sqlite3

from fleet_memory.core.errors import FleetMemoryError
from fleet_memory.hooks.call import HookCall, Reply
from fleet_memory.hooks.relay import part_of
from fleet_memory.recall.session_index import IndexLimits, hook_limits, session_index
from fleet_memory.store.activity import Activity, Kind
from fleet_memory.store.index_entries import TO_ADOPT
from fleet_memory.store.store import Store
from fleet_memory.store.switch_state import saved_settings

_TOO_FEW_HOOKS = "Only part of the memory index fits our hooks. `fleet-memory on` mends that."


def give_index(call: HookCall, activity: Activity, setting: str) -> Reply:
    """Answer with an index whose budget is that setting's."""
    if call.store.db.get(TO_ADOPT):
        _finish_migration(call.store)
    settings, options = saved_settings(call.store.db), call.options
    budget = min(settings[setting], settings["index_characters"])
    if "uncapped" in options or "no-index" in options:
        limits = IndexLimits(budget)
    else:
        limits = hook_limits(call.dialect, budget, part_of(options)[1])
    limits = limits._replace(own_characters=settings["index_characters"])
    index = session_index(call.store, call.caller._replace(subagent=call.subagent), limits)
    if "no-index" in options:  # its launch has put the index in its prompt
        activity.record(Kind.WHOLE, index.whole_ids)
        return Reply()
    index.record(activity)
    is_outdated = index.is_capped and call.dialect.notice_path and "standalone" not in options
    first, *more = index.parts or [""]
    return Reply(first, _TOO_FEW_HOOKS if is_outdated else "", more)


def _finish_migration(store: Store) -> None:
    """Slow, but once: the first session after an upgrade may come before any command."""
    from fleet_memory.host.manager import Plugins
    from fleet_memory.host.notes.adoption import adopt_earlier_imports

    # The worker, which this session wakes, tries again.
    with contextlib.suppress(FleetMemoryError, OSError, sqlite3.Error):
        adopt_earlier_imports(store, Plugins().sources)
