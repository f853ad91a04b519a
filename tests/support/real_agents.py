"""Our own copies of the agents, with a dummy key and no network."""

import functools
import json
import os
import shlex
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from support.isolation import IS_ROOT

INSTALLED = Path(__file__).parents[2] / ".agents-under-test"
_PROGRAMS = {
    "claude": "node_modules/@anthropic-ai/claude-code-linux-*/claude",
    "codex": "node_modules/@openai/codex-linux-*/vendor/*/bin/codex",
    "gemini": "node_modules/.bin/gemini",
    "qwen": "node_modules/.bin/qwen",
    "copilot": "node_modules/@github/copilot-linux-*/copilot",
    "opencode": "node_modules/opencode-linux-*/bin/opencode",
    "pi": "node_modules/.bin/pi",
    "node": "node/bin/node",
}
_CHAT = {"baseURL": "@MODEL_URL@/v1", "apiKey": "dummy"}
_ONE_PROMPT = {
    "claude": ["-p"],
    "gemini": ["-m", "gemini-2.5-pro", "-p"],
    "qwen": ["--auth-type", "openai", "-p"],
    "copilot": ["-p"],
    "opencode": ["run"],
    "pi": ["--model", "scripted/scripted", "-p"],
}
_UNSHARE = ["unshare", "-n" if IS_ROOT else "-rn"]
_CLAUDE_ENV = {
    "ANTHROPIC_BASE_URL": "@MODEL_URL@",
    "ANTHROPIC_API_KEY": "dummy",
    "DISABLE_AUTOUPDATER": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_MAX_RETRIES": "0",
}
ENV = {
    "claude": _CLAUDE_ENV,
    "codex": {"SCRIPTED_KEY": "dummy"},
    "gemini": {
        "GOOGLE_GEMINI_BASE_URL": "@MODEL_URL@",
        "GEMINI_API_KEY": "dummy",
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
    },
    "qwen": {
        "OPENAI_BASE_URL": "@MODEL_URL@/v1",
        "OPENAI_API_KEY": "dummy",
        "OPENAI_MODEL": "scripted",
    },
    "copilot": {
        "COPILOT_PROVIDER_BASE_URL": "@MODEL_URL@/v1",
        "COPILOT_PROVIDER_API_KEY": "dummy",
        "COPILOT_MODEL": "scripted",
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_CACHE_HOME": str(INSTALLED / "copilot-cache"),
    },
    "opencode": {
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "npm_config_offline": "true",
    },
    "pi": {"PI_OFFLINE": "1"},
}
CODEX_SETTINGS = (
    'model_provider="scripted"',
    'model_providers.scripted={name="scripted",base_url="@MODEL_URL@/v1",wire_api="responses",'
    'env_key="SCRIPTED_KEY",request_max_retries=0,stream_max_retries=0}',
    "analytics.enabled=false",
    "check_for_update_on_startup=false",
    "features.plugins=false",
)
# Stands in for the user's yes to Codex's question about our hooks.
TRUST_HOOKS = "--dangerously-bypass-hook-trust"


def skip_or_fail(reason, group="npm"):
    if group in os.environ.get("FLEET_MEMORY_TESTS_REQUIRE", ""):
        pytest.fail(reason)
    pytest.skip(reason)


def program(agent, is_older=False):
    folder = INSTALLED / "older" if is_older and agent != "node" else INSTALLED
    return next(iter(sorted(folder.glob(_PROGRAMS[agent]))), None)


