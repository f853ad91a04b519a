"""What is said of guards, pins, tags and calls is what holds."""

import random

import pytest

from fleet_memory.core.properties import tags_in, without_tag
from support.devices import sync_all
from support.transcripts import ClaudeSession
from support.world import messages, write


def test_the_end_or_the_replacing_of_a_guard_is_told(world):
    world.save("old")
    world.save("new")
    world.ok("patch", "new", "--link", "old", "--relation", "Supersedes")
    world.ok("guard", "old", "npm publish")
    assert "new has taken the place of the guard old" in messages(world.ok("status"))
    assert "no agent is given it" in world.run("pin", "old").output
    assert "no longer stops npm publish" in world.run("forget", "old").output
    assert messages(world.ok("status")) == ""


@pytest.mark.parametrize(
    "properties",
    [
        "tags: [A, b]\n",
        "tags: a, b\n",
        "tags: a b\n",
        "tag: a\ntags: [b]\n",
        "tags:\n  - #a\n  - b\n",
        "metadata:\n  tags: [a, b]\n  owner: me\n",
    ],
)
def test_a_tag_is_removed_however_it_is_written(properties):
    left = without_tag(f"status: done\n{properties}", "#a")
    assert tags_in(left) == ("b",)
    assert "status: done" in left and ("owner: me" in left) == ("owner" in properties)


def test_a_capture_waits_only_on_the_device_where_it_was_typed(pair):
    a, b = pair
    a.install_claude()
    a.ok("on", "--yes")
    session = ClaudeSession(a, first_prompt=None)
    session.types("Remember that the staging database is read-only.")
    session.stops()
    sync_all(a, b)
    assert [each.ok("status")["review"]["captured"] for each in pair] == [1, 0]
    assert any(each["captured"] for each in b.ok("list", "--all"))


def subjects(world, command):
    world.save("psql", "Use the replica.", "--trigger", "psql")
    call = {"tool_name": "Bash", "tool_input": {"command": command}}
    session = ClaudeSession(world)
    assert session.hook("PreToolUse", **call)
    session.stops()
    with world.open_store() as store:
        return [each.subject for each in store.activity("s1").events() if each.kind == "tool"]


def test_of_a_call_only_its_programs_and_a_file_of_the_project_are_kept(on_world):
    write(on_world.cwd / "db/up.sql", "")
    command = "cd . && WORD=quokka psql -c 'select zebra' -U jo@example.org"
    command += " -f /srv/diary.sql db/up.sql | tail"
    assert subjects(on_world, command) == ["psql tail db/up.sql"]
    on_world.ok("conversations", "forget", "s1", "--yes")
    assert b"db/up.sql" not in on_world.stored_bytes()


def test_no_call_is_kept_that_holds_a_credential(on_world):
    key = f"{random.Random(1).randbytes(9).hex()}/Zq{random.Random(2).randbytes(9).hex()}"
    assert subjects(on_world, f"psql --password {key}") == [""]
    assert key.encode() not in on_world.stored_bytes()


def test_no_call_is_kept_where_conversations_are_not(on_world):
    on_world.ok("config", "set", "log_conversations", "false")
    assert subjects(on_world, "psql -f db/up.sql") == [""]


def test_no_call_is_kept_that_may_name_an_excluded_file(on_world):
    inner = on_world.cwd / "private"
    inner.mkdir()
    on_world.git(inner, "init", "--quiet")
    on_world.ok("projects", "exclude", inner)
    assert subjects(on_world, "psql -f private/diary.sql") == [""]
