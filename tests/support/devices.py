"""Several homes that sync with one remote."""

import functools
import json

import pytest

from fleet_memory.adapters import manager
from fleet_memory.sync.records import memory_path
from support.world import write

BRANCH = "fleet-memory"


def bare_remote(world, name="remote.git"):
    world.git(world.root, "init", "--quiet", "--bare", name)
    return world.root / name


def sync_all(*devices):
    """Twice, since the first does not hear of the last one's changes."""
    for device in (*devices, *devices):
        device.ok("sync")


def bodies(device, *args, **how):
    return {memory["name"]: memory["body"] for memory in device.ok("list", *args, **how)}


def history_of(world, remote):
    """Every byte that a clone would get."""
    objects = world.git(remote, "rev-list", "--objects", "--all").decode().splitlines()
    return b"".join(world.git(remote, "cat-file", "-p", line[:40]) for line in objects)


def commits(world, remote):
    return int(world.git(remote, "rev-list", "--count", BRANCH))


def shared_file(world, remote, memory_id):
    return json.loads(world.git(remote, "show", f"{BRANCH}:{memory_path(memory_id)}"))


def plant(world, remote, files, links=()):
    """Push with plain git, as a broken or careless writer would."""
    clone = world.root / f"clone{len(list(world.root.glob('clone*')))}"
    world.git(world.root, "clone", "--quiet", "--branch", BRANCH, remote, clone)
    for path, content in files.items():
        write(clone / path, content if isinstance(content, str | bytes) else json.dumps(content))
    for path, target in links:
        (clone / path).parent.mkdir(exist_ok=True)
        (clone / path).symlink_to(target)
    world.git(clone, "add", "--all")
    world.git(clone, "commit", "--quiet", "--message=planted")
    world.git(clone, "push", "--quiet")


@pytest.fixture(autouse=True)
def plugins_loaded_once(monkeypatch):
    """Each sync would load every plugin again, which takes a sixth of these tests' time."""
    monkeypatch.setattr(manager, "Plugins", _plugins)


_plugins = functools.cache(manager.Plugins)
