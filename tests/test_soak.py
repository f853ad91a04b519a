"""A short run by default. `make soak` is the long one."""

import os
import statistics
import sys

import pytest

from support.devices import bare_remote, bodies, history_of, sync_all
from support.embedding_model import model_folder
from support.mishaps import MISHAPS
from support.soak import GUARDED, SHARED, Soak, processes_in
from support.world import World, eventually, note, write

pytestmark = [pytest.mark.slow, pytest.mark.processes]

SESSIONS, SECONDS, SEED = map(int, os.environ.get("FLEET_MEMORY_TESTS_SOAK", "8 20 1").split())
PURGED, EXCLUDED = "The zeppelin is secret.", "Their margins are thin."
CONFIGS = {".claude/settings.json": '{"theme": "dark"}\n', ".codex/config.toml": "# mine\n"}


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_sessions_imports_syncs_edits_flips_kills_and_mishaps_lose_nothing(
    world, tmp_path, monkeypatch
):
    for name, text in CONFIGS.items():
        write(world.home / name, text)
    world.ok("config", "set", "writes_per_turn", 0)
    world.ok("config", "set", "embedding_model", model_folder())
    remote = bare_remote(world)
    with World(tmp_path / "other") as other:
        for device in (world, other):
            device.git(device.cwd, "remote", "add", "origin", "https://example.invalid/shop.git")
            device.ok("sync", "--remote", remote)
        for name in SHARED:
            world.save(name)
        world.save("no-force")
        world.ok("guard", "no-force", GUARDED)
        world.save("style", None, "--scope", "user")
        world.claude_notes({"purged.md": note("purged", body=PURGED)})
        world.ok("on", "--yes")
        world.ok("forget", "purged", "--purge")
        world.save("client", EXCLUDED, cwd=world.repo("client/api"))
        world.ok("projects", "exclude", world.home / "repos/client")

        soak = Soak(world, other, SEED)
        soak.run(SESSIONS, SECONDS)
        samples = list(soak.worker_samples)
        for mishap in MISHAPS:
            mishap(world, monkeypatch)
            soak.run(2, max(SECONDS / 20, 2))
        print(dict(soak.counts), f"slowest hook: {soak.slowest_hook:.1f} s")
        assert soak.faults == []
        assert all(soak.counts[kind] for kind in ("saves", "hand edits", "kills", "hooks"))

        world.ok("on", "--yes")
        sync_all(world, other)
        kept = bodies(world)
        assert kept == bodies(other)
        promised = {f: name for f, name in soak.facts.items() if name not in soak.maybe_forgotten}
        assert [(name, f) for f, name in promised.items() if f not in kept.get(name, "")] == []
        assert {"purged", *soak.forgotten}.isdisjoint(kept)
        on_remote = history_of(world, remote)
        assert EXCLUDED.encode() not in on_remote
        assert PURGED.encode() not in on_remote + world.stored_bytes()
        assert world.ok("conflicts")["conflicts"] == []
        assert world.ok("doctor")["ok"]

        world.ok("off", "--yes")
        assert {name: (world.home / name).read_text() for name in CONFIGS} == CONFIGS
        world.ok("worker", "wait")
        eventually(lambda: not processes_in(tmp_path))
    if SECONDS >= 300:  # before that, the worker is still warming up
        assert_no_growth(samples)


def assert_no_growth(samples):
    assert len({pid for pid, *_ in samples}) == 1, "the worker died by itself"
    quarter = len(samples) // 4
    early, late = (
        [statistics.median(column) for column in list(zip(*part, strict=True))[1:]]
        for part in (samples[quarter : 2 * quarter], samples[-quarter:])
    )
    print("the worker's MB, threads and files:", early, "then", late)
    assert late[0] < early[0] * 1.1 and late[1] <= early[1] + 4 and late[2] <= early[2] + 12
