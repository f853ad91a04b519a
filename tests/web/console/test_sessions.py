"""What a session starts with, and what it was then given."""

import shlex

from fleet_memory.core.text import tokens_in
from support.browser import expect
from support.transcripts import ClaudeSession
from support.world import write


def test_a_project_shows_the_start_text_that_the_hooks_give_and_pins_from_there(on_world, console):
    on_world.save("deploys", "Run the canary for ten minutes.", description="How to deploy")
    on_world.save("elsewhere", cwd=on_world.repo("blog"))
    on_world.save("for-codex")
    on_world.ok("limit", "for-codex", "codex", "--yes")
    console.go("/projects").sees("starts with about")
    console.press("shop")
    console.lists("deploys")
    console.sees("1 as one line")
    console.press("Pin")
    console.sees("1 whole")
    given = on_world.start_text(source="startup")
    assert "Run the canary" in given
    expect(console.main.locator("pre")).to_have_text(given)
    console.sees(f"About {tokens_in(given)} tokens")
    console.press("Codex")
    console.lists("deploys", "for-codex")


def test_a_timeline_has_what_was_given_and_why_in_order(on_world, console):
    world = on_world
    world.save("invoice-rounding", "Round invoice totals half to even.")
    world.save("migrations", "Never edit an applied one.", "--trigger", "*.sql")
    world.save("no-force", "Open a pull request.")
    world.ok("guard", "no-force", "git push --force")
    session = ClaudeSession(world, first_prompt=None)
    assert "half to even" in session.types("the invoice rounding is off by a cent")
    for tool, given in (
        ("Edit", {"file_path": str(world.cwd / "001.sql")}),
        ("Bash", {"command": "git push --force"}),
    ):
        assert session.hook("PreToolUse", tool_name=tool, tool_input=given)
    session.call("memory_read", name="no-force")
    session.save("cents")
    session.use("WebSearch")
    session.save("from-the-web")
    session.stops()
    console.go("/sessions").rows.filter(has_text="off by a cent").click()
    steps = console.main.locator(".timeline > li")
    expected = [
        ("Given at the start", "invoice-rounding one line"),
        ("Prompt", "the invoice rounding is off by a cent"),
        ("Given with the prompt", "invoice-rounding shares its words"),
        ("Given with a tool call", "migrations its trigger fits the call"),
        ("A guard stopped a call", "no-force"),
        ("Read", "no-force"),
        ("Saved", "cents"),
        ("Held for approval", "from-the-web waits in Review"),
    ]
    expect(steps.locator("strong")).to_have_text([heading for heading, _ in expected])
    expect(steps).to_contain_text([text for _, text in expected])
    world.ok("forget", "invoice-rounding", "--purge")
    console.sees("An erased memory")
    world.ok("conversations", "forget", "s1", "--yes")
    console.lacks("off by a cent")
    console.lacks("Continue in another agent")


def test_a_timeline_has_passages_and_the_memories_that_were_only_named(on_world, console):
    for number in range(14):
        on_world.save(f"m{number}", description=f"Topic {number} is told at some length. " * 5)
    on_world.ok("documents", "add", "--text", "Zeppelin refunds take a week.", "--name", "handbook")
    on_world.ok("config", "set", "index_characters", 1000)
    on_world.ok("config", "set", "pack_documents", 2)
    assert "## document handbook" in ClaudeSession(on_world).types(
        "how long do zeppelin refunds take"
    )
    console.go("/session?id=s1").sees("Only named at the start", "A passage of a document handbook")


def test_the_command_to_continue_launches_another_agent_on_that_conversation(on_world, console):
    ClaudeSession(on_world, "s0", first_prompt="Move the thumbnails to libvips.").reply("Begun.")
    ClaudeSession(on_world, "s1", first_prompt="Something later.")
    console.go("/session?id=s0").press("Continue in another agent")
    expect(console.main.locator("pre")).to_contain_text("Move the thumbnails to libvips.")
    command = console.main.locator(".copyable code", has_text="run codex").inner_text()
    _, folder, _, _, *words = shlex.split(command)
    program = write(on_world.home / "bin/codex", "#!/bin/sh")
    program.chmod(0o755)
    path = {"PATH": f"{program.parent}:{on_world.env['PATH']}"}
    assert on_world.spawn(*words, cwd=folder, env=path).returncode == 0
    launched = on_world.ok("sessions")["sessions"][0]
    assert (launched["agent"], launched["continues"]) == ("codex", "s0")
