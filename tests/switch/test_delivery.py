"""Versions of an agent, and knowing when memory has not arrived."""

import json
import os

import pytest

from support.agent_transcripts import Codex, Copilot, Opencode, Pi, Qwen
from support.transcripts import ClaudeSession
from support.world import kinds, messages, tree


def program(world, name, says):
    counts = f"print('x', file=open({str(world.root / 'runs')!r}, 'a'))"
    world.put_on_path(
        name, f"import os, sys\n{counts}\nos.mkdir(os.path.expanduser('~/made'))\n{says}"
    )


def test_an_agent_that_is_too_old_is_left_alone_until_it_is_upgraded(world):
    world.install_claude()
    world.install("copilot")
    program(world, "copilot", "print('GitHub Copilot CLI 1.0.57.')")
    before = tree(world.home / ".copilot")
    assert "Copilot CLI 1.0.57 is older than 1.0.65" in messages(world.ok("on", "--yes"))
    assert "too_old" in kinds(world.ok("status")) and "1.0.57" in world.run("doctor").output
    assert tree(world.home / ".copilot") == before and not (world.home / "made").exists()
    runs = (world.root / "runs").read_text()
    world.ok("status")
    assert (world.root / "runs").read_text() == runs
    (world.home / ".cache/copilot/pkg/linux-x64/1.0.100").mkdir(parents=True)
    agents = {each["agent"]: each for each in world.ok("on", "--yes")["agents"]}
    assert (agents["copilot"]["phase"], agents["copilot"]["version"]) == ("on", "1.0.100")


@pytest.mark.parametrize("says", ["sys.exit('node 0.1 is missing')", "print('nightly')"])
def test_one_whose_version_is_unknown_is_taken_to_be_new(world, says):
    program(world, "copilot", says)
    assert [(a["phase"], a["version"]) for a in world.ok("on", "--yes")["agents"]] == [("on", "")]


@pytest.mark.parametrize(
    ("agent", "kind"),
    [("codex", Codex), ("copilot", Copilot), ("opencode", Opencode), ("pi", Pi), ("qwen", Qwen)],
)
@pytest.mark.quick_first(2)
def test_a_transcript_that_grows_with_no_start_hook_is_a_fault(world, agent, kind):
    world.install(agent)
    older = kind(world, "before")
    older.turn("Hello", "Hi")
    world.ok("on", "--yes")
    older.turn("Still there?", "Yes")
    assert "no_start_hook" not in kinds(world.ok("status"))
    kind(world, "bare").turn("Hello", "Hi")
    assert f"session in {world.cwd} ran without our start hook" in messages(world.ok("status"))
    payload = {"session_id": "later", "sessionId": "later", "cwd": str(world.cwd)}
    world.hook_output(agent, "SessionStart", stdin=json.dumps(payload))
    assert "no_start_hook" not in kinds(world.ok("status"))


def test_so_is_a_session_whose_start_hook_gave_up_before_the_index(on_world, monkeypatch):
    def fail(*_, **__):
        raise OSError("The disk is gone")

    with monkeypatch.context() as patch:
        patch.setattr("fleet_memory.app.hooks.index.session_index", fail)
        on_world.reply("SessionStart", session_id="s1")
    session = ClaudeSession(on_world, "s1", source=None)
    session.types("Hello")
    assert "index_not_taken" in kinds(on_world.ok("status"))
    session.hook("SessionStart", source="resume")
    assert "index_not_taken" not in kinds(on_world.ok("status"))


@pytest.mark.parametrize(
    ("agent", "prompt"), [("copilot", "userPromptSubmitted"), ("cursor", "beforeSubmitPrompt")]
)
def test_the_index_and_the_pack_come_again_after_a_compaction(world, agent, prompt):
    (world.home / f".{agent}").mkdir()
    world.save("ports", "The quokka service listens on 7431.", description="Where quokka listens")
    world.save("deploys", description="Never on Fridays")
    world.ok("on", "--yes")

    def hook(event):
        ids = {"sessionId": "s1", "conversation_id": "s1", "workspace_roots": [str(world.cwd)]}
        text = str(world.reply(event, agent, prompt="Where does quokka listen?", **ids))
        return ["Fridays" in text, "7431" in text]

    events = ["sessionStart", prompt, prompt, "preCompact", prompt, prompt]
    nothing = [False, False]
    assert list(map(hook, events)) == [
        [True, False],
        [False, True],
        nothing,
        nothing,
        [True, True],
        nothing,
    ]


def qwens_prompt(world, session):
    env = {"FLEET_MEMORY_HOOK_PARENT": str(os.getppid())}
    world.hook("qwen", env=env, session_id=session)
    return world.hook("qwen", "UserPromptSubmit", env, session_id=session, prompt="Hello")


def test_a_session_hears_what_changed_since_its_server_made_the_index(world):
    world.install("qwen")
    world.save("deploys", description="Never on Fridays")
    world.ok("on", "--yes")
    assert "Fridays" in world.mcp("qwen", options=["--index"]).instructions
    assert qwens_prompt(world, "s1") == ""
    world.ok("forget", "deploys")
    assert "deploys was forgotten" in qwens_prompt(world, "after-a-clear")


def test_a_hook_stands_in_for_a_server_that_is_late(world):
    world.install("qwen")
    world.save("deploys", description="Never on Fridays")
    world.ok("on", "--yes")
    text = qwens_prompt(world, "s1")
    assert "Fridays" in text and "ignore this section" in text
    assert "Fridays" not in world.mcp("qwen", options=["--index"]).instructions