@functools.cache
def obstacle():
    try:
        subprocess.run([*_UNSHARE, "sh", "-c", ":"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        return "no network namespace can be made here (it takes Linux and `unshare`)"
    if not all(map(program, _PROGRAMS)):
        return "the real agents are not installed (`make agents` needs npm)"
    return None


class Run:
    def __init__(self, process):
        self._process = process

    def finish(self):
        """Each request that the model got, as text."""
        return [json.dumps(request, ensure_ascii=False) for request in self._result["requests"]]

    def output(self):
        return self._result["output"]

    def envelopes(self):
        """The path and headers of each request."""
        return self._result["envelopes"]

    def screens(self):
        """The screen at each step of its dialog."""
        return self._result["screens"]

    def has_failed(self):
        return self._outcome["code"] != 0

    @functools.cached_property
    def _outcome(self):
        return json.loads(self._process.communicate(timeout=180)[0])

    @property
    def _result(self):
        assert not self.has_failed(), self._outcome["output"]
        return self._outcome


def sandboxed(
    world, command, env=None, cwd=None, script=(), files=None, dialog=(), is_text_model=False
):
    """Start a command in a network namespace where the scripted model is all there is."""
    job = {
        "command": list(map(str, command)),
        "cwd": str(cwd or world.cwd),
        "env": env or world.env,
        "script": list(script),
        "files": files or {},
        "dialog": list(dialog),
        "is_text_model": is_text_model,
    }
    job_file = world.root / f"job-{uuid.uuid4().hex}.json"
    job_file.write_text(json.dumps(job))
    sandbox = [*_UNSHARE, sys.executable, Path(__file__).with_name("agent_sandbox.py"), job_file]
    return Run(subprocess.Popen(sandbox, env=world.env, stdout=subprocess.PIPE))


class RealAgents:
    def __init__(self, world, are_older=False):
        if obstacle():
            skip_or_fail(obstacle())
        if are_older and not all(program(each, is_older=True) for each in _PROGRAMS):
            skip_or_fail("the older agents are not installed (`make older-agents`)", "older")
        self._world = world
        self._bin = world.root / "agent-bin"
        self._bin.mkdir()
        for agent in _PROGRAMS:
            (self._bin / agent).symlink_to(program(agent, are_older))
        self._are_older = are_older

    def _provider_files(self, agent):
        if agent == "pi":
            provider = {"baseUrl": _CHAT["baseURL"], "apiKey": "dummy", "api": "openai-completions"}
            models = {"providers": {"scripted": provider | {"models": [{"id": "scripted"}]}}}
            return {str(self._world.home / ".pi/agent/models.json"): json.dumps(models)}
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "models": {"scripted": {}},
            "options": _CHAT,
        }
        config = {"provider": {"scripted": provider}, "model": "scripted/scripted"}
        return (
            {str(self._world.root / "provider.json"): json.dumps(config)}
            if agent == "opencode"
            else {}
        )

    def claude(self, *args, **how):
        return self.start("claude", *args, **how).finish()

    def codex(self, *args, **how):
        return self.start("codex", *args, **how).finish()

    def start(self, agent, *args, prompt="hello", script=(), cwd=None, env=None, through=None):
        """`through` is a command that takes the agent's arguments in place of the agent."""
        if agent != "codex":
            arguments = [*_ONE_PROMPT[agent], prompt, *args]
        else:
            settings = [word for setting in CODEX_SETTINGS for word in ("-c", setting)]
            arguments = [*settings, "exec", "--skip-git-repo-check", *args, prompt]
        command = [*(through or [self._bin / agent]), *arguments]
        return sandboxed(
            self._world,
            command,
            self.env_of(agent) | (env or {}),
            cwd,
            script,
            self._provider_files(agent),
        )

    def in_a_terminal(self, agent, *args, prompt="hello", script=(), dialog=()):
        """Start its interactive screen with a first prompt, past its questions to a new user."""
        world = self._world
        if agent == "claude":
            state = world.home / ".claude.json"
            settled = {
                "hasCompletedOnboarding": True,
                "customApiKeyResponses": {"approved": ["dummy"], "rejected": []},
                "projects": {str(world.cwd): {"hasTrustDialogAccepted": True}},
            }
            state.write_text(json.dumps(json.loads(state.read_text()) | settled))
            arguments = [prompt, *args]
        elif agent != "codex":
            if agent == "copilot":
                self.trust_in_copilot()
            flags = {"opencode": ["--prompt"], "pi": _ONE_PROMPT["pi"][:-1]}
            arguments = [*args, *flags.get(agent, [*_ONE_PROMPT[agent][:-1], "-i"]), prompt]
        else:
            trusted = f'projects={{{json.dumps(str(world.cwd))}={{trust_level="trusted"}}}}'
            settings = [word for each in (*CODEX_SETTINGS, trusted) for word in ("-c", each)]
            arguments = [*settings, *args, prompt]
        command = [self._bin / agent, *arguments]
        return sandboxed(
            world, command, self.env_of(agent), None, script, self._provider_files(agent), dialog
        )

    def trust_in_copilot(self):
        trusted = json.dumps({"trustedFolders": [str(self._world.cwd)]})
        (self._world.home / ".copilot/config.json").write_text(trusted)

    def beside(self, agent, *command, script=(), env=None):
        """Run one of our commands where it finds the agent, set up for the scripted model."""
        files, env = self._provider_files(agent), self.env_of(agent) | (env or {})
        env = {name: value for name, value in env.items() if value is not None}
        if agent == "codex":
            config = self._world.codex / "config.toml"
            provider = "".join(f"{line}\n" for line in CODEX_SETTINGS if "features" not in line)
            files = {str(config): provider + (config.read_text() if config.exists() else "")}
        return sandboxed(self._world, command, env, script=script, files=files, is_text_model=True)

    def env_of(self, agent):
        env = {name: value for name, value in self._world.env.items() if name[:4] != "PIP_"}
        env["PATH"] = f"{self._bin}:{env['PATH']}"
        if agent == "opencode":
            env["OPENCODE_CONFIG"] = str(self._world.root / "provider.json")
        # Copilot starts the newest version that it finds in its cache.
        own_cache = {"COPILOT_CACHE_HOME": str(INSTALLED / "older/copilot-cache")}
        return env | ENV[agent] | (own_cache if self._are_older and agent == "copilot" else {})

    def pinned_version(self, agent):
        manifest = (
            Path(__file__).parents[1]
            / "agents"
            / ("older.json" if self._are_older else "package.json")
        )
        pins = json.loads(manifest.read_text())["dependencies"]
        return next(pin for name, pin in pins.items() if name.rpartition("/")[2].startswith(agent))

    def put_on_the_path(self):
        """Have the world's own commands find these agents, and so their versions."""
        self._world.env["PATH"] = f"{self._bin}:{self._world.env['PATH']}"


def text_of(request):
    """All the text in a request, as the model reads it."""

    def texts(value):
        if isinstance(value, dict | list):
            for inner in value.values() if isinstance(value, dict) else value:
                yield from texts(inner)
        elif isinstance(value, str):
            yield value

    return "\n".join(texts(json.loads(request)))


def claude_calls(tool, **arguments):
    return {"tool": f"mcp__fleetmem__{tool}", "input": arguments}


def codex_calls(tool, **arguments):
    return {"tool": tool, "namespace": "mcp__fleetmem", "input": arguments}


AGENTS = ("claude", "codex", "gemini", "qwen", "copilot", "opencode", "pi")
# What lets each agent's model run commands unasked. None of it is about our tools.
UNASKED = {
    "claude": ("--allowedTools", "Bash,Read,Write"),
    "codex": (TRUST_HOOKS, "--dangerously-bypass-approvals-and-sandbox"),
    "gemini": ("--allowed-tools", "run_shell_command"),
    "qwen": ("--approval-mode", "default", "--allowed-tools", "run_shell_command,agent"),
    "copilot": ("--allow-tool=shell", "--allow-all-urls"),
    "opencode": (),
    "pi": (),
}


def calls(agent, tool, **arguments):
    """The step with which an agent's model calls one of our tools."""
    if agent == "codex":
        return codex_calls(tool, **arguments)
    prefix = {"gemini": "mcp_fleetmem_", "copilot": "fleetmem-", "opencode": "fleetmem_"}
    return {"tool": prefix.get(agent, "mcp__fleetmem__") + tool, "input": arguments}


def runs(agent, command):
    if agent == "codex":
        return {"tool": "exec_command", "input": {"cmd": command}}
    names = {"claude": "Bash", "gemini": "run_shell_command", "qwen": "run_shell_command"}
    return {"tool": names.get(agent, "bash"), "input": {"command": command, "description": "d"}}


def reads(agent, file):
    if agent == "codex":
        return runs(agent, f"cat {shlex.quote(str(file))}")
    tool, key = {
        "claude": ("Read", "file_path"),
        "copilot": ("view", "path"),
        "opencode": ("read", "filePath"),
        "pi": ("read", "path"),
    }.get(agent, ("read_file", "file_path"))
    return {"tool": tool, "input": {key: str(file)}}


def delegates(agent, task, is_older=False):
    """The step with which an agent's model gives a task to a subagent. pi has none."""
    if agent == "codex":
        given = {"message": task} | (
            {} if is_older else {"task_name": "look", "fork_turns": "none"}
        )
        space = "multi_agent_v1" if is_older else "collaboration"
        return {"tool": "spawn_agent", "namespace": space, "input": given}
    tool, more = {
        "claude": ("Agent", {"run_in_background": False}),
        "gemini": ("invoke_agent", {"agent_name": "generalist"}),
        "qwen": ("agent", {"subagent_type": "general-purpose", "run_in_background": False}),
        "copilot": ("task", {"agent_type": "general-purpose", "name": "look", "mode": "sync"}),
        "opencode": ("task", {"subagent_type": "general"}),
    }[agent]
    about = {} if agent == "gemini" else {"description": "Look"}
    return {"tool": tool, "input": {"prompt": task} | about | more}
