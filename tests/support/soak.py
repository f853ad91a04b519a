"""Many real processes on one home, some of them killed, and a ledger of what was promised."""

import contextlib
import itertools
import json
import os
import random
import signal
import subprocess
import threading
import time
import traceback
from collections import Counter
from pathlib import Path

from fleet_memory.platform.home import Home
from fleet_memory.platform.worker import worker_is_running
from support.mcp_client import McpClient
from support.world import PROGRAM, note, write

SHARED = [f"shared-{number}" for number in range(3)]
GUARDED = "git push --force"
_EXPECTED_REFUSALS = ("switched off", "did not answer in time")


class Soak:
    def __init__(self, world, other, seed):
        self.world, self.other, self._seed = world, other, seed
        self.facts = {}
        """Each acknowledged text, with the name of its memory."""
        self.forgotten, self.maybe_forgotten = set(), set()
        self.faults, self.counts, self.worker_samples = [], Counter(), []
        self.slowest_hook = 0.0
        self._victims, self._numbers = set(), itertools.count()
        self._stop, self._spares_worker = threading.Event(), threading.Event()

    def run(self, sessions, seconds):
        """The worker is killed in the first third only, so that growth can show in the rest."""
        self._stop.clear()
        actors = [(self._session, 1)] * sessions
        pauses = {self._import: 6, self._sync: 4, self._edit_by_hand: 2, self._kill: 1.5}
        actors += [*pauses.items(), (self._flip, min(seconds / 4, 40)), (self._watch_worker, 2)]
        threads = [
            threading.Thread(target=self._repeat, args=(*actor, number))
            for number, actor in enumerate(actors)
        ]
        for thread in threads:
            thread.start()
        time.sleep(seconds / 3)
        self._spares_worker.set()
        time.sleep(seconds * 2 / 3)
        self._stop.set()
        for thread in threads:
            thread.join()

    def _repeat(self, act, pause, number):
        chance = random.Random(f"{self._seed} {number} {next(self._numbers)}")
        while not self._stop.wait(chance.uniform(0, pause)):
            try:
                act(chance)
            except Exception:
                self.faults.append(traceback.format_exc())

    def _unique(self, kind):
        number = next(self._numbers)
        return f"{kind}-{number}", f"Fact x{number}x of a {kind}."

    def _acknowledge(self, kind, name, fact):
        self.facts[fact] = name
        self.counts[kind] += 1

    def _hook(self, agent, event, session, **more):
        started = time.monotonic()
        payload = json.dumps({"session_id": session, "cwd": str(self.world.cwd), **more})
        done = self.world.spawn("hook", agent, event, stdin=payload)
        assert (done.returncode, done.stderr) == (0, ""), (event, done.returncode, done.stderr)
        self.counts["stopped calls"] += "deny" in str(json.loads(done.stdout or "{}"))
        self.slowest_hook = max(self.slowest_hook, time.monotonic() - started)
        self.counts["hooks"] += 1

    def _session(self, chance):
        agent, (session, _) = chance.choice(["claude", "codex"]), self._unique("session")
        self._hook(agent, "SessionStart", session)
        server = McpClient([*PROGRAM, "mcp", "--agent", agent], self.world.cwd, self.world.env)
        self._victims.add(server.process)
        own = []
        try:
            server.request("tools/list")
            for _ in range(chance.randint(10, 60)):
                if self._stop.wait(chance.uniform(0, 3)):
                    break
                if chance.random() < 0.15:
                    self._turn(agent, session, chance)
                self._use(server, own, chance)
        except (BrokenPipeError, json.JSONDecodeError):
            assert server.process.wait() == -signal.SIGKILL
        finally:
            self._victims.discard(server.process)
            with contextlib.suppress(BrokenPipeError):
                server.close()
            server.process.wait()
        self._hook(agent, "SessionEnd", session)

    def _turn(self, agent, session, chance):
        prompts = ["the fact of a session", "go on", "No, we use pnpm here, not npm."]
        prompts += [f"Remember that gate {next(self._numbers)} opens at noon."]
        self._hook(agent, "UserPromptSubmit", session, prompt=chance.choice(prompts))
        call = {"tool_name": "Bash", "tool_input": {"command": chance.choice(["ls", GUARDED])}}
        self._hook(agent, chance.choice(["PreToolUse", "PostToolUse", "Stop"]), session, **call)

    def _use(self, server, own, chance):
        def worked(tool, **arguments):
            failed, text = server.call(tool, **arguments)
            assert not failed or any(each in text for each in _EXPECTED_REFUSALS), text
            self.counts["refused"] += failed
            return not failed

        (name, fact), roll = self._unique("save"), chance.random()
        if roll < 0.35:
            if worked("memory_save", name=name, description="Saved", body=f"- {fact}"):
                own.append(name)
                self._acknowledge("saves", name, fact)
        elif roll < 0.6:
            name = chance.choice([*own, *SHARED])
            if worked("memory_patch", name=name, edits=[{"add_fact": fact}]):
                self._acknowledge("patches", name, fact)
        elif roll < 0.7 and own:
            self.maybe_forgotten.add(name := own.pop(0))
            if worked("memory_forget", name=name):
                self.forgotten.add(name)
                self.counts["forgets"] += 1
        else:
            self.counts["searches"] += worked("memory_search", query=fact)

    def _command(self, world, *args):
        """Its JSON, or nothing if it was killed."""
        command, pipe = [*PROGRAM, *map(str, args), "--json"], subprocess.PIPE
        process = subprocess.Popen(command, cwd=world.cwd, env=world.env, stdout=pipe, stderr=pipe)
        self._victims.add(process)
        output, errors = process.communicate()
        self._victims.discard(process)
        assert process.returncode in (0, -signal.SIGKILL), (args, output, errors)
        self.counts[args[0]] += not process.returncode
        return None if process.returncode else json.loads(output)

    def _import(self, chance):
        notes = dict(self._unique("note") for _ in range(chance.randint(1, 20)))
        folder = self.world.root / "notes" / next(iter(notes))
        for name, fact in notes.items():
            write(folder / f"{name}.md", fact)
        if self._command(self.world, "import", "markdown", folder):
            for name, fact in notes.items():
                self._acknowledge("imported", name, fact)

    def _sync(self, chance):
        name, fact = self._unique("remote")
        if self._command(self.other, "save", name, "--description", "There", "--body", fact):
            self._acknowledge("saved elsewhere", name, fact)
        self._command(chance.choice([self.world, self.other]), "sync")

    def _edit_by_hand(self, chance):
        """As an editor saves: into another file, which then takes its place."""
        name, fact = f"by-hand-{chance.randrange(10)}", self._unique("hand edit")[1]
        path = self.world.store / "memories/user" / f"{name}.md"
        before = path.read_text() if path.exists() else ""
        write(self.world.store / "edited", f"{before}- {fact}\n").replace(path)
        self._acknowledge("hand edits", name, fact)

    def _flip(self, chance):
        flags = ["--yes", *(["--no-wait"] if chance.random() < 0.3 else [])]
        self._command(self.world, "off", *flags)
        name, fact = self._unique("native")
        self.world.claude_notes({f"{name}.md": note(name, body=fact)})
        self._acknowledge("native notes", name, fact)
        while not self._command(self.world, "on", *flags):
            pass

    def _kill(self, chance):
        victims = sorted(self._victims.copy(), key=lambda process: process.pid)
        commands = [process for process in victims if "mcp" not in process.args]
        roll = chance.random()
        if roll < 0.15 and not self._spares_worker.is_set() and (pid := self._worker()):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
                self.counts["killed workers"] += 1
        elif among := commands if roll > 0.97 else [] if roll > 0.5 else victims:
            chance.choice(among).kill()
            self.counts["kills"] += 1

    def _worker(self):
        with contextlib.suppress(ValueError):
            if worker_is_running(home := Home(self.world.store)):
                return int(home.lock("worker").read_text())
        return None

    def _watch_worker(self, _):
        if self._spares_worker.is_set() and (pid := self._worker()):
            with contextlib.suppress(OSError, IndexError):
                status = Path(f"/proc/{pid}/status").read_text()
                size, threads = (status.split(key)[1].split()[0] for key in ("VmRSS:", "Threads:"))
                files = len(os.listdir(f"/proc/{pid}/fd"))
                self.worker_samples.append((pid, int(size) / 1024, int(threads), files))


def processes_in(folder):
    """Those whose command line names it, as every worker's does."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if os.fsencode(folder) in (line := path.read_bytes()):
                found.append(line)
    return found
