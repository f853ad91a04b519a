"""Devices, teams and apps on a team server."""

import pytest

from support.devices import bodies, sync_all

TEAM = ("--scope", "team")
SHOP = "https://example.invalid/acme/shop.git"


def held(device):
    return [each["name"] for each in device.ok("review")["held"]]


def test_an_accounts_devices_share_and_nobody_else_sees(server, member, device):
    one, stranger, two = member("dev1"), member("dev2"), device("second")
    one.save("ports", "A quokka.")
    one.ok("sync")
    two.ok("sync", "--remote", f"{server.url}/", "--key", server.key("dev1"))
    stranger.ok("sync")
    assert (bodies(two), bodies(stranger)) == ({"ports": "A quokka."}, {})
    two.ok("forget", "ports", "--purge", "--yes")
    sync_all(two, one)
    assert b"quokka" not in one.stored_bytes() + two.stored_bytes()
    assert not any(b"quokka" in file.read_bytes() for file in server.world.root.glob("server.db*"))


def test_a_wrong_key_changes_nothing_and_a_stopped_server_loses_nothing(server, member):
    one = member("dev1")
    assert "revoked" in one.refused(
        "sync", "--remote", server.url, "--key", "fleetmem_team_" + "1" * 48
    )
    server.kill()
    one.save("n")
    assert "cannot be reached" in one.refused("sync")
    assert one.ok("status")["sync"]["state"] == "offline"
    server.start()
    assert one.ok("sync")["sent"] == 1


def test_roles(member):
    writer, other, reader, admin = (
        member("w", "writer"),
        member("o", "writer"),
        member("r", "reader"),
        member("a", "admin"),
    )
    for name in ("releases", "deploys"):
        writer.save(name, f"On Mondays, {name}.", *TEAM)
    sync_all(writer, other, reader, admin)
    assert reader.ok("show", "releases")["author"]["member"] == "w"
    assert "only read" in reader.refused("forget", "releases")
    assert "only read" in reader.refused("save", "x", "--description=x", "--body=x", *TEAM)
    other.ok("forget", "releases", "--purge", "--yes")
    assert "forgotten instead" in other.refused("sync")
    admin.ok("forget", "deploys", "--purge", "--yes")
    sync_all(other, admin, writer)
    assert b"Mondays, deploys" not in writer.stored_bytes()
    writer.ok("restore", "releases")
    sync_all(writer, other, reader)
    assert writer.names() == other.names() == reader.names() == ["releases"]


def test_in_a_team_with_review_a_writers_change_counts_nowhere_until_approved(server, member):
    writer, admin, reader = member("w", "writer"), member("a", "admin"), member("r", "reader")
    for name in ("releases", "deploys"):
        admin.save(name, f"On Mondays, {name}.", *TEAM)
    server.admin("teams", "add", "platform", "--review")
    sync_all(admin, writer)
    before = bodies(writer)
    writer.save("new", "Wanted.", *TEAM), writer.save("junk", "Unwanted.", *TEAM)
    writer.rewrite("releases", "On Tuesdays.")
    writer.ok("forget", "deploys")
    sync_all(writer, admin, reader)
    assert bodies(writer) == bodies(admin) == bodies(reader) == before
    assert (sorted(held(admin)), held(reader)) == (["deploys", "junk", "new", "releases"], [])
    admin.ok("review", "approve", "new", "releases", "deploys", "--yes")
    admin.ok("review", "reject", "junk", "--yes")
    sync_all(admin, writer, reader)
    assert bodies(writer) == bodies(reader) == {"new": "Wanted.", "releases": "On Tuesdays."}
    assert held(admin) == [] and b"Unwanted" not in server.stored()
    assert {each["state"] for each in writer.ok("sync")["remotes"]} == {"ready"}


@pytest.mark.parametrize(
    "removal",
    [["teams", "revoke", "platform", "b"], ["accounts", "remove", "b", "--yes"]],
)
@pytest.mark.quick_first(1)
def test_a_removed_members_device_drops_the_teams_memories(server, member, removal):
    a, b, reader = member("a", "writer"), member("b", "writer"), member("r", "reader")
    a.save("releases", "A quokka.", *TEAM)
    b.save("mine")
    sync_all(a, b, reader)
    server.admin("teams", "revoke", "platform", "r")
    assert "erased from this device" in reader.refused("sync") and reader.names() == []
    b.ok("forget", "releases")
    server.admin(*removal)
    b.refused("sync")
    assert b.names() == ["mine"] and b"quokka" not in b.stored_bytes()
    if removal[0] == "teams":
        server.admin("teams", "grant", "platform", "b")
        sync_all(b, a)
        assert bodies(b)["releases"] == "A quokka."
        b.rewrite("releases", "A quokka still.")
        sync_all(b, a)
    assert "A quokka" in bodies(a)["releases"]


