"""The first page."""

import pytest

from app.test_health import edit_settings
from support.browser import expect
from support.histories import STAT, PastSession, RuleModel, sessions_that_run
from support.transcripts import ClaudeSession
from web.console.test_hostile_text import TAG, is_harmless


def badge(console):
    return expect(console.page.locator("#phase"))


def test_a_new_user_is_led_from_the_history_to_accepted_findings_and_the_switch(
    world, open_console, chat_server
):
    world.install_claude()
    RuleModel(chat_server, {"update the changelog": f"Update the changelog {TAG}"})
    world.ok("config", "set", "model", chat_server.url)
    sessions_that_run(world, *STAT, prompt="Mend it, and update the changelog", days_ago=1)
    console = open_console()
    console.sees("No. It is switched off.", "2 conversations in 1 project", "nothing to count")
    console.press("Learn from them")
    console.press("Let it read")
    expect(console.main.locator("q").first).to_be_visible()
    console.go("/").lacks("Learn from them")
    is_harmless(console)
    console.rows.filter(has_text="Update the changelog").click()
    console.press("Accept the ticked ones")
    console.go("/").sees("1 instruction came up 2 times", "2 of 2", "not checked yet")
    is_harmless(console)
    console.main.locator(".repeats a", has_text="changelog").click()
    console.sees("Evidence", "No end", "Every branch")
    is_harmless(console)
    console.main.locator("li:has(q) a").first.click()
    console.sees("Mend it, and update the changelog")
    console.go("/").press("Switch on…")
    console.main.locator("button.primary").click()
    console.sees("Not known yet")
    badge(console).to_have_text("On, not used yet")
    ClaudeSession(world)
    console.sees("Yes, in Claude Code.", "Last got memory just now")
    badge(console).to_have_text("On")


@pytest.mark.parametrize("changes", [{"hooks": {}}, {"disableAllHooks": True}])
def test_without_its_hooks_every_page_says_that_it_does_not_work(on_world, open_console, changes):
    ClaudeSession(on_world)
    edit_settings(on_world, **changes)
    console = open_console()
    console.sees("No. It is broken in Claude Code.", "settings.json")
    for path in ("/memories", "/settings"):
        badge(console.go(path)).to_have_text("Not working")
    if "hooks" in changes:
        console.go("/").press("Repair…")
        console.main.locator("button.primary").click()
        console.sees("Yes, in Claude Code.")


def test_a_session_without_memory_shows_on_an_open_page(on_world, console):
    on_world.hook("codex", session_id="c1")
    console.sees("Yes, in Codex.")
    PastSession(on_world, cwd=on_world.repo(TAG))
    on_world.save("anything")
    console.sees("Partly.", "ran without our start hook")
    badge(console).to_have_text("Partly working")
    is_harmless(console)


def test_the_weightiest_comes_first_however_many_dead_links_there_are(on_world, console):
    on_world.save("doubted")
    for number in range(11):
        on_world.save(f"linking{number}", f"See [[gone{number}]].")
    session = ClaudeSession(on_world)
    session.call("memory_feedback", name="doubted", verdict="wrong")
    session.use("WebSearch")
    session.save("from-the-web")
    console.go("/").lists("from-the-web", "doubted", "linking")
    console.press("All 13 in Review")
    titles = console.main.locator("article h2")
    expect(titles.nth(0)).to_contain_text("from-the-web")
    expect(titles.nth(1)).to_contain_text("doubted")
