"""Running git against a remote: with the user's config, no prompts, and a timeout."""

import contextlib
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from fleet_memory.core.errors import FleetMemoryError
from fleet_memory.core.secrets import mask_secrets
from fleet_memory.core.text import shorten
from fleet_memory.platform.programs import APART, git_program, kill_group

TRANSFER_SECONDS = 300
_CHECK_EVERY = 0.2
# What the repository of a calling git hook would leave in the environment.
_OF_ANOTHER_REPOSITORY = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"),
    *("GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_NAMESPACE", "GIT_SHALLOW_FILE"),
)


class RemoteFailed(FleetMemoryError):
    pass


class RemoteTimedOut(RemoteFailed):
    pass


def run_remote_git(
    args: Sequence[str],
    env: Mapping[str, str],
    cwd: Path | None = None,
    check: Callable[[], None] = lambda: None,
    seconds: float = TRANSFER_SECONDS,
) -> bytes:
    """Run git with `args` and return its output. Raise RemoteFailed on failure or timeout.

    `check` is called while git runs and once at the end, and can abort it by raising.
    """
    env = {name: value for name, value in env.items() if name not in _OF_ANOTHER_REPOSITORY}
    with subprocess.Popen(
        [git_program(env), *args],
        env=env | {"GIT_TERMINAL_PROMPT": "0"},
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        **APART,
    ) as git:
        try:
            output, said = _wait(git, check, seconds)
        finally:
            if git.returncode is None:
                kill_group(git.pid)
                git.kill()
    check()
    if git.returncode:
        words = (said + output)[:4_000].decode(errors="replace").split()
        raise RemoteFailed(shorten(mask_secrets(" ".join(words)), 300))
    return output


def _wait(
    git: subprocess.Popen[bytes], check: Callable[[], None], seconds: float
) -> tuple[bytes, bytes]:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(subprocess.TimeoutExpired):
            return git.communicate(timeout=_CHECK_EVERY)
        check()
    raise RemoteTimedOut(f"It did not finish in {seconds:.0f} s.")
