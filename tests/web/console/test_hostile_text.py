"""Markup in every text that a page shows. The `console` fixture fails on any script or load."""

import json

import pytest

from fleet_memory.web.console.markup import markdown
from support.browser import expect
from support.devices import bare_remote
from support.transcripts import ClaudeSession
from support.world import note, write

TAG = "\"'><img src=x onerror=alert(1) data-planted>{{7*7}}"
TEXT = f"""{TAG}
</textarea></pre></title></svg><script data-planted>alert(1)</script>

- {TAG}

![{TAG}](https://example.invalid/a.png) ![ref][r] [a](javascript:alert(1)) <javascript:alert(1)>
[b](data:text/html,x) [c](//example.invalid) [d](/sign-out) [[{TAG}]] [[x|{TAG}]]
[e](https://example.invalid/"data-planted="x '" data-planted="x')
<link rel=stylesheet href=//example.invalid/a.css data-planted>

```" data-planted="x
{TAG}
```

[r]: https://example.invalid/b.png"""
_FOREIGN = (
    "[data-planted], main :is(img, script, link, iframe, style, [style]), "
    "a[href]:not([href^='/'], [href^='#'], [href^='https://'][rel~=noreferrer]), a[href^='//']"
)


def is_harmless(console, shows_it=True):
    if shows_it:
        console.sees("onerror=alert(1)")
    assert console.page.locator(_FOREIGN).count() == 0, console.page.url


def test_stored_text_stays_text_on_every_page(world, console, chat_server):
    world.cwd = world.repo(TAG)
    world.git(world.cwd, "checkout", "--quiet", "-b", "<b/data-planted>")
    notes = world.claude_notes({f"{TAG}.md": note("clash", body="first"), f"bad{TAG}.md": b"\xe9"})
    console.go("/settings").press("Sessions use fleet memory")
    is_harmless(console)
    world.ok("on", "--yes")
    world.ok("snapshots", "take")
    world.rewrite("clash", TEXT)
    write(notes / f"{TAG}.md", note("clash", body=TAG))
    memory = world.save(TAG, TEXT, description=TAG)
    world.ok("patch", "clash", "--link", TAG)
    world.ok("limit", "clash", "<b/data-planted>", "--yes")
    world.save(f"gone{TAG}", description=TAG)
    world.ok("forget", f"gone{TAG}")
    world.ok("profile", "--name", TAG)
    write(world.home / f"d{TAG}" / f"{TAG}.md", f"# {TAG}\n{TEXT}")
    world.ok("documents", "add", world.home / f"d{TAG}", "--name", TAG)
    session = ClaudeSession(world, first_prompt=TEXT)
    session.reply(TEXT)
    session.use(f"mcp__{TAG}__x")
    session.save(f"held{TAG}", TEXT, description=TAG)
    session.types(f"Remember that {TAG} is the marker.")
    session.stops()
    world.ok("guard", memory["id"], "x<b/data-planted>")
    (project,) = (each for each in world.ok("projects")["projects"] if each["memories"])
    world.ok("projects", "bind", TAG)
    world.ok("teams", "join", "crew", "--remote", bare_remote(world, f"{TAG}.git"), "--as", TAG)
    world.ok("teams", "bind", "crew")
    own = f"/memories/{memory['id']}"
    console.go(own).field("to").select_option("docs")
    console.press("Promote")
    console.sees("git apply")
    is_harmless(console)
    for path in [
        *("/", "/memories", "/memories?q=onerror", "/memories?group=project", "/guards"),
        *("/memories?group=link", "/trash", "/changes", "/review"),
        *(
            own,
            f"{own}/edit",
            f"{own}/history",
            f"{own}/purge",
            "/projects",
            "/import",
        ),
        *(f"/projects/{project['id']}", "/sessions", "/session?id=s1", "/handoff?id=s1"),
        *("/remotes", "/review?kind=captured", "/conversation?id=s1&hit=0"),
        *("/export", "/memories/new", "/sessions?q=onerror", "/documents"),
        *("/conversation?id=s1", "/conversation/forget?id=s1", "/documents?q=onerror"),
    ]:
        is_harmless(console.go(path))
    is_harmless(console.go("/settings"), shows_it=False)
    console.open(memory).press("Forget")
    console.sees("End 1 guard?")
    is_harmless(console)
    console.open(memory).fill(other="clash")
    console.press("It replaces this")
    console.sees("What becomes of the guard?")
    is_harmless(console)
    console.go("/documents?q=onerror").rows.first.click()
    expect(console.main.locator("article")).to_contain_text("{{7*7}}")
    is_harmless(console)
    console.main.locator(".up a").click()
    is_harmless(console)
    expect(console.open(memory, "/edit").field("body")).to_have_value(TEXT)
    expect(console.go("/profile").field("name")).to_have_value(TAG)
    for path, button in (("/import", "Preview"), ("/snapshots", "Compare")):
        console.go(path).main.get_by_role("button", name=button, exact=True).last.click()
        console.page.wait_for_url("**/tasks/*")
        is_harmless(console)
    settings = {"model": f"{chat_server.url}#small", "remember_conversations": False}
    write(
        world.store / "config.toml", "\n".join(f"{k}={json.dumps(v)}" for k, v in settings.items())
    )
    chat_server.answer = {"answer": f"It says [1] {TEXT}"}
    console.go("/ask").fill(question=TAG)
    console.press("Ask")
    console.sees("It says")
    is_harmless(console)


