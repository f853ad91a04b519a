"""Real agents for Windows, and a Linux device beside them. `make test-windows` runs these."""

import json
import os
import shutil
import socket
import subprocess
import uuid
from pathlib import Path

import psutil
import pytest

from support.isolation import home_variables
from support.real_agents import CODEX_SETTINGS, ENV, INSTALLED, TRUST_HOOKS, calls, text_of
from support.scripted_model import ScriptedModel
from support.world import World, eventually, tree, write

WINE = Path(os.environ.get("FLEET_MEMORY_TESTS_WINE", ""))
SHOP = "https://example.invalid/acme/shop.git"
pytestmark = [
    pytest.mark.skipif(not WINE.name, reason="only by `make test-windows`"),
    pytest.mark.processes,
    pytest.mark.windows,
]


class LinuxDevice(World):
    def spawn(self, *args, **how):
        return super().spawn(*args, **how, command=["fleet-memory-for-linux"])

    def ok(self, *args, **how):
        done = self.spawn(*args, "--json", **how)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)

    def __exit__(self, *_):
        self.spawn("worker", "stop")


@pytest.fixture
def linux(tmp_path):
    with LinuxDevice(tmp_path / "linux") as made:
        made.git(made.cwd, "remote", "add", "origin", "git@example.invalid:acme/shop")
        yield made


@pytest.fixture
def windows(tmp_path):
    with World(tmp_path / "windows", "Zoë Ng") as made:
        made.git(made.cwd, "remote", "add", "origin", SHOP)
        yield made


@pytest.fixture
def team_server(linux):
    """Its address, and a key for each of two devices."""
    database = ("--database", linux.root / "server.db")
    first = linux.ok("team-server", "accounts", "add", "zoe", *database)["key"]
    second = linux.ok("team-server", "keys", "add", "zoe", "second", *database)["key"]
    command = ["fleet-memory-for-linux", "team-server", "run", "--port=8790", *map(str, database)]

    def is_up():
        with socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", 8790))

    with subprocess.Popen(command, env=linux.env, stdout=subprocess.DEVNULL) as server:
        try:
            eventually(is_up)
            yield "http://127.0.0.1:8790", first, second
        finally:
            server.kill()


def session(world, agent, prompt, script):
    """Run a real agent against the scripted model, and return the text of each request."""
    assert list(psutil.net_if_addrs()) == ["lo"], "an agent runs only where there is no network"
    node, modules = WINE / "nodejs/node.exe", INSTALLED / "node_modules"
    settings = [word for each in CODEX_SETTINGS for word in ("-c", each)]
    command = {
        "claude": [WINE / "claude/claude.exe", "--allowedTools=PowerShell", "-p"],
        "codex": [
            *WINE.glob("codex/vendor/*/bin/codex.exe"),
            *(*settings, "exec", "--skip-git-repo-check", TRUST_HOOKS),
            "--dangerously-bypass-approvals-and-sandbox",
        ],
        "gemini": [node, modules / "@google/gemini-cli/bundle/gemini.js", "-m=gemini-2.5-pro"],
        "qwen": [
            node,
            modules / "@qwen-code/qwen-code/cli.js",
            "--auth-type=openai",
            "--approval-mode=default",
        ],
    }[agent]
    command += ["--allowed-tools=run_shell_command", "-p"] * (agent in ("gemini", "qwen"))
    with ScriptedModel() as model:
        model.script += script
        env = world.env | ENV[agent] | {"CODEX_HOME": str(world.codex)}
        command, env = json.loads(
            json.dumps([command, env], default=str).replace("@MODEL_URL@", model.url)
        )
        done = world.spawn(prompt, env=env, command=command)
        model.shutdown()
    assert done.returncode == 0, done.stdout + done.stderr
    return [text_of(json.dumps(each)) for each in model.requests]


def runs(agent, command):
    if agent == "codex":
        return {"tool": "exec_command", "input": {"cmd": command}}
    tool = "PowerShell" if agent == "claude" else "run_shell_command"
    return {"tool": tool, "input": {"command": command, "description": "d"}}


