import re
import socket
import subprocess

import httpx
import pytest

from fleet_memory.core import clock
from fleet_memory.platform.home import Home
from fleet_memory.platform.processes import is_running
from fleet_memory.web.console.pages import ACTIONS, PAGES
from fleet_memory.web.presence import running_server
from support.browser import expect
from support.served import serving
from support.site import Site
from support.world import PROGRAM, eventually, write


@pytest.fixture
def owner(world, server):
    with httpx.Client(base_url=server.url, timeout=60) as client:
        signed_in = client.get("/sign-in", params=world.ok("tokens", "sign-in"))
        client.base_url = server.url + signed_in.headers["location"]
        client.token = re.search(r'form_token" value="(\w+)', client.get("/").text)[1]
        yield client


def filled(paths, memory):
    return [re.sub(r"{\w+}", "1", path.replace("{id}", memory["id"])) for path in paths]


@pytest.mark.parametrize("kind", ["nothing", "a token", "a device's key", "a sign-in code"])
def test_no_page_or_action_opens_to_anything_but_a_session(world, server, owner, kind):
    memory, (cookie,) = world.save("zeppelin"), owner.cookies
    world.ok("config", "set", "outside_access", "write")
    secret = {
        "nothing": lambda: "",
        "a token": lambda: world.ok("tokens", "create", "t", "--access=write")["token"],
        "a device's key": lambda: world.ok("devices", "allow", "laptop")["key"],
        "a sign-in code": lambda: world.ok("tokens", "sign-in")["code"],
    }[kind]()
    for method, paths in (("GET", [*PAGES, "/pulse"]), ("POST", [*ACTIONS, "/sign-out"])):
        for path in filled(paths, memory):
            response = server.request(
                method,
                path,
                secret,
                {"Cookie": f"{cookie}={secret}"},
                data={"form_token": owner.token},
            )
            assert (response.status_code, "zeppelin" in response.text) == (401, False), path
    if kind != "a sign-in code":
        assert (
            "set-cookie" not in server.request("GET", "/sign-in", params={"code": secret}).headers
        )


def test_every_action_needs_the_forms_token_and_our_origin(world, owner):
    memory = world.save("ports")
    for path in filled([*ACTIONS, "/sign-out"], memory):
        assert owner.post(path).status_code == 403, path
        assert owner.post(path, data={"form_token": "é"}).status_code == 403, path
        foreign = {"Origin": "http://127.0.0.1:9"}
        assert (
            owner.post(path, data={"form_token": owner.token}, headers=foreign).status_code == 403
        )
    assert world.names() == ["ports"]


def test_pages_have_the_policy_and_change_nothing_and_empty_forms_break_nothing(world, owner):
    memory = world.save("ports")
    for path in filled(PAGES, memory):
        response = owner.get(path)
        assert response.status_code in (200, 404), path
        policy = response.headers["content-security-policy"]
        assert policy.startswith("default-src 'none'") and "unsafe" not in policy
        assert response.headers["cache-control"] == "no-store"
    assert len(world.ok("log")) == 1
    for path in filled(ACTIONS, memory):
        response = owner.post(path, data={"form_token": owner.token, "back": "//example.invalid"})
        assert response.status_code in (303, 422), path
        assert "example.invalid" not in response.headers.get("location", "")


def test_a_form_on_another_site_changes_nothing(world, console):
    memory, console.is_watching = world.save("ports"), False
    action = f"{console.base}/memories/{memory['id']}/forget"
    with Site() as site:
        console.go(
            site.page("/", f'<form method=post action="{action}"><button>Go</button></form>')
        )
        console.page.get_by_role("button").click()
        expect(console.page.locator("body")).to_contain_text("Pages of other sites may not")
    assert world.names() == ["ports"]


def test_a_code_works_once_and_codes_and_sessions_expire(world, server, owner, monkeypatch):
    code = world.ok("tokens", "sign-in")
    world.ok("tokens", "sign-in")
    server.request("HEAD", "/sign-in", params=code)
    cookie = server.request("GET", "/sign-in", params=code).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie
    assert cookie.partition("=")[2].partition(";")[0].encode() not in world.stored_bytes()
    assert server.request("GET", "/sign-in", params=code).status_code == 403
    earlier = clock.now() - 11 * clock.MINUTE
    with monkeypatch.context() as patch:
        patch.setattr(clock, "now", lambda: earlier)
        old_code = world.ok("tokens", "sign-in")
    assert server.request("GET", "/sign-in", params=old_code).status_code == 403
    world.open_store().db.execute(
        "UPDATE grant_secrets SET expires = expires - ?", (7 * clock.DAY,)
    )
    assert owner.get("/").status_code == 401


