import json
import os
import re
import tracemalloc

import pytest

from fleet_memory.capture import transcript_tail
from fleet_memory.core import clock
from support.credentials import fake_token, pem_header
from support.transcripts import ClaudeSession
from support.world import write


def listed(world, *args, **how):
    return [each["id"] for each in world.ok("conversations", *args, **how)["conversations"]]


def entries(world, conversation_id):
    found = world.ok("conversations", "read", conversation_id)["entries"]
    return [(entry["role"], entry["text"]) for entry in found]


def test_the_worker_keeps_what_was_said_and_of_a_tool_only_its_name_and_outcome(world, talk):
    session = talk("s1", "Why is the build red? <system-reminder>ADDED</system-reminder>")
    session.result(session.use("Bash", command="make ARGUMENT"), "ARGUMENT: OUTPUT", failed=True)
    session.record("user", "ADDED", isMeta=True)
    session.reply("A lock file is stale.\n<fleet-memory>\nADDED</fleet-memory>")
    session.prompt("This turn is not finished.")
    world.ok("worker", "wait")
    assert "lock file" in world.mcp("codex").ok("memory_history", action="search", query="stale")
    assert entries(world, "s1") == [
        ("user", "Why is the build red?"),
        ("tool", "Bash: failed, 16 characters"),
        ("assistant", "A lock file is stale."),
    ]
    assert not re.search(b"ADDED|ARGUMENT|OUTPUT", world.stored_bytes())
    session.reply("Now it is.")
    assert len(entries(world, "s1")) == 5


def test_secrets_are_masked_before_anything_is_stored(world, talk):
    line = "".join(chr(65 + (n * 7) % 26) + str(n % 10) for n in range(32))
    key = f"{pem_header('RSA PRIVATE KEY')}\n{line}\n{line[::-1]}\n"
    session = talk("s1", f"Use {fake_token()} and\n{key}to deploy\u202e.")
    session.use("WebFetch", url=f"https://example.org/?key={fake_token()}")
    session.reply("Done.")
    assert entries(world, "s1")[0][1].endswith("to deploy.")
    for secret in (fake_token(), line, line[::-1]):
        assert secret.encode() not in world.stored_bytes()


def test_half_written_and_broken_lines_cost_nothing(world, talk):
    session = talk("s1", "First.", "Answer.")
    last = json.dumps({"type": "assistant", "message": {"content": "Whole."}}).encode()
    with session.file.open("ab", buffering=0) as transcript:
        transcript.write(b'\xff\x00{\n[]\n{"type":"user","message":{"content":[7]}}\n' + last[:30])
        assert len(entries(world, "s1")) == 2
        transcript.write(last[30:] + b"\n")
    assert [text for _, text in entries(world, "s1")] == ["First.", "Answer.", "Whole."]


@pytest.mark.slow
def test_a_large_transcript_is_read_in_little_memory(on_world):
    session = ClaudeSession(on_world, source=None)
    with session.file.open("a") as transcript:
        for _ in range(300):
            print(json.dumps({"type": "api-request", "body": "x" * 200_000}), file=transcript)
        transcript.writelines(["y" * 1_000_000] * 60 + ["\n"])
    session.reply("Still here.")
    tracemalloc.start()
    try:
        assert entries(on_world, "s1")[-1] == ("assistant", "Still here.")
        assert tracemalloc.get_traced_memory()[1] < 60_000_000
    finally:
        tracemalloc.stop()


@pytest.fixture
def older(world):
    world.install_claude()
    sessions = [ClaudeSession(world, f"old{n}", None, first_prompt=f"Old {n}.") for n in range(3)]
    for session in sessions:
        session.reply("Old answer.")
    assert "log_conversations" in world.run("on", "--dry-run").output
    assert "log_conversations" in world.ok("on", "--dry-run")["remarks"][0]
    world.ok("on", "--yes")
    return sessions


def test_older_conversations_come_in_only_by_sync_which_asks_and_adds_only_what_is_new(
    world, older
):
    older[0].prompt("Resumed.")
    older[0].reply("New answer.")
    assert (listed(world), len(entries(world, "old0"))) == (["old0"], 2)
    assert world.ok("conversations", "sync", "--dry-run")["transcripts"] == {"claude": 3}
    assert "--yes" in world.refused("conversations", "sync")
    assert world.ok("conversations", "sync", "--yes")["added"] == 3
    texts = [text for _, text in entries(world, "old0")]
    assert texts == ["Old 0.", "Old answer.", "Resumed.", "New answer."]
    assert world.ok("conversations", "sync", "--yes")["transcripts"] == {}


def test_an_interrupted_sync_resumes(world, older, monkeypatch):
    keep, kept = transcript_tail._keep, []

    def failing(runtime, found, cursor):
        if kept:
            raise OSError(28, "No space left on device")
        keep(runtime, found, cursor)
        kept.append(found.transcript.session)

    with monkeypatch.context() as patch:
        patch.setattr(transcript_tail, "_keep", failing)
        world.refused("conversations", "sync", "--yes")
    assert listed(world) == kept and len(kept) == 1
    assert world.ok("conversations", "sync", "--yes")["added"] == 2


@pytest.mark.parametrize(
    ("stop", "start"),
    [
        ("off --yes", "on --yes"),
        ("config set log_conversations false", "config set log_conversations true"),
        ("projects exclude", "projects include"),
        ("config set access none", "config set access write"),
    ],
)
@pytest.mark.quick_first(1)
def test_nothing_is_logged_meanwhile(world, talk, stop, start):
    session = talk("s1", "Before.", "Yes.")
    world.ok("worker", "wait")
    world.ok(*stop.split())
    session.prompt("Meanwhile.")
    session.reply("Quokka.")
    world.ok("worker", "wait")
    world.ok(*start.split())
    session.prompt("After.")
    session.reply("Fine.")
    assert [text for _, text in entries(world, "s1")] == ["Before.", "Yes.", "After.", "Fine."]
    assert b"uokka" not in world.stored_bytes()


