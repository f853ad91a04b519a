"""The repository that `serve` offers to this user's other devices."""

import os
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO

from fleet_memory.platform import files
from fleet_memory.platform.git import GitRepo
from fleet_memory.platform.home import Home
from fleet_memory.platform.locks import locked
from fleet_memory.platform.programs import git_program, with_essentials

PATH = "/git"
_SECONDS = 300
_SETTINGS = ("core.sharedRepository=0600", "core.fsync=all", "core.hooksPath=/dev/null")


@contextmanager
def hub_locked(home: Home) -> Iterator[None]:
    """Hold the hub's lock. Use it around every git command that writes to the hub."""
    with locked(home.lock("hub"), -1):
        # So git's own locks are what a killed one left, and would refuse every later write.
        for leftover in (*home.hub.glob("*.lock"), *home.hub.glob("refs/**/*.lock")):
            leftover.unlink(missing_ok=True)
        yield


def create_hub(home: Home) -> None:
    repo = GitRepo(home.hub, _SETTINGS)
    with hub_locked(home):
        repo.create()
        repo.run("config", "gc.autoDetach", "false")  # so that it ends within our lock
        repo.run("config", "receive.fsckObjects", "true")
        repo.run("config", "receive.denyNonFastForwards", "false")  # a purge is one


def run_http_backend(
    home: Home, path: str, variables: Mapping[str, str], body: IO[bytes], output: IO[bytes]
) -> None:
    """Run `git http-backend`, found on `path`, with a request's CGI variables."""
    env = {
        "PATH": path,
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_PROJECT_ROOT": str(home.hub),
        "GIT_HTTP_EXPORT_ALL": "1",
        "REMOTE_USER": "device",
        **variables,
    }
    env = with_essentials(env)
    command = [
        git_program(env),
        *(part for each in _SETTINGS for part in ("-c", each)),
        "http-backend",
    ]
    with hub_locked(home):
        subprocess.run(command, env=env, stdin=body, stdout=output, timeout=_SECONDS, check=False)


def erase_replaced_history(home: Home) -> None:
    """Prune the hub's old history at once after a new root, where a git host might keep it."""
    repo, done = GitRepo(home.hub, _SETTINGS), home.hub / "only-root"
    with hub_locked(home):
        root = repo.run("rev-list", "--max-parents=0", "--all")
        if root != files.read_if_present(done):
            repo.run("repack", "-adqn")
            repo.run("prune", "--expire=now")
            files.write_atomically(done, root)
