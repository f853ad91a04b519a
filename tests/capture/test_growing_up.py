import pytest

from support.transcripts import ClaudeSession
from support.world import write

pytestmark = pytest.mark.usefixtures("on_world")

TEXT = "Run the seeds twice, since the first run only creates the tenants."


def test_promoting_keeps_history_and_links(world):
    first = world.save("seeds", "Once.")
    world.rewrite("seeds", TEXT)
    ClaudeSession(world).save("tenants", links=[{"target": "seeds"}])
    moved = world.ok("promote", "seeds", "--to", "user")
    assert (moved["id"], moved["scope"]) == (first["id"], "user")
    assert world.ok("show", "seeds", cwd=world.repo("other"))["body"] == TEXT
    assert len(world.ok("log", "seeds")) == 3
    assert world.ok("show", "tenants")["links"][0]["target"] == first["id"]
    assert "No team" in world.refused("promote", "seeds", "--to", "team")
    world.save("tenants", "Other text.", "--scope", "user")
    assert "taken" in world.refused("promote", "tenants", "--scope", "project", "--to", "user")


def test_a_note_whose_synced_memory_went_to_a_team_is_in_no_conflict(world):
    for name in ("own", "team"):
        world.git(world.root, "init", "--bare", "--quiet", name)
    world.ok("teams", "join", "core", "--remote", world.root / "team", "--as", "dev1")
    world.ok("teams", "bind", "core")
    world.ok("import", "markdown", write(world.root / "notes/seeds.md", TEXT).parent)
    world.ok("sync", "--remote", world.root / "own", "--yes")
    world.ok("promote", "seeds", "--to", "team")
    world.ok("import", "markdown", world.root / "notes")
    assert world.ok("conflicts")["conflicts"] == []


def test_promoting_a_synced_memory_to_a_team(world):
    for name in ("own", "team"):
        world.git(world.root, "init", "--bare", "--quiet", name)
    world.ok("teams", "join", "core", "--remote", world.root / "team", "--as", "dev1")
    world.ok("teams", "bind", "core")
    world.save("seeds", "Once.")
    world.rewrite("seeds", TEXT)
    ClaudeSession(world).save("tenants", links=[{"target": "seeds"}])
    world.ok("sync", "--remote", world.root / "own", "--yes")
    moved = world.ok("promote", "seeds", "--to", "team")
    assert [each["state"] for each in world.ok("sync")["remotes"]] == ["ready", "ready"]
    assert world.ok("show", "tenants")["links"][0]["target"] == moved["id"]
    assert world.git(world.root / "team", "grep", "-c", "twice", "fleet-memory")
    assert b"twice" not in world.git(world.root / "own", "archive", "fleet-memory")
    assert world.ok("revert", "seeds", "1")["body"] == "Once."


def test_a_superseded_memory_leaves_the_index_and_pack_and_stays_readable(world):
    world.save("old-db", "Orders live in MySQL on host alpha.", description="Orders database MySQL")
    world.ok("pin", "old-db")
    session = ClaudeSession(world)
    session.save("new-db", "Orders live in Postgres.", supersedes="old-db")
    assert "old-db" not in world.hook(session_id="s2") and "left out" not in world.hook(
        session_id="s3"
    )
    assert "old-db" not in world.ok("pack", "orders database MySQL host alpha")["text"]
    assert "Superseded by new-db" in session.call("memory_read", name="old-db")[1]
    assert world.ok("show", "old-db")["successor"] == "new-db"
    assert "superseded itself" in session.save("old-db", revision=2, supersedes="new-db")
    world.ok("forget", "new-db")
    assert "host alpha" in world.hook(session_id="s4")


def test_superseding_is_no_way_round_a_rule(world):
    world.save("general", "x", "--scope", "user")
    world.save("rule")
    world.ok("guard", "rule", "git push")
    session = ClaudeSession(world)
    assert "same scope" in session.save("local", scope="project", supersedes="general")
    assert "guard" in session.save("lax", supersedes="rule")
    session.use("WebFetch", url="https://example.org/")
    assert "NOT saved" in session.save("newer", supersedes="general")
    assert not any(each["successor"] for each in world.ok("list"))


@pytest.mark.parametrize(
    "existing", [None, "# Agents\r\n\r\nBe brief.\r\n", "No line end", "\ufeffWith a mark\n"]
)
@pytest.mark.quick_first(1)
def test_confirmed_memories_are_offered_as_a_patch_and_then_for_retirement(world, existing):
    world.save("seeds", TEXT)
    if existing:
        write(world.cwd / "AGENTS.md", existing)
    for session_id, offered in (("s1", []), ("s1", []), ("s2", ["seeds"])):
        ClaudeSession(world, session_id).call("memory_feedback", name="seeds", verdict="confirmed")
        assert [each["name"] for each in world.ok("promote")["for_docs"]] == offered
    assert "fleet-memory promote" in world.run("status").output
    patch = write(world.root / "p.diff", world.ok("promote", "--to", "docs")["patch"])
    assert (world.cwd / "AGENTS.md").exists() == bool(existing)
    world.git(world.cwd, "commit", "--allow-empty", "-m", "start")
    world.git(world.cwd, "checkout", "-b", "docs")
    world.git(world.cwd, "apply", patch)
    world.git(world.cwd, "add", ".")
    world.git(world.cwd, "commit", "-m", "docs")
    assert world.ok("promote") == {"for_docs": [], "patch": "", "to_retire": []}
    world.git(world.cwd, "branch", "--force", "main")
    assert [(each["name"], each["file"]) for each in world.ok("promote")["to_retire"]] == [
        ("seeds", "AGENTS.md")
    ]
