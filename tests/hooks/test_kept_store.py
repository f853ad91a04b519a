"""The store that the worker keeps open between hooks."""

import json
import shutil
import sqlite3

import pytest

from fleet_memory.app.hooks import dispatch
from fleet_memory.hooks.entry import answer_hook


@pytest.mark.posix("an open file cannot be replaced")
def test_it_is_used_again_and_closed_once_its_database_is_replaced(on_world, monkeypatch):
    world, kept = on_world, {}
    monkeypatch.setattr(dispatch, "_kept", kept)

    def answer():
        payload = json.dumps({"session_id": "s1", "cwd": str(world.cwd)}).encode()
        answer_hook(["claude", "SessionStart"], {}, payload, world.env, lambda _: None, True)
        ((_, store),) = kept.values()
        return store

    first = answer()
    assert answer() is first
    state = world.store / "state.db"
    first.db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    shutil.copy(state, world.root / "copy.db").replace(state)
    for leftover in world.store.glob("state.db-*"):
        leftover.unlink()
    with answer() as second, pytest.raises(sqlite3.ProgrammingError, match="closed"):
        assert second is not first
        first.db.execute("SELECT 1")
