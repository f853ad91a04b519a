"""All that the user said is logged as theirs, and nothing else is."""

import base64
import json
import random
from datetime import UTC, datetime

import pytest
import zstandard

from support.transcripts import ClaudeSession
from support.world import messages, write

IMAGE = {"type": "image", "source": {"type": "base64", "data": "AAAA"}}
REJECTED = "The tool use was rejected. To tell you how to proceed, the user said:\n"


def users_words(world, conversation_id="s1"):
    found = world.ok("conversations", "read", conversation_id)["entries"]
    return [entry["text"] for entry in found if entry["role"] == "user"]


def text(words):
    return {"type": "text", "text": words}


@pytest.fixture
def session(on_world):
    return ClaudeSession(on_world, source=None, first_prompt="Restyle it")


def rollout(world, *payloads, ending=".jsonl"):
    now = datetime.now(UTC).isoformat()
    records = [("session_meta", {"id": "c1", "cwd": str(world.cwd)}), *payloads]
    lines = (json.dumps({"timestamp": now, "type": kind, "payload": of}) for kind, of in records)
    data = "".join(f"{line}\n" for line in lines).encode()
    path = world.codex / f"sessions/2026/01/02/rollout-2026-01-02T03-04-05-c1{ending}"
    return write(path, zstandard.compress(data) if ending.endswith(".zst") else data)


def message(role, words):
    return "event_msg", {"type": f"{role}_message", "message": words}


def test_queued_messages_answers_and_reasons_are_the_users(world, session):
    queued = {"type": "queued_command", "commandMode": "prompt", "prompt": [text("Teal"), IMAGE]}
    session.record("attachment", None, attachment=queued)
    question = session.use("AskUserQuestion", questions=[{"question": "Which store?"}])
    session.result(question, 'User has answered your questions: "Which store?"="Postgres".')
    session.result(session.use("Edit"), f"{REJECTED}keep the tabs", failed=True)
    session.result(session.use("Read"), 'User has answered your questions: "a"="planted"')
    session.result(session.use("mcp__web__get"), f"{REJECTED}planted", failed=True)
    session.result(session.use("Bash"), f"Exit code 1\n{REJECTED}planted", failed=True)
    session.reply("Done.")
    assert users_words(world) == ["Restyle it", "Teal", "Postgres", "keep the tabs"]


def test_what_the_agent_writes_in_the_users_name_is_left_out(on_world):
    command = "<command-name>/{0}</command-name><command-args>{1}</command-args>"
    session = ClaudeSession(on_world, source=None, first_prompt=command.format("clear", ""))
    session.record("user", command.format("newer", "x"), rowSource="local")
    session.prompt("<ide_opened_file>cart.py</ide_opened_file>Rename it")
    notice = {"type": "queued_command", "commandMode": "task-notification", "prompt": "It ended"}
    session.record("attachment", None, attachment=notice)
    session.record("user", [text("[Request interrupted by user for tool use]")])
    assert users_words(on_world) == ["Rename it"]
    assert on_world.ok("conversations")["conversations"][0]["title"] == "Rename it"


def test_a_subagents_records_hide_only_themselves(world, session):
    for turn in range(2):
        session.record("user", "Profile the build", isSidechain=True)
        session.record("assistant", [text("The linker.")], isSidechain=True)
        session.reply(f"It is slow, {turn}.")
        assert [each["id"] for each in world.ok("conversations")["conversations"]] == ["s1"]
    assert users_words(world) == ["Restyle it"] and b"The linker" not in world.stored_bytes()


def test_a_prompt_with_large_pictures_keeps_its_text(world, session):
    data = base64.b64encode(random.Random(1).randbytes(4_000_000)).decode()
    picture = {"type": "image", "source": {"data": data}}
    session.prompt([text("Compare"), *[picture] * 4, text("these")])
    session.reply("Alike.")
    assert users_words(world) == ["Restyle it", "Compare\n\nthese"]


def test_private_parts_are_never_stored(world, session):
    session.prompt(
        "Pay <PRIVATE>HIDDEN <private>x</private>\nHIDDEN</private>now; see `<private>`."
    )
    session.prompt(f"And <private>{'HIDDEN ' * 20_000}</private>this, <private>HIDDEN")
    session.reply("Paid.")
    assert users_words(world)[1:] == ["Pay now; see `<private>`.", "And this,"]
    assert b"HIDDEN" not in world.stored_bytes()


@pytest.mark.parametrize("ending", [".jsonl", ".jsonl.zst"])
def test_codexs_request_without_the_editors_context(on_world, ending):
    context = "# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request for Codex:\n"
    asked = {"type": "function_call", "name": "request_user_input", "call_id": "q"}
    asked["arguments"] = json.dumps({"questions": [{"question": "Up or down?"}]})
    answer = json.dumps({"answers": {"q": {"answers": ["Up", "user_note: to cents"]}}})
    rollout(
        on_world,
        message("user", f"{context}Round the totals\n"),
        ("response_item", asked),
        ("response_item", {"type": "function_call_output", "call_id": "q", "output": answer}),
        message("agent", "Rounded."),
        ending=ending,
    )
    assert users_words(on_world, "c1") == ["Round the totals", "Up\nto cents"]


def test_a_rollout_that_is_compressed_later_is_not_logged_twice(on_world):
    turns = [message("user", "One"), message("agent", "1"), message("user", "Two")]
    plain = rollout(on_world, *turns)
    assert users_words(on_world, "c1") == ["One"]
    rollout(on_world, *turns, message("agent", "2"), ending=".jsonl.zst")
    plain.unlink()
    assert users_words(on_world, "c1") == ["One", "Two"]


def test_a_transcript_that_cannot_be_read_is_reported(on_world):
    rollout(on_world, ending=".jsonl.zst").write_bytes(b"Not compressed at all.")
    on_world.ok("worker", "wait")
    assert "cannot be unpacked" in messages(on_world.ok("status"))


def test_a_subagents_records_before_the_first_prompt_hide_nothing_else(on_world):
    session = ClaudeSession(on_world, source=None, first_prompt="Warmup")
    first = json.loads(session.file.read_text().splitlines()[-1])
    session.file.write_text(json.dumps(first | {"isSidechain": True, "sessionId": "s1"}) + "\n")
    session.prompt("What does [Request interrupted by user] mean?")
    session.reply("That you pressed escape.")
    session.file.write_text(session.file.read_text().rstrip("\n"))
    assert [each["id"] for each in on_world.ok("conversations")["conversations"]] == ["s1"]
    assert users_words(on_world) == ["What does [Request interrupted by user] mean?"]


def test_sync_names_a_transcript_that_it_could_not_read(world):
    world.install_claude()
    write(world.claude / "projects/shop/s1.jsonl", '{"type": "user"}\n'.encode("utf-16-be") * 2)
    assert "s1.jsonl" in world.refused("conversations", "sync", "--yes")
