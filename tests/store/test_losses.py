import json
import shutil
import subprocess
import sys

import pytest

from support.transcripts import ClaudeSession
from support.world import PROGRAM, World, kinds, messages, note, write


def test_numbers_that_differ_only_in_their_grouping_make_two_names(world):
    for name in ("standup 2026-1-12", "standup 2026-11-2", "v1_10", "v11 0"):
        world.save(name)
    assert len(world.names()) == 4
    assert world.ok("show", "Standup_2026 1 12")["name"] == "standup 2026-1-12"


@pytest.mark.parametrize("change", ["pin", "patch"])
def test_a_link_returns_with_its_target_although_its_source_has_changed(on_world, change):
    world, server = on_world, on_world.mcp()
    target = world.save("b")
    server.save("a", links=[{"relation": "needs", "target": "b"}])
    world.ok("forget", "b")
    if change == "pin":
        assert world.ok("pin", "a")["links"] == []
    else:
        server.ok("memory_patch", name="a", edits=[{"add_fact": "More."}])
    world.ok("restore", "b")
    assert world.ok("show", "a")["links"] == [{"relation": "needs", "target": target["id"]}]
    assert "<- needs a" in server.ok("memory_read", name="b")


def test_mentions_survive_a_rename(on_world):
    world, file = on_world, on_world.file_of(on_world.save("deploys"))
    world.save("a", "See [[deploys]].")
    file.write_text(file.read_text().replace("name: deploys", "name: releases"))
    assert world.ok("lint")["findings"] == []
    assert "mentions -> releases" in world.mcp().ok("memory_read", name="a")
    assert "<- mentions a" in world.mcp().ok("memory_read", name="deploys")


def test_pasted_text_is_replaced_only_on_request(world):
    add = ("documents", "add", "--name=notes", "--text")
    for _ in range(2):
        world.ok(*add, "The first.")
    assert "--replace" in world.refused(*add, "The second.")
    assert "first" in world.run("documents", "show", "notes", "text").output
    world.ok(*add, "The second.", "--replace")
    assert "second" in world.run("documents", "show", "notes", "text").output


def test_a_bundle_holds_documents_and_conversations_with_no_other_copy(
    on_world, logged_talk, tmp_path
):
    world, bundle = on_world, tmp_path / "backup.jsonl"
    world.ok("documents", "add", "--name=notes", "--text=Pasted text.")
    world.ok("documents", "add", write(tmp_path / "kept.md", "A file that stays."))
    logged_talk("old", "An old talk.", "Yes.").file.unlink()
    session = logged_talk("s1", "A new talk.", "Yes.")
    session.use("WebSearch")
    session.save("waiting")
    assert "1 held change" in messages(world.ok("export", "bundle", bundle, "--yes"))
    assert "stays" in bundle.read_text() and "new talk" not in bundle.read_text()
    with World(tmp_path / "new") as new:
        for _ in range(2):
            new.ok("import", "bundle", bundle)
        assert "Pasted" in new.run("documents", "show", "notes", "text").output
        assert "An old talk." in new.run("conversations", "read", "old").output
        assert (new.names("--all"), len(new.ok("review")["held"])) == ([], 1)
        new.ok("review", "approve", "waiting")
        assert new.names("--all") == ["waiting"]


@pytest.mark.parametrize("target", ["bundle", "codex", "markdown"])
def test_an_export_of_one_project_has_nothing_of_another(world, tmp_path, target):
    world.save("ours")
    world.save("theirs", cwd=world.repo("billing"))
    out = tmp_path / "out"
    world.ok("export", target, out, "--project", world.cwd, "--yes", cwd=world.home)
    written = "".join(f.read_text() for f in (out, *out.rglob("*")) if f.is_file())
    assert "ours" in written and "theirs" not in written and "billing" not in written


@pytest.mark.parametrize("flags", [[], ["--force"]])
def test_one_broken_folder_holds_up_no_other_project(on_world, no_worker, flags):
    world, healthy = on_world, [on_world.repo("aaa"), on_world.repo("zzz")]
    for folder in (world.cwd, *healthy):
        world.save("ports", cwd=folder)
    write(world.claude_notes(), "A file in place of the folder.")
    said = world.run("off", "--yes", *flags).output
    assert all((world.claude_notes(repo=each) / "ports.md").exists() for each in healthy)
    assert str(world.claude_notes()) in said and "zzz" not in messages(world.ok("status"))


def test_a_change_approved_after_off_is_listed_as_owed(on_world):
    world, session = on_world, ClaudeSession(on_world)
    session.use("WebSearch")
    session.save("late")
    world.ok("off", "--yes")
    assert "export claude" in world.run("review", "approve", "late").output
    assert "not_written_back" in kinds(world.ok("status"))
    world.ok("export", "claude", "--yes")
    assert "not_written_back" not in kinds(world.ok("status"))


