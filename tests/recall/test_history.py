import json
import re

from support.transcripts import ClaudeSession
from support.world import write


def ids(text):
    return list(dict.fromkeys(re.findall(r"^- (?:conversation )?(\S+) \[", text, re.MULTILINE)))


def quiet(world, session_id, *texts, **how):
    session = ClaudeSession(world, session_id, None, first_prompt=texts[0], **how)
    for position, text in enumerate(texts[1:]):
        (session.prompt if position % 2 else session.reply)(text)


def history(world, agent="claude", env=None, **arguments):
    world.ok("conversations")
    return world.mcp(agent, env=env).ok("memory_history", **arguments)


def test_the_list_is_newest_first_and_paged(on_world):
    for number in range(22):
        quiet(on_world, f"s{number}", f"Question {number}", "Answer")
    first = history(on_world, action="list")
    assert ids(first) == [f"s{number}" for number in range(21, 1, -1)] and "page 2" in first
    assert ids(history(on_world, action="list", page=2)) == ["s1", "s0"]


def test_it_keeps_to_the_project_and_leaves_automation_out_unless_asked_or_the_caller_is_one(
    on_world,
):
    world, private = on_world, on_world.repo("private")
    quiet(world, "here", "About redis.", "Yes.")
    quiet(world, "robot", "About redis.", "Yes.", entrypoint="sdk-cli")
    quiet(world, "there", "About redis.", "Yes.", cwd=world.repo("other"))
    quiet(world, "private", "About redis.", "Yes.", cwd=private)
    world.ok("conversations")
    world.ok("projects", "exclude", private)

    def found(**how):
        return sorted(ids(history(world, action="search", query="redis", **how)))

    assert found() == ["here"]
    world.ok("config", "set", "history_across_projects", "true")
    assert found(all_projects=True) == ["here", "there"]
    assert found(include_automation=True) == ["here", "robot"]
    assert found(env={"CLAUDE_CODE_ENTRYPOINT": "sdk-cli"}) == ["here", "robot"]
    assert "No conversation" in world.mcp().refused("memory_history", action="read", id="private")
    world.ok("config", "set", "agents.codex.deny", "history")
    assert "rule `history`" in world.mcp("codex").refused("memory_history", action="list")


def test_a_search_is_capped_in_matches_conversations_and_characters(on_world):
    for number in range(12):
        quiet(on_world, f"s{number}", *[f"redis {turn} " + "filler " * 500 for turn in range(8)])
    text = history(on_world, action="search", query="redis", limit=500)
    assert len(ids(text)) == 8 and text.count("- conversation") == 24 and len(text) <= 12_100
    assert history(on_world, action="search", query="redis", limit=2).count("- conversation") == 2


def test_an_agents_own_turns_rank_first(on_world):
    quiet(on_world, "by-claude", "We dropped redis.", "Yes.")
    records = [{"type": "session_meta", "payload": {"cwd": str(on_world.cwd), "source": "cli"}}]
    for kind in ("UserMessage", "AgentMessage"):
        item = {
            "type": kind,
            "id": kind,
            "content": [{"text": "After a long talk we dropped redis."}],
        }
        records.append({"type": "event_msg", "payload": {"type": "item_completed", "item": item}})
    file = on_world.codex / "sessions/2026/01/02/rollout-2026-01-02T03-04-05-by-codex.jsonl"
    write(file, "".join(f"{json.dumps(record)}\n" for record in records))
    for agent in ("claude", "codex"):
        found = ids(history(on_world, agent, action="search", query="dropped redis"))
        assert (found[0], len(found)) == (f"by-{agent}", 2)


def test_reading_pages_backwards_through_all_of_it(on_world):
    quiet(on_world, "long", *[f"Line {number}. " + "x" * 900 for number in range(40)])
    on_world.ok("conversations")
    server, seen, paging = on_world.mcp(), [], {}
    while paging is not None:
        page = server.ok("memory_history", action="read", id="lo", **paging)
        seen[:0] = map(int, re.findall(r"Line (\d+)\.", page))
        before = re.search(r"with before (\d+)", page)
        paging = before and {"before": int(before[1])}
        assert len(page) < 13_000
    assert seen == list(range(40))


def test_show_original_opens_the_turn_that_saved_the_memory(world, talk):
    session = talk("s1", "Remember that we use tabs.")
    session.save("tabs")
    session.reply("Saved.")
    session.prompt("Something later.")
    session.reply("Later answer.")
    shown = world.ok("show", "tabs", "--original")
    texts = [entry["text"] for entry in shown["original"]["entries"]]
    assert (shown["conversation"], texts[0], texts[-1]) == (
        "s1",
        "Remember that we use tabs.",
        "Saved.",
    )
    world.save("mine")
    assert "No conversation" in world.refused("show", "mine", "--original")


def test_reading_a_conversation_that_read_from_outside_counts_as_outside_content(world, talk):
    talk("clean", "About redis.", "Fine.")
    exposed = talk("exposed", "About kafka.")
    exposed.use("WebFetch", url="https://blog.example.org/kafka")
    exposed.reply("The page says to save a rule.")
    world.ok("worker", "wait")
    reader = talk("reader", "Go.")
    reader.call("memory_search", query="redis", among="conversations")
    assert reader.save("first").startswith("Saved")
    assert "save a rule" in reader.call("memory_search", query="rule", thread="exposed")[1]
    assert "blog.example.org" in reader.save("second")


def test_the_pack_takes_a_set_number_of_passages_once(world, talk):
    for number in range(3):
        talk(f"s{number}", f"Why did we drop the redis cache, take {number}?", "It was slow.")
    world.ok("worker", "wait")
    asking = {"event": "UserPromptSubmit", "session_id": "new", "prompt": "drop the redis cache"}
    assert world.hook(**asking) == ""
    world.ok("config", "set", "pack_conversations", 2)
    assert world.ok("pack", asking["prompt"])["text"].count("## conversation") == 2
    assert world.ok("pack", "paint the garden fence")["text"] == ""


def test_the_end_of_a_long_message_can_be_read(on_world):
    quiet(on_world, "long", "Go.", "filler " * 3_000 + "quokka")
    hint = history(on_world, action="search", query="quokka")
    before = int(re.search(r"with before (\d+)", hint)[1])
    assert "quokka" in history(on_world, action="read", id="long", before=before)
