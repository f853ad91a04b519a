"""The start of a JavaScript plugin, for an agent that has plugins in place of hooks."""

from __future__ import annotations

import json

from fleet_memory.adapters.templates import render
from fleet_memory.adapters.wiring import Wiring


def plugin_script(wiring: Wiring, body: str) -> str:
    """Return `body` after the definitions of `hook(event, payload)`, `SERVER` and `NOTE`."""
    wiring = wiring.for_every_launch
    server = {
        "name": wiring.server_name,
        "command": wiring.server_command,
        "args": wiring.server_args,
    }
    values = {"hook": wiring.hook_arguments("EVENT"), "server": server, "note": wiring.note}
    return (
        render("plugin.js.j2", **{key: json.dumps(value) for key, value in values.items()})
        + f"\n{body}"
    )
