"""The fixtures of the team server."""

import pytest

from support.world import World


def _start(world, database):
    from support.team_server import TeamServer  # it takes over a second to import

    return TeamServer(world, database)


@pytest.fixture(
    scope="module", params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)]
)
def any_server(request, tmp_path_factory):
    """One server for a module's tests, on each kind of database."""
    with World(tmp_path_factory.mktemp("server")) as operator:
        database = operator.root / "server.db"
        if request.param == "postgresql":
            database = request.getfixturevalue("postgres").new_database()
        server = _start(operator, database)
        yield server
        server.kill()


@pytest.fixture
def server(world):
    running = _start(world, world.root / "server.db")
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
