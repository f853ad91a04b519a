"""No test can reach this machine's agents: the environment is replaced before any of them runs."""

import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings

from support import isolation

_session_folder = tempfile.TemporaryDirectory(prefix="fleet-memory-tests-")
isolation.replace_environment(_session_folder.name)
isolation.hear_signals()

from support.chat_server import ChatServer  # noqa: E402
from support.world import World  # noqa: E402

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _stay_isolated():
    isolation.check(os.environ)
    yield
    isolation.check(os.environ)


@pytest.fixture
def world(tmp_path):
    with World(tmp_path) as made:
        yield made


@pytest.fixture
def chat_server():
    with ChatServer() as server:
        yield server


@pytest.fixture
def on_world(world):
    """Claude Code and Codex installed, and the switch on."""
    world.install_claude()
    world.install_codex()
    world.ok("on", "--yes")
    return world
