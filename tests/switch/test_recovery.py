import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import watchfiles

from fleet_memory import FleetMemory
from fleet_memory.adapters.manager import Plugins
from fleet_memory.core import clock
from fleet_memory.platform.home import Home
from fleet_memory.platform.worker import stop_worker, wake_worker, worker_is_running
from fleet_memory.plugin import hookimpl
from fleet_memory.runtime import Runtime
from fleet_memory.store.principal import OWNER
from fleet_memory.switch import machine
from fleet_memory.switch.machine import Switch
from fleet_memory.transfer.export_plan import ExportOptions
from fleet_memory.worker import loop
from fleet_memory.worker.watcher import Watcher
from support.credentials import fake_token
from support.world import eventually, kinds, messages, note, tree, write


def many_notes(world, count=120):
    return world.claude_notes({f"n{number}.md": note(f"n{number}") for number in range(count)})


def runtime_of(world):
    return Runtime(Home(world.store), world.env, OWNER, world.cwd, Plugins())


def once(action):
    waiting = [action]
    return lambda *_: waiting and waiting.pop()()


def is_switched(world):
    settings = world.claude / "settings.json"
    return settings.exists() and "autoMemoryEnabled" in settings.read_text()


@pytest.mark.slow
@pytest.mark.processes
def test_no_wait_leaves_the_work_to_a_worker_that_then_goes(world):
    many_notes(world)
    before = tree(world.home)
    assert world.ok("on", "--yes", "--no-wait")["phase"] == "importing"
    world.ok("worker", "wait")
    (claude,) = world.ok("status")["agents"]
    assert (claude["phase"], claude["last_result"]["counts"]) == ("on", {"new": 120})
    assert world.ok("off", "--yes", "--no-wait")["phase"] == "writing_back"
    assert "switched off" in world.mcp().refused("memory_index")
    eventually(lambda: tree(world.home) == before)


@pytest.mark.slow
@pytest.mark.processes
def test_the_worker_stays_for_a_session_and_goes_after_it(on_world):
    home = Home(on_world.store)
    server = on_world.mcp()
    server.ok("memory_index")
    on_world.hook()
    eventually(lambda: worker_is_running(home) and home.lock("worker").read_text())
    pid = home.lock("worker").read_text()
    on_world.hook()
    time.sleep(loop.LINGER + 1)
    assert (worker_is_running(home), home.lock("worker").read_text()) == (True, pid)
    os.kill(int(pid), signal.SIGSTOP)  # as a slow scan, or a busy machine, holds it up
    time.sleep(loop.LINGER + 0.5)
    os.kill(int(pid), signal.SIGCONT)
    time.sleep(2)
    assert (worker_is_running(home), home.lock("worker").read_text()) == (True, pid)
    server.close()
    eventually(lambda: not worker_is_running(home))


@pytest.mark.parametrize(("failures", "turns"), [(1, 5), (100, 3)])
@pytest.mark.quick_first(1)
def test_the_worker_outlives_a_slow_failure_but_not_a_lasting_one(
    world, monkeypatch, failures, turns
):
    world.save("anything")
    taken = []

    def fail_at_first(runtime):
        taken.append(runtime)
        if len(taken) <= failures:
            raise OSError("busy")

    monkeypatch.setattr(loop, "LINGER", 0.1)  # less than the pause after a failure
    monkeypatch.setattr(loop, "run_due_jobs", fail_at_first)
    monkeypatch.setattr(loop, "sessions_are_open", lambda _: len(taken) < 4)
    stop_worker(Home(world.store))
    loop.run_worker(Home(world.store), world.env, has_lock=False)
    assert len(taken) == turns


@pytest.mark.worker
@pytest.mark.posix("it has no sessions")
def test_the_worker_leaves_its_wakers_session_on_any_build_of_python(on_world, monkeypatch):
    def as_condas_python(*args, setsid=False, spawn=os.posix_spawn, **options):
        if setsid:
            raise NotImplementedError("posix_spawn: setsid unavailable on this platform")
        return spawn(*args, **options)

    home = Home(on_world.store)
    stop_worker(home)
    monkeypatch.setattr(os, "posix_spawn", as_condas_python)
    wake_worker(home, on_world.env)
    eventually(home.lock("worker").read_text)
    worker = int(home.lock("worker").read_text())
    assert os.getsid(worker) == worker


def test_status_shows_the_progress_of_another_process(world):
    many_notes(world)
    seen = []
    with runtime_of(world) as runtime:
        switch = Switch(runtime, lambda *_: seen.append(world.ok("status")))
        switch.request_on()
        switch.run_pending()
    assert (seen[1]["phase"], seen[1]["agents"][0]["progress"]) == ("importing", [50, 120])


