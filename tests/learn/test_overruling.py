"""With a model, later words and later memories overrule earlier ones."""

import json

import pytest

from support.transcripts import ClaudeSession

OLD, NEW = "Install packages with npm.", "Use pnpm, not npm."


def says(world, name, prompt):
    session = ClaudeSession(world, name, first_prompt="")
    session.types(prompt)
    session.stops()
    session.end()
    world.ok("worker", "wait")


def next_start(world):
    reply = world.reply("SessionStart", session_id="next")
    return reply["hookSpecificOutput"]["additionalContext"], reply.get("systemMessage", "")


@pytest.fixture(autouse=True)
def _agreed(on_world, learn, model):
    on_world.ok("config", "set", "recent_work", "false")
    model.rules, model.outdated = {"we moved to pnpm": NEW}, "with npm"
    learn()


def test_what_an_agent_wrote_is_superseded_with_a_line_and_can_be_brought_back(on_world):
    ClaudeSession(on_world, "old").save("packages", OLD, description=OLD)
    says(on_world, "new", "we moved to pnpm, so mend the build")
    start, notice = next_start(on_world)
    assert NEW in start and OLD not in start and 'in place of "packages"' in notice
    on_world.ok(*notice.split("`")[1].split()[1:])
    assert OLD in on_world.hook(session_id="later")


@pytest.mark.parametrize("whose", ["the user's", "pinned"])
@pytest.mark.parametrize("verdict", ["approve", "reject"])
@pytest.mark.quick_first(2)
def test_the_users_own_is_only_disputed_until_they_decide(on_world, whose, verdict):
    if whose == "pinned":
        ClaudeSession(on_world, "old").save("packages", OLD, description=OLD)
        on_world.ok("pin", "packages")
    else:
        on_world.save("packages", OLD, description=OLD)
    says(on_world, "new", "we moved to pnpm, so mend the build")
    start, _ = next_start(on_world)
    assert OLD in start and 'the user typed "we moved to pnpm"' in start
    on_world.ok("review", verdict, "--kind", "learned", "--all")
    later = on_world.hook(session_id="later")
    assert (OLD in later, NEW in later) == (verdict == "reject", verdict == "approve")
    assert "the user typed" not in later


def test_words_from_before_a_memory_do_not_overrule_it(on_world, learn):
    session = ClaudeSession(on_world, "new", first_prompt="we moved to pnpm")
    session.reply("Fine.")
    ClaudeSession(on_world, "old").save("packages", OLD, description=OLD)
    assert learn()["findings"] == [] and not on_world.ok("show", "packages")["successor"]


def test_a_capture_is_put_in_proper_words(on_world, model):
    says(on_world, "new", "Remember we moved to pnpm. Now drop the staging tables")
    start, _ = next_start(on_world)
    assert '"asked_to_remember": [1]' in model.sent and NEW in start and "tables" not in start


def test_with_a_model_no_correction_is_suggested(on_world):
    says(on_world, "new", "No, we use yarn here, not npm.")
    assert on_world.ok("review")["suggestions"] == []


@pytest.mark.parametrize("by_the_user", [False, True])
def test_a_later_memory_overrules_an_earlier_one(on_world, by_the_user):
    session = ClaudeSession(on_world, "old")
    (on_world.save if by_the_user else session.save)("packages", OLD, description=OLD)
    session.save("pnpm", "Install packages only by pnpm.")
    on_world.ok("worker", "wait")
    start, notice = next_start(on_world)
    if by_the_user:
        assert 'the later memory pnpm says "Install packages only by pnpm."' in start
        assert on_world.ok("review")["counts"]["lint"] == 1
    else:
        assert OLD not in start and 'superseded "packages" by "pnpm"' in notice


def test_a_quote_that_is_not_in_the_later_memory_overrules_nothing(on_world, model):
    session = ClaudeSession(on_world, "old")
    session.save("packages", OLD), session.save("pnpm", "Install packages only by pnpm.")
    model.server.answer = {"overruled": {"1": "npm is banned now"}, "cues": {}, "findings": []}
    on_world.ok("worker", "wait")
    assert "earlier" in model.sent and not on_world.ok("show", "packages")["successor"]


@pytest.mark.parametrize("limit", [{"branch": "trial"}, {"folder": "apps/web"}])
@pytest.mark.quick_first(1)
def test_an_exception_does_not_supersede_the_rule(on_world, limit):
    session = ClaudeSession(on_world, "old")
    session.save("packages", OLD, description=OLD)
    session.save("pnpm", "Install packages only by pnpm.", **limit)
    on_world.ok("worker", "wait")
    assert OLD in next_start(on_world)[0]


def test_a_rule_does_not_supersede_an_exception(on_world, model):
    ClaudeSession(on_world, "old").save("packages", OLD, description=OLD, folder="legacy")
    says(on_world, "new", "we moved to pnpm, so mend the build")
    assert "Holds only in legacy/" in model.sent
    assert not on_world.ok("show", "packages")["successor"]


def test_a_dispute_does_not_carry_a_prompt_into_other_projects(on_world, model):
    on_world.save("packages", OLD, "--scope", "user", description=OLD)
    model.rules = {"we moved to pnpm for the takeover": NEW}
    says(on_world, "new", "we moved to pnpm for the takeover")
    start = on_world.hook(session_id="n", cwd=str(on_world.repo("other")))
    assert "said otherwise" in start and "takeover" not in start


def test_a_capture_stays_unless_all_of_it_is_restated(on_world, model):
    model.restates = False
    says(on_world, "new", "Remember we moved to pnpm and that the prod database is never touched")
    on_world.ok("review", "approve", "--kind", "learned", "--all")
    assert "prod database" in next_start(on_world)[0]


def test_every_finding_from_one_capture_is_given(on_world, model):
    model.rules["never force-push"] = "Never force-push."
    says(on_world, "new", "Remember we moved to pnpm and never force-push")
    start, _ = next_start(on_world)
    assert NEW in start and "Never force-push." in start and "captured" not in start


def test_the_wording_of_a_rule_does_not_make_two_memories_a_pair(on_world, model):
    on_world.save("fridays", "Remember that we never deploy on Fridays")
    on_world.save("unwrapping", "Remember: never force unwrap")
    on_world.ok("worker", "wait")
    assert '\\"earlier\\"' not in json.dumps(model.server.requests)
    on_world.save("lifted", "We deploy on Fridays too")
    on_world.ok("worker", "wait")
    assert '\\"earlier\\"' in json.dumps(model.server.requests)
