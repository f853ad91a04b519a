"""Every way in which a device's identity changes: another key, leaving, rejoining, a restore."""

import shutil
import sqlite3

import pytest

from fleet_memory import FleetMemory, FleetMemoryError
from fleet_memory.platform.files import try_lock
from fleet_memory.platform.home import Home
from fleet_memory.sync.device_key import keep_key
from support.devices import bare_remote, bodies, history_of, sync_all
from support.server_files import SHOP, post
from support.team_server import TeamServer
from support.transcripts import ClaudeSession
from support.world import messages

TEAM = ("--scope", "team")


def holdings(server, key):
    return post(server, key, "/v1/own/changes").text


def forget_the_account(device):
    """Leave the home as the first release with a team server did, which recorded no account."""
    (device.store / "keys/.owners").unlink(missing_ok=True)


def by_command(device, url, key):
    return device.run("sync", "--remote", url, "--key", key).exit_code == 0


def by_a_team(device, url, key):
    return device.run("teams", "join", "platform", "--remote", url, "--key", key).exit_code == 0


def by_connecting(device, url, key):
    return device.run("devices", "connect", url, "--key", key).exit_code == 0


def by_library(device, url, key):
    try:
        FleetMemory(home=device.store, env=device.env).sync.join(url, key)
    except FleetMemoryError:
        return False
    return True


def left(device, server):
    device.ok("sync", "--leave")


def left_everything(device, server):
    device.ok("teams", "leave", "platform", "--yes")
    device.ok("sync", "--leave")


def went_to_git(device, server):
    device.ok("sync", "--remote", bare_remote(device))


def lost_its_database(device, server):
    for file in device.store.glob("state.db*"):
        file.unlink()


def lost_its_keys(device, server):
    shutil.rmtree(device.store / "keys")


def left_unrecorded(device, server):
    left_everything(device, server)
    forget_the_account(device)


def was_revoked(device, server):
    with server.managing() as manage:
        manage.revoke_key("ann", "first")


def unrecorded(then):
    return lambda device, server: (forget_the_account(device), then(device, server))


def nothing(device, server):
    pass


# What happened to the home since it synced as one account, and the door that the next key takes.
CHANGES = {
    "command": (nothing, by_command),
    "library": (nothing, by_library),
    "teams join": (nothing, by_a_team),
    "no record": (unrecorded(nothing), by_command),
    "after leaving": (left_everything, by_command),
    "after a git remote": (went_to_git, by_command),
    "after losing the database": (lost_its_database, by_command),
    "after losing the keys": (lost_its_keys, by_command),
    "left before there were records": (left_unrecorded, by_command),
    "after revoking": (was_revoked, by_command),
    "no record, teams join": (unrecorded(nothing), by_a_team),
    "no record, after leaving": (unrecorded(left_everything), by_command),
    "no record, after revoking": (unrecorded(was_revoked), by_library),
}


@pytest.fixture
def ann(member):
    made = member("ann", "writer")
    made.save("diary", "A quokka.", "--scope", "user")
    made.ok("sync")
    return made


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.quick_first(4)
def test_another_accounts_key_is_refused_and_the_same_accounts_is_taken(server, ann, change):
    (happen, join), bob = CHANGES[change], server.account("bob", platform="writer")
    happen(ann, server)
    assert not join(ann, server.url, bob)
    ann.run("sync")
    assert "quokka" not in holdings(server, bob)
    assert join(ann, server.url, server.key("ann"))
    assert {each["state"] for each in ann.ok("sync")["remotes"]} == {"ready"}


@pytest.mark.parametrize("is_recorded", [True, False])
@pytest.mark.quick_first(1)
def test_an_account_of_the_same_name_is_another_one(world, server, ann, request, is_recorded):
    other = TeamServer(world, world.root / "other.db")
    request.addfinalizer(other.kill)
    is_recorded or forget_the_account(ann)
    server.admin("accounts", "remove", "ann", "--yes")
    for each in (other, server):
        key = each.account("ann")
        assert "--bring" in ann.refused("sync", "--remote", each.url, "--key", key)
        assert "quokka" not in holdings(each, key)
    key = other.key("ann")
    ann.run("sync", "--remote", other.url, "--key", key, "--bring")
    assert "quokka" in holdings(other, key)


