"""The real Claude Code as an outside agent."""

import json
import sys

from support.real_agents import claude_calls, program
from support.world import PROGRAM

# The sandbox has a network of its own, so the server starts inside it.
WITH_SERVER = """
import subprocess, sys
with subprocess.Popen([sys.argv[1], "serve", "--port", "8787"], stdout=subprocess.PIPE) as server:
    server.stdout.readline()
    subprocess.run(sys.argv[2:])
    server.terminate()
"""


def test_claude_uses_the_tools_over_http_with_a_token(world, agents):
    world.ok("config", "set", "outside_access", "write")
    world.save("ports", "The port is 7431.", "--scope", "user")
    token = world.ok("tokens", "create", "cloud", "--access", "write", "--trusted")["token"]
    server = {"type": "http", "url": "http://127.0.0.1:8787/mcp"}
    server["headers"] = {"Authorization": f"Bearer {token}"}
    script = [
        claude_calls("memory_read", name="ports"),
        claude_calls("memory_save", name="style", description="d", body="Tabs.", scope="user"),
    ]
    requests = agents.claude(
        *("--mcp-config", json.dumps({"mcpServers": {"fleetmem": server}})),
        *("--allowedTools", "mcp__fleetmem"),
        script=script,
        through=[sys.executable, "-c", WITH_SERVER, *PROGRAM, program("claude")],
    )
    assert "The port is 7431." in requests[-1]
    assert world.ok("show", "style")["author"]["agent"] == "outside:cloud"
