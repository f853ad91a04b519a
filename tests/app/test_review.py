"""Review is one inbox: the command, the console, the library and `status` agree on it."""

import html
import re

import httpx
import pytest

from fleet_memory import FleetMemory, InvalidInput
from fleet_memory.app import review_kinds
from fleet_memory.app.review_kinds import KINDS, Choice, Found, Kind, ReviewItem
from fleet_memory.core.errors import StoreUnavailable
from support.days import use_daily
from support.devices import bare_remote
from support.histories import STAT, sessions_that_run
from support.served import serving
from support.terminal import Terminal
from support.transcripts import ClaudeSession
from support.world import eventually, kinds, note, write

FULL = {
    "held": 2,
    "conflicts": 1,
    "correction": 1,
    "learned": 1,
    "share": 1,
    "captured": 1,
    "tidy": 1,
    "merged": 1,
    "lint": 1,
}


@pytest.fixture
def fleet(world):
    return FleetMemory(world.store, world.env)


@pytest.fixture
def console(world):
    with serving(world) as server, httpx.Client(base_url=server.url, timeout=60) as client:
        signed_in = client.get("/sign-in", params=world.ok("tokens", "sign-in"))
        client.base_url = server.url + signed_in.headers["location"]
        yield client


@pytest.fixture
def full(world, chat_server):
    """A world in which something of every kind waits."""
    folder = world.claude_notes({"a.md": note("a", body="first")})
    world.ok("on", "--yes")
    world.rewrite("a", "ours")
    write(folder / "a.md", note("a", body="theirs"))
    session = ClaudeSession(world, first_prompt=None)
    for prompt in ("No, we use pnpm here, not npm.", "Remember that staging is read-only."):
        session.types(prompt)
        session.stops()
    session.use("WebSearch")
    session.save("retries"), session.save("timeouts")
    world.save("refunds", "Refunds take a week; see [[policy]].")
    world.git(world.cwd, "commit", "--allow-empty", "--message=first")
    world.git(world.cwd, "checkout", "-b", "fix")
    world.save("flag", "Set the new flag.", "--branch", "fix")
    world.git(world.cwd, "checkout", "-")
    world.git(world.cwd, "branch", "-d", "fix")
    sessions_that_run(world, ("pytest", "1 failed"), "TZ=UTC pytest")
    sessions_that_run(world, *STAT)
    world.ok("learn")
    world.git(world.cwd, "remote", "add", "origin", "https://example.invalid/acme/shop.git")
    world.ok("teams", "join", "platform", "--remote", bare_remote(world), "--as", "me")
    world.ok("teams", "bind", "platform")
    chat_server.answer = {"action": "edit", "reason": "A dead link", "body": "Refunds take a week."}
    write(world.store / "config.toml", f'tidy_up = true\nmodel = "{chat_server.url}#small"\n')
    world.ok("tidy", "run")
    return world


def review_page(console):
    eventually(lambda: "data-busy" not in console.get("/review").text)
    return console.get("/review").text


def at_every_door(world, fleet, console):
    """Return the items and the counts, having checked that no door disagrees."""
    page, listed = review_page(console), world.ok("review", "list")
    items = [(each["kind"], each["id"], each["title"]) for each in listed["items"]]
    assert [(each.kind, each.id, each.title) for each in fleet.review.all()] == items
    cards = re.findall(r'</span> (.*?)</h2>.*?action="[^"]*/review/(\w+)/(\w+)"', page, re.S)
    assert [(*key, html.unescape(re.sub("<.*?>", "", t))) for t, *key in cards] == items
    printed = world.run("review").stdout
    assert re.findall(r"(?m)^(\w+)  .*?: (.*)", printed) == [each[1:] for each in items]

    counts = listed["counts"]
    tabs = {kind: int(n) for kind, n in re.findall(r'\?kind=(\w+)".*?<b>(\d+)</b>', page)}
    assert tabs == world.ok("status")["review"] == fleet.status().review == counts
    assert re.search(r'class="count"[^>]*>(\d+)', page)[1] == str(len(items))
    return items, counts


def test_every_door_shows_the_same_items_and_counts(full, fleet, console):
    assert at_every_door(full, fleet, console)[1] == FULL
    assert list(FULL) == list(KINDS), "fill the new kind in `full` too"
    assert (
        "In Review: 2 held changes, 1 conflict, 1 correction, 1 finding, 1 lesson for a team, "
        "1 capture, 1 tidy-up suggestion, 1 memory of a merged branch, 1 stale memory."
        in full.run("status").stdout
    )
    listed = full.ok("review")
    assert [each["name"] for each in listed["held"]] == ["retries", "timeouts"]
    assert [each["id"] for each in listed["suggestions"]] == [fleet.review.corrections()[0].id]


