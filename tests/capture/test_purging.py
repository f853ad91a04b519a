"""A purge reaches what came from the same turn, and lists what else may be related."""

import pytest

from fleet_memory.cli.invocation import Invocation
from support.transcripts import ClaudeSession

pytestmark = pytest.mark.usefixtures("on_world")

CORRECTION = "No, we never mention Quokka to the auditors."
IN_OTHER_WORDS = "Keep the acquisition out of compliance reports."


def corrected(world):
    session = ClaudeSession(world, first_prompt="Draft the report.")
    session.reply("Here it is.")
    session.types(CORRECTION)
    return session


def assert_is_gone(world):
    assert "Quokka" not in world.run("review").output
    assert "Draft the report." in world.run("conversations", "read", "s1").output
    world.ok("worker", "now")
    assert b"uokka" not in world.stored_bytes()


@pytest.mark.parametrize("is_over", [False, True])
def test_what_came_from_the_turn_of_the_save_goes(world, is_over):
    session = corrected(world)
    session.reply("I will note that.")
    session.save("reports", IN_OTHER_WORDS)
    if is_over:
        session.stops()
        assert "Quokka" in world.run("review").output
    assert world.ok("forget", "reports", "--purge").get("related", []) == []
    session.stops("Quokka stays out.")
    assert_is_gone(world)


@pytest.mark.parametrize("prompt", [CORRECTION, "Is Quokka something to mention to auditors?"])
def test_a_rewording_in_a_turn_under_way_goes(world, prompt):
    session = ClaudeSession(world, first_prompt="Draft the report.")
    session.reply("Here it is.")
    session.types(prompt)
    world.save("reports", "Auditors get no mention of Quokka.")
    world.ok("forget", "reports", "--purge")
    session.reply("Let me see.")
    world.ok("conversations")
    session.stops("Quokka stays out.")
    assert_is_gone(world)


@pytest.mark.parametrize(
    "ends", [pytest.param("before the purge", marks=pytest.mark.slow), "before the answer", "last"]
)
def test_what_may_be_related_is_listed_and_can_be_erased(world, ends):
    session = corrected(world)
    if ends == "before the purge":
        session.stops()
    world.save("reports", IN_OTHER_WORDS)
    (related,) = world.ok("forget", "reports", "--purge")["related"]
    assert related["text"] == CORRECTION
    if ends == "before the answer":
        session.stops()
    world.ok("forget", related["id"], "--purge")
    session.stops("Quokka stays out.")
    assert_is_gone(world)


def test_another_turns_suggestion_is_only_offered(world, monkeypatch):
    session = corrected(world)
    session.stops()
    session.types("Where do we keep the logo?")
    session.save("logo", "In assets.")
    session.save("icon", "Beside it.")
    session.stops()
    assert f'may be related: "{CORRECTION}"' in world.run("forget", "logo", "--purge").output
    assert "Quokka" in world.run("review").output
    monkeypatch.setattr(Invocation, "can_ask", True)
    assert "Erase it now?" in world.run("forget", "icon", "--purge", stdin="y\n").output
    assert_is_gone(world)
