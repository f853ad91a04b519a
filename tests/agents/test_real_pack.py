"""A memory reaches the model with no tool call."""

import pytest

from support.embedding_model import model_folder, save_notes
from support.real_agents import TRUST_HOOKS

ONLY_IN_THE_BODY = "round half to even"


@pytest.mark.parametrize(("agent", "flags"), [("claude", ()), ("codex", (TRUST_HOOKS,))])
def test_the_first_request_carries_the_memory_that_the_prompt_needs(world, agents, agent, flags):
    world.ok("config", "set", "embedding_model", model_folder())
    save_notes(world)
    world.ok("on", "--yes")
    world.ok("worker", "wait")
    (request,) = agents.start(agent, *flags, prompt="the invoice total is off by a cent").finish()
    assert request.count(ONLY_IN_THE_BODY) == 1
    assert "purge the CDN path" not in request
    assert world.ok("sessions", "show")["pack"]["memories"] == ["invoice-rounding"]
    (request,) = agents.start(agent, *flags, prompt="yes, go on").finish()
    assert ONLY_IN_THE_BODY not in request
