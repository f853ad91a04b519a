import asyncio
import json
import signal
import sys

import pytest

from mcp import Client, StdioServerParameters
from support.credentials import fake_token
from support.world import PROGRAM

CALLS = {
    "memory_save": {"name": "n", "description": "About walruses", "body": "Tusks."},
    "memory_patch": {"name": "n", "edits": [{"old": "Tusks", "new": "Whiskers"}]},
    "memory_index": {},
    "memory_history": {"action": "list"},
    "memory_search": {"query": "tusk or whisker", "limit": 3, "type": "project"},
    "memory_read": {"name": "n"},
    "memory_feedback": {"name": "n", "verdict": "confirmed"},
    "memory_forget": {"name": "n"},
}


def test_the_official_client_lists_and_calls_every_tool(on_world):
    server = StdioServerParameters(
        command=PROGRAM[0], args=["mcp"], env=on_world.env, cwd=on_world.cwd
    )

    async def session():
        async with Client(server) as client:
            listed = [tool.name for tool in (await client.list_tools()).tools]
            return listed, {name: await client.call_tool(name, CALLS[name]) for name in CALLS}

    listed, results = asyncio.run(session())
    assert sorted(listed) == sorted(CALLS)
    assert not [name for name, result in results.items() if result.is_error]
    assert "About walruses" in results["memory_index"].content[0].text
    assert "About walruses" in results["memory_search"].content[0].text
    assert "Whiskers." in results["memory_read"].content[0].text
    assert on_world.names("--trash") == ["n"]


def test_every_call_is_refused_while_off_in_a_running_session_too(world):
    server = world.mcp()
    assert "switched off" in server.refused("memory_index")
    assert not world.store.exists()
    world.ok("on", "--yes")
    server.save("kept")
    world.ok("off", "--yes")
    for tool, arguments in CALLS.items():
        assert "`fleet-memory on`" in server.refused(tool, **arguments)
    assert world.names() == ["kept"]


def test_one_agent_can_be_off_while_another_is_on(on_world):
    assert on_world.ok("off", "--agent", "codex", "--yes")["phase"] == "on"
    on_world.mcp("codex").refused("memory_index")
    on_world.mcp("claude").ok("memory_index")
    assert on_world.ok("off", "--agent", "claude", "--yes")["phase"] == "off"


def test_a_session_may_replace_only_what_it_wrote_itself(on_world):
    mine, other = on_world.mcp(), on_world.mcp()
    mine.save("n", "one")
    assert "revision 2" in mine.save("n", "two")
    assert "two" in other.refused("memory_save", name="n", description="d", body="three")
    other.save("n", "three", revision=2)
    assert "three" in mine.refused("memory_save", name="n", description="d", body="four")


def test_thread_scope_follows_the_conversation_in_the_calls_meta(on_world):
    server = on_world.mcp("codex")
    server.ok(
        "memory_save", {"sessionId": "a"}, name="n", description="Mine", body="", scope="thread"
    )
    assert "Mine" in server.ok("memory_index", {"sessionId": "a"})
    assert "Mine" not in server.ok("memory_index", {"sessionId": "b"})
    assert "Mine" in on_world.hook("codex", session_id="a")


def test_an_agent_cannot_reach_another_project_by_id(on_world):
    elsewhere = on_world.save("n", cwd=on_world.repo("other"))
    on_world.mcp().refused("memory_read", name=elsewhere["id"])
    on_world.mcp().refused("memory_forget", name=elsewhere["id"])


def test_a_patch_lands_whole_or_not_at_all(on_world):
    server = on_world.mcp()
    server.save("n", "one two two")
    edits = [{"old": "one", "new": "1"}, {"old": "two", "new": "2"}]
    assert "occurs 2 times" in server.refused("memory_patch", name="n", edits=edits)
    assert "credential" in server.refused("memory_patch", name="n", edits=[{"new": fake_token()}])
    server.ok("memory_patch", name="n", edits=[edits[0], {"new": "end"}, {"old": "it", "new": "n"}])
    shown = on_world.ok("show", "n")
    assert (shown["body"], shown["description"]) == ("1 two two\nend", "About n")


def test_links_hold_ids(on_world):
    target = on_world.save("target")
    on_world.mcp().save("n", links=[{"relation": "needs", "target": "Target"}])
    assert on_world.ok("show", "n")["links"] == [{"relation": "needs", "target": target["id"]}]


