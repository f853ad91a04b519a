"""The git repository of snapshots. Each is a parentless commit, so it can be deleted alone."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fleet_memory.platform.git import GitRepo, data_block

_REFS = "refs/snapshots/"
_SETTINGS = ("core.sharedRepository=0600", "core.fsync=all", "core.logAllRefUpdates=false")


class SnapshotRepo:
    """Reads and writes snapshot commits. The caller must hold the snapshots lock."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._repo = GitRepo(folder, _SETTINGS, is_ours=True)

    def labels(self) -> dict[str, dict[str, Any]]:
        """Return each snapshot's label by its id, the oldest first."""
        if not self._exists():
            return {}
        listing = self._repo.run("for-each-ref", "--format=%(refname:lstrip=2) %(subject)", _REFS)
        pairs = (line.split(" ", 1) for line in listing.decode().splitlines())
        labels = {snapshot_id: json.loads(label) for snapshot_id, label in pairs}
        return dict(sorted(labels.items(), key=lambda pair: pair[1]["at"]))

    def write(self, snapshot_id: str, label: Mapping[str, Any], tree: Mapping[str, bytes]) -> None:
        self._prepare()
        stream = [
            f"reset {_REFS}{snapshot_id}\ncommit {_REFS}{snapshot_id}\n".encode(),
            f"committer fleet-memory <> {int(label['at'])} +0000\n".encode(),
            data_block(json.dumps(label).encode()),
        ]
        for path, content in tree.items():
            quoted = "".join(f"\\{byte:03o}" for byte in path.encode())
            stream += [f'M 100644 inline "{quoted}"\n'.encode(), data_block(content)]
        self._repo.run(
            "fast-import", "--quiet", "--force", "--done", stdin=b"".join(stream) + b"done\n"
        )

    def read(self, snapshot_id: str) -> dict[str, bytes]:
        return self._repo.contents(self._repo.entries(_REFS + snapshot_id))

    def delete(self, snapshot_id: str) -> None:
        self._repo.run("update-ref", "-d", _REFS + snapshot_id)

    def erase_unreferenced(self) -> None:
        if self._exists():
            self._prepare()
            self._repo.run("repack", "-adqn")
            self._repo.run("prune", "--expire=now")

    def _exists(self) -> bool:
        return (self._folder / "objects").is_dir() and (self._folder / "HEAD").exists()

    def _prepare(self) -> None:
        # Under our lock no git is running here, so these are what a killed one left.
        for pattern in ("**/*.lock", "objects/**/tmp_*", "objects/pack/*.keep", "fast_import_*"):
            for leftover in self._folder.glob(pattern):
                leftover.unlink()
        if not self._exists():
            self._repo.create()
