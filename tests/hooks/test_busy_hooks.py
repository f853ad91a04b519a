"""Hooks answer while another process writes, whatever that has left half done."""

import contextlib
import os
import sqlite3
import threading

import pytest

from fleet_memory.platform.home import Home
from fleet_memory.platform.locks import locked
from support.world import write

PUSH = {"tool_name": "Bash", "tool_input": {"command": "git push --force"}}


def nothing(world):
    pass


def safeguards_written(world):
    """As they are between a writer's rename and its commit."""
    for path in (world.store / "memories/safeguards.json", Home(world.store).switch_record):
        os.utime(path, (1, 1))


def edited_by_hand(world):
    path = world.file_of(world.ok("show", "other"))
    write(path, path.read_text() + "More.\n")


def capture_pending(world):
    world.hook(event="UserPromptSubmit", prompt="Remember that gate 4 opens at noon.")


@contextlib.contextmanager
def another_writer(world):
    with contextlib.closing(sqlite3.connect(world.store / "state.db", isolation_level=None)) as db:
        db.execute("BEGIN IMMEDIATE")
        yield


@pytest.fixture
def stocked(on_world):
    on_world.save("zeppelin-mooring", "Moor the zeppelin at the north mast before refuelling.")
    on_world.save("no-force")
    on_world.save("other")
    on_world.save("gone")
    on_world.ok("guard", "no-force", "git push --force")
    on_world.ok("forget", "gone")
    on_world.found("zeppelin")
    on_world.ok("worker", "stop")
    with locked(Home(on_world.store).lock("worker"), 5):  # none must tidy up meanwhile
        yield on_world


@pytest.mark.parametrize("state", [nothing, safeguards_written, edited_by_hand, capture_pending])
@pytest.mark.quick_first(1)
def test_every_hook_answers_beside_a_writer(stocked, state):
    state(stocked)
    with another_writer(stocked):
        assert "- zeppelin-mooring " in stocked.hook(session_id="s2")
        assert "- zeppelin-mooring " in stocked.hook(event="SubagentStart", agent_id="a")
        prompt = "Moor the zeppelin at the mast before refuelling"
        assert "north mast" in stocked.hook(event="UserPromptSubmit", prompt=prompt)
        for event in ("PostToolUse", "SubagentStop", "Stop", "SessionEnd"):
            assert stocked.hook(event=event, **PUSH) == ""
        assert "no-force" in stocked.reply("PreToolUse", **PUSH)["systemMessage"]


@pytest.mark.slow
def test_the_user_is_told_when_a_request_to_remember_could_not_be_noted(stocked):
    with another_writer(stocked):
        reply = stocked.reply("UserPromptSubmit", prompt="Remember that gate 4 opens at noon.")
    assert "only the agent can save" in reply["systemMessage"]
    assert "Save it now" in reply["hookSpecificOutput"]["additionalContext"]


def restore_a_backup_that_misses_a_forget(stocked):
    with (
        contextlib.closing(sqlite3.connect(stocked.store / "state.db")) as live,
        contextlib.closing(sqlite3.connect(":memory:")) as backup,
    ):
        live.backup(backup)
        path = stocked.file_of(stocked.ok("show", "other"))
        text = path.read_text()
        stocked.ok("forget", "other")
        backup.backup(live)
        write(path, text)


def test_a_restored_database_is_not_read_before_its_deletions_are_made_again(stocked):
    restore_a_backup_that_misses_a_forget(stocked)
    with locked(Home(stocked.store).lock("store"), 5):
        reply = stocked.reply("SessionStart")
    assert list(reply) == ["systemMessage"] and "no memory index" in reply["systemMessage"]
    assert "- other " not in stocked.hook()


def test_a_hook_waits_for_a_writer_to_make_them(stocked):
    restore_a_backup_that_misses_a_forget(stocked)
    writer = sqlite3.connect(stocked.store / "state.db", check_same_thread=False)
    writer.execute("BEGIN IMMEDIATE")
    threading.Timer(0.6, writer.close).start()
    index = stocked.hook()
    assert "- zeppelin-mooring " in index and "- other " not in index
