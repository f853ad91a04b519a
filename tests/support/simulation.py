"""Five devices that do random things, and an account of what must and must not be left."""

import contextlib
import os
import random
import re
import subprocess
import traceback
from unittest import mock

from fleet_memory.adapters.manager import Plugins
from fleet_memory.adapters.remote import Offline, Rejected
from fleet_memory.app import lifecycle
from fleet_memory.app.memories import Memories
from fleet_memory.app.saving import Draft
from fleet_memory.core import clock
from fleet_memory.core.errors import FleetMemoryError
from fleet_memory.core.memory import Scope
from fleet_memory.core.records import State
from fleet_memory.platform.home import Home
from fleet_memory.runtime import Runtime
from fleet_memory.store.principal import OWNER
from fleet_memory.store.remotes import PERSONAL
from fleet_memory.sync import engine
from fleet_memory.sync.conflicts import resolve_sync_conflict, sync_conflicts
from fleet_memory.sync.status import sync_status
from fleet_memory.worker.purge import finish_purges
from support.faults import Saboteur

FACT = r"fact\d{4}x"
WEIGHTS = {
    "save": 6,
    "add": 8,
    "replace": 5,
    "pin": 1,
    "rename": 1,
    "forget": 2,
    "restore": 1,
    "purge": 1,
    "sync": 14,
    "kill": 4,
    "unplug": 1,
    "resolve": 2,
}


class Simulation:
    def __init__(self, devices, url, seed):
        self.devices, self.url, self.random = devices, str(url), random.Random(seed)
        self.plugins = Plugins()
        self.skew = {each: self.random.uniform(-400, 400) * clock.DAY for each in devices}
        self.offline = set()
        self.facts = {}
        """The memory that each acknowledged fact was written to."""
        self.replaced, self.copied = set(), set()
        self.forgotten, self.restored, self.purged = set(), set(), set()
        self.kills = 0

    @contextlib.contextmanager
    def on(self, device):
        env = dict(device.env)
        if device in self.offline:
            nowhere = f"url.{device.root}/nowhere.insteadOf"
            env |= {
                "GIT_CONFIG_COUNT": "1",
                "GIT_CONFIG_KEY_0": nowhere,
                "GIT_CONFIG_VALUE_0": self.url,
            }
        now = clock.now
        with (
            mock.patch.object(clock, "now", lambda: now() + self.skew[device]),
            Runtime(Home(device.store), env, OWNER, device.cwd, self.plugins) as runtime,
        ):
            lifecycle.adopt_hand_edits(runtime)  # as every door does
            yield runtime

    def run(self, steps):
        for _ in range(steps):
            device = self.random.choice(self.devices)
            (action,) = self.random.choices(list(WEIGHTS), WEIGHTS.values())
            if action == "unplug":
                self.offline ^= {device}
            elif action == "kill":
                self.kill_while_syncing(device)
            else:
                with self.on(device) as runtime:
                    self.act(runtime, action, device)

    def act(self, runtime, action, device):
        if action == "sync":
            with contextlib.suppress(*[Offline, Rejected] * (device in self.offline)):
                sync(runtime, PERSONAL)
        elif action == "resolve":
            self.resolve(runtime)
        else:
            with contextlib.suppress(FleetMemoryError):  # a taken name: nothing is acknowledged
                self.change(runtime, action)

    def change(self, runtime, action):
        memories, fact = Memories(runtime.store, runtime.principal()), f"fact{len(self.facts):04}x"
        name = f"name{self.random.randrange(12)}"
        if action == "save":
            scope = self.random.choice([Scope.USER, Scope.PROJECT])
            self.facts[fact] = memories.save(Draft(name, "About", fact, scope)).memory.id
            return
        state = State.TRASHED if action == "restore" else State.LIVE
        found = sorted(
            (r.memory for r in runtime.store.records.ranked(None, state=state)),
            key=lambda m: m.body,
        )
        if not found:
            return
        memory = self.random.choice(found)
        lines = memory.body.split("\n")
        if action in ("add", "replace"):
            at = self.random.randrange(len(lines))
            gone = lines[at : at + (action == "replace")]
            lines[at : at + len(gone)] = [fact]
            memories.replace(memory, memory.content._replace(body="\n".join(lines)))
            self.facts[fact] = memory.id
            self.replaced.update(gone)
        elif action == "rename":
            memories.replace(memory, memory.content._replace(name=name))
        elif action == "pin":
            memories.pin(memory.id, not memory.pinned)
        else:
            getattr(memories, action)(memory.id)
            done = {"forget": self.forgotten, "restore": self.restored, "purge": self.purged}
            done[action].add(memory.id)
            # A conflict may have moved a fact out of the memory that it was written to.
            if action != "restore":
                self.replaced.update(fact for fact in lines if self.facts[fact] != memory.id)

    def kill_while_syncing(self, device):
        at = self.random.randrange(1, 25)
        if child := os.fork():
            code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            assert code in (0, -9)
            self.kills += code == -9
            return
        try:
            with self.on(device) as runtime, contextlib.suppress(Offline, Rejected):
                Saboteur("kill", at).install()
                sync(runtime, PERSONAL)
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)

    def resolve(self, runtime):
        for conflict in sync_conflicts(runtime.store):
            ours, theirs = conflict.memory.content, conflict.theirs
            resolve_sync_conflict(runtime.store, conflict, ours, "Both.", theirs)
            self.copied.update(re.findall(FACT, theirs.body))

    def settle(self):
        self.offline.clear()
        for _ in range(8):
            busy = 0
            for device in self.devices:
                with self.on(device) as runtime:
                    outcome = sync(runtime, PERSONAL)
                    self.resolve(runtime)
                    busy += outcome.sent + outcome.received
                    busy += sync_status(runtime.store).state != "ready"
            if not busy:
                return
        raise AssertionError("the devices never came to rest")

    def check(self, remote_history):
        views = []
        for device in self.devices:
            with self.on(device) as runtime:
                live = (record.memory for record in runtime.store.records.ranked(None))
                views.append({memory.id: (memory.scope, memory.content) for memory in live})
        assert all(view == views[0] for view in views)
        assert len({(scope, content.name) for scope, content in views[0].values()}) == len(views[0])
        assert not views[0].keys() & (self.purged | (self.forgotten - self.restored))
        gone = self.forgotten | self.purged
        kept = {fact for fact, owner in self.facts.items() if owner not in gone} - self.replaced
        lost = kept - set(re.findall(FACT, str(views[0])))
        assert kept and not lost, lost
        erased = {fact for fact, owner in self.facts.items() if owner in self.purged} - self.copied
        for held in (remote_history, *map(_everything, self.devices)):
            assert not erased & {fact.decode() for fact in re.findall(FACT.encode(), held)}


def _everything(device):
    unpacked = b""
    with contextlib.suppress(subprocess.CalledProcessError):  # it was purged, or is a server's
        unpacked = device.git(
            device.store / "mirrors/own.git", "cat-file", "--batch-all-objects", "--batch"
        )
    return device.stored_bytes() + unpacked


def sync(runtime, remote):
    """As the worker and the command do it."""
    outcome = engine.sync(runtime, remote)
    finish_purges(runtime.store)
    return outcome
