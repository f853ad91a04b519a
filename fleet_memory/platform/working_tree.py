"""Asking git about a working copy, quickly enough for a hook."""

import contextlib
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from fleet_memory.core.memory import Memory
from fleet_memory.core.references import NO_PROSE, references_in
from fleet_memory.platform.checkout import Checkout, relative
from fleet_memory.platform.programs import git_program

_MOST_LOOKED_FOR = 200
_SECONDS = 0.3
_OTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_LITERAL_PATHSPECS")


def sightings(memory: Memory, checkout: Checkout) -> dict[str, bool]:
    """Return whether a working copy has each reference right now, by `Reference.key`.

    Commit dates cannot tell this, since an agent saves its note before the change is committed.
    """
    references = references_in(memory)[:_MOST_LOOKED_FOR]
    paths = (each for each in references if each.path)
    found = {each.key: os.path.lexists(checkout.worktree / each.path) for each in paths}
    if symbols := [each for each in references if each.symbol]:
        patterns = [f"-e{each.symbol}" for each in symbols]
        search = ["grep", "-IFwoh", "--no-color", *patterns, "--", *NO_PROSE]
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):  # then the dates decide
            done = _git(checkout, search, _SECONDS)
            if done.returncode in (0, 1):
                found |= {each.key: each.symbol.encode() in done.stdout.split() for each in symbols}
    return found


def git_state(checkout: Checkout) -> list[str]:
    """Return the branch, the last commit and the uncommitted changes, as git prints them."""
    options = ("--no-optional-locks", "-c", "color.ui=never", "-c", "core.quotePath=off")
    status = ("status", "--short", "--branch")
    last_commit = ("log", "-1", "--format=last commit: %h %s", "--no-show-signature")
    lines: list[str] = []
    for args in (status, last_commit):
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):  # the reader can run git too
            done = _git(checkout, [*options, *args], 2)
            lines[1:1] = done.stdout.decode(errors="replace").splitlines()
    return [re.sub("^## ", "branch: ", line) for line in lines]


def _git(checkout: Checkout, args: list[str], seconds: float) -> subprocess.CompletedProcess[bytes]:
    command, folder = [git_program(os.environ), "-c", "core.fsmonitor=", *args], checkout.worktree
    return subprocess.run(command, cwd=folder, input=b"", capture_output=True, timeout=seconds)


def ignored_among(root: Path, paths: Sequence[Path], env: Mapping[str, str]) -> set[Path] | None:
    """Return those of a working copy's files that git ignores; None if it does not say."""
    # git refuses a path that leads through a link, so the link is asked about.
    links = (next((p for p in reversed(each.parents) if p.is_symlink()), each) for each in paths)
    asked = {path: f"./{relative(link, root)}" for path, link in zip(paths, links, strict=True)}
    given = b"".join(os.fsencode(each) + b"\0" for each in asked.values())
    env = {name: value for name, value in env.items() if name not in _OTHER_REPOSITORY}
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        command = [git_program(env), "-c", "core.fsmonitor=", "check-ignore", "-z", "--stdin"]
        done = subprocess.run(
            command, cwd=root, env=env, input=given, capture_output=True, timeout=2
        )
        if done.returncode in (0, 1):
            said = done.stdout.split(b"\0")
            return {path for path, as_ in asked.items() if os.fsencode(as_) in said}
    return None
