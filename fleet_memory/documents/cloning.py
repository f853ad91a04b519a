"""A passing copy of a remote repository's latest commit."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.secrets import mask_secrets
from fleet_memory.core.text import shorten

SECONDS = 300
LARGEST_CLONE = 500 * 1024 * 1024
# A redirect could lead anywhere, and git cannot be asked to check where.
_SETTINGS = ("http.followRedirects=false", "transfer.bundleURI=false")


@contextlib.contextmanager
def cloned(url: str, env: Mapping[str, str]) -> Iterator[Path]:
    """With the user's own git settings, which is where their credentials are."""
    env = {name: value for name, value in env.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}
    env |= {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file"}
    settings = [part for each in _SETTINGS for part in ("-c", each)]
    with (
        tempfile.TemporaryDirectory(prefix="fleet-memory-") as folder,
        tempfile.TemporaryFile() as log,
    ):
        command = [
            "git",
            *settings,
            "clone",
            "--quiet",
            "--bare",
            "--depth=1",
            "--template=",
            "--",
            url,
            folder,
        ]
        quiet = subprocess.DEVNULL
        with subprocess.Popen(
            command, env=env, stdin=quiet, stdout=quiet, stderr=log, start_new_session=True
        ) as git:
            try:
                _wait(git, folder)
            finally:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(git.pid, signal.SIGKILL)
        if git.returncode:
            log.seek(0)
            said = " ".join(log.read(2_000).decode(errors="replace").split())
            raise InvalidInput(f"It cannot be cloned: {shorten(mask_secrets(said), 300)}")
        yield Path(folder)


def _wait(git: subprocess.Popen[bytes], folder: str) -> None:
    deadline = time.monotonic() + SECONDS
    while True:
        with contextlib.suppress(subprocess.TimeoutExpired):
            git.wait(0.2)
        with contextlib.suppress(FileNotFoundError):
            if sum(path.stat().st_size for path in Path(folder).rglob("*")) > LARGEST_CLONE:
                raise InvalidInput(f"It has over {LARGEST_CLONE:,} bytes.")
        if git.returncode is not None:
            return
        if time.monotonic() > deadline:
            raise InvalidInput(f"Cloning it took over {SECONDS} s.")
