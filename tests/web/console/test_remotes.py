"""Joining remotes and teams, and binding projects."""

import re
import shlex

import pytest

from support.browser import Console, expect
from support.devices import bare_remote, history_of
from support.histories import PastSession
from support.team_server import TeamServer
from support.world import World


def fill(console, action, **fields):
    for name, value in fields.items():
        console.main.locator(f'form[action$="{action}"] [name="{name}"]').fill(str(value))


def test_a_remote_is_joined_encrypted_and_its_code_brings_a_device_in(world, console, tmp_path):
    remote = bare_remote(world)
    world.save("style", "A quokka.", "--scope", "user")
    fill(console.go("/remotes"), "/remotes/join", remote=f"{remote}-mistyped")
    console.press("Join and sync")
    expect(console.main.locator('form[action$="/remotes/join"] [role=alert]')).to_be_visible()
    assert world.ok("status")["sync"]["state"] == "off"
    fill(console, "/remotes/join", remote=remote)
    console.press("Join and sync")
    console.sees("It is encrypted.")
    assert history_of(world, remote) and b"quokka" not in history_of(world, remote)
    console.press("Show the join code")
    words = shlex.split(console.main.locator(".copyable code").inner_text())
    with World(tmp_path / "laptop") as laptop:
        laptop.ok(*words[1:])
        assert laptop.names() == ["style"]
    world.ok("worker", "stop")
    remote.rename(tmp_path / "gone")
    console.press("Sync now")
    expect(console.main.locator(".callout.warn")).to_contain_text("1 remote failed.")
    expect(console.main.locator(".toast")).to_have_count(0)
    console.press("Stop syncing")
    console.sees("Sync is off")


def test_a_team_on_a_server_is_joined_bound_to_a_project_and_left(world, console, tmp_path):
    server = TeamServer(world, tmp_path / "server.db")
    try:
        with World(tmp_path / "mate") as mate:
            mate.ok("sync", "--remote", server.url, "--key", server.account("b", crew="writer"))
            mate.ok("teams", "bind", "crew")
            mate.save("on-call", None, "--scope", "team", "--team-wide")
            mate.ok("sync")
        world.save("own")
        key = server.account("a", crew="writer")
        fill(console.go("/remotes"), "/teams/join", team="crew", remote=server.url, key=f"{key}x")
        console.press("Join the team")
        expect(console.page.get_by_role("alert")).to_be_visible()
        assert key not in console.page.content()
        fill(console, "/teams/join", key=key)
        console.press("Join the team")
        console.sees("You are a.", "No project sees it yet")
        assert world.names() == ["own"]
        console.go("/projects").press("shop")
        console.press("Bind")
        console.sees("on-call")
        assert sorted(world.names()) == ["on-call", "own"]
        console.go("/remotes").press("Bind its repositories")
        console.sees("bind by themselves")
        console.go("/remotes").press("Review changes first")
        console.sees("Changes wait for your yes")
        console.press("Leave")
        console.sees("Leave the team crew?", "of the team crew from this device")
        console.press("Leave and remove them")
        console.sees("You have left the team crew", "You are no longer in it")
        assert "on-call" not in world.names()
        assert world.ok("teams")["teams"][0]["state"] == "off"
    finally:
        server.kill()


def test_one_of_several_teams_is_made_the_default_and_another_is_saved_to(world, console):
    world.git(world.cwd, "remote", "add", "origin", "https://example.invalid/acme/shop.git")
    for name in ("company", "squad"):
        world.ok("teams", "join", name, "--remote", bare_remote(world, f"{name}.git"), "--as=me")
        world.ok("teams", "bind", name)
    ids = {each["name"]: each["id"] for each in world.ok("teams")["teams"]}
    console.go("/projects").press("shop")
    console.page.get_by_role("button", name="Make default").last.click()
    console.sees("now go to squad")
    assert world.save("ours", None, "--scope", "team")["team_id"] == ids["squad"]
    console.go("/memories/new").fill(name="theirs", description="d", body="b")
    console.page.locator("select[name=place]").select_option(label="Team company, shop")
    console.page.locator("form[action$='/memories/new'] .actions button").first.click()
    console.sees("Created theirs")
    shown = world.ok("show", "theirs")
    assert (shown["team_id"], shown["team_wide"]) == (ids["company"], False)


