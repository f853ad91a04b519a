import pytest

from fleet_memory.platform.locks import locked
from support.browser import expect
from support.credentials import fake_token
from support.world import note, write


def test_an_import_takes_what_was_picked_on_any_page_as_it_was_shown(world, console):
    for number in range(55):
        write(world.home / f"notes/n{number:02}.md", f"Note {number}.")
    write(world.home / "notes/zz-key.md", token := fake_token())
    console.go("/import").fill(path="notes")
    console.press("Preview the import")
    console.sees("Give the full path")
    console.fill(path="~/notes")
    console.field("into").select_option(label="shop (~/repos)")
    console.press("Preview the import")
    console.sees("55 new, 1 with a credential", "55 of 55 picked")
    console.press("Pick none")
    console.sees("0 of 55 picked")
    console.press("Import")
    console.sees("Pick at least one item")
    for name in ("n01", "n02"):
        console.page.get_by_label(name).check()
    console.sees("2 of 55 picked")
    console.press("Next")
    console.page.get_by_label("n54").check()
    assert world.names() == [] and token not in console.page.content()
    write(world.home / "notes/n02.md", "Changed after the preview.")
    console.press("Import")
    console.sees("Import finished", "2 new")
    assert [(m["name"], m["project"]) for m in world.ok("list")] == [
        ("n54", "shop"),
        ("n01", "shop"),
    ]


def test_a_store_on_this_machine_is_offered_and_long_work_shows_progress(world, console):
    world.claude_notes({"a.md": note("a")})
    console.go("/import").press("Preview", within="Claude Code")
    console.sees("1 new", "repos/shop")
    with locked(world.store / "store.lock", 10):
        console.press("Import")
        expect(console.page.get_by_role("progressbar")).to_have_accessible_name("Importing…")
    console.sees("Import finished")
    assert world.names() == ["a"]


def test_an_export_writes_the_picked_ones_and_a_bundle_comes_back(world, console):
    world.save("a")
    world.save("b", cwd=world.repo("billing"))
    console.go("/export").fill(path="~/out")
    console.press("Preview the export")
    console.page.get_by_label("a", exact=True).uncheck()
    assert not (world.home / "out").exists()
    console.press("Export")
    console.sees("Export finished", "1 new")
    assert [path.name for path in (world.home / "out").rglob("*.md")] == ["b.md"]
    for page, kind, outcome in (("export", "target", "2 new"), ("import", "source", "2 unchanged")):
        console.go(f"/{page}").fill(path="~/all.jsonl")
        console.field(kind).select_option("bundle")
        console.press(f"Preview the {page}")
        console.press(page.capitalize())
        console.sees("finished", outcome)


def test_a_project_is_moved_after_a_preview_and_excluded(world, console):
    world.save("a")
    renamed = world.repo("store")
    console.go("/projects").field("new").select_option(label="store (~/repos)")
    console.press("Preview the move")
    console.sees("Move preview", "1 new")
    assert [each["name"] for each in world.ok("projects")["projects"]] == ["shop"]
    console.press("Move")
    console.sees("Move finished")
    assert (world.names(), world.names(cwd=renamed)) == ([], ["a"])
    console.go("/projects").press("Exclude", within="store")
    console.sees("store is excluded")
    assert [p["name"] for p in world.ok("projects")["projects"] if p["excluded"]] == ["store"]


def test_a_snapshot_is_taken_compared_restored_and_undone(world, console):
    path = world.claude_notes({"a.md": note("a", body="first")}) / "a.md"
    console.go("/snapshots").press("Take one now")
    console.sees("on request")
    write(path, note("a", body="second"))
    console.press("Compare")
    console.sees("-first", "+second")
    console.press("Restore 1 file")
    console.sees("Restored 1 file")
    assert "first" in path.read_text()
    console.press("Undo")
    console.press("Restore 1 file")
    console.sees("Restored 1 file")
    assert "second" in path.read_text()


def test_nothing_is_done_that_the_preview_did_not_show(world, console):
    world.save("a")
    world.repo("store")
    path = world.claude_notes({"n.md": note("n")}) / "n.md"
    world.ok("snapshots", "take")
    write(path, "second")
    console.go("/export").fill(path="~/out")
    console.press("Preview the export")
    console.page.get_by_label("a", exact=True).press("Enter")
    world.save("b")
    console.press("Export")
    console.sees("changed since this preview")
    console.go("/projects").field("new").select_option(label="store (~/repos)")
    console.press("Preview the move")
    console.sees("Move preview")
    world.save("c")
    console.press("Move")
    console.sees("changed since this preview")
    console.go("/snapshots").press("Compare")
    console.sees("+second")
    write(path, "third")
    console.press("Restore 1 file")
    console.sees("Nothing was restored")
    assert not (world.home / "out").exists()
    assert (world.names(), path.read_text()) == (["a", "b", "c"], "third")


def test_work_that_ends_after_its_page_was_left_is_told_of(world, console):
    world.claude_notes({"a.md": note("a")})
    console.go("/import").press("Preview", within="Claude Code")
    with locked(world.store / "store.lock", 10):
        console.press("Import")
        console.sees("It goes on if you leave")
        console.go("/changes")
    console.press("See the result")
    console.sees("Import finished")
    console.go("/changes").lacks("has ended")


@pytest.mark.parametrize("target", ["bundle", "codex"])
def test_an_export_of_one_project_has_no_other(world, console, target):
    world.save("ours")
    world.save("theirs", cwd=world.repo("billing"))
    console.go("/export").fill(path="~/out")
    console.field("target").select_option(target)
    console.field("folder").select_option(label="shop (~/repos)")
    console.press("Preview the export")
    console.press("Export")
    console.sees("Export finished", "1 new")


def test_off_is_previewed_anew_if_it_would_now_delete_a_note(world, console):
    folder = world.claude_notes({"a.md": note("a")})
    world.ok("on", "--yes")
    console.go("/settings").press("Sessions use fleet memory")
    console.sees("Nothing has changed yet")
    world.ok("forget", "a")
    console.press("Switch off")
    console.sees("This is the new one", "a.md")
    assert (folder / "a.md").exists() and world.ok("status")["phase"] == "on"


def test_back_offers_no_finished_preview_and_cancel_keeps_the_form(world, console):
    world.save("ports")
    console.go("/export").fill(path="~/out")
    console.field("target").select_option("claude")
    console.press("Preview the export")
    console.faults_field("folder", "Choose a project, since Claude Code keeps one folder for each.")
    console.field("folder").select_option(label="shop (~/repos)")
    console.press("Preview the export")
    console.press("Cancel")
    expect(console.field("path")).to_have_value("~/out")
    console.press("Preview the export")
    console.press("Export")
    console.sees("Export finished", "1 new")
    console.page.go_back()
    console.sees("Already confirmed")


def test_erasing_says_that_the_agents_note_has_the_text_until_off(world, console):
    file = world.claude_notes({"a.md": note("a")}) / "a.md"
    world.ok("on", "--yes")
    memory = world.ok("forget", "a")
    console.open(memory, "/purge").sees("a.md had the text too")
    console.press("Erase")
    console.sees("Erased here.", "It goes at fleet-memory off")
    assert file.exists()
    world.ok("off", "--yes")
    assert not file.exists()
