import pytest

from support.browser import expect
from support.credentials import fake_token
from support.transcripts import ClaudeSession

BODY = "\n# Order\n\nStaging **first**, see [[ports]].\n\n- one\n- two"


@pytest.mark.parametrize("with_scripts", [True, False])
def test_create_read_edit_pin_forget_and_undo(world, open_console, with_scripts):
    ports = world.save("ports")
    console = open_console(java_script_enabled=with_scripts)
    console.go("/memories").press("New memory")
    console.fill(name="deploys", description="How to ship", body=BODY)
    console.field("place").select_option(label="shop (~/repos)")
    console.press("Save")
    expect(console.main.locator("article strong")).to_have_text("first")
    expect(console.main.locator("article a")).to_have_attribute(
        "href", f"{console.base.removeprefix(console.url)}/memories/{ports['id']}"
    )
    saved = world.ok("show", "deploys")
    assert (saved["body"], saved["project"]) == (BODY, "shop")
    console.press("Edit")
    console.fill(name="releases", agents="claude, codex")
    console.press("Save")
    console.press("Pin")
    console.sees("Pinned releases")
    edited = world.ok("show", saved["id"])
    assert (edited["body"], edited["pinned"], edited["agents"]) == (BODY, True, ["claude", "codex"])
    console.press("Forget")
    console.lists("ports")
    console.press("Undo")
    console.lists("releases", "ports")


def test_the_trash_restores_and_erases(world, console):
    for name in ("kept", "erased"):
        world.save(name, f"The {name} zeppelin.")
        world.ok("forget", name)
    console.go("/memories").press("Trash")
    console.press("Restore", within="kept")
    console.lists("erased")
    console.press("Erase…")
    console.press("Erase")
    console.sees("The trash is empty", "Erased for good")
    assert world.names() == ["kept"] and b"erased zeppelin" not in world.stored_bytes()
    console.go("/changes").sees("An erased memory")


def test_a_conflicting_save_keeps_the_draft_and_shows_what_changed(world, console):
    console.open(world.save("ports", "web 80"), "/edit").fill(body="my draft")
    world.rewrite("ports", "web 8080")
    console.press("Save")
    console.sees("changed this memory while you were editing", "+web 8080")
    expect(console.field("body")).to_have_value("my draft")
    assert world.ok("show", "ports")["body"] == "web 8080"
    world.ok("pin", "ports")  # which is no conflict
    console.press("Save")
    console.sees("Saved.")
    assert [world.ok("show", "ports")[key] for key in ("body", "pinned")] == ["my draft", True]


@pytest.mark.parametrize("with_scripts", [True, False])
def test_a_refused_save_keeps_the_draft(world, open_console, with_scripts):
    taken, token = world.save("taken", None, "--scope", "user"), fake_token()
    console = open_console(java_script_enabled=with_scripts).go("/memories/new")
    for name, body, cause in [("new", token, "credential"), ("Taken", "text", "is taken")]:
        console.fill(name=name, description="About", body=body)
        console.press("Save")
        expect(console.page.get_by_role("alert")).to_contain_text(cause)
        expect(console.field("body")).to_have_value(body)
    assert token.encode() not in world.stored_bytes()
    console.open(taken, "/edit").fill(body="my draft")
    for flags, cause in [((), "forgotten meanwhile"), (("--purge",), "no such memory")]:
        world.ok("forget", "taken", *flags)
        console.press("Save")
        expect(console.page.get_by_role("alert")).to_contain_text(cause)
        expect(console.field("body")).to_have_value("my draft")


def test_a_draft_outlives_a_sign_out_and_the_server(world, server, console):
    console.open(world.save("ports"), "/edit").fill(body="first draft")
    console.context.clear_cookies()
    console.press("Save")
    console.sees("You are signed out")
    console.context.request.get(f"/sign-in?code={world.ok('tokens', 'sign-in')['code']}")
    console.press("Save")
    console.sees("Saved.", "first draft")
    console.press("Edit")
    console.fill(body="second draft")
    server.stop()
    console.press("Save")
    console.sees("The server does not answer")
    expect(console.field("body")).to_have_value("second draft")


def test_history_has_diffs_and_goes_back(world, console):
    memory = world.save("ports", "web 80")
    world.rewrite("ports", "web 8080")
    console.open(memory).press("History")
    expect(console.rows.first.locator(".removed, .added")).to_have_text(["-web 80", "+web 8080"])
    console.press("Go back to this", within="Revision 1")
    console.lists("Revision 3", "Revision 2", "Revision 1")
    assert world.ok("show", "ports")["body"] == "web 80"


