"""Triggers, guards, promoting, and several memories at once."""

import json

import pytest

from support.browser import expect
from support.transcripts import ClaudeSession


def test_triggers_and_a_guard_set_here_reach_the_agent(on_world, console):
    def reply(command):
        call = {"tool_name": "Bash", "tool_input": {"command": command}}
        return json.dumps(session.hook("PreToolUse", **call))

    session = ClaudeSession(on_world)
    console.open(on_world.save("releases", "Ask the captain first.")).sees(
        "No session was given it"
    )
    console.fill(triggers="npm publish\n\n *.tgz ", add_fact="Typed, and not sent.")
    console.press("Save the triggers")
    expect(console.field("triggers")).to_have_value("npm publish\n*.tgz")
    expect(console.field("add_fact")).to_have_value("Typed, and not sent.")
    assert "Ask the captain" in reply("npm publish") and "deny" not in reply("npm publish")
    console.sees("Given to 1 session")
    on_world.ok(
        "save",
        "releases",
        "--revision",
        2,
        "--description",
        "About it",
        "--body",
        "Ask.",
        "--trigger",
        "npm publish",
        "--trigger",
        "*.zip",
    )
    console.press("Save the triggers")
    console.sees("changed meanwhile", "*.zip")
    console.fill(patterns="make a && make b")
    console.press("Make it a guard")
    console.faults_field("patterns", "'make a && make b' is not one command or one path.")
    console.fill(patterns="")
    console.press("Make it a guard")
    console.sees("Stops 2 kinds of call")
    assert "deny" in reply("npm publish --tag next")
    console.press("Remove the guard")
    console.lacks("Stops 2 kinds")
    assert "deny" not in reply("npm publish --tag beta")


def test_a_memory_is_promoted_and_names_its_successor(world, console):
    old = world.save("tabs", "Indent with tabs.")
    new = world.save("spaces", "Indent with spaces.", "--supersedes", "tabs")
    console.open(old).main.locator(".callout").get_by_role("link", name="spaces").click()
    console.field("to").select_option("docs")
    console.press("Promote")
    console.sees("+Indent with spaces.", "git apply")
    console.open(new).press("Promote")
    console.sees("spaces is now in Every project")
    assert world.names(cwd=world.repo("blog")) == ["spaces"]


@pytest.mark.parametrize("with_scripts", [True, False])
def test_several_memories_are_tagged_pinned_forgotten_and_restored(
    world, open_console, with_scripts
):
    def press(button):
        for name in ("a", "b"):
            console.page.get_by_label(f"Select {name}", exact=True).check()
        if button == "Add the tag":
            console.fill(tag="#Infra")
        console.press(button)

    for name in "abc":
        world.save(name)
    console = open_console(java_script_enabled=with_scripts).go("/memories?type=project")
    press("Add the tag")
    console.sees("Tagged 2 memories.")
    press("Pin")
    console.sees("Pinned 2 memories.")
    assert {m["name"]: (m["tags"], m["pinned"]) for m in world.ok("list")} == {
        "a": (["infra"], True),
        "b": (["infra"], True),
        "c": ([], False),
    }
    press("Forget")
    console.lists("c")
    console.press("Undo")
    console.sees("Restored 2 memories.", "type: project")
    assert sorted(world.names()) == ["a", "b", "c"]


def test_one_that_fails_among_several_is_named(world, open_console):
    world.save("a"), world.save("b")
    console = open_console(java_script_enabled=False).go("/memories")
    for name in "ab":
        console.page.get_by_label(f"Select {name}", exact=True).check()
    world.ok("forget", "a")
    console.press("Pin")
    expect(console.main.locator(".callout.warn")).to_contain_text("Pinned 1 memory. a: ")


def test_the_way_back_keeps_the_narrowing_and_a_message_goes_by_itself(world, console):
    world.save("ports"), world.save("style", None, "--scope", "user")
    world.save("hosts")
    console.go("/memories?scope=project").rows.filter(has_text="ports").click()
    console.press("← Memories")
    console.lists("hosts", "ports")
    console.page.get_by_label("Select hosts").check()
    console.fill(q="ports")
    console.lists("ports")
    console.rows.first.click()
    console.press("Pin")
    expect(toast := console.main.locator(".toast")).to_be_visible()
    expect(toast).to_be_hidden()
    console.press("Forget")
    console.sees("Forgot ports", "scope: project")
    expect(console.field("q")).to_have_value("ports")


def test_links_have_names_and_a_mention_can_be_removed(world, console):
    other = world.save("hosts")
    world.save("dns")
    memory = world.save("ports", "See [[dns|the zone]] and `[[dns]]`.")
    console.open(memory).fill(link="ports")
    console.press("Add link")
    console.faults_field("link", "A memory cannot link to itself. Name another.")
    console.fill(link="hosts")
    console.press("Add link")
    console.press("Unlink", within="dns")
    console.lacks("mentions →")
    assert world.ok("show", "ports")["body"] == "See the zone and `[[dns]]`."
    console.open(memory, "/history").sees("+link: related hosts")
    console.lacks(other["id"])


def test_a_memory_replaces_another_and_a_mere_link_says_that_it_does_not(world, console):
    old, new = world.save("tabs", "Indent with tabs."), world.save("spaces", "Indent with spaces.")
    console.open(new).fill(link="tabs", relation="replaces")
    console.press("Add link")
    console.sees("leaves both in use")
    console.open(old).fill(other="nothing")
    console.press("It replaces this")
    expect(console.field("other")).to_have_attribute("aria-invalid", "true")
    console.fill(other="spaces")
    console.press("It replaces this")
    console.sees("spaces has replaced tabs")
    assert world.ok("show", "tabs")["successor"] == "spaces"
    console.press("Pin")
    console.sees("no agent is given it: spaces replaced it")


@pytest.mark.parametrize(
    ("answer", "left"), [("Move it to the new memory", ["new"]), ("End it", [])]
)
def test_replacing_a_guard_asks_what_becomes_of_it(world, console, answer, left):
    world.save("old")
    world.ok("guard", "old", "npm publish")
    console.open(world.save("new")).fill(other="old")
    console.press("This replaces it")
    assert world.ok("show", "old")["successor"] is None
    console.press(answer)
    console.sees("new has replaced old")
    console.go("/guards").lists(*left)


def test_a_tag_is_removed_from_its_memorys_page(world, console):
    console.open(world.save("queue"), "/edit").fill(properties="tags: [Infra, queues]")
    console.press("Save")
    console.press("Remove the tag queues")
    console.sees("Removed the tag")
    assert world.ok("show", "queue")["properties"]["tags"] == ["Infra"]