@pytest.mark.parametrize("leaves", [True, False])
@pytest.mark.quick_first(1)
def test_memories_move_from_a_git_remote_to_a_first_account(server, device, remote, leaves):
    laptop, key = device("laptop"), server.account("ann")
    laptop.save("diary", "A quokka.")
    laptop.ok("sync", "--remote", remote)
    if leaves:
        laptop.ok("sync", "--leave")
    assert by_command(laptop, server.url, key) and "quokka" in holdings(server, key)


def test_no_key_gets_in_while_the_server_is_down_or_by_a_side_door(server, ann):
    bob = server.account("bob")
    forget_the_account(ann)
    server.kill()
    assert not by_command(ann, server.url, bob) and not by_connecting(ann, server.url, bob)
    assert "syncs with" in ann.refused("devices", "disconnect", server.url)
    server.start()
    ann.ok("sync")
    keep_key(Home(ann.store), server.url, bob)
    assert "the account ann" in ann.refused("sync")
    assert "quokka" not in holdings(server, bob)


def test_a_teams_key_joins_that_team_alone(server, ann, device):
    ann.save("ours", None, *TEAM), ann.ok("sync")
    laptop = device("laptop")
    laptop.save("mine", "A zebrafish.")
    laptop.ok("sync", "--remote", server.url, "--key", server.key("ann", team="platform"))
    laptop.ok("teams", "bind", "platform")
    assert laptop.names() == ["mine", "ours"] and b"quokka" not in laptop.stored_bytes()
    assert b"zebrafish" not in server.stored() and laptop.ok("status")["sync"]["state"] == "off"


@pytest.mark.parametrize("stop", [left, went_to_git])
@pytest.mark.quick_first(1)
def test_the_teams_go_on_when_the_users_own_sync_stops(server, ann, stop):
    stop(ann, server)
    ann.save("ours", "A zebrafish.", *TEAM)
    ann.ok("sync")
    assert b"zebrafish" in server.stored()
    ann.ok("teams", "leave", "platform", "--yes")
    assert ann.key.encode() not in ann.stored_bytes()


@pytest.fixture
def runner(server, device, ann):
    """A machine on which a job of Ann's has run."""
    made = device("runner")
    made.install_claude()
    made.attach = lambda key, url=server.url, **env: made.run(
        "attach", env={"FLEET_MEMORY_REMOTE": str(url), "FLEET_MEMORY_KEY": key} | env
    )
    assert made.attach(server.key("ann")).exit_code == 0
    assert made.names() == ["diary"]
    return made


@pytest.mark.parametrize("whose", ["another account", "no record", "project", "team", "git"])
@pytest.mark.quick_first(1)
def test_a_runner_gives_the_next_key_a_clean_slate(server, ann, runner, whose):
    ClaudeSession(runner, "s1", first_prompt="Tell me about the quokka.").reply("A quokka.")
    assert runner.ok("conversations", "search", "quokka")["results"]
    runner.save("late", "A quokka, undelivered.", "--scope", "user")
    key, url = server.account("bob"), server.url
    if whose == "no record":
        forget_the_account(runner)
    elif whose == "git":
        key, url = "", bare_remote(runner)
    elif whose != "another account":
        key = server.key(
            "ann", **{"project": {"project": SHOP}, "team": {"team": "platform"}}[whose]
        )
    done = runner.attach(key, url)
    assert done.exit_code == 0, done.output
    assert runner.names("--all") == [] and not runner.ok("conversations")["conversations"]
    assert b"quokka" not in runner.stored_bytes()
    assert "quokka" not in (holdings(server, key) if key else history_of(runner, url).decode())
    assert "undelivered" in holdings(server, ann.key)
    status = runner.ok("status")
    assert status["phase"] == "on" and "rebuilt" not in messages(status)
    runner.ok("off", "--yes")
    assert not (runner.claude / "settings.json").exists()


