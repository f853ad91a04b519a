"""A repository in a company's and a squad's team, and repositories that bind by themselves."""

import pytest

from fleet_memory import FleetMemory, InvalidInput
from support.devices import bare_remote, bodies, history_of, sync_all
from support.terminal import Terminal
from support.world import kinds

TEAM = ("--scope", "team")
SAVE = {"name": "x", "description": "d", "body": "b"}


@pytest.fixture
def both(world):
    """The remotes of two teams that the repository is bound to, by name."""
    remotes = {name: bare_remote(world, f"{name}.git") for name in ("company", "squad")}
    for name, remote in remotes.items():
        world.ok("teams", "join", name, "--remote", remote, "--as", "me")
        world.ok("teams", "bind", name)
    return remotes


def team_of(world, memory):
    return {each["id"]: each["name"] for each in world.ok("teams")["teams"]}[memory["team_id"]]


def test_a_save_names_its_team_at_every_door_and_none_is_guessed(on_world, both):
    world, session = on_world, on_world.mcp()
    assert "company or squad" in session.refused("memory_save", **SAVE, scope="team")
    assert "company or squad" in session.refused("memory_save", **SAVE, team="sqad")
    assert "team scope" in session.refused("memory_save", **SAVE, team="squad", scope="user")
    assert "the team squad" in session.ok("memory_save", **SAVE | {"body": "Okapi."}, team="Squad")
    world.save("x", "Quokka.", "--team", "company")
    world.ok("save", "Quokka is our mascot.", "--team", "company")
    assert team_of(world, world.ok("save", "Quokka is our mascot.", "--team", "squad")) == "squad"
    FleetMemory(world.store, world.env).save("y", "d", "Tapir.", project=world.cwd, team="squad")
    world.save("z", "Ibex.")
    world.ok("promote", "z", "--team", "squad")
    world.ok("sync")
    company, squad = (history_of(world, remote) for remote in both.values())
    assert b"Quokka." in company and b"Quokka." not in squad
    assert all(word in squad and word not in company for word in (b"Okapi", b"Tapir", b"Ibex"))


def test_the_default_takes_new_saves_and_what_is_in_a_team_stays_there(on_world, both):
    world = on_world
    world.save("x", "Theirs.", "--team", "company"), world.save("old", None, "--team", "company")
    world.ok("teams", "bind", "company", "--default")
    world.ok("teams", "bind", "squad", "--default")
    assert team_of(world, world.save("x", "Ours.", *TEAM)) == "squad"
    assert world.ok("show", "x")["body"] == "Ours."
    assert team_of(world, world.save("new", None, "--supersedes", "old")) == "company"
    assert team_of(world, world.ok("promote", "new", "--to", "team", "--team-wide")) == "company"
    world.install_codex()
    world.ok("teams", "bind", "squad", "--agent", "codex")
    refusal = world.mcp().refused("memory_save", **SAVE | {"name": "y"}, scope="team")
    assert "No team is the default" in refusal and "squad" not in refusal


@pytest.mark.slow
def test_saves_do_not_fall_to_another_team_when_the_default_removes_the_user(server, device):
    world, key = device("a"), server.account("a", company="writer", squad="writer")
    world.ok("sync", "--remote", server.url, "--key", key)
    world.ok("teams", "bind", "company"), world.ok("teams", "bind", "squad", "--default")
    with server.managing() as manage:
        manage.set_role("squad", "a", None)
    assert "no longer in the team" in world.refused("sync")
    assert "No team is the default" in world.refused("save", "We ship on Mondays.", *TEAM)


@pytest.fixture
def newcomer(mates, device):
    """A device that has yet to join a team with memories for `shop` and `bank`."""
    a, _ = mates
    bank = a.repo("bank", "git@example.invalid:acme/bank.git")
    a.ok("teams", "bind", "platform", cwd=bank)
    a.save("releases", None, *TEAM), a.save("reviews", None, "--team-wide")
    a.save("audits", None, *TEAM, cwd=bank)
    a.ok("sync")
    return device("newcomer")


