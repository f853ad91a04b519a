"""What was corrected, superseded or forgotten reaches no model by a side door."""

import pytest

from fleet_memory.core import clock
from support.devices import sync_all
from support.transcripts import ClaudeSession
from support.world import note, tree


def imported(world, files):
    world.install_claude()
    folder = world.claude_notes(files)
    world.ok("on", "--yes")
    return folder


@pytest.mark.parametrize(
    "body", ["Install the packages with bun.", "Install the packages with npm. Not any more."]
)
def test_any_change_of_words_drops_the_hint(world, body):
    old = note("tools", body="Install the packages with npm.")
    imported(world, {"MEMORY.md": "- [tools](tools.md) — always npm\n", "tools.md": old})
    assert "always npm" in world.hook()
    world.rewrite("tools", body)
    assert "always npm" not in world.hook(session_id="s2")


@pytest.mark.parametrize("way", ["patch", "save", "file"])
def test_a_description_does_not_outlive_its_claim(on_world, way):
    world = on_world
    world.ok("config", "set", "approval", "never")
    saved = world.save("job-queue", "Jobs go through Redis.", description="The queue is Redis")
    if way == "patch":
        edits = [{"old": "Redis", "new": "SQS"}]
        assert "still says" in world.mcp().ok("memory_patch", name="job-queue", edits=edits)
    elif way == "save":
        world.rewrite("job-queue", "Jobs go through SQS.")
    else:
        file = world.file_of(saved)
        file.write_text(file.read_text().replace("through Redis", "through SQS"))
    pack = world.hook(event="UserPromptSubmit", prompt="see job-queue", session_id="s2")
    for text in (world.hook(), pack):
        assert "SQS" in text and "Redis" not in text
    assert "description is older" in world.run("show", "job-queue").output
    revision = ("--revision", world.ok("show", "job-queue")["revision"])
    world.save("job-queue", "Jobs go through SQS.", *revision, description="It is SQS")
    assert "]: It is SQS\n" in world.hook(session_id="s3")


def test_an_added_sentence_joins_the_description_only_if_it_is_about_it(on_world):
    on_world.save("queue", "Jobs go through Redis.", description="The queue is Redis")
    on_world.rewrite("queue", "Jobs go through Redis.\nWorkers start at six.")
    assert "]: The queue is Redis\n" in on_world.hook()
    on_world.rewrite("queue", "Jobs go through Redis.\nRedis was dropped in May.")
    assert "Edited since: Redis was dropped in May." in on_world.hook(session_id="s2")
    on_world.save("bun", "Use bun.", description="Use bun")
    on_world.ok("patch", "bun", "--add-fact", "bun 1.2 or newer")
    assert "]: Use bun. Edited since: bun 1.2 or newer" in on_world.hook(session_id="s3")


def outdated(world):
    world.save("queue", "Jobs go through Redis.", description="The queue is Redis")
    world.rewrite("queue", "Jobs go through SQS.")


@pytest.mark.parametrize("was_written_before", [False, True])
def test_a_write_back_states_no_outdated_description_and_stays_quiet(world, was_written_before):
    folder = imported(world, {"MEMORY.md": ""})
    world.save("queue", "Jobs go through Redis.", description="The queue is Redis")
    world.ok("pin", "queue")
    if was_written_before:
        world.ok("export", "claude", "--yes")
    world.rewrite("queue", "Jobs go through SQS.")
    world.ok("off", "--yes")
    written, memory = tree(folder), world.ok("show", "queue")
    assert b"queue.md) \xe2\x80\x94 Jobs go through SQS." in written["MEMORY.md"]
    assert b"Redis" not in b"".join(written.values())
    world.ok("on", "--yes")
    assert world.ok("export", "claude", "--yes")["counts"] == {"unchanged": 1}
    world.ok("off", "--yes")
    assert (tree(folder), world.ok("show", "queue")) == (written, memory)


def test_a_device_that_joins_later_gives_no_outdated_description(device, remote):
    a, b = device("a"), device("b")
    outdated(a)
    for each in (a, b):
        each.ok("sync", "--remote", remote)
    for body in ("Jobs go through SQS.", "Jobs go through SQS. The queue is slow."):
        b.rewrite("queue", body)
        sync_all(b, a)
        for index in (each.run("sessions", "index").output for each in (a, b)):
            assert "SQS" in index and "Redis" not in index
    revision = ("--revision", b.ok("show", "queue")["revision"])
    b.save("queue", "Jobs go through SQS.", *revision, description="It is SQS")
    sync_all(b, a)
    assert all("]: It is SQS\n" in each.run("sessions", "index").output for each in (a, b))


