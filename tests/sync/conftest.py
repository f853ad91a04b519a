import contextlib
import shlex

import pytest

from fleet_memory.app import lifecycle
from support.devices import bare_remote
from support.postgres import programs, running_postgres
from support.real_agents import skip_or_fail
from support.served import serving
from support.team_server import TeamServer
from support.world import World

SHOP = "https://example.invalid/acme/shop.git"


@pytest.fixture
def no_worker(monkeypatch):
    """The test decides when each device syncs."""
    monkeypatch.setattr(lifecycle, "wake_worker", lambda *_: None)


@pytest.fixture
def device(tmp_path, no_worker):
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
    if not programs():
        skip_or_fail("PostgreSQL is not installed", "postgres")
    with running_postgres() as running:
        yield running


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def any_server(request, tmp_path_factory):
    """One server for a module's tests, on each kind of database."""
    with World(tmp_path_factory.mktemp("server")) as operator:
        database = operator.root / "server.db"
        if request.param == "postgresql":
            database = request.getfixturevalue("postgres").new_database()
        server = TeamServer(operator, database)
        yield server
        server.kill()


@pytest.fixture
def server(world):
    running = TeamServer(world, world.root / "server.db")
    yield running
    running.kill()


@pytest.fixture
def member(server, device):
    """A device of a new account, in the team `platform` if it is given a role."""

    def make(name, role=None):
        made = device(name)
        made.key = server.account(name, **{"platform": role} if role else {})
        made.ok("sync", "--remote", server.url, "--key", made.key)
        if role:
            made.ok("teams", "bind", "platform")
        return made

    return make