def test_a_git_team_asks_for_a_name_in_the_consoles_own_words(world, console):
    fill(console.go("/remotes"), "/teams/join", team="crew", remote=bare_remote(world))
    console.press("Join the team")
    console.faults_field("member", "Give the name that teammates will see.")


def test_projects_are_bound_to_one_name_and_unbound(world, console):
    blog = world.repo("blog")
    world.save("a"), world.save("b", cwd=blog)
    for name in ("shop", "blog"):
        console.go("/projects").press(name)
        console.fill(shared="Storefront")
        console.press("Bind to it")
        console.sees("It is bound to Storefront")
    world.save("shared")
    assert sorted(world.names(cwd=blog)) == ["b", "shared"]
    console.press("End the binding")
    console.sees("no longer sees")
    assert world.names(cwd=blog) == ["b"]


def test_a_server_that_ui_started_names_its_own_port(world, browser):
    url = world.ok("ui", "--no-open", "--port", "0")["link"].partition("/sign-in")[0]
    try:
        console = Console(browser, world, url).go("/connections")
        console.sees(f"{url}/mcp", f"serve --port {url.rpartition(':')[2]}")
        assert world.ok("devices", "add", "laptop")["command"].count(url) == 1
        console.context.close()
    finally:
        world.ok("ui", "--stop")


def test_nothing_goes_to_a_plain_remote_while_encryption_is_ticked(world, console, tmp_path):
    remote = bare_remote(world)
    with World(tmp_path / "laptop") as laptop:
        laptop.save("theirs", None, "--scope", "user")
        laptop.ok("sync", "--remote", remote)
    world.save("style", "A quokka.", "--scope", "user")
    fill(console.go("/remotes"), "/remotes/join", remote=remote)
    console.press("Join and sync")
    console.sees("in use and not encrypted")
    assert b"quokka" not in history_of(world, remote)
    console.field("encrypt").first.uncheck()
    console.press("Join and sync")
    console.sees("1 sent, 1 received", "not encrypted")


def test_promoting_to_a_team_never_reaches_further_than_was_chosen(world, console):
    memory = world.save("ports")
    world.ok("teams", "join", "crew", "--remote", bare_remote(world), "--as", "A", "--review")
    world.ok("teams", "leave", "crew", "--yes")
    fill(console.go("/remotes"), "/teams/join", team="crew", remote=world.root / "remote.git")
    console.field("encrypt").last.uncheck()
    console.press("Join the team")
    console.sees("0 sent, 0 received", "Changes wait for your yes")
    console.open(memory).field("to").select_option(label="Team crew, for that repository")
    console.press("Promote")
    console.faults_field("folder", "That project is not bound to crew. Bind it under Projects.")
    world.ok("teams", "bind", "crew")
    console.press("Promote")
    console.sees("has no git remote")
    console.field("to").select_option(label="Team crew, for all its repositories")
    console.press("Promote")
    console.sees("ports is now in Team crew")


def test_taking_a_memory_from_a_team_and_leaving_it_are_asked_about(world, console):
    world.ok("teams", "join", "crew", "--remote", bare_remote(world), "--as", "A")
    world.ok("teams", "bind", "crew")
    memory = world.save("on-call", None, "--scope", "team")
    world.ok("sync")
    console.open(memory).field("to").select_option(label="Every project (user scope)")
    console.press("Promote")
    console.sees("removes it for everybody in the team crew")
    assert world.ok("show", "on-call")["scope"] == "team"
    console.press("Take it from the team")
    console.sees("on-call is now in")
    world.ok("worker", "stop")
    (world.root / "remote.git").rename(world.root / "gone")
    world.save("draft", None, "--scope", "team")
    console.go("/remotes").press("Leave")
    console.sees("Not sent to the team: draft.")
    console.press("Leave and remove them")
    console.sees("Now your own: draft")
    assert world.ok("show", "draft")["scope"] == "project"


