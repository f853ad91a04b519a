"""An invented home with agents and repositories, and every door into the product."""

import contextlib
import functools
import gc
import json
import os
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

from typer.testing import CliRunner

from fleet_memory.cli.main import app
from fleet_memory.core.errors import FAILURES
from fleet_memory.hooks.entry import answer_hook
from fleet_memory.platform import worker
from fleet_memory.platform.home import Home
from fleet_memory.platform.hook_io import parse_options
from fleet_memory.platform.launcher_files import program_running
from fleet_memory.platform.programs import in_hook_shell
from fleet_memory.platform.worker import stop_worker, take_worker_lock
from fleet_memory.store.store import Store
from fleet_memory.web.presence import stop_on_demand_server
from fleet_memory.worker import jobs, loop, semantic_service, watcher
from support.isolation import ON_WINDOWS, home_variables, temp_variables
from support.mcp_client import InProcessClient, McpClient

PROGRAM = [
    str(Path(sys.executable).with_name("fleet-memory.exe" if ON_WINDOWS else "fleet-memory"))
]


def note(name, description="About it", body=None, kind="project"):
    body = f"The body of {name}." if body is None else body
    front = f"name: {name}\ndescription: {description}\nmetadata:\n  type: {kind}"
    return f"---\n{front}\n---\n\n{body}\n"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def fake_program(path, code=""):
    """Write a program that runs this Python code, and return its path."""
    if ON_WINDOWS:
        return write(path.with_suffix(".exe"), program_running([sys.executable, "-Xutf8"], code))
    write(path, f"#!{sys.executable} -S\n{code}").chmod(0o755)
    return path


def is_private(path):
    if ON_WINDOWS:
        from fleet_memory.platform.windows import acl

        return acl.is_private(acl.descriptor_of(path))
    return path.stat().st_mode & 0o077 == 0


def tree(folder, skip=(".fleet-memory", ".git")):
    """Every file's bytes and every folder, to compare before and after."""
    found = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = (name for name in folders if name not in skip)
        for path in (Path(parent, name) for name in (*folders, *files) if name not in skip):
            with contextlib.suppress(FileNotFoundError):  # a worker may be busy in there
                found[path.relative_to(folder).as_posix()] = (
                    path.read_bytes() if path.is_file() else None
                )
    return found


