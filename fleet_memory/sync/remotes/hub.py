"""The repository that `serve` offers to this user's other devices."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from fleet_memory.platform import files
from fleet_memory.platform.git import GitRepo
from fleet_memory.platform.home import Home
from fleet_memory.platform.locks import locked

PATH = "/git"
SETTINGS = ("core.sharedRepository=0600", "core.fsync=all", "core.hooksPath=/dev/null")


@contextmanager
def hub_locked(home: Home) -> Iterator[None]:
    """Hold the hub's lock. Use it around every git command that writes to the hub."""
    with locked(home.lock("hub"), -1):
        # So git's own locks are what a killed one left, and would refuse every later write.
        for leftover in (*home.hub.glob("*.lock"), *home.hub.glob("refs/**/*.lock")):
            leftover.unlink(missing_ok=True)
        yield


def create_hub(home: Home) -> None:
    repo = GitRepo(home.hub, SETTINGS, is_ours=True)
    with hub_locked(home):
        repo.create()
        repo.run("config", "gc.autoDetach", "false")  # so that it ends within our lock
        repo.run("config", "receive.fsckObjects", "true")
        repo.run("config", "receive.denyNonFastForwards", "false")  # a purge is one


def erase_replaced_history(home: Home) -> None:
    """Prune the hub's old history at once after a new root, where a git host might keep it."""
    repo, done = GitRepo(home.hub, SETTINGS, is_ours=True), home.hub / "only-root"
    with hub_locked(home):
        root = repo.run("rev-list", "--max-parents=0", "--all")
        if root != files.read_if_present(done):
            repo.run("repack", "-adqn")
            repo.run("prune", "--expire=now")
            files.write_atomically(done, root)
