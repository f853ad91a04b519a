"""The launches of the agents that take a plugin of ours."""

import json

import pytest

from fleet_memory import FleetMemory
from promises.stored_home import without_worker

INLINE = "OPENCODE_CONFIG_CONTENT"


@pytest.fixture
def launch(world):
    def prepare(agent, is_installed=False, **env):
        world.install(agent)
        fleet = FleetMemory(world.store, world.env | env)
        fleet.on([agent], standalone=not is_installed)
        return fleet.launch(agent, world.cwd, ["hello"], standalone=True)

    with without_worker(world):
        yield prepare


def test_pi_is_given_the_plugin_as_an_argument(world, launch):
    file = world.store / "launch/pi/extensions/fleet-memory.js"
    assert launch("pi").args == ["-e", str(file), "hello"]
    assert "registerMcpServer" in file.read_text()


def test_opencode_is_given_the_plugin_after_the_users_own(world, launch):
    file = world.store / "launch/opencode/plugins/fleet-memory.js"
    prepared = launch("opencode", **{INLINE: '{"plugin": ["mine"]}'})
    assert json.loads(prepared.env[INLINE]) == {"plugin": ["mine", file.as_uri()]}
    assert file.exists() and prepared.env["FLEET_MEMORY_LAUNCH"] == prepared.session


def test_an_inline_config_that_is_not_json_is_kept_and_reported(launch):
    prepared = launch("opencode", **{INLINE: "{ // mine"})
    assert INLINE not in prepared.env and not prepared.system_prompt
    assert "not plain JSON" in prepared.limits[0]


@pytest.mark.parametrize("agent", ["pi", "opencode"])
def test_an_installed_plugin_is_not_loaded_twice(launch, agent):
    prepared = launch(agent, is_installed=True)
    assert (prepared.args, list(prepared.env)) == (["hello"], ["FLEET_MEMORY_LAUNCH"])
