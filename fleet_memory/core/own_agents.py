"""Agents that have no adapter, and so speak to our hooks and server in our own words."""

import re
from collections.abc import Collection

from fleet_memory.core.dialect import Dialect
from fleet_memory.core.dialect_parts import Replies, Tool, Verdict

PROTOCOL = Dialect(
    tools=(
        Tool("read", "read", ("path",)),
        Tool("edit", "edit", ("path",)),
        Tool("run", "run", ("command",)),
        Tool("fetch", "fetch", ("url",)),
        Tool(r"(?:mcp__fleetmem__)?(memory_\w+)", "own"),
        Tool("mcp__(.+?)__.+", "server"),
    ),
    is_ours=True,
    reports_calls=True,
    replies=Replies(
        notice_path=("notice",), refusal=Verdict(reason_path=("refusal",)), forgets_start_text=True
    ),
)
"""The dialect that docs/how-to/own-agent.md describes."""


def is_an_agents_name(name: str) -> bool:
    return name != "user" and bool(re.fullmatch(r"[a-z][a-z0-9-]{0,63}", name))


def is_own_agent(name: str, adapters: Collection[str]) -> bool:
    """`adapters` are the names that have one. With none saved yet, nothing can be told."""
    return bool(adapters) and name not in adapters
