"""A client with no adapter and no hooks."""

import json
from unittest import mock

import pytest

from fleet_memory.platform.programs import with_essentials

KEYS = {
    "Claude Desktop": "mcpServers",
    "vscode": "servers",
    "zed": "context_servers",
    "windsurf": "mcpServers",
    "cline": "mcpServers",
}


def started(world, client):
    """The server as such a client starts it: in `/`, with only the variables of its entry."""
    config = json.loads(world.spawn("mcp", "--print-config", client).stdout)
    entry = config[KEYS[client]]["fleetmem"]
    with mock.patch.object(world, "env", with_essentials(entry["env"])):
        return world.mcp(cwd="/", command=[entry["command"], *entry["args"]])


def tell_roots(server, asked, *folders):
    roots = [{"uri": each.as_uri()} for each in folders]
    answer = {"id": asked["id"], "result": {"roots": roots}}
    server.process.stdin.write(json.dumps(answer).encode() + b"\n")


@pytest.mark.parametrize("client", KEYS)
@pytest.mark.quick_first(1)
def test_what_is_printed_starts_a_server_that_leads_to_the_index(on_world, client):
    on_world.save("ports", description="Port 7431")
    server = started(on_world, client)
    greeting = server.request("initialize", capabilities={"roots": {}})["result"]
    assert "Call memory_index" in greeting["instructions"]
    if client in ("vscode", "windsurf"):  # the others' entries name the project
        asked = server.exchange(b'{"method": "notifications/initialized"}')
        tell_roots(server, asked, on_world.cwd)
    assert "Port 7431" in server.save("first")
    assert "Port 7431" not in server.save("second")
    assert on_world.ok("show", "first")["author"]["agent"] == client.lower().replace(" ", "-")


def test_the_project_follows_the_roots_and_is_never_guessed(on_world):
    other, server = on_world.repo("other"), started(on_world, "vscode")
    server.request("initialize", capabilities={"roots": {"listChanged": True}})
    tell_roots(server, server.exchange(b'{"method": "notifications/initialized"}'))
    assert "project is unknown" in server.refused(
        "memory_save", name="a", description="d", body="b"
    )
    tell_roots(server, server.exchange(b'{"method": "notifications/roots/list_changed"}'), other)
    server.save("a")
    assert (on_world.names(), on_world.names(cwd=other)) == ([], ["a"])
    tell_roots(server, server.exchange(b'{"method": "notifications/roots/list_changed"}'))
    assert "has no project" in server.ok("memory_index")


def test_for_a_client_without_roots_the_config_names_the_project(on_world):
    def printed(client, *args, cwd=None):
        result = on_world.run("mcp", "--print-config", client, *args, cwd=cwd)
        return json.loads(result.stdout)[KEYS[client]]["fleetmem"]["args"][-2:], result.stderr

    (on_world.cwd / "src").mkdir()
    for client in ("zed", "cline"):
        args, said = printed(client, cwd=on_world.cwd / "src")
        assert args == ["--project", str(on_world.cwd)] and f"project at {on_world.cwd}" in said
    assert str(on_world.cwd / ".zed/settings.json") in printed("zed")[1]
    assert printed("vscode", "--project", "src")[0] == ["--project", str(on_world.cwd / "src")]
    args, said = printed("zed", cwd=on_world.home)
    assert "--project" not in args and "names no project" in said
    assert "not a folder" in on_world.refused("mcp", "--print-config", "zed", "--project", "absent")


@pytest.mark.parametrize("named", [(), ("--project", "/moved/away")])
def test_an_answer_says_when_there_is_no_project(on_world, named):
    on_world.save("ports", description="Port 7431")
    server = on_world.mcp("zed", cwd="/", options=["--client", *named])
    answers = [
        server.ok("memory_index"),
        server.ok("memory_search", query="ports"),
        server.refused("memory_read", name="ports"),
        server.refused("memory_save", name="a", description="d", body="b"),
    ]
    for answer in answers:
        assert "--print-config zed --project" in answer and "Nothing is saved" not in answer
    assert "no project" not in on_world.mcp("zed", options=["--client"]).ok("memory_index")


def test_an_unknown_client_is_told_the_known_ones(world):
    assert "windsurf" in world.refused("mcp", "--print-config", "emacs")
