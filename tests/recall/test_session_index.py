"""What a session starts with."""

import itertools
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleet_memory.core.note_text import summary
from fleet_memory.core.text import utf16_length
from fleet_memory.recall.index_layout import Block, parts_of
from support.credentials import fake_token
from support.note_folders import SHAPES, folder_of, missing
from support.world import eventually, kinds, messages, note, write

RULES = [f"- Rule {word}: always mind the {word}" for word in ("tabs", "tests", "tags", "logs")]
INDEX = "\n".join(["# Shop", "## User preferences", *RULES, "## Notes", ""])


def switched_on(world, files):
    world.claude_notes(files)
    return world.ok("on", "--yes")


def lines_in(text):
    return re.findall(r"^- (.+?) \[(?:project|user)", text, re.M)


@pytest.mark.parametrize("shape", SHAPES[:-1])
@pytest.mark.quick_first(1)
def test_a_full_index_comes_whole_in_parts_that_keep_to_the_cap(world, shape):
    files = folder_of(shape)
    world.claude_notes(files)
    (expected,) = world.ok("on", "--dry-run")["session_starts"]
    (start,) = world.ok("on", "--yes")["session_starts"]
    parts = [each["hookSpecificOutput"]["additionalContext"] for each in world.start_replies()]
    assert missing(files["MEMORY.md"].splitlines(), "\n".join(parts)) == []
    assert max(map(utf16_length, parts)) <= 10_000
    assert (start["whole"], start["lost"]) == (expected["whole"], [])
    for tokens in (expected["tokens"], world.ok("sessions", "show", "s1")["tokens"]):
        assert tokens == pytest.approx(start["tokens"], rel=0.03)
    assert list((world.store / "relay").iterdir()) == []


@pytest.mark.processes
@pytest.mark.posix("its launcher cannot do without the script")
def test_the_worker_gives_every_part_to_hooks_that_import_nothing_of_ours(world):
    switched_on(world, files := folder_of(SHAPES[0]))
    world.mcp().request("tools/list")  # an open session keeps the worker
    world.hook()
    script, sessions = world.store / "hook.py", map(str, itertools.count())
    write(script, script.read_text().replace("from fleet_memory.main", "from nowhere"))

    def is_whole():
        replies = world.start_replies(session_id=next(sessions))
        parts = [
            each.get("hookSpecificOutput", {}).get("additionalContext", "") for each in replies
        ]
        return len(parts) > 1 and not missing(files["MEMORY.md"].splitlines(), "\n".join(parts))

    eventually(is_whole)
    script.unlink()
    assert is_whole()


def test_a_small_store_costs_only_what_it_holds(world):
    switched_on(world, {"MEMORY.md": INDEX})
    (reply,) = world.start_replies()
    assert len(reply["hookSpecificOutput"]["additionalContext"]) < len(INDEX) + 200
    assert "systemMessage" not in reply


def test_the_order_is_whole_then_preferences_then_use_and_age(on_world):
    world = on_world
    world.save("correction", None, "--type", "feedback")
    for name in ("pinned", "used", "old", "new"):
        world.save(name)
    world.ok("pin", "pinned")
    world.ok("profile", "--role", "Gardener", "--avoid", "Long answers")
    world.mcp().ok("memory_read", name="used")
    text = world.start_text()
    assert re.findall(r"^## (\w+)", text, re.M) == ["profile", "pinned"]
    assert "The body of pinned." in text and text.count("Long answers") == 1
    assert lines_in(text) == ["correction", "used", "new", "old"]
    assert text.index("## pinned") < text.index("- correction")


def test_what_does_not_fit_is_named_and_only_then_counted(on_world):
    for number in range(120):
        write(on_world.root / f"notes/note{number}.md", f"Fact {number} {'and more ' * 15}")
    on_world.ok("import", "markdown", on_world.root / "notes")
    everything = {f"note{number}" for number in range(120)}
    on_world.ok("config", "set", "index_characters", 8_000)
    text = on_world.start_text()
    assert set(re.findall(r"note\d+", text)) == everything
    assert "left out" not in text and 20 < len(lines_in(text)) < 60
    on_world.ok("config", "set", "index_characters", 1_000)
    text = on_world.start_text(session_id="s2")
    shown = set(re.findall(r"note\d+", text))
    assert f"({120 - len(shown)} more left out" in text and len(shown) > len(lines_in(text)) > 0


