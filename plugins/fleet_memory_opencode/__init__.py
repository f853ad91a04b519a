"""The adapter for opencode. One plugin adds the server, the note and the hooks."""

from __future__ import annotations

import json
from collections.abc import Iterable
from importlib import resources
from pathlib import Path

from fleet_memory.plugin import (
    Agent,
    LaunchPlan,
    LaunchRequest,
    Machine,
    PluginAgent,
    Profile,
    hookimpl,
    read_config,
)
from fleet_memory_opencode.transcript import DIALECT, OpencodeTranscripts

_INLINE_CONFIG = "OPENCODE_CONFIG_CONTENT"


class Opencode(PluginAgent):
    name = "opencode"
    title = "opencode"
    program = "opencode"
    transcripts = OpencodeTranscripts()
    dialect = DIALECT
    plugin_path = "plugins/fleet-memory.js"
    plugin_body = resources.files(__name__) / "plugin.js"
    lacks = ("command inside the agent",)

    def profile(self, machine: Machine) -> Profile:
        root = (machine.folder("XDG_CONFIG_HOME") or machine.home / ".config") / "opencode"
        data = (machine.folder("XDG_DATA_HOME") or machine.home / ".local/share") / "opencode"
        return Profile(root, machine.home, {"transcripts": str(data)})

    def mcp_servers(self, profile: Profile, folder: Path) -> Iterable[str]:
        for base in (profile.root, folder, folder / ".opencode", *folder.parents):
            for name in ("opencode.json", "opencode.jsonc"):
                yield from read_config(base / name, "mcp", has_comments=True) or ()

    def load_plugin(self, request: LaunchRequest, file: Path) -> LaunchPlan:
        try:
            config = json.loads(request.machine.env.get(_INLINE_CONFIG) or "{}")
            config["plugin"] = [*config.get("plugin", ()), file.as_uri()]
        except (ValueError, TypeError, AttributeError):
            limit = f"our plugin beside a {_INLINE_CONFIG} that is not plain JSON"
            return LaunchPlan(request.args, limits=[limit])
        return LaunchPlan(request.args, {_INLINE_CONFIG: json.dumps(config)})


@hookimpl
def fleet_memory_agents() -> Iterable[Agent]:
    return [Opencode()]
