"""Several memories at once."""

from support.browser import expect
from support.world import write


def import_notes(world, count):
    for number in range(count):
        write(world.home / f"notes/n{number}.md", f"---\ntags: [old]\n---\nNote {number}.")
    world.ok("import", "markdown", world.home / "notes")


def test_all_is_every_page_of_the_list_and_the_ticks_outlive_an_action(world, console):
    import_notes(world, 30)
    world.save("untagged")
    console.go("/memories?tag=old").page.get_by_label("Select all 30").check()
    spared = console.rows.first.locator(".name bdi").first.inner_text()
    console.page.get_by_label(f"Select {spared}", exact=True).uncheck()
    console.sees("29 selected")
    console.press("Pin")  # which moves the spared one to the second page
    console.sees("Pinned 29 memories.", "29 selected")
    console.fill(tag="new")
    console.press("Add the tag")
    console.sees("Tagged 29 memories.", "29 selected", "#new")
    console.fill(tag="new")
    console.press("Remove the tag")
    console.sees("Untagged 29 memories.")
    console.lacks("#new")
    console.press("Forget")
    console.lists(spared)
    assert world.names() == sorted([spared, "untagged"])
    console.go("/trash").page.get_by_label("Select all 29").check()
    console.press("Restore the selected")
    console.sees("Restored 29 memories.")
    assert len(world.names()) == 31


def test_all_never_takes_what_came_after_the_list_was_shown(world, open_console):
    import_notes(world, 26)
    console = open_console(java_script_enabled=False).go("/memories")
    console.page.get_by_label("Select all 26").check()
    world.save("late")
    world.ok("forget", "n3")
    console.press("Forget")
    console.sees("The list has changed")
    assert len(world.names()) == 26


def test_a_guard_is_marked_and_listed_and_ends_only_after_a_question(world, console):
    world.save("no-force"), world.save("other")
    world.ok("guard", "no-force", "git push --force")
    console.go("/guards").sees("no-force", "git push --force")
    expect(console.go("/memories").rows.filter(has_text="no-force")).to_contain_text("guard")
    console.page.get_by_label("Select all 2").check()
    console.press("Forget")
    console.sees("End 1 guard?")
    assert len(world.names()) == 2
    console.press("Forget only the 1 other")
    console.lists("no-force")
    console.rows.first.locator("a").click()
    console.press("Forget")
    console.press("Forget, and end it")
    console.sees("Forgot 1 memory.")
    console.go("/guards").sees("No guards")


def test_the_bar_leaves_the_focused_row_in_sight_on_a_phone(world, open_console):
    import_notes(world, 12)
    page = open_console(viewport={"width": 360, "height": 640}).go("/memories").page
    page.locator("[name=selected]").first.check()
    for _ in range(22):
        page.keyboard.press("Tab")
        box = page.locator(":focus").bounding_box()
        assert box["y"] + box["height"] <= page.locator(".confirm").bounding_box()["y"]
