"""What befalls a home between two stretches of the soak, and what its user then does."""

import shutil
from functools import partial

from promises.stored_home import without_worker
from support.damage import DAMAGES
from support.days import set_clock
from support.isolation import home_variables


def _at_rest(world):
    world.ok("on", "--yes")
    world.ok("worker", "wait")
    world.ok("worker", "stop")


def _damage(name, how, world, _):
    _at_rest(world)
    world.ok("documents", "add", "--text=A handbook.")
    world.ok("worker", "stop")
    DAMAGES[how](world.store / name)
    world.ok("doctor", "--fix", "--yes")


def _move(world, _):
    _at_rest(world)
    old, world.home = world.home, world.home.with_name("moved")
    shutil.copytree(old, world.home, symlinks=True, ignore=shutil.ignore_patterns("*.sock"))
    shutil.rmtree(old)
    for name in ("store", "claude", "codex", "cwd"):
        setattr(world, name, world.home / getattr(world, name).relative_to(old))
    world.env |= home_variables(world.home)


def _jump(world, monkeypatch):
    _at_rest(world)
    trash = world.names("--trash")
    with without_worker(world), monkeypatch.context() as patch:
        set_clock(patch, 365)
        world.ok("worker", "now")
    assert set(trash) <= set(world.names("--trash"))


MISHAPS = (
    _jump,
    partial(_damage, "state.db", "scrambled"),
    partial(_damage, "archive.db", "overwritten"),
    partial(_damage, "index.db", "scrambled"),
    _move,
    partial(_damage, "state.db", "emptied"),
)
