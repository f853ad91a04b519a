"""What every session pays for us, whatever its memories."""

import json

from fleet_memory.adapters.wiring import instruction_note
from fleet_memory.core.text import tokens_in
from fleet_memory.mcp.definitions import TOOLS


def fixed_tokens() -> int:
    """Return what the tools' definitions and our instruction add to a session."""
    return tokens_in(json.dumps(TOOLS, separators=(",", ":")) + instruction_note())
