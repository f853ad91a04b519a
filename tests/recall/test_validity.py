"""Memories that hold only until some time, on one branch or in one folder."""

import time

import pytest

from fleet_memory.app.limiting import Limits
from fleet_memory.core import clock
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.memory import Content, Scope
from fleet_memory.core.validity import validity_of
from support.devices import bare_remote
from support.isolation import needs
from support.world import World, note, write

RULE = "Invoice totals round half to even, never up."
PROMPT = "the invoice totals are off by a cent, fix the rounding as invoice-rounding says"


@pytest.fixture
def a_wednesday_in_prague(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        needs(time, "tzset")()
        patch.setattr(clock, "now", lambda: clock.parse("2031-03-26T10:00:00+01:00"))
        yield
    time.tzset()


def limited(**typed):
    content = Limits(**typed).applied_to(Content("a", "b", "c"), Scope.PROJECT, None)
    return validity_of(content.properties)


def save(world, *flags, **how):
    return world.save("invoice-rounding", RULE, *flags, description=RULE, **how)


def pack(world, session, prompt=PROMPT, **payload):
    return world.hook("claude", "UserPromptSubmit", prompt=prompt, session_id=session, **payload)


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("12h", "2031-03-26T22:00:00+01:00"),
        ("7d", "2031-04-02T11:00:00+02:00"),
        ("in 2 days", "2031-03-28T10:00:00+01:00"),
        ("today", "2031-03-26T23:59:59+01:00"),
        ("tomorrow", "2031-03-27T23:59:59+01:00"),
        ("Friday", "2031-03-28T23:59:59+01:00"),
        ("fri 17:00", "2031-03-28T17:00:00+01:00"),
        ("17:00", "2031-03-26T17:00:00+01:00"),
        ("wednesday", "2031-03-26T23:59:59+01:00"),
        ("next wednesday", "2031-04-02T23:59:59+02:00"),
        ("monday", "2031-03-31T23:59:59+02:00"),
        ("2031-03-26", "2031-03-26T23:59:59+01:00"),
        ("2031-04-01 09:30", "2031-04-01T09:30:00+02:00"),
        ("2031-04-01T09:30:00Z", "2031-04-01T11:30:00+02:00"),
        ("never", ""),
    ],
)
def test_a_time_is_read_as_its_writer_means_it(a_wednesday_in_prague, typed, stored):
    assert limited(until=typed).until == stored


@pytest.mark.parametrize(
    ("field", "typed", "cause"),
    [
        *(("until", each, "is past") for each in ("yesterday", "0d", "2031-03-25", "09:00")),
        *(("until", each, "is no time") for each in ("soon", "2031-02-30", "99999y", "7d ago")),
        *(("branch", each, "no branch's name") for each in ("a b", "fix/*", "a\nb: c")),
        ("branch", "current", "No branch is checked out"),
        *(("folder", each, "outside the repository") for each in ("../x", "/etc", "~/x")),
        ("folder", "src/*.py", "no folder"),
    ],
)
def test_a_limit_that_cannot_hold_is_refused(a_wednesday_in_prague, field, typed, cause):
    with pytest.raises(InvalidInput, match=cause):
        limited(**{field: typed})


def test_an_expired_memory_is_no_longer_given_but_is_found_and_marked(on_world):
    world = on_world
    memory = save(world, "--until", "2999-01-31")
    for text in (world.start_text(), pack(world, "one")):
        assert RULE in text and "Holds only until 2999-01-31" in text
    file = world.file_of(memory)
    file.write_text(file.read_text().replace("2999", "2001"))
    assert "invoice" not in world.start_text() and "left out" not in world.start_text()
    assert RULE not in pack(world, "two")
    tools = world.mcp()
    assert "Expired" in tools.ok("memory_search", query="invoice totals")
    assert "Expired" in tools.ok("memory_read", name="invoice-rounding")
    assert world.ok("show", "invoice-rounding")["expired"]
    assert "Expired" not in tools.ok("memory_patch", name="invoice-rounding", until="any")
    assert RULE in world.start_text()


def test_saying_an_expired_sentence_again_makes_it_hold(world):
    file = world.file_of(world.ok("save", RULE, "--until", "2999-01-31"))
    file.write_text(file.read_text().replace("2999", "2001"))
    again = world.ok("save", RULE)
    assert (again["outcome"], again["until"]) == ("updated", None)


def test_a_branchs_memory_is_given_only_there_even_if_pinned(on_world):
    world, repo = on_world, on_world.cwd
    world.git(repo, "checkout", "-b", "fix/cents")
    said = world.mcp().save("invoice-rounding", RULE, branch="current")
    assert "Holds only on branch fix/cents." in said
    assert "on branch fix/cents" in pack(world, "one")
    world.ok("pin", "invoice-rounding")
    assert RULE in world.start_text() and "on branch fix/cents" in world.start_text()
    world.git(repo, "checkout", "-b", "other")
    assert "invoice" not in world.start_text() + pack(world, "two")
    world.ok("patch", "invoice-rounding", "--branch", "any")
    assert RULE in world.start_text()


