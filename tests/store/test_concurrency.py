import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from fleet_memory.platform.home import Home
from fleet_memory.store import database, meta
from fleet_memory.store.database import connect, empty_wal, use_wal
from fleet_memory.store.store import Store
from fleet_memory.worker.purge import finish_purges
from support.world import eventually, write

SERVERS = 8


@pytest.mark.slow
@pytest.mark.processes
def test_eight_servers_saving_at_once_lose_nothing(on_world):
    on_world.ok("config", "set", "writes_per_turn", 0)
    on_world.save("shared", "start")
    servers = [on_world.mcp("claude" if number % 2 else "codex") for number in range(SERVERS)]

    def work(number):
        for turn in range(25):
            servers[number].save(f"s{number}x{turn}", f"text {number} {turn}")
            if turn % 5 == 0:
                edit = {"new": f"line {number} {turn}"}
                servers[number].ok("memory_patch", name="shared", edits=[edit])
                servers[number].ok("memory_search", query="text")

    with ThreadPoolExecutor(SERVERS) as pool:
        list(pool.map(work, range(SERVERS)))
    bodies = {memory["name"]: memory["body"] for memory in on_world.ok("list")}
    assert len(bodies.pop("shared").split("\n")) == 1 + SERVERS * 5
    assert bodies == {f"s{n}x{t}": f"text {n} {t}" for n in range(SERVERS) for t in range(25)}
    assert len(list(on_world.store.glob("memories/**/*.md"))) == SERVERS * 25 + 1
    assert len(on_world.found("text", "--limit", 500)) == SERVERS * 25


@pytest.mark.slow
@pytest.mark.processes
def test_of_eight_servers_racing_for_one_name_exactly_one_wins(on_world):
    servers = [on_world.mcp() for _ in range(SERVERS)]

    def attempt(number):
        return servers[number].call("memory_save", name="n", description="d", body=str(number))[0]

    with ThreadPoolExecutor(SERVERS) as pool:
        failures = list(pool.map(attempt, range(SERVERS)))
    assert failures.count(False) == 1
    assert on_world.ok("show", "n")["body"] == str(failures.index(False))


def test_two_that_finish_one_purge_both_say_that_it_is_done(world):
    world.save("n")
    together = threading.Barrier(2, timeout=60)

    def finish(_):
        with Store(Home(world.store)) as store:
            together.wait()
            return finish_purges(store)

    state = world.open_store().db
    with ThreadPoolExecutor(2) as pool:
        for turn in range(30):
            write(world.store / "mirrors/own.git/HEAD", "")
            state.put(meta.PURGE_PENDING, f"purge {turn}")
            assert list(pool.map(finish, range(2))) == [True, True]
            assert not (world.store / "mirrors").exists()


def test_emptying_the_log_waits_for_another_checkpoint(tmp_path):
    with contextlib.ExitStack() as stack:
        ours, other, reader = (
            stack.enter_context(contextlib.closing(connect(tmp_path / "some.db", 60)))
            for _ in range(3)
        )
        use_wal(ours, 60)
        ours.execute("CREATE TABLE notes (text)")
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM notes").fetchall()
        ours.execute("INSERT INTO notes VALUES ('later')")
        held_up = stack.enter_context(ThreadPoolExecutor()).submit(empty_wal, other)
        stack.callback(reader.rollback)
        eventually(lambda: ours.execute("PRAGMA wal_checkpoint").fetchone()[0])
        tries = []

        def let_go_at_the_second_try(statement):
            tries.append("wal_checkpoint" in statement)
            if sum(tries) == 2:
                reader.rollback()

        ours.set_trace_callback(let_go_at_the_second_try)
        assert empty_wal(ours)
        assert held_up.result()
        assert (tmp_path / "some.db-wal").stat().st_size == 0


@pytest.mark.parametrize("name", ["state.db", "index.db"])
def test_one_in_a_hurry_still_waits_for_a_database_to_be_closed(world, monkeypatch, name):
    world.save("n")
    assert world.found("body") == ["n"]
    monkeypatch.setattr(database, "_OPENING", 60)
    closer = connect(world.store / name, 60)
    closer.execute("PRAGMA locking_mode = EXCLUSIVE")  # as SQLite has it to close or recover
    closer.execute("BEGIN EXCLUSIVE")
    threading.Timer(0.2, closer.close).start()
    with Store(Home(world.store), timeout=0.001) as store:
        assert store.index.catch_up()
        assert store.db.one("PRAGMA busy_timeout") == 1
