"""The one yes: who can give it, what it says, and how far it reaches."""

import pytest

from fleet_memory import FleetMemory, NotAllowed
from fleet_memory.core.errors import Stopped
from support.histories import STAT, PastSession, sessions_that_run, texts
from support.terminal import Terminal
from support.transcripts import ClaudeSession

PROMPT = "Mend it, and update the changelog"


def test_yes_never_gives_it_not_even_with_a_model_set(world, model):
    sessions_that_run(world, *STAT, prompt=PROMPT)
    world.ok("config", "set", "model", model.server.url)
    output = world.run("on", "--yes").output
    assert "2 conversations in 1 project" in output and "learn --all" in output
    assert world.ok("conversations", "list")["conversations"] == []
    result = world.ok("learn", "--yes")
    world.ok("worker", "now")
    assert result["offer"]["projects"] == ["shop"] and model.sent == ""


def test_on_learn_gives_it_for_rules_and_cues_but_not_for_summaries(world, model):
    sessions_that_run(world, *STAT, prompt=PROMPT)
    learned = world.ok("on", "--yes", "--learn", model.server.url)["learned"]
    assert sorted(each["kind"] for each in learned["findings"]) == ["lesson", "rule"]
    assert learned["cues"] == 2 and world.ok("status")["summaries"] == "off"
    ClaudeSession(world, first_prompt="Another day.").reply("An okapi.")
    world.ok("worker", "now")
    assert "Another day." in model.sent and "okapi" not in model.sent
    assert "as you agreed for every project" in world.run("model").output


def test_it_holds_for_the_named_projects_and_that_provider_only(on_world, learn, model):
    other = on_world.repo("other")
    PastSession(on_world, PROMPT)
    learn()
    PastSession(on_world, "The okapi needs work", cwd=other)
    on_world.save("okapi", cwd=other)
    assert on_world.ok("learn", "--all", "--yes")["offer"]["projects"] == ["other"]
    on_world.ok("config", "set", "model", f"{model.server.url}/v2")
    PastSession(on_world, "The okapi is here too")
    on_world.ok("worker", "now")
    assert "okapi" not in model.sent


def test_a_dry_run_says_what_would_be_sent_and_gives_no_consent(on_world, learn, model):
    for day in range(20):
        PastSession(on_world, f"{PROMPT} on day {day}. {'There is more to it. ' * 10}{day}")
    offer = learn("--dry-run")["offer"]
    assert offer["other_agents"] == ["Claude Code"] and model.server.url[7:] in offer["destination"]
    assert model.sent == "" and on_world.ok("config", "get", "model")["value"] == ""
    learn()
    sent = sum(len(each["content"]) for each in model.server.requests[0]["messages"]) / 4
    assert offer["tokens"] == pytest.approx(sent, rel=0.2)


def test_an_agent_can_neither_give_it_nor_accept(on_world, learn, model):
    inside = {"env": {"CLAUDE_CODE_SESSION_ID": "s1"}}
    PastSession(on_world, PROMPT)
    assert "Only the user" in on_world.refused("learn", "--model", model.server.url, **inside)
    assert "Only the user" in on_world.refused("on", "--yes", "--learn", model.server.url, **inside)
    assert model.sent == ""
    learn()
    assert "Only the user" in on_world.refused(
        "review", "approve", "--all", "--kind", "learned", **inside
    )


def test_a_model_that_cannot_be_had_is_refused_before_anything_changes(world):
    world.install_claude()
    assert "not on PATH" in world.refused("on", "--yes", "--learn", "claude")
    assert "No plugin knows" in world.refused("on", "--yes", "--learn", "nobody")
    assert not world.store.exists()


def test_a_home_that_is_on_mentions_learn_until_it_has_run(world):
    PastSession(world, days_ago=2)
    world.ok("on", "--yes")
    notices = [world.notice("SessionStart", session_id=name) for name in "ab"]
    assert ["fleet-memory learn" in each for each in notices] == [True, False]
    assert "fleet-memory learn" in world.run("status").output
    world.ok("learn")
    assert "fleet-memory learn" not in world.run("status").output


@pytest.mark.slow
@pytest.mark.processes
def test_at_a_terminal_on_asks_twice_and_offers_one_list(world, model):
    sessions_that_run(world, *STAT, prompt=PROMPT)
    PastSession(world, "Tidy up, but never touch the vendor folder")
    world.ok("config", "set", "model", model.server.url)
    terminal = Terminal(world, "on").expect("Switch fleet-memory on?").type("y\n")
    terminal.expect("Read it now").type("\n").expect("read it? [y/N]")
    assert "3 conversations in 1 project" in terminal.output and model.sent == ""
    assert all(words in terminal.output for words in ("shop", "tokens now", "to Claude Code"))
    terminal.type("y\n").expect("Accept which?").type("9\n").expect("can be accepted").type("3\n")
    assert terminal.finish() == 0
    assert texts(world.ok("learn"), "accepted") == ["Never touch the vendor folder."]
    again = Terminal(world, "on").expect("Switch fleet-memory on?").type("y\n")
    assert again.finish() == 0 and "history" not in again.output


def test_the_library_does_the_same(on_world, model):
    sessions_that_run(on_world, *STAT, prompt=PROMPT)
    memory, steps = FleetMemory(on_world.store, on_world.env), set()
    assert [f.kind for f in memory.learning.run().findings] == ["lesson"] and model.sent == ""
    learned = memory.learning.run(model=model.server.url, progress=lambda work, *_: steps.add(work))
    (rule,) = (each for each in learned.findings if each.kind == "rule")
    assert memory.learning.accept(rule).is_learned and "Finding rules" in steps
    assert [each.id for each in memory.learning.undo()] == [rule.id]
    memory.learning.reject(*memory.learning.findings())
    assert on_world.names() == []
    with pytest.raises(NotAllowed):
        memory.as_agent("claude").learning.run()


def test_a_stopped_run_keeps_the_newest_and_goes_on(on_world):
    for day in (3, 2, 1):
        PastSession(on_world, name=f"day-{day}", days_ago=day).runs(*STAT)
    memory = FleetMemory(on_world.store, on_world.env)

    def stop(_, done, __):
        if done == 2:
            raise Stopped

    stopped = memory.learning.run(progress=stop)
    assert not stopped.is_complete
    assert [each.conversation for each in stopped.findings[0].evidence] == ["day-2", "day-1"]
    resumed = memory.learning.run()
    assert (resumed.conversations, resumed.findings[0].sessions) == (1, 3)


def test_a_run_is_told_as_one_and_without_a_budget(on_world, model):
    sessions_that_run(on_world, *STAT, prompt=PROMPT)
    assert "Read 2 conversations. New in this run: 1 lesson, 0" in on_world.run("learn").output
    said = on_world.run("learn", "--model", model.server.url, "--yes").output
    assert "\nNew in this run: 0 lessons, 1 rule" in said
    used = said.partition("The model used ")[2].partition(".")[0]
    calls = len(model.server.requests)
    assert calls > 1 and f": {calls} calls, {used}." in on_world.run("status").output