def work_with(world, agent):
    """Have an agent get the index, a pack and a guard, and save a memory."""
    world.save("ports", "The web server listens on 7431 → 日本.", description="Which port is ours")
    world.save("deploys", "Deploys to staging go through the blue gateway.", description="Deploys")
    world.save("keep-build", "The build folder takes an hour to make.")
    world.ok("pin", "ports")
    world.ok("guard", "keep-build", "rm -rf")
    kept = write(world.cwd / "build/kept.txt", "x")
    removal = "rd /s /q build" if agent == "qwen" else r"Remove-Item -Recurse -Force .\build"
    save = calls(agent, "memory_save", name="aux", description="d", body="Zoë uses 日本語.")
    script = [runs(agent, removal), save]
    first, *_, last = session(world, agent, "How do deploys to staging go?", script)
    assert "7431 → 日本" in first and "blue gateway" in first
    assert "takes an hour to make" in last and kept.exists()
    assert world.ok("show", "aux")["unchecked"] is False
    assert [each["agent"] for each in world.ok("sessions")["sessions"]] == [agent]
    assert "staging" in json.dumps(world.ok("conversations", "--include-automation"))
    shutil.rmtree(kept.parent)


def test_claude_code_from_on_to_off(windows, linux, team_server):
    url, first, second = team_server
    configs = {
        ".claude/settings.json": '\ufeff{\r\n\t"model": "opus"\r\n}\r\n',
        ".claude/CLAUDE.md": "# Mine\r\n\r\nZoë likes it short.\r\n",
        ".codex/config.toml": "# mine\r\nmodel = 'a'\r\n",
    }
    for name, text in configs.items():
        write(windows.home / name, text)
    assert windows.spawn("on", "--yes").returncode == 0
    windows.ok("sync", "--remote", url, "--key", first)
    work_with(windows, "claude")
    windows.ok("sync")
    linux.ok("sync", "--remote", url, "--key", second)
    assert linux.found("Zoë")[0] == "aux" and linux.ok("show", "aux")["body"] == "Zoë uses 日本語."
    linux.save('what: "NUL" <or> con?', "From Linux.")
    linux.ok("sync")
    windows.ok("sync")
    assert windows.names() == linux.names() and len(windows.ok("projects")) == 1
    assert "staging" in windows.spawn("handoff").stdout
    assert windows.spawn("off", "--yes").returncode == 0
    assert {name: (windows.home / name).read_bytes().decode() for name in configs} == configs
    assert "fleet" not in (windows.home / ".claude.json").read_text().replace(str(windows.root), "")
    # Claude Code finds the notes that were written back, so their folder has the name it uses.
    assert "deploys" in session(windows, "claude", "Hello.", [])[0].lower()


@pytest.mark.parametrize("agent", ["codex", "gemini", "qwen"])
def test_the_other_agents(windows, agent):
    if agent != "codex" and not (INSTALLED / "node_modules").exists():
        pytest.skip("it is not installed (`make agents`)")
    windows.install(agent)
    write(windows.codex / "installation_id", str(uuid.uuid4()))  # it cannot make one under Wine
    windows.ok("on", "--yes", "--agent", agent)
    work_with(windows, agent)


def test_a_bundle_opens_on_the_other_system(windows, linux):
    for name in ("CON", "a:b/c\\d*", "ends. ", "x" * 128):
        linux.save(name, "One line.\nAnother.")
    linux.ok("export", "bundle", linux.root / "there.jsonl", "--yes")
    windows.ok("import", "bundle", linux.root / "there.jsonl", "--yes")
    assert windows.names() == linux.names() != []
    windows.save("Zoë")
    windows.ok("export", "bundle", linux.root / "back.jsonl", "--yes")
    linux.ok("import", "bundle", linux.root / "back.jsonl", "--yes")
    assert windows.names() == linux.names() and len(linux.ok("projects")) == 1


def test_both_systems_settle_on_the_same_dotfiles(windows, linux):
    def copy(source, target):
        for name, data in dotfiles(source).items():
            write(target.home / name, data)

    def dotfiles(world):
        found = tree(world.home, skip=(".fleet-memory", "repos", ".claude.json", ".cache"))
        return {name: data for name, data in found.items() if data is not None}

    assert home_variables(linux.home).items() <= linux.env.items()
    for agent in ("claude", "codex", "gemini", "qwen", "copilot", "opencode", "pi"):
        linux.install(agent)
    (linux.home / ".cursor").mkdir()
    linux.ok("on", "--yes")
    alone = dotfiles(linux)
    copy(linux, windows)
    windows.ok("on", "--yes")
    shared = dotfiles(windows)
    assert sorted(name for name in shared if shared[name] != alone[name]) == [
        ".codex/config.toml",
        ".copilot/mcp-config.json",
        ".cursor/mcp.json",
        ".gemini/settings.json",
        ".qwen/settings.json",
    ]
    copy(windows, linux)
    linux.ok("on", "--yes")
    assert dotfiles(linux) == shared