def test_signing_out_here_and_everywhere_and_in_by_a_typed_code(world, open_console):
    one, two, three = (open_console() for _ in range(3))
    one.page.get_by_role("button", name="Sign out").click()
    one.sees("Sign in")
    two.go("/connections").press("Sign out everywhere")
    expect(three.page.locator("[data-offline]")).to_contain_text("You are signed out")
    one.fill(**world.ok("tokens", "sign-in"))
    one.press("Sign in")
    one.sees("Is it working?")


def test_the_owner_consents_to_oauth_with_a_code(world, server, console):
    world.ok("config", "set", "outside_access", "read")
    console.is_watching = False
    with Site() as site:
        about = {"client_name": "<b>Cloud</b>", "redirect_uris": [site.page("/back", "Back")]}
        client = server.request("POST", "/register", json=about).json()["client_id"]
        challenge = f"code_challenge={'c' * 43}"
        console.go(f"{console.url}/authorize?client_id={client}&response_type=code&{challenge}")
        console.sees("<b>Cloud</b>")
        unsigned = {"decision": "allow", "access": "write"}
        assert console.context.request.post(console.page.url, form=unsigned).status == 403
        console.page.get_by_label("Read memories").check()
        console.fill(**world.ok("tokens", "sign-in"))
        console.press("Allow")
        eventually(
            lambda: any(path.startswith("/back?") and "code=" in path for path in site.visits)
        )


@pytest.mark.slow
@pytest.mark.processes
def test_ui_starts_one_server_opens_the_link_and_stops_it(world):
    opened = world.root / "opened"
    opener = write(world.root / "opener", f'#!/bin/sh\necho "$1" > "{opened}"\n')
    opener.chmod(0o755)
    first = world.spawn("ui", "--port", "0", env={"BROWSER": str(opener)})
    page, started = world.store / "sign-in.html", running_server(Home(world.store))
    assert opened.read_text().strip() == page.as_uri() and not page.stat().st_mode & 0o077
    link = re.search('url=([^"]+)', page.read_text())[1]
    assert link in first.stdout and link.startswith(started.url)
    with httpx.Client(follow_redirects=True) as client:
        assert "Is it working?" in (home := client.get(link)).text
        assert "selected>shop" in client.get(f"{home.url}memories/new").text
    assert world.ok("ui", "--no-open")["url"] == started.url
    assert world.ok("ui", "--stop")["stopped"]
    eventually(lambda: not is_running(started.pid))


@pytest.mark.slow
@pytest.mark.processes
def test_serve_takes_over_from_ui_which_then_uses_it_and_never_stops_it(world):
    world.spawn("ui", "--port", "0", "--no-open")
    started = running_server(Home(world.store))
    world.refused("serve", "--url", "http://example.invalid")
    assert running_server(Home(world.store)) == started
    with serving(world, "--port", started.url.rpartition(":")[2]) as served:
        assert httpx.get(world.ok("ui", "--no-open")["link"]).status_code == 303
        assert not world.ok("ui", "--stop")["stopped"] and served.process.poll() is None


@pytest.mark.slow
@pytest.mark.processes
def test_ui_names_a_taken_port_and_an_unused_server_leaves(world):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Give another --port" in world.refused("ui", "--port", taken.getsockname()[1])
    command = [*PROGRAM, "serve", "--port", "0", "--until-idle", "1"]
    assert subprocess.run(command, env=world.env, timeout=60).returncode == 0


def test_signing_in_leads_to_the_page_that_was_asked_for_and_never_elsewhere(
    world, server, console
):
    world.save("ports", "web 80")
    console.page.context.clear_cookies()
    console.go("/memories?q=ports&group=type")
    for code in ({"code": "wrong"}, world.ok("tokens", "sign-in")):
        console.fill(**code)
        console.press("Sign in")
    expect(console.page).to_have_url(f"{console.base}/memories?q=ports&group=type")
    for then in ("//example.invalid/", "https://example.invalid/", "/\\example.invalid", "/mcp"):
        form = world.ok("tokens", "sign-in") | {"then": then}
        location = server.request("POST", "/sign-in", data=form).headers["location"]
        assert console.url + location == f"{console.base}/"


def test_an_unknown_address_has_a_way_back(server, console):
    console.go("/nowhere").sees("There is no page at this address")
    console.page.get_by_role("link", name="Back to the console").click()
    console.sees("Is it working?")
    assert server.request("GET", "/nowhere").text == "Not Found"


def test_another_port_gets_no_cookie_and_a_plain_address_finds_the_session(server, console):
    console.is_watching = False
    with Site() as other:
        with console.page.expect_request(address := other.page("/", "Another server.")) as sent:
            console.page.goto(address)
        assert "cookie" not in sent.value.all_headers() and console.context.cookies()
    console.page.goto(f"{server.url}/trash")
    expect(console.page.get_by_role("button", name="Sign out")).to_be_visible()
