import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import fleet_memory
from fleet_memory import FleetMemory, FleetMemoryError, NotFound, SecretFound, StaleRevision
from support.credentials import fake_token
from support.world import note, tree, write


@pytest.fixture
def fleet(world, capfd):
    before = tree(Path(os.environ["HOME"]), skip=())  # a browser may have been there
    yield FleetMemory(world.store, world.env)
    assert capfd.readouterr() == ("", "")
    assert tree(Path(os.environ["HOME"]), skip=()).keys() <= before.keys()


def test_every_public_name_can_be_imported():
    assert [
        getattr(fleet_memory, name).__name__ for name in fleet_memory.__all__
    ] == fleet_memory.__all__


@pytest.mark.parametrize("wait", [True, False])
@pytest.mark.worker
@pytest.mark.quick_first(1)
def test_the_switch(world, fleet, wait):
    world.claude_notes({"a.md": note("a")})
    before = tree(world.home)
    assert fleet.on(wait=wait).phase == ("on" if wait else "importing")
    fleet.wait()
    assert (fleet.status().phase, fleet.status().memories) == ("on", 1)
    fleet.off(wait=wait)
    fleet.wait()
    assert (fleet.retry().phase, tree(world.home)) == ("off", before)


def test_the_memory_operations(world, fleet):
    here = {"project": world.cwd}
    first = fleet.save("n", "About walruses", "one", **here)
    with pytest.raises(StaleRevision) as refusal:
        fleet.save("n", "d", "two", **here)
    assert refusal.value.current == first
    fleet.save("n", "About walruses", "two", revision=1, **here)
    assert fleet.revert("n", **here).body == "one"
    assert fleet.pin("n", **here).pinned
    assert (
        fleet.search("walruses", **here).memories
        == fleet.memories(**here)
        == [fleet.read("n", **here)]
    )
    assert fleet.memories() == []
    fleet.forget("n", **here)
    assert fleet.restore("n", **here).id == first.id
    fleet.forget("n", purge=True, **here)
    assert b"walrus" not in world.stored_bytes()


def test_refusals_are_our_errors(world, fleet):
    with pytest.raises(SecretFound):
        fleet.save("n", "d", fake_token(), scope="user")
    with pytest.raises(FleetMemoryError, match="project is unknown"):
        fleet.save("n", "d", "b")
    with pytest.raises(FleetMemoryError, match="Unknown scope"):
        fleet.read("n", scope="galaxy")
    with pytest.raises(TypeError, match="list of strings"):
        fleet.launch("claude", world.cwd, "-p hi")
    with pytest.raises(NotFound):
        fleet.end_session("nope")
    with pytest.raises(FleetMemoryError):
        FleetMemory(write(world.root / "a file", "") / "home", world.env).status()


def test_import_and_session_end(world, fleet):
    folder = write(world.root / "notes/a.md", "Text.").parent
    assert fleet.import_notes("markdown", folder, scope="user", dry_run=True)[0].status == "new"
    assert fleet.import_notes("markdown", folder, scope="user")[0].status == "new"
    fleet.end_session(fleet.launch("claude", world.cwd).session)
    assert world.ok("sessions")["sessions"][0]["ended"]


def test_threads_share_one_object_and_events_come_from_every_process(world, fleet):
    stop = threading.Event()
    with ThreadPoolExecutor(9) as pool:
        events = pool.submit(lambda: list(fleet.watch(stop, interval=0.02)))
        list(pool.map(lambda n: fleet.save(f"n{n}", "d", "b", project=world.cwd), range(40)))
        world.spawn("forget", "n3")
        stop.set()
    seen = [(event.action, event.name) for event in events.result()]
    assert sorted(seen[:-1]) == sorted(("save", f"n{n}") for n in range(40))
    assert seen[-1] == ("forget", "n3")
    assert fleet.changes(events.result()[-2].cursor) == events.result()[-1:]


@pytest.mark.slow
def test_the_orchestrator_example_runs(world):
    example = Path(__file__).parents[2] / "examples/orchestrator.py"
    done = world.spawn(command=[sys.executable, str(example)])
    assert "event: planner save queue" in done.stdout, done.stderr
    assert "Jobs go through one queue" in done.stdout