@pytest.mark.parametrize("with_scripts", [True, False])
def test_typed_text_stays_text_in_every_field_of_every_form(world, open_console, with_scripts):
    own = f"/memories/{world.save('ports')['id']}"
    console, tried = open_console(java_script_enabled=with_scripts), 0
    typeable = "input:is([type=text], [type=search], [type=password]), textarea"
    forms = console.main.locator("form").filter(has=console.page.locator(typeable))
    for path in [
        *(
            "/memories",
            "/memories/new",
            own,
            f"{own}/edit",
            "/profile",
            "/settings",
            "/connections",
        ),
        *("/import", "/export", "/ask", "/sessions", "/documents", "/remotes"),
        f"/projects/{world.ok('projects')['projects'][0]['id']}",
    ]:
        console.go(path)
        for number in range(forms.count()):
            for box in forms.nth(number).locator("[name=selected]").all():
                box.check()
            form = forms.nth(number)
            for field in form.locator(typeable).all():
                field.fill(TAG)
                tried += 1
            with console.page.expect_response(lambda r: "/pulse" not in r.url and r.status != 303):
                button = form.get_by_role("button")
                button.first.click() if button.count() else field.press("Enter")
            expect(console.page.locator("[aria-busy]")).to_have_count(0)
            console.page.wait_for_load_state()
            is_harmless(console, shows_it=False)
            console.page.wait_for_timeout(50)
            console.go(path)
    assert tried >= 45


def test_an_address_cannot_inject_or_break_a_page(world, console):
    own = f"/memories/{world.save('ports')['id']}"
    names = "q page groups group scope project type agent source link kind id before name key facts"
    names += " hit from path folder target into repeats quotes"
    for value in (TAG, "9" * 400, "-1", "\0", "²", "project:", "*", '"'):
        query = dict.fromkeys(names.split(), value)
        for path in [
            "/",
            "/memories",
            "/guards",
            f"{own}/edit",
            own,
            f"{own}/history",
            "/memories/new",
            "/review",
            "/changes",
            "/trash",
            "/conversation",
            "/documents",
            "/document",
            "/documents/source",
            *("/sessions", "/session", "/handoff", "/projects", "/import", "/export"),
        ]:
            for given in (query, {"q": value}, {"page": value}):
                response = console.context.request.get(console.base + path, params=given)
                assert response.status in (200, 404, 422), (path, value[:9])
                assert "<img src=x" not in response.text()


@pytest.mark.parametrize("text", ["[" * 50_000, "> " * 20_000, "[[a" * 20_000, "*a " * 20_000])
def test_pathological_markdown_renders(text):
    assert markdown(text).startswith("<")
