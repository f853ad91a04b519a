import json

import pytest

from support.transcripts import ClaudeSession

FACT = "The Osaka office moves to the harbour district in spring."


def history(world, agent="claude", cwd=None, **arguments):
    return world.mcp(agent, cwd).call("memory_history", **arguments)[1]


def test_a_purge_erases_the_turn_that_it_came_from_and_those_that_quote_it(on_world, logged_talk):
    world = on_world
    session = ClaudeSession(world, first_prompt="Keep in mind that Osaka relocates.")
    session.save("move", FACT)
    session.reply("Saved.")
    session.prompt("Now the tests.")
    session.reply("They pass.")
    logged_talk("s2", "Any news?", f"Yes: {FACT.lower()}", "Thanks.", "Welcome.")
    assert "2 turns" in world.run("forget", "move", "--purge").output
    assert b"osaka" not in world.stored_bytes().lower()
    assert "They pass." in history(world, action="read", id="s1")
    assert "Welcome." in history(world, action="read", id="s2")
    logged_talk("s3", f"Remember: {FACT}", "Noted.")  # a turn that was under way
    assert b"osaka" not in world.stored_bytes().lower()


@pytest.mark.parametrize("body", ["Zx81-Quartz", "大阪の事務所は春に港へ移る。"])
def test_a_purge_finds_a_lone_value_and_text_without_spaces(world, logged_talk, body):
    logged_talk("s1", f"Remember: {body}", "Noted.")
    world.save("n", body)
    world.ok("forget", "n", "--purge")
    assert body.encode() not in world.stored_bytes()


def test_a_limit_hides_those_turns_from_other_agents_and_the_model(world, logged_talk, chat_server):
    logged_talk("s1", f"Remember: {FACT}", "Noted.", "Is the office open?", "It is.")
    world.save("move", FACT)
    world.ok("limit", "move", "claude")
    for asked in ({"action": "read", "id": "s1"}, {"action": "search", "query": "office"}):
        assert "Osaka" in history(world, **asked)
        hidden = history(world, "codex", **asked)
        assert "Osaka" not in hidden and "open" in hidden
    assert "Osaka" not in history(world, "codex", action="list")
    world.ok("config", "set", "model", chat_server.url)
    chat_server.answer = {"facts": []}
    world.ok("worker", "now")
    assert "office open" in str(chat_server.requests) and "Osaka" not in str(chat_server.requests)


def test_another_projects_conversations_need_the_setting(world, logged_talk):
    logged_talk("s1", FACT, "Noted.")
    elsewhere = world.repo("billing")
    ways = [
        ("memory_history", {"action": "search", "query": "harbour", "all_projects": True}),
        ("memory_history", {"action": "list", "all_projects": True}),
        ("memory_history", {"action": "read", "id": "s1"}),
        ("memory_search", {"query": "harbour", "among": "conversations", "repository": "shop"}),
        ("memory_search", {"query": "harbour", "among": "all", "thread": "s1"}),
    ]
    server = world.mcp(cwd=elsewhere)
    assert not any("Osaka" in server.call(tool, **given)[1] for tool, given in ways)
    world.ok("config", "set", "history_across_projects", "true")
    assert all("Osaka" in server.call(tool, **given)[1] for tool, given in ways)


def test_identifiers_are_masked_until_the_user_calls_this_model_local(
    world, logged_talk, chat_server
):
    chat_server.answer = {"facts": []}
    world.ok("config", "set", "model", f"{chat_server.url}#big-cloud")

    def is_sent(session):
        logged_talk(session, "Write to ops@example.org.", "Done.")
        world.ok("worker", "now")
        return "ops@example.org" in json.dumps(chat_server.requests.pop())

    assert not is_sent("s1")
    world.ok("config", "set", "model_is_local", "true")
    assert is_sent("s2")
    world.ok("config", "set", "model", f"{chat_server.url}#another")
    assert not is_sent("s3")


def test_a_few_common_words_are_no_quote(world, logged_talk):
    logged_talk(
        "s1", "Design it. We are on Python 3.12", "Done.", "Run the tests first, please.", "Sure."
    )
    world.save("stack", "Runtime: Python 3.12\n\nRun the tests first.")
    assert world.ok("forget", "stack", "--purge")["turns"] == 0
    logged_talk("s2", "Does numpy work on Python 3.12?", "Yes.")
    assert b"[erased]" not in world.stored_bytes()


@pytest.mark.parametrize(
    ("said", "body"),
    [
        ("Remember: the launch codename is Bluebird", "Launch codename: Bluebird"),
        ("Remember: Bluebird costs 910", "- Tea at five.\n- Bluebird costs 910 euros a year."),
    ],
)
def test_a_reworded_fact_is_hidden_by_a_limit_and_erased_by_a_purge(world, logged_talk, said, body):
    logged_talk("s1", said, "Noted.")
    world.save("n", body)
    world.ok("limit", "n", "claude")
    assert "Bluebird" not in history(world, "codex", action="read", id="s1")
    world.ok("forget", "n", "--purge")
    assert b"bluebird" not in world.stored_bytes().lower()


def test_a_purge_reaches_the_summary_of_the_turn(world, logged_talk, chat_server, no_worker):
    logged_talk(
        "s1", f"Remember: {FACT}", "Noted.", "We bill by the hour in every country.", "Fine."
    )
    world.ok("config", "set", "model", chat_server.url)
    chat_server.answer = {"facts": ["Osaka relocates.", "We bill by the hour in every country."]}
    world.ok("worker", "now")
    assert "Osaka relocates" in world.ok("show", "conversation summary", "--thread=s1")["body"]
    world.save("move", FACT)
    assert not world.ok("forget", "move", "--purge")["pending"]
    assert b"osaka" not in world.stored_bytes().lower()
    assert "by the hour" in world.run("conversations", "read", "s1").output