def eventually(condition):
    """Waits for what another process is doing. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def kinds(result):
    return [item["kind"] for item in result["attention"]]


def messages(result):
    return "\n".join(item["message"] for item in result["attention"])


def statuses(result):
    return {item["name"]: item["status"] for item in result["items"]}


class World:
    uses_processes = True
    """Whether hooks and servers are processes. In a test, only if it is marked `processes`."""

    def __init__(self, root, home_name="home"):
        self.root = root.resolve()
        self.home = self.root / home_name
        self.home.mkdir(parents=True)
        self.store = self.home / ".fleet-memory"
        self.claude = self.home / ".claude"
        self.codex = self.home / ".codex"
        self.env = {**os.environ, **home_variables(self.home), **temp_variables(self.root)}
        self.env.pop("PYTHONUTF8", None)
        self._cleanup = contextlib.ExitStack()
        self.cwd = self.repo("shop")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._cleanup.close()
        for lock, stop in (("serve.lock", stop_on_demand_server), ("worker.lock", stop_worker)):
            for folder, _, names in os.walk(self.root):  # which lets a folder vanish meanwhile
                if lock in names:
                    stop(Home(Path(folder)))

    def put_on_path(self, name, code=""):
        program = fake_program(self.root / "bin" / name, code)
        self.env["PATH"] = os.pathsep.join([str(program.parent), self.env["PATH"]])

    def git(self, folder, *args):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        command = ["git", *identity, "-C", str(folder), *map(str, args)]
        return subprocess.run(command, env=self.env, check=True, capture_output=True).stdout

    def repo(self, name, remote=None):
        folder = self.home / "repos" / name
        folder.mkdir(parents=True)
        self.git(folder, "init", "--quiet", "--initial-branch=main")
        if remote:
            self.git(folder, "remote", "add", "origin", remote)
        return folder

    def worktree(self, repo, name="side"):
        self.git(repo, "commit", "--quiet", "--allow-empty", "--message=start")
        self.git(repo, "worktree", "add", "--quiet", self.home / name)
        return self.home / name

    def install_claude(self):
        self.claude.mkdir(exist_ok=True)

    def install_codex(self):
        self.codex.mkdir(exist_ok=True)

    def install(self, agent):
        """Give an agent the folder and the settings that it has after its first start."""
        if agent in ("claude", "codex"):
            return getattr(self, f"install_{agent}")()
        login = '{"security": {"auth": {"selectedType": "gemini-api-key"}}}'
        file, text = {
            "gemini": (".gemini/settings.json", f"// mine\n{login}\n"),
            "qwen": (".qwen/settings.json", '{\n  "$version": 4 // mine\n}\n'),
            "copilot": (".copilot/mcp-config.json", '{"mcpServers": {}}'),
            "opencode": (".config/opencode/opencode.json", '{"$schema": "none", /* mine */}'),
            "pi": (".pi/agent/settings.json", "{}"),
        }[agent]
        return write(self.home / file, text)

    def claude_notes(self, files=None, repo=None):
        """The folder of a repository's Claude notes, after writing `files` into it."""
        slug = re.sub("[^A-Za-z0-9]", "-", str(repo or self.cwd))
        folder = self.claude / "projects" / slug / "memory"
        for name, content in (files or {}).items():
            write(folder / name, content)
        return folder

    @contextlib.contextmanager
    def entered(self, cwd=None, env=None):
        """This process in the folder and the environment that one of this world would have."""
        with (
            mock.patch.dict(os.environ, self.env | (env or {}), clear=True),
            contextlib.chdir(cwd or self.cwd),
        ):
            yield

    @staticmethod
    @contextlib.contextmanager
    def without_processes():
        """Hooks and servers run in this process, and no worker starts."""
        with (
            mock.patch.object(World, "uses_processes", False),
            mock.patch.object(worker, "take_worker_lock", lambda _: None),  # as if one were running
        ):
            yield

    def run(self, *args, cwd=None, env=None, stdin=None):
        """A command in this process, which is much quicker than `spawn`."""
        with self.entered(cwd, env), self._worker_on_request(args):
            return CliRunner().invoke(app, list(map(str, args)), stdin, catch_exceptions=False)

    @contextlib.contextmanager
    def _worker_on_request(self, args):
        """In a test that starts no worker, `worker wait` runs the worker's loop itself."""
        with contextlib.ExitStack() as stack:
            if args[:2] == ("worker", "wait") and worker.take_worker_lock is not take_worker_lock:
                work = functools.partial(loop.run_worker, has_lock=False)
                stack.enter_context(mock.patch.object(jobs, "wake_worker", work))
                stack.enter_context(mock.patch.multiple(jobs, _POLL=0))
                stack.enter_context(mock.patch.multiple(loop, LINGER=0.01))
                stack.enter_context(mock.patch.multiple(watcher, TICK_MS=10))
                stack.enter_context(mock.patch.multiple(semantic_service, _IDLE=0.01))
                stack.callback(sys.setswitchinterval, sys.getswitchinterval())
            yield

    def ok(self, *args, **how):
        result = self.run(*args, "--json", **how)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    def refused(self, *args, **how):
        result = self.run(*args, **how)
        assert result.exit_code == 1, result.output
        return result.output

    def spawn(self, *args, cwd=None, env=None, stdin="", command=PROGRAM):
        return subprocess.run(
            [*command, *map(str, args)],
            cwd=cwd or self.cwd,
            env=self.env | (env or {}),
            input=stdin,
            encoding="utf-8",
            capture_output=True,
            timeout=120,
        )

    def run_hook_line(self, line, windows_shell="powershell", **how):
        """Run a registered command in the shell that an agent would."""
        return self.spawn(command=in_hook_shell(line, windows_shell, self.env), **how)

    def save(self, name, body=None, *args, description="About it", **how):
        body = f"The body of {name}." if body is None else body
        return self.ok("save", name, "--description", description, "--body", body, *args, **how)

    def rewrite(self, name, body, **how):
        current = self.ok("show", name, **how)
        revision = ("--revision", current["revision"])
        return self.save(name, body, *revision, description=current["description"], **how)

    def names(self, *args, **how):
        return sorted(memory["name"] for memory in self.ok("list", *args, **how))

    def found(self, query, *args, **how):
        return [memory["name"] for memory in self.ok("search", query, *args, **how)["results"]]

    def file_of(self, memory):
        (path,) = (p for p in self.store.glob("memories/**/*.md") if memory["id"] in p.read_text())
        return path

    def open_store(self):
        return self._cleanup.enter_context(Store(Home(self.store)))

    def stored_bytes(self):
        """All that our home holds, with the snapshots unpacked."""
        data = b"".join(path.read_bytes() for path in self.store.rglob("*") if path.is_file())
        if (self.store / "snapshots").exists():
            data += self.git(self.store / "snapshots", "cat-file", "--batch-all-objects", "--batch")
        return data

    def mcp(self, agent="claude", cwd=None, env=None, command=None, options=()):
        options = ["--agent", agent, *options]
        if self.uses_processes or command:
            command = command or [*PROGRAM, "mcp", *options]
            client = McpClient(command, cwd or self.cwd, self.env | (env or {}))
        else:
            client = InProcessClient(parse_options(options)[1], lambda: self.entered(cwd, env))
        self._cleanup.callback(client.close)
        return client

    def hook_output(self, *args, env=None, stdin="", may_fail=False):
        """What `fleet-memory hook` prints."""
        if self.uses_processes:
            done = self.spawn("hook", *args, env=env, stdin=stdin)
            assert done.returncode == 0 and (may_fail or not done.stderr), (args, done.stderr)
            return done.stdout
        printed = []
        with self.entered(env=env), contextlib.suppress(*(FAILURES if may_fail else ())):
            answer_hook(*parse_options(list(args)), stdin.encode(), os.environ, printed.append)
        if ON_WINDOWS:  # a hook leaves its store open, and an open file cannot be replaced
            gc.collect()
        return b"".join(printed).decode()

    def start_replies(self, event="SessionStart", env=None, **payload):
        """The replies of all the hooks that Claude Code's settings have, started together."""
        payload = json.dumps({"session_id": "s1", "cwd": str(self.cwd), **payload})
        groups = json.loads((self.claude / "settings.json").read_text())["hooks"][event]
        commands = [hook["command"] for group in groups for hook in group["hooks"]]

        def spawn(command):
            return self.run_hook_line(command, env=env, stdin=payload).stdout

        def call(command):
            args = re.search(r" hook (claude [\w /-]+)$", command)[1]
            return self.hook_output(*shlex.split(args), env=env, stdin=payload)

        with ThreadPoolExecutor(20) as pool:
            outputs = list(
                pool.map(spawn, commands) if self.uses_processes else map(call, commands)
            )
        return [json.loads(output) for output in outputs if output]

    def start_text(self, event="SessionStart", **payload):
        replies = self.start_replies(event, **payload)
        return "\n".join(reply["hookSpecificOutput"]["additionalContext"] for reply in replies)

    def reply(self, event, agent="claude", **payload):
        payload = json.dumps({"session_id": "s1", "cwd": str(self.cwd), **payload})
        return json.loads(self.hook_output(agent, event, stdin=payload, may_fail=True) or "{}")

    def notice(self, event="Stop", agent="claude", **payload):
        """What a hook tells the user."""
        reply = self.reply(event, agent, **payload)
        assert event == "SessionStart" or set(reply) <= {"systemMessage"}
        return reply.get("systemMessage", "")

    def hook(self, agent="claude", event="SessionStart", env=None, **payload):
        """The text that the hook gives the model."""
        payload = {"session_id": "s1", "cwd": str(self.cwd), **payload}
        printed = self.hook_output(agent, event, env=env, stdin=json.dumps(payload))
        return printed and json.loads(printed)["hookSpecificOutput"]["additionalContext"]
