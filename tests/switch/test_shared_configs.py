"""One repository of dotfiles on Windows and on Linux."""

import json
import os
import tomllib
from pathlib import Path

import pytest

from fleet_memory.configedit.draft import read_config
from support.isolation import ON_WINDOWS
from support.world import PROGRAM, World, tree, write

POSIX_SCRIPT = (
    "case ~ in /*) [ ! -r ~/.fleet-memory/launcher.sh ] || . ~/.fleet-memory/launcher.sh; esac"
)
OF_LINUX = {"command": "/bin/sh", "args": ["-c", POSIX_SCRIPT, "fleet-memory", "mcp"]}
OF_WINDOWS = {"command": r"C:\Users\Zoë\.fleet-memory\fleet-memory-launcher.exe", "args": ["mcp"]}
HOOKS = {
    "claude": (".claude/settings.json", "SessionStart", 0, "hooks", 0, "command"),
    "codex": (".codex/hooks.json", "SessionStart", 0, "hooks", 0, "command"),
    "gemini": (".gemini/settings.json", "SessionStart", 0, "hooks", 0, "command"),
    "qwen": (".qwen/settings.json", "SessionStart", 0, "hooks", 0, "command"),
    "copilot": (".copilot/hooks/fleet-memory.json", "sessionStart", 0, "command"),
    "cursor": (".cursor/hooks.json", "sessionStart", 0, "command"),
}


def switched_on(world, agent):
    """Return the agent's start hook, and the shell that runs it on Windows."""
    (world.home / f".{agent}").mkdir()
    world.ok("on", "--yes")
    file, *path = HOOKS[agent]
    path[-1] += "Windows" * (ON_WINDOWS and agent == "codex")
    line = read_config(world.home / file, "hooks")
    for step in path:
        line = line[step]
    return line, "cmd" if agent == "qwen" else "powershell"


@pytest.mark.parametrize("agent", HOOKS)
@pytest.mark.processes
def test_a_hook_works_here_and_does_nothing_where_we_are_not_set_up(tmp_path, agent, no_worker):
    with World(tmp_path / "a", "Zoë o'Neil (x)") as world, World(tmp_path / "b") as bare:
        line, shell = switched_on(world, agent)
        assert str(tmp_path) not in line and "fleet-memory-launcher.exe" in line + "".join(
            data.decode() for data in tree(world.home).values() if data
        )
        payload = json.dumps({"fleet_memory_probe": "日本", "cwd": str(world.cwd)})
        assert "日本" in str(json.loads(world.run_hook_line(line, shell, stdin=payload).stdout))
        done = bare.run_hook_line(line, shell, stdin=payload)
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.processes
def test_cursor_gets_json_where_it_waits_for_a_decision(world, tmp_path, no_worker):
    switched_on(world, "cursor")
    line = read_config(world.home / ".cursor/hooks.json", "hooks", "preToolUse")[0]["command"]
    with World(tmp_path / "b") as bare:
        assert [each.run_hook_line(line).stdout.strip() for each in (world, bare)] == ["{}", "{}"]


@pytest.mark.windows
@pytest.mark.processes
def test_git_bash_runs_a_hook_too(world, no_worker):
    under_wine = Path(os.environ.get("FLEET_MEMORY_TESTS_WINE", ""), "m2-bash/Library/usr/bin")
    folders = (under_wine, Path("C:/Program Files/Git/usr/bin"))
    if not (bash := next((each / "bash.exe" for each in folders if each.is_dir()), None)):
        pytest.skip("Git Bash is not installed")
    line, _ = switched_on(world, "claude")
    world.save("ports")
    payload = json.dumps({"session_id": "s", "cwd": str(world.cwd)})
    assert "ports" in world.spawn("-c", line, stdin=payload, command=[bash]).stdout


@pytest.mark.processes
def test_a_server_that_the_other_system_registered_becomes_one_that_both_start(world, no_worker):
    theirs = OF_LINUX if ON_WINDOWS else OF_WINDOWS
    lines = "".join(f"{key} = {json.dumps(value)}\n" for key, value in theirs.items())
    config = write(world.codex / "config.toml", f"model = 'a'\n[mcp_servers.fleetmem]\n{lines}")
    world.ok("on", "--yes")
    shared, entry = (
        config.read_bytes(),
        tomllib.loads(config.read_text())["mcp_servers"]["fleetmem"],
    )
    assert (entry["command"], entry["args"][-1]) == ("fleet-memory", "--shared")
    world.mcp(command=[*PROGRAM, *entry["args"]]).save("ports")
    world.ok("on", "--yes")
    assert config.read_bytes() == shared and world.names() == ["ports"]
    assert "needs fleet-memory on PATH" in world.run("doctor").output
    world.ok("off", "--yes")
    assert tomllib.loads(config.read_text()) == {"model": "a"}
