"""Guards hold whatever state we are in, until the user says otherwise."""

import contextlib
import shlex
import shutil

import pytest

from fleet_memory import FleetMemory
from fleet_memory.platform import terminal
from fleet_memory.platform.home import Home
from fleet_memory.platform.locks import locked
from support.damage import DAMAGES
from support.transcripts import ClaudeSession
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


@pytest.mark.parametrize("door", ["save", "patch", "library"])
def test_the_users_successor_ends_it_and_they_are_told_how_to_move_it(guarded, door):
    world, text = guarded, "Force only with a lease."
    if door == "library":
        with pytest.warns(UserWarning, match="no longer stops") as warned:
            fleet = FleetMemory(world.store, world.env)
            fleet.save("lease", text, text, project=world.cwd, supersedes="no-force")
        told = str(warned[0].message)
    elif door == "save":
        new = ("lease", "--description", text, "--body", text)
        told = world.run("save", *new, "--supersedes", "no-force").output
    else:
        world.save("lease", text)
        told = world.run("patch", "lease", "--link", "no-force", "--relation", "supersedes").output
    assert stop(world) == ""
    world.ok(*shlex.split(told.partition("stop that: fleet-memory")[2].splitlines()[0]))
    assert text in stop(world)


@pytest.mark.parametrize(
    ("tool", "given", "said"),
    [
        ("memory_save", {"name": "lease", "supersedes": "no-force"}, "ends"),
        ("memory_save", {"name": "no-force", "revision": 1}, "changes the text of"),
        ("memory_forget", {"name": "no-force"}, "ends"),
    ],
)
def test_an_agents_change_waits_and_review_says_what_becomes_of_it(guarded, tool, given, said):
    world, session, text = guarded, ClaudeSession(guarded), "Force only with a lease."
    more = {"description": text, "body": text} if tool == "memory_save" else {}
    assert "`fleet-memory review` approves it" in session.call(tool, **given, **more)[1]
    assert "for your approval" in session.stops()
    assert "Others build on main." in stop(world, session_id="s2")
    assert f"{said} the guard no-force on git push --force" in world.run("review").output
    world.ok("review", "approve", given["name"])
    told = stop(world, session_id="s3")
    assert told == "" if said == "ends" else text in told


@pytest.mark.parametrize("bulk", [["--all"], ["--session", "s1"]])
def test_what_ends_a_guard_is_approved_only_by_name(on_world, bulk):
    on_world.save("no-wipe", "Others use that data.")
    on_world.ok("guard", "no-wipe", "make wipe")
    session = ClaudeSession(on_world)
    session.save("fmt", "Use ruff.", supersedes="no-wipe")
    assert "approving ends the guard no-wipe on make wipe" in session.stops()
    told = on_world.run("review", "approve", *bulk).output
    assert "Left waiting, as it concerns a guard" in told and "fmt" not in on_world.names()
    moving = on_world.run("review", "approve", "fmt").output
    assert terminal.join(["fleet-memory", "guard", "fmt", "make wipe"]) in moving
