import json
import os
import time

import pytest

from fleet_memory.adapters.notes.records import NoteStore
from fleet_memory.platform.terminal import quote
from fleet_memory.transfer.importer import Importer
from fleet_memory_markdown import Markdown
from support.credentials import fake_token
from support.world import kinds, messages, note, statuses, write


@pytest.fixture
def notes(world):
    write(world.root / "notes/a.md", note("ignored", body="first text"))
    return world.root / "notes"


def run_import(world, notes, *args, **how):
    return statuses(world.ok("import", "markdown", notes, *args, **how))


def test_a_plain_folder_names_notes_after_their_files(world, notes):
    write(notes / "sub/a.md", "other text")
    assert run_import(world, notes, "--dry-run") == {"a": "new", "sub/a": "new"}
    assert not world.store.exists()
    assert run_import(world, notes) == {"a": "new", "sub/a": "new"}
    assert run_import(world, notes) == {"a": "unchanged", "sub/a": "unchanged"}
    assert run_import(world, notes, "--scope", "user") == {"a": "new", "sub/a": "new"}


def test_a_missing_folder_or_source_is_named(world):
    assert "is not a file or folder" in world.refused("import", "markdown", "nowhere")
    assert "Name the folder" in world.refused("import", "markdown")
    assert "No source is named" in world.refused("import", "papyrus")


def test_whichever_side_changed_wins_and_both_is_a_conflict(world, notes):
    run_import(world, notes)
    world.ok("pin", "a")
    write(notes / "a.md", "second text")
    assert run_import(world, notes) == {"a": "update"}
    assert world.ok("show", "a")["pinned"]
    world.rewrite("a", "ours")
    assert run_import(world, notes) == {"a": "unchanged"}
    write(notes / "a.md", "theirs")
    assert run_import(world, notes) == {"a": "conflict"}
    assert world.ok("show", "a")["body"] == "ours"


def test_a_memory_of_the_same_name_is_never_overwritten(world, notes):
    world.save("a", "ours")
    assert run_import(world, notes) == {"a": "conflict"}
    assert world.ok("show", "a")["body"] == "ours"


def test_a_renamed_or_deleted_file_leaves_one_memory(world, notes):
    run_import(world, notes)
    (notes / "a.md").rename(notes / "b.md")
    assert run_import(world, notes) == {"b": "unchanged"}
    (notes / "b.md").unlink()
    assert run_import(world, notes) == {}
    assert world.names() == ["a"]


def test_forgotten_stays_forgotten_under_any_name_text_or_revision(world, notes):
    run_import(world, notes)
    world.rewrite("a", "later text")
    world.ok("forget", "a")
    write(notes / "a.md", "edited since")
    write(notes / "copy.md", "first   text\r\n")
    write(notes / "later.md", note("x", "other", "later text"))
    assert set(run_import(world, notes).values()) == {"forgotten"}
    assert world.names() == []


def test_a_note_that_changed_since_the_preview_is_not_applied_blind(world, notes):
    importer = Importer(world.open_store(), Markdown(), [NoteStore(notes, world.cwd)])
    seen = importer.plan()
    write(notes / "a.md", "swapped")
    assert [item.status for item in importer.apply(seen=seen).items] == ["needs_confirmation"]
    assert world.names() == []


def outside_repo(world, name):
    folder = world.home / "work" / name
    folder.mkdir(parents=True)
    world.claude_notes({"n.md": note(name)}, folder)
    return folder


def test_working_copies_are_found_under_the_roots_and_in_claudes_records(world):
    deep = world.repo("org/team/deep")
    world.claude_notes({"n.md": note("deep")}, deep)
    folders = {name: outside_repo(world, name) for name in ("state", "history", "transcript")}
    write(world.home / ".claude.json", json.dumps({"projects": {str(folders["state"]): {}}}))
    write(world.claude / "history.jsonl", json.dumps({"project": str(folders["history"])}))
    transcript = world.claude_notes(repo=folders["transcript"]).parent / "s.jsonl"
    write(
        transcript, 'broken\n[]\n{"type": "x"}\n' + json.dumps({"cwd": str(folders["transcript"])})
    )
    world.ok("on", "--yes")
    for name, folder in (folders | {"deep": deep}).items():
        assert world.names(cwd=folder) == [name]


def test_an_unmatched_folder_is_listed_and_can_be_carried_over(world):
    folder = outside_repo(world, "lost")
    notes = world.claude_notes(repo=folder)
    assert f"fleet-memory import claude {quote(str(notes))}" in messages(world.ok("on", "--yes"))
    assert world.names("--all") == []
    world.ok("import", "claude", notes)
    assert world.names() == ["lost"]
    assert kinds(world.ok("status")) == []


def test_repo_roots_is_a_setting(world):
    folder = outside_repo(world, "found")
    world.ok("config", "set", "repo_roots", "~/work")
    world.ok("on", "--yes")
    assert world.names(cwd=folder) == ["found"]


