"""Configs kept in git and used on several machines."""

import json
import shutil
import tomllib

import pytest

from support.world import World, kinds, tree, write

FILES = (".claude/settings.json", ".claude/CLAUDE.md", ".codex/config.toml")


def test_the_preview_points_out_a_tracked_file(world):
    dotfiles = world.repo("dotfiles")
    write(dotfiles / "settings.json", "{}")
    write(dotfiles / "untracked.md", "")
    world.git(dotfiles, "add", "settings.json")
    world.install_claude()
    (world.claude / "settings.json").symlink_to(dotfiles / "settings.json")
    (world.claude / "CLAUDE.md").symlink_to(dotfiles / "untracked.md")
    (told,) = (a for a in world.ok("on", "--dry-run")["attention"] if a["kind"] == "tracked")
    assert "settings.json" in told["message"]


@pytest.mark.parametrize("switched_on_there", [True, False])
@pytest.mark.parametrize(
    ("settings", "config"),
    [
        ({"model": "m"}, 'model = "m"\n'),
        ({"autoMemoryEnabled": False}, "[features]\nmemories = true\n"),
        ({"autoMemoryEnabled": True, "env": {"A": "b"}}, "[memories]\nuse_memories = false\n"),
    ],
)
@pytest.mark.slow
def test_a_second_machine_undoes_to_the_users_originals(world, settings, config, switched_on_there):
    for name, text in zip(FILES, (json.dumps(settings), "Mine.\n", config), strict=True):
        write(world.home / name, text)
    world.ok("on", "--yes")
    with World(world.root / "second", "another user") as second:
        for folder in (".claude", ".codex"):
            shutil.copytree(world.home / folder, second.home / folder)
        shared = tree(second.claude), tree(second.codex)
        assert kinds(second.ok("status")) == ["inherited"] * 2
        assert "was not switched on from this home" in second.refused("doctor")
        if switched_on_there:
            second.ok("on", "--yes")
            assert (tree(second.claude), tree(second.codex)) == shared
            second.ok("doctor")
        second.ok("off", "--yes")
        restored = [(second.home / name).read_text() for name in FILES]
    assert json.loads(restored[0]) == settings
    assert restored[1] == "Mine.\n"
    assert tomllib.loads(restored[2]) == tomllib.loads(config)