def test_a_runner_keeps_what_it_cannot_deliver_for_that_account(server, ann, runner):
    runner.save("late", "A quokka, undelivered.")
    with sqlite3.connect(server.database) as db:
        db.execute("UPDATE keys SET is_revoked = 1")
    bob = server.account("bob")
    assert "a HOME of its own" in runner.attach(bob).output
    assert "--bring" in runner.refused("sync", "--remote", bare_remote(runner))
    assert not by_command(runner, server.url, bob) and runner.attach("").exit_code == 1
    assert runner.attach(key := server.key("ann", project=SHOP)).exit_code == 0
    assert "undelivered" in holdings(server, key) and "quokka" not in holdings(server, bob)


@pytest.mark.slow
@pytest.mark.parametrize("why", ["reading key", "team's key", "demoted"])
def test_a_runner_keeps_a_save_that_its_key_may_not_send(server, ann, runner, why):
    if why == "demoted":
        ann.save("ours", None, *TEAM), ann.ok("sync")
    key = {"reading key": {"access": "read"}, "team's key": {"team": "platform"}}.get(why, {})
    assert runner.attach(server.key("ann", **key)).exit_code == 0
    runner.save("late", "Undelivered.", *TEAM * (why == "demoted"))
    server.admin("teams", "grant", "platform", "ann", "--role", "reader")
    runner.run("sync")
    bob = server.account("bob")
    assert "may only read" in runner.attach(bob).output
    assert bodies(runner)["late"] == "Undelivered."
    server.admin("teams", "grant", "platform", "ann", "--role", "writer")
    assert runner.attach(server.key("ann", project=SHOP)).exit_code == 0
    assert runner.attach(bob).exit_code == 0 and runner.names("--all") == []
    ann.ok("sync")
    assert bodies(ann)["late"] == "Undelivered."


@pytest.mark.slow
def test_a_narrower_key_that_cannot_deliver_does_not_get_the_runner_by_trying_again(server, runner):
    assert runner.attach(server.key("ann", "read")).exit_code == 0
    runner.save("late")
    key = server.key("ann", team="platform")
    assert [runner.attach(key).exit_code for _ in range(2)] == [1, 1]
    runner.ok("forget", "late")
    assert runner.attach(key).exit_code == 0 and b"quokka" not in runner.stored_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("whose", ["ann", "bob"])
def test_a_runner_that_lost_its_database_is_still_a_runner(server, ann, runner, whose):
    bank = ann.repo("bank", "https://example.invalid/acme/bank.git")
    ann.save("vault", "A zebrafish.", cwd=bank), ann.ok("sync")
    bob = server.account("bob")
    runner.save("late")
    lost_its_database(runner, server)
    if whose == "ann":
        runner.ok("sync")
    done = runner.attach(bob if whose == "bob" else server.key("ann"))
    assert done.exit_code == 0, done.output
    assert runner.names() == ["diary", "late"] * (whose == "ann")
    assert b"zebrafish" not in runner.stored_bytes() and "quokka" not in holdings(server, bob)
    ann.ok("sync")
    assert ann.names() == ["diary", "late"]


def test_an_agents_shell_does_not_erase_a_runner(server, runner):
    for other in (("", bare_remote(runner)), (server.account("bob"),)):
        done = runner.attach(*other, CLAUDE_CODE_SESSION_ID="abc")
        assert done.exit_code == 1 and "Only the user" in done.output
    assert runner.names() == ["diary"]