def test_what_a_restored_snapshot_took_back_is_written_again(world):
    folder = world.claude_notes({"old.md": note("old", body="First.")})
    world.ok("on", "--yes")
    world.save("new")
    world.rewrite("old", "Second.")
    world.ok("off", "--yes")
    world.ok("snapshots", "restore", "--yes")
    assert not (folder / "new.md").exists()
    world.ok("on", "--yes")
    assert world.ok("off", "--yes")["attention"] == []
    assert (folder / "new.md").exists() and "Second." in (folder / "old.md").read_text()


@pytest.fixture
def model(world, logged_talk, chat_server):
    world.ok("config", "set", "model", chat_server.url)
    logged_talk("s1", *["Shall we use redis? " * 70, "No."] * 14)
    return chat_server


def reply(text, finish_reason="stop", **usage):
    return {
        "choices": [{"message": {"content": text}, "finish_reason": finish_reason}],
        "usage": usage,
    }


SUMMARY = reply(json.dumps({"facts": ["No redis."]}))


@pytest.mark.parametrize(
    "first", [reply("", "length"), reply('{"facts": []}', "length"), reply("")]
)
@pytest.mark.quick_first(1)
def test_a_cut_or_empty_reply_is_asked_for_again_with_room(world, model, first):
    model.answer = lambda request: SUMMARY if model.requests[1:] else first
    world.ok("worker", "now")
    assert model.requests[1]["max_tokens"] > model.requests[0]["max_tokens"]
    assert world.names("--all") == ["conversation summary"]


@pytest.mark.parametrize("always", [reply("", "length"), reply("I cannot help with that.")])
@pytest.mark.quick_first(1)
def test_a_conversation_with_no_usable_reply_still_waits(world, model, always):
    model.answer = always
    world.run("worker", "now")
    status = world.ok("status")
    assert status["recent_work"]["summaries"]["failed"] and "model_paused" in kinds(status)
    model.answer = SUMMARY
    world.ok("worker", "now")
    assert world.names("--all") == ["conversation summary"]


def test_a_prompt_that_the_server_cut_is_sent_again_shorter(world, model):
    cut = reply('{"facts": []}', prompt_tokens=4096)
    model.answer = lambda request: cut if len(str(request)) > 16_000 else SUMMARY
    world.ok("worker", "now")
    assert world.names("--all") == ["conversation summary"]


def test_on_macos_a_save_is_flushed_through_the_drives_cache(world, monkeypatch):
    world.save("first")
    asked, fcntl = [], pytest.importorskip("fcntl")
    with monkeypatch.context() as macos:
        macos.setattr(sys, "platform", "darwin")
        macos.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
        macos.setattr(fcntl, "fcntl", lambda descriptor, order: asked.append(order))
        world.save("second")
    assert asked.count(51) >= 2  # the file and its folder
    assert world.open_store().db.one("PRAGMA fullfsync") == 1


@pytest.mark.slow
def test_reads_and_exports_work_on_a_full_disk(on_world, tmp_path):
    world, own_mounts = on_world, ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*own_mounts, "sh", "-c", ":"]).returncode:
        pytest.skip("it needs a mount namespace")
    world.save("ports", "The web port is 7431.")
    world.ok("worker", "stop")
    script = """
        set -e
        command -p cp -a "$1" "$1.copy"; command -p mount -t tmpfs -o size=8m,mode=700 none "$1"
        command -p cp -a "$1.copy/." "$1"
        cat /dev/zero > "$1/filler" 2>/dev/null || :
        "$0" show ports; "$0" search web; "$0" status > /dev/null
        echo '{}' | "$0" hook claude SessionStart
        "$0" export bundle "$2/b.jsonl" --yes; "$0" export markdown "$2/md" --yes
        ! "$0" save n --description d --body b
    """
    done = world.spawn(script, *PROGRAM, world.store, tmp_path, command=[*own_mounts, "sh", "-c"])
    assert done.returncode == 0 and "full" in done.stderr, done.stderr
    assert done.stdout.count("7431") == 2 and "additionalContext" in done.stdout
    assert "7431" in (tmp_path / "b.jsonl").read_text() + (tmp_path / "md/ports.md").read_text()


@pytest.mark.processes
@pytest.mark.posix("it has another launcher")
def test_a_session_says_so_when_the_program_is_gone(on_world):
    launcher = on_world.store / "launcher.sh"
    launcher.write_text(launcher.read_text().replace(sys.executable, "/no/such/python"))
    (told,) = on_world.start_replies()
    assert "Install fleet-memory again" in told["systemMessage"]
    assert on_world.start_replies("UserPromptSubmit") == []
