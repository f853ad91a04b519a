"""The config with which a client that has no adapter starts our server."""

import tomllib
from importlib import resources
from typing import Any

from fleet_memory.adapters.wiring import SERVER_NAME, launcher_command, write_launcher
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.names import name_key
from fleet_memory.core.text import shorten
from fleet_memory.runtime import Runtime


def client_config(runtime: Runtime, client: str) -> tuple[str, dict[str, Any]]:
    """Return where a client keeps its servers, and the JSON to paste there."""
    table = resources.files("fleet_memory_templates").joinpath("mcp_clients.toml")
    known = tomllib.loads(table.read_text())
    name = next((each for each in known if name_key(each) == name_key(client)), None)
    if name is None:
        raise InvalidInput(f"No client is named {shorten(client, 60)!r}. Use {', '.join(known)}.")
    write_launcher(runtime.home, runtime.plugins.dialects)
    # By its full path, since such a client may give its servers no HOME and hardly any PATH.
    program, *args = launcher_command(runtime.home)
    entry = known[name].get("entry", {}) | {
        "command": program,
        "args": [*args, "mcp", "--client", "--agent", name],
        "env": {"HOME": str(runtime.machine.home)},
    }
    return known[name]["file"], {known[name]["key"]: {SERVER_NAME: entry}}
