"""A kill, a full disk and a read-only one, at every write of `on` and `off`."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from support.world import note, tree, write

pytestmark = pytest.mark.slow

FAULTS = ("kill", "disk full", "read-only")
_STEP, _, _SEED = os.environ.get("FLEET_MEMORY_TESTS_WRITES", "1").partition(":")
STEP = int(_STEP)
"""With `3:SEED`, only every third write is tried."""
INDEX = (
    "- [Keep](keep.md) — k\n- [Edit](edit.md) — e\n- [Drop](drop.md) — d\n\n## Build\nRun make.\n"
)
IMPORTED = {"Build": "Run make."} | {n: f"The body of {n}." for n in ("keep", "edit", "drop")}


@pytest.fixture
def lived_in(world):
    world.claude_notes(
        {f"{n}.md": note(n) for n in ("keep", "edit", "drop")} | {"MEMORY.md": INDEX}
    )
    write(world.claude / "settings.json", '{\n\t"autoMemoryEnabled": true\n}')
    write(world.home / ".claude.json", '{"numStartups": 3}\n')
    write(world.codex / "config.toml", "# mine\n[features]\nmemories = true\n")
    return world


def after_each_fault(world, args, fault):
    job = {"home": str(world.home), "cwd": str(world.cwd), "args": args, "fault": fault}
    job |= {"first": random.Random(f"{_SEED} {fault}").randint(1, STEP), "step": STEP}
    driver = Path(__file__).parents[1] / "support/faults.py"
    command = [sys.executable, "-P", driver, write(world.root / "job.json", json.dumps(job))]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=world.env, stdin=pipe, stdout=pipe, text=True) as process:
        for line in process.stdout:
            outcome = json.loads(line)
            assert outcome["code"] in ((-9,) if fault == "kill" else (0, 1)), outcome
            yield outcome["at"]
            print(file=process.stdin, flush=True)
    assert process.returncode == 0


def recover(world, fault):
    """After a kill any command carries on; after a failure `retry` skips the wait."""
    return world.ok("status" if fault == "kill" else "retry")["phase"]


def bodies(world):
    return {memory["name"]: memory["body"] for memory in world.ok("list")}


def native_memory_is_off(world):
    return json.loads((world.claude / "settings.json").read_text())["autoMemoryEnabled"] is False


@pytest.mark.parametrize("fault", FAULTS)
def test_on_recovers_from_a_fault_at_every_write(lived_in, fault):
    world, phases = lived_in, []
    original = tree(world.home)
    for at in after_each_fault(world, ["on", "--yes"], fault):
        if native_memory_is_off(world):
            assert len(list(world.store.glob("memories/**/*.md"))) == len(IMPORTED), at
        phases.append(recover(world, fault))
        if phases[-1] == "off":  # the wish itself was never recorded
            assert tree(world.home) == original, at
            continue
        assert (phases[-1], native_memory_is_off(world)) == ("on", True), at
        assert bodies(world) == IMPORTED, at
        assert "fleetmem" in (world.codex / "config.toml").read_text(), at
        world.ok("off", "--yes")
        assert tree(world.home) == original, at
    assert phases.count("on") > 40 // STEP
    assert phases == sorted(phases)
    print(f"{len(phases)} writes")


@pytest.mark.parametrize("fault", FAULTS)
def test_off_recovers_from_a_fault_at_every_write(lived_in, fault):
    world, phases = lived_in, []
    folder = world.claude_notes()
    configs = tree(world.home, skip=(".fleet-memory", ".git", "memory"))
    world.ok("on", "--yes")
    world.save("fresh", "A new fact.")
    world.rewrite("edit", "Edited here.")
    world.ok("forget", "drop")
    expected, switched = bodies(world), tree(world.home)
    for at in after_each_fault(world, ["off", "--yes"], fault):
        if not native_memory_is_off(world):
            assert "A new fact." in (folder / "fresh.md").read_text(), at
        phases.append(recover(world, fault))
        assert bodies(world) == expected, at
        if phases[-1] == "on":  # the wish itself was never recorded
            assert tree(world.home) == switched, at
            continue
        assert phases[-1] == "off", at
        assert tree(world.home, skip=(".fleet-memory", ".git", "memory")) == configs, at
        assert set(tree(folder)) == {"MEMORY.md", "keep.md", "edit.md", "fresh.md"}, at
        assert "Edited here." in (folder / "edit.md").read_text(), at
        index = INDEX.replace("- [Drop](drop.md) — d\n", "") + "- [fresh](fresh.md) — About it\n"
        assert (folder / "MEMORY.md").read_text() == index, at
        assert note("drop").encode() in world.stored_bytes(), at
        assert set(world.ok("import", "claude")["counts"]) == {"unchanged"}, at
    assert phases.count("off") > 30 // STEP
    print(f"{len(phases)} writes")
