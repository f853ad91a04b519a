import pytest


@pytest.fixture
def world(world):
    world.install_claude()
    world.install_codex()
    world.ok("on", "--yes")
    return world
