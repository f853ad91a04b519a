import pytest

from support.browser import expect
from support.transcripts import ClaudeSession
from support.world import write


def test_search_as_you_type_finds_begun_words_in_every_project_by_keyboard(world, console):
    console.go("/memories").sees("No memories yet")
    world.save("release-order", "Ship to staging first.")
    world.save("invoices", "Money is cents.", cwd=world.repo("billing"))
    page = console.go("/memories").page
    page.keyboard.press("/")
    page.keyboard.type("stagi")
    console.lists("release-order")
    expect(page).to_have_url(f"{console.base}/memories?q=stagi")
    console.fill(q="zebra")
    console.sees("Nothing matches")
    console.fill(q="cent")
    console.lists("invoices")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("invoices")


def test_each_facet_groups_with_counts_and_narrows_with_a_breadcrumb(on_world, console):
    world = on_world
    world.save("style", None, "--scope", "user", "--type", "feedback")
    world.save("deploys", "See [[Style]].")
    world.save("invoices", cwd=world.repo("billing"))
    ClaudeSession(world).save("ports", links=[{"target": "style"}])
    write(world.home / "notes/vault.md", "From a vault.")
    world.ok("import", "markdown", world.home / "notes")
    groups = console.page.get_by_role("navigation", name="Groups").get_by_role("link")
    for facet, counts, last in [
        ("Scope", ["project 4", "user 1"], ["style"]),
        ("Project", ["shop 3", "billing 1"], ["invoices"]),
        ("Type", ["project 4", "feedback 1"], ["style"]),
        ("Agent", ["user 3", "claude 1", "markdown 1"], ["vault"]),
        ("Source", ["saved 4", "markdown 1"], ["vault"]),
        ("Link", ["style 2"], ["ports", "deploys"]),
    ]:
        console.go("/memories").press(facet)
        expect(groups).to_have_text(counts)
        groups.last.click()
        console.lists(*last)
    console.press("Agent")
    console.press("claude 1")
    trail = console.page.get_by_role("navigation", name="Breadcrumb").get_by_role("link")
    expect(trail).to_have_text(["All", "links to: style", "agent: claude"])
    console.lists("ports")
    trail.nth(1).click()
    console.fill(q="style")
    console.lists("deploys")


def test_lists_are_paged_and_every_item_is_on_one_page(world, console):
    for number in range(60):
        write(world.home / f"notes/n{number}.md", f"Note {number}.")
    world.ok("import", "markdown", world.home / "notes")
    for path, sizes in (("/memories", [25, 25, 10]), ("/changes", [20, 20, 20])):
        names = []
        console.go(path)
        for number, size in enumerate(sizes):
            if number:
                console.press("Next")
                console.page.wait_for_url(f"**page={number + 1}")
            expect(console.rows).to_have_count(size)
            names += console.rows.locator(".name").all_inner_texts()
        expect(console.main.get_by_role("link", name="Next")).to_have_count(0)
        assert sorted(map(str.strip, names)) == world.names()
    console.go("/memories?page=999").sees("51–60 of 60")


def test_changes_by_agents_and_by_hand_appear_without_a_reload(on_world, console):
    session, page = ClaudeSession(on_world), console.go("/memories").page
    page.evaluate("window.sameLoad = true")
    session.save("ports", "- web 80")
    console.lists("ports")
    assert page.evaluate("window.sameLoad")
    console.open(memory := on_world.ok("show", "ports")).fill(add_fact="half typed")
    session.save("ports", "- web 8080")
    console.sees("web 8080")
    expect(console.field("add_fact")).to_have_value("half typed")
    on_world.ok("off", "--yes")
    on_world.ok("worker", "stop")
    console.go("/memories").lists("ports")
    write(on_world.file_of(memory).with_name("by-hand.md"), "Written in an editor.")
    console.lists("by-hand", "ports")


def test_every_page_fits_a_phone_and_names_its_controls(on_world, open_console):
    memory = on_world.save("w" * 128, "x" * 300 + "\n\n|a|\n|-|\n|" + "y" * 300 + "|\n\n[[other]]")
    on_world.save("other", description="z" * 300)
    ClaudeSession(on_world).types("v" * 300)
    console = open_console(viewport={"width": 360, "height": 740})
    own = [f"/memories/{memory['id']}{part}" for part in ("", "/edit", "/history")]
    sections = console.page.locator(".sidebar nav a").evaluate_all("a => a.map(e => e.pathname)")
    assert len(sections) == 7
    unnamed = """all => all.filter(
        e => !(e.ariaLabel || e.labels?.length || e.textContent.trim())).map(e => e.outerHTML)"""
    own += [
        f"/projects/{on_world.ok('projects')['projects'][0]['id']}",
        "/session?id=s1",
        "/handoff?id=s1",
    ]
    own += ["/guards", "/ask", "/changes", "/trash", "/import", "/work"]
    for path in [*sections, *own, "/connections", "/remotes", "/export", "/snapshots", "/profile"]:
        page = console.go(path).page
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
        controls = page.locator("a, button, select, textarea, input:not([type=hidden])")
        assert controls.evaluate_all(unnamed) == [], path


@pytest.mark.parametrize("width", [900, 1280])
def test_large_text_cuts_nothing_off_the_sidebar(on_world, open_console, width):
    page = open_console(viewport={"width": width, "height": 700}).page
    page.evaluate("document.documentElement.style.fontSize = '200%'")
    assert page.locator(".sidebar").evaluate("e => e.scrollWidth <= e.clientWidth")
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("[name=code]")).to_be_visible()


def test_it_follows_the_systems_theme_until_one_is_chosen(open_console):
    page = open_console(color_scheme="dark").page
    dark, light = "rgb(20, 22, 24)", "rgb(247, 247, 245)"
    expect(page.locator("body")).to_have_css("background-color", dark)
    page.get_by_role("button", name="Theme").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", light)


def test_withheld_and_missing_memories_are_pointed_out(world, console):
    spoilt, *others = (world.file_of(world.save(f"m{number}")) for number in range(6))
    write(spoilt, b"caf\xe9")
    for path in others:
        path.unlink()
    world.ok("status")
    console.go("/memories").sees("5 memory files vanished", "m0 is withheld")
    console.press("Write them again")
    expect(console.rows).to_have_count(5)
    console.press("m0")
    console.press("Restore")
    console.sees("Restored m0")


def test_tags_are_a_group_and_a_filter_and_can_be_edited(world, console):
    tagged = world.save("queue")
    world.save("other")
    console.open(tagged, "/edit").fill(properties="tags: [infra]\nstatus: <b>done</b>")
    console.press("Save")
    console.sees("status: <b>done</b>")
    console.go("/memories").press("Tag")
    console.press("infra 1")
    console.lists("queue")
    console.go("/memories?q=body&tag=infra").lists("queue")
