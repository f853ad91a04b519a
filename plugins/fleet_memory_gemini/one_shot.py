"""The user's own Gemini CLI as a text model.

No flag stops its hooks or its transcript, so it gets a home that shares only the user's sign-in.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fleet_memory.plugin import (
    AgentModel,
    Completion,
    ModelFailed,
    Printed,
    link_or_copy,
    read_config,
)

_SIGN_IN = (
    "oauth_creds.json",
    "google_accounts.json",
    "gemini-credentials.json",
    "installation_id",
)
_KEPT = ("model", "modelConfigs", "privacy", "billing", "telemetry", "admin")
_SETTINGS = {
    "hooksConfig": {"enabled": False},
    "skills": {"enabled": False},
    "experimental": {"enableAgents": False},
    "context": {"includeDirectoryTree": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}


_AT_SIGNS = "\N{FULLWIDTH COMMERCIAL AT}\N{SMALL COMMERCIAL AT}"
_EMPTY_LIST_REFUSED = (
    r"(?i)\btools\b.{0,80}(?:empty|too short|tool_type)|(?:empty|too short).{0,40}\btools\b"
)


class GeminiFamilyModel(AgentModel):
    """What Gemini CLI and its forks share.

    With no tools they send an empty list of them, which some providers refuse. Those are asked
    again with one tool that reaches nothing.
    """

    needs_a_tool = False

    def complete(self, instructions: str, prompt: str, most_tokens: int) -> Completion:
        # No setting keeps them from looking up and respelling each `@NAME`, so a twin stands in.
        twin = next((each for each in _AT_SIGNS if each not in prompt), _AT_SIGNS[0])
        try:
            answer = super().complete(instructions, prompt.replace("@", twin), most_tokens)
        except ModelFailed as error:
            if self.needs_a_tool or not re.search(_EMPTY_LIST_REFUSED, str(error)):
                raise
            self.needs_a_tool = True
            return self.complete(instructions, prompt, most_tokens)
        return replace(answer, text=answer.text.replace(twin, "@")) if "@" in prompt else answer


class GeminiModel(GeminiFamilyModel):
    program = "gemini"
    destination = "the provider that your Gemini CLI uses, on your account"

    def ask(self, instructions: str, prompt: str, scratch: Path) -> Printed:
        self._make_home(scratch)
        (system := scratch / "system.md").write_bytes(instructions.encode())
        env = {
            **self.machine.env,
            "GEMINI_CLI_HOME": str(scratch),
            "GEMINI_SYSTEM_MD": str(system),
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_SANDBOX": "false",
            # After an error it leaves a report with the whole prompt there.
            **dict.fromkeys(("TMPDIR", "TEMP"), str(scratch)),
        }
        arguments = ["--output-format=stream-json", *self.choice]
        return self.run(arguments, prompt, scratch, env)

    def read(self, printed: Printed) -> Completion:
        parts = []
        for record in printed.records:
            match record:
                case {"type": "message", "role": "assistant", "content": str(text)}:
                    parts.append(text)
                case {"type": "result", "error": {"message": str(message)}}:
                    raise self.failure(printed, message)
                case {"type": "result", "status": "success", "stats": dict(stats)}:
                    return Completion("".join(parts), stats.get("total_tokens") or 0)
        raise self.failure(printed)

    def retries(self, printed: Printed, scratch: Path) -> Sequence[str]:
        return re.findall(r"(?m)^Attempt \d+ failed.*(?:\nSuggested retry.*)?", printed.errors)

    def _make_home(self, scratch: Path) -> None:
        home = self.machine.folder("GEMINI_CLI_HOME") or self.machine.home
        theirs, ours = home / ".gemini", scratch / ".gemini"
        ours.mkdir()
        for name in _SIGN_IN:
            if (theirs / name).exists():
                link_or_copy(theirs / name, ours / name)
        # There is always one, or Gemini would look for it in the folders above, which are shared.
        if variables := next(filter(Path.is_file, (theirs / ".env", home / ".env")), None):
            link_or_copy(variables, ours / ".env")
        else:
            (ours / ".env").touch()
        file = theirs / "settings.json"
        if not isinstance(
            given := read_config(file, has_comments=True) if file.exists() else {}, dict
        ):
            raise ModelFailed(f"Cannot read {file}.")  # going on could use another account
        settings = {key: given[key] for key in _KEPT if key in given} | _SETTINGS
        auth = read_config(file, "security", "auth", has_comments=True)
        settings["tools"] = {"core": ["list_directory"] if self.needs_a_tool else []}
        settings["security"] = {"auth": auth or {}}
        (ours / "settings.json").write_bytes(json.dumps(settings).encode())
