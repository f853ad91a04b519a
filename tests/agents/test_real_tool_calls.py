"""A memory reaches the model while it works, and a guard stops a command."""

import pytest

from support.embedding_model import model_folder, save_notes
from support.real_agents import TRUST_HOOKS, runs
from support.world import write

FLAGS = {
    "claude": ("--allowedTools", "Bash,Read"),
    "codex": (TRUST_HOOKS, "--dangerously-bypass-approvals-and-sandbox"),
}


@pytest.fixture
def stocked(world, agents):
    world.ok("config", "set", "embedding_model", model_folder())
    save_notes(world)
    world.save("tax-lines", "In `src/tax.py`, round once and never per line.")
    about = "Tests fail with database is locked"
    world.save(
        "locked", "`OperationalError: database is locked`: stop the dev server.", description=about
    )
    world.save("releasing", "Only the release captain publishes.")
    world.ok("guard", "releasing", "./publish.sh")
    world.ok("on", "--yes")
    world.ok("worker", "wait")
    write(world.cwd / "src/tax.py", "RATE = 21\n")
    write(world.cwd / "check.sh", "echo 'sqlite3.OperationalError: database is locked'; exit 1")
    write(world.cwd / "publish.sh", "#!/bin/sh\necho ran >> published\n").chmod(0o755)
    return world


@pytest.mark.parametrize("agent", FLAGS)
def test_a_memory_arrives_after_a_read_and_after_a_failure(stocked, agents, agent):
    read = {"tool": "Read", "input": {"file_path": str(stocked.cwd / "src/tax.py")}}
    script = [
        read if agent == "claude" else runs(agent, "cat src/tax.py"),
        runs(agent, "sh check.sh"),
    ]
    requests = agents.start(agent, *FLAGS[agent], script=script).finish()
    assert [each.count("never per line") for each in requests] == [0, 1, 1]
    assert [each.count("stop the dev server") for each in requests] == [0, 0, 1]
    assert "RATE = 21" in requests[1]


@pytest.mark.parametrize("agent", FLAGS)
def test_a_guarded_command_never_runs_unless_it_is_repeated(stocked, agents, agent):
    publish, trace = runs(agent, "./publish.sh"), stocked.cwd / "published"
    before, after = agents.start(agent, *FLAGS[agent], script=[publish]).finish()
    assert "release captain" in after and "release captain" not in before
    assert not trace.exists()
    agents.start(agent, *FLAGS[agent], script=[publish, publish]).finish()
    assert trace.read_text() == "ran\n"


def test_a_subagent_is_given_memories_and_stopped_too(stocked, agents):
    task = {"description": "d", "prompt": "Go on", "subagent_type": "general-purpose"}
    read = {"tool": "Read", "input": {"file_path": str(stocked.cwd / "src/tax.py")}}
    script = [
        read,
        {"tool": "Agent", "input": task | {"run_in_background": False}},
        read,
        runs("claude", "./publish.sh"),
    ]
    requests = agents.claude(*FLAGS["claude"], script=script)
    assert ["never per line" in each for each in requests[1:4]] == [True, False, True]
    assert "release captain" in requests[4] and not (stocked.cwd / "published").exists()


def test_we_grant_nothing(stocked, agents):
    agents.claude("--permission-mode", "default", script=[runs("claude", "./publish.sh")] * 2)
    assert not (stocked.cwd / "published").exists()
