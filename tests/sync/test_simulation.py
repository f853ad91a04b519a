import contextlib
import os

import pytest

from fleet_memory.plugin import Offline
from support.devices import history_of
from support.simulation import Simulation
from support.team_server import Balancer, TeamServerProcess

pytestmark = pytest.mark.slow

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


class WithOutages(Simulation):
    """Between steps, server processes and the database are killed, and later started again."""

    def __init__(self, devices, servers, balancer, postgres, seed):
        super().__init__(devices, balancer.url, seed)
        self.servers, self.balancer, self.postgres = servers, balancer, postgres
        self.down, self.outages = [], []

    def on(self, device):
        self.balancer.is_unplugged = device in self.offline
        return super().on(device)

    def act(self, runtime, action, device):
        with contextlib.suppress(*[Offline] * bool(self.down or self.balancer.before_reply)):
            super().act(runtime, action, device)

    def strike(self, victim):
        victim.kill()
        self.down.append(victim)
        self.outages.append(victim)

    def run_with_outages(self):
        strikes = [
            lambda: self.strike(self.servers[0]),
            lambda: self.strike(self.postgres),
            lambda: setattr(self.balancer, "before_reply", self.strike),
            lambda: setattr(self.balancer, "before_reply", lambda _: self.strike(self.postgres)),
            lambda: self.strike(self.servers[1]),
        ]
        for strike in strikes * 2:
            self.run(15)
            strike()
            while not self.down:
                self.run(1)
            self.run(8)
            self.down.pop().start()


@pytest.mark.parametrize("seed", SEEDS)
def test_five_devices_converge_through_two_servers_on_one_postgresql(world, device, postgres, seed):
    database = postgres.new_database()
    servers = [TeamServerProcess(world, database) for _ in range(2)]
    with contextlib.ExitStack() as stack:
        balancer = stack.enter_context(Balancer(servers))
        for stop in (balancer.shutdown, *(each.kill for each in servers)):
            stack.callback(stop)
        servers[0].account("dev1")
        devices = [device(f"d{number}") for number in range(5)]
        for each in devices:
            each.ok("sync", "--remote", balancer.url, "--key", servers[0].key("dev1"))
        simulation = WithOutages(devices, servers, balancer, postgres, 2000 + seed)
        simulation.run_with_outages()
        simulation.settle()
        simulation.check(servers[0].stored())
    assert set(simulation.outages) == {*servers, postgres}
