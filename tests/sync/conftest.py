import pytest

from support.devices import plugins_loaded_once  # noqa: F401


@pytest.fixture
def mates(device, remote):
    """Two members of a team on a git remote."""
    a, b = device("a"), device("b")
    for each, name in ((a, "Dev A"), (b, "Dev B")):
        each.ok("teams", "join", "platform", "--remote", remote, "--as", name)
        each.ok("teams", "bind", "platform")
    return a, b
