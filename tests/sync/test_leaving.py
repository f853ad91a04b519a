"""Leaving a team."""

import pytest

from fleet_memory.store.remotes import Remotes
from support.devices import bodies, sync_all
from support.world import kinds

TEAM = ("--scope", "team")
LEAVE = ("teams", "leave", "platform")


@pytest.fixture
def sharing(mates):
    a, b = mates
    for name in ("releases", "oncall"):
        a.save(name, f"A quokka, {name}.", *TEAM)
    a.ok("sync"), b.ok("sync")
    return mates


def rejoin(device, remote):
    device.ok("teams", "join", "platform", "--remote", remote)
    device.ok("teams", "bind", "platform")


def test_it_asks_and_then_removes_the_teams_memories_from_this_device_alone(sharing, remote):
    a, b = sharing
    b.ok("forget", "releases")
    assert "removes 1 memory" in b.refused(*LEAVE)
    assert b.names() == ["oncall"]
    b.ok(*LEAVE, "--yes")
    assert b.names("--all") == [] and b"quokka" not in b.stored_bytes()
    assert "No team" in b.refused("save", "x", "--description=x", "--body=x", *TEAM)
    assert "no longer in" in b.refused("teams", "bind", "platform")
    rejoin(b, remote)
    a.ok("sync")
    assert a.names() == b.names() == ["oncall", "releases"]


@pytest.mark.parametrize("keeps", [True, False])
@pytest.mark.quick_first(1)
def test_what_was_not_sent_is_listed_and_can_be_kept(sharing, keeps):
    _, b = sharing
    b.save("draft", "New.", *TEAM), b.rewrite("oncall", "Edited.")
    assert sorted(b.ok(*LEAVE, "--dry-run")["unsent"]) == ["draft", "oncall"]
    assert "Not sent to the team: " in b.run(*LEAVE, "--yes", *["--keep"] * keeps).output
    if not keeps:
        assert b.names() == []
        b.ok("restore", "draft"), b.ok("restore", "oncall")
    assert bodies(b, "--scope", "project") == {"draft": "New.", "oncall": "Edited."}
    assert b"quokka" not in b.stored_bytes()


def test_what_was_promoted_and_not_sent_moves_back(mates, world):
    a, _ = mates
    world.git(world.root, "init", "--quiet", "--bare", "own.git")
    mine = a.save("mine")
    a.ok("sync", "--remote", world.root / "own.git")
    a.ok("promote", "mine", "--to", "team")
    a.ok(*LEAVE, "--yes")
    assert [(each["id"], each["scope"]) for each in a.ok("list")] == [(mine["id"], "project")]


def test_what_an_earlier_release_kept_of_a_left_team_reaches_no_agent(sharing, remote):
    a, b = sharing
    b.ok("forget", "releases")
    remotes = Remotes(b.open_store().db)
    remotes.drop(remotes.all()[0].id)  # all that leaving did then
    assert b.names() == [] and "team_left" in kinds(b.ok("status"))
    rejoin(b, remote)
    sync_all(b, a)
    assert a.names() == b.names() == ["oncall", "releases"]
