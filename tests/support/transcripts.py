"""A Claude Code session without Claude Code: its hooks, its transcript and its server."""

import itertools
import json

_ids = itertools.count()


class ClaudeSession:
    def __init__(self, world, session_id="s1", source="startup", entrypoint="cli", env=None):
        self._world, self.id, self._entrypoint = world, session_id, entrypoint
        self.file = world.claude / "projects/shop" / f"{session_id}.jsonl"
        self.file.parent.mkdir(parents=True, exist_ok=True)
        about = {"session_id": session_id, "transcript_path": str(self.file)}
        self.index = world.hook(source=source, env=env, **about)
        self.server = world.mcp(env={"CLAUDE_CODE_SESSION_ID": session_id} | (env or {}))
        self.prompt("Let us begin.")

    def record(self, role, content, file=None, **more):
        record = {"type": role, "uuid": f"u{next(_ids)}", "entrypoint": self._entrypoint}
        record |= {"sessionId": self.id, "cwd": str(self._world.cwd), "isSidechain": bool(file)}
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
