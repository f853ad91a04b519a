"""What the real agents put before the model, before and after the switch."""

import json

import pytest

from support.note_folders import SHAPES, folder_of, missing
from support.real_agents import TRUST_HOOKS, claude_calls, text_of
from support.world import PROGRAM, kinds, messages, note, write

FOLDERS = {
    "user": "../../.claude/agent-memory",
    "project": ".claude/agent-memory",
    "local": ".claude/agent-memory-local",
}


@pytest.mark.parametrize("shape", SHAPES)
def test_all_that_claude_loaded_reaches_it_and_codex_after_on(world, agents, shape):
    files = folder_of(shape)
    world.claude_notes(files)
    before = text_of(agents.claude()[0])
    lines = files["MEMORY.md"].splitlines()
    loaded = [line for line in lines if f"{line}\n" in f"{before}\n"]
    assert len("\n".join(loaded)) > 24_000
    assert (loaded == lines) == (shape not in ("past the limit", "comments"))
    assert "no_longer_fits" not in kinds(world.ok("on", "--yes"))
    after = text_of(agents.claude()[0])
    assert str(world.claude_notes()) not in after
    assert missing(loaded, after) == []
    assert "template's example" not in before + after
    assert missing(loaded, text_of(agents.codex(TRUST_HOOKS)[0])) == []
    world.ok("off", "--yes")
    assert (world.claude_notes() / "MEMORY.md").read_text() == files["MEMORY.md"]


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_standalone_launch_gives_it_all_too(world, agents, agent):
    files = folder_of("Chinese")
    world.claude_notes(files)
    world.ok("on", "--yes", "--standalone")
    through = [*PROGRAM, "run", agent, "--standalone", "--"]
    request = text_of(agents.start(agent, through=through).finish()[0])
    assert missing(files["MEMORY.md"].splitlines(), request) == []


def test_what_was_always_loaded_while_on_is_loaded_after_off(world, agents):
    world.claude_notes({"MEMORY.md": "## Build\n- Run make first\n"})
    world.ok("on", "--yes")
    world.rewrite("Build", "- Run ninja first\n- Then run the tests")
    world.save("releases", "Tag on Mondays.\nNever on a Friday.")
    world.ok("pin", "releases")
    world.ok("off", "--yes")
    request = text_of(agents.claude()[0])
    assert "Run make first" not in request
    assert missing(["Run ninja first", "Then run the tests", "Never on a Friday."], request) == []


def review(*steps):
    task = {"description": "Review", "prompt": "SUBTASK", "run_in_background": False}
    return [{"tool": "Agent", "input": task | {"subagent_type": "reviewer"}}, *steps]


def define_reviewer(world, scope, tools):
    front = f"name: reviewer\ndescription: Reviews\nmemory: {scope}\n{tools}"
    write(world.cwd / ".claude/agents/reviewer.md", f"---\n{front}---\nYou review.\n")
    folder = (world.cwd / FOLDERS[scope] / "reviewer").resolve()
    index = "- Check locks first\n- Then check retries\n- [Flaky](flaky.md) — cart test\n"
    write(folder / "MEMORY.md", index)
    write(folder / "flaky.md", note("flaky", "Flaky tests", "It fails at midnight."))
    return folder


@pytest.mark.parametrize("scope", FOLDERS)
@pytest.mark.parametrize("tools", ["", "tools: Read, Grep\n"], ids=["all tools", "few tools"])
def test_a_subagents_notes_survive_on_and_off(world, agents, scope, tools):
    folder = define_reviewer(world, scope, tools)
    known = ["Check locks first", "Then check retries", "cart test"]
    assert missing(known, text_of(agents.claude(script=review())[1])) == []

    world.ok("on", "--yes")
    if tools:
        block = '<remember name="queues" description="Queues drop when full">Seen twice.</remember>'
        saving = {"text": f"All good.\n{block}"}
    else:
        about = {"name": "queues", "description": "Queues drop when full", "body": "Seen twice."}
        saving = claude_calls("memory_save", **about)
    main, own, *_ = map(text_of, agents.claude(script=review(saving)))
    assert (missing(known, own), missing(known, main)) == ([], known)
    assert ("It fails at midnight." in own) == bool(tools)  # it could not ask for it
    saved = world.ok("show", "reviewer/queues")
    assert (saved["scope"], saved["unchecked"]) == (scope.replace("local", "project"), False)
    main, own, *_ = map(text_of, agents.claude(script=review()))
    assert ("Queues drop when full" in own, "Queues drop when full" in main) == (True, False)

    world.ok("off", "--yes")
    main, own, *_ = map(text_of, agents.claude(script=review()))
    assert missing([*known, "Queues drop when full"], own) == []
    assert "Queues drop when full" not in main
    assert "name: queues\n" in (folder / "queues.md").read_text()


def test_a_session_that_runs_as_a_subagent_has_its_notes(world, agents):
    define_reviewer(world, "project", "")
    world.ok("on", "--yes")
    request = agents.claude("--agent", "reviewer")[0]
    assert "Then check retries" in text_of(request)
    assert "agent-memory" not in json.dumps(json.loads(request)["system"])


@pytest.mark.parametrize("scope", FOLDERS)
def test_a_subagent_without_our_tools_can_read_the_notes_that_do_not_fit(world, agents, scope):
    folder = define_reviewer(world, scope, "tools: Read, Grep\n")
    for number in range(8):
        write(folder / f"n{number}.md", note(f"n{number}", body=f"{'word ' * 900}end{number}"))
    assert "reviewer lists its `tools`" in messages(world.ok("on", "--yes"))
    reads = [{"tool": "Read", "input": {"file_path": str(folder / f"n{n}.md")}} for n in range(8)]
    _, first, *_, last, _ = map(text_of, agents.claude(script=review(*reads)))
    unseen = [number for number in range(8) if f"end{number}" not in first]
    assert unseen and all(str(folder / f"n{number}.md") in first for number in unseen)
    assert all(f"end{number}" in last for number in unseen)
