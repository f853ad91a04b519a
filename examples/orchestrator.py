"""An orchestrator in miniature: it runs two agents on one project, and they share a memory.

It works in a throwaway home, and its "agent" is a few lines that start the MCP server named in
the launch's arguments, as Claude Code would. Run it with `python examples/orchestrator.py`.
"""

import json
import os
import subprocess
import tempfile
import threading
from pathlib import Path

from fleet_memory import FleetMemory, Launch


def pretend_agent(
    launch: Launch, project: Path, env: dict[str, str], tool: str, **given: str
) -> str:
    """A real one: `subprocess.run([launch.program, *launch.args], env=env | launch.env)`."""
    config = next(arg for arg in launch.args if arg.startswith("--mcp-config="))
    server = json.loads(config.partition("=")[2])["mcpServers"]["fleetmem"]
    params = {"name": tool, "arguments": given}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    done = subprocess.run(
        [server["command"], *server["args"]],
        input=json.dumps(request) + "\n",
        cwd=project,
        env=env | launch.env,
        text=True,
        capture_output=True,
        check=True,
    )
    return str(json.loads(done.stdout)["result"]["content"][0]["text"])


def report_changes(fleet: FleetMemory, stop: threading.Event) -> None:
    for event in fleet.watch(stop):
        print(f"event: {event.author.agent} {event.action} {event.name}\n", end="")


def main(home: Path) -> None:
    project = home / "repos" / "app"
    project.mkdir(parents=True)
    env = {"HOME": str(home), "PATH": os.devnull, "HF_HUB_OFFLINE": "1"}
    fleet = FleetMemory(home / "memory", env)
    print("switch:", fleet.on(standalone=True).phase)
    stop = threading.Event()
    watcher = threading.Thread(target=report_changes, args=(fleet, stop))
    watcher.start()

    planner = fleet.launch("claude", project, standalone=True, identity="planner")
    decision = {"name": "queue", "description": "Jobs go through one queue", "body": "No cron."}
    pretend_agent(planner, project, env, "memory_save", **decision)
    builder = fleet.launch("claude", project, standalone=True, parent=planner.session)
    found = pretend_agent(builder, project, env, "memory_search", query="how are jobs run?")
    for launch in (builder, planner):
        fleet.end_session(launch.session)

    stop.set()
    watcher.join()
    print("the builder recalls:", found)
    fleet.stop_worker()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
