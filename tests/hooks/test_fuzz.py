"""No payload breaks a hook, and no prompt or command breaks what reads it."""

import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleet_memory.capture.intents import intent_in, takeover_in
from fleet_memory.core.hook_events import HookEvent
from fleet_memory.core.tool_calls import ToolCall
from fleet_memory.core.typed import GAP, typed_part
from fleet_memory.hooks.entry import answer_hook
from support.fuzzing import damaged, fuzzed, json_values, made_of

pytestmark = [pytest.mark.slow, pytest.mark.fuzz]

PROMPTS = made_of(
    *("Remember that ", "we use pnpm", "No, ", "never ", "记住", "recuerda que ", "go on", "codex"),
    *("/fleet-memory ", "pin ", "undo", "<private>", "</private>", "```", *".\n\"'`:>?, "),
    most=10,
)
TOOLS = {"claude": "Bash", "codex": "Bash", "copilot": "bash", "opencode": "bash", "pi": "bash"}
TOOLS |= {"gemini": "run_shell_command", "qwen": "run_shell_command"}


@pytest.mark.parametrize("agent", TOOLS)
def test_any_payload_gets_json_or_nothing(world, agent):
    world.install(agent)
    world.ok("on", "--yes")
    world.save("no-force", "Never use `git push --force`.")
    world.ok("guard", "no-force", "git push --force")
    world.ok("worker", "stop")
    command = {"command": "git push --force", "file_path": "a.py"}
    sample = {
        **dict.fromkeys(("session_id", "sessionId"), "s1"),
        **dict.fromkeys(("tool_name", "toolName"), TOOLS[agent]),
        **dict.fromkeys(("tool_input", "toolArgs"), command),
        "cwd": str(world.cwd),
        "transcript_path": str(world.home / "none.jsonl"),
        "source": "startup",
        "tool_use_id": "t",
        "tool_response": {"llmContent": "Exit Code: 1", "error": {"message": "denied"}},
        "last_assistant_message": '<remember name="a" description="b">c</remember>',
    }
    junk = json_values("compact", "plan", "/", "git push --force", "a\0b")
    extra = st.dictionaries(st.sampled_from(["agent_id", "agent_type", "error"]), junk, max_size=1)

    def reply(event, payload):
        replies, options = [], {"home": str(world.store)}
        data = json.dumps(payload).encode()
        answer_hook([agent, event], options, data, world.env, replies.append, in_worker=True)
        lines = b"".join(replies).split(b"\n")  # Copilot's notice has a line of its own
        return {key: value for line in lines if line for key, value in json.loads(line).items()}

    assert "no-force" in json.dumps(reply(HookEvent.BEFORE_TOOL, sample))

    @fuzzed(cost=4)
    @given(st.sampled_from(HookEvent), damaged(sample, junk), PROMPTS | junk, extra)
    def check(event, payload, prompt, more):
        payload = payload | {"prompt": prompt} | more if isinstance(payload, dict) else payload
        said = reply(event, payload)
        assert '"allow"' not in json.dumps(said)

    check()


@fuzzed()
@given(PROMPTS)
def test_only_the_users_own_words_are_captured(prompt):
    takeover_in(prompt, ["codex"])
    typed = set(prompt) | set(" \n")
    intent_in(prompt)
    assert set(typed_part(prompt).replace(GAP, "")) <= typed


@fuzzed()
@given(made_of(*"\"'`$(){};|&<>#\n =-*[", "git ", "sudo ", "sh -c ", "<<EOF\n", "cd "))
def test_a_guard_fits_its_command_whatever_follows(rest):
    call = ToolCall.of_command(f"git push --force\n{rest}", "/a", "/a")
    assert call.matches("git push --force", "/home")
    call.matches(rest, "/home")


def test_any_payload_of_our_own_protocol_gets_its_fields_and_gets_past_no_guard(on_world):
    on_world.save("no-force", "Never use `git push --force`.")
    on_world.ok("guard", "no-force", "git push --force")
    on_world.ok("worker", "stop")
    call = {"cwd": str(on_world.cwd), "tool": "run", "input": {"command": "git push --force"}}
    rest = {"session_id": "s1", "source": "resume", "headless": False, "prompt": "Push it."}
    rest |= {"output": "Done.", "error": "denied", "answer": "It is pushed."}
    junk = json_values("compact", "fetch", "memory_save", "mcp__a__b", "command", "a\0b")
    numbers = itertools.count()

    def reply(event, payload):
        replies, options = [], {"home": str(on_world.store)}
        data = json.dumps(payload).encode()
        answer_hook(["triage", event], options, data, on_world.env, replies.append, in_worker=True)
        return json.loads(b"".join(replies) or "{}")

    @fuzzed(cost=6)
    @given(st.sampled_from(HookEvent), damaged(call | rest, junk))
    def check(event, payload):
        said = reply(event, payload)
        assert said.keys() <= {"context", "notice", "refusal"}
        assert all(isinstance(each, str) for each in said.values())
        if isinstance(payload, dict):
            new = {"input": {"command": f"git push --force {next(numbers)}"}}  # a repeat passes
            assert "no-force" in reply(HookEvent.BEFORE_TOOL, payload | call | new)["refusal"]

    check()
