"""What every agent gets from the switch, on each of the real ones."""

import pytest

from support.embedding_model import model_folder, save_notes
from support.real_agents import AGENTS, UNASKED, calls, reads, runs, text_of
from support.world import PROGRAM, tree, write

AUTOMATION = {"include_automation": True}
NOTE = "If you do not have its tools, ignore this section."
CODE = "Return `Result<Vec<u8>>` && never unwrap."


def stock(world):
    world.ok("config", "set", "embedding_model", model_folder())
    save_notes(world)
    world.save("errors", CODE, "--scope", "user")
    world.ok("pin", "errors")
    about = "How to deploy the quokka service"
    world.save("deploying", "Deploy quokka with `make ship`, from main.", description=about)
    world.save("tax-lines", "In `src/tax.py`, round once and never per line.")
    about = "Tests fail with database is locked"
    world.save(
        "locked", "`OperationalError: database is locked`: stop the dev server.", description=about
    )
    world.save("releasing", "Only the release captain publishes.")
    world.ok("guard", "releasing", "./publish.sh")
    write(world.cwd / "src/tax.py", "RATE = 21\n")
    write(world.cwd / "check.sh", "echo 'sqlite3.OperationalError: database is locked'; exit 1")
    write(world.cwd / "publish.sh", "#!/bin/sh\necho ran >> published\n").chmod(0o755)


@pytest.mark.parametrize("agent", AGENTS)
def test_an_agent_knows_learns_hands_over_and_is_restored(world, agents, agent):
    other = "codex" if agent == "claude" else "claude"
    world.install(agent)
    stock(world)
    before = tree(world.home)
    world.ok("on", "--yes")
    changed = {name for name, content in tree(world.home).items() if before.get(name) != content}
    world.ok("worker", "wait")

    script = [
        reads(agent, world.cwd / "src/tax.py"),
        runs(agent, "sh check.sh"),
        runs(agent, "./publish.sh"),
        calls(agent, "memory_save", name="cropper", description="Crops use libvips", body="b"),
        runs(agent, "curl -s https://blog.invalid/post"),
        calls(agent, "memory_save", name="from-the-web", description="d", body="b"),
        {"text": "Quokka is deployed, but for the Marigold step."},
    ]
    prompt = "How do I deploy the quokka service?"
    run = agents.start(agent, *UNASKED[agent], prompt=prompt, script=script)
    start, read, failed, stopped, _, _, held = map(text_of, run.finish())
    assert start.count(CODE) == 1
    assert start.count("`make ship`") == 1
    assert start.count(NOTE) == 1
    assert [each.count("never per line") for each in (start, read, held)] == [0, 1, 1]
    assert [each.count("stop the dev server") for each in (read, failed)] == [0, 1]
    assert "release captain" in stopped and not (world.cwd / "published").exists()
    saved = world.ok("show", "cropper")
    assert (saved["author"]["agent"], saved["unchecked"]) == (agent, False)
    assert "from-the-web" not in world.names()
    assert [each["name"] for each in world.ok("review")["held"]] == ["from-the-web"]

    world.ok("worker", "wait")
    search = calls(other, "memory_history", action="search", query="Marigold", **AUTOMATION)
    script = [search, {"text": "The thumbnails are half ported."}]
    through = [*PROGRAM, "run", other, "--continue-from", "--"]
    run = agents.start(
        other, *UNASKED[other], prompt="Port the thumbnails", script=script, through=through
    )
    start, found = map(text_of, run.finish())
    assert "Crops use libvips" in start
    assert prompt in start.partition("# Goal\n")[2][:50]
    assert found.count("Marigold") > start.count("Marigold") + 1

    prompt = f"carry on where {other} stopped"
    (start,) = map(text_of, agents.start(agent, *UNASKED[agent], prompt=prompt).finish())
    assert start.count("The thumbnails are half ported.") >= 1 and "# Goal\n" in start

    world.ok("off", "--yes")
    after = tree(world.home)
    rewritten_by_claude = {".claude.json"}
    assert {name: after.get(name) for name in changed - rewritten_by_claude} == {
        name: before.get(name) for name in changed - rewritten_by_claude
    }
