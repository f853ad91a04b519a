"""Throwaway homes, a raw MCP client, and the three servers behind one interface."""

import contextlib
import fcntl
import json
import os
import subprocess
import sys
import time
from pathlib import Path

PROGRAM = str(Path(sys.executable).with_name("fleet-memory"))


def milliseconds(action):
    started = time.perf_counter()
    action()
    return (time.perf_counter() - started) * 1000


def resident_mb(pid, field="VmRSS"):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) / 1024


class Client:
    def __init__(self, command, env, cwd):
        started = time.perf_counter()
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            command, env=env, cwd=cwd, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
        )
        self._id = 0
        about = {"name": "benchmark", "version": "1"}
        self.request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=about)
        self._send({"method": "notifications/initialized"})
        self.tools = self.request("tools/list")["tools"]
        self.start_ms = (time.perf_counter() - started) * 1000

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(2)
        self.process.kill()
        self.process.wait()

    def request(self, method, **params):
        self._id += 1
        self._send({"id": self._id, "method": method, "params": params})
        for line in self.process.stdout:
            if line.startswith(b"{") and (reply := json.loads(line)).get("id") == self._id:
                return reply["result"]
        raise RuntimeError(f"{self.process.args} ended")

    def call(self, tool, /, **arguments):
        result = self.request("tools/call", name=tool, arguments=arguments)
        text = result["content"][0]["text"]
        if result.get("isError"):
            raise RuntimeError(text)
        return text

    def _send(self, message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")
        self.process.stdin.flush()


class Subject:
    def __init__(self, folder, tools):
        """`tools` holds the peers and the model."""
        self.tools = tools
        self.home = folder
        self.project = folder / "project"
        self.project.mkdir(parents=True)
        self.env = {"HOME": str(folder), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
        self.env |= {"HF_HUB_CACHE": str(tools / "hub"), "HF_HUB_OFFLINE": "1"}

    def connect(self):
        return Client(self.command, self.env, self.project)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    @contextlib.contextmanager
    def warm(self):
        with self.connect() as client:
            self.search(client, "warm up")
            yield client

    def search_once(self, client):
        self.search(client, "anything")

    def names_in(self, answer):
        return answer


class FleetMemory(Subject):
    """In its default configuration, started by the commands that it registers with Claude Code."""

    def __init__(self, folder, tools):
        super().__init__(folder, tools)
        (folder / ".claude").mkdir()
        self.run("on", "--yes")
        self.run("config", "set", "writes_per_turn", 0)  # a hundred saves are timed in a row
        server = json.loads((folder / ".claude.json").read_text())["mcpServers"]["fleetmem"]
        self.command = [server["command"], *server["args"]]
        self.hooks = json.loads((folder / ".claude/settings.json").read_text())["hooks"]
        self.store = folder / ".fleet-memory"

    def __exit__(self, *_):
        self.run("worker", "stop")

    def run(self, *args, cwd=None):
        command = [PROGRAM, *map(str, args), "--json"]
        done = subprocess.run(
            command, env=self.env, cwd=cwd or self.project, capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(done.stderr)
        return json.loads(done.stdout)

    def write_notes(self, notes):
        folder = self.home / "notes"
        folder.mkdir()
        for name, text in notes.items():
            (folder / f"{name}.md").write_text(text)
        return folder

    def seed(self, notes, embed=True):
        counts = self.run("import", "markdown", self.write_notes(notes))["counts"]
        if counts != {"new": len(notes)}:
            raise RuntimeError(f"not every note was imported: {counts}")
        if embed:
            self.run("worker", "wait")

    @contextlib.contextmanager
    def without_worker(self):
        """Holding its lock keeps the hooks from starting one."""
        self.run("worker", "stop")
        with (self.store / "worker.lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    @contextlib.contextmanager
    def warm(self):
        """A session whose worker answers by meaning."""
        with self.connect() as client:
            for _ in range(100):
                if "(Incomplete" not in client.call("memory_search", query="warm up"):
                    break
            yield client

    def search(self, client, query):
        text = client.call("memory_search", query=query, limit=10)
        if "(Incomplete" in text:
            raise RuntimeError(f"a search went without meaning: {text}")
        return [line[2:].partition(" [")[0] for line in text.split("\n") if line.startswith("- ")]

    def save(self, client, name, text):
        client.call("memory_save", name=name, description=text, body=text)

    def hook(self, event, **payload):
        """All of the event's hooks, started together as Claude Code does."""
        payload = {"session_id": os.urandom(8).hex(), "cwd": str(self.project)} | payload
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        processes = []
        for hook in self.hooks[event][0]["hooks"]:
            processes.append(subprocess.Popen(hook["command"], shell=True, env=self.env, **pipes))
            with processes[-1].stdin as stdin:
                stdin.write(json.dumps(payload).encode())
        outputs = [each.stdout.read() for each in processes]
        for each in processes:
            each.wait()
            each.stdout.close()
        replies = (json.loads(output)["hookSpecificOutput"] for output in outputs if output)
        return "\n".join(reply["additionalContext"] for reply in replies)

    @property
    def worker_pid(self):
        return int((self.store / "worker.lock").read_text())


class ServerMemory(Subject):
    def __init__(self, folder, tools, node):
        super().__init__(folder, tools)
        package = tools / "peers/node_modules/@modelcontextprotocol/server-memory"
        self.command = [node, str(package / "dist/index.js")]
        self.env["MEMORY_FILE_PATH"] = str(folder / "memory.jsonl")

    def seed(self, notes):
        with self.connect() as client:
            client.call("create_entities", entities=[self._entity(*note) for note in notes.items()])

    def search(self, client, query):
        found = json.loads(client.call("search_nodes", query=query))
        return [entity["name"] for entity in found["entities"]]

    def save(self, client, name, text):
        client.call("create_entities", entities=[self._entity(name, text)])

    def _entity(self, name, text):
        return {"name": name, "entityType": "fact", "observations": [text]}


class MemoryService(Subject):
    def __init__(self, folder, tools):
        super().__init__(folder, tools)
        self.command = [str(tools / "peers/service/bin/memory"), "server"]
        # It looks for its model under the home folder.
        (folder / ".cache").symlink_to(tools / "peers/cache")
        self.env |= {
            "MCP_MEMORY_STORAGE_BACKEND": "sqlite_vec",
            "MCP_MEMORY_USE_ONNX": "1",
            "MCP_MEMORY_ONNX_ALLOW_DOWNLOAD": "0",
            "MCP_SEMANTIC_DEDUP_ENABLED": "false",
            "MCP_MDNS_ENABLED": "false",
            "ORT_DISABLE_TELEMETRY": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "DO_NOT_TRACK": "1",
        }
        self._names = {}

    def seed(self, notes):
        self._names = {text: name for name, text in notes.items()}
        with self.connect() as client:
            for text in notes.values():
                client.call("memory_store", content=text)

    def search(self, client, query):
        return client.call("memory_search", query=query, limit=10)

    def names_in(self, answer):
        found = {answer.find(text): name for text, name in self._names.items() if text in answer}
        return [found[position] for position in sorted(found)]
