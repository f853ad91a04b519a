"""A temporary clone of a remote repository's latest commit."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from fleet_memory.core.errors import InvalidInput
from fleet_memory.platform.remote_git import RemoteFailed, run_remote_git

LARGEST_CLONE = 500 * 1024 * 1024
# A redirect could lead anywhere, and git cannot be asked to check where.
_SETTINGS = ("-c", "http.followRedirects=false", "-c", "transfer.bundleURI=false")
_CLONE = ("clone", "--quiet", "--bare", "--depth=1", "--template=")
_PROTOCOLS = {"GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file"}


@contextlib.contextmanager
def cloned(url: str, env: Mapping[str, str]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="fleet-memory-") as folder:

        def check_size() -> None:
            with contextlib.suppress(FileNotFoundError):
                if sum(path.stat().st_size for path in Path(folder).rglob("*")) > LARGEST_CLONE:
                    raise InvalidInput(f"It has over {LARGEST_CLONE:,} bytes.")

        try:
            args = [*_SETTINGS, *_CLONE, "--", url, folder]
            run_remote_git(args, {**env, **_PROTOCOLS}, check=check_size)
        except RemoteFailed as error:
            raise InvalidInput(f"It cannot be cloned: {error}") from None
        yield Path(folder)
