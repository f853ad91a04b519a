"""A running session hears once of each change to what it was given."""

import pytest

from fleet_memory.core.text import tokens_in
from support.devices import bare_remote

TOLD = "have changed"


def prompt(world, **how):
    return world.hook(event="UserPromptSubmit", prompt="go ahead", **how)


def tool(world, **how):
    return world.hook(event="PreToolUse", tool_name="Bash", tool_input={"command": "true"}, **how)


@pytest.fixture
def running(on_world):
    on_world.ok("config", "set", "approval", "never")
    on_world.save("port", "The port is 8443.", description="Where it listens")
    assert "- port " in on_world.hook()
    return on_world


def agent_of(world, session="s1"):
    return world.mcp(env={"CLAUDE_CODE_SESSION_ID": session})


@pytest.mark.parametrize("hook", [prompt, tool])
def test_a_correction_a_successor_and_a_forget_are_each_told_once(running, hook):
    assert hook(running) == ""
    running.rewrite("port", "The port is 9443.")
    told = hook(running)
    assert "port was changed" in told and "9443" in told and "8443" not in told
    assert prompt(running) == tool(running) == ""
    running.save("socket", "It listens on a socket.", "--supersedes", "port")
    told = hook(running)
    assert "port was superseded by socket" in told and "on a socket" in told
    running.ok("forget", "socket")
    told = hook(running)
    assert "socket was forgotten" in told and "port holds again" in told
    assert "on a socket" not in told and prompt(running) == tool(running) == ""


@pytest.mark.parametrize("way", ["pack", "tool call", "search", "read"])
def test_every_way_of_being_given_counts(on_world, way):
    on_world.hook()
    on_world.save("api-port", "The port is 8443.", "--trigger", "true")
    given = {
        "pack": lambda: on_world.hook(event="UserPromptSubmit", prompt="see api-port"),
        "tool call": lambda: tool(on_world),
        "search": lambda: agent_of(on_world).ok("memory_search", query="port"),
        "read": lambda: agent_of(on_world).ok("memory_read", name="api-port"),
    }[way]()
    assert "8443" in given
    on_world.rewrite("api-port", "The port is 9443.")
    assert "9443" in prompt(on_world) and prompt(on_world, session_id="other") == ""


def test_nothing_is_told_that_it_knows_or_never_had(running):
    agent = agent_of(running)
    agent.ok("memory_patch", name="port", edits=[{"old": "8443", "new": "1"}])
    running.save("other")
    running.rewrite("other", "Changed.")
    running.ok("pin", "port")
    assert prompt(running) == ""
    running.rewrite("port", "The port is 2.")
    agent.ok("memory_read", name="port")
    assert prompt(running) == ""
    agent.ok("memory_save", name="new", description="N", body="N.", supersedes="port")
    assert prompt(running) == ""


def test_its_own_patch_does_not_hide_anothers_change(running):
    running.rewrite("port", "The port is 9443.")
    agent_of(running).ok("memory_patch", name="port", edits=[{"new": "It needs TLS."}])
    assert "9443" in prompt(running)


@pytest.mark.parametrize(
    ("command", "line"),
    [
        (("forget", "port", "--purge", "--yes"), "One was erased"),
        (("limit", "port", "codex"), "port no longer applies here"),
    ],
)
def test_purged_or_hidden_text_is_never_given(running, command, line):
    running.rewrite("port", "The port is 9443.")
    running.ok(*command)
    told = prompt(running)
    assert line in told and "443" not in told and prompt(running) == ""


def test_a_subagent_and_its_parent_each_hear(running):
    running.hook(event="SubagentStart", agent_id="early")
    running.rewrite("port", "The port is 9443.")
    running.hook(event="SubagentStart", agent_id="late")
    assert "9443" in tool(running, agent_id="early")
    assert tool(running, agent_id="early") == tool(running, agent_id="late") == ""
    assert "9443" in tool(running)


def test_a_compaction_keeps_what_its_new_index_does_not_mend(running):
    running.save("host")
    running.hook(source="compact")
    running.rewrite("port", "The port is 9443.")
    running.ok("forget", "host")
    running.hook(source="compact")
    told = prompt(running)
    assert "host was forgotten" in told and "port" not in told


def test_many_changes_come_over_several_hooks(on_world):
    names = [f"n{number}x" for number in range(16)]
    for name in names:
        on_world.save(name)
    on_world.hook()
    for name in names:
        on_world.rewrite(name, "A longer text. " * 40)
    told = list(iter(lambda: prompt(on_world), ""))
    assert told[1:] and all(TOLD in each and tokens_in(each) <= 1_000 for each in told)
    assert all("".join(told).count(f"## {name} ") == 1 for name in names)


def test_a_move_under_a_new_id_is_no_merge(running):
    running.ok("teams", "join", "platform", "--remote", bare_remote(running), "--as", "me")
    running.ok("teams", "bind", "platform")
    running.ok("sync", "--remote", bare_remote(running, "own.git"))
    running.ok("promote", "port", "--to", "team", "--team-wide")
    assert "- port moved to team scope." in prompt(running)
