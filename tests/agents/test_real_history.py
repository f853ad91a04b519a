"""Transcripts that the real agents wrote, found by the other one."""

import re

from support.real_agents import TRUST_HOOKS, claude_calls, codex_calls


def entries(world, conversation):
    return [
        (e["role"], e["text"]) for e in world.ok("conversations", "read", conversation)["entries"]
    ]


def test_each_agent_finds_what_was_said_to_the_other_until_it_is_forgotten(world, agents):
    world.save("ports", "INJECTED: the quokka and the axolotl port is 7431.")
    world.ok("on", "--yes")
    shell = {"tool": "Bash", "input": {"command": "echo ARGUMENT"}}
    script = [shell, {"text": "Call the quokka service Marigold."}]
    agents.claude("--allowedTools", "Bash", prompt="Name the quokka port service", script=script)
    shell = {"tool": "exec_command", "input": {"cmd": "echo ARGUMENT; exit 3"}}
    script = [shell, {"text": "Call the axolotl service Bluebell."}]
    agents.codex(TRUST_HOOKS, prompt="Name the axolotl port service", script=script)
    world.ok("worker", "wait")
    listed = world.ok("conversations", "--include-automation")["conversations"]
    by_agent = {each["agent"]: each["id"] for each in listed}
    for agent, animal, tool in (
        ("claude", "quokka", "Bash: ok"),
        ("codex", "axolotl", "exec_command: failed"),
    ):
        asked, used, answered = entries(world, by_agent[agent])
        assert asked == ("user", f"Name the {animal} port service")
        assert used[1].startswith(tool) and answered[0] == "assistant"
    assert b"ARGUMENT" not in world.stored_bytes()

    script = [codex_calls("memory_history", action="search", query="quokka")]
    assert "Marigold" in agents.codex(script=script)[-1]
    script = [claude_calls("memory_history", action="search", query="axolotl")]
    assert "Bluebell" in agents.claude(script=script)[-1]

    for conversation in by_agent.values():
        world.ok("conversations", "forget", conversation, "--yes")
    world.ok("worker", "wait")
    assert not re.search(b"(?i)marigold|bluebell|name the", world.stored_bytes())


def test_a_real_fork_is_kept_without_what_it_inherits(world, agents):
    agents.claude(prompt="Before the switch", script=[{"text": "Old answer"}])
    world.ok("on", "--yes")
    agents.claude("--continue", "--fork-session", prompt="In the fork", script=[{"text": "New"}])
    (fork,) = world.ok("conversations", "--include-automation")["conversations"]
    assert entries(world, fork["id"]) == [("user", "In the fork"), ("assistant", "New")]
