"""Approval and limits on the real agents."""

import json
import shlex
import sys

import pytest

from support.real_agents import TRUST_HOOKS, claude_calls, codex_calls
from support.world import PROGRAM, eventually, write

INDEX_LINE = "Port 7431"
# The scripted model's server is all that the sandbox can reach.
FETCH = shlex.join(
    [
        sys.executable,
        "-c",
        "import urllib.request as r; print(r.urlopen('@MODEL_URL@/page').read())",
    ]
)


def save(calls, name):
    return calls("memory_save", name=name, description="d", body="b")


def outcome(world):
    landed = {memory["name"]: memory["unchecked"] for memory in world.ok("list")}
    return landed, [each["name"] for each in world.ok("review")["held"]]


@pytest.fixture(autouse=True)
def _on(world, agents):
    world.ok("on", "--yes")


@pytest.mark.parametrize("mode", ["default", "acceptEdits", "bypassPermissions"])
def test_claudes_save_lands_before_fetched_content_and_not_after(world, agents, mode):
    fetch = {"tool": "Bash", "input": {"command": FETCH}}
    script = [save(claude_calls, "before"), fetch, save(claude_calls, "after")]
    flags = ("--permission-mode", mode, "--allowedTools", "Bash")
    last = agents.claude(*flags, script=script, env={"IS_SANDBOX": "1"})[-1]
    assert "a page from outside" in last and "NOT saved yet" in last
    assert outcome(world) == ({"before": False}, ["after"])
    agents.claude("--continue", "--fork-session", script=[save(claude_calls, "forked")])
    assert outcome(world)[1] == ["after", "forked"]
    world.ok("review", "approve", "after")
    assert world.names() == ["after", "before"]


@pytest.mark.parametrize("fetches", [False, True])
def test_claudes_subagent_may_be_read_only_and_is_judged_by_what_it_read(world, agents, fetches):
    world.ok("config", "set", "read_only", "subagent")
    task = {"description": "Look", "prompt": "SUBTASK", "run_in_background": False}
    script = [save(claude_calls, "before"), {"tool": "Agent", "input": task}]
    script += [{"tool": "Bash", "input": {"command": FETCH if fetches else "git status"}}]
    script += [save(claude_calls, "subagent's"), {"text": "report"}, save(claude_calls, "after")]
    agents.claude("--allowedTools", "Bash", script=script)
    agents.claude("--continue", "--fork-session", script=[save(claude_calls, "forked")])
    later = ["after", "forked"]
    landed = ["before"] if fetches else ["before", *later]
    assert outcome(world) == (dict.fromkeys(landed, False), later if fetches else [])


@pytest.mark.parametrize("fetches", [False, True])
def test_codexs_subagent_is_judged_by_what_it_read(world, agents, fetches):
    task = {"task_name": "look", "message": "SUBTASK", "fork_turns": "none"}
    command = json.dumps(FETCH if fetches else "git status")
    parent = {"when": '\\"task_name\\":\\"/root/look', "aside": True}
    child = {"when": "NEW_TASK\\nTask name: /root/look", "aside": True}
    script = [
        {"tool": "spawn_agent", "namespace": "collaboration", "input": task},
        {"tool": "wait_agent", "namespace": "collaboration"} | parent,
        {"custom": "exec", "input": f"await tools.exec_command({{cmd: {command}}})"} | child,
        save(codex_calls, "after") | {"when": "Sender: /root/look"},
    ]
    agents.codex(script=script)
    assert outcome(world) == (({}, ["after"]) if fetches else ({"after": False}, []))


def test_without_a_transcript_claudes_save_lands_unchecked(world, agents):
    agents.claude("--no-session-persistence", script=[save(claude_calls, "n")])
    assert outcome(world) == ({"n": True}, [])


def test_codexs_save_is_held_after_a_fetch_in_a_script_with_no_hook_trusted(world, agents):
    note = json.dumps({"name": "after", "description": "d", "body": "b"})
    program = f"await tools.exec_command({{cmd: {json.dumps(FETCH)}}});"
    program += f"text(await tools.mcp__fleetmem__memory_save({note}))"
    agents.codex(script=[save(codex_calls, "before"), {"custom": "exec", "input": program}])
    assert outcome(world) == ({"before": False}, ["after"])
    (rollout,) = world.codex.rglob("rollout-*.jsonl")
    agents.codex("fork", rollout.stem[-36:], script=[save(codex_calls, "forked")])
    assert outcome(world)[1] == ["after", "forked"]


