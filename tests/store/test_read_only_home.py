"""Reading needs no write, as in an agent's sandbox."""

import json
import subprocess

import pytest

from support.isolation import IS_ROOT
from support.world import PROGRAM, tree

# Without its capabilities, root too is bound by a file's mode.
UNPRIVILEGED = ["unshare", "--user"] * IS_ROOT


@pytest.fixture(params=["closed", "open elsewhere"])
def read_only(request, on_world):
    world = on_world
    try:
        subprocess.run([*UNPRIVILEGED, "sh", "-c", ":"], check=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("root can write anything, and cannot give that up here")
    if request.param == "open elsewhere":
        world.open_store()
    for number in range(3):
        world.save(f"long{number}", f"Part {number}. " * 700)
        world.ok("pin", f"long{number}")
    world.save("ports", "The quokka service listens on 7431.", description="Where quokka listens")
    world.ok("guard", "ports", "git push --force")
    paths = [world.store, *world.store.rglob("*")]
    for path in paths:
        path.chmod(path.stat().st_mode & ~0o222)
    yield world
    for path in paths:
        path.chmod(path.stat().st_mode | 0o200)


@pytest.mark.slow
def test_memory_is_given_and_guards_hold(read_only):
    world, before = read_only, tree(read_only.store)

    def run(*args, stdin=""):
        return world.spawn(*args, stdin=stdin, command=[*UNPRIVILEGED, *PROGRAM])

    def hook(*args, **payload):
        payload |= {"session_id": "s1", "cwd": str(world.cwd)}
        done = run("hook", "claude", *args, stdin=json.dumps(payload))
        assert done.stderr == ""
        return done.stdout

    start = "".join(hook("SessionStart", f"--part={part}/4") for part in (1, 2, 3))
    assert all(each in start for each in ("Part 0", "Part 1", "Part 2", "Where quokka listens"))
    assert "7431" in hook("UserPromptSubmit", prompt="Where does the quokka service listen?")
    push = {"tool_name": "Bash", "tool_input": {"command": "git push --force"}}
    assert [("deny" in hook("PreToolUse", **push)) for _ in range(2)] == [True, False]
    assert "7431" in run("search", "quokka").stdout + run("show", "ports").stdout
    server = world.mcp(command=[*UNPRIVILEGED, *PROGRAM, "mcp", "--agent", "claude"])
    assert "7431" in server.ok("memory_search", query="quokka")
    refusal = server.refused("memory_save", name="n", description="d", body="b")
    assert f"{world.store} cannot be written" in refusal and "sandbox" in refusal
    assert tree(world.store) == before
