"""The user's own Codex as a text model. It keeps their provider, and loses its tools."""

import json
import tempfile
from typing import Any

from fleet_memory.adapters.helpers import AgentModel, json_or_none, run_once, toml_value
from fleet_memory.plugin import Completion, ModelFailed, read_config

_FLAGS = ("exec", "--ephemeral", "--skip-git-repo-check", "--sandbox=read-only", "--json")
_FEATURES_OFF = (
    *("hooks", "memories", "shell_tool", "multi_agent", "apps", "plugins", "view_image"),
    *("multi_agent_v2", "code_mode", "goals", "image_generation", "browser_use", "computer_use"),
)
_GIVING_TOOLS = ("apply_patch_tool_type", "tool_mode", "multi_agent_version")


class CodexModel(AgentModel):
    destination = "the provider that your Codex uses, on your account, with your AGENTS.md"

    def complete(self, instructions: str, prompt: str, most_tokens: int) -> Completion:
        program = self._find("codex")
        root = self._machine.folder("CODEX_HOME") or self._machine.home / ".codex"
        servers = read_config(root / "config.toml", "mcp_servers")
        names = servers if isinstance(servers, dict) else ()
        settings = [f"features.{feature}=false" for feature in _FEATURES_OFF]
        # An empty table would be merged with the user's, so each server is named.
        off = {name: {"enabled": False} for name in names}
        settings += ['web_search="disabled"', f"mcp_servers={toml_value(off)}"]
        with tempfile.NamedTemporaryFile("w", prefix="fleet-memory-", suffix=".json") as catalog:
            json.dump(self._models_without_tools(program), catalog)
            catalog.flush()
            settings.append(f"model_catalog_json={toml_value(catalog.name)}")
            overrides = [word for setting in settings for word in ("-c", setting)]
            command = [program, *_FLAGS, *overrides, *self._choice, "-"]
            return _completion(run_once(command, f"{instructions}\n\n{prompt}", self._machine.env))

    def _models_without_tools(self, program: str) -> dict[str, Any]:
        """Return Codex's model catalog without the entries' tools, which no setting turns off."""
        try:
            models = json.loads(run_once([program, "debug", "models"], "", self._machine.env))
            return {"models": list(map(_without_tools, models["models"]))}
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ModelFailed("This Codex does not list its models. Upgrade it.") from None


def _without_tools(model: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in model.items() if key not in _GIVING_TOOLS}
    return kept | {"experimental_supported_tools": [], "supports_search_tool": False}


def _completion(output: str) -> Completion:
    text, tokens = None, 0
    for line in output.split("\n"):
        match json_or_none(line):
            case {"item": {"type": "agent_message", "text": str(answer)}}:
                text = answer
            case {"usage": {"input_tokens": int(sent), "output_tokens": int(received)}}:
                tokens += sent + received
    if text is None:
        raise ModelFailed("Codex did not answer with a message.")
    return Completion(text, tokens)
