"""Repositories that keep their refs in reftables, or name their objects by SHA-256."""

import os
import re
import shutil
import subprocess

import pytest

from fleet_memory.platform.checkout import find_checkout
from fleet_memory.platform.files import remove_tree
from fleet_memory.worker import upkeep
from support.devices import bodies, commits, sync_all
from support.real_agents import INSTALLED, skip_or_fail


@pytest.fixture
def new_git(tmp_path, monkeypatch):
    """Puts a git that knows reftables on the PATH of the worlds that are made next."""
    for program in filter(None, (shutil.which("git"), shutil.which(INSTALLED / "git/bin/git"))):
        version = re.findall(rb"\d+", subprocess.check_output([program, "--version"]))
        if tuple(map(int, version[:2])) >= (2, 48):
            (tmp_path / "new-git").mkdir()
            (tmp_path / "new-git/git").symlink_to(program)
            return monkeypatch.setenv("PATH", f"{tmp_path}/new-git:{os.environ['PATH']}")
    return skip_or_fail("git is older than 2.48 (`make git` needs micromamba)", "git")


def reftable(world, object_format="sha1"):
    remove_tree(world.cwd / ".git")
    formats = ("--ref-format=reftable", f"--object-format={object_format}")
    world.git(world.cwd, "init", "--initial-branch=main", *formats)
    return lambda *args, cwd=world.cwd: world.git(cwd, *args)


@pytest.mark.slow
@pytest.mark.parametrize(("object_format", "block"), [("sha1", 4096), ("sha256", 500)])
def test_the_branch_of_a_reftable_repository_is_the_one_that_git_names(
    new_git, world, object_format, block
):
    git, side = reftable(world, object_format), world.home / "side"
    git("config", "reftable.blockSize", block)
    steps = [
        ("status",),
        ("commit", "--allow-empty", "--message=start"),
        ("tag", "--annotate", "--message=first", "v1"),
        ("checkout", "-b", "příliš/" + "long" * 35),
        *(("update-ref", f"{letter * 30}_HEAD", "HEAD") for letter in "ABCDEFG"),
        ("pack-refs", "--all"),
        ("checkout", "--detach"),
        ("checkout", "main"),
        ("worktree", "add", side),
        ("branch", "--move", "main", "trunk"),
        ("pack-refs", "--all"),
    ]
    for step in steps:
        git(*step)
        for folder in filter(os.path.isdir, (world.cwd, side)):
            named = git("branch", "--show-current", cwd=folder).decode().strip()
            assert find_checkout(folder).branch == named, step
    (table,) = world.cwd.glob(".git/reftable/*.ref")
    whole = table.read_bytes()
    for length in range(0, min(len(whole), 1_500), 7):
        table.write_bytes(whole[:length])
        assert find_checkout(world.cwd).branch in ("", "trunk")


@pytest.mark.slow
def test_a_branchs_memory_follows_its_branch_in_a_reftable_repository(new_git, world):
    git = reftable(world)
    git("commit", "--allow-empty", "--message=start")
    git("checkout", "-b", "fix")
    world.save("flag", "Set NEW_CART.", "--branch", "current")
    assert world.ok("show", "flag")["branch"] == "fix"
    before = upkeep._commits([world.cwd])
    git("commit", "--allow-empty", "--message=work")
    assert upkeep._commits([world.cwd]) != before
    git("checkout", "main")
    assert world.ok("status")["review"]["merged"] == 0
    git("branch", "-D", "fix")
    assert world.ok("status")["review"]["merged"] == 1


def sync_through(device, *formats):
    a, b = device("a"), device("b")
    a.git(a.root, "init", "--bare", *formats, remote := a.root / "remote.git")
    a.save("ports", "Port 80.")
    a.save("leak", "A quokka.")
    for each in (a, b):
        each.ok("sync", "--remote", remote)
    b.rewrite("ports", "Port 81.")
    b.ok("forget", "leak", "--purge", "--yes")
    sync_all(b, a)
    assert bodies(a) == bodies(b) == {"ports": "Port 81."} and commits(a, remote) == 1
    remove_tree(a.store / "mirrors")
    assert (a.ok("sync")["received"], commits(a, remote)) == (0, 1)
    return a, remote


def test_a_sha256_remote_syncs(device):
    sync_through(device, "--object-format=sha256")


@pytest.mark.slow
def test_a_remote_may_be_replaced_by_one_of_another_format(new_git, device):
    a, remote = sync_through(device, "--object-format=sha256", "--ref-format=reftable")
    for object_format in ("sha1", "sha256"):
        remove_tree(remote)
        a.git(a.root, "init", "--bare", f"--object-format={object_format}", remote)
        a.ok("sync")
        (fresh := device(object_format)).ok("sync", "--remote", remote)
        assert bodies(fresh) == {"ports": "Port 81."}
