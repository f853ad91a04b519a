"""The user's own Qwen Code as a text model: no tools, hooks, servers or transcript."""

import re
from collections.abc import Sequence
from pathlib import Path

from fleet_memory.plugin import Completion, Printed
from fleet_memory_gemini.one_shot import GeminiFamilyModel

_FLAGS = (
    "--safe-mode",
    "--chat-recording=false",
    "--max-tool-calls=0",
    "--output-format=stream-json",
)
_ENV = {"QWEN_SANDBOX": "false", "QWEN_DEBUG_LOG_FILE": "1", "QWEN_CODE_UNATTENDED_RETRY": "0"}
# It has no pattern for all tools. One that a later version adds is stopped by `--max-tool-calls`.
_TOOLS = (
    "agent,ask_user_question,cron_create,cron_delete,cron_list,edit,enter_plan_mode,enter_worktree,"
    "exit_plan_mode,exit_worktree,glob,grep_search,list_agents,list_directory,loop_wakeup,"
    "monitor,notebook_edit,read_file,read_mcp_resource,record_artifact,report_findings,"
    "run_shell_command,send_message,skill,task_stop,todo_write,tool_call,tool_search,update_goal,"
    "web_fetch,web_search,write_file,zoom_image"
)


class QwenModel(GeminiFamilyModel):
    program = "qwen"
    destination = "the provider that your Qwen Code uses, on your account"

    def ask(self, instructions: str, prompt: str, scratch: Path) -> Printed:
        env = {**self.machine.env, "QWEN_RUNTIME_DIR": str(scratch), **_ENV}
        arguments = [*_FLAGS, *self.choice, f"--system-prompt={instructions}"]
        excluded = _TOOLS if self.needs_a_tool else f"{_TOOLS},get_goal"
        return self.run([*arguments, f"--exclude-tools={excluded}"], prompt, scratch, env)

    def read(self, printed: Printed) -> Completion:
        for record in printed.records:
            match record:
                case {"type": "result", "error": {"message": str(message)}}:
                    raise self.failure(printed, message)
                case {"type": "result", "is_error": False, "result": str(text)}:
                    usage = record.get("usage") or {}
                    counts = (usage.get(key) or 0 for key in ("input_tokens", "output_tokens"))
                    return Completion(text, sum(counts))
        raise self.failure(printed)

    def retries(self, printed: Printed, scratch: Path) -> Sequence[str]:
        """Only its debug log tells of them."""
        log = "".join(file.read_text("utf-8", "replace") for file in scratch.glob("debug/*.txt"))
        in_full = re.findall(r"\[OPENAI_ERROR\] (.*)", log)
        return in_full or re.findall(r"Attempt \d+ failed.*", log)
