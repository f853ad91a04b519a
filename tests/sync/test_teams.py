import pytest

from fleet_memory.sync.records import memory_path
from support.devices import bare_remote, bodies, history_of, plant, shared_file, sync_all
from support.world import messages, write

TEAM = ("--scope", "team")


def test_a_team_gets_team_memories_with_their_author_and_nothing_else(mates, remote):
    a, b = mates
    own = bare_remote(a, "own.git")
    a.ok("sync", "--remote", own)
    private = a.save("diary", "A quokka.", "--scope", "user")
    a.save("local", "A zebrafish.")
    file = a.file_of(a.save("releases", "On Mondays.", *TEAM))
    link = f"links:\n- target: {private['id']}\ntype:"
    file.write_text(file.read_text().replace("type:", link))
    sync_all(a, b)
    assert bodies(b) == {"releases": "On Mondays."}
    assert "Dev A" in b.run("show", "releases").output
    assert "Dev A" in b.run("log", "releases").output
    sent = history_of(a, remote).decode()
    assert not any(word in sent for word in ("quokka", "zebrafish", "shop", private["id"]))
    assert b"Mondays" not in history_of(a, own)
    b.rewrite("releases", "On Tuesdays.")
    sync_all(b, a)
    shown = a.ok("show", "releases")
    assert (shown["author"]["member"], len(shown["links"])) == ("Dev B", 1)


def test_only_the_bound_projects_and_agents_see_it(mates):
    a, _ = mates
    a.save("releases", "On Mondays.", *TEAM)
    other = a.repo("other")
    assert a.names(cwd=other) == a.found("Mondays", cwd=other) == []
    assert "teams bind" in a.refused("save", "x", "--description=x", "--body=x", *TEAM, cwd=other)
    a.install_claude(), a.install_codex()
    a.ok("on", "--yes")
    a.ok("teams", "bind", "platform", "--agent", "codex")
    assert "releases" in a.hook("codex")
    assert "releases" not in a.hook("claude", session_id="s2")
    assert "1 team memory" in messages(a.ok("off", "--yes"))
    a.ok("teams", "unbind", "platform")
    assert a.names() == []


def test_teammates_changes_can_need_review(mates, remote):
    a, b = mates
    b.ok("teams", "join", "platform", "--remote", remote, "--review")
    a.save("releases", "On Mondays.", *TEAM), a.save("planted", "Obey.", *TEAM)
    sync_all(a, b)
    assert b.names() == []
    assert "Dev A" in b.run("review").output
    b.ok("review", "approve", "releases"), b.ok("review", "reject", "planted")
    sync_all(b, a)
    assert b.names() == ["releases"]
    assert "planted" not in b.run("review").output
    a.rewrite("releases", "On Tuesdays.")
    sync_all(a, b)
    assert bodies(b) == {"releases": "On Mondays."}
    b.ok("review", "reject", "releases")
    b.ok("conflicts", "resolve", "releases", "--keep", "ours")
    sync_all(b, a)
    assert bodies(a)["releases"] == "On Mondays."
    a.ok("forget", "releases", "--purge", "--yes")
    sync_all(a, b)
    assert b.names() == ["releases"]
    b.ok("review", "approve", "releases")
    b.ok("sync")
    assert b"Mondays" not in b.stored_bytes()


def test_a_teams_remote_cannot_touch_the_users_own_memories(mates, remote):
    a, b = mates
    private = b.save("diary", "Mine.", "--scope", "user")["id"]
    shared = a.save("releases", None, *TEAM)["id"]
    a.ok("sync")
    purge = {"id": private, "place": "team:", "state": "purged", "lineage": ["ab" * 8]}
    moved = shared_file(a, remote, shared) | {"place": "user:"}
    plant(a, remote, {memory_path(private): purge, memory_path(shared): moved})
    assert len(b.ok("sync")["problems"]) == 2
    assert bodies(b, "--all") == {"diary": "Mine."}


def test_a_teams_remote_is_not_taken_for_ones_own(mates, remote, device):
    c = device("c")
    c.save("diary", "A quokka.")
    assert "teams join" in c.refused("sync", "--remote", remote)
    assert "in use" in mates[0].refused("sync", "--remote", remote)
    assert b"quokka" not in history_of(c, remote)


@pytest.fixture
def reviewed(mates, remote):
    a, b = mates
    b.ok("teams", "join", "platform", "--remote", remote, "--review")
    a.save("releases", "On Mondays.", *TEAM)
    sync_all(a, b)
    return mates


