"""Trusting one MCP server trusts no other, however an agent joins its name to a tool's."""

import json

import pytest

from support.world import write

PREFIX = {"gemini": "mcp_", "opencode": "", "qwen": "mcp__", "pi": "mcp__"}
CONFIGS = {"gemini": ".gemini/settings.json", "opencode": "opencode.json"}


def save_lands_after(world, agent, server, tool="get_page", **payload):
    world.install(agent)
    world.ok("on", "--yes")
    world.ok("config", "set", "trusted_servers", "docs,my_wiki")
    event = {"gemini": "BeforeTool", "qwen": "PreToolUse"}.get(agent, "before_tool")
    prefix, joint = PREFIX[agent], "__" if agent in ("qwen", "pi") else "_"
    arguments = {"name": "n", "description": "d", "body": "b"}
    world.reply(event, agent, tool_name=f"{prefix}{server}{joint}{tool}", tool_input={}, **payload)
    ours = f"{prefix}fleetmem{joint}memory_save"
    world.reply(event, agent, tool_name=ours, tool_input=arguments)
    world.mcp(agent).call("memory_save", **arguments)
    assert len(world.names() + world.ok("review")["held"]) == 1
    return bool(world.names())


SERVERS = {"docs": True, "docs_x": False, "my_wiki": True, "my": False, "fleetmem_x": False}


@pytest.mark.parametrize("server", SERVERS)
@pytest.mark.parametrize("agent", CONFIGS)
@pytest.mark.quick_first(2)
def test_the_agents_config_names_its_servers(world, agent, server):
    key = "mcpServers" if agent == "gemini" else "mcp"
    write(world.cwd / CONFIGS[agent], json.dumps({key: {name: {} for name in SERVERS}}))
    assert save_lands_after(world, agent, server) is SERVERS[server]


def test_the_server_that_the_hook_names_counts_before_the_config(world):
    write(world.cwd / CONFIGS["gemini"], '{"mcpServers": {"docs": {}}}')
    assert not save_lands_after(world, "gemini", "docs_x", mcp_context={"server_name": "docs_x"})


@pytest.mark.parametrize(
    ("agent", "server"), [("opencode", "docs_x"), ("qwen", "docs__x"), ("pi", "fleetmem__x")]
)
def test_a_server_that_nothing_names_is_not_taken_for_a_trusted_one(world, agent, server):
    assert not save_lands_after(world, agent, server, "search")
