"""Transcripts that the real agents wrote, found by the other one."""

import re

from fleet_memory.plugin import Profile
from fleet_memory_codex import Codex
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


def users_words(world):
    found = world.ok("conversations")["conversations"][::-1]
    read = (world.ok("conversations", "read", each["id"])["entries"] for each in found)
    return [entry["text"] for entries in read for entry in entries if entry["role"] == "user"]


DOWN, ENTER, ESCAPE = "\x1b[B", "\r", "\x1b"
OPTIONS = [{"label": label, "description": "A store"} for label in ("Postgres", "Redis")]
QUESTION = {"question": "Which store?", "header": "Store", "options": OPTIONS}


def test_all_that_is_typed_into_claude_code_is_logged_and_nothing_else(world, agents):
    world.ok("on", "--yes")
    script = [
        {"tool": "AskUserQuestion", "input": {"questions": [QUESTION | {"multiSelect": False}]}},
        {"tool": "Write", "input": {"file_path": str(world.cwd / "a.txt"), "content": "x"}},
        {"tool": "Bash", "input": {"command": "sleep 60"}},
        {"text": "FINISHED"},
    ]
    dialog = [
        {"wait": "Which store?", "keys": [ENTER]},
        {"wait": "Submit", "keys": [ENTER], "optional": True},
        {"wait": "Do you want to", "keys": [DOWN, DOWN, "\t", "keep the tabs", ENTER]},
        {"wait": "sleep 60", "keys": ["", ESCAPE]},
        {"wait": "nterrupted", "keys": ["/clear", ENTER, "", "fresh start", ENTER]},
        {"wait": "FINISHED", "keys": ["", ""]},
    ]
    flags = ("--permission-mode", "default", "--allowedTools", "Bash")
    agents.in_a_terminal("claude", *flags, script=script, dialog=dialog).finish()
    assert users_words(world) == ["hello", "Postgres", "keep the tabs", "fresh start"]


def test_an_answer_to_codex_is_logged_and_off_leaves_no_trust_behind(world, agents):
    world.ok("on", "--yes")
    script = [
        {"tool": "request_user_input", "input": {"questions": [QUESTION | {"id": "store"}]}},
        {"text": "FINISHED"},
    ]
    dialog = [
        {"wait": "Trust all", "keys": [DOWN, ENTER]},
        {"wait": "Which store?", "keys": ["\t", "and fast", ENTER]},
        {"wait": "FINISHED", "keys": [""]},
    ]
    flags = ("-c", "features.default_mode_request_user_input=true")
    agents.in_a_terminal("codex", *flags, script=script, dialog=dialog).finish()
    assert Codex().hook_trust(Profile(world.codex, world.home)) == "trusted"
    assert users_words(world) == ["hello", "Postgres\nand fast"]
    config = world.codex / "config.toml"
    assert "hooks.state" in config.read_text()
    world.ok("off", "--yes")
    assert not config.exists() or "hooks" not in config.read_text()


def test_claude_code_gets_its_notes_back_in_a_bare_clones_worktree(world, agents):
    world.git(world.cwd, "commit", "--quiet", "--allow-empty", "--message=start")
    top = world.home / "repos/atlas"
    world.git(world.root, "clone", "--quiet", "--bare", world.cwd, top / ".bare")
    world.git(top / ".bare", "remote", "remove", "origin")
    world.git(top / ".bare", "worktree", "add", "--quiet", top / "one")
    world.ok("on", "--yes")
    world.save("wombat rule", cwd=top / "one")
    world.ok("off", "--yes")
    assert "wombat rule" in agents.claude(cwd=top / "one")[0]
