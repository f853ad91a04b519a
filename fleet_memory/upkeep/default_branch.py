"""What a repository's default branch holds, and once held. Nothing is fetched or changed."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path

from fleet_memory.core.checkout import Checkout, find_checkout
from fleet_memory.host.git import GitRepo

_USUAL_NAMES = ("main", "master", "trunk", "develop")
_REMEMBERED_COMMITS = 2_000
_WORDS_AT_ONCE = 200
_NO_PROSE = (":(top)", *(f":(top,exclude)*.{end}" for end in ("md", "rst", "txt", "adoc")))
_DEFINING = ("class", "struct", "interface", "type", "module", "enum", "trait", "const")
_WORD = re.compile(rb"\w+")


class DefaultBranch:
    def __init__(self, checkout: Checkout, git_dir: Path) -> None:
        self._checkout = checkout
        self._git_dir = git_dir
        self._repo = GitRepo(git_dir)
        listing = self._repo.run(
            "for-each-ref", "--format=%(refname) %(symref)", "refs/heads", "refs/remotes"
        )
        lines = listing.decode(errors="replace").splitlines()
        self._refs = dict(line.partition(" ")[::2] for line in lines)
        named = self._refs.get("refs/remotes/origin/HEAD", "").removeprefix("refs/remotes/origin/")
        names = filter(None, (named, *_USUAL_NAMES, checkout.branch))
        self.name = next((name for name in names if self._refs_of(name)), "")
        """Empty if there is no commit yet."""

    def has_merged(self, branch: str) -> bool:
        """A branch that is gone counts as merged: nothing more will come of it."""
        return branch in ("", self.name) or self._unmerged.isdisjoint(self._refs_of(branch))

    def has(self, path: str) -> bool:
        """From the root or any folder, since notes are written in subfolders too."""
        return path in self._endings and (path in self._paths or path not in self._renamed)

    def has_top_folder(self, path: str) -> bool:
        return path.partition("/")[0] in self._top_folders

    def fate_of(self, path: str) -> str | None:
        """Its new path, "" if it was deleted, or None if it is not known to have been there."""
        fate = self._fates.get(path)
        for _ in self._fates:
            if not fate or self.has(fate):
                break
            fate = self._fates.get(fate, "")
        return fate

    def is_in_a_working_tree(self, path: str) -> bool:
        return any(os.path.exists(tree / path) for tree in self._working_trees)

    def ignored(self, paths: Collection[str]) -> set[str]:
        tree = self._checkout.worktree.resolve()
        paths = [path for path in paths if os.path.realpath(tree / path) == str(tree / path)]
        asked = "".join(f"{path}\0{path}/\0" for path in paths).encode()
        args = ("check-ignore", "--no-index", "-z", "--stdin")
        found = (
            self._in(self._checkout.worktree).run(*args, stdin=asked, may_say_no=True)
            if asked
            else b""
        )
        return {path.rstrip("/") for path in found.decode(errors="replace").split("\0")}

    def mentioned(self, words: Collection[str]) -> set[str]:
        return _found(self._repo, words, self._ref)

    def in_code(self, words: Collection[str]) -> set[str]:
        """A changelog goes on naming what is gone."""
        return _found(self._repo, words, self._ref, "--", *_NO_PROSE)

    def defines(self, names: Collection[str]) -> set[str]:
        phrases = {f"{keyword} {name}" for name in names for keyword in _DEFINING}
        return {phrase.partition(" ")[2] for phrase in self.mentioned(phrases)}

    def in_a_working_tree(self, words: Collection[str]) -> set[str]:
        found = (_found(self._in(tree), words, "--untracked") for tree in self._working_trees)
        return set().union(*found)

    def once_mentioned(self, words: Collection[str]) -> set[str]:
        found = set()
        for some in _batches(words):
            patch = self._diffs(
                "-p",
                "-U0",
                "--no-textconv",
                "--no-ext-diff",
                f"-G{'|'.join(some)}",
                "--",
                *_NO_PROSE,
            )
            removed = (
                line for line in patch.split(b"\n") if line[:1] == b"-" and line[:4] != b"--- "
            )
            found |= {word.decode() for line in removed for word in _WORD.findall(line)} & set(some)
        return found

    @cached_property
    def _ref(self) -> str:
        """The local branch, unless the remote's is ahead of it."""
        local, *remote = self._refs_of(self.name)
        behind = remote and not self._repo.run("rev-list", "--max-count=1", local, f"^{remote[0]}")
        return remote[0] if behind else local

    @cached_property
    def _unmerged(self) -> set[str]:
        listing = self._repo.run("for-each-ref", "--format=%(refname)", f"--no-merged={self._ref}")
        return set(listing.decode(errors="replace").splitlines())

    @cached_property
    def _files(self) -> list[str]:
        listing = self._repo.run("ls-tree", "-rz", "--full-tree", "--name-only", self._ref)
        return listing.decode(errors="replace").split("\0")[:-1]

    @cached_property
    def _endings(self) -> set[str]:
        return {ending for path in self._paths for ending in _endings_of(path)}

    @cached_property
    def _paths(self) -> set[str]:
        return {*self._files, *(folder for path in self._files for folder in _folders_of(path))}

    @cached_property
    def _renamed(self) -> set[str]:
        """A bare file name still says the truth after a move into a folder."""
        return {old for old, new in self._changes if new and "/" in old}

    @cached_property
    def _changes(self) -> list[tuple[str, str]]:
        """Old and new paths, the latest first. A deletion has no new one."""
        listing = self._diffs("-M", "--diff-filter=DR", "--name-status", "-z")
        fields = iter(listing.decode(errors="replace").split("\0")[:-1])
        return [(next(fields), next(fields) if status[0] == "R" else "") for status in fields]

    @cached_property
    def _top_folders(self) -> set[str]:
        return {path.partition("/")[0] for path in self._files if "/" in path}

    @cached_property
    def _fates(self) -> dict[str, str]:
        fates: dict[str, str] = {}
        for old, new in self._changes:
            for ending in _endings_of(old):
                fates.setdefault(ending, new)
            for folder in _folders_of(old):
                inside = old.removeprefix(folder)
                moved = new.removesuffix(inside) if new.endswith(inside) else ""
                fates[folder] = fates.get(folder) or moved
        return fates

    @cached_property
    def _working_trees(self) -> list[Path]:
        trees = {self._checkout.root, self._checkout.worktree, *self._checkout.linked_worktrees}
        return [tree for tree in trees if (tree / ".git").exists()]

    @cached_property
    def _commits(self) -> bytes:
        return self._repo.run(
            "rev-list", "--topo-order", f"--max-count={_REMEMBERED_COMMITS}", self._ref
        )

    def _diffs(self, *args: str) -> bytes:
        return self._repo.run(
            "diff-tree", "--stdin", "--no-commit-id", "-r", *args, stdin=self._commits
        )

    def _refs_of(self, branch: str) -> list[str]:
        wanted = (f"refs/heads/{branch}", f"refs/remotes/origin/{branch}")
        return [ref for ref in wanted if ref in self._refs]

    def _in(self, tree: Path) -> GitRepo:
        return GitRepo(find_checkout(tree).git_dir or self._git_dir, worktree=tree)


def _found(repo: GitRepo, words: Collection[str], *where: str) -> set[str]:
    found: set[str] = set()
    for some in _batches(words):
        patterns = [part for word in some for part in ("-e", word)]
        output = repo.run("grep", "-IFwoh", "--no-color", *patterns, *where, may_say_no=True)
        found |= set(output.decode(errors="replace").splitlines())
    return found


def _batches(words: Iterable[str]) -> Iterator[list[str]]:
    ordered = sorted(words)
    return (ordered[at : at + _WORDS_AT_ONCE] for at in range(0, len(ordered), _WORDS_AT_ONCE))


def _folders_of(path: str) -> Iterator[str]:
    return (path[:at] for at, char in enumerate(path) if char == "/")


def _endings_of(path: str) -> list[str]:
    return [path, *(path[at + 1 :] for at, char in enumerate(path) if char == "/")]
