"""What macOS does otherwise. On Linux its lacks are simulated."""

import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from fleet_memory.platform import files, processes
from fleet_memory.platform.home import Home
from fleet_memory.store import meta
from fleet_memory.store.store import Store

fcntl = pytest.importorskip("fcntl")


def test_another_network_does_not_make_another_machine(world, monkeypatch):
    def gethostuuid(uuid, _):
        uuid.raw = bytes(range(16))
        return 0

    world.save("ports")
    read, system = files.read_if_present, os.uname()
    monkeypatch.setattr(
        files, "read_if_present", lambda p: None if "machine-id" in p.name else read(p)
    )
    if sys.platform != "darwin":
        monkeypatch.setattr(sys, "platform", "darwin")
        monkeypatch.setattr(fcntl, "F_FULLFSYNC", fcntl.F_GETFD, raising=False)
        monkeypatch.setattr(ctypes, "CDLL", lambda _: SimpleNamespace(gethostuuid=gethostuuid))
    for number, name in enumerate(("laptop.home", "dhcp-17.office", "laptop.home")):
        monkeypatch.setattr(
            os, "uname", lambda n=name: os.uname_result((system[0], n, *system[2:]))
        )
        # Restoring it gives the folder another inode, so the machine is asked for.
        shutil.copytree(world.store.rename(world.root / f"old{number}"), world.store)
        with Store(Home(world.store, world.home)) as store:
            assert not store.get(meta.COPIED_BACK)


def test_a_prompts_words_are_not_taken_for_arguments(monkeypatch):
    monkeypatch.setattr(processes._own, "Path", lambda path: Path("/absent", path.lstrip("/")))
    command = ["sh", "-c", "echo; read line", "-i", "mkdir -p x"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, start_new_session=True) as agent:
        agent.stdout.readline()
        assert processes.how_started(agent.pid) == (command, False)
    assert processes.how_started(agent.pid) == ([], True)