def test_a_flip_in_mid_transfer_ends_in_the_last_wish(world):
    many_notes(world)
    before = tree(world.home)
    with runtime_of(world) as runtime, runtime_of(world) as other:
        switch = Switch(runtime, once(lambda: Switch(other).request_off((), ExportOptions())))
        switch.request_on()
        switch.run_pending()
    assert (world.ok("status")["phase"], tree(world.home)) == ("off", before)
    assert len(world.names()) == 50

    world.ok("on", "--yes")
    for name in ("a", "b", "c"):
        world.save(name)
    with runtime_of(world) as runtime, runtime_of(world) as other:
        switch = Switch(runtime, once(Switch(other).request_on))
        switch.request_off((), ExportOptions())
        switch.run_pending()
    assert (world.ok("status")["phase"], is_switched(world), len(world.names())) == (
        "on",
        True,
        123,
    )


@pytest.mark.slow
@pytest.mark.processes
def test_racing_commands_end_in_one_clean_state(world):
    many_notes(world, 30)
    world.install_codex()
    before = tree(world.home)
    with ThreadPoolExecutor(6) as pool:
        done = list(pool.map(lambda command: world.spawn(command, "--yes"), ["on", "off"] * 3))
    assert [each.returncode for each in done] == [0] * 6, [each.stderr for each in done]
    status = world.ok("status")
    assert [agent["phase"] for agent in status["agents"]] == [status["phase"]] * 2
    assert (is_switched(world), status["attention"]) == (status["phase"] == "on", [])
    world.ok("off", "--yes")
    assert tree(world.home) == before


@pytest.mark.parametrize("desired", ["on", "off"])
@pytest.mark.slow
@pytest.mark.processes
def test_a_sessions_start_carries_on_after_a_kill(world, desired):
    many_notes(world, 3)
    if desired == "off":
        world.ok("on", "--yes")
    with runtime_of(world) as runtime:
        switch = Switch(runtime)
        switch.request_on() if desired == "on" else switch.request_off((), ExportOptions())
    world.hook()
    eventually(lambda: is_switched(world) == (desired == "on"))


def test_the_switch_can_be_set_while_the_home_is_out_of_reach(world):
    many_notes(world, 3)
    before, away = tree(world.home), world.root / "stopped"
    elsewhere = {"cwd": world.root, "env": {"FLEET_MEMORY_HOME": str(world.root / "store")}}
    for desired, waiting in (("on", "importing"), ("off", "writing_back")):
        world.home.rename(away)
        result = world.ok(desired, "--yes", **elsewhere)
        assert (result["phase"], kinds(result)) == (waiting, ["out_of_reach"])
        assert not world.home.exists()
        away.rename(world.home)
        status = world.ok("status", **elsewhere)
        assert (status["phase"], status["memories"], is_switched(world)) == (
            desired,
            3,
            desired == "on",
        )
    assert tree(world.home) == before


def test_an_agent_that_is_gone_for_good_takes_force(on_world):
    on_world.codex.rename(on_world.root / "removed")
    assert "off --force" in messages(on_world.ok("off", "--yes"))
    assert not is_switched(on_world)
    assert on_world.ok("off", "--force", "--yes")["phase"] == "off"
    assert (on_world.codex.exists(), on_world.ok("doctor")["findings"]) == (False, [])
    (on_world.root / "removed").rename(on_world.codex)
    assert (kinds(on_world.ok("status")), tree(on_world.codex)) == ([], {})


@pytest.fixture
def obstacle(on_world):
    on_world.save("fresh")
    return write(on_world.claude_notes(), "a file where the notes' folder should be")


def test_a_failing_write_back_keeps_native_memory_off_and_backs_off(
    on_world, obstacle, no_worker, monkeypatch
):
    world, now = on_world, clock.now()
    monkeypatch.setattr(clock, "now", lambda: now)
    assert "its own memory stays off" in world.refused("off", "--yes")
    assert (is_switched(world), tree(world.codex)) == (True, {})
    for delay in (30, 60, 120, 300, 600, 600):
        assert f"again in {delay} s" in messages(world.ok("status"))
        now += delay - 1
        assert "again in 1 s" in messages(world.ok("status"))
        now += 1
    assert world.ok("status")["phase"] == "writing_back"
    obstacle.unlink()
    assert (world.ok("retry")["phase"], is_switched(world)) == ("off", False)
    assert (obstacle / "fresh.md").exists()


@pytest.mark.slow
@pytest.mark.processes
def test_the_worker_does_the_retry(on_world, obstacle, monkeypatch):
    monkeypatch.setattr(machine, "RETRY_DELAYS", (2,))
    on_world.refused("off", "--yes")
    obstacle.unlink()
    eventually(lambda: not is_switched(on_world))
    assert (obstacle / "fresh.md").exists()


def test_force_gives_claude_its_memory_back_and_keeps_the_write_back_owed(on_world, obstacle):
    result = on_world.ok("off", "--force", "--yes")
    assert (result["phase"], is_switched(on_world)) == ("off", False)
    assert kinds(on_world.ok("status")) == ["write_back_owed"]
    obstacle.unlink()
    assert kinds(on_world.ok("retry")) == []
    assert (obstacle / "fresh.md").exists()


