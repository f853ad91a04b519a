import os
import shutil

import pytest

from fleet_memory.store.pending import PendingFiles
from support.credentials import fake_token
from support.isolation import needs
from support.world import kinds, messages, write


def replace_in(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_an_edit_shows_in_the_next_command_and_in_history(world):
    path = world.file_of(world.save("n", "walrus"))
    replace_in(path, "walrus", "badger")
    assert (world.found("badger"), world.found("walrus")) == (["n"], [])
    assert world.ok("log", "n")[0]["action"] == "hand edit"
    assert "badger" in world.refused("save", "n", "--description=d", "--body=x", "--revision=1")


def test_an_edit_shows_in_a_running_server_and_a_hook(on_world):
    path = on_world.file_of(on_world.save("n", description="walrus"))
    server = on_world.mcp()
    assert "walrus" in server.ok("memory_read", name="n")
    replace_in(path, "walrus", "badger")
    assert "badger" in on_world.hook()
    replace_in(path, "badger", "marmot")
    assert "marmot" in server.ok("memory_read", name="n")


def test_line_ends_and_a_bom_are_no_change(world):
    path = world.file_of(world.save("n", "one\ntwo"))
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert world.ok("show", "n")["revision"] == 1


def test_keys_added_by_hand_survive_a_save(world):
    saved = world.save("n")
    replace_in(world.file_of(saved), "type:", "colour: blue\ntype:")
    world.rewrite("n", "new")
    assert "colour: blue" in world.file_of(saved).read_text()


def test_a_new_file_is_adopted_and_can_be_renamed(world):
    world.save("n")
    path = write(world.store / "memories/user/tips.md", "# Build tips\nUse ccache.\n")
    adopted = world.ok("show", "Build tips")
    assert (adopted["scope"], adopted["description"]) == ("user", "Use ccache.")
    path.rename(path.with_name("other.md"))
    assert world.ok("show", "Build tips") == adopted


def test_a_deleted_file_goes_to_the_trash(world):
    world.file_of(world.save("n", "text")).unlink()
    assert world.names() == []
    assert world.ok("restore", "n")["body"] == "text"


@pytest.mark.parametrize(("answer", "left"), [("restore", 6), ("forget", 0)])
def test_many_vanished_files_wait_for_the_user(world, answer, left):
    for number in range(6):
        world.save(f"n{number}")
    shutil.rmtree(world.store / "memories")
    assert "missing" in kinds(world.ok("status"))
    assert world.names("--trash") == []
    world.ok(answer, "--missing")
    assert len(world.names()) == len(list(world.store.glob("memories/**/*.md"))) == left
    assert "missing" not in kinds(world.ok("status"))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data + fake_token().encode(), "credential"),
        (lambda data: data + b"\xff\xfe", "not UTF-8"),
        (lambda data: data.replace(b"\n---\n", b"\n"), "not closed"),
        (lambda data: data + b"x " * 200_000, "too long"),
    ],
)
@pytest.mark.quick_first(1)
def test_a_spoilt_file_is_withheld_and_spoils_only_itself(on_world, spoil, cause):
    world = on_world
    path = world.file_of(world.save("spoilt"))
    world.save("sound")
    good = path.read_bytes()
    path.write_bytes(spoil(good))
    assert "spoilt" not in world.hook()
    assert world.names() == world.found("body") == ["sound"]
    assert cause in messages(world.ok("status"))
    assert cause in world.refused("save", "spoilt", "--description=d", "--body=b", "--revision=1")
    assert path.read_bytes() == spoil(good)
    path.write_bytes(good)
    assert world.names() == ["sound", "spoilt"]
    assert fake_token().encode() not in world.stored_bytes()


def test_a_named_pipe_does_not_hang_a_command(world):
    world.save("n", "b", "--scope", "user")
    needs(os, "mkfifo")(world.store / "memories/user/pipe.md")
    assert "not a regular file" in messages(world.ok("status"))


@pytest.mark.parametrize("keep_front_matter", [True, False])
def test_a_forgotten_file_put_back_is_withheld(world, keep_front_matter):
    path = world.file_of(world.save("n", "some text"))
    data = path.read_bytes() if keep_front_matter else b"some text\n"
    world.ok("forget", "n")
    write(path.with_name("again.md"), data)
    assert world.names() == []
    assert "forgotten" in messages(world.ok("status"))


def test_a_copy_is_withheld_until_it_has_its_own_name(world):
    path = world.file_of(world.save("first"))
    copy = write(path.with_name("copy.md"), path.read_bytes())
    assert "is taken" in messages(world.ok("status"))
    replace_in(copy, "name: first", "name: second")
    assert world.names() == ["first", "second"]
    assert world.ok("show", "first")["id"] != world.ok("show", "second")["id"]


def test_moving_a_file_does_not_change_its_scope(world):
    path = world.file_of(world.save("n"))
    moved = write(world.store / "memories/user/n.md", path.read_bytes())
    path.unlink()
    assert "Move it back" in messages(world.ok("status"))
    moved.rename(path)
    assert world.ok("show", "n")["scope"] == "project"
    assert kinds(world.ok("status")) == []


def test_a_change_that_was_recorded_but_not_written_is_finished(world, monkeypatch):
    world.save("changed", "old")
    doomed = world.file_of(world.save("doomed"))
    with monkeypatch.context() as crash:
        crash.setattr(PendingFiles, "finish", lambda self: None)
        changed = world.rewrite("changed", "new")
        world.save("added")
        world.ok("forget", "doomed")
        assert doomed.exists()
    assert world.names() == ["added", "changed"]
    assert world.file_of(changed).read_text().endswith("\nnew\n")
    assert not doomed.exists()
    assert not list(world.store.rglob("*.fleet-tmp"))


@pytest.mark.parametrize(
    "damage", [lambda path: path.unlink(), lambda path: path.write_text("x" * 999)]
)
@pytest.mark.posix("an open file cannot be deleted")
def test_the_index_is_rebuilt_even_under_a_running_server(on_world, damage):
    on_world.save("first", "walrus")
    on_world.found("walrus")
    server = on_world.mcp()
    damage(on_world.store / "index.db")
    assert "first" in server.ok("memory_search", query="walrus")
    (on_world.store / "index.db").unlink()
    on_world.save("second", "walrus")
    assert sorted(on_world.found("walrus")) == ["first", "second"]
    assert "second" in server.ok("memory_search", query="walrus")


def test_the_files_alone_bring_the_memories_back(world):
    saved = world.save("n", "walrus")
    world.found("walrus")
    (world.store / "state.db").write_bytes(b"not a database" * 99)
    assert "doctor --fix" in world.refused("list")
    (world.store / "state.db").unlink()
    assert world.ok("show", "n")["id"] == saved["id"]
    assert world.found("walrus") == ["n"]
