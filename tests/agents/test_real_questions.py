"""The question about a held change, on the real agents' interactive screens."""

import pytest

from support.real_agents import TRUST_HOOKS, claude_calls, codex_calls, text_of

DOWN, RIGHT, ENTER, ESCAPE = "\x1b[B", "\x1b[C", "\r", "\x1b"
NOTE = {"name": "retries", "description": "Webhooks retry thrice", "body": "Then they page."}
# It fails, since nothing listens there, but the session has reached out all the same.
FETCH = "curl http://127.0.0.1:9/page"
AGENTS = ["claude", "codex"]


@pytest.fixture(autouse=True)
def _on(world, agents):
    world.ok("on", "--yes")


def converse(agents, agent, dialog, *flags, saves=(NOTE,)):
    if agent == "claude":
        script = [{"tool": "Bash", "input": {"command": FETCH}}]
        script += [claude_calls("memory_save", **each) for each in saves]
        flags = (*flags, "--permission-mode", "default", "--allowedTools", "Bash")
    else:
        script = [{"custom": "exec", "input": f'await tools.exec_command({{cmd: "{FETCH}"}})'}]
        script += [codex_calls("memory_save", **each) for each in saves]
        flags = (*flags, TRUST_HOOKS)
    script.append({"text": "FINISHED"})
    run = agents.in_a_terminal(agent, *flags, script=script, dialog=dialog)
    return [" ".join(screen.split()) for screen in run.screens()], text_of(run.finish()[-1])


def choosing(agent, position):
    keys = [DOWN] * position
    keys = [RIGHT, *keys, " ", ENTER, ENTER] if agent == "claude" else [*keys, ENTER]
    return {"wait": "Approve", "keys": keys}


def held(world):
    return [each["name"] for each in world.ok("review")["held"]]


@pytest.mark.parametrize("agent", AGENTS)
def test_yes_saves_and_the_turn_ends_with_one_line(world, agents, agent):
    dialog = [choosing(agent, 0), {"wait": 'fleet-memory saved "retries".'}]
    (question, _), told = converse(agents, agent, dialog)
    for shown in (*NOTE.values(), "has read from outside (the host 127.0.0.1)"):
        assert shown in question
    assert (world.names(), held(world)) == (["retries"], [])
    assert "The user approved. Saved retries" in told
    assert world.ok("config", "get")["trusted_hosts"] == []


@pytest.mark.parametrize("agent", AGENTS)
def test_no_drops_it(world, agents, agent):
    _, told = converse(agents, agent, [choosing(agent, 1), {"wait": "FINISHED"}])
    assert (world.names(), held(world)) == ([], [])
    assert "The user said no" in told


@pytest.mark.parametrize("agent", AGENTS)
def test_yes_and_trust_lets_the_next_save_through(world, agents, agent):
    dialog = [choosing(agent, 2), {"wait": 'saved "retries", "second"'}]
    converse(agents, agent, dialog, saves=[NOTE, NOTE | {"name": "second"}])
    assert world.names() == ["retries", "second"]
    assert world.ok("config", "get")["trusted_hosts"] == ["127.0.0.1"]


@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize("keys", [[ESCAPE], []], ids=["dismissed", "unanswered"])
def test_without_an_answer_it_is_held(world, agents, agent, keys):
    world.ok("config", "set", "question_seconds", 120 if keys else 4)
    dialog = [{"wait": "Approve", "keys": keys}, {"wait": 'held "retries" for your approval'}]
    (_, end), told = converse(agents, agent, dialog)
    assert (world.names(), held(world)) == ([], ["retries"])
    assert "NOT saved yet" in told and "Approve" not in end


def test_codex_declining_by_itself_is_not_the_users_no(world, agents):
    converse(agents, "codex", [{"wait": 'held "retries"'}], "--ask-for-approval", "never")
    assert held(world) == ["retries"]


@pytest.mark.parametrize("agent", AGENTS)
def test_a_long_text_can_be_read_to_its_end(world, agents, agent):
    body = "\n".join(f"Rule {n} is about {'many things, ' * 6}end{n}" for n in range(9))
    keys = [DOWN, RIGHT] if agent == "claude" else []
    dialog = [{"wait": "Approve", "keys": keys}, {"wait": "end8"}]
    (_, text), _ = converse(agents, agent, dialog, saves=[NOTE | {"body": body}])
    assert all(f"end{number}" in text for number in range(9))