def test_older_sessions_are_counted_and_followed_by_one_last_import(world, no_worker):
    sessions = [
        subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) for _ in "ab"
    ]
    for pid, started in [(s.pid, 1) for s in sessions] + [(os.getpid(), 9e12), (2**22 + 5, 1)]:
        write(world.claude / f"sessions/{pid}.json", json.dumps({"pid": pid, "startedAt": started}))
    assert "2 Claude Code sessions" in messages(world.ok("on", "--yes"))
    world.claude_notes({"late.md": note("late")})
    for session, imported in zip(sessions, ([], ["late"]), strict=True):
        session.communicate(b"\n")
        assert world.names() == imported
    world.claude_notes({"later.md": note("later")})
    assert (kinds(world.ok("status")), world.names()) == (["native_write"], ["late"])


def desktop(world):
    """A stand-in for notify-send, and the file that it logs to."""
    log = write(world.root / "notices", "")
    write(world.root / "bin/notify-send", f'#!/bin/sh\necho "$@" >> {log}\n').chmod(0o755)
    world.env["PATH"] = f"{world.root / 'bin'}:{world.env['PATH']}"
    return log


@pytest.mark.posix("it gets no notifications")
def test_files_left_for_the_user_raise_one_notice(world):
    world.claude_notes({f"key{number}.md": fake_token() for number in range(3)})
    log, heard = desktop(world), []
    listener = SimpleNamespace(fleet_memory_notice=hookimpl(lambda notice: heard.append(notice)))
    fleet = FleetMemory(world.store, world.env, [listener])
    fleet.on()
    fleet.on()
    assert [len(notice.items) for notice in heard] == [3]
    assert log.read_text() == "fleet-memory 3 items left for you. Run `fleet-memory status`.\n"


@pytest.mark.slow
@pytest.mark.processes
def test_the_watcher_reports_native_writes_once_and_adopts_hand_edits(world):
    world.claude_notes({"a.md": note("a")})
    log = desktop(world)
    world.ok("on", "--yes")
    world.mcp().ok("memory_index")
    world.hook()
    for name in ("b", "c"):
        world.claude_notes({f"{name}.md": note(name)})
        eventually(log.read_text)
    write(world.store / "memories/user/by-hand.md", "Written by hand.")
    eventually(lambda: "Written by hand." in world.hook())
    assert len(log.read_text().splitlines()) == 1
    assert world.names() == ["a", "by-hand"]


@pytest.mark.processes
def test_uninstall_is_off_plus_stopping_the_worker(world):
    world.install_codex()
    world.ok("on", "--yes")
    world.mcp("codex").save("kept")
    world.hook("codex")
    eventually(lambda: worker_is_running(Home(world.store)))
    assert world.ok("uninstall", "--yes")["phase"] == "off"
    assert not worker_is_running(Home(world.store))
    assert (tree(world.codex), world.names()) == ({}, ["kept"])


def test_what_off_strands_is_told_to_those_who_saw_no_preview(on_world):
    on_world.save("style", "b", "--scope", "user")
    fleet, expected = (
        FleetMemory(on_world.store, on_world.env),
        {"needs_confirmation", "stays_here"},
    )
    assert {item.kind for item in fleet.off().attention} == expected
    fleet.on()
    on_world.ok("off", "--yes", "--no-wait")
    on_world.ok("worker", "wait")
    assert set(kinds(on_world.ok("status"))) == expected


def test_uninstall_does_not_claim_to_be_done_while_a_folder_is_out_of_reach(on_world):
    on_world.claude.rename(on_world.root / "unmounted")
    assert "can now be removed" not in on_world.refused("uninstall", "--yes")


def test_a_session_between_a_standalone_on_and_a_full_one_is_an_older_one(world, no_worker):
    world.install_claude()
    world.ok("on", "--yes", "--standalone")
    session = {"pid": os.getpid(), "startedAt": time.time() * 1000}
    write(world.claude / "sessions/1.json", json.dumps(session))
    assert "older_sessions" in kinds(world.ok("on", "--yes"))


@pytest.mark.slow
def test_the_watcher_polls_when_the_system_has_no_watches_left(on_world, monkeypatch):
    watch = watchfiles.watch

    def out_of_watches(*paths, force_polling, **options):
        if not force_polling:
            raise OSError("OS file watch limit reached")
        yield from watch(*paths, force_polling=True, **options)

    monkeypatch.setattr(watchfiles, "watch", out_of_watches)
    with runtime_of(on_world) as runtime, contextlib.closing(Watcher(runtime)) as watcher:
        for _ in range(3):
            watcher.wait_and_react()
        write(on_world.store / "memories/user/by-hand.md", "Written by hand.")
        eventually(lambda: watcher.wait_and_react() or runtime.store.records.counts())
