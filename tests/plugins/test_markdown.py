import codecs
import os

import pytest

from support import sources
from support.isolation import needs
from support.sources import arrows
from support.world import messages, statuses, tree, write

NOTE = "---\ndescription: Où est le café\ntype: user\n---\nPrès de la gare.\n- near [[b]]\n"


def test_every_way_of_writing_a_link_in_a_vault_arrives(world):
    world.ok(*sources.markdown(world).args)
    assert arrows(world, "Home") == {
        ("see_also", "Invoices"),
        ("mentions", "Deploys"),
        ("mentions", "Cache rules"),
    }
    assert arrows(world, "Invoices") == {("mentions", "Home")}
    assert arrows(world, "pricing-model") == {("depends_on", "Invoices"), ("part of", "Home")}


def test_a_link_finds_the_nearer_of_two_namesakes(world):
    files = {"a/index.md": "First.", "b/index.md": "Second.", "b/page.md": "See [[index]]."}
    for name, text in files.items():
        write(world.home / "notes" / name, text)
    world.ok("import", "markdown", world.home / "notes")
    assert ("mentions", "b/index") in arrows(world, "page")


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.md", codecs.BOM_UTF8 + NOTE.encode()),
        ("a.md", NOTE.replace("\n", "\r\n").encode()),
        ("a.md", NOTE.replace("\n", "\r").encode()),
        ("a.md", NOTE.replace("\n", "\r\n").encode("utf-16")),
        ("a.MD", NOTE.encode()),
        ("deep/er/a.Markdown", NOTE.encode()),
    ],
    ids=["bom", "crlf", "cr", "utf-16", "upper case", "nested"],
)
def test_a_file_reads_the_same_however_it_was_saved(world, name, data):
    write(world.home / "notes" / name, data)
    write(world.home / "notes/b.md", "The station.")
    world.ok("import", "markdown", world.home / "notes")
    memory = world.ok("show", "a")
    assert (memory["description"], memory["type"]) == ("Où est le café", "user")
    assert memory["body"] == "Près de la gare.\n- near [[b]]"
    assert arrows(world, "a") == {("near", "b")}


def test_what_cannot_be_read_is_named_with_its_cause(world):
    notes = world.home / "notes"
    write(notes / "latin.md", NOTE.encode("cp1252"))
    write(notes / "open.md", "---\ndescription: Never closed\n\nThe text.\n")
    write(notes / "_.md", "# A title\n\nNo usable file name.")
    write(notes / "sub/real.md", "Read once.")
    (notes / "sub/twin.md").symlink_to("../open.md")
    (notes / "broken.md").symlink_to("nothing.md")
    (notes / "away").symlink_to(write(world.home / "private/diary.md", "Private.").parent)
    needs(os, "mkfifo")(notes / "pipe.md")
    result = world.ok("import", "markdown", notes)
    assert statuses(result) == dict.fromkeys(["latin", "broken", "away", "pipe"], "invalid") | {
        "open": "new",
        "A title": "new",
        "real": "new",
    }
    for cause in ("not UTF-8", "no closing ---", "leads out", "not a regular file", "No such file"):
        assert cause in messages(result)
    assert "Never closed" in world.ok("show", "open")["body"]


def test_exported_notes_come_back_whole_in_another_home(world):
    world.save("Deploy steps", "Staging first.", "--type", "feedback", description="How: #1")
    world.save("../db", "Postgres.", "--scope", "user")
    world.ok("patch", "Deploy steps", "--link", "../db", "--relation", "depends_on")
    world.ok("pin", "Deploy steps")
    world.save("far", cwd=world.repo("other"))
    out = world.home / "out"
    assert "1 memory of other projects" in messages(world.ok("export", "markdown", out, "--yes"))
    assert set(tree(out)) == {"Deploy steps.md", "db.md"}
    assert world.ok("import", "markdown", out)["counts"] == {"unchanged": 2}
    second = ("--home", world.home / "second")
    world.ok("import", "markdown", out, *second)
    back = world.ok("show", "Deploy steps", *second)
    assert [back[key] for key in ("description", "body", "type", "pinned")] == [
        *("How: #1", "Staging first.", "feedback", True)
    ]
    assert [(k["relation"], k["name"]) for k in back["neighbours"]] == [("depends_on", "../db")]
    world.ok("export", "markdown", out, "--all", "--yes")
    assert "projects/other/far.md" in tree(out)


def test_a_second_export_follows_changes_and_overwrites_nothing_of_the_users(world):
    out = world.home / "out"
    write(out / "mine.md", "The user's own.")
    for name in ("mine", "edited", "linked", "gone"):
        world.save(name)
    assert statuses(world.ok("export", "markdown", out, "--yes"))["mine"] == "conflict"
    write(out / "edited.md", "Edited there.")
    world.rewrite("edited", "Edited here.")
    world.ok("patch", "linked", "--link", "mine")
    world.ok("forget", "gone")
    assert statuses(world.ok("export", "markdown", out, "--yes")) == {
        "mine": "conflict",
        "edited": "conflict",
        "linked": "update",
        "gone": "forgotten",
    }
    files = tree(out)
    assert (files["mine.md"], files["edited.md"]) == (b"The user's own.", b"Edited there.")
    assert b"[[mine]]" in files["linked.md"] and "gone.md" not in files
    assert "inside fleet-memory's home" in world.refused(
        "export", "markdown", world.store / "memories/user", "--yes"
    )


def test_the_locale_has_no_say_in_file_names(world):
    world.save("数据")
    notes = write(world.home / "notes/Zoë.md", "Café.").parent
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "new: Zoë" in world.spawn("import", "markdown", notes, env=ascii_only).stdout
    assert world.names() == ["Zoë", "数据"]


def test_a_single_file_comes_alone_and_only_once(world):
    file = write(world.home / "notes/style.md", "Use tabs.")
    write(world.home / "notes/other.md", "Not this.")
    world.ok("import", "markdown", file)
    assert world.names() == ["style"]
    write(file, "Use spaces.")
    world.ok("import", "markdown", file)
    assert world.ok("show", "style")["body"] == "Use spaces."
    world.ok("import", "markdown", file.parent)
    assert world.names() == ["other", "style"]


def test_an_instruction_file_comes_without_our_note(on_world):
    file = on_world.claude / "CLAUDE.md"
    write(file, f"Use tabs.\n\n{file.read_text()}")
    on_world.ok("import", "markdown", file)
    assert on_world.ok("show", "CLAUDE")["body"] == "Use tabs."