def test_a_pinned_memory_larger_than_the_budget_is_cut_and_starves_nothing(on_world):
    on_world.save("huge", "\n".join(f"Line {number} of many." for number in range(5_000)))
    on_world.ok("pin", "huge")
    on_world.save("small")
    text = on_world.start_text()
    assert "Line 1000 of many." in text and "memory_read has the rest" in text
    assert lines_in(text) == ["small"] and len(text) < 27_000


def test_the_pack_leaves_out_what_was_given_whole_and_fills_its_place(world):
    sections = "".join(f"## Part {n}\nZeppelin hangar {n} has a broken winch\n" for n in range(4))
    switched_on(world, {"MEMORY.md": sections})
    world.save("winch", "The zeppelin hangar winch is broken", description="Zeppelin winch")
    for number in range(12):
        world.save(f"filler{number}", f"Unrelated matter {number}.")
    asked = {"event": "UserPromptSubmit", "prompt": "is the zeppelin hangar winch broken?"}
    assert "## Part" in world.hook(session_id="never started", **asked)
    world.start_text()
    assert re.findall(r"^## (\w+)", world.hook(**asked), re.M) == ["winch"]


def test_a_resumed_session_keeps_its_text_and_a_compacted_one_gets_it_again(world):
    files = folder_of("sections")
    switched_on(world, files)
    first = world.start_text(source="startup")
    assert world.start_replies(source="resume") == []
    assert world.start_text(source="compact") == first


def test_a_subagent_gets_a_smaller_cut_of_the_same_order(world):
    assert switched_on(world, folder_of("sections"))["session_starts"][0]["cut_for_subagents"]
    text = world.start_text("SubagentStart", agent_type="Explore", agent_id="a1")
    assert re.findall(r"^## Topic (\d+)", text, re.M)[:5] == list("01234")
    assert 7_000 < len(text) < 9_800 and "Topic 19" in text


def test_what_no_longer_fits_is_listed_with_a_remedy_that_works(world):
    files = folder_of("sections")
    world.ok("config", "set", "rule_characters", "0")  # or the index would take their hooks
    switched_on(world, files)
    world.save("manifesto", "A long creed.\n" * 1_200, "--scope", "user")
    world.ok("pin", "manifesto")
    status = world.ok("status")
    assert kinds(status) == ["no_longer_fits"]
    assert "Topic 19" in status["session_starts"][0]["lost"]
    assert "shop: about " in world.run("status").output
    world.ok(*re.search(r"`fleet-memory (config set .*?)`", messages(status))[1].split())
    assert "`fleet-memory on`" in world.start_replies()[0]["systemMessage"]
    assert kinds(world.ok("on", "--yes")) == []
    assert missing(files["MEMORY.md"].splitlines(), world.start_text(session_id="s2")) == []


def test_an_unpinned_section_stays_unpinned_and_is_described_by_all_its_facts(world):
    switched_on(world, {"MEMORY.md": INDEX})
    world.ok("unpin", "User preferences")
    world.ok("off", "--yes")
    assert "no_longer_fits" not in kinds(world.ok("on", "--yes"))
    assert "]: Covers: Rule tabs; Rule tests; Rule tags; Rule logs\n" in world.start_text()


def test_a_hint_goes_with_the_text_that_it_was_about(world):
    pointers = "".join(f"- [{n}]({n}.md) — {n} listens on port 7431\n" for n in ("aa", "bb", "cc"))
    body = "Its port is 7431. Restart it wiht care."
    notes = {f"{name}.md": note(name, body=body) for name in ("aa", "bb", "cc")}
    switched_on(world, {"MEMORY.md": pointers} | notes)
    world.rewrite("aa", body.replace("7431", "9000"))
    world.rewrite("bb", body.replace("care.", "care!"))
    world.ok("forget", "cc", "--purge")
    assert kinds(world.ok("off", "--yes")) == ["stale_index"]
    world.ok("on", "--yes")
    assert re.findall(r"(\w+) listens", world.start_text()) == ["bb"]
    assert b"cc listens" not in world.stored_bytes()