def test_a_row_in_the_table_is_a_kind_at_every_door(world, fleet, console, monkeypatch):
    lessons, decided = {f"l{n}": f"Lesson {n}" for n in range(1, 5)}, []

    def describe(_, id_):
        def choice(word):
            return Choice(
                word, f"{word} it is.", lambda *_: decided.append((lessons.pop(id_), word))
            )

        choices = {"approve": choice("Learn"), "reject": choice("Drop")}
        return ReviewItem(lessons[id_], "It failed twice.", choices, notes=["exit 2"])

    def find(_):
        return Found({id_: id_ for id_ in lessons})

    monkeypatch.setitem(KINDS, "lesson", Kind("lesson", "Lessons", ("tip", "tips"), find, describe))
    items, counts = at_every_door(world, fleet, console)
    assert items == [("lesson", *each) for each in lessons.items()] and counts["lesson"] == 4
    assert "In Review: 4 tips." in world.run("status").stdout

    assert world.ok("review", "approve", "--all")["approved"] == []
    assert world.ok("review", "approve", "l1")["approved"] == ["l1"]
    fleet.review.reject("l2")
    token = re.search(r'form_token" value="(\w+)', review_page(console))[1]
    console.post("/review/lesson/l3", data={"form_token": token, "decision": "approve"})
    assert world.ok("review", "reject", "--all", "--kind", "lesson")["rejected"] == ["l4"]
    assert decided == [(f"Lesson {n}", "Learn" if n % 2 else "Drop") for n in range(1, 5)]


@pytest.mark.parametrize("verdict", ["approve", "reject"])
@pytest.mark.parametrize("which", [["--all"], ["--all-projects"], ["--session", "s1"]])
@pytest.mark.quick_first(1)
def test_deciding_on_all_takes_only_held_changes(full, verdict, which):
    full.ok("review", verdict, *which)
    assert full.ok("review")["counts"] == FULL | {"held": 0}


def test_other_kinds_are_decided_by_id_and_never_by_a_name_alone(full, fleet):
    of_kind = {each.kind: each for each in fleet.review.all()}
    capture, conflict = of_kind["captured"], of_kind["conflicts"]
    assert "Nothing named" in full.refused("review", "reject", capture.title)
    assert "Nothing named" in full.refused("tidy", "approve", of_kind["held"].id)
    assert f"conflicts resolve {conflict.id}" in full.refused("review", "approve", conflict.id)
    assert "Use held, conflicts" in full.refused("review", "list", "--kind", "nonsense")
    with pytest.raises(InvalidInput):
        fleet.review.decide(capture, "theirs")
    assert full.ok("review")["counts"] == FULL

    full.ok("review", "approve", capture.id)
    full.ok("review", "reject", "refunds", "--kind", "lint")
    fleet.review.decide(conflict, "theirs")
    assert full.ok("review")["counts"] == FULL | {"captured": 0, "lint": 0, "conflicts": 0}
    assert full.ok("show", "a")["body"] == "theirs" and capture.title in full.names()


@pytest.mark.slow
def test_at_a_terminal_the_rest_is_only_held_changes_and_corrections(full):
    assert Terminal(full, "review").type("A\n").finish() == 0
    assert full.ok("review")["counts"] == FULL | {"held": 0, "correction": 0}


def test_an_expired_correction_is_counted_nowhere(full, monkeypatch):
    use_daily(full, monkeypatch, 1, 32)
    assert full.ok("review")["counts"] == full.ok("status")["review"]
    assert full.ok("review")["counts"] == FULL | {"correction": 0, "captured": 0}
    assert "corrections" not in kinds(full.ok("status"))


def test_in_a_large_store_status_says_which_kinds_it_did_not_count(world, monkeypatch):
    monkeypatch.setattr(review_kinds, "_LARGE_STORE", 0)
    world.save("refunds", "See [[policy]].")
    assert world.ok("review")["counts"]["lint"] == 1
    assert world.ok("status")["review"]["lint"] is None
    assert "looks for conflicts and stale memories" in world.run("status").output


def test_a_slow_kind_that_fails_hides_no_other(full, monkeypatch):
    def fail(_):
        raise StoreUnavailable("A folder cannot be read.")

    monkeypatch.setitem(KINDS, "conflicts", KINDS["conflicts"]._replace(find=fail))
    assert full.ok("status")["review"] == FULL | {"conflicts": 0}
    assert "Conflicts: A folder cannot be read." in full.run("review").stderr
