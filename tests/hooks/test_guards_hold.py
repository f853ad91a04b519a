"""Guards hold whatever state we are in."""

import contextlib
import shutil

import pytest

from fleet_memory.platform.home import Home
from fleet_memory.platform.locks import locked
from support.damage import DAMAGES
from support.world import write


def stop(world, command="git push --force", **more):
    call = {"tool_name": "Bash", "tool_input": {"command": command}}
    reply = world.reply("PreToolUse", **call | more)
    return reply.get("hookSpecificOutput", {}).get("permissionDecisionReason", "")


@pytest.fixture
def guarded(on_world):
    on_world.memory = on_world.save("no-force", "Others build on main.")
    on_world.ok("guard", "no-force", "git push --force")
    return on_world


@pytest.mark.parametrize("damage", [*DAMAGES, "being rebuilt"])
@pytest.mark.quick_first(1)
def test_with_a_damaged_database(guarded, damage):
    world, other = guarded, guarded.repo("other")
    DAMAGES.get(damage, DAMAGES["deleted"])(world.store / "state.db")
    rebuilder = locked(Home(world.store).lock("store"), 1)
    with rebuilder if damage == "being rebuilt" else contextlib.nullcontext():
        assert "Others build on main." in stop(world)
        assert stop(world, session_id="s2")
    assert stop(world) == ""
    assert stop(world, "git push") == stop(world, cwd=str(other), session_id="s3") == ""


def test_but_not_once_switched_off(guarded):
    guarded.ok("off", "--yes")
    DAMAGES["overwritten"](guarded.store / "state.db")
    assert stop(guarded) == ""


def test_with_a_spoilt_or_a_missing_file(guarded):
    write(guarded.file_of(guarded.memory), b"\xff\xfe\0")
    guarded.ok("status")
    assert "no-force" in stop(guarded)
    for number in range(5):
        guarded.save(f"n{number}")
    shutil.rmtree(guarded.store / "memories/projects")
    guarded.ok("status")
    assert "Others build on main." in stop(guarded, session_id="s2")


@pytest.mark.parametrize(
    "command", ["cd ../shop && git push --force", "git -C ~/repos/shop push --force"]
)
def test_for_a_session_of_another_project_that_works_there(guarded, command):
    assert stop(guarded, command, cwd=str(guarded.repo("other")))


def test_for_a_call_that_names_no_session(guarded):
    assert [bool(stop(guarded, session_id=None)) for _ in range(2)] == [True, False]