def test_a_hint_outlives_its_note_unless_that_was_forgotten(world):
    index = "- [Owner](owner.md) — wants blunt answers\n- [Old](old.md) — a dropped rule\n"
    switched_on(world, {"MEMORY.md": index, "old.md": note("old")})
    world.ok("forget", "old")
    (world.claude_notes() / "old.md").unlink()
    world.ok("on", "--yes")
    assert world.names() == ["Owner"] and "wants blunt answers" in world.start_text()
    world.ok("forget", "Owner")
    assert kinds(world.ok("off", "--yes")) == []
    assert "blunt" not in (world.claude_notes() / "MEMORY.md").read_text()


def test_a_credential_in_a_hint_or_heading_is_not_kept(world):
    token = fake_token()
    index = f"## Key {token}\n- [A](a.md) — use {token}\n"
    switched_on(world, {"MEMORY.md": index, "a.md": note("a")})
    assert lines_in(world.start_text()) == ["a"]
    assert token.encode() not in world.stored_bytes()


@pytest.mark.parametrize("heading", ["Status: phase two", "永远不要在周五发布新版本"])
def test_a_heading_that_says_something_by_itself_is_a_fact(world, heading):
    switched_on(world, {"MEMORY.md": f"# Shop\n## {heading}\n## Empty\n## Build\n- make\n"})
    assert world.names() == sorted([heading, "Build"])


@pytest.mark.processes
@pytest.mark.slow
def test_our_hooks_among_the_users_own_are_renewed_and_removed(world):
    switched_on(world, folder_of("sections"))
    file, mine = world.claude / "settings.json", {"type": "command", "command": "true"}
    config = json.loads(file.read_text())
    (group,) = config["hooks"]["SessionStart"]
    group["hooks"] = [group["hooks"][0] | {"timeout": 9}, mine]
    write(file, json.dumps(config))
    world.ok("on", "--yes")
    assert json.loads(file.read_text())["hooks"]["SessionStart"][0]["hooks"][1] == mine
    assert "fact19x8" in world.start_text()
    world.ok("off", "--yes")
    assert json.loads(file.read_text()) == {"hooks": {"SessionStart": [{"hooks": [mine]}]}}


def test_the_index_tool_gives_a_session_without_hooks_what_is_pinned(world):
    switched_on(world, {"MEMORY.md": INDEX})
    assert RULES[-1] in world.mcp("codex").ok("memory_index")


def test_a_summary_of_very_many_facts_spans_them_all():
    text = summary("\n".join(f"- **Topic {number}**: some words" for number in range(100)))
    assert "Topic 0;" in text and text.endswith("Topic 90") and len(text) <= 200


@settings(max_examples=60)
@given(st.lists(st.lists(st.tuples(st.sampled_from(["a ", "界", "🦀"]), st.integers(1, 900)))))
def test_parts_keep_to_their_cap_and_lose_nothing(shapes):
    texts = ["".join(f"{piece * count}\n" for piece, count in lines) for lines in shapes]
    parts = parts_of([Block("#\n", text) for text in texts], True, 800, utf16_length)
    assert all(utf16_length(part) <= 800 for part in parts)
    said = "".join(part.split("\n", 2)[2].removesuffix("</fleet-memory>") for part in parts)
    assert said.replace("#\n", "") == "".join(texts)


def test_facts_under_a_pointer_keep_their_pointer(world):
    index = "- [Deploy](a.md) — steps\n  - not on Friday\n- [DB](b.md) — keys\n  - not on Monday"
    switched_on(world, {"MEMORY.md": index, "a.md": note("a"), "b.md": note("b")})
    assert index in world.start_text()


def test_a_credential_costs_a_section_only_its_value(world):
    token = fake_token()
    result = switched_on(world, {"MEMORY.md": f"## Setup\n- Port 7431\n- {token}\n- Use UTC\n"})
    assert "is masked" in messages(result)
    assert "- Port 7431\n- ****\n- Use UTC\n" in world.start_text()
    assert token.encode() not in world.stored_bytes()


def test_facts_that_leave_the_index_are_no_longer_given_whole_until_they_return(world):
    def whole_after(index):
        world.ok("off", "--yes")
        switched_on(world, {"MEMORY.md": index})
        return [memory["body"] for memory in world.ok("list") if memory["pinned"]]

    assert whole_after("## Build\nRun make\n") == ["Run make"]
    assert whole_after("## Building\nRun ninja\n") == ["Run ninja"]
    assert whole_after("## Build\nRun make\n") == ["Run make"]
    assert whole_after("") == ["Run make"]
