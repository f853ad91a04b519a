"""The git repository of snapshots: one parentless commit each, so any one can go alone."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fleet_memory.core import files
from fleet_memory.core.errors import StoreUnavailable

if TYPE_CHECKING:
    from git import Git

_REFS = "refs/snapshots/"
_SETTINGS = ("core.sharedRepository=0600", "core.fsync=all", "core.logAllRefUpdates=false")


class SnapshotRepo:
    """The caller holds the snapshots lock."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def labels(self) -> dict[str, dict[str, Any]]:
        """Each snapshot's id and label, the oldest first."""
        if not self._exists():
            return {}
        listing = self._git("for-each-ref", "--format=%(refname:lstrip=2) %(subject)", _REFS)
        pairs = (line.split(" ", 1) for line in listing.decode().splitlines())
        labels = {snapshot_id: json.loads(label) for snapshot_id, label in pairs}
        return dict(sorted(labels.items(), key=lambda pair: pair[1]["at"]))

    def write(self, snapshot_id: str, label: Mapping[str, Any], tree: Mapping[str, bytes]) -> None:
        self._prepare()
        stream = [
            f"reset {_REFS}{snapshot_id}\ncommit {_REFS}{snapshot_id}\n".encode(),
            f"committer fleet-memory <> {int(label['at'])} +0000\n".encode(),
            _data(json.dumps(label).encode()),
        ]
        for path, content in tree.items():
            quoted = "".join(f"\\{byte:03o}" for byte in path.encode())
            stream += [f'M 100644 inline "{quoted}"\n'.encode(), _data(content)]
        self._git("fast-import", "--quiet", "--force", "--done", stdin=b"".join(stream) + b"done\n")

    def read(self, snapshot_id: str) -> dict[str, bytes]:
        listing = self._git("ls-tree", "-r", "-z", _REFS + snapshot_id).split(b"\0")[:-1]
        entries = [entry.split(b"\t", 1) for entry in listing]
        wanted = b"".join(about.split()[2] + b"\n" for about, _ in entries)
        blobs, at, tree = self._git("cat-file", "--batch", stdin=wanted), 0, {}
        for _, path in entries:
            start = blobs.index(b"\n", at) + 1
            at = start + int(blobs[at:start].split()[2]) + 1
            tree[path.decode()] = blobs[start : at - 1]
        return tree

    def delete(self, snapshot_id: str) -> None:
        self._git("update-ref", "-d", _REFS + snapshot_id)

    def erase_unreferenced(self) -> None:
        if self._exists():
            self._prepare()
            self._git("repack", "-adqn")
            self._git("prune", "--expire=now")

    def _exists(self) -> bool:
        return (self._folder / "objects").is_dir() and (self._folder / "HEAD").exists()

    def _prepare(self) -> None:
        # Under our lock no git is running here, so these are what a killed one left.
        for pattern in ("**/*.lock", "objects/**/tmp_*", "objects/pack/*.keep", "fast_import_*"):
            for leftover in self._folder.glob(pattern):
                leftover.unlink()
        if not self._exists():
            files.make_folder(self._folder)
            self._git("init", "--bare", "--quiet", "--template=", "--shared=0600")

    def _git(self, *args: str, stdin: bytes = b"") -> bytes:
        runner, failure = _runner(self._folder)
        command = ["git", *(part for setting in _SETTINGS for part in ("-c", setting)), *args]
        # The user's git settings and any repository that we are called from have no say here.
        env: dict[str, Any] = {name: None for name in os.environ if name.startswith("GIT_")}
        env |= {"GIT_DIR": str(self._folder), "GIT_CONFIG_GLOBAL": os.devnull}
        env |= {"GIT_CONFIG_NOSYSTEM": "1"}
        unset = [part for name, value in env.items() if value is None for part in ("-u", name)]
        with tempfile.TemporaryFile(dir=self._folder) as given:
            given.write(stdin)
            given.seek(0)
            try:
                output: bytes = runner.execute(
                    ["/usr/bin/env", *unset, *command] if unset else command,
                    istream=given,
                    env={name: value for name, value in env.items() if value is not None},
                    stdout_as_string=False,
                    strip_newline_in_stdout=False,
                )
            except failure as error:
                raise StoreUnavailable(f"Cannot use {self._folder}: {error}") from error
        return output


def _runner(folder: Path) -> tuple[Git, type[Exception]]:
    try:
        import git  # slow to import, and fails there and then without the git program
    except ImportError:
        raise StoreUnavailable("Snapshots need git. Install it, or put it on PATH.") from None
    return git.Git(folder), git.GitError


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)
