"""A Claude Code session without Claude Code: its hooks, its transcript and its server."""

import functools
import itertools
import json
from datetime import UTC, datetime

_ids = itertools.count()


class ClaudeSession:
    def __init__(
        self,
        world,
        session_id="s1",
        source="startup",
        entrypoint="cli",
        env=None,
        first_prompt="Let us begin.",
        cwd=None,
    ):
        """With no `source`, no hook runs."""
        self._world, self.id, self._entrypoint = world, session_id, entrypoint
        self._env, self._cwd = env or {}, cwd or world.cwd
        self.file = world.claude / "projects/shop" / f"{session_id}.jsonl"
        if source:
            about = {"session_id": session_id, "transcript_path": str(self.file)}
            world.hook(source=source, env=env, cwd=str(self._cwd), **about)
        if first_prompt:
            self.prompt(first_prompt)

    @functools.cached_property
    def server(self):
        return self._world.mcp(cwd=self._cwd, env={"CLAUDE_CODE_SESSION_ID": self.id} | self._env)

    def end(self):
        self._world.hook(event="SessionEnd", session_id=self.id)

    def types(self, text, **record):
        """A prompt with its hook. Returns what the model is given."""
        given = self.hook("UserPromptSubmit", prompt=text)
        self.record("user", text, permissionMode="default", **record)
        return given.get("hookSpecificOutput", {}).get("additionalContext", "")

    def stops(self, answer="Done."):
        """End the turn. Returns what the user is told."""
        self.reply(answer)
        return self.hook("Stop").get("systemMessage", "")

    def hook(self, event, **payload):
        payload |= {"session_id": self.id, "cwd": str(self._cwd), "transcript_path": str(self.file)}
        printed = self._world.hook_output("claude", event, env=self._env, stdin=json.dumps(payload))
        return json.loads(printed or "{}")

    def record(self, role, content, file=None, **more):
        record = {"type": role, "uuid": f"u{next(_ids)}", "entrypoint": self._entrypoint}
        record |= {"sessionId": self.id, "cwd": str(self._cwd), "isSidechain": bool(file)}
        record["timestamp"] = datetime.now(UTC).isoformat()
        (file or self.file).parent.mkdir(parents=True, exist_ok=True)
        with (file or self.file).open("a") as transcript:
            print(json.dumps(record | {"message": {"content": content}} | more), file=transcript)

    def prompt(self, text, mode="default"):
        self.record("user", text, permissionMode=mode)

    def use(self, tool, file=None, **given):
        call_id = f"toolu_{next(_ids)}"
        block = {"type": "tool_use", "id": call_id, "name": tool, "input": given}
        self.record("assistant", [block], file)
        return call_id

    def result(self, call_id, text="", failed=False):
        block = {"type": "tool_result", "tool_use_id": call_id, "content": text}
        self.record("user", [block | {"is_error": failed}])

    def reply(self, text):
        self.record("assistant", [{"type": "text", "text": text}])

    def call(self, tool, file=None, /, **arguments):
        """Whether it failed, and its text."""
        meta = {"claudecode/toolUseId": self.use(f"mcp__fleetmem__{tool}", file, **arguments)}
        return self.server.call(tool, meta, **arguments)

    def save(self, name, body="Some text.", file=None, **more):
        arguments = {"name": name, "description": "About it", "body": body} | more
        return self.call("memory_save", file, **arguments)[1]

    @property
    def subagent_file(self):
        return self.file.with_suffix("") / "subagents/agent-1.jsonl"
