from support.devices import bare_remote
from support.world import tree


def projects(world, **how):
    return {each["name"]: each["gone"] for each in world.ok("projects", **how)["projects"]}


def test_a_bare_clone_with_worktrees_is_one_live_project(world):
    world.git(world.cwd, "commit", "--quiet", "--allow-empty", "--message=start")
    top = world.home / "repos/atlas"
    world.git(world.root, "clone", "--quiet", "--bare", world.cwd, top / ".bare")
    world.git(top / ".bare", "remote", "remove", "origin")
    for name in ("one", "two"):
        world.git(top / ".bare", "worktree", "add", "--quiet", top / name)
    world.save("rule", cwd=top / "one")
    assert world.names(cwd=top / "two") == ["rule"] and projects(world) == {"atlas": False}
    (top / ".git").write_text("gitdir: ./.bare\n")
    assert world.names(cwd=top) == ["rule"] and projects(world) == {"atlas": False}


def test_a_submodule_reads_its_parents_memories_and_keeps_its_own(on_world):
    world, library = on_world, on_world.repo("library")
    world.git(library, "commit", "--quiet", "--allow-empty", "--message=start")
    world.git(world.cwd, "-c", "protocol.file.allow=always", "submodule", "add", library, "lib")
    world.git(world.cwd, "init", "--quiet", "unrelated")
    world.save("of the parent")
    world.mcp(cwd=world.cwd / "lib").save("of the library")
    assert "of the parent" in world.hook(cwd=str(world.cwd / "lib"))
    assert world.names(cwd=world.cwd / "lib") == ["of the library", "of the parent"]
    assert world.names() == ["of the parent"] and world.names(cwd=world.cwd / "unrelated") == []


def test_a_bare_origin_is_no_working_copy(on_world):
    world, second, remote = on_world, on_world.repo("second"), bare_remote(on_world, "shop.git")
    for clone in (world.cwd, second):
        world.git(clone, "remote", "add", "origin", remote)
    world.save("rule")
    assert world.names(cwd=second) == ["rule"]
    assert str(remote) not in str(world.ok("projects")["projects"][0]["working_copies"])
    world.ok("off", "--yes")
    assert "rule.md" in tree(world.claude_notes())
    assert not world.claude_notes(repo=remote).exists()
