"""Running git on one repository. The user's git config applies only to remote operations."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from fleet_memory.core.errors import StoreUnavailable
from fleet_memory.platform import files
from fleet_memory.platform.programs import git_program
from fleet_memory.platform.remote_git import TRANSFER_SECONDS, run_remote_git

# A repository's own config could otherwise start a program, or fetch, on a plain read.
_INERT = ("core.fsmonitor=false", "protocol.allow=never", "core.longpaths=true")


def data_block(content: bytes) -> bytes:
    """Return a file's or message's bytes as a `data` command for `git fast-import`."""
    return b"data %d\n%s\n" % (len(content), content)


class TreeEntry(NamedTuple):
    path: str
    is_file: bool
    """False for a symlink or a submodule."""
    blob: str
    size: int


class GitRepo:
    def __init__(
        self,
        git_dir: Path,
        settings: Sequence[str] = (),
        worktree: Path | None = None,
    ) -> None:
        self._worktree = worktree
        self._git_dir = git_dir
        self._settings = [part for each in (*_INERT, *settings) for part in ("-c", each)]

    def run(self, *args: str, stdin: bytes = b"", may_say_no: bool = False) -> bytes:
        """Run git and return its output, or raise StoreUnavailable.

        With `may_say_no`, exit status 1 gives empty output instead, as suits `git grep`.
        """
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        env |= {"GIT_DIR": str(self._git_dir), "GIT_CONFIG_GLOBAL": os.devnull, "LC_ALL": "C"}
        env |= {"GIT_CONFIG_NOSYSTEM": "1", "GIT_OPTIONAL_LOCKS": "0"}
        env |= {"GIT_WORK_TREE": str(self._worktree)} if self._worktree else {}
        folder = self._worktree or self._git_dir
        try:
            done = subprocess.run(
                [git_program(env), *self._settings, *args],
                cwd=folder if os.path.isdir(folder) else None,
                env=env,
                input=stdin,
                capture_output=True,
            )
        except FileNotFoundError:
            raise StoreUnavailable("This needs git. Install it, or put it on PATH.") from None
        if done.returncode and not (may_say_no and done.returncode == 1):
            said = " ".join(done.stderr.decode(errors="replace").split())
            raise StoreUnavailable(f"Cannot use {self._git_dir}: {said}")
        return b"" if done.returncode else done.stdout

    def create(self, object_format: str = "") -> None:
        """Create the repository, bare and private. An existing one keeps its contents."""
        files.make_folder(self._git_dir)
        chosen = [f"--object-format={object_format}"] if object_format else []
        self.run("init", "--bare", "--quiet", "--template=", "--shared=0600", *chosen)

    def talk(self, *args: str, env: Mapping[str, str], seconds: float = TRANSFER_SECONDS) -> bytes:
        """Run a git command that contacts a remote, and return its output."""
        ours = [f"--git-dir={self._git_dir}", *self._settings]
        return run_remote_git([*ours, *args], env, self._git_dir, seconds=seconds)

    def entries_for(self, blobs: Mapping[str, str]) -> list[TreeEntry]:
        """Return an entry, with its size, for each path in a mapping of paths to object ids."""
        wanted = "".join(f"{blob}\n" for blob in blobs.values()).encode()
        answers = self.run("cat-file", "--batch-check", stdin=wanted).decode().splitlines()
        return [
            TreeEntry(path, kind == "blob", blob, int(size[0]) if size else 0)
            for path, (blob, kind, *size) in zip(blobs, map(str.split, answers), strict=True)
        ]

    def entries(self, ref: str) -> list[TreeEntry]:
        found = []
        for line in self.run("ls-tree", "-rlz", "--full-tree", ref).split(b"\0")[:-1]:
            about, path = line.split(b"\t", 1)
            mode, _, blob, size = about.decode().split()
            is_file = mode.startswith("100") and size.isdecimal()
            found.append(TreeEntry(os.fsdecode(path), is_file, blob, int(size) if is_file else 0))
        return found

    def contents(self, entries: Sequence[TreeEntry]) -> dict[str, bytes]:
        wanted = "".join(f"{entry.blob}\n" for entry in entries).encode()
        blobs, at, tree = self.run("cat-file", "--batch", stdin=wanted), 0, {}
        for entry in entries:
            start = blobs.index(b"\n", at) + 1
            at = start + entry.size + 1
            tree[entry.path] = blobs[start : at - 1]
        return tree
