"""The real Claude Code on a fresh runner, with a team server."""

import sys

from support.real_agents import UNASKED, RealAgents, calls, runs
from support.team_server import TeamServer
from support.world import PROGRAM, World

SHOP = "https://example.invalid/acme/shop.git"
# The sandbox has a network of its own, so a second server process starts inside it.
WITH_SERVER = """
import subprocess, sys
program, database, *agent = sys.argv[1:]
server = [program, "team-server", "run", "--database", database]
with subprocess.Popen(server, stdout=subprocess.PIPE) as running:
    running.stdout.readline()
    done = subprocess.run([program, "attach", "claude", "--", *agent])
    running.terminate()
sys.exit(done.returncode)
"""


def test_it_starts_with_the_projects_memory_and_its_held_save_reaches_the_owner(
    world, tmp_path_factory, request
):
    server = TeamServer(world, world.root / "server.db")
    request.addfinalizer(server.kill)
    world.git(world.cwd, "remote", "add", "origin", SHOP)
    world.save("ports", description="The web port is 7431")
    world.ok("sync", "--remote", server.url, "--key", server.account("dev1"))
    env = {
        "FLEET_MEMORY_REMOTE": "http://127.0.0.1:8788",
        "FLEET_MEMORY_KEY": server.key("dev1", project=SHOP),
    }
    with World(tmp_path_factory.mktemp("runner")) as runner:
        runner.git(runner.cwd, "remote", "add", "origin", SHOP)
        script = [
            runs("claude", "curl -s @MODEL_URL@/page"),
            calls("claude", "memory_save", name="learnt", description="d", body="From a page."),
        ]
        through = [sys.executable, "-c", WITH_SERVER, *PROGRAM, server.database]
        first, _, last = RealAgents(runner).claude(
            *UNASKED["claude"], script=script, env=env, through=through
        )
    assert "The web port is 7431" in first and "NOT saved yet" in last
    assert str(runner.claude_notes()) not in first
    world.ok("sync")
    assert world.names() == ["ports"]
    world.ok("review", "approve", "learnt", "--yes")
    assert world.ok("show", "learnt")["author"]["agent"] == "claude"
