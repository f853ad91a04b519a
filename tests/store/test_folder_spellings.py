"""A disk that ignores case and Unicode form, simulated by links that `realpath` does not see."""

import os
import unicodedata

import pytest

SAVE = {"name": "n", "description": "d", "body": "Their pricing."}
SPELLINGS = [("client", "Client"), ("café", unicodedata.normalize("NFD", "CAFÉ"))]


@pytest.fixture
def respell(monkeypatch):
    monkeypatch.setattr(os.path, "realpath", lambda path, **_: os.path.abspath(path))

    def respell(folder, name):
        if not (other := folder.with_name(name)).exists():
            other.symlink_to(folder)
        return other

    return respell


def start_text(world, folder):
    return world.hook("codex", cwd=str(folder))


@pytest.mark.parametrize("is_a_repository", [True, False])
@pytest.mark.parametrize(("name", "other"), SPELLINGS)
def test_every_spelling_is_one_project_and_excluded_with_it(
    on_world, respell, name, other, is_a_repository
):
    world = on_world
    folder = world.repo(name) if is_a_repository else world.home / name
    (folder / "src").mkdir(parents=True)
    world.save("margins", cwd=folder)
    world.save("style", None, "--scope", "user")
    respelled = respell(folder, other)
    assert "margins" in start_text(world, respelled)
    (project,) = (each for each in world.ok("projects")["projects"] if each["memories"])
    assert (len(project["working_copies"]), project["missing"]) == (1, [])
    world.ok("projects", "exclude", folder)
    assert start_text(world, respelled) == start_text(world, respelled / "src") == ""


def test_a_second_project_that_an_earlier_release_made_is_excluded_too(on_world, respell):
    world, folder = on_world, on_world.repo("client")
    world.save("style", None, "--scope", "user")
    world.ok("projects", "exclude", folder)
    projects, respelled = world.open_store().projects, respell(folder, "Client")
    projects.add_alias(f"folder:{respelled}", projects.create("Client"))
    assert start_text(world, respelled) == ""


def test_folders_that_differ_in_case_stay_apart_where_the_disk_tells_them_apart(on_world):
    world, folder = on_world, on_world.repo("client")
    if folder.with_name("Client").exists():
        pytest.skip("this disk ignores case")
    world.ok("projects", "exclude", folder)
    world.mcp(cwd=world.repo("Client")).ok("memory_save", **SAVE)