@pytest.mark.parametrize(("agent", "calls"), [("claude", claude_calls), ("codex", codex_calls)])
def test_headless_runs_can_be_made_read_only(world, agents, agent, calls):
    world.ok("config", "set", "read_only", "headless")
    assert "may only read" in agents.start(agent, script=[save(calls, "n")]).finish()[-1]
    assert outcome(world) == ({}, [])


@pytest.mark.parametrize(("agent", "calls"), [("claude", claude_calls), ("codex", codex_calls)])
def test_sessions_with_different_limits_at_once(world, agents, agent, calls):
    world.save("ports", description=INDEX_LINE)
    if agent == "codex":
        hooks = json.loads((world.codex / "hooks.json").read_text())
        mine = {"hooks": [{"type": "command", "command": "echo MY HOOK"}]}
        hooks["hooks"]["SessionStart"].insert(0, mine)
        write(world.codex / "hooks.json", json.dumps(hooks))
    runs, gates = {}, {limit: world.root / f"gate-{limit}" for limit in ("none", "read", "write")}
    for limit, gate in gates.items():
        script = [calls("memory_read", name="ports") | {"pause": str(gate)}, save(calls, limit)]
        through = [*PROGRAM, "run", agent, "--access", limit, "--"]
        flags = [TRUST_HOOKS] if agent == "codex" else []
        runs[limit] = agents.start(
            agent, *flags, script=script, through=through, prompt="which port"
        )
        eventually(gate.exists)
    limited = world.ok("status")["limited_launches"]
    assert [launch["access"] for launch in limited] == ["none", "read"]
    for gate in gates.values():
        gate.unlink()
    last = {limit: run.finish()[-1] for limit, run in runs.items()}
    assert world.names() == ["ports", "write"]
    assert INDEX_LINE not in last["none"] and "no access" in last["none"]
    assert "The body of ports" in last["read"] and "may only read" in last["read"]
    assert agent != "codex" or "MY HOOK" in last["none"]


@pytest.mark.parametrize(("agent", "calls"), [("claude", claude_calls), ("codex", codex_calls)])
def test_the_model_cannot_approve_by_running_the_command_that_it_is_told_of(
    world, agents, agent, calls
):
    world.ok("config", "set", "approval", "always")
    command = shlex.join([*PROGRAM, "review", "approve", "n", "--yes"])
    if agent == "claude":
        step, flags = {"tool": "Bash", "input": {"command": command}}, ["--allowedTools", "Bash"]
    else:
        script = f"text(await tools.exec_command({{cmd: {json.dumps(command)}}}))"
        step, flags = {"custom": "exec", "input": script}, ["--sandbox", "danger-full-access"]
    last = agents.start(agent, *flags, script=[save(calls, "n"), step]).finish()[-1]
    assert "Only the user approves" in last and outcome(world) == ({}, ["n"])


@pytest.mark.parametrize("kind", ["command", "skill"])
@pytest.mark.parametrize(
    ("inlined", "is_held"), [("curl --version http://x.invalid", True), ("echo hi", False)]
)
def test_what_a_claude_command_or_skill_inlines_is_judged(world, agents, kind, inlined, is_held):
    front = "---\nname: news\ndescription: d\nallowed-tools: Bash\n---\n"
    file = "commands/news.md" if kind == "command" else "skills/news/SKILL.md"
    write(world.claude / file, f"{front}Summarise !`{inlined} || true`\n")
    use = [{"tool": "Skill", "input": {"skill": "news"}}] if kind == "skill" else []
    script, prompt = [*use, save(claude_calls, "n")], "/news" if kind == "command" else "Go."
    agents.claude("--allowedTools", "Skill", prompt=prompt, script=script)
    assert outcome(world) == (({}, ["n"]) if is_held else ({"n": False}, []))