@pytest.mark.slow
def test_repositories_bind_by_themselves_once_the_user_has_agreed(mates, newcomer, remote):
    new, a = newcomer, mates[0]
    new.install_claude(), new.ok("on", "--yes")
    joining = new.run("teams", "join", "platform", "--remote", remote, "--as", "n", "--yes")
    assert "2 repositories" in joining.output and "teams" in kinds(new.ok("status"))
    assert new.names() == []
    told = new.notice("SessionStart", session_id="first")
    assert new.notice("SessionStart", session_id="second") == ""
    new.ok(*told.split("`")[1].split()[1:])
    assert "releases" in new.hook() and "teams" not in kinds(new.ok("status"))
    bank, blog = (new.repo(n, f"https://example.invalid/acme/{n}") for n in ("bank", "blog"))
    assert set(new.names(cwd=bank)) == {"audits", "reviews"} and new.names(cwd=blog) == []
    assert team_of(new, new.save("ours", None, *TEAM)) == "platform"

    a.ok("teams", "bind", "platform", cwd=(its := a.repo("blog", "git@example.invalid:acme/blog")))
    a.save("drafts", None, *TEAM, cwd=its)
    sync_all(a, new)
    assert set(new.names(cwd=blog)) == {"drafts", "reviews"}
    new.ok("teams", "unbind", "platform", cwd=bank)
    new.ok("projects", "exclude", blog, "--yes")
    assert new.names(cwd=bank) == [] and "drafts" not in new.hook(cwd=str(blog), session_id="s3")

    # The team that bound itself may be the wider one, and not the one that the user means.
    new.ok("teams", "join", "squad", "--remote", bare_remote(new, "squad.git"), "--as", "n")
    assert "No team is the default" in new.refused("save", "We ship on Mondays.", *TEAM)
    new.ok("teams", "bind", "squad")
    assert team_of(new, new.ok("save", "We ship on Mondays.", *TEAM)) == "squad"


@pytest.mark.slow
@pytest.mark.parametrize("answer", ["y", "n"])
def test_joining_asks_once(newcomer, remote, answer):
    joining = Terminal(newcomer, "teams", "join", "platform", "--remote", remote, "--as", "n")
    assert joining.expect("in later ones?").type(f"{answer}\n").finish() == 0
    assert set(newcomer.names()) == ({"releases", "reviews"} if answer == "y" else set())
    assert "has memories" not in newcomer.run("sync").output


def test_the_library_joins_an_encrypted_team_binds_it_and_leaves(device, remote):
    a, b = device("a"), device("b")
    first, second = (FleetMemory(each.store, each.env) for each in (a, b))
    assert first.teams.join("crew", remote, member="A", encrypt=True).error is None
    first.teams.bind("crew", a.cwd, default=True)
    first.save("releases", "When", "On Mondays.", project=a.cwd, scope="team")
    first.sync.join(own := bare_remote(a, "own.git"), encrypt=True)
    first.save("diary", "Mine", "On Sundays.", scope="user")
    first.sync.now()
    assert b"days" not in history_of(a, remote) + history_of(a, own)
    assert [(each.team.name, each.projects) for each in first.teams.all()] == [("crew", ["shop"])]

    with pytest.raises(InvalidInput, match="encrypted"):
        second.teams.join("crew", remote, member="B")
    codes = first.sync.join_codes()
    assert second.teams.join("crew", remote, member="B", code=codes[str(remote)]).received == 1
    assert [(each.team.name, each.repositories) for each in second.teams.offers()] == [("crew", 1)]
    second.teams.auto_bind("crew")
    assert bodies(b) == {"releases": "On Mondays."}
    second.teams.unbind("crew", b.cwd)
    assert b.names() == [] and second.teams.preview_leave("crew").memories == 1
    second.teams.leave("crew")
    assert b"Mondays" not in b.stored_bytes()


def test_list_and_show_name_the_team(world, both):
    world.save("oncall", None, "--team", "squad")
    assert "oncall  (team squad, " in world.run("list").output
    assert "  team squad, type " in world.run("show", "oncall").output


def test_off_names_the_team_memories_and_a_command_that_carries_them_over(on_world, both):
    on_world.save("oncall", "It changes weekly.", "--team", "squad")
    said = on_world.run("off", "--yes").output
    assert (
        "Claude Code is not given 1 team memory: oncall. `fleet-memory promote NAME --to docs`"
        in said
    )
    assert "+It changes weekly." in on_world.run("promote", "oncall", "--to", "docs").output


def test_another_device_hears_that_a_memory_went_to_a_team(device, remote, world):
    a, b, own = device("a"), device("b"), bare_remote(world, "own.git")
    a.save("changelog"), a.save("scrap")
    for each in (a, b):
        each.ok("sync", "--remote", own)
    for each in (a, b):
        each.ok("teams", "join", "platform", "--remote", remote, "--as", "me")
        each.ok("teams", "bind", "platform")
        if each is a:
            a.ok("promote", "changelog", "--to", "team"), a.ok("forget", "scrap")
            sync_all(a, b)
            assert "Another device moved changelog to a team" in b.run("status").output
    sync_all(a, b)
    assert b.names() == ["changelog"]
    assert "moved_to_team" not in {*kinds(a.ok("status")), *kinds(b.ok("status"))}
