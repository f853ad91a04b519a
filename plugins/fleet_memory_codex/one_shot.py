"""The user's own Codex as a text model. It keeps their provider, and loses its tools."""

from __future__ import annotations

import contextlib
import json

from fleet_memory.plugin import (
    Completion,
    Machine,
    ModelFailed,
    TextModel,
    read_config,
    run_once,
    toml_value,
)

_FLAGS = ("exec", "--ephemeral", "--skip-git-repo-check", "--sandbox=read-only", "--json")
_FEATURES_OFF = ("hooks", "memories", "shell_tool", "multi_agent", "apps", "plugins", "view_image")


class CodexModel(TextModel):
    destination = "the provider that your Codex uses, on your account, with your AGENTS.md"

    def __init__(self, machine: Machine, model: str) -> None:
        self._machine = machine
        self._choice = [f"--model={model}"] if model else []

    def complete(self, instructions: str, prompt: str, most_tokens: int) -> Completion:
        program = self._machine.which("codex")
        if program is None:
            raise ModelFailed("`codex` is not on PATH.")
        root = self._machine.folder("CODEX_HOME") or self._machine.home / ".codex"
        servers = read_config(root / "config.toml", "mcp_servers")
        names = servers if isinstance(servers, dict) else ()
        settings = [f"features.{feature}=false" for feature in _FEATURES_OFF]
        # An empty table would be merged with the user's, so each server is named.
        off = {name: {"enabled": False} for name in names}
        settings += ['web_search="disabled"', f"mcp_servers={toml_value(off)}"]
        overrides = [word for setting in settings for word in ("-c", setting)]
        command = [str(program), *_FLAGS, *overrides, *self._choice, "-"]
        return _completion(run_once(command, f"{instructions}\n\n{prompt}", self._machine.env))


def _completion(output: str) -> Completion:
    text, tokens = None, 0
    for line in output.split("\n"):
        with contextlib.suppress(ValueError):
            match json.loads(line):
                case {"item": {"type": "agent_message", "text": str(answer)}}:
                    text = answer
                case {"usage": {"input_tokens": int(sent), "output_tokens": int(received)}}:
                    tokens += sent + received
    if text is None:
        raise ModelFailed("Codex did not answer with a message.")
    return Completion(text, tokens)
