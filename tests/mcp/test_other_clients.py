"""A client with no adapter and no hooks."""

import json

import pytest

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
    env = [f"{name}={value}" for name, value in entry["env"].items()]
    command = ["env", "-i", *env, entry["command"], *entry["args"]]
    return world.mcp(cwd="/", command=command)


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
    tell_roots(server, server.exchange(b'{"method": "notifications/initialized"}'), on_world.cwd)
    assert "Port 7431" in server.save("first")
    assert "Port 7431" not in server.save("second")
    assert on_world.ok("show", "first")["author"]["agent"] == client.lower().replace(" ", "-")


def test_the_project_follows_the_roots_and_is_never_guessed(on_world):
    other, server = on_world.repo("other"), started(on_world, "zed")
    server.request("initialize", capabilities={"roots": {"listChanged": True}})
    tell_roots(server, server.exchange(b'{"method": "notifications/initialized"}'))
    assert "project is unknown" in server.refused(
        "memory_save", name="a", description="d", body="b"
    )
    tell_roots(server, server.exchange(b'{"method": "notifications/roots/list_changed"}'), other)
    server.save("a")
    assert (on_world.names(), on_world.names(cwd=other)) == ([], ["a"])


def test_an_unknown_client_is_told_the_known_ones(world):
    assert "windsurf" in world.refused("mcp", "--print-config", "emacs")
