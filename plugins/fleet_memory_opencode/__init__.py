"""The adapter for opencode. One plugin adds the server, the note and the hooks."""

from __future__ import annotations

import json
from collections.abc import Iterable
from importlib import resources
from pathlib import Path

from fleet_memory.plugin import (
    Agent,
    FileEdit,
    LaunchPlan,
    LaunchRequest,
    Machine,
    OwnFile,
    Profile,
    Wiring,
    hookimpl,
    plugin_script,
    read_config,
)
from fleet_memory_opencode.transcript import DIALECT, OpencodeTranscripts

_PLUGIN = "plugins/fleet-memory.js"
_INLINE_CONFIG = "OPENCODE_CONFIG_CONTENT"


class Opencode(Agent):
    name = "opencode"
    title = "opencode"
    program = "opencode"
    transcripts = OpencodeTranscripts()
    dialect = DIALECT
    lacks = ("command inside the agent",)

    def profile(self, machine: Machine) -> Profile:
        root = (machine.folder("XDG_CONFIG_HOME") or machine.home / ".config") / "opencode"
        data = (machine.folder("XDG_DATA_HOME") or machine.home / ".local/share") / "opencode"
        return Profile(root, machine.home, {"transcripts": str(data)})

    def config_edits(self, profile: Profile, wiring: Wiring) -> Iterable[FileEdit]:
        yield OwnFile(
            profile.root / _PLUGIN,
            _script(wiring),
            "// {}",
            "add the memory server, hooks and note",
        )

    def mcp_servers(self, profile: Profile, folder: Path) -> Iterable[str]:
        for base in (profile.root, folder, folder / ".opencode", *folder.parents):
            for name in ("opencode.json", "opencode.jsonc"):
                yield from read_config(base / name, "mcp", has_comments=True) or ()

    def launch(self, request: LaunchRequest) -> LaunchPlan:
        env = request.wiring.launch_env
        if not request.standalone or (request.profile.root / _PLUGIN).exists():
            return LaunchPlan(request.args, env, enforces_access=True)
        try:
            config = json.loads(request.machine.env.get(_INLINE_CONFIG) or "{}")
            config["plugin"] = [
                *config.get("plugin", ()),
                (request.files_folder / _PLUGIN).as_uri(),
            ]
        except (ValueError, TypeError, AttributeError):
            return LaunchPlan(
                request.args,
                env,
                limits=[f"our plugin beside a {_INLINE_CONFIG} that is not plain JSON"],
                enforces_access=True,
            )
        files = {_PLUGIN: _script(request.wiring)}
        return LaunchPlan(
            request.args,
            env | {_INLINE_CONFIG: json.dumps(config)},
            request.wiring.note,
            files=files,
            enforces_access=True,
        )


def _script(wiring: Wiring) -> str:
    return plugin_script(wiring, resources.files(__name__).joinpath("plugin.js").read_text())


@hookimpl
def fleet_memory_agents() -> Iterable[Agent]:
    return [Opencode()]
