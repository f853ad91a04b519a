"""What a session starts with, and what it was then given."""

import re
import shlex

from fleet_memory.core.text import tokens_in
from support.browser import expect
from support.histories import PastSession
from support.transcripts import ClaudeSession
from support.world import write
from web.console.test_hostile_text import TAG, is_harmless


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


def test_a_timeline_names_the_call_and_its_actions_come_back_to_their_place(on_world, console):
    def edit(session, file):
        given = {"file_path": str(on_world.cwd / file)}
        return session.hook("PreToolUse", tool_name="Edit", tool_input=given)

    on_world.save("invoice-rounding", "Round invoice totals half to even, says the auditor.")
    on_world.save("migrations", "Never edit an applied one.", "--trigger", "*.sql")
    session, prompt = (
        ClaudeSession(on_world, first_prompt=None),
        "the invoice rounding is off by a cent",
    )
    assert "half to even" in session.types(prompt)
    assert edit(session, f"db/{TAG}.sql")
    session.stops()
    console.go("/session?id=s1").sees(f"Given with a tool call db/{TAG}.sql")
    is_harmless(console)
    for step in (".pack-step", ".tool-step"):
        console.main.locator(step).get_by_role("button", name="Not relevant here").click()
        expect(console.main.locator(f"{step} :target")).to_be_visible()
        console.sees("no longer comes with")
    later = ClaudeSession(on_world, "s2", first_prompt=None)
    assert "half to even" not in later.types(prompt)
    assert "half to even" in later.types("the auditor wants the invoice rounding half to even")
    assert not edit(later, f"db/{TAG}.sql") and edit(later, "db/other.sql")
    console.main.locator(".tool-step").get_by_role("link", name="Edit").click()
    console.fill(body="Add a new one.")
    console.press("Save")
    expect(console.main.locator(".tool-step :target")).to_be_visible()
    console.main.locator(".tool-step").get_by_role("link", name="migrations").click()
    is_harmless(console)
    console.press("Give it again")
    assert edit(ClaudeSession(on_world, "s3"), f"db/{TAG}.sql")
    console.press("← Session")
    console.main.locator(".tool-step").get_by_role("button", name="Forget").click()
    expect(console.main.locator(".tool-step :target")).to_contain_text("no longer kept")


def test_sessions_and_conversations_are_one_list_with_one_search(on_world, console):
    PastSession(on_world, "Why the zeppelin?", days_ago=3)
    on_world.ok("learn", "--yes")
    ClaudeSession(on_world, first_prompt="Plan the launch.").stops()
    on_world.hook("codex", session_id="c1")
    console.go("/sessions").lists("A session of codex", "Plan the launch.", "Why the zeppelin?")
    console.fill(q="codex")
    console.lists("A session of codex")
    console.fill(q="launch")
    console.lists("Plan the launch.")
    console.rows.first.click()
    console.press("Memory")
    console.sees("memory cost it")


def test_a_start_costs_the_same_in_the_list_as_on_its_page(on_world, console):
    on_world.save("deploys")
    ClaudeSession(on_world, first_prompt="Move the thumbnails to libvips.").stops()
    console.go("/projects").sees("starts with about")
    listed = re.search(r"about (\S+) tokens", console.main.inner_text())[1]
    console.press("shop")
    console.sees("libvips", f"About {listed} tokens")