def test_a_team_alone_can_be_joined_beside_a_git_remote(server, device, remote):
    one = device("one")
    one.ok("sync", "--remote", remote)
    one.ok(
        "teams",
        "join",
        "platform",
        "--remote",
        server.url,
        "--key",
        server.account("dev1", platform="writer"),
    )
    one.ok("teams", "bind", "platform")
    one.save("mine", "A quokka."), one.save("ours", "A zebrafish.", *TEAM)
    one.ok("sync")
    assert [word in server.stored() for word in (b"quokka", b"zebrafish")] == [False, True]


def test_an_app_uses_the_accounts_own_memories_by_url(server, member):
    one = member("dev1", "writer")
    one.save("ports", "The web port is 80."), one.save("ours", "The team port.", *TEAM)
    one.save("hidden", "A secret port.")
    one.install_codex()
    one.ok("limit", "hidden", "codex")
    one.ok("sync")

    def call(tool, key=one.key, **arguments):
        return server.call(key, f"memory_{tool}", project=SHOP, **arguments)

    found = call("search", query="which port")[1]
    assert [name in found for name in ("ports", "ours", "hidden")] == [True, False, False]
    assert "example.invalid/acme/shop" in server.call(one.key, "memory_index")[1]
    assert call("patch", name="ports", edits=[{"old": "80", "new": "81"}])[0]
    assert not call("save", name="ports", description="d", body="Blind.", scope="project")[0]
    assert call("save", name="style", description="d", body="Tabs.", scope="user")[0]
    assert not call("forget", server.key("dev1", access="read"), name="style")[0]
    assert "held" in call("forget", server.key("dev1", access="propose"), name="style")[1]
    one.ok("sync")
    assert [bodies(one)[name] for name in ("ports", "style")] == ["The web port is 81.", "Tabs."]
    assert held(one) == ["style"] and one.ok("show", "style")["unchecked"]
    assert call("forget", name="ports")[0]
    one.ok("sync")
    assert "ports" not in one.names()


def test_a_backup_restores_into_postgresql_and_devices_bring_what_came_after(
    world, server, member, device, postgres
):
    one, file = member("dev1"), world.root / "backup.gz"
    one.save("old"), one.save("purged", "A quokka.")
    one.ok("sync")
    server.admin("backup", file)
    one.save("later")
    one.ok("forget", "purged", "--purge", "--yes")
    one.ok("sync")
    server.kill()
    server.database = postgres.new_database()
    cut = world.root / "cut.gz"
    cut.write_bytes(file.read_bytes()[:-30])
    assert "no whole backup" in world.refused(
        "team-server", "restore", cut, "--database", server.database
    )
    server.admin("restore", file)
    assert "not empty" in world.refused(
        "team-server", "restore", file, "--database", server.database
    )
    server.start()
    two = device("second")
    two.ok("sync", "--remote", server.url, "--key", server.key("dev1"))
    for name in ("x", "y", "z"):  # the restored history grows past the first device's cursor
        two.save(name)
        two.ok("sync")
    sync_all(one, two)
    assert sorted(one.names()) == sorted(two.names()) == ["later", "old", "x", "y", "z"]
    assert b"quokka" not in server.stored()


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (("accounts", "add", "a b"), "name has at most"),
        (("keys", "add", "nobody", "x"), "No account"),
        (("backup", "file.gz"), "is empty"),
        (("teams", "grant", "none", "nobody"), "No team"),
        (("accounts", "--database", "mysql://x/y"), "postgresql://"),
    ],
)
def test_bad_input_is_named(world, args, said):
    assert said in world.refused("team-server", *args)


def test_its_index_gives_no_description_that_an_edit_has_outdated(server, member):
    dev = member("dev1")
    for name in ("by-device", "by-tool"):
        about = {"description": "The queue is Redis"}
        dev.save(name, f"Jobs {name} go through Redis.", "--scope", "user", **about)
    dev.rewrite("by-device", "Jobs go through SQS.")
    dev.ok("sync")
    for edit in ({"old": "Redis", "new": "NATS"}, {"new": "Workers start at six."}):
        server.post_call(dev.key, "memory_patch", name="by-tool", edits=[edit])
        index = server.post_call(dev.key, "memory_index").text
        assert "SQS" in index and "NATS" in index and "Redis" not in index
