import json
import subprocess

import pytest

from support.world import PROGRAM, note, tree, write

FAKE = """
import json, os, signal, sys
signal.signal(signal.SIGTERM, lambda *_: sys.exit(42))
print(json.dumps({"args": sys.argv[1:], "env": dict(os.environ)}), flush=True)
sys.exit(int(sys.stdin.readline() or 0))
"""


@pytest.fixture
def fakes(world):
    for name in ("claude", "codex"):
        world.put_on_path(name, FAKE)
    return world


def launch(world, *args):
    return json.loads(world.run("launch", "--json", *args).stdout)


def test_run_passes_arguments_input_and_the_exit_code_and_records_the_session(fakes):
    fakes.ok("on", "--yes")
    args = ["--json", "--home", "x", "a b", "--", "-c"]
    done = fakes.spawn(
        "run", "claude", "--identity", "critic", "--parent", "p1", "--", *args, stdin="7"
    )
    assert (done.returncode, json.loads(done.stdout)["args"]) == (7, args)
    (session,) = fakes.ok("sessions")["sessions"]
    assert (session["agent"], session["identity"], session["parent"]) == ("claude", "critic", "p1")
    assert session["ended"]


@pytest.mark.parametrize(("sent", "code"), [(15, 42), (1, -1)], ids=["TERM", "HUP"])
@pytest.mark.posix("it has no signals")
@pytest.mark.quick_first(1)
def test_run_forwards_signals(fakes, sent, code):
    pipe = subprocess.PIPE
    command = [*PROGRAM, "run", "codex"]
    with subprocess.Popen(command, env=fakes.env, stdin=pipe, stdout=pipe) as process:
        process.stdout.readline()
        process.send_signal(sent)
        assert process.wait(10) == code


def test_a_missing_program_or_agent_is_named(world):
    assert "`codex` is not on PATH" in world.refused("run", "codex")
    assert "No agent is named" in world.refused("run", "nobody")
    assert "Did you mean codex" in world.refused("launch", "codx")
    assert "An identity is" in world.refused("launch", "codex", "--identity", "a\nb")


def test_while_off_an_agent_keeps_its_own_memory(fakes):
    result = launch(fakes, "claude", "--standalone", "--", "-p")
    assert (result["args"], result["env"], result["has_memory"]) == (["-p"], {}, False)
    assert "on --standalone" in result["limits"][0]


def test_a_standalone_launch_imports_first_and_edits_no_config(world):
    world.ok("on", "--yes")
    world.claude_notes({"a.md": note("a")})
    before = tree(world.home)
    assert not launch(world, "claude")["has_memory"]
    assert launch(world, "claude", "--standalone")["env"]["CLAUDE_CODE_DISABLE_AUTO_MEMORY"] == "1"
    assert (world.names(), tree(world.home)) == (["a"], before)
    world.save("fresh")
    world.ok("off", "--yes")
    assert (world.claude_notes() / "fresh.md").exists()


@pytest.mark.parametrize("agent", ["muse", "cursor"])
def test_what_an_agent_cannot_take_at_launch_is_named(world, agent):
    world.ok("on", "--yes", "--standalone")
    limits = " ".join(launch(world, agent, "--standalone", "--identity", "x")["limits"])
    assert all(part in limits for part in ("memory server", "hooks", "note", "identity"))
    assert set(tree(world.home)) == {"repos", "repos/shop"}


def test_a_launch_from_inside_a_session_has_it_for_a_parent(on_world):
    outer = launch(on_world, "claude")
    on_world.ok("launch", "codex", env=outer["env"])
    assert on_world.ok("sessions")["sessions"][0]["parent"] == outer["session"]


def test_subagents_get_the_index_and_the_end_is_recorded(on_world):
    on_world.save("n")
    on_world.hook()
    assert "- n " in on_world.hook(event="SubagentStart", agent_id="a1")
    assert not on_world.ok("sessions")["sessions"][0]["ended"]
    on_world.hook(event="SessionEnd")
    assert on_world.ok("sessions")["sessions"][0]["ended"]


def test_each_standalone_launch_imports_what_claude_wrote_meanwhile(world):
    world.install_claude()
    world.ok("on", "--yes", "--standalone")
    world.claude_notes({"a.md": note("a")})
    launch(world, "claude", "--standalone")
    assert world.names() == ["a"]


def test_native_memory_stays_off_at_launch_while_the_write_back_fails(world):
    world.install_claude()
    world.ok("on", "--yes", "--standalone")
    world.save("n")
    write(world.claude_notes(), "not a folder")
    world.refused("off", "--yes")
    assert launch(world, "claude", "--standalone")["env"] == {
        "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"
    }


def test_a_launch_finishes_an_on_that_nobody_waited_for(world):
    world.claude_notes({"a.md": note("a")})
    world.ok("on", "--yes", "--no-wait")
    assert (launch(world, "claude")["has_memory"], world.names()) == (True, ["a"])


def test_a_standalone_launch_leaves_a_blocked_on_to_be_retried(world):
    world.install_codex()
    settings = write(world.claude / "settings.json", "{ broken")
    world.ok("on", "--yes")
    assert launch(world, "claude", "--standalone")["has_memory"]
    write(settings, "{}")
    world.ok("retry")
    assert "fleetmem" in settings.read_text()
