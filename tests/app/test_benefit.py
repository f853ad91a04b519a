"""What memory is said to have done and cost."""

from fleet_memory.core.text import tokens_in
from support.days import use_daily
from support.histories import STAT, PastSession, RuleModel, sessions_that_run
from support.transcripts import ClaudeSession

RULE = {"update the changelog": "Update the changelog."}


def totals(world):
    weeks = world.ok("status")["benefit"]["weeks"]
    return {key: sum(week[key] for week in weeks) for key in weeks[0] if key != "start"}


def counts(world):
    repeats = world.ok("status")["benefit"]["repeats"]
    return [(*each["before"].values(), *each["since"].values()) for each in repeats]


def test_what_sessions_got_is_counted_once_and_outlasts_their_records(on_world, monkeypatch):
    world = on_world
    world.save("invoice-rounding", "Round invoice totals half to even.")
    world.save("no-force", "Open a pull request.")
    world.ok("guard", "no-force", "git push --force")
    sent = [world.start_text(source="startup", session_id="s1")]
    session = ClaudeSession(world, source=None, first_prompt=None)
    sent.append(session.types("the invoice rounding is off by a cent"))
    call = {"tool_name": "Bash", "tool_input": {"command": "git push --force"}}
    refusal = session.hook("PreToolUse", **call)["hookSpecificOutput"]
    sent.append(refusal["permissionDecisionReason"])
    expected = {"learned": 2, "starts": 1, "recalled": 1, "stopped": 1, "handoffs": 0}
    expected |= {"tokens": sum(map(tokens_in, sent)), "model_tokens": 0}
    assert totals(world) == expected
    assert "2 memories learned, 1 start with memory, 1 recalled" in world.run("status").output
    use_daily(world, monkeypatch, 1, 34)
    with world.open_store() as store:
        for _ in range(2):
            store.usage.drop_old()
        assert store.activity("s1").events() == []
    assert totals(world) == expected
    assert not any(list(world.ok("status")["benefit"]["weeks"][-1].values())[1:])


def test_a_brief_that_a_tool_gives_is_one_handoff_at_the_cost_of_its_replies(on_world):
    ClaudeSession(on_world, "s0", first_prompt="Move the thumbnails to libvips.").stops()
    session, before = ClaudeSession(on_world), totals(on_world)["tokens"]
    replies = [session.call("memory_history", action="handoff", id="s0")[1] for _ in range(2)]
    assert "libvips" in replies[0] and totals(on_world)["handoffs"] == 1
    assert 0 < totals(on_world)["tokens"] - before <= sum(map(tokens_in, replies))


def test_imported_notes_are_not_learned_and_an_empty_start_is_none(on_world):
    ClaudeSession(on_world)
    on_world.claude_notes({"ports.md": "The web server is on 8080."})
    on_world.ok("import", "claude", "--yes")
    assert on_world.names() == ["ports"]
    assert (totals(on_world)["learned"], totals(on_world)["starts"]) == (0, 0)


def test_a_mistake_is_counted_before_and_since_it_was_learned(on_world):
    sessions_that_run(on_world, *STAT, count=3, days_ago=2)
    PastSession(on_world, days_ago=2)
    on_world.ok("learn", "--yes")
    assert counts(on_world) == [(3, 4, 0, 0)]
    assert "no later session is checked yet" in on_world.run("status").output
    PastSession(on_world), PastSession(on_world).runs(*STAT)
    PastSession(on_world, cwd=on_world.repo("blog"))
    on_world.ok("conversations", "sync")
    assert counts(on_world) == [(3, 4, 1, 2)]
    line = "1 mistake came up 3 times before being learned, 1 since."
    assert line in on_world.run("status").output


def test_an_instruction_is_counted_only_in_sessions_that_the_model_has_read(on_world, chat_server):
    RuleModel(chat_server, RULE)
    for _ in range(2):
        PastSession(on_world, "Mend it, and update the changelog", days_ago=2)
    learn = ("learn", "--yes", "--model", chat_server.url)
    (finding,) = on_world.ok(*learn)["findings"]
    if finding["state"] == "waiting":
        on_world.ok("review", "approve", finding["name"], "--kind", "learned")
    PastSession(on_world, "Tidy up, and update the changelog"), PastSession(on_world)
    on_world.ok("conversations", "sync")
    assert counts(on_world) == [(2, 2, 0, 0)]
    on_world.ok(*learn)
    assert counts(on_world) == [(2, 2, 1, 2)]
    assert totals(on_world)["model_tokens"] > 0
