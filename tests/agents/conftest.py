import pytest

from support.real_agents import RealAgents


@pytest.fixture
def agents(world):
    world.install_claude()
    world.install_codex()
    return RealAgents(world)
