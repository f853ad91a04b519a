import sqlite3

from support.days import use_daily
from support.world import kinds, note, statuses, write


def test_log_shows_each_revision_with_its_diff(world):
    world.save("n", "keep\nold")
    world.rewrite("n", "keep\nnew")
    latest, first = world.ok("log", "n")
    assert (latest["revision"], first["revision"]) == (2, 1)
    assert "-old\n+new\n" in latest["diff"]
    assert "+new" in world.run("log").output


def test_revert_brings_text_back_as_a_new_revision(world):
    world.save("n", "one")
    assert "no earlier text" in world.refused("revert", "n")
    world.rewrite("n", "two")
    world.rewrite("n", "three")
    world.ok("pin", "n")
    reverted = world.ok("revert", "n")
    assert (reverted["body"], reverted["revision"], reverted["pinned"]) == ("two", 5, True)
    assert world.ok("revert", "n", 1)["body"] == "one"
    assert "no revision 99" in world.refused("revert", "n", 99)


def test_forget_and_restore(world):
    saved = world.save("n", "walrus")
    path = world.file_of(saved)
    world.ok("forget", "n")
    assert (world.names(), world.found("walrus"), path.exists()) == ([], [], False)
    assert world.names("--trash") == ["n"]
    assert world.ok("restore", "n")["id"] == saved["id"]
    assert (world.found("walrus"), path.exists()) == (["n"], True)
    assert "not forgotten" in world.refused("restore", "n")


def test_a_deliberate_save_may_repeat_what_was_forgotten(world):
    first = world.save("n", "text")
    world.ok("forget", "n")
    assert world.save("n", "text")["id"] != first["id"]
    assert "is taken" in world.refused("restore", first["id"])


def test_a_purge_leaves_no_byte_in_history_index_or_snapshots(world):
    index = "- [Z](z.md) — zanzibarhint\n- [Kept](kept.md) — stays\n\n## Facts\n- quokkafact\n"
    files = {"z.md": note("z", "zanzibardesc", "zanzibarbody"), "kept.md": note("kept")}
    world.claude_notes(files | {"MEMORY.md": index})
    world.ok("on", "--yes")
    world.ok("off", "--yes")
    world.rewrite("z", "zanzibarsecond")
    assert world.found("zanzibarsecond") == ["z"]
    world.ok("on", "--yes")
    running = world.mcp()
    running.ok("memory_search", query="zanzibarsecond")
    assert b"zanzibarhint" in world.stored_bytes()

    assert not world.ok("forget", "z", "--purge")["pending"]
    world.ok("forget", "Facts")
    world.ok("forget", "Facts", "--purge")
    for _ in ("before", "after another snapshot"):
        stored = world.stored_bytes()
        assert b"zanzibar" not in stored
        assert b"quokkafact" not in stored
        assert b"[Kept](kept.md)" in stored
        world.ok("off", "--yes")
    assert not (world.claude_notes() / "z.md").exists()
    assert "in the trash" in world.refused("restore", "z")


def test_a_purge_stays_pending_while_a_reader_holds_old_pages(world, monkeypatch):
    monkeypatch.setitem(world.open_store().__init__.__kwdefaults__, "timeout", 0.1)
    world.save("n", "zanzibar")
    reader = sqlite3.connect(world.store / "state.db", isolation_level=None)
    reader.execute("BEGIN")
    reader.execute("SELECT * FROM revisions").fetchall()
    assert world.ok("forget", "n", "--purge")["pending"]
    assert "purge" in kinds(world.ok("status"))
    reader.close()
    assert "purge" not in kinds(world.ok("status"))
    assert b"zanzibar" not in world.stored_bytes()


def test_the_trash_is_purged_after_thirty_days_but_the_tombstone_stays(world, monkeypatch):
    world.save("n", "zanzibar")
    world.ok("forget", "n")
    use_daily(world, monkeypatch, 1, 29)
    assert world.names("--trash") == ["n"]
    use_daily(world, monkeypatch, 30, 32)
    assert world.names("--trash") == []
    assert b"zanzibar" not in world.stored_bytes()
    write(world.root / "notes/again.md", "zanzibar")
    assert statuses(world.ok("import", "markdown", world.root / "notes")) == {"again": "forgotten"}


def test_a_purge_leaves_another_note_with_the_same_text_in_the_snapshots(world):
    world.claude_notes({name + ".md": note(name, body="Same.") for name in ("first", "second")})
    world.ok("import", "claude")
    world.ok("forget", "first", "--purge")
    world.ok("snapshots", "take")
    stored = world.stored_bytes()
    assert (b"name: first" in stored, note("second", body="Same.").encode() in stored) == (
        False,
        True,
    )