def test_a_long_body_is_read_in_pages(on_world):
    server = on_world.mcp()
    server.save("n", "word " * 7000 + "THE END")
    assert "read on with offset 30000" in server.ok("memory_read", name="n")
    assert server.ok("memory_read", name="n", offset=30000).endswith("THE END")


def test_bad_messages_get_an_error_and_the_server_carries_on(on_world):
    server = on_world.mcp()
    for line, code in {
        b"{not json": -32700,
        b'"\xff\xfe\xfd"': -32700,
        b"[" * 100_000: -32700,
        b"42": -32600,
        b"[]": -32600,
        b'{"id": 1, "method": 5}': -32600,
        b'{"id": {}, "method": "ping"}': -32600,
        b'{"id": 1, "method": "prompts/list"}': -32601,
        b'{"id": 1, "method": "tools/call", "params": []}': -32602,
        b'{"id": 1, "method": "tools/call", "params": {"name": ["x"]}}': -32602,
    }.items():
        assert server.exchange(line)["error"]["code"] == code
    for tool, arguments, named in [
        ("memory_read", {"name": [5]}, "`name` must be of type string"),
        ("memory_read", {}, "`name` is missing"),
        ("memory_read", {"name": "\ud800"}, "No memory"),
        ("memory_search", {"query": "x", "limit": True}, "`limit` must be of type integer"),
        ("memory_search", {"query": "x", "limit": 10**30}, "out of range"),
        ("memory_search", {"query": "x", "limit": -1}, "at least 1"),
        ("memory_patch", {"name": "n", "edits": ["x"]}, "`edits[0]` must be of type object"),
        ("memory_forget", {"name": "n", "purge": True}, "Unknown key 'purge'"),
        ("memory_save", CALLS["memory_save"] | {"scope": "all"}, "must be one of"),
        ("memory_save", CALLS["memory_save"] | {"body": "\ud800"}, "not text"),
    ]:
        assert named in server.refused(tool, **arguments)
    assert "Saved" in server.save("n", revision=None)


@pytest.mark.parametrize("id_first", [True, False])
@pytest.mark.processes
def test_an_oversized_request_is_refused_by_its_id(on_world, id_first):
    server = on_world.mcp()
    call = {"method": "tools/call", "params": {"id": 1, "arguments": {"body": "x" * 5_000_000}}}
    reply = server.exchange(
        json.dumps({"id": 77} | call if id_first else call | {"id": 77}).encode()
    )
    assert (reply["id"], "2 MiB" in reply["error"]["message"]) == (77, True)
    assert server.request("ping")["result"] == {}


@pytest.mark.parametrize("ending", [None, signal.SIGINT, signal.SIGTERM])
@pytest.mark.processes
@pytest.mark.quick_first(1)
def test_the_server_ends_with_its_input_or_a_signal(on_world, ending):
    server = on_world.mcp()
    server.save("n")
    if ending:
        server.process.send_signal(ending)
    else:
        server.process.stdin.close()
    assert server.process.wait(10) == (-signal.SIGTERM if ending == signal.SIGTERM else 0)


@pytest.mark.parametrize("args", [("mcp",), ("hook", "claude", "SessionStart")])
def test_hot_paths_import_the_standard_library_alone(on_world, args):
    on_world.save("n")
    requests = [
        {"id": 1, "method": "tools/list"},
        {
            "id": 2,
            "method": "tools/call",
            "params": {"name": "memory_read", "arguments": {"name": "n"}},
        },
    ]
    stdin = "\n".join(map(json.dumps, requests))

    def imported(*arguments):
        done = on_world.spawn(*arguments, command=[sys.executable, "-X", "importtime"], stdin=stdin)
        lines = done.stderr.splitlines()[1:]
        return done.stdout, {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}

    output, modules = imported("-m", "fleet_memory", *args)
    assert "About it" in output
    assert "hashlib" not in modules  # OpenSSL adds a fifth to a server's memory
    others = modules - imported("-c", "import copy")[1] - sys.stdlib_module_names
    assert others - {"psutil" if sys.platform == "win32" else ""} == {"fleet_memory"}


def test_a_save_with_no_scope_does_not_overwrite_a_user_memory(on_world):
    server = on_world.mcp()
    server.save("n", "for all", scope="user")
    assert "is a user memory" in server.refused("memory_save", name="n", description="d", body="x")
    assert "(project, revision 1)" in server.save("n", "for here", scope="project")


def test_a_refusal_that_is_cut_says_so(on_world):
    on_world.save("n", "word " * 10_000)
    assert "Cut here" in on_world.mcp().refused("memory_save", name="n", description="d", body="x")
