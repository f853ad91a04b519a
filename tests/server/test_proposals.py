"""What a writer proposes to a team with review, and moving memories into and out of a team."""

import pytest

from fleet_memory import FleetMemory, FleetMemoryError
from support.devices import bodies
from support.world import messages

TEAM = ("--scope", "team")


def in_turn(*devices):
    for each in devices:
        each.ok("sync")


@pytest.fixture
def team(server, member):
    with server.managing() as manage:
        manage.put_team("platform", True)
    return member("w", "writer"), member("a", "admin")


@pytest.fixture
def second(server, device):
    """Another device of the writer's, which has left the team."""

    def make():
        made = device("second")
        made.ok("sync", "--remote", server.url, "--key", server.key("w"))
        made.ok("teams", "leave", "platform", "--yes")
        return made

    return make


@pytest.mark.parametrize("hears_of_approval", [True, False])
@pytest.mark.parametrize("way", ["saved", "promoted"])
@pytest.mark.quick_first(1)
def test_an_admins_purge_erases_what_a_writer_proposed(
    server, team, second, way, hears_of_approval
):
    writer, admin = team
    writer.save("leak", "A quokka.", *TEAM * (way == "saved"))
    writer.ok("sync")
    devices = [writer]
    if way == "promoted":
        devices.append(second())
        writer.ok("promote", "leak", "--to", "team")
        writer.ok("sync")
    admin.ok("sync"), admin.ok("review", "approve", "leak", "--yes")
    if hears_of_approval:
        in_turn(admin, *devices)
    admin.ok("forget", "leak", "--purge", "--yes")
    in_turn(admin, *devices)
    assert "in the trash" in writer.refused("restore", "leak")
    assert not any(b"quokka" in each.stored_bytes() for each in (*devices, admin))
    assert b"quokka" not in server.stored()


def test_a_writers_purge_withdraws_the_proposal(server, team):
    writer, admin = team
    writer.save("leak", "A quokka.", *TEAM)
    in_turn(writer, admin)
    writer.ok("forget", "leak", "--purge", "--yes")
    in_turn(writer, admin)
    assert admin.ok("review")["held"] == [] and b"quokka" not in server.stored()


@pytest.mark.parametrize("knows_of_review", [True, False])
@pytest.mark.quick_first(1)
def test_a_promoted_memory_is_its_owners_until_approved(server, member, second, knows_of_review):
    writer, admin = member("w", "writer"), member("a", "admin")
    for name in ("wanted", "unwanted"):
        writer.save(name)
    server.admin("teams", "add", "platform", "--review" if knows_of_review else "--no-review")
    writer.ok("sync")
    server.admin("teams", "add", "platform", "--review")
    other = second()
    for name in ("wanted", "unwanted"):
        said = writer.run("promote", name, "--to", "team").output
        assert ("waits for approval" in said) == knows_of_review
    in_turn(writer, other, admin)
    for each in (writer, other):
        assert each.names("--scope", "project") == ["unwanted", "wanted"]
    assert "Waiting for approval by the team platform: " in messages(writer.ok("status"))
    admin.ok("review", "approve", "wanted", "--yes")
    admin.ok("review", "reject", "unwanted", "--yes")
    admin.ok("sync")
    told = writer.run("sync").output
    assert "Approved by the team platform: wanted." in told
    assert "Rejected by the team platform: unwanted." in told
    assert "Rejected" in messages(writer.ok("status"))
    other.ok("sync")
    assert {m["name"]: m["scope"] for m in writer.ok("list")} == {
        "wanted": "team",
        "unwanted": "project",
    }
    assert other.names() == ["unwanted"]
    assert [each["name"] for each in writer.ok("list", "--trash")] == ["wanted"]


def test_the_outcome_of_each_kind_of_change_is_told(team):
    writer, admin = team
    for name in ("edit-yes", "edit-no", "forget-yes", "forget-no", "widen"):
        admin.save(name, None, *TEAM)
    in_turn(admin, writer)
    for verdict in ("yes", "no"):
        writer.rewrite(f"edit-{verdict}", "Changed."), writer.ok("forget", f"forget-{verdict}")
    writer.ok("promote", "widen", "--to", "team", "--team-wide")
    in_turn(writer, admin)
    admin.ok("review", "approve", "edit-yes", "forget-yes", "widen", "--yes")
    admin.ok("review", "reject", "edit-no", "forget-no", "--yes")
    in_turn(admin, writer)
    (status,) = writer.ok("status")["teams"]
    assert {each["name"]: each["outcome"] for each in status["proposals"]} == {
        **dict.fromkeys(("edit-yes", "forget-yes", "widen"), "approved"),
        **dict.fromkeys(("edit-no", "forget-no"), "rejected"),
    }
    assert writer.ok("show", "widen")["team_wide"] and bodies(writer) == bodies(admin)


def test_taking_a_memory_from_a_team_asks_and_is_put_down_to_who_did_it(server, member):
    writer, other, reader = member("w", "writer"), member("o", "writer"), member("r", "reader")
    oncall = other.save("oncall", "Weekly.", *TEAM)["id"]
    in_turn(other, writer, reader)
    promote = ("promote", "oncall", "--to", "user")
    assert "for everybody in the team platform" in writer.refused(*promote)
    with pytest.raises(FleetMemoryError, match="from_team"):
        FleetMemory(home=writer.store, env=writer.env).promote("oncall", "user", project=writer.cwd)
    assert "only read" in reader.refused(*promote, "--yes")
    assert writer.ok("show", "oncall")["scope"] == "team"
    assert writer.ok(*promote, "--yes")["scope"] == "user"
    in_turn(writer, other, reader)
    entries = [each for each in server.admin("audit")["entries"] if oncall in each["subject"]]
    assert [(each["account"], each["action"]) for each in entries] == [
        ("w", "trashed"),
        ("o", "live"),
    ]
    assert reader.ok("log", oncall)[0]["author"]["member"] == "w"
