"""The user's own Copilot CLI as a text model.

No flag stops its hooks or its transcript, so it gets a home that shares only the user's sign-in.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fleet_memory.plugin import AgentModel, Completion, Printed, link_or_copy, read_config

_FLAGS = (
    *("--output-format=json", "--available-tools=none", "--disable-builtin-mcps", "--stream=off"),
    *("--no-custom-instructions", "--no-ask-user", "--no-remote-export"),
)
_COUNTED = ("inputTokens", "outputTokens")
_KEPT = re.compile(r"(?i)logged_?in|token|proxy|^(?:model|effortLevel|autoUpdate)$")


class CopilotModel(AgentModel):
    program = "copilot"
    destination = "the provider that your Copilot CLI uses, on your account"

    def ask(self, instructions: str, prompt: str, scratch: Path) -> Printed:
        theirs = self.machine.folder("COPILOT_HOME") or self.machine.home / ".copilot"
        (ours := scratch / "home").mkdir()
        for name in ("config.json", "settings.json"):
            given = read_config(theirs / name, has_comments=True) or {}
            kept = {key: value for key, value in given.items() if _KEPT.search(key)}
            off = {"disableAllHooks": True, "memory": False} if name == "settings.json" else {}
            (ours / name).write_bytes(json.dumps(kept | off).encode())
        if (providers := theirs / "providers.json").exists():
            link_or_copy(providers, ours / providers.name)
        env = {**self.machine.env, "COPILOT_HOME": str(ours)}
        usage = scratch / "usage.json"
        arguments = [*_FLAGS, *self.choice, f"--usage-output-file={usage}"]
        printed = self.run(arguments, f"{instructions}\n\n{prompt}", scratch, env)
        record = {"type": "usage", "models": read_config(usage, "modelMetrics")}
        return replace(printed, output=f"{printed.output}\n{json.dumps(record)}")

    def read(self, printed: Printed) -> Completion:
        text, tokens = None, 0
        for record in printed.records:
            match record:
                case {"type": "assistant.message", "data": {"content": str(answer)}}:
                    text = answer
                case {"type": "session.error", "data": {"message": str(message)} as error}:
                    raise self.failure(printed, f"{message} ({error.get('errorType')})")
                case {"type": "usage", "models": dict(models)}:
                    used = [each.get("usage") or {} for each in models.values()]
                    tokens = sum(each.get(key) or 0 for each in used for key in _COUNTED)
        if text is None or printed.code:
            raise self.failure(printed)
        return Completion(text, tokens)

    def retries(self, printed: Printed, scratch: Path) -> Sequence[str]:
        failed = (
            each["data"] for each in printed.records if each.get("type") == "model.call_failure"
        )
        return [f"{each.get('statusCode')} {each.get('errorMessage')}" for each in failed]
