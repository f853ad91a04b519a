"""The team server on a real PostgreSQL, beside our git remote and a plain clone."""

import contextlib
import statistics
import sys
from pathlib import Path

import sqlalchemy as sa

from fleet_memory.adapters.manager import Plugins
from fleet_memory.app.memories import Memories
from fleet_memory.app.saving import Draft
from fleet_memory.core.memory import Scope
from fleet_memory.platform.home import Home
from fleet_memory.runtime import Runtime
from fleet_memory.server.accounts import Accounts
from fleet_memory.server.database import open_database
from fleet_memory.server.tables import files
from fleet_memory.store.principal import OWNER
from fleet_memory.store.remotes import PERSONAL
from fleet_memory.sync.engine import sync
from harness import PROGRAM, milliseconds

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.postgres import running_postgres
from support.real_agents import RealAgents
from support.team_server import TeamServerProcess
from support.world import World

TURNS, RUNNERS = 15, 5
SHOP = "https://example.invalid/acme/shop.git"
# Run inside the sandbox: the seconds from a command's start to the model's first request.
TIMER = """
import os, subprocess, sys, time
program, database, gate, *command = sys.argv[1:]
serving = [program, "team-server", "run", "--database", database]
with subprocess.Popen(serving, stdout=subprocess.PIPE) as server:
    server.stdout.readline()
    time.sleep(1)
    started, agent = time.perf_counter(), subprocess.Popen(command, stdout=subprocess.DEVNULL)
    while not os.path.exists(gate) and agent.poll() is None:
        time.sleep(0.005)
    print("ms", (time.perf_counter() - started) * 1000, flush=True)
    os.unlink(gate)
    agent.wait()
    server.terminate()
"""


def measure(make, notes, scratch):
    """`make` gives a new device, and `notes` a number of notes."""
    with contextlib.ExitStack() as stack:
        postgres, operator = (
            stack.enter_context(running_postgres()),
            stack.enter_context(World(scratch / "operator")),
        )
        servers = {
            name: TeamServerProcess(operator, postgres.new_database())
            for name in ("alone", "crowded")
        }
        for server in servers.values():
            stack.callback(server.kill)
        operator.git(operator.root, "init", "--bare", "remote.git")
        remotes = {"git": [operator.root / "remote.git"]}
        remotes |= {
            name: [each.url, "--key", each.account("dev")] for name, each in servers.items()
        }
        pairs = {
            name: _pair(stack, make, name, remote, notes(10_000))
            for name, remote in remotes.items()
        }
        _crowd(servers["crowded"].database)
        times = {f"{name}_ms": [] for name in pairs}
        for turn in range(TURNS):
            for name, pair in pairs.items():
                times[f"{name}_ms"].append(_one_change(pair, turn))
        found = {name: statistics.median(each) for name, each in times.items()}
        return found | _costs(servers["crowded"], pairs["crowded"])


def _pair(stack, make, name, remote, notes):
    devices = [stack.enter_context(make(f"{name}-{side}")) for side in "ab"]
    for each in devices:
        stack.enter_context(each.without_worker())
    devices[0].run("import", "markdown", devices[0].write_notes(notes), "--scope", "user")
    for each in devices:
        each.run("sync", "--remote", *remote)
    return [
        stack.enter_context(Runtime(Home(each.store), each.env, OWNER, None, Plugins()))
        for each in devices
    ]


def _one_change(pair, turn):
    here, there = pair
    saved = Memories(here.store, here.principal()).save(
        Draft(f"new-{turn}", "New", f"Change {turn}.", Scope.USER)
    )
    took = milliseconds(lambda: [sync(each, PERSONAL) for each in pair])
    if not there.store.records.get(saved.memory.id):
        raise RuntimeError("the change did not arrive")
    return took


def _crowd(database):
    """Add 499 accounts, with copies of the first one's files, to make 500,000 in all."""
    with open_database(database) as engine, engine.begin() as db:
        (own,) = db.scalars(sa.select(files.c.space).distinct())
        for number in range(499):
            Accounts(db).add(f"dev{number}", "first")
        others = sa.select(files.c.space).where(files.c.space != own).subquery()
        some = (
            sa.select(files)
            .where(files.c.space == own, files.c.kind == "memories")
            .limit(982)
            .subquery()
        )
        copies = sa.select(others.c.space, *list(some.c)[1:]).select_from(
            others.join(some, sa.true())
        )
        db.execute(files.insert().from_select(list(files.c), copies))
        db.execute(sa.text("ANALYZE"))


def _costs(server, pair):
    """The milliseconds that the server spends on a sync with no news, and on one with a change."""

    def spent():
        lines = server.request("GET", "/metrics").text.splitlines()
        return 1000 * sum(
            float(line.split()[-1])
            for line in lines
            if "request_seconds_sum" in line and "metrics" not in line
        )

    first = spent()
    for _ in range(100):
        sync(pair[0], PERSONAL)
    second = spent()
    for turn in range(TURNS, TURNS + 50):
        _one_change(pair, turn)
    with open_database(server.database) as engine, engine.connect() as db:
        size = db.scalar(sa.select(sa.func.pg_total_relation_size("files")))
        rows = db.scalar(sa.select(sa.func.count()).select_from(files))
    return {
        "poll_ms": (second - first) / 100,
        "exchange_ms": (spent() - second) / 50,
        "rows": rows,
        "row_bytes": size / rows,
    }


def first_prompt(make, notes, scratch):
    """A fresh runner's time to its first prompt, beside a clone and Claude Code's own start."""
    times = {"runner_ms": [], "agent_ms": [], "clone_ms": []}
    with running_postgres() as postgres, World(scratch / "owner") as owner, make("notes") as writer:
        server, folder = (
            TeamServerProcess(owner, postgres.new_database()),
            writer.write_notes(notes(1_000)),
        )
        owner.git(owner.cwd, "remote", "add", "origin", SHOP)
        owner.ok("import", "markdown", folder, "--scope", "project", "--yes")
        owner.ok("sync", "--remote", server.url, "--key", server.account("dev"))
        env = {
            "FLEET_MEMORY_REMOTE": "http://127.0.0.1:8788",
            "FLEET_MEMORY_KEY": server.key("dev", project=SHOP),
        }
        server.kill()
        # The sandbox has no way to the database's port, but it has to its socket.
        database = f"postgresql://test@/{server.database.rpartition('/')[2]}?host={postgres.folder}&port={postgres.port}"
        for args in (["init"], ["add", "."], ["commit", "--message=all"]):
            owner.git(folder, *args)
        for turn in range(RUNNERS):
            for name, command in (
                ("runner_ms", [PROGRAM, "attach", "claude", "--"]),
                ("agent_ms", ["claude"]),
            ):
                with World(scratch / f"{name}-{turn}") as runner:
                    runner.git(runner.cwd, "remote", "add", "origin", SHOP)
                    gate = str(runner.root / "gate")
                    through = [sys.executable, "-c", TIMER, PROGRAM, database, gate, *command]
                    run = RealAgents(runner).start(
                        "claude",
                        script=[{"text": "Done.", "pause": gate}],
                        env=env,
                        through=through,
                    )
                    if ("<fleet-memory>" in run.finish()[0]) != (name == "runner_ms"):
                        raise RuntimeError("the index did not arrive")
                    times[name].append(float(run.output().partition("ms ")[2].split()[0]))
            clone = ("clone", "--quiet", "--no-local", folder, f"clone-{turn}")
            times["clone_ms"].append(
                milliseconds(lambda clone=clone: owner.git(owner.root, *clone))
            )
    return {name: statistics.median(each) for name, each in times.items()}