def test_past_the_retention_limit_a_conversation_goes_for_good(world, talk):
    session = talk("s1", "A quokka.", "Yes.")
    talk("s2", "Recent.", "Yes.")
    assert listed(world) == ["s2", "s1"]
    long_ago = clock.now() - 200 * clock.DAY
    os.utime(session.file, (long_ago, long_ago))
    store = world.open_store()
    store.archive().execute("UPDATE conversations SET touched = ? WHERE id = 's1'", (long_ago,))
    for day in range(201):  # only days of use count
        store.db.execute(
            "INSERT OR IGNORE INTO days_seen VALUES (?)", (long_ago + day * clock.DAY,)
        )
    world.ok("worker", "wait")
    world.ok("conversations", "sync", "--yes")
    assert listed(world) == ["s2"] and b"quokka" not in world.stored_bytes()


def test_a_forks_inherited_part_is_not_kept_again(world, talk):
    parent = talk("s1", "Original.", "Answer.")
    fork = ClaudeSession(world, "s2", None)
    write(fork.file, parent.file.read_text())
    fork.prompt("Own.")
    fork.reply("Own answer.")
    assert [text for _, text in entries(world, "s2")] == ["Own.", "Own answer."]


def test_cursors_transcripts_are_matched_to_their_project(world):
    (world.home / ".cursor").mkdir()
    world.ok("on", "--yes")
    slug = re.sub(r"\W+", "-", str(world.cwd)).strip("-")
    asked = "<attached_files>FILE</attached_files><user_query>\nWhich port?\n</user_query>"
    rows = [
        {"role": "user", "message": {"content": [{"type": "text", "text": asked}]}},
        {"role": "assistant", "message": {"content": [{"type": "tool_use", "name": "Read"}]}},
        {"role": "assistant", "message": {"content": [{"type": "text", "text": "8140."}]}},
    ]
    file = world.home / f".cursor/projects/{slug}/agent-transcripts/c1/c1.jsonl"
    write(file, "".join(f"{json.dumps(row)}\n" for row in rows))
    assert listed(world) == ["c1"]
    assert [text for _, text in entries(world, "c1")] == ["Which port?", "Read: called", "8140."]


def test_the_llama_chat_is_kept(on_world, chat_server):
    on_world.save("ports", "The port is 8140, behind the proxy.")
    chat_server.answer = "It is 8140."
    on_world.spawn("run", "lcpp", "--server", chat_server.url, stdin="Which port has the proxy?\n")
    (conversation,) = listed(on_world)
    assert [text for _, text in entries(on_world, conversation)] == [
        *("Which port has the proxy?", "It is 8140.")
    ]


def test_a_forgotten_conversation_leaves_no_byte_and_never_returns(world, talk):
    session = talk("s1", "The quokka password is in the safe.", "Noted, zebrafish.")
    session.record("user", "Look for the axolotl.", session.subagent_file)
    session.record("assistant", "Found the axolotl.", session.subagent_file)
    session.save("scratch", "Wombat.", scope="thread")
    session.save("lasting", "Kept on purpose.")
    talk("s2", "Another.", "Yes.")
    world.ok("worker", "wait")
    assert b"axolotl" in world.stored_bytes()
    assert "--yes" in world.refused("conversations", "forget", "s1")
    result = world.ok("conversations", "forget", "s1", "--yes")
    assert (result["forgotten"], result["kept"], result["pending"]) == (
        ["scratch"],
        ["lasting"],
        False,
    )
    session.prompt("More on the quokka.")
    session.reply("Zebrafish again.")
    world.ok("worker", "wait")
    assert not re.search(b"(?i)quokka|zebrafish|axolotl|wombat", world.stored_bytes())
    world.ok("worker", "stop")
    for file in world.store.glob("archive.db*"):
        file.unlink()
    world.ok("conversations", "sync", "--yes")
    assert listed(world, "--include-automation") == ["s2"]


def test_the_subagents_of_a_session_with_no_access_are_not_logged(world, talk):
    session = talk(
        "s1", "Private.", "Yes.", env=world.ok("launch", "claude", "--access", "none")["env"]
    )
    session.record("user", "Subtask.", session.subagent_file)
    session.record("assistant", "Report.", session.subagent_file)
    assert listed(world, "--include-automation") == []


def test_an_old_transcript_that_is_copied_in_is_an_older_conversation(on_world):
    session = ClaudeSession(on_world, source=None)
    session.file.write_text("")
    for role in ("user", "assistant"):
        session.record(role, "Long ago.", timestamp="2024-01-02T03:04:05Z")
    assert listed(on_world) == []
    assert on_world.ok("conversations", "sync", "--yes")["added"] == 1


def test_a_forgotten_unanswered_prompt_does_not_return_through_a_fork(world, talk):
    parent = talk("s1", "First.", "Answer.", "A quokka, interrupted.")
    world.ok("conversations", "forget", "s1", "--yes")
    fork = ClaudeSession(world, "s2", None)
    write(fork.file, parent.file.read_text())
    fork.prompt("Why does <system-reminder> show? We drop redis.")
    fork.reply("Own answer.")
    assert [text[-14:] for _, text in entries(world, "s2")] == ["We drop redis.", "Own answer."]