def test_a_folder_that_fits_two_projects_is_never_guessed(world):
    one, other = world.repo("构建"), world.repo("测试")
    world.claude_notes({"n.md": note("whose")}, one)
    told = messages(world.ok("on", "--yes"))
    assert str(one) in told
    assert str(other) in told
    assert world.names("--all") == []
    world.save("mine", cwd=one)
    assert "its name fits" in messages(world.ok("off", "--yes"))
    assert not (world.claude_notes(repo=one) / "mine.md").exists()


def test_a_relative_memory_directory_is_ignored_and_the_folder_named(world):
    write(world.claude / "settings.json", '{"autoMemoryDirectory": "notes"}')
    write(world.cwd / "notes/wrong.md", note("wrong"))
    folder = world.claude_notes({"right.md": note("right")})
    assert f"Notes are in {folder}" in messages(world.ok("on", "--yes"))
    assert world.names() == ["right"]


@pytest.mark.parametrize("scope", ["user", "project"])
def test_a_moved_memory_directory_is_read_and_written(world, scope):
    settings = world.claude if scope == "user" else world.cwd / ".claude"
    world.install_claude()
    write(settings / "settings.json", '{"autoMemoryDirectory": "~/brain"}')
    write(world.home / "brain/old.md", note("old"))
    assert str(world.home / "brain") in messages(world.ok("on", "--yes"))
    assert world.ok("show", "old")["scope"] == scope
    world.save("fresh")
    world.ok("off", "--yes")
    assert (world.home / "brain/fresh.md").exists()
    world.ok("on", "--yes")
    assert world.names("--all") == ["fresh", "old"]


@pytest.mark.parametrize(("keep", "names"), [("theirs", ["deploy"]), ("ours", [])])
@pytest.mark.quick_first(1)
def test_new_text_where_a_forgotten_note_was_is_listed_for_a_decision(world, keep, names):
    world.claude_notes({"deploy.md": note("deploy", body="old way")})
    world.ok("on", "--yes")
    world.ok("forget", "deploy")
    world.ok("off", "--yes")
    world.claude_notes({"deploy.md": note("deploy", body="something else")})
    assert "fleet-memory conflicts" in messages(world.ok("on", "--yes"))
    assert world.names() == []
    world.ok("conflicts", "resolve", "deploy", "--keep", keep)
    assert (world.names(), kinds(world.ok("status"))) == (names, [])


def test_a_purged_fact_does_not_return_regrouped_and_leaves_no_heading(world):
    world.claude_notes({"MEMORY.md": "## Okapi lawsuit\n- Wrong fact about zebras\n"})
    world.ok("on", "--yes")
    world.ok("forget", "Okapi lawsuit", "--purge")
    assert b"okapi" not in world.stored_bytes().lower()
    world.claude_notes({"MEMORY.md": "## Renamed\n- Wrong fact about zebras\n- Another\n"})
    assert kinds(world.ok("import", "claude")) == ["forgotten"]
    world.ok("snapshots", "take")
    assert b"zebra" not in world.stored_bytes()


def test_a_credential_in_a_file_name_is_neither_shown_nor_stored(world):
    token = fake_token()
    world.claude_notes({f"{token}.md": "Text.", "fine.md": "Fine."})
    shown = world.run("on", "--yes").output + str(world.ok("import", "claude"))
    world.ok("off", "--yes")
    assert token not in shown
    assert token.encode() not in world.stored_bytes()


def test_what_is_no_note_is_mentioned(world):
    world.claude_notes({"MEMORY.md": "- [Gone](gone.md) — hint", "a.md": "A", "facts.txt": "x"})
    told = messages(world.ok("on", "--yes"))
    assert ("facts.txt" in told, "gone.md" in told) == (True, True)


def test_a_note_keeps_its_age_but_is_not_called_unused_for_it(world):
    ages = {"old": 300, "recent": 2, "middle": 40, "undated": 20_000, "ahead": -9}
    folder = world.claude_notes({f"{name}.md": note(name) for name in ages})
    for name, days in ages.items():
        os.utime(folder / f"{name}.md", (0, time.time() - days * 86_400))
    world.ok("on", "--yes")
    assert [memory["name"] for memory in world.ok("list")][2:] == ["recent", "middle", "old"]
    assert "10mo ago" in world.run("list").output
    assert world.ok("lint")["findings"] == []
    os.utime(write(folder / "old.md", note("old", body="Edited.")), (0, time.time() - 9e6))
    world.ok("import", "claude")
    assert "3mo ago" in world.run("list").output
    world.ok("export", "markdown", world.home / "out", "--yes")
    assert next((world.home / "out").rglob("old.md")).stat().st_mtime < time.time() - 8e6


def test_notes_kept_under_a_worktrees_own_name_go_to_its_project(world):
    world.claude_notes({"a.md": note("a")}, world.worktree(world.cwd))
    assert "In all: 1 note to import, 4 config files" in world.run("on", "--yes").output
    assert world.names() == ["a"]
