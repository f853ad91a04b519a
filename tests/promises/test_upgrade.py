"""A new version is installed, and migrates the store, under processes that are running."""

import shutil
import sqlite3
import sys
from pathlib import Path

import pytest

import fleet_memory
from fleet_memory.core.errors import StoreUnavailable
from fleet_memory.store.database import Database
from support.world import eventually, write


@pytest.mark.slow
@pytest.mark.processes
def test_a_sessions_server_and_the_worker_become_the_new_version(on_world):
    installed = on_world.root / "site"
    shutil.copytree(Path(fleet_memory.__file__).parent, installed / "fleet_memory")
    env, program = {"PYTHONPATH": str(installed)}, [sys.executable, "-m", "fleet_memory"]
    on_world.ok("worker", "stop")
    server = on_world.mcp(env=env, command=[*program, "mcp", "--agent", "claude"])
    server.save("before")
    server.save("aside", scope="thread")
    on_world.spawn("hook", "claude", "SessionStart", stdin="{}", env=env, command=program)
    lock = on_world.store / "worker.lock"
    eventually(lock.read_text)
    old_worker = lock.read_text()

    write(installed / "fleet_memory/version.py", '__version__ = "99.0"\n')
    eventually(lambda: server.request("initialize")["result"]["serverInfo"]["version"] == "99.0")
    server.save("after")
    server.ok("memory_read", name="aside")
    eventually(lambda: lock.read_text() not in ("", old_worker))
    assert on_world.names() == ["after", "before"]
    assert server.close() == 0


@pytest.mark.slow
@pytest.mark.processes
def test_a_running_server_does_not_write_to_a_store_that_was_migrated_under_it(on_world):
    server = on_world.mcp()
    server.save("before")
    with sqlite3.connect(on_world.store / "state.db") as db:
        db.execute("PRAGMA user_version = 99")
    assert "newer" in server.refused("memory_save", name="after", description="d", body="b")
    assert db.execute("SELECT count(*) FROM memories").fetchone() == (1,)


@pytest.mark.slow
@pytest.mark.processes
def test_migrations_run_in_order_from_the_stored_format_and_all_or_none(tmp_path):
    steps = ["CREATE TABLE t (a); INSERT INTO t VALUES (1)", "UPDATE t SET a = a + 1"]
    Database(tmp_path / "db", 1, steps[:1]).connection.close()
    with pytest.raises(StoreUnavailable):
        Database(tmp_path / "db", 1, [*steps, "nonsense"])
    for _ in range(2):
        assert Database(tmp_path / "db", 1, steps).column("SELECT a FROM t") == [2]
