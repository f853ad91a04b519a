"""Which of a working tree's files differ from its last commit, quickly enough for a hook."""

import contextlib
import os
import subprocess
from collections.abc import Sequence

from fleet_memory.platform.checkout import Checkout
from fleet_memory.platform.programs import git_program

_SECONDS = 1.0
_OPTIONS = ("--no-optional-locks", "--literal-pathspecs", "-c", "core.fsmonitor=")


def uncommitted(checkout: Checkout, among: Sequence[str] = ()) -> list[str] | None:
    """Return the changed, new and deleted files, from the root; None if git does not say."""
    options = ("--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules")
    printed = _printed(checkout, "status", *options, "--", *among)
    return None if printed is None else [each[3:] for each in printed.split("\0") if each]


def committed_since(checkout: Checkout, moment: float) -> dict[str, int]:
    """Return when each file was last committed, for the commits since a moment."""
    # The author's date, since a rebase renews the other. No path starts with a slash.
    options = ("--format=/%at", "-z", "--name-only", "--no-renames", "--no-show-signature")
    printed = _printed(checkout, "log", f"--since=@{int(moment)}", "-200", *options)
    found, at = dict[str, int](), 0
    for word in (each.removeprefix("\n") for each in (printed or "").split("\0")):
        if word.startswith("/"):
            at = int(word[1:]) if word[1:].isdecimal() else 0
        elif word:
            found[word] = max(at, found.get(word, 0))
    return found


def _printed(checkout: Checkout, *args: str) -> str | None:
    if not checkout.git_dir:
        return None
    # A hook may inherit the variables of another repository.
    others = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
    env = {name: value for name, value in os.environ.items() if name not in others}
    with contextlib.suppress(OSError, ValueError, subprocess.TimeoutExpired):
        command, folder = [git_program(env), *_OPTIONS, *args], checkout.worktree
        done = subprocess.run(
            command, cwd=folder, env=env, input=b"", capture_output=True, timeout=_SECONDS
        )
        return None if done.returncode else os.fsdecode(done.stdout)
    return None
