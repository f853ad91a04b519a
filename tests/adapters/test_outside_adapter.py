"""The guide's example, installed as a package of its own."""

import json
import sys
import tomllib
from pathlib import Path

import pytest

from support.world import kinds, tree, write

EXAMPLE = Path(__file__).parents[2] / "examples/adapter"


@pytest.fixture
def site(world):
    folder = world.root / "site"
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-build-isolation"]
    done = world.spawn("--target", folder, EXAMPLE, command=pip)
    assert done.returncode == 0, done.stderr
    return {"PYTHONPATH": str(folder)}


@pytest.mark.slow
def test_it_switches_on_and_off_and_conforms(world, site):
    config = write(world.home / ".quill/config.toml", "[notes]\nenabled = true\n")
    write(world.cwd / ".quill/notes/a.md", "Quill's fact.")
    before = tree(world.home)
    assert world.spawn("on", "--yes", env=site).returncode == 0
    switched = tomllib.loads(config.read_text())
    assert switched["notes"]["enabled"] is False
    hook = world.spawn(command=["sh", "-c", switched["hooks"]["on_start"][0]])
    assert "Quill's fact." in json.loads(hook.stdout)["context"]
    assert world.spawn("off", "--yes", env=site).returncode == 0
    assert tree(world.home) == before

    pytest_there = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-c", "/dev/null"]
    done = world.spawn(EXAMPLE / "test_quill.py", "--basetemp=t", command=pytest_there, env=site)
    assert done.returncode == 0, done.stdout


@pytest.mark.slow
def test_off_needs_no_adapter_and_a_broken_one_is_skipped(world, site):
    config = write(world.home / ".quill/config.toml", "a = 1\n")
    world.spawn("on", "--yes", env=site)
    write(Path(site["PYTHONPATH"], "fleet_memory_quill/__init__.py"), "raise ImportError('no')")
    assert "plugin" in kinds(json.loads(world.spawn("off", "--yes", "--json", env=site).stdout))
    assert config.read_text() == "a = 1\n"
