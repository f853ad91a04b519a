import contextlib
import sqlite3
from datetime import date, datetime

import pytest

from fleet_memory.core.dates import period_in
from support.embedding_model import model_folder

NOW = datetime(2026, 3, 11, 15).timestamp()  # a Wednesday


@pytest.mark.parametrize(
    ("question", "first", "days"),
    [
        ("what did we decide on 2025-12-31?", "2025-12-31", 1),
        ("on 8 May, 2023", "2023-05-08", 1),
        ("around march 3rd", "2026-03-03", 1),
        ("back in October", "2025-10-01", 31),
        ("in Feb 2024", "2024-02-01", 29),
        ("co jsme řešili 5. 1. 2026", "2026-01-05", 1),
        ("我们2月3日说了什么", "2026-02-03", 1),
        ("the bug from yesterday", "2026-03-10", 1),
        ("co bylo včera", "2026-03-10", 1),
        ("last week", "2026-03-02", 7),
        ("3 months ago", "2025-12-01", 31),
        ("on Monday", "2026-03-09", 1),
        ("2026-03-05T10:00:00Z", "2026-03-05", 1),
        ("in March last year", "2025-03-01", 31),
        ("the day before yesterday", "2026-03-09", 1),
        ("step 2 may fail", None, 0),
        ("may we deploy 2 services", None, 0),
        ("version 2026-13-45", None, 0),
    ],
)
def test_the_days_that_a_question_names(question, first, days):
    period = period_in(question, NOW)
    found = period and tuple(map(date.fromtimestamp, period[:2]))
    assert (found and (str(found[0]), (found[1] - found[0]).days)) == (first and (first, days))


def found(world, query):
    world.ok("worker", "wait")
    return world.ok("conversations", "search", query)["results"]


def test_a_conversation_counts_as_a_whole_and_a_hit_has_both_sides(on_world, talk):
    talk("passing", "okapi", "Noted.")
    talk(
        "about", "Where does the okapi sleep?", "In the shed.", "And its feed?", "Leaves, at dusk."
    )
    talk("other", "Which port?", "8443.")
    assert found(on_world, "okapi shed leaves")[0]["key"] == "about"
    (hit,) = found(on_world, "dusk")
    assert (hit["question"], hit["text"]) == ("And its feed?", "Leaves, at dusk.")
    assert "Q: Which port? A: 8443." in on_world.mcp().ok(
        "memory_history", action="search", query="port"
    )
    assert len(found(on_world, "sleep shed")) == 1


def test_a_date_in_the_question_picks_the_conversation(on_world, talk):
    for name in ("spring", "autumn"):
        talk(name, "Plan the release", "On it.")
    archive = on_world.store / "archive.db"
    on_world.ok("worker", "wait")
    with contextlib.closing(sqlite3.connect(archive)) as db, db:
        for name, month in (("spring", 4), ("autumn", 10)):
            at = datetime(2026, month, 2, 12).timestamp()
            db.execute(
                "UPDATE conversations SET started = ?1, updated = ?1 WHERE id = ?2", (at, name)
            )
    assert found(on_world, "the release in April 2026")[0]["key"] == "spring"
    assert found(on_world, "the release on 2026-10-02")[0]["key"] == "autumn"
    assert [each["key"] for each in found(on_world, "2026-04-02")] == ["spring"]
    assert found(on_world, "quantum lattice 2026-04-02") == []


@pytest.mark.slow
@pytest.mark.processes
def test_a_conversation_is_found_by_meaning_until_its_turn_is_erased(on_world, talk):
    world, secret = on_world, "The office dog is allergic to chicken and must never be fed any."
    world.ok("config", "set", "embedding_model", model_folder())
    talk("dog", secret, "I will remember.")
    talk("build", "Why is the build slow?", "The cache is cold.")
    server = world.mcp()
    server.request("tools/list")
    assert [each["key"] for each in found(world, "pes má alergii na kuřecí maso")] == ["dog"]
    answer = server.ok("memory_search", query="pes má alergii na kuřecí maso")
    assert "conversation dog" in answer and "chicken" not in answer
    world.save("dog", secret)
    world.ok("forget", "dog", "--purge")
    assert found(world, "pes má alergii na kuřecí maso") == []
