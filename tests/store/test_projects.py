import shutil
from pathlib import Path

import pytest

from fleet_memory.platform.checkout import normalise_remote
from support.credentials import fake_token

REMOTE = "git@forge.example:team/app.git"


@pytest.mark.parametrize(
    "url",
    [
        "git@forge.example:team/app.git",
        "forge.example:team/app",
        "ssh://git@forge.example:2222/team/app.git",
        "https://Forge.Example/Team/App/",
        "https://someone:{}@forge.example/team/app.git",
        "https://someone:a/b{}@forge.example/team/app.git",
        "https://forge.example/team/app.git?token={}",
    ],
)
def test_spellings_of_one_remote_agree_and_lose_their_credentials(url):
    assert normalise_remote(url.format(fake_token()), Path("/")) == "forge.example/team/app"


def test_subfolders_worktrees_links_and_clones_agree(world):
    repo = world.repo("app", REMOTE)
    world.save("n", cwd=repo)
    (repo / "src").mkdir()
    (world.root / "link").symlink_to(repo)
    clone = world.repo("elsewhere", "https://forge.example/team/app")
    for folder in (repo / "src", world.worktree(repo), world.root / "link", clone):
        assert world.names(cwd=folder) == ["n"]


def test_a_local_clone_agrees_with_its_source(world):
    world.save("n")
    world.git(world.root, "clone", "--quiet", world.cwd, "copy")
    assert world.names(cwd=world.root / "copy") == ["n"]


def test_namesakes_and_nested_repositories_do_not(world):
    world.save("n", cwd=world.repo("one/app"))
    assert world.names(cwd=world.repo("two/app")) == []
    assert world.names(cwd=world.repo("one/app/vendor")) == []
    assert world.names("--all") == ["n"]


def test_the_only_remote_counts_when_there_is_no_origin(world):
    world.save("n", cwd=world.repo("app", REMOTE))
    world.git(world.cwd, "remote", "add", "upstream", REMOTE)
    assert world.names() == ["n"]


def test_git_init_and_adding_or_changing_a_remote_lose_nothing(world):
    folder = world.home / "plain"
    folder.mkdir()
    world.save("n", cwd=folder)
    for step in (
        ("init",),
        ("remote", "add", "origin", REMOTE),
        ("remote", "set-url", "origin", "https://other.example/app"),
    ):
        world.git(folder, *step)
        assert world.names(cwd=folder) == ["n"]
    assert world.names(cwd=world.repo("clone", "https://other.example/app")) == ["n"]


def test_joining_a_remote_that_has_memories_shows_both_sets_to_both(world):
    clone = world.repo("clone", REMOTE)
    world.save("theirs", cwd=clone)
    world.save("mine")
    world.git(world.cwd, "remote", "add", "origin", REMOTE)
    assert world.names() == world.names(cwd=clone) == ["mine", "theirs"]


def test_another_repository_in_the_same_folder_starts_empty(world):
    folder = world.repo("scratch", REMOTE)
    world.save("n", cwd=folder)
    shutil.rmtree(folder)
    world.repo("scratch", "git@forge.example:other/thing.git")
    assert world.names(cwd=folder) == []
    world.save("m", cwd=folder)
    assert world.names(cwd=world.repo("again", REMOTE)) == ["n"]


def test_a_renamed_repository_keeps_its_memories(world):
    folder = world.repo("before")
    world.save("n", cwd=folder)
    assert world.names(cwd=folder.rename(folder.with_name("after"))) == ["n"]
