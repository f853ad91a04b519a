import pytest

from support.world import kinds, note, write


@pytest.fixture
def path(world):
    """A note that changed on both sides."""
    folder = world.claude_notes({"a.md": note("a", body="first")})
    world.ok("on", "--yes")
    world.rewrite("a", "our text")
    return write(folder / "a.md", note("a", body="their text"))


def bodies(world):
    return sorted(memory["body"] for memory in world.ok("list"))


def native(path):
    notes = (file for file in path.parent.glob("*.md") if file.name != "MEMORY.md")
    return sorted(file.read_text().rpartition("---")[2].strip() for file in notes)


def test_conflicts_are_listed_with_diffs(world, path):
    (conflict,) = world.ok("conflicts")["conflicts"]
    assert (conflict["name"], conflict["path"]) == ("a", str(path))
    assert "-our text\n+their text" in world.run("conflicts", "diff", conflict["id"]).output
    assert "No conflict is named" in world.refused("conflicts", "diff", "b")


@pytest.mark.parametrize("switched_off_first", [False, True])
@pytest.mark.parametrize(
    ("keep", "texts"),
    [("ours", ["our text"]), ("theirs", ["their text"]), ("both", ["our text", "their text"])],
)
@pytest.mark.quick_first(1)
def test_each_resolution_ends_with_both_sides_agreeing(
    world, path, keep, texts, switched_off_first
):
    if switched_off_first:
        world.ok("off", "--yes")
    world.ok("conflicts", "resolve", "a", "--keep", keep, "--yes")
    assert world.ok("conflicts")["conflicts"] == []
    world.ok("off", "--yes")
    assert bodies(world) == native(path) == texts
    assert (kinds(world.ok("on", "--yes")), bodies(world)) == ([], texts)


@pytest.mark.parametrize(("keep", "texts"), [("ours", []), ("theirs", ["their text"])])
def test_forgotten_here_and_changed_there(world, path, keep, texts):
    world.ok("forget", "a")
    world.ok("off", "--yes")
    world.ok("conflicts", "resolve", "a", "--keep", keep, "--yes")
    assert bodies(world) == native(path) == texts


@pytest.mark.parametrize(("keep", "texts"), [("ours", ["our text"]), ("theirs", [])])
def test_changed_here_and_deleted_there(world, path, keep, texts):
    path.unlink()
    world.ok("off", "--yes")
    world.ok("conflicts", "resolve", "a", "--keep", keep, "--yes")
    assert bodies(world) == native(path) == texts


def test_a_resolution_that_writes_outside_asks_first(world, path):
    world.ok("off", "--yes")
    assert "--yes" in world.refused("conflicts", "resolve", "a", "--keep", "ours")
    assert native(path) == ["their text"]


def test_a_plain_folders_conflicts_are_found_too(world):
    world.save("a", "our text")
    source = write(world.root / "notes/a.md", "their text")
    world.ok("import", "markdown", source.parent)
    world.ok("conflicts", "resolve", "a", "--keep", "ours")
    assert world.ok("import", "markdown", source.parent)["counts"] == {"unchanged": 1}
    assert (bodies(world), source.read_text()) == (["our text"], "their text")
