"""What the switch may touch, and what it must leave."""

import sys

from support.world import note, tree, write


def test_on_changes_only_the_files_that_it_announced_and_nothing_in_a_repository(world):
    world.install_codex()
    world.claude_notes({"a.md": note("a")})
    skip = (".fleet-memory",)
    before = tree(world.home, skip)
    preview = world.ok("on", "--dry-run")["preview"]
    world.ok("on", "--yes")
    world.hook()
    world.mcp().save("b")
    world.ok("worker", "wait")
    after = tree(world.home, skip)
    changed = {name for name, data in after.items() if data != before.get(name)}
    announced = {edit["path"] for agent in preview for edit in agent["edits"]}
    assert {str(world.home / name) for name in changed} == announced


def test_a_file_of_the_users_under_one_of_our_names_is_kept(on_world):
    on_world.save("style", None, "--scope", "user")
    on_world.save("ports")
    (ours,) = (
        item["path"]
        for item in on_world.ok("export", "claude", "--user-memories", "--dry-run")["items"]
        if item["name"] == "style"
    )
    paths = [on_world.home / ours, on_world.claude_notes() / "fleet-memory-index.md"]
    for path in paths:
        write(path, "Mine.\n")
    on_world.ok("off", "--yes", "--user-memories")
    on_world.ok("on", "--yes")
    assert all(path.read_text().startswith("Mine.\n") for path in paths)


def test_the_preview_warns_of_an_installation_that_will_not_last(world, monkeypatch):
    for prefix, is_passing in ((world.home / ".cache/uv/a", True), ("/opt/fleet-memory", False)):
        monkeypatch.setattr(sys, "prefix", str(prefix))
        assert ("may not last" in str(world.ok("on", "--dry-run")["remarks"])) is is_passing
