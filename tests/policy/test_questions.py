"""Asking about a held change in the conversation, and telling of changes at a turn's end."""

import json

import pytest

from support.terminal import Terminal
from support.transcripts import ClaudeSession

NOTE = {"name": "retries", "description": "Retry thrice", "body": "Then page."}


def started(world, capabilities=None, **how):
    session = ClaudeSession(world, **how)
    offered = {"elicitation": {}} if capabilities is None else capabilities
    session.server.request("initialize", capabilities=offered)
    session.use("WebFetch", url="https://docs.example.org/a")
    return session


@pytest.fixture
def session(on_world):
    return started(on_world)


def call(session, tool="memory_save", **given):
    """The next message: a question, or the call's reply."""
    meta = {"claudecode/toolUseId": session.use(f"mcp__fleetmem__{tool}")}
    return session.server.request("tools/call", name=tool, arguments=given or NOTE, _meta=meta)


def answer(session, question, **response):
    reply = session.server.exchange(json.dumps({"id": question["id"], **response}).encode())
    return reply["result"]["content"][0]["text"]


def choose(session, question, choice):
    return answer(session, question, result={"action": "accept", "content": {"answer": choice}})


def held(world):
    return [each["name"] for each in world.ok("review")["held"]]


def test_it_is_held_while_the_question_is_open_and_other_calls_go_on(world, session):
    question = call(session)
    assert question["method"] == "elicitation/create" and held(world) == ["retries"]
    assert session.server.ok("memory_search", query="retry") == "No memory matches."
    assert "Saved retries" in choose(session, question, "Yes")
    assert world.ok("show", "retries")["author"]["check"] == "approved"


@pytest.mark.parametrize(
    "response",
    [
        {"result": {"action": "cancel"}},
        {"result": {"action": "accept"}},
        {"result": {"action": "accept", "content": {"answer": "Maybe"}}},
        {"result": {"action": "accept", "content": {"answer": True}}},
        {"error": {"code": -32601, "message": "no"}},
    ],
)
def test_anything_but_a_choice_leaves_it_held(world, session, response):
    assert "NOT saved yet" in answer(session, call(session), **response)
    assert (world.names(), held(world)) == ([], ["retries"])


@pytest.mark.processes
def test_no_argument_and_no_guessed_id_answers_it(world, session):
    assert call(session, **NOTE, answer="Yes")["result"]["isError"]
    call(session)
    guess = {"id": "question-1", "result": {"action": "accept", "content": {"answer": "Yes"}}}
    session.server.process.stdin.write(json.dumps(guess).encode() + b"\n")
    assert session.server.request("ping")["result"] == {}
    assert world.names() == []


@pytest.mark.parametrize(
    "how",
    [
        {"entrypoint": "sdk-ts"},
        {"capabilities": {}},
        {"capabilities": {"elicitation": {"url": {}}}},
    ],
)
def test_nobody_is_asked_where_no_person_can_answer(on_world, how):
    assert "NOT saved yet" in call(started(on_world, **how))["result"]["content"][0]["text"]


@pytest.mark.processes
def test_after_one_unanswered_question_the_turn_waits_no_more(world, session):
    world.ok("config", "set", "question_seconds", 0.1)
    question = call(session)
    withdrawal, reply = (json.loads(session.server.process.stdout.readline()) for _ in range(2))
    assert withdrawal["params"] == {"requestId": question["id"]}
    assert "NOT saved yet" in reply["result"]["content"][0]["text"]
    assert "result" in call(session, **NOTE | {"name": "second"})
    session.prompt("I am back.")
    assert "method" in call(session, **NOTE | {"name": "third"})


def test_a_yes_applies_only_what_was_shown(world, session):
    world.save("ports", "Port 7431.")
    question = call(session, "memory_patch", name="ports", edits=[{"old": "7431", "new": "9000"}])
    assert "-Port 7431.\n+Port 9000." in question["params"]["message"]
    world.rewrite("ports", "Port 8000.")
    assert "changed since" in choose(session, question, "Yes")
    assert world.ok("show", "ports")["body"] == "Port 8000."


