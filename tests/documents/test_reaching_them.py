import os

import pytest

from fleet_memory.core import clock
from support.terminal import Terminal
from support.transcripts import ClaudeSession
from support.world import write


@pytest.fixture
def handbook(on_world):
    write(on_world.home / "handbook/money/refunds.md", "Refunds take five working days.")
    old = write(on_world.home / "handbook/old/returns.md", "Returns and refunds needed a form.")
    os.utime(old, (clock.now() - 90 * clock.DAY,) * 2)
    on_world.ok("documents", "add", on_world.home / "handbook")
    return on_world


def test_memory_search_reaches_documents_on_request_with_filters(handbook):
    world, server = handbook, handbook.mcp()
    world.save("refund rule", "Refunds need a manager.")
    world.ok(
        "documents", "add", "--text", "Refunds abroad.", "--name", "far", cwd=world.repo("blog")
    )

    def reached(**how):
        text = server.ok("memory_search", query="refunds", **how)
        return {word for word in ("manager", "five", "form", "abroad") if word in text}

    assert reached() == {"manager"}
    assert reached(among="all") == {"manager", "five", "form"}
    assert reached(among="documents") == reached(source="handbook") == {"five", "form"}
    assert reached(folder="money") == reached(among="documents", since="30d") == {"five"}
    assert reached(repository="blog") == {"abroad"}
    assert "handbook" in server.refused("memory_search", query="x", among="documents", source="no")
    world.ok("config", "set", "deny", "read:project")
    assert reached(among="all") == set()


def test_a_fetched_document_is_outside_content_and_a_local_one_is_not(handbook, site):
    world = handbook
    world.ok("documents", "add", site.page("/", "<p>Shipping is free for members.</p>"))
    searching, packed = ClaudeSession(world, "s1"), ClaudeSession(world, "s2")
    searching.call("memory_search", query="refunds", among="documents")
    assert searching.save("local").startswith("Saved")
    searching.call("memory_search", query="shipping", among="documents")
    assert "NOT saved" in searching.save("fetched")
    world.ok("config", "set", "pack_documents", 1)
    asking = {"event": "UserPromptSubmit", "session_id": "s2", "prompt": "is shipping free"}
    assert "free for members" in world.hook(**asking) and world.hook(**asking) == ""
    assert "NOT saved" in packed.save("packed")
    world.ok("config", "set", "trusted_hosts", "127.0.0.1")
    assert packed.save("trusted").startswith("Saved")


@pytest.fixture
def stocked(handbook):
    handbook.save("refund rule", "Refunds need a manager.")
    ClaudeSession(handbook, source=None, first_prompt="Who pays refunds?").reply("The shop does.")
    return handbook


def test_without_a_model_ask_gives_the_best_passages_and_says_so(stocked):
    result = stocked.ok("ask", "how do refunds work")
    assert result["answer"] is None and "No model" in result["note"]
    assert {each["kind"] for each in result["passages"]} == {"memory", "document", "conversation"}
    assert "Nothing was found" in stocked.ok("ask", "zeppelins")["note"]


def test_ask_cites_what_it_used_and_drops_what_was_not_retrieved(stocked, chat_server):
    stocked.save("private refunds", "Refunds go to my own account.")
    stocked.ok("limit", "private refunds", "lcpp")
    stocked.ok("config", "set", "remember_conversations", "false")
    stocked.ok("config", "set", "model", chat_server.url)
    numbers = {each["name"]: each["number"] for each in stocked.ok("ask", "refunds")["passages"]}
    rule, days, private = (
        numbers[n] for n in ("refund rule", "money/refunds.md", "private refunds")
    )
    chat_server.answer = {
        "answer": f"A manager[{rule}], five days [{days}; 99] [{private}][^77][50-60], `x [7]`."
    }
    result = stocked.ok("ask", "refunds")
    assert result["answer"] == f"A manager[{rule}], five days [{days}], `x [7]`."
    assert [each["name"] for each in result["citations"]] == ["refund rule", "money/refunds.md"]
    assert "my own account" not in str(chat_server.requests)
    for chat_server.answer in ({"answer": "Made up [99]."}, 500):
        result = stocked.ok("ask", "refunds")
        assert result["answer"] is None and "best passages" in result["note"]


def test_the_profile_is_an_ordinary_pinned_user_memory(on_world):
    world = on_world
    assert world.ok("profile")["memory"] is None
    assert (
        Terminal(world, "profile").type("\nBackend developer\nShort answers\n\n\nTabs\n").finish()
        == 0
    )
    world.ok("patch", "profile", "--add-fact", "Works nights")
    world.ok("profile", "--goals", "Ship\nsoon", "--avoid", "")
    memory = world.ok("show", "profile")
    assert (memory["scope"], memory["pinned"], memory["type"]) == ("user", True, "user")
    assert memory["body"].split("\n") == [
        *("- Role: Backend developer", "- How to communicate: Short answers"),
        *("- Goals: Ship soon", "- Works nights"),
    ]
    assert "Short answers" in world.hook()
