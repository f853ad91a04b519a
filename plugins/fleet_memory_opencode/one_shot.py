"""The user's own opencode as a text model: no tools, plugins, servers or stored session.

Even `--pure` imports the plugins of its config folder, so it gets a folder that has only the
user's providers. The sign-in is in its data folder, which stays.
"""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fleet_memory.plugin import AgentModel, Completion, ModelFailed, Printed, read_config

INLINE_CONFIG = "OPENCODE_CONFIG_CONTENT"
_AGENT = "fleet-memory"
# With a title, it does not ask a model for one.
_FLAGS = (
    "--pure",
    "--format=json",
    f"--agent={_AGENT}",
    f"--title={_AGENT}",
    "--print-logs",
    "--log-level=ERROR",
)
_NAMES = ("opencode.json", "opencode.jsonc")
_KEPT = ("provider", "model", "enabled_providers", "disabled_providers")
_SETTINGS = {"share": "disabled", "snapshot": False, "autoupdate": False}
_ENV = {
    "OPENCODE_DB": ":memory:",
    "OPENCODE_AUTO_SHARE": "false",
    "OPENCODE_DISABLE_AUTOCOMPACT": "1",
    "OPENCODE_DISABLE_CLAUDE_CODE": "1",
    "OPENCODE_DISABLE_EXTERNAL_SKILLS": "1",
    "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
}


class OpencodeModel(AgentModel):
    program = "opencode"
    destination = "the provider that your opencode uses, on your account"

    def ask(self, instructions: str, prompt: str, scratch: Path) -> Printed:
        (system := scratch / "system.md").write_bytes(
            instructions.encode()
        )  # a config's text is expanded
        agent = {"mode": "primary", "prompt": f"{{file:{system}}}", "permission": {"*": "deny"}}
        config = self._providers(scratch) | _SETTINGS | {"agent": {_AGENT: agent}}
        # Where it may write, it installs a package for plugins.
        (scratch / "config/opencode").mkdir(0o500, parents=True)
        env = {k: v for k, v in self.machine.env.items() if not k.startswith("OPENCODE_CONFIG")}
        env |= _ENV | {"XDG_CONFIG_HOME": str(scratch / "config")}
        # An organisation's config, or `~/.opencode`, may still bring servers.
        config["mcp"] = {name: {"enabled": False} for name in self._servers(scratch, env)}
        env[INLINE_CONFIG] = json.dumps(config)
        return self.run(["run", *_FLAGS, *self.choice], prompt, scratch, env)

    def read(self, printed: Printed) -> Completion:
        parts = []
        for record in printed.records:
            match record:
                case {"type": "error", "error": error}:
                    raise self.failure(printed, json.dumps(error))
                case {"type": "text", "part": {"text": str(text)}}:
                    parts.append(text)
                case {"type": "step_finish", "part": dict(step)}:
                    tokens = (step.get("tokens") or {}).get("total") or 0
                    return Completion("".join(parts), tokens, step.get("reason") == "length")
        raise self.failure(printed)

    def retries(self, printed: Printed, scratch: Path) -> Sequence[str]:
        return re.findall(r'(?m)message="stream error".* error\.error=(.*)', printed.errors)

    def _providers(self, scratch: Path) -> dict[str, Any]:
        """Return what the user's configs say of providers and models, in opencode's order."""
        machine = self.machine
        root = (machine.folder("XDG_CONFIG_HOME") or machine.home / ".config") / "opencode"
        files = [root / name for name in ("config.json", *_NAMES)]
        files += filter(None, [machine.folder("OPENCODE_CONFIG")])
        if folder := machine.folder("OPENCODE_CONFIG_DIR"):
            files += [folder / name for name in _NAMES]
        (inline := scratch / "inline.json").write_bytes(
            (machine.env.get(INLINE_CONFIG) or "{}").encode()
        )
        config: dict[str, Any] = {}
        for file in filter(Path.exists, [*files, inline]):
            if not isinstance(given := read_config(file, has_comments=True), dict):
                # Going on could send the text to another provider than the user's.
                raise ModelFailed(f"Cannot read {INLINE_CONFIG if file == inline else file}.")
            kept = json.dumps(
                {key: given[key] for key in _KEPT if key in given}, ensure_ascii=False
            )
            config = _merged(config, json.loads(_with_absolute_files(kept, file.parent)))
        return config

    def _servers(self, scratch: Path, env: dict[str, str]) -> list[str]:
        """Return the servers' names, as opencode merges them from all its configs."""
        printed = self.run(["debug", "config", "--pure"], "", scratch, env)
        try:
            return list(json.loads(printed.output).get("mcp") or ())
        except (ValueError, AttributeError):
            raise self.failure(printed) from None


def _with_absolute_files(text: str, folder: Path) -> str:
    """Resolve each `{file:PATH}` against its config's folder, as opencode would."""
    start = json.dumps(f"{{file:{folder}/", ensure_ascii=False)[1:-1]
    return re.sub(r"\{file:(?![/~\\]|[A-Za-z]:)", lambda _: start, text)


def _merged(earlier: Any, later: Any) -> Any:
    if isinstance(earlier, dict) and isinstance(later, dict):
        return earlier | {key: _merged(earlier.get(key), value) for key, value in later.items()}
    return later