def test_a_runner_is_not_taken_from_a_job_that_runs_and_gets_its_settings_back(server, runner):
    assert runner.attach(server.key("ann", "read")).exit_code == 0
    assert runner.ok("config", "get")["access"] == "read"
    with open(try_lock(runner.store / "jobs.lock", is_shared=True), "rb"):
        assert "still running" in runner.attach(bob := server.account("bob")).output
    assert runner.attach(bob).exit_code == 0
    assert runner.ok("config", "get")["access"] == "write"


@pytest.mark.parametrize("since", ["saved and sent", "saved", "overtaken", "lists everything"])
@pytest.mark.quick_first(1)
def test_a_server_that_is_behind_a_device_makes_it_erase_nothing(server, member, since):
    a, b = member("a", "admin"), member("b", "writer")
    server.admin("teams", "revoke", "platform", "b")
    backup = server.back_up()
    server.admin("teams", "grant", "platform", "b")
    b.ok("sync")
    b.save("last-copy", "A quokka.", *TEAM)
    if since != "saved":
        b.ok("sync")
    if since == "lists everything":
        with sqlite3.connect(b.store / "state.db") as db:
            db.execute("UPDATE channels SET record = json_set(record, '$.seen_tip', '')")
    server.restore(backup)
    for name in "xyz" if since == "overtaken" else "":
        a.save(name, None, *TEAM), a.ok("sync")
    assert "nothing was erased" in b.refused("sync")
    server.admin("teams", "grant", "platform", "b")
    sync_all(b, a)
    assert bodies(a)["last-copy"] == bodies(b)["last-copy"] == "A quokka."


@pytest.mark.slow
@pytest.mark.parametrize("purger", ["admin", "writer"])
@pytest.mark.parametrize("bystander", ["had it", "came later"])
def test_a_purge_outlives_a_restore_whoever_syncs_first(server, member, purger, bystander):
    author, other, offline = member("a", purger), member("b", "writer"), member("c", "writer")
    author.save("old", "A quokka.", *TEAM)
    sync_all(author, offline, *[other] * (bystander == "had it"))
    backup = server.back_up()
    author.ok("forget", "old", "--purge", "--yes")
    sync_all(author, other)
    server.restore(backup)
    for each in (other, offline, author, offline, other):
        assert {remote["state"] for remote in each.ok("sync")["remotes"]} == {"ready"}
    assert offline.run("restore", "old").exit_code == 1
    assert b"quokka" not in server.stored() + offline.stored_bytes()


def test_a_restore_loses_no_proposal(server, member):
    admin, writer = member("a", "admin"), member("w", "writer")
    server.admin("teams", "add", "platform", "--review")
    backup = server.back_up()
    writer.save("fetched", None, *TEAM), writer.ok("sync"), admin.ok("sync")
    writer.save("unfetched", None, *TEAM), writer.ok("sync")
    server.restore(backup)
    admin.ok("sync")
    assert [each["name"] for each in admin.ok("review")["held"]] == ["fetched"]
    sync_all(writer, admin)
    assert sorted(each["name"] for each in admin.ok("review")["held"]) == ["fetched", "unfetched"]
    assert "Rejected" not in messages(writer.ok("status"))


def test_a_left_team_is_not_offered_again_and_can_be_rejoined(server, ann):
    ann.save("ours", "A zebrafish.", *TEAM), ann.ok("sync")
    ann.ok("teams", "leave", "platform", "--yes")
    ann.ok("sync")
    assert b"zebrafish" not in ann.stored_bytes()
    ann.ok("teams", "join", "platform", "--remote", server.url)
    ann.ok("teams", "bind", "platform")
    assert bodies(ann)["ours"] == "A zebrafish."


def test_a_runner_that_lost_its_database_gets_its_settings_back(server, runner):
    assert runner.attach(server.key("ann", "read")).exit_code == 0
    for file in runner.store.glob("state.db*"):
        file.unlink()
    assert runner.attach(server.key("ann")).exit_code == 0
    assert runner.ok("config", "get")["access"] == "write"
