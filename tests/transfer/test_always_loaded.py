"""A write-back keeps in the agent's index what sessions were given whole."""

import pytest

from support.world import kinds, messages, note, tree, write

INDEX = (
    "# Mine\r\n\r\n## Build\r\n- Run make\r\n- [A](a.md) — hint\r\n- Be quick\r\n\r\n## End\r\nDone"
)


@pytest.fixture
def index(world):
    folder = world.claude_notes({"MEMORY.md": INDEX, "a.md": note("a")})
    world.ok("on", "--yes")
    return folder / "MEMORY.md"


def cycle(world):
    world.ok("off", "--yes")
    return world.ok("on", "--yes")


def pin_new(world, name="releases", body="Tag on Mondays.\n## Why\n- [x](x.md)"):
    world.save(name, body)
    world.ok("pin", name)


def test_an_edited_section_is_rewritten_where_it_stands(world, index):
    world.rewrite("Build", "- Run ninja\n- Be quick")
    assert kinds(cycle(world)) == []
    moved = "- Run ninja\r\n- Be quick\r\n- [A](a.md) — hint\r\n"
    assert index.read_bytes().decode() == f"# Mine\r\n\r\n## Build\r\n{moved}\r\n## End\r\nDone"
    assert world.names() == ["Build", "End", "a"]
    memory = world.ok("show", "Build")
    assert (memory["revision"], memory["description"]) == (2, "Covers: Run ninja; Be quick")
    assert sorted(path.name for path in index.parent.iterdir()) == ["MEMORY.md", "a.md"]


def test_a_section_that_changed_on_both_sides_loses_neither_text(world, index):
    world.rewrite("Build", "- Run ninja")
    write(index, INDEX.replace("Run make", "Run bazel"))
    assert "stale_index" in kinds(world.ok("off", "--yes"))
    assert "Run bazel" in index.read_text() and "Run ninja" in index.read_text()


def test_a_pinned_memory_is_copied_in_once_and_comes_back_as_itself(world, index):
    pin_new(world)
    cycle(world)
    written = tree(index.parent)
    assert index.read_text().count("Tag on Mondays.") == 1
    assert world.names() == ["Build", "End", "a", "releases"]
    cycle(world)
    assert tree(index.parent) == written
    world.ok("unpin", "releases")
    cycle(world)
    assert "Tag on Mondays." not in index.read_text() and "(releases.md)" in index.read_text()
    assert not world.ok("show", "releases")["pinned"]


def test_another_home_takes_a_copied_note_as_pinned(world, index):
    pin_new(world)
    world.ok("off", "--yes")
    other = ("--home", world.root / "other")
    world.ok("import", "claude", *other)
    assert world.names(*other) == ["Build", "End", "a", "releases"]
    assert world.ok("show", "releases", *other)["pinned"]


def test_pinning_a_native_note_changes_only_the_index(world, index):
    stamp = (index.parent / "a.md").stat().st_mtime_ns
    world.ok("pin", "a")
    assert world.ok("export", "claude", "--yes", "--add-only")["counts"] == {"unchanged": 3}
    assert index.read_bytes().decode() == INDEX
    assert world.ok("export", "claude", "--yes")["counts"] == {"unchanged": 2, "update": 1}
    assert "The body of a." in index.read_text()
    assert (index.parent / "a.md").stat().st_mtime_ns == stamp


def test_the_agents_edit_of_a_copy_is_neither_overwritten_nor_ignored(world, index):
    pin_new(world, body="Tag on Mondays.")
    world.ok("off", "--yes")
    write(index, index.read_bytes().replace(b"Mondays", b"Tuesdays"))
    assert "conflict" in kinds(world.ok("on", "--yes"))
    world.ok("off", "--yes")
    assert "Tuesdays" in index.read_text()


def test_a_purge_reaches_the_copy_and_its_snapshots(world, index):
    pin_new(world)
    cycle(world)
    world.ok("snapshots", "take")
    world.ok("forget", "releases", "--purge")
    world.ok("off", "--yes")
    assert "Mondays" not in index.read_text()
    assert b"Mondays" not in world.stored_bytes()


def test_what_the_index_has_no_room_for_is_told(world, index):
    pin_new(world, body="\n".join(f"Step {number}" for number in range(250)))
    world.rewrite("Build", "\n".join(f"- Target {number}" for number in range(196)))
    told = messages(world.ok("off", "--yes"))
    assert "It is pinned, but" in told and "3 lines at its end no longer fit" in told


def test_a_pinned_section_beyond_the_agents_limit_is_told(world):
    world.claude_notes({"MEMORY.md": "## Early\n" + "- A fact\n" * 205 + "## Late\n- A rule\n"})
    world.ok("on", "--yes")
    world.ok("pin", "Late")
    assert "(Late): It is pinned, but" in messages(world.ok("off", "--yes"))
