"""One real server takes every line, answers in JSON-RPC, and never fails by a bug."""

import json
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from fleet_memory.mcp.definitions import TOOLS
from support.fuzzing import damaged, fuzzed, json_values, mutated

pytestmark = [pytest.mark.slow, pytest.mark.fuzz, pytest.mark.processes]

junk = json_values("ports", "user", "thread", "team", "all", "read", "search", "7d", "2026-01-31")
_PING = b'{"jsonrpc":"2.0","id":"after","method":"ping"}'
_A_BUG = re.compile(r"^\w+(Error|Exception): ")


def fitting(schema):
    if "enum" in schema:
        return st.sampled_from(schema["enum"])
    if schema["type"] == "array":
        return st.lists(fitting(schema["items"]), max_size=2)
    if schema["type"] == "object":
        optional = {key: fitting(inner) for key, inner in schema["properties"].items()}
        required = {key: optional.pop(key) for key in schema.get("required", ())}
        return st.fixed_dictionaries(required, optional=optional)
    texts = [
        "ports",
        "ports",
        "a",
        "",
        " ",
        "*",
        "?",
        "\0",
        "\ud83d",
        '"',
        "界",
        "7d",
        "9999-12-31",
    ]
    numbers = st.sampled_from([1, 0, -1, 2**31 - 1, 2**53 - 1])
    kinds = {"string": st.sampled_from(texts), "integer": numbers, "boolean": st.booleans()}
    return kinds[schema["type"]]


calls = st.one_of(
    st.fixed_dictionaries(
        {"name": st.just(tool["name"]), "arguments": fitting(tool["inputSchema"])},
        optional={"_meta": st.dictionaries(st.just("claudecode/toolUseId"), junk)},
    )
    for tool in TOOLS
)
methods = st.sampled_from(["tools/call"] * 6 + ["initialize", "tools/list", "notifications/x"])
requests = st.fixed_dictionaries({"id": st.just(1), "method": methods, "params": calls})
messages = requests | requests.flatmap(lambda request: damaged(request, junk))
texts = (messages | st.lists(messages | junk, max_size=2)).map(json.dumps)
lines = (texts | mutated(texts, [*'{}[]",:'])).map(str.encode) | st.binary(max_size=20)


def refuse_constant(word):
    raise AssertionError(f"{word} is not JSON")


def test_any_line(on_world):
    on_world.ok("config", "set", "writes_per_turn", 0)
    on_world.save("ports", "- a")
    on_world.ok("documents", "add", "--text", "About ports.")
    process = on_world.mcp().process

    @fuzzed()
    @given(lines)
    @example(b'{"id": false, "method": "ping"}')
    def check(line):
        process.stdin.write(line + b"\n" + _PING + b"\n")
        process.stdin.flush()
        answers = []
        while b'"id":"after"' not in (answer := process.stdout.readline()):
            assert answer, "the server has ended"
            answers.append(json.loads(answer.decode(), parse_constant=refuse_constant))
        assert [] not in answers
        for reply in (r for each in answers for r in (each if isinstance(each, list) else [each])):
            assert reply["jsonrpc"] == "2.0" and ("result" in reply) != ("error" in reply)
            assert not isinstance(reply["id"], bool)
            for part in reply.get("result", {}).get("content", ()):
                assert not _A_BUG.match(part["text"])

    check()
