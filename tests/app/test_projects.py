import shutil

from support.world import kinds, statuses, write


def listed(world):
    return {project["name"]: project for project in world.ok("projects")["projects"]}


def test_projects_are_listed_and_one_that_is_gone_gets_a_successor(world):
    old = world.repo("billing")
    world.save("a", cwd=old)
    world.save("b")
    worktree = world.worktree(world.cwd)
    shutil.rmtree(old)
    assert listed(world)["billing"]["successor"] is None
    new = world.repo("billing-service")
    found = listed(world)
    assert found["shop"]["working_copies"] == [str(world.cwd), str(worktree)]
    assert [found["billing"][key] for key in ("memories", "gone", "successor")] == [
        1,
        True,
        str(new),
    ]
    world.ok("projects", "move", old, new)
    assert world.names(cwd=new) == ["a"] and "billing" not in listed(world)


def test_a_move_keeps_history_and_links_and_overwrites_nothing(world):
    old = world.repo("old")
    for name in ("moved", "linked", "same", "clash", "trashed"):
        world.save(name, cwd=old)
    world.save("unwanted", "Forgotten over there.", cwd=old)
    world.ok("patch", "moved", "--link", "linked", "--link", "same", cwd=old)
    world.ok("forget", "trashed", cwd=old)
    world.save("same")
    world.save("clash", "Other text.")
    world.save("x", "Forgotten over there.")
    world.ok("forget", "x")
    before = world.ok("show", "moved", cwd=old)
    expected = {"moved": "new", "linked": "new", "same": "unchanged", "clash": "conflict"}
    for how in (("--dry-run",), ()):
        result = world.ok("projects", "move", "old", *how)
        assert statuses(result) == expected | {"unwanted": "forgotten"}
    after = world.ok("show", "moved")
    assert all(after[key] == before[key] for key in ("id", "created", "updated"))
    assert [k["target"] for k in after["links"]] == [
        world.ok("show", n)["id"] for n in ("linked", "same")
    ]
    assert world.file_of(world.ok("show", "clash")).parent.joinpath("moved.md").exists()
    assert world.ok("show", "clash")["body"] == "Other text."
    assert world.names(cwd=old) == ["clash", "same", "unwanted"]
    assert "linked" in world.found("linked") and "linked" not in world.found("linked", cwd=old)
    notes = write(world.home / "notes/back.md", "The body of trashed.").parent
    assert world.ok("import", "markdown", notes)["counts"] == {"forgotten": 1}
    assert world.ok("restore", "trashed")["project"] == "shop"
    assert kinds(world.ok("status")) == []


def test_bound_repositories_share_new_memories_and_keep_their_own(world):
    web = world.repo("web")
    world.save("own")
    world.ok("projects", "bind", "Acme Suite")
    world.ok("projects", "bind", "acme-suite", web)
    assert world.save("shared", cwd=web)["project"] == "Acme Suite"
    assert (world.names(), world.names(cwd=web)) == (["own", "shared"], ["shared"])
    assert world.rewrite("own", "Changed.")["project"] == "shop"
    assert listed(world)["web"]["bound_to"] == "Acme Suite"
    world.ok("projects", "unbind")
    assert (world.names(), world.names(cwd=web)) == (["own"], ["shared"])
    assert "not bound" in world.refused("projects", "unbind")


def test_an_excluded_project_is_out_of_memory_until_it_is_included(on_world):
    world = on_world
    world.save("deploys", "Deploys go to staging first.")
    world.save("tone", None, "--scope", "user")
    client = world.mcp()
    world.ok("projects", "exclude")
    assert world.hook() == ""
    assert world.hook(event="UserPromptSubmit", prompt="deploys to staging first") == ""
    assert "excluded" in client.refused("memory_search", query="deploys")
    assert "excluded" in client.refused(
        "memory_save", name="n", description="d", body="b", scope="user"
    )
    assert "excluded" in world.refused("save", "n", "--description", "d", "--body", "b")
    world.claude_notes({"native.md": "A note of its own."})
    assert kinds(world.ok("import", "claude")) == ["excluded"]
    assert world.names() == ["deploys", "tone"] and kinds(world.ok("status")) == []
    assert "tone" in world.hook(cwd=str(world.repo("other")))
    world.ok("projects", "include")
    assert "deploys" in world.hook(session_id="s2")


def test_excluding_a_plain_folder_covers_its_subfolders(world):
    inner = world.home / "client/reports"
    inner.mkdir(parents=True)
    world.ok("projects", "exclude", inner.parent)
    assert "excluded" in world.refused("save", "n", "--description", "d", "--body", "b", cwd=inner)


def test_an_unknown_or_ambiguous_project_is_refused(world):
    world.save("a")
    world.save("b", cwd=world.repo("copies/shop"))
    assert "Several projects" in world.refused("projects", "exclude", "shop")
    assert "no known project" in world.refused("projects", "move", "nothing")
    assert "Both are" in world.refused("projects", "move", world.cwd)
    world.ok("projects", "move", world.cwd, world.repo("blog"), "--dry-run")
    assert "blog" not in listed(world)
