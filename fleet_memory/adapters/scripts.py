"""Adapters for agents that have JavaScript plugins in place of hooks."""

import json
from collections.abc import Iterable
from dataclasses import replace
from importlib.resources.abc import Traversable
from pathlib import Path

from fleet_memory.adapters.agent import Agent
from fleet_memory.adapters.launch import LaunchPlan, LaunchRequest
from fleet_memory.adapters.machine import Profile
from fleet_memory.adapters.templates import render
from fleet_memory.adapters.wiring import Wiring
from fleet_memory.configedit.edits import FileEdit, OwnFile


def plugin_script(wiring: Wiring, body: str) -> str:
    """Return `body` after code that defines `hook(event, payload)`, `SERVER`, `NOTE`, `COMMAND`."""
    wiring = wiring.for_every_launch
    words = len(wiring.prefix)
    prefixes = wiring._launcher.for_a_script if wiring._launcher else {"posix": wiring.prefix}
    values: dict[str, object] = {
        "prefixes": prefixes,
        "note": wiring.note,
        "server": wiring.server_name,
    }
    values |= {
        "hook": wiring.hook_arguments("EVENT")[words:],
        "args": wiring.server_args[words - 1 :],
    }
    values["command"] = wiring.command_text
    head = render("plugin.js.j2", **{key: json.dumps(value) for key, value in values.items()})
    return f"{head}\n{body}"


class PluginAgent(Agent):
    """An agent to which one plugin of ours adds the server, the note and the hooks."""

    plugin_path: str
    """Where the agent finds the plugin, under a profile's root."""
    plugin_body: Traversable
    """The file with the `body` for `plugin_script`."""

    def load_plugin(self, request: LaunchRequest, file: Path) -> LaunchPlan:
        """Return the `args` and `env` that load the plugin from `file`, or else the `limits`."""
        raise NotImplementedError

    def config_edits(self, profile: Profile, wiring: Wiring) -> Iterable[FileEdit]:
        script = plugin_script(wiring, self.plugin_body.read_text("utf-8"))
        purpose = "add the memory server, hooks and note"
        yield OwnFile(profile.root / self.plugin_path, script, "// {}", purpose)

    def launch(self, request: LaunchRequest) -> LaunchPlan:
        wiring, plan = request.wiring, LaunchPlan(request.args)
        if request.standalone and not (request.profile.root / self.plugin_path).exists():
            plan = self.load_plugin(request, request.files_folder / self.plugin_path)
            if not plan.limits:
                files = {
                    self.plugin_path: plugin_script(wiring, self.plugin_body.read_text("utf-8"))
                }
                plan = replace(plan, system_prompt=wiring.note, files=files)
        return replace(plan, env={**wiring.launch_env, **plan.env}, enforces_access=True)
