"""What a released version stored opens whole. The packed homes are never made again."""

import contextlib
import json
import sqlite3
import time
from pathlib import Path

import pytest

from fleet_memory.core import clock
from fleet_memory.core.memory import DEFAULT_MODEL
from fleet_memory.store.schema import MIGRATIONS
from promises.stored_home import CONFIGS, unpack, without_worker
from support.devices import bodies
from support.world import World, messages, statuses, tree

HOMES = sorted(Path(__file__).parent.glob("format-*.tar.gz"))


@pytest.fixture(params=HOMES, ids=lambda path: path.name)
def answers(request, world, monkeypatch):
    packed_at, saved = unpack(request.param, world)
    gap = time.time() - packed_at
    monkeypatch.setattr(clock, "now", lambda: time.time() - gap)  # or the trash would expire
    with without_worker(world):
        yield saved


def within(now, then):
    """`now`, without the keys that were added since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: within(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(within, now, then))
    return now


def test_each_format_has_a_stored_home():
    assert len(HOMES) == len(MIGRATIONS)


@pytest.mark.quick_first(1)
@pytest.mark.posix("the packed homes hold paths of Linux")
def test_the_commands_say_what_they_said_then(world, answers):
    for reading, then in answers.items():
        if reading == "snapshots":  # its labels keep the folders of where it was packed
            then = {"snapshots": [{"id": each["id"]} for each in then["snapshots"]]}
        if reading == "config get":  # defaults, which no home stores
            then = then | {"index_characters": 25_000, "embedding_model": DEFAULT_MODEL}
            then |= {"auto_lint": "repository", "handoff_tokens": 6_000}
        assert within(world.ok(*reading.split()), then) == then, reading


@pytest.mark.quick_first(1)
@pytest.mark.posix("the packed homes hold paths of Linux")
def test_work_goes_on_in_it_and_off_gives_the_configs_back(world, answers):
    assert world.found("production") == ["deploys"]
    assert world.ok("conversations", "search", "zeppelin")["results"]
    assert world.ok("documents", "search", "refunds")["results"]
    assert statuses(world.ok("import", "claude")) == {"ports": "unchanged", "old": "forgotten"}
    world.ok("restore", "binned")
    world.ok("review", "approve", "held")
    world.ok("revert", "deploys", 1)
    assert {name: bodies(world)[name] for name in ("binned", "held", "deploys")} == {
        "binned": "The body of binned.",
        "held": "Read on the web.",
        "deploys": "Staging first, see [[missing]].",
    }
    assert world.ok("sync")["sent"] == 3
    world.ok("off", "--yes")
    assert {name: (world.home / name).read_text() for name in CONFIGS} == CONFIGS
    assert (world.claude_notes() / "airships.md").exists()


@pytest.mark.quick_first(1)
def test_its_remotes_and_its_bundle_fill_a_new_home(world, answers):
    then = {memory["name"]: memory["body"] for memory in answers["list --all"]}
    with World(world.root / "second") as second, without_worker(second):
        second.ok("sync", "--remote", world.root / "remote.git")
        second.ok("teams", "join", "platform", "--remote", world.root / "team.git", "--as", "Dev2")
        assert bodies(second, "--all") == then
    with World(world.root / "third") as third, without_worker(third):
        third.ok("import", "bundle", world.root / "bundle.jsonl")
        assert bodies(third, "--all") == then


@pytest.mark.parametrize("home", HOMES[:2], ids=lambda path: path.name)
def test_a_hook_that_comes_before_any_command_gives_the_memory(world, home):
    unpack(home, world)
    with without_worker(world):
        assert "deploys" in world.hook()
        told = {"conversation_id": "c1", "workspace_roots": [str(world.cwd)]}
        printed = world.hook_output("cursor", "sessionStart", stdin=json.dumps(told))
        assert "deploys" in json.loads(printed)["additional_context"]


@pytest.mark.parametrize(
    ("agent", "event", "payload", "refusal"),
    [
        (
            *("claude", "PreToolUse"),
            {"tool_name": "Bash", "tool_input": {"command": "git push --force"}},
            '"permissionDecision": "deny"',
        ),
        ("cursor", "beforeShellExecution", {"command": "git push --force"}, '"permission": "deny"'),
    ],
)
def test_a_hook_that_comes_before_any_command_has_the_guards(world, agent, event, payload, refusal):
    _, then = unpack(HOMES[1], world)  # format 1 had no guards
    with contextlib.closing(sqlite3.connect(world.store / "state.db")) as db, db:  # as `guard` did
        db.execute(
            "INSERT INTO guards VALUES (?, 'git push --force')", [then["show deploys"]["id"]]
        )
    where = {"session_id": "s9", "cwd": str(world.cwd), "workspace_roots": [str(world.cwd)]}
    with without_worker(world):
        printed = world.hook_output(agent, event, stdin=json.dumps(payload | where))
    assert refusal in printed and "Staging" in printed


@pytest.mark.parametrize("database", ["state.db", "archive.db"])
def test_a_home_from_a_newer_version_is_refused_untouched_by_every_door(on_world, database):
    world = on_world
    world.save("ports")
    world.ok("documents", "add", "--text", "Some text.")
    world.ok("worker", "stop")
    connection = sqlite3.connect(world.store / database)
    connection.execute("PRAGMA user_version = 99")
    connection.close()
    (world.store / "index.db").unlink(missing_ok=True)
    everything = database == "state.db"
    kept = world.home if everything else world.store
    before = tree(kept, skip=())
    commands = ["list", "status", "on --yes", "off --yes", "ui", "sync", "forget ports --purge"]
    for command in [*commands * everything, "documents", "conversations"]:
        assert "newer fleet-memory. Upgrade" in world.refused(*command.split())
    assert "newer fleet-memory" in world.mcp().refused("memory_history", action="list")
    if everything:
        done = world.spawn("hook", "claude", "SessionStart", stdin="{}")
        assert done.returncode == 0 and "newer fleet-memory" in done.stdout
        assert tree(kept, skip=()).items() - before.items() <= {
            (".fleet-memory/sessions.lock", b"")
        }
    assert before.items() >= {
        (k, v) for k, v in tree(kept, skip=()).items() if k.endswith(database)
    }


@pytest.mark.parametrize("first", ["hook", "command"])
@pytest.mark.quick_first(1)
@pytest.mark.posix("the packed homes hold paths of Linux")
def test_facts_that_format_1_imported_from_an_index_are_given_whole(world, first):
    _, then = unpack(Path(__file__).with_name("index-of-format-1.tar.gz"), world)
    index = (world.claude_notes() / "MEMORY.md").read_text()
    with without_worker(world):
        if first == "command":
            world.ok("list")
        text = world.hook()
        for fact in ("Ask before deleting", "Run ninja first", "the gateway moved to 7431"):
            assert fact in text
        assert "Run make" not in text and "zeppelin" not in text
        now = {memory["name"]: memory for memory in world.ok("list")}
        for memory in then["list"]:
            kept = ("id", "body", "updated", "author")
            assert [now[memory["name"]][key] for key in kept] == [memory[key] for key in kept]
        assert now["User preferences"]["description"].startswith("Covers: Short answers; Tabs")
        assert messages(world.ok("on", "--yes")).count("Codex will ask again") == 1
        assert "Codex will ask" not in messages(world.ok("on", "--yes"))
        world.ok("off", "--yes")
    assert (world.claude_notes() / "MEMORY.md").read_text() == index.replace("make", "ninja")
    assert {name: (world.home / name).read_text() for name in CONFIGS} == CONFIGS