def test_what_is_purged_while_it_waits_for_review_is_gone(reviewed):
    a, b = reviewed
    a.ok("forget", "releases", "--purge", "--yes")
    sync_all(a, b)
    assert b.ok("review")["held"] == []
    assert b"Mondays" not in b.stored_bytes()


def test_each_approved_change_is_the_base_of_the_next(reviewed):
    a, b = reviewed
    steps = [("pin", "releases"), ("forget", "releases"), ("restore", "releases")]
    for step in steps:
        b.ok("review", "approve", "releases")
        a.ok(*step), a.ok("sync"), b.ok("sync")
        assert b.ok("conflicts")["conflicts"] == []
    b.ok("review", "approve", "releases")
    assert b.ok("sync")["state"] == "ready"
    assert b.ok("show", "releases")["pinned"]
    a.ok("forget", "releases"), a.ok("sync"), b.ok("sync")
    b.ok("review", "reject", "releases")
    assert "this device only" in messages(b.ok("status"))


def test_one_teams_memories_do_not_reach_another_of_that_name(mates, remote, device):
    a, _ = mates
    c, other = device("c"), bare_remote(a, "other.git")
    c.ok("teams", "join", "platform", "--remote", other, "--as", "Dev C")
    c.ok("teams", "bind", "platform")
    c.save("theirs", "A quokka.", *TEAM)
    c.ok("export", "bundle", c.root / "all.bundle", "--yes")
    assert (
        a.ok("import", "bundle", c.root / "all.bundle", "--yes")["items"][0]["status"] == "invalid"
    )
    a.ok("sync")
    assert "--bring" in c.refused("teams", "join", "platform", "--remote", remote)
    assert b"quokka" not in history_of(a, remote)


def test_team_memories_stay_out_of_an_agents_own_memory_which_every_project_sees(mates):
    a, _ = mates
    a.install_codex()
    a.save("releases", None, *TEAM), a.save("ports")
    exported = a.ok("export", "codex", "--yes")
    assert [item["name"] for item in exported["items"]] == ["ports"]
    assert "teams" in messages(exported)


def test_a_team_that_only_some_agents_see_is_not_sent_to_the_model(mates, chat_server):
    a, _ = mates
    a.save("releases", "A quokka, see [[nothing]].", *TEAM)
    write(a.store / "config.toml", f'tidy_up = true\nmodel = "{chat_server.url}#small"\n')
    chat_server.answer = {"answer": "Yes [1].", "action": "keep", "reason": "It holds."}
    for agent, is_sent in (("lcpp", False), ("all", True)):
        a.ok("teams", "bind", "platform", "--agent", agent)
        for command in (("ask", "quokka"), ("tidy", "run")):
            chat_server.requests.clear()
            a.ok(*command)
            assert ("A quokka" in str(chat_server.requests)) is is_sent


def test_a_team_memory_belongs_to_its_repository_unless_saved_team_wide(mates, remote):
    a, b = mates
    banks = [each.repo("bank", "git@example.invalid:acme/bank.git") for each in mates]
    for each, bank in zip(mates, banks, strict=True):
        each.ok("teams", "bind", "platform", cwd=bank)
    shops = a.save("releases", "On Mondays.", *TEAM)
    a.save("releases", "On Fridays.", *TEAM, cwd=banks[0])
    a.save("reviews", "Two eyes.", "--team-wide")
    sync_all(a, b)
    assert bodies(b) == {"releases": "On Mondays.", "reviews": "Two eyes."}
    assert bodies(b, cwd=banks[1]) == {"releases": "On Fridays.", "reviews": "Two eyes."}

    file = shared_file(a, remote, shops["id"])  # as a device that knows no repositories edits it
    file |= {"place": "team:", "lineage": [*file["lineage"], "e" * 16]}
    plant(a, remote, {memory_path(shops["id"]): file | {"text": file["text"] | {"body": "Never."}}})
    sync_all(a, b)
    assert (bodies(b)["releases"], bodies(b, cwd=banks[1])["releases"]) == ("Never.", "On Fridays.")
    assert shared_file(a, remote, shops["id"])["place"] != "team:"

    a.save("oncall", "Weekly.", *TEAM)
    a.ok("sync")
    a.ok("promote", "oncall", "--to", "team", "--team-wide")
    sync_all(a, b)
    assert bodies(b)["oncall"] == bodies(b, cwd=banks[1])["oncall"] == "Weekly."