def test_a_folders_memory_comes_to_work_there_and_is_only_named_elsewhere(on_world):
    world, repo = on_world, on_world.cwd
    api = write(repo / "services/api/src/x.py", "").parent.parent
    other = write(repo / "services/api-docs/x.py", "").parent
    assert save(world, "--folder", ".", cwd=api)["folder"] == "services/api"
    inside = world.start_text(cwd=str(api / "src"))
    assert RULE in inside and "Holds only in services/api/." in inside
    for folder in (repo, other):
        index = world.start_text(cwd=str(folder))
        assert RULE not in index and "services/api/: invoice-rounding" in index
    assert RULE not in pack(world, "one")
    assert RULE in pack(world, "two", f"{PROMPT} in services/api/src.")

    def edit(path):
        call = {"tool_name": "Edit", "tool_input": {"file_path": str(path)}, "session_id": "three"}
        return world.hook("claude", "PreToolUse", tool_use_id=str(path), **call)

    assert RULE not in edit(other / "x.py")
    assert RULE in edit(api / "src/x.py")
    assert RULE not in edit(api / "src/y.py")


def test_limits_stay_through_a_rewrite_and_are_refused_where_they_mean_nothing(on_world):
    world = on_world
    write(world.cwd / "web/app.js", "")
    save(world, "--folder", str(world.cwd / "web"), "--branch", "main")
    world.rewrite("invoice-rounding", "Round down.")
    shown = world.ok("show", "invoice-rounding")
    assert (shown["folder"], shown["branch"]) == ("web", "main")
    tools = world.mcp()
    world.save("old", "Round up.")
    for more, cause in (
        ({"folder": "web/app.js"}, "is a file"),
        ({"folder": str(world.cwd.parent)}, "outside the repository"),
        ({"branch": "main", "scope": "user"}, "Use project scope"),
        ({"until": "7d", "supersedes": "old"}, "would be hidden"),
    ):
        assert cause in tools.refused("memory_save", name="n", description="d", body="b", **more)


def test_a_guard_has_no_limits_and_a_branchs_memory_stays_in_its_project(world):
    save(world, "--branch", "main")
    assert "always holds" in str(world.refused("guard", "invoice-rounding", "git push"))
    assert "one project" in str(world.refused("promote", "invoice-rounding", "--to", "user"))
    world.save("pushes", "Never push.")
    world.ok("guard", "pushes", "git push")
    assert "always holds" in str(world.refused("patch", "pushes", "--until", "1h"))


def test_write_back_states_the_limits_and_an_import_keeps_them(world):
    folder = world.claude_notes({"other.md": note("other")})
    world.ok("on", "--yes")
    save(world, "--branch", "main")
    world.save("tabs", "Use tabs.", "--folder", "web")
    world.ok("pin", "tabs")
    file = world.file_of(world.save("freeze", "No deploys.", "--until", "2999-01-31"))
    file.write_text(file.read_text().replace("2999", "2001"))
    world.ok("off", "--yes")
    index = (folder / "MEMORY.md").read_text()
    assert f"(Holds only on branch main.) {RULE}" in index and "freeze" not in index
    assert "## tabs\n(Holds only in web/.)" in index
    assert "only_on_branch: main" in (folder / "invoice-rounding.md").read_text()
    world.ok("on", "--yes")
    assert world.ok("show", "invoice-rounding")["branch"] == "main"
    world.ok("patch", "invoice-rounding", "--branch", "any")
    assert RULE in world.start_text() and "on branch" not in world.start_text()
    world.ok("off", "--yes")
    assert "on branch" not in (folder / "MEMORY.md").read_text()


def test_limits_travel_by_sync_and_in_a_bundle(world, tmp_path):
    remote, keys = bare_remote(world), ("until", "branch", "folder")
    world.git(world.cwd, "remote", "add", "origin", "git@example.invalid:acme/shop.git")
    saved = save(world, "--until", "7d", "--branch", "fix", "--folder", "web")
    world.ok("sync", "--remote", remote)
    world.ok("export", "bundle", tmp_path / "all.zip", "--yes")
    ways = (["sync", "--remote", remote], ["import", "bundle", tmp_path / "all.zip", "--yes"])
    for way in ways:
        with World(tmp_path / way[0]) as other:
            other.ok(*way)
            (arrived,) = other.ok("list", "--all")
            assert [arrived[key] for key in keys] == [saved[key] for key in keys]