def test_another_accounts_key_needs_a_tick(world, console, request):
    server = TeamServer(world, world.root / "server.db")
    request.addfinalizer(server.kill)
    world.save("style", "A quokka.", "--scope", "user")
    world.ok("sync", "--remote", server.url, "--key", server.account("a"))
    world.ok("sync", "--leave")
    fill(
        console.go("/remotes"), "/remotes/join", remote=server.url, key=(key := server.account("b"))
    )
    console.press("Join and sync")
    console.sees("holds the memories of the account a")
    fill(console, "/remotes/join", key=key)
    console.field("bring").first.check()
    console.press("Join and sync")
    console.sees("1 sent")


@pytest.mark.parametrize("field", ["remote", "code"])
def test_the_copied_join_command_is_taken_by_the_form(world, console, tmp_path, field):
    with World(tmp_path / "lap top") as laptop:
        laptop.save("style", None, "--scope", "user")
        laptop.ok("sync", "--remote", bare_remote(laptop), "--encrypt")
        command = laptop.run("sync", "--join-code").output
    copied = re.search("fleet-memory sync .*", command)[0]
    fill(console.go("/remotes"), "/remotes/join", **{field: copied})
    console.press("Join and sync")
    console.sees("1 received")


def test_a_new_member_is_asked_for_the_key_and_binds_a_repository(world, console, request):
    server = TeamServer(world, world.root / "server.db")
    request.addfinalizer(server.kill)
    world.install_claude()
    world.claude_notes({})
    PastSession(world)
    fill(console.go("/remotes"), "/teams/join", team="crew", remote=server.url, member="A")
    console.press("Join the team")
    expect(console.field("key").last).to_have_accessible_description(re.compile("a team server"))
    fill(console, "/teams/join", key=server.account("a", crew="writer"))
    console.press("Join the team")
    console.press("Bind")
    console.sees("Seen by every agent in shop")


def test_a_team_from_a_bundle_is_joined_with_a_tick(world, console, tmp_path):
    remote = bare_remote(world)
    with World(tmp_path / "old") as old:
        old.ok("teams", "join", "crew", "--remote", bare_remote(old), "--as", "A")
        old.ok("teams", "bind", "crew")
        old.save("on-call", None, "--scope", "team", "--team-wide")
        old.ok("export", "bundle", tmp_path / "all.zip", "--yes")
    world.ok("import", "bundle", tmp_path / "all.zip", "--yes")
    fill(console.go("/remotes"), "/teams/join", team="crew", remote=remote, member="A")
    console.press("Join the team")
    console.sees("Tick the box")
    console.field("bring").last.check()
    console.press("Join the team")
    console.sees("1 sent")


def test_run_now_fetches_news_and_a_conflict_is_called_one(world, console, tmp_path):
    remote = bare_remote(world)
    world.save("style", "Tabs.", "--scope", "user")
    world.ok("sync", "--remote", remote)
    with World(tmp_path / "laptop") as laptop:
        laptop.ok("sync", "--remote", remote)
        laptop.save("news", None, "--scope", "user")
        laptop.ok("sync")
        console.go("/work").press("Run now", within="Exchanges changes")
        console.sees("Done:")
        assert "news" in world.names()
        laptop.rewrite("style", "Spaces.")
        laptop.ok("sync")
    world.rewrite("style", "Both.")
    world.ok("sync")
    console.go("/remotes").sees("1 conflict to settle in Review")
    console.press("Settle it")
    console.sees("Spaces.", "Both.")
