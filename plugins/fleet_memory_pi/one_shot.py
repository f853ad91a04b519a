"""The user's own pi as a text model: no tools, extensions, servers or transcript."""

from pathlib import Path

from fleet_memory.plugin import AgentModel, Completion, Printed
from fleet_memory.plugin import transcripts as said

_FLAGS = (
    *("--print", "--mode", "json", "--no-session", "--no-tools", "--no-extensions", "--no-mcp"),
    *("--no-skills", "--no-prompt-templates", "--no-context-files", "--no-approve"),
    *("--append-system-prompt", ""),  # in place of the user's APPEND_SYSTEM.md
)


class PiModel(AgentModel):
    program = "pi"
    destination = "the provider that your pi uses, on your account"

    def ask(self, instructions: str, prompt: str, scratch: Path) -> Printed:
        (system := scratch / "system.md").write_bytes(instructions.encode())
        choice = ["--model", self.model] if self.model else []
        arguments = [*_FLAGS, *choice, "--system-prompt", str(system)]
        return self.run(arguments, prompt, scratch, self.machine.env)

    def read(self, printed: Printed) -> Completion:
        for record in reversed(printed.records):  # earlier ones may have been tried again
            match record:
                case {"type": "message_end", "message": {"role": "assistant"} as message}:
                    if (reason := message.get("stopReason")) in ("error", "aborted"):
                        raise self.failure(printed, str(message.get("errorMessage") or ""))
                    tokens = (message.get("usage") or {}).get("totalTokens") or 0
                    return Completion(
                        said.text_in(message.get("content")), tokens, reason == "length"
                    )
        raise self.failure(printed)
