"""Names, search terms, times and settings, as people type them."""

import time

import pytest

from fleet_memory.core import clock
from fleet_memory.core.errors import InvalidInput
from support.world import write


def test_symbols_that_belong_to_a_word_count(world):
    for name, language in enumerate(["C", "C#", "C++17", "F#", ".NET"]):
        world.save(f"n{name}", f"The firmware is in {language}, mostly.")
    world.save("n5", "A net of PR#12 and Notepad++ files.")
    queries = {"C": 0, "c#": 1, "C++": 2, "F#?": 3, ".net": 4, "notepad": 5, "PR 12": 5}
    assert {query: int(world.found(query)[0][1]) for query in queries} == queries
    for language in ("C", "C#"):
        file = write(world.home / f"{len(language)}.txt", f"We write {language} here.")
        world.ok("documents", "add", file)
    assert "We write C# here" in world.run("documents", "search", "C#").output.split("\n")[1]


def test_an_agent_is_named_by_its_title_in_any_case(on_world):
    world = on_world
    world.save("salaries")
    for typed in ("Claude Code", "Claude", "claude-code", "CLAUDE"):
        assert world.ok("limit", "salaries", typed)["agents"] == ["claude"]
    assert "salaries" in world.hook()
    assert world.ok("config", "set", "agents.Codex.access", "read")["key"] == "agents.codex.access"
    assert "Did you mean claude?" in world.refused("limit", "salaries", "cladue")
    assert "Did you mean codex?" in world.refused("config", "set", "agents.codx.access", "none")
    assert world.ok("limit", "salaries", "auditor", "--yes")["agents"] == ["auditor"]
    world.ok("launch", "Claude Code", "--identity", "tester")
    assert world.ok("limit", "salaries", "Tester")["agents"] == ["tester"]
    phases = {
        each["agent"]: each["phase"] for each in world.ok("off", "--agent=Codex", "--yes")["agents"]
    }
    assert (phases["claude"], phases["codex"]) == ("on", "off")


def test_settings_take_what_is_meant_and_refuse_the_rest(world):
    typed = "https://Docs.python.org/3/, *.example.com, localhost:8080"
    hosts = ["docs.python.org", "*.example.com", "localhost"]
    assert world.ok("config", "set", "trusted_hosts", typed)["value"] == hosts
    assert "'foo bar' is no host" in world.refused(
        "config", "set", "trusted_hosts", "a.org, foo bar"
    )
    assert world.ok("config", "get")["trusted_hosts"] == hosts
    for key in ("conversation_days", "unused_days", "turn_tokens", "agents.claude.pack_tokens"):
        assert "The most is" in world.refused("config", "set", key, "9" * 20)


@pytest.mark.parametrize(
    ("typed", "days"),
    [("3mo", 90), ("2 Weeks ago", 14), ("1y", 365), ("720min", 0.5), ("last week", 7), ("7d", 7)],
)
def test_ages(typed, days):
    assert clock.span(typed) == pytest.approx((time.time() - days * clock.DAY,) * 2, abs=60)


@pytest.mark.parametrize("typed", ["7", "01/02/2026", "soon", "d", "3 fortnights", "9" * 20 + "d"])
def test_what_is_no_time_is_refused(typed):
    with pytest.raises(InvalidInput):
        clock.span(typed)


def test_days_by_name(world):
    world.save("fresh")
    assert world.found("*", "--since", "yesterday") == world.found("*", "--until", "today") != []
    assert (
        world.found("*", "--until", "yesterday") == world.found("*", "--until", "3 days ago") == []
    )
