"""The commands that we register, after each agent's own expansion, in awkward homes."""

import errno
import json
import re
import subprocess
from dataclasses import replace
from unittest import mock

import pytest

from fleet_memory.adapters import wiring
from fleet_memory.configedit.draft import read_config
from fleet_memory.core import shell_text
from fleet_memory.platform.launcher import Launcher
from fleet_memory.store.switch_state import UNSAFE_COMMANDS
from support.world import World, messages, write

pytestmark = pytest.mark.posix("these are the commands for sh, and earlier releases had no others")
HOMES = ["o'neil", 'a "b" $f ${f} `f` *', "é\\ $GEMINI_CWD; {f}"]
SETTINGS = {"gemini": ".gemini/settings.json", "qwen": ".qwen/settings.json"}


def expanded(text, env):
    """As Gemini CLI fills in its settings, which is the most that any agent does."""
    return re.sub(
        r"\$(?:(\w+)|{([^}]+?)(?::-[^}]*)?})", lambda m: env.get(m[1] or m[2], m[0]), text
    )


def run(command, env, cwd):
    done = subprocess.run(command, env=env, cwd=cwd, capture_output=True, text=True, input="")
    assert done.stderr == ""
    return done.stdout


@pytest.mark.parametrize("store", [".fleet-memory", *HOMES, "../outside $f"])
@pytest.mark.parametrize("home", HOMES)
def test_no_variable_or_path_changes_what_they_run(tmp_path, home, store):
    user_home = tmp_path / home
    root = (user_home / store).resolve()
    write(root / "launcher.sh", "printf '%s\\n' \"$@\"")
    planted = write(tmp_path / "selected.sh", "echo planted")
    env = {"HOME": str(user_home), "f": str(planted), "GEMINI_CWD": "/", "PATH": "/usr/bin:/bin"}
    for portable in (user_home, None):
        made = wiring.wiring_for("gemini", wiring.Home(root), portable)
        made = replace(made, windows_shell="cmd")
        tail = [] if portable else ["--standalone"]
        tail += [] if portable and store == ".fleet-memory" else ["--home", str(root)]
        for shell in ("sh", "bash"):
            hook = [shell, "-c", expanded(made.hook_command("Stop"), env)]
            assert run(hook, env, tmp_path).splitlines() == ["hook", "gemini", "Stop", *tail]
        server = [expanded(word, env) for word in (made.server_command, *made.server_args)]
        assert run(server, env, tmp_path).splitlines() == ["mcp", "--agent", "gemini", *tail]


def test_without_a_home_no_file_of_the_repository_is_run(tmp_path):
    write(tmp_path / "~/.fleet-memory/launcher.sh", "echo planted")
    made = wiring.wiring_for("claude", wiring.Home(tmp_path / "me/.fleet-memory"), tmp_path / "me")
    for env in ({}, {"HOME": ""}):
        assert run(["/bin/sh", "-c", made.hook_command("Stop")], env, tmp_path) == ""


def switch_on_as_released(world, monkeypatch, agent):
    script = 'f="$HOME"/.fleet-memory/launcher.sh; [ ! -r "$f" ] || . "$f"'
    with monkeypatch.context() as patch:
        patch.setattr(Launcher, "for_posix", ("/bin/sh", "-c", script, "fleet-memory"))
        patch.setattr(Launcher, "hook_line", lambda own, args, *_: own.sh_line(args))
        patch.setattr(shell_text, "quote", shell_text.shlex.quote)
        before = world.install(agent).read_bytes()
        world.install_codex()
        world.ok("on", "--yes")
    world.open_store().db.put(UNSAFE_COMMANDS, None)
    return before


@pytest.mark.parametrize("first", ["command", "hook", "server"])
@pytest.mark.parametrize("agent", SETTINGS)
@pytest.mark.quick_first(1)
def test_a_home_that_is_on_gets_the_safe_commands_unasked(world, monkeypatch, agent, first):
    before = switch_on_as_released(world, monkeypatch, agent)
    file, codex = world.home / SETTINGS[agent], (world.codex / "hooks.json").read_bytes()
    assert "$f" in file.read_text()
    if first == "command":
        world.ok("list")
    elif first == "hook":
        world.hook("codex")
    else:
        world.mcp(agent, options=["--index"]).request("initialize")
    assert "$f" not in file.read_text() and "$HOME" not in file.read_text()
    assert (world.codex / "hooks.json").read_bytes() == codex  # or it would no longer trust them
    world.ok("off", "--yes")
    assert file.read_bytes() == before


def test_that_brings_back_nothing_which_the_user_removed(world, monkeypatch):
    switch_on_as_released(world, monkeypatch, "qwen")
    settings = read_config(file := world.home / SETTINGS["qwen"], has_comments=True)
    del settings["hooks"]["Stop"], settings["memory"]
    write(file, json.dumps(settings))
    world.ok("list")
    now = json.loads(file.read_text())
    assert "Stop" not in now["hooks"] and "memory" not in now and "$f" not in file.read_text()


def test_the_user_is_told_at_once_if_they_cannot_be_replaced(world, monkeypatch):
    switch_on_as_released(world, monkeypatch, "gemini")
    refusal = mock.Mock(side_effect=PermissionError(errno.EACCES, "Permission denied"))
    with mock.patch("fleet_memory.configedit.writer._write", refusal):
        assert "could not be replaced in Gemini CLI" in world.notice("SessionStart", "gemini")
    assert "could not be replaced" not in messages(world.ok("status"))


@pytest.mark.slow
def test_doctor_runs_a_hook_as_its_agent_would(tmp_path, monkeypatch):
    with World(tmp_path, "o'neil") as world:
        switch_on_as_released(world, monkeypatch, "gemini")
        world.open_store().db.put(UNSAFE_COMMANDS, [])
        findings = json.loads(world.run("doctor", "--json").stdout)["findings"]
        assert {each["agent"] for each in findings if each["kind"] == "command"} == {"gemini"}
        world.ok("doctor", "--fix", "--yes")