def test_changes_credits_each_and_reverts_every_kind(on_world, console):
    world = on_world
    for name in ("edited", "pinned", "limited", "forgotten"):
        world.save(name, "before " + name)
    before = {m["name"]: (m["body"], m["pinned"], m["agents"]) for m in world.ok("list")}
    world.rewrite("edited", "after")
    world.ok("pin", "pinned")
    world.ok("limit", "limited", "codex")
    world.ok("forget", "forgotten")
    ClaudeSession(world).save("created")
    expect(console.go("/changes").rows.first).to_contain_text("claude · just now")
    for name in ("created", "edited", "pinned", "limited", "forgotten"):
        console.rows.filter(has_text=name).get_by_role("button", name="Revert").click()
        console.sees(f"Reverted that change of {name}")
    assert {m["name"]: (m["body"], m["pinned"], m["agents"]) for m in world.ok("list")} == before


def test_single_facts_and_links_and_the_picture_of_neighbours(world, console):
    memory = world.save("style", "- tabs\n- short lines", "--scope", "user")
    world.save("editor", None, "--scope", "user")
    world.save("reviews", "See [[style]].")
    billing = world.repo("billing")  # whose mention means its own namesake
    world.save("style", "Other.", "--scope", "project", cwd=billing)
    world.save("taxes", "See [[style]].", cwd=billing)
    console.open(memory).fill(add_fact="no emoji")
    console.press("Add fact")
    console.sees("Updated style")
    console.press("Remove", within="tabs")
    console.lacks("tabs")
    console.fill(link="nowhere")
    console.press("Add link")
    console.sees("No memory here is named")
    expect(console.field("link")).to_have_value("nowhere")
    console.fill(link="editor", relation="set_in")
    console.press("Add link")
    expect(console.main.locator("svg a text")).to_have_text(["reviews", "editor"])
    assert world.ok("show", "style")["body"] == "- short lines\n- no emoji"
    console.press("Unlink")
    expect(console.main.locator("svg a text")).to_have_text(["reviews"])
    console.main.locator("svg a").click()
    expect(console.page.locator("h1")).to_have_text("reviews")


def test_the_original_conversation(on_world, console):
    session = ClaudeSession(on_world, first_prompt="Remember the staging port.")
    session.save("ports")
    session.reply("Saved.")
    console.open(on_world.ok("show", "ports")).press("Original conversation")
    console.sees("Remember the staging port.")
    console.open(on_world.save("typed"), "/original").sees("No conversation that is kept here")


def test_the_profile_form_leaves_what_was_changed_elsewhere(world, console):
    console.go("/memories").press("Profile")
    console.fill(role="backend developer")
    world.ok("profile", "--goals", "ship it")
    console.press("Save")
    console.sees("Every agent is told")
    saved = world.ok("profile")
    assert (saved["profile"]["role"], saved["profile"]["goals"]) == ("backend developer", "ship it")
    assert saved["memory"]["pinned"]


def test_a_stale_confirmation_erases_nothing(world, console):
    memory = world.save("ports")
    world.ok("forget", "ports")
    console.open(memory, "/purge")
    world.ok("restore", "ports")
    console.press("Erase")
    console.sees("nothing was erased")
    assert world.names() == ["ports"]


def test_a_refresh_keeps_the_focus_on_the_same_fact_and_follows_a_forgetting(world, console):
    console.open(world.save("style", "- keep me\n- remove me\n  and this\n```\n- code\n```"))
    expect(console.main.get_by_role("button", name="Remove")).to_have_count(2)
    console.main.get_by_role("button", name="Remove").last.focus()
    world.ok("patch", "style", "--add-fact", "late")
    expect(console.main.get_by_role("button", name="Remove")).to_have_count(3)
    console.page.keyboard.press("Enter")
    console.sees("Updated style")
    assert world.ok("show", "style")["body"] == "- keep me\n```\n- code\n```\n- late"
    world.ok("forget", "style")
    console.lacks("Add fact")


def test_another_refusal_does_not_hide_a_conflict(world, console):
    console.open(world.save("ports", "web 80"), "/edit").fill(body=fake_token())
    world.rewrite("ports", "web 8080")
    console.press("Save")
    console.sees("credential")
    console.fill(body="mended")
    console.press("Save")
    console.sees("while you were editing", "+web 8080")


def test_the_profile_form_changes_only_its_own_lines(world, console):
    body = "# Me\n- Goals: ship\n- Goals: learn\n  (by June)\n- Role: dev"
    world.save("profile", body, "--scope", "user", description="In my words")
    console.go("/profile").fill(role="lead")
    console.press("Save")
    console.sees("Every agent is told")
    saved = world.ok("show", "profile")
    assert (saved["body"], saved["description"]) == (body.replace("dev", "lead"), "In my words")


def test_limits_are_shown_set_and_taken_off(world, console):
    memory = world.save("freeze", "No deploys.", "--until", "2999-01-31", "--branch", "audit")
    console.go(f"/memories/{memory['id']}").sees("Until2999-01-31", "Branchaudit")
    console.go(f"/memories/{memory['id']}/edit").fill(branch="", folder="../ops")
    console.press("Save")
    remedy = "Give a path from its root, such as services/api."
    console.faults_field("folder", f"'../ops' is outside the repository. {remedy}")
    console.fill(folder="ops")
    console.press("Save")
    console.sees("Until2999-01-31", "Every branch", "Folderops/")