def test_nor_does_a_home_that_is_filled_from_a_bundle(world):
    outdated(world)
    bundle, second = world.home / "all.jsonl", ("--home", world.home / "second")
    world.ok("export", "bundle", bundle, "--yes")
    world.ok("import", "bundle", bundle, *second)
    index = world.run("sessions", "index", *second).output
    assert "SQS" in index and "Redis" not in index


@pytest.mark.parametrize("how", ["forget", "supersede"])
def test_recent_work_and_briefs_do_not_quote_what_was_taken_back(on_world, how):
    rule = "We always deploy the shop on Friday evenings"
    session = ClaudeSession(on_world, "s1", first_prompt="Port the legend of the tide chart to SVG")
    session.reply("Done.")
    session.prompt(f"Remember that {rule}.")
    session.reply("Noted.")
    on_world.save("deploys", rule, "--type", "feedback", description=rule)
    assert "Friday" in on_world.ok("handoff", "s1")["brief"]
    if how == "forget":
        on_world.ok("forget", "deploys")
    else:
        on_world.save("mondays", "Deploy on Mondays.", "--supersedes", "deploys")
    for text in (on_world.hook(session_id="s2"), on_world.ok("handoff", "s1")["brief"]):
        assert "Port the legend" in text and "Friday" not in text


def test_off_leaves_only_the_successor(world):
    old = note("npm", "Use npm", "Install with npm.")
    folder = imported(world, {"MEMORY.md": "- [npm](npm.md) — Use npm\n", "npm.md": old})
    world.save("bun", "Install with bun.", "--supersedes", "npm", description="Use bun")
    world.ok("off", "--yes")
    index = (folder / "MEMORY.md").read_text()
    assert "Use bun" in index and "npm" not in index and not (folder / "npm.md").exists()
    world.ok("on", "--yes")
    assert world.ok("show", "npm")["successor"] == "bun"


@pytest.mark.parametrize("flags", [(), ("--purge", "--yes")])
def test_forgetting_the_middle_of_a_chain_brings_nothing_back(on_world, flags):
    on_world.save("first")
    on_world.save("second", None, "--supersedes", "first")
    on_world.save("third", None, "--supersedes", "second")
    on_world.ok("forget", "second", *flags)
    assert "first" not in on_world.hook()
    assert on_world.ok("show", "first")["successor"] == "third"


def test_ask_puts_a_superseded_source_last_and_marks_it(world):
    world.save("npm", "We install packages with npm.", description="How we install packages")
    world.save("bun", "Packages: bun.", "--supersedes", "npm")
    items = world.ok("ask", "how do we install packages")["passages"]
    assert [each["name"] for each in items] == ["bun", "npm"]
    assert "Superseded by bun" in items[1]["label"]


def test_age_and_author_are_those_of_the_text(pair, monkeypatch):
    world, other = pair
    world.ok("on", "--standalone", "--yes")
    world.ok("config", "set", "approval", "never")
    with monkeypatch.context() as patch:
        then = clock.now() - 9 * clock.DAY
        patch.setattr(clock, "now", lambda: then)
        given = {"name": "tip", "description": "A tip", "body": "Old.", "type": "feedback"}
        world.mcp().ok("memory_save", **given, scope="user")
    written = world.ok("show", "tip")
    file = world.file_of(written)
    file.write_text(file.read_text().replace("\n---\n", "\ntags: [ops]\n---\n", 1))
    for command in ("show", "pin", "unpin", "forget", "restore"):
        world.ok(command, "tip")
    sync_all(world, other)
    for now in (world.ok("show", "tip"), other.ok("show", "tip")):
        assert (now["updated"], now["author"]["agent"]) == (written["updated"], "claude")
        assert now["tags"] == ["ops"] and not now["rule"]
    world.rewrite("tip", "New.")
    now = world.ok("show", "tip")
    assert now["updated"] > written["updated"] and now["author"]["agent"] == "user"


def test_an_edited_capture_is_no_longer_quoted(on_world):
    session = ClaudeSession(on_world, "s1")
    session.types("Remember that the staging port is 8443.")
    session.stops()
    (captured,) = on_world.ok("list")
    on_world.rewrite(captured["name"], "The staging port is 9443.")
    index = on_world.hook(session_id="s2").partition("</fleet-memory>")[0]
    assert "9443" in index and "is 8443" not in index


def test_a_forgotten_capture_is_not_quoted_as_recent_work(on_world):
    session = ClaudeSession(on_world, "s1", first_prompt="Port the legend of the tide chart to SVG")
    session.reply("Done.")
    session.types("Remember: always deploy on Fridays")
    session.stops()
    (captured,) = on_world.ok("list")
    on_world.ok("forget", captured["name"])
    for text in (on_world.hook(session_id="s2"), on_world.ok("handoff", "s1")["brief"]):
        assert "Port the legend" in text and "Friday" not in text
