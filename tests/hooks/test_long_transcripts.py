"""No hook's work grows with the transcript. Work is counted in the bytes that are parsed."""

import json

import pytest

from fleet_memory.platform import json_lines
from support.agent_transcripts import Gemini
from support.transcripts import ClaudeSession
from support.world import write

_FILLER = "x " * 50_000
_RECORDS = 400
_MOST = _RECORDS * len(_FILLER) // 3


@pytest.fixture
def parsed(monkeypatch):
    """Returns the result of a call, which must not parse more than a third of the transcript."""
    sizes, parse = [], json_lines._parse
    monkeypatch.setattr(json_lines, "_parse", lambda line: sizes.append(len(line)) or parse(line))

    def parsed(call, *args, **how):
        sizes.clear()
        result = call(*args, **how)
        assert sum(sizes) < _MOST
        return result

    return parsed


@pytest.fixture
def session(on_world):
    session = ClaudeSession(on_world, first_prompt="Move the thumbnails to libvips.")
    for number in range(_RECORDS):
        session.result(f"call{number}", _FILLER)
    return session


def go_on(world, session_id="c1"):
    start = world.hook("codex", session_id=session_id)
    return start + world.hook("codex", "UserPromptSubmit", session_id=session_id, prompt="Go on")


def test_go_on_gets_the_goal_and_the_latest_work(world, session, parsed):
    session.use("TodoWrite", todos=[{"content": "Port crop", "status": "pending"}])
    given = parsed(go_on, world)
    assert "# Goal\nMove the thumbnails" in given and "Port crop" in given


def test_an_unread_middle_is_not_taken_for_harmless(world, session, parsed):
    world.ok("projects", "exclude", world.repo("client"))
    session.use("Bash", command="cat ../client/deal.txt")
    for number in range(40):
        session.result(f"more{number}", _FILLER)
    session.use("TodoWrite", todos=[{"content": "Close the quokka deal", "status": "pending"}])
    assert "quokka" not in parsed(go_on, world)


@pytest.mark.parametrize("has_an_exclusion", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_capture(world, session, parsed, has_an_exclusion):
    if has_an_exclusion:
        world.ok("projects", "exclude", world.repo("client"))
        world.ok("conversations")
    parsed(session.types, "Remember that staging is on port 5433")
    assert "kept your words" in parsed(session.stops)


@pytest.mark.slow
@pytest.mark.parametrize("is_logged", [True, False])
def test_a_subagents_note_is_held_unless_the_log_covers_the_rest(world, session, parsed, is_logged):
    definition = "---\nname: reviewer\ndescription: d\ntools: Read\nmemory: project\n---\n"
    write(world.cwd / ".claude/agents/reviewer.md", definition)
    session.reply("Done.")
    if is_logged:
        world.ok("conversations")
    report = '<remember name="style">Tabs.</remember>'
    session.record("assistant", report, session.subagent_file)
    about = {"agent_id": "1", "agent_type": "reviewer", "last_assistant_message": report}
    parsed(session.hook, "SubagentStop", **about)
    assert len(world.names()) == is_logged
    assert ("Tabs" in json.dumps(world.ok("review"))) != is_logged


@pytest.mark.slow
def test_a_transcript_whose_messages_are_rewritten(on_world, parsed):
    world = on_world
    world.install("gemini")
    world.ok("on", "--yes")
    session = Gemini(world)
    session.say("user", "Move the thumbnails to libvips.")
    for _ in range(_RECORDS):
        session.add(type="info", content=_FILLER)
    about = {"transcript_path": str(session.file)}
    world.hook("gemini", **about)
    assert "thumbnails" in parsed(go_on, world)
    parsed(world.hook, "gemini", "BeforeAgent", prompt="Remember that CI is slow", **about)
