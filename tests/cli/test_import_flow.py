import signal

import pytest

from fleet_memory.transfer.importer import Importer
from support import sources
from support.terminal import Terminal
from support.world import statuses, write


@pytest.fixture
def notes(world):
    for name in ("alpha", "beta", "gamma"):
        write(world.home / "notes" / f"{name}.md", f"About {name}.")
    return world.home / "notes"


def test_at_a_terminal_the_user_chooses_the_scope_and_the_items(world, notes):
    terminal = Terminal(world, "import", "markdown", notes).type("user\n7\n1,3-3\ny\n")
    assert terminal.finish() == 0
    assert "2. new: beta" in terminal.output and "numbers from 1 to 3" in terminal.output
    assert world.names("--scope", "user") == world.names() == ["alpha", "gamma"]


def test_no_changes_nothing(world, notes):
    assert Terminal(world, "import", "markdown", notes).type("\nn\n").finish() == 1
    assert world.names() == []


def test_what_changes_while_the_question_is_open_is_held_back(world, notes):
    terminal = Terminal(world, "import", "markdown", notes, "--scope", "project")
    terminal.expect("Import?")
    write(notes / "beta.md", "Something nobody has seen.")
    write(notes / "delta.md", "Nor this.")
    assert terminal.type("y\n").finish() == 0
    assert "2 notes" in terminal.output and "changed since the preview" in terminal.output
    assert world.names() == ["alpha", "gamma"]


def test_ctrl_c_ends_the_batch_and_a_rerun_finishes_with_every_link(world, monkeypatch):
    for number in range(120):
        write(world.home / f"notes/n{number:03}.md", f"- next [[n{(number + 1) % 120:03}]]")
    carry_out = Importer._carry_out

    def interrupted(self, writer, judge, target, item, note):
        if item.name == "n060":
            signal.raise_signal(signal.SIGINT)
        carry_out(self, writer, judge, target, item, note)

    with monkeypatch.context() as patch:
        patch.setattr(Importer, "_carry_out", interrupted)
        assert "20 notes to go" in world.refused("import", "markdown", world.home / "notes")
    saved = world.ok("import", "--last")
    assert (saved["counts"], saved["remaining"]) == ({"new": 100}, 20)
    assert len(world.names()) == 100
    assert world.ok("import", "markdown", world.home / "notes")["counts"]["new"] == 20
    assert [len(memory["links"]) for memory in world.ok("list")] == [1] * 120


def test_the_saved_result_is_read_without_applying_anything(world, notes):
    assert "no result" in world.refused("import", "--last")
    done = world.ok("import", "markdown", notes)
    world.ok(*sources.houston(world).args)
    write(notes / "delta.md", "Not imported yet.")
    assert world.ok("import", "markdown", "--last")["items"] == done["items"]
    assert world.ok("import", "--last")["source"] == "houston"
    assert "delta" not in world.names()
    world.ok("forget", "alpha", "--purge")
    assert "alpha" not in statuses(world.ok("import", "markdown", "--last"))


@pytest.mark.parametrize("only", ["*a", "alpha,beta, gamma"])
def test_only_takes_wildcards_and_lists(world, notes, only):
    write(notes / "other.md", "Left out.")
    world.ok("import", "markdown", notes, "--only", only)
    assert world.names() == ["alpha", "beta", "gamma"]


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["markdown"], "Name the folder"),
        (["knowledge-graph", "."], "is not a file"),
        (["houston"], "not installed"),
        (["bundle", "missing.jsonl"], "Name the file"),
        (["aside", "1/agent"], "is not a folder"),
    ],
)
def test_a_missing_store_is_named(world, args, said):
    assert said in world.refused("import", *args)
