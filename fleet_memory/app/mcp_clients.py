"""The config with which a client that has no adapter starts our server."""

import tomllib
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

from fleet_memory.adapters.wiring import SERVER_NAME, write_launcher
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.names import name_key
from fleet_memory.core.text import shorten
from fleet_memory.platform.checkout import find_checkout, is_same_folder
from fleet_memory.platform.home import HOME_VARIABLES, expand
from fleet_memory.platform.launcher import Launcher
from fleet_memory.runtime import Runtime


class ClientConfig(NamedTuple):
    file: str
    """Where the client keeps its servers."""
    servers: dict[str, Any]
    """The JSON to paste there."""
    project: Path | None
    sends_roots: bool | None
    """Whether the client tells which folder is open; None if that is not known."""


def client_config(runtime: Runtime, client: str, project: str = "") -> ClientConfig:
    """The config names `project`, or the current one if the client cannot tell us its own."""
    table = resources.files("fleet_memory_templates").joinpath("mcp_clients.toml")
    known = tomllib.loads(table.read_text("utf-8"))
    name = next((each for each in known if name_key(each) == name_key(client)), None)
    if name is None:
        raise InvalidInput(f"No client is named {shorten(client, 60)!r}. Use {', '.join(known)}.")
    about, folder = known[name], None
    if project and not (folder := expand(project, runtime.env)).is_dir():
        raise InvalidInput(f"{folder} is not a folder.")
    if folder is None and about.get("sends_roots") is False:
        folder = _current_project(runtime)
    write_launcher(runtime.home, runtime.plugins.dialects)
    # By its full path, since such a client may give its servers no HOME and hardly any PATH.
    program, *args = Launcher(runtime.home.root).for_this_system
    entry = about.get("entry", {}) | {
        "command": program,
        "args": [
            *args,
            "mcp",
            "--client",
            "--agent",
            name,
            *(("--project", str(folder)) if folder else ()),
        ],
        "env": {HOME_VARIABLES[0]: str(runtime.machine.home)},
    }
    file = (
        str(folder / about["project_file"]) if folder and "project_file" in about else about["file"]
    )
    servers = {about["key"]: {SERVER_NAME: entry}}
    return ClientConfig(file, servers, folder, about.get("sends_roots"))


def _current_project(runtime: Runtime) -> Path | None:
    folder = find_checkout(Path.cwd()).worktree
    is_none = any(is_same_folder(folder, each) for each in ("/", runtime.machine.home))
    return None if is_none else folder
