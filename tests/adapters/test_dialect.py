"""Dialects as the guide shows them, today and in 0.2."""

import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

from fleet_memory import FleetMemory
from fleet_memory.adapters import wiring
from fleet_memory.adapters.manager import Plugins
from fleet_memory.platform.home import Home
from fleet_memory.plugin import (
    PLUGIN_DIALECT,
    Agent,
    Dialect,
    Event,
    HookEvent,
    Profile,
    Replies,
    Tool,
    Verdict,
    hookimpl,
    transcripts,
)
from promises.stored_home import without_worker

EXAMPLE = Path(__file__).parents[2] / "examples/adapter/fleet_memory_quill/__init__.py"
PUSH = {"line": "git push --force"}


def plugin_with(dialect):
    class Quill(Agent):
        name = program = "quill"
        title = "Quill"

        def profile(self, machine):
            return Profile(machine.home / ".quill", machine.home)

    Quill.dialect = dialect
    return SimpleNamespace(fleet_memory_agents=hookimpl(lambda: [Quill()]))


@pytest.fixture
def hook(world):
    """Switches an adapter on, and gives its hook's reply."""

    def reply(plugin, event, payload):
        (world.home / ".quill").mkdir()
        world.save("no-force", "Never force a push.")
        world.ok("guard", "no-force", "git push --force")
        FleetMemory(world.store, world.env, [plugin]).on(["quill"])
        payload = json.dumps({"session_id": "s1", "cwd": str(world.cwd)} | payload)
        with world.entered(cwd=world.home):
            return json.loads(world.hook_output("quill", event, stdin=payload))

    with without_worker(world):
        yield reply


def test_the_example_gets_the_index_of_its_payloads_folder_and_session(world, hook):
    reply = hook(SimpleNamespace(**runpy.run_path(str(EXAMPLE))), "SessionStart", {})
    assert list(reply) == ["context"] and "no-force" in reply["context"]
    with world.open_store() as store:
        assert store.sessions.get("s1", "quill").folder == str(world.cwd)


def test_typed_parts_stop_a_guarded_call(hook):
    dialect = Dialect(
        events=[Event("BeforeCall", HookEvent.BEFORE_TOOL)],
        fields={"tool": [("call", "name")], "input": [("call", "args"), "args"]},
        tools=[Tool("sh|zsh", "run", ("line",))],
        replies=Replies(refusal=Verdict(reason_path=("why",), mark_path=("verdict",), mark="no")),
    )
    reply = hook(plugin_with(dialect), "BeforeCall", {"call": {"name": "zsh"}, "args": PUSH})
    assert "Never force a push." in reply.pop("why")
    assert reply == {"verdict": "no"}


@pytest.mark.parametrize(
    ("names", "event", "payload"),
    [
        ({}, "before_tool", {"tool_name": "sh", "tool_input": PUSH}),
        (
            {"events": ("BeforeCall=before_tool",), "fields": ("tool=name|call.name",)},
            "BeforeCall",
            {"call": {"name": "zsh"}, "tool_input": PUSH},
        ),
    ],
)
def test_the_strings_of_0_2_stop_a_guarded_call(hook, names, event, payload):
    dialect = PLUGIN_DIALECT._replace(
        command="/fleet-memory", shell_variable="QUILL", tools=("sh|zsh=run:cmd|line",), **names
    )
    assert "Never force a push." in hook(plugin_with(dialect), event, payload)["refusal"]


def test_the_strings_of_0_2_tell_what_a_transcripts_call_did():
    dialect = PLUGIN_DIALECT._replace(
        tools=("write|edit=edit:path", "mcp__(.+?)__.+=server", "plan=todos:steps.title")
    )

    def last(name, given):
        return list(transcripts.tool_events(dialect, "1", name, given))[-1]

    assert last("edit", {"path": "a.py"}) == transcripts.Edited("a.py", "1")
    assert last("mcp__wiki__get", {}) == transcripts.Reading("server", "wiki")
    steps = {"steps": [{"title": "Ship", "status": "pending"}]}
    assert last("plan", steps) == transcripts.Planned((transcripts.Todo("Ship", "pending"),))


def test_the_defaults_know_no_agents_names():
    assert Dialect().event("PreToolUse").ours is None
    assert Dialect().value({"tool_name": "theirs", "tool": "ours"}, "tool") == "ours"


def test_a_misspelt_part_is_refused():
    with pytest.raises(TypeError, match="Replies has no notice"):
        Replies(notice=("text",))
    (problem,) = Plugins([plugin_with(Dialect(events=("Begin=sesion_start",)))]).problems
    assert "sesion_start" in problem.message


@pytest.mark.parametrize(
    ("agent", "event", "keys"),
    [
        ("claude", "SessionStart", ["systemMessage"]),
        ("pi", "session_start", ["notice"]),
        ("cursor", "sessionStart", []),
        ("claude", "Stop", []),
    ],
)
@pytest.mark.posix("it has another launcher")
def test_each_agent_hears_in_its_own_dialect_that_the_program_is_gone(
    world, monkeypatch, agent, event, keys
):
    with monkeypatch.context() as patch:
        patch.setattr("sys.executable", str(world.root / "gone"))
        wiring.write_launcher(Home(world.store), Plugins().dialects)
    done = world.spawn(world.store / "launcher.sh", "hook", agent, event, command=["sh"])
    assert list(json.loads(done.stdout or "{}")) == keys
