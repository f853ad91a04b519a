"""The user's own Claude Code as a text model: no tools, hooks, servers or transcript."""

import json

from fleet_memory.adapters.helpers import AgentModel, run_once
from fleet_memory.plugin import Completion, ModelFailed

_FLAGS = ("-p", "--safe-mode", "--tools", "", "--no-session-persistence", "--output-format", "json")
# Inherited from a session whose hook started the worker.
_OF_A_SESSION = (
    *("CLAUDECODE", "CLAUDE_PID", "CLAUDE_PROJECT_DIR", "CLAUDE_CODE_ENTRYPOINT"),
    *("CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_MESSAGING_", "CLAUDE_CODE_CHILD_"),
)


class ClaudeModel(AgentModel):
    destination = "the provider that your Claude Code uses, on your account"

    def complete(self, instructions: str, prompt: str, most_tokens: int) -> Completion:
        env = {k: v for k, v in self._machine.env.items() if not k.startswith(_OF_A_SESSION)}
        command = [self._find("claude"), *_FLAGS, *self._choice, f"--system-prompt={instructions}"]
        try:
            result = json.loads(run_once(command, prompt, env))
            text, usage = str(result["result"]), result.get("usage") or {}
            tokens = sum(count for key, count in usage.items() if key.endswith("put_tokens"))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ModelFailed("Claude Code did not answer with a result.") from None
        if result.get("is_error"):
            raise ModelFailed(f"Claude Code said: {text[:300]}")
        return Completion(text, tokens)