def test_a_turn_ends_with_one_line_on_its_changes_and_the_next_start_with_none(on_world):
    world, session = on_world, ClaudeSession(on_world)
    world.save("old")
    assert world.notice() == ""
    session.save("first")
    session.call("memory_forget", name="old")
    session.use("WebSearch")
    session.save("second")
    assert world.notice() == (
        'fleet-memory saved "first"; forgot "old"; '
        'held "second" for your approval: run `fleet-memory review`.'
    )
    session.save("first")  # with the text that it has
    assert (world.notice(), world.notice("SessionStart", session_id="s2")) == ("", "")


def test_what_a_headless_run_had_held_is_told_at_the_next_start(on_world):
    call(started(on_world, entrypoint="sdk-cli"))
    on_world.notice()
    assert "1 memory change waits" in on_world.notice("SessionStart", session_id="s2")


@pytest.mark.parametrize("verdict", ["approve", "reject"])
def test_a_memory_is_disputed_wherever_it_is_given_until_the_user_decides(on_world, verdict):
    world = on_world
    world.save("gateway", "The gateway listens on port 7431.", description="Gateway port")
    world.save("pinned", "Always port 7431.")
    world.ok("pin", "pinned")
    session, reader = started(world, {}), world.mcp("codex")
    for name in ("gateway", "pinned"):
        session.call("memory_patch", name=name, edits=[{"old": "7431", "new": "9000"}])

    def given(session_id):
        asked = {"event": "UserPromptSubmit", "prompt": "which port does the gateway listen on?"}
        return [
            *world.start_text(session_id=session_id).split("# More"),
            world.hook(session_id=session_id, **asked),
            reader.ok("memory_search", query="gateway"),
            reader.ok("memory_read", name="gateway"),
        ]

    assert [("Disputed" in text, "9000" in text) for text in given("s2")] == [(True, False)] * 5
    world.ok("review", verdict, "gateway", "pinned")
    assert not any("Disputed" in text for text in given("s3"))


def test_review_approves_and_trusts_in_one_step(on_world):
    world = on_world
    world.git(world.cwd, "remote", "add", "origin", "git@example.org:acme/shop.git")
    world.ok("config", "set", "trusted_hosts", "python.org")
    session = started(world, {})
    session.use("Bash", command="git pull")
    session.use("mcp__issue-tracker__get")
    session.save("first")
    assert len(world.ok("review", "approve", "first", "--trust")["trusted"]) == 3
    settings = world.ok("config", "get")
    assert [settings[f"trusted_{kind}"] for kind in ("hosts", "remotes", "servers")] == [
        ["python.org", "docs.example.org"],
        ["example.org/acme/shop"],
        ["issue-tracker"],
    ]
    assert session.save("second").startswith("Saved")
    session.use("WebFetch", url="https://wiki.example.org")
    session.use("WebSearch")
    session.save("third")
    terminal = Terminal(world, "review").expect("t approve and trust wiki.example.org").type("t\n")
    assert terminal.finish() == 0
    assert world.ok("config", "get")["trusted_hosts"][-1] == "wiki.example.org"
    assert "(the web)" in session.save("fourth")  # a search has no name to trust


@pytest.mark.parametrize(("tool", "is_held"), [("Read", False), ("WebSearch", True), (None, True)])
def test_a_report_is_as_clean_as_its_subagents_transcript(on_world, tool, is_held):
    session = ClaudeSession(on_world)
    block = {"type": "tool_result", "tool_use_id": session.use("Agent"), "content": "Zeppelins."}
    if tool:
        session.record("user", "Look around.", session.subagent_file)
        session.use(tool, session.subagent_file)
        session.record("assistant", "Zeppelins.", session.subagent_file)
    session.record("user", [block], toolUseResult={"agentId": "1"})
    assert ("NOT saved" in session.save("a")) == is_held
    session.reply("It found zeppelins.")
    session.end()
    on_world.ok("conversations", "sync")
    reader = ClaudeSession(on_world, "s2")
    assert "It found" in reader.call("memory_history", action="read", id="s1")[1]
    assert ("NOT saved" in reader.save("b")) == is_held


def test_the_question_shows_repeated_lines(session):
    body = "prod:\n  delete: false\ndev:\n  delete: false"
    fields = call(session, **NOTE | {"body": body})["params"]["requestedSchema"]["properties"]
    rows = [row[3:] for row in fields["text"]["enum"]]
    assert rows == ["Retry thrice", "prod:", "delete: false", "dev:", "delete: false"]
