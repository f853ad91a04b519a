import os

import pytest

from support.devices import history_of
from support.simulation import Simulation

SEEDS = range(int(os.environ.get("FLEET_MEMORY_TESTS_SEEDS", "2")))


@pytest.mark.parametrize("seed", SEEDS)
def test_five_devices_converge_on_a_bare_repository(device, remote, seed):
    devices = [device(f"d{number}") for number in range(5)]
    for each in devices:
        each.ok("sync", "--remote", remote)
    simulation = Simulation(devices, remote, seed)
    simulation.run(250)
    simulation.settle()
    simulation.check(history_of(devices[0], remote))
    assert simulation.kills


@pytest.mark.parametrize("seed", SEEDS)
def test_five_devices_converge_through_the_hub(world, served, join_hub, seed):
    simulation = Simulation(
        [join_hub(f"d{number}") for number in range(5)], served.url, 1000 + seed
    )
    simulation.run(250)
    simulation.settle()
    simulation.check(
        world.git(world.store / "hub.git", "cat-file", "--batch-all-objects", "--batch")
    )
    assert simulation.kills
