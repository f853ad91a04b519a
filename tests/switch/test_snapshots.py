import pytest

from fleet_memory.transfer import snapshots
from support.credentials import fake_token
from support.isolation import ON_WINDOWS
from support.world import tree, write

ODD_NAME = "sub/é 'b'.md" if ON_WINDOWS else 'sub/é "b".md'


@pytest.fixture
def folders(world):
    other = world.repo("other")
    return world.claude_notes({"a.md": "one\n", ODD_NAME: "b"}), world.claude_notes(
        {"c.md": "c"}, other
    )


def test_take_diff_restore_and_undo(world, folders):
    folder = folders[0]
    original = tree(folder)
    (taken,) = world.ok("snapshots", "take")["snapshots"]
    assert (
        world.ok("snapshots", "take")["snapshots"] == world.ok("snapshots")["snapshots"] == [taken]
    )
    write(folder / "a.md", "two\n")
    write(folder / "new.md", "new")
    (folder / ODD_NAME).unlink()
    changed = tree(folder)
    assert "-one\n+two" in world.run("snapshots", "diff", taken["id"]).output
    assert "--yes" in world.refused("snapshots", "restore", taken["id"])
    world.ok("snapshots", "restore", taken["id"], "--dry-run")
    assert tree(folder) == changed
    world.ok("snapshots", "restore", taken["id"], "--yes")
    assert tree(folder) == original
    world.ok("snapshots", "undo", "--yes")
    assert tree(folder) == changed


def test_a_restore_can_keep_to_one_project(world, folders):
    world.ok("snapshots", "take", "--agent", "claude")
    here, there = write(folders[0] / "a.md", "changed"), write(folders[1] / "c.md", "changed")
    world.ok("snapshots", "restore", "--project", ".", "--yes")
    assert (here.read_text(), there.read_text()) == ("one\n", "changed")
    assert world.ok("snapshots", "--agent", "codex")["snapshots"] == []


def test_a_file_with_a_credential_then_or_now_is_never_changed(world, folders):
    then = write(folders[0] / "then.md", fake_token())
    assert world.ok("snapshots", "take")["snapshots"][0]["left_out"] == [str(then)]
    write(then, "mended")
    now = write(folders[0] / "a.md", fake_token())
    assert world.ok("snapshots", "restore", "--yes")["files"] == []
    assert (then.read_text(), now.read_text()) == ("mended", fake_token())


def test_old_snapshots_are_pruned_with_their_text(world, folders, monkeypatch):
    monkeypatch.setattr(snapshots, "KEPT_PER_AGENT", 2)
    for text in ("aardvark", "badger", "caracal"):
        write(folders[0] / "a.md", text)
        world.ok("snapshots", "take")
    stored = world.stored_bytes()
    assert [text in stored for text in (b"aardvark", b"badger", b"caracal")] == [False, True, True]


def test_a_missing_snapshot_is_named(world):
    assert "no such snapshot" in world.refused("snapshots", "restore", "abc", "--yes")
    assert "nothing to undo" in world.refused("snapshots", "undo", "--yes")


def test_a_forgotten_note_is_labelled_and_never_returns_to_the_store(world, folders):
    world.ok("on", "--yes")
    world.ok("forget", "a")
    world.ok("off", "--yes")
    assert "forgotten here" in world.run("snapshots", "restore", "--yes").output
    world.ok("on", "--yes")
    assert "a" not in world.names()
