"""The user's own Codex as a text model. It keeps their provider, and loses its tools."""

import json
import re
from pathlib import Path
from typing import Any

from fleet_memory.adapters.helpers import toml_value
from fleet_memory.plugin import AgentModel, Completion, ModelFailed, Printed, read_config

_FLAGS = ("exec", "--ephemeral", "--skip-git-repo-check", "--sandbox=read-only", "--json")
_FEATURES_OFF = (
    *("hooks", "memories", "shell_tool", "multi_agent", "apps", "plugins", "view_image"),
    *("multi_agent_v2", "code_mode", "goals", "image_generation", "browser_use", "computer_use"),
)
_SETTINGS = (
    'web_search="disabled"',
    "tools.experimental_request_user_input.enabled=false",
    "tools.update_plan.enabled=false",
    "skills.include_instructions=false",
    "include_permissions_instructions=false",
    "include_environment_context=false",
    "notify=[]",
)
_IN_PLACE_OF_ITS_PROMPT = "Follow the instructions at the start of the user's last message."
_GIVING_TOOLS = ("apply_patch_tool_type", "tool_mode", "multi_agent_version")


class CodexModel(AgentModel):
    program = "codex"
    destination = "the provider that your Codex uses, on your account, with your AGENTS.md"

    def ask(self, instructions: str, prompt: str, scratch: Path) -> Printed:
        root = self.machine.folder("CODEX_HOME") or self.machine.home / ".codex"
        servers = read_config(root / "config.toml", "mcp_servers")
        names = servers if isinstance(servers, dict) else ()
        settings = [f"features.{feature}=false" for feature in _FEATURES_OFF]
        # An empty table would be merged with the user's, so each server is named.
        off = {name: {"enabled": False} for name in names}
        settings += [*_SETTINGS, f"mcp_servers={toml_value(off)}"]
        # `$NAME` in the prompt would send that skill along, so those named so are turned off.
        named = set(re.findall(r"\$([\w:-]+)", prompt, re.ASCII))
        skills = [{"name": name, "enabled": False} for name in sorted(named)]
        settings.append(f"skills.config={toml_value(skills)}")
        (system := scratch / "system.md").write_bytes(_IN_PLACE_OF_ITS_PROMPT.encode())
        settings.append(f"model_instructions_file={toml_value(str(system))}")
        catalog = scratch / "models.json"
        catalog.write_bytes(json.dumps(self._models_without_tools(scratch)).encode())
        settings.append(f"model_catalog_json={toml_value(str(catalog))}")
        overrides = [word for setting in settings for word in ("-c", setting)]
        arguments = [*_FLAGS, *overrides, *self.choice, "-"]
        return self.run(arguments, f"{instructions}\n\n{prompt}", scratch, self.machine.env)

    def read(self, printed: Printed) -> Completion:
        text, tokens = None, 0
        for record in printed.records:
            match record:
                case {"type": "turn.failed", "error": {"message": str(message)}}:
                    raise self.failure(printed, message)
                case {"item": {"type": "agent_message", "text": str(answer)}}:
                    text = answer
                case {"usage": {"input_tokens": int(sent), "output_tokens": int(received)}}:
                    tokens += sent + received
        if text is None or printed.code:
            raise self.failure(printed)
        return Completion(text, tokens)

    def _models_without_tools(self, scratch: Path) -> dict[str, Any]:
        """Return Codex's model catalog without the entries' tools, which no setting turns off."""
        printed = self.run(["debug", "models"], "", scratch, self.machine.env)
        if printed.code:
            raise self.failure(printed)
        try:
            return {"models": list(map(_without_tools, json.loads(printed.output)["models"]))}
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ModelFailed("This Codex does not list its models. Upgrade it.") from None


def _without_tools(model: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in model.items() if key not in _GIVING_TOOLS}
    return kept | {"experimental_supported_tools": [], "supports_search_tool": False}
