"""The user's own agents as the text model."""

import json

import pytest

from support.world import PROGRAM, write

EDIT = {"action": "edit", "reason": "The link is dead", "body": "Refunds take a week."}


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_an_agent_drafts_with_none_of_our_hooks_or_tools_and_junk_changes_nothing(
    world, agents, agent
):
    world.save("refunds", "Refunds take a week; see [[policy]].")
    world.save("returns", "See [[rules]].")
    world.save("ports", description="Port 7431")
    world.ok("on", "--yes")
    world.ok("worker", "stop")
    write(world.store / "config.toml", f'tidy_up = true\nmodel = "{agent}"\n')
    before = world.ok("list")
    script = [{"text": "Lorem ipsum {"}, {"text": json.dumps(EDIT)}]
    requests = agents.beside(agent, *PROGRAM, "tidy", "run", script=script).finish()
    assert len(requests) == 2 and "see [[policy]]" in requests[1]
    for absent in (
        "Port 7431",
        "mcp__fleetmem",
        "### `exec_command",
        '"name": "Bash"',
        "spawn_agent",
        '"name": "apply_patch"',
        "### `apply_patch",
        '"name": "exec"',
    ):
        assert absent not in requests[0], absent
    assert [each["name"] for each in world.ok("tidy")["suggestions"]] == ["refunds"]
    assert world.ok("list") == before and world.ok("model")["runs"][0]["tokens"] > 0
    assert world.open_store().sessions.listed(1) == []
    assert not [*world.claude.glob("projects/*/*.jsonl"), *world.codex.rglob("rollout-*")]
