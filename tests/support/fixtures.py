"""The fixtures that tests of several packages use."""

import contextlib
import shlex

import pytest

from fleet_memory.app.lifecycle import opened
from fleet_memory.app.switch import SwitchRequest, flip_switch
from fleet_memory.platform.home import Home
from support.chat_server import ChatServer
from support.devices import bare_remote
from support.real_agents import skip_or_fail
from support.served import serving
from support.transcripts import ClaudeSession
from support.world import World

SHOP = "https://example.invalid/acme/shop.git"


@pytest.fixture
def world(tmp_path):
    with World(tmp_path) as made:
        yield made


@pytest.fixture
def on_world(world):
    """Claude Code and Codex installed, and the switch on."""
    world.install_claude()
    world.install_codex()
    with world.entered(), opened(Home(world.store, world.home), world.env, world.cwd) as runtime:
        # What `on` does, without the preview and the status, which take as long again.
        assert not flip_switch(runtime, SwitchRequest("on")).has_failed
    return world


@pytest.fixture
def chat_server():
    with ChatServer() as server:
        yield server


@pytest.fixture
def talk(on_world):
    """A Claude Code session in which the user and the model have said these things in turn."""

    def talk(session_id, *texts, **how):
        session = ClaudeSession(on_world, session_id, first_prompt=texts[0], **how)
        for position, text in enumerate(texts[1:]):
            (session.prompt if position % 2 else session.reply)(text)
        return session

    return talk


@pytest.fixture
def logged_talk(on_world, talk):
    """As `talk`, but without hooks, and in the log already."""

    def logged_talk(session_id, *texts, **how):
        session = talk(session_id, *texts, source=None, **how)
        on_world.ok("conversations")
        return session

    return logged_talk


@pytest.fixture
def device(tmp_path, no_worker):
    """Makes another home, with a clone of the shop. The test decides when each syncs."""
    with contextlib.ExitStack() as stack:

        def make(name):
            made = stack.enter_context(World(tmp_path / name))
            made.git(made.cwd, "remote", "add", "origin", SHOP)
            return made

        yield make


@pytest.fixture
def remote(world):
    return bare_remote(world)


@pytest.fixture
def pair(device, remote):
    """Two devices that agree on one memory."""
    a, b = device("a"), device("b")
    a.save("ports", "- web 80\n- db 5432\n- cache 6379")
    for each in (a, b):
        each.ok("sync", "--remote", remote)
    return a, b


@pytest.fixture
def served(world):
    world.git(world.cwd, "remote", "add", "origin", SHOP)
    world.ok("config", "set", "outside_access", "write")
    with serving(world) as server:
        yield server


@pytest.fixture
def join_hub(world, served, device):
    def join(name):
        made = device(name)
        made.ok(*shlex.split(world.ok("devices", "add", name)["command"])[1:])
        return made

    return join


@pytest.fixture(scope="session")
def postgres():
    from support.postgres import programs, running_postgres

    if not programs():
        skip_or_fail("PostgreSQL is not installed", "postgres")
    with running_postgres() as running:
        yield running
