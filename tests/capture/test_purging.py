"""A purge reaches what came from the same turn, and lists what else may be related."""

import re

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


@pytest.mark.parametrize("scope", ["project", "user"])
def test_what_was_typed_in_another_project_is_not_offered(world, scope):
    session = corrected(world)
    session.stops()
    session.types("Remember that we never deploy on Fridays")
    session.stops()
    world.cwd = world.repo("other")
    world.ok("save", "staging", "--description", "Port", "--body", "It is 9443.", "--scope", scope)
    assert world.ok("forget", "staging", "--purge")["related"] == []


DEAL = "We are acquiring Quokka Labs in May for nine million."


def test_the_conversations_that_went_on_knowing_it_are_listed(world):
    before = ClaudeSession(world, "before")
    before.stops("Hello.")
    for id_ in ("saver", "silent"):
        session = ClaudeSession(world, id_)
        session.save("deal", DEAL)
        session.stops(f"Saved: {DEAL}")
        if id_ == "saver":
            session.types("Draft the mail.")
            session.stops("I wrote to the marsupial people.")
    reader = ClaudeSession(world, "reader", source=None)
    reader.call("memory_search", query="Quokka")
    reader.stops("It is a takeover, for 9M.")
    ClaudeSession(world, "indexed").stops("Something is bought in spring.")
    said = world.run("forget", "deal", "--purge").output
    (command,) = re.findall(r"`fleet-memory (conversations forget .*)`", said)
    assert world.ok(*command.split(), "--yes")["ids"] == ["reader", "saver", "indexed"]
    assert not re.search(b"marsupial|takeover|bought in spring", world.stored_bytes())
    assert "Hello." in world.run("conversations", "read", "before").output


@pytest.mark.parametrize("body", [DEAL, "Buy it."])
def test_only_the_user_saves_purged_text_again(world, body):
    session = ClaudeSession(world)
    session.save("deal", body)
    world.ok("forget", "deal", "--purge")
    assert "erased for good" in session.save("again", body)
    save = ("save", "again", "--description", "About it", "--body", body)
    assert world.run(*save, env={"CLAUDE_CODE_SESSION_ID": "s1"}).exit_code == 1
    assert session.save("other", "We deploy in May.").startswith("Saved")
    assert body.encode() not in world.stored_bytes()
    world.ok(*save)
    assert session.save("again", f"{body}\nLegal agrees.", revision=1).startswith("Updated")


def test_a_session_that_outlasts_the_day_cannot_quote_it(world):
    session = ClaudeSession(world)
    session.save("deal", DEAL)
    world.ok("forget", "deal", "--purge")
    db = world.open_store().db
    db.execute("UPDATE traces SET purged = purged - 200000")
    db.execute("UPDATE activity SET at = at - 200000")
    world.hook(session_id="s1", source="resume")
    assert "erased for good" in session.save("plans", f"Plans.\n{DEAL}")
    assert ClaudeSession(world, "s2").save("plans", DEAL).startswith("Saved")
