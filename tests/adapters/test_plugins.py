from types import SimpleNamespace

import pytest

from fleet_memory.adapters.manager import Plugins
from fleet_memory.plugin import Agent, hookimpl


class Named(Agent):
    title = "Named"

    def __init__(self, name):
        self.name = name


def offering(function, hook="fleet_memory_agents"):
    return SimpleNamespace(**{hook: hookimpl(function)})


def test_an_extra_plugin_joins_the_built_in_ones():
    plugins = Plugins([offering(lambda: [Named("extra")])])
    assert {"claude", "codex", "extra"} <= set(plugins.agents)
    assert plugins.problems == []


@pytest.mark.parametrize(
    ("plugin", "cause"),
    [
        (offering(lambda: 1 / 0), "ZeroDivisionError"),
        (offering(lambda: ["text"]), "must give Agent objects"),
        (offering(lambda: [Named("claude")]), "is taken"),
        (offering(lambda: [Named("Bad Name")]), "not a lower-case word"),
        (offering(lambda: None, "fleet_memory_agnets"), "unknown hook"),
    ],
)
def test_a_broken_plugin_is_reported_and_skipped(plugin, cause):
    plugins = Plugins([plugin, offering(lambda: [Named("sound")])])
    (problem,) = plugins.problems
    assert cause in problem.message
    assert plugins.agents["claude"].title == "Claude Code"
    assert "sound" in plugins.agents
