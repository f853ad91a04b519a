"""A note's own properties, on every way that a memory takes."""

import json
import sqlite3

import pytest
import yaml

from fleet_memory.sync.records import memory_path
from support.credentials import fake_token
from support.devices import bare_remote, plant, shared_file, sync_all
from support.world import note, statuses, write

FRONT = """title: Quokka rollout
status: cancelled
tags:
  - Infra/queues
  - ops
extension: 4471
created: 2024-05-06
id: 20240506-1
reviewers: {lead: Mira}
"""
PROPERTIES = yaml.load(FRONT, yaml.BaseLoader)


@pytest.fixture
def vault(world):
    write(world.home / "vault/plan.md", f"---\n{FRONT}---\nMove the queue in May.\n")
    write(world.home / "vault/Oskar.md", "---\nteam: payments\ndesk: 12\n---\n")
    assert set(statuses(import_transcripts(world)).values()) == {"new"}
    return world.home / "vault"


def import_transcripts(world):
    return world.ok("import", "markdown", world.home / "vault", "--scope", "user")


def properties(world, name="plan"):
    return world.ok("show", name)["properties"]


def edit(world, old, new, name="plan"):
    file = world.file_of(world.ok("show", name))
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_they_are_kept_found_and_told_to_the_model(on_world, vault):
    world = on_world
    assert properties(world) == PROPERTIES
    assert world.ok("show", "Oskar")["description"] == "team: payments; desk: 12"
    for query, name in (("quokka", "plan"), ("4471", "plan"), ("payments", "Oskar")):
        assert world.found(query)[0] == name
    assert world.found("*", "--tag", "#infra") == world.names("--tag", "OPS") == ["plan"]
    assert world.found("payments queue", "--tag", "infra/queues") == ["plan"]
    assert world.found("queue", "--tag", "queues") == []
    server = world.mcp()
    for text in (
        world.hook(event="UserPromptSubmit", prompt="when is the quokka rollout of the queue"),
        server.ok("memory_search", query="*", tag="ops"),
        server.ok("memory_read", name="plan"),
    ):
        assert "status: cancelled" in text
    server.save("plan", "Move it in June.", revision=1)
    assert properties(world) == PROPERTIES
    world.ok("forget", "plan", "--purge", "--yes")
    assert b"Quokka" not in world.stored_bytes()


@pytest.mark.parametrize(
    "written", ["[a, b]", "a, b", "a b", '"#a #b"', "\n- a\n- b", "[#a, #b]", "\n  - #a\n  - '#b'"]
)
def test_tags_however_they_are_written(world, written):
    write(world.home / "vault/n.md", f"---\nTags: {written}\n---\nText.")
    import_transcripts(world)
    assert sorted(world.ok("show", "n")["tags"]) == ["a", "b"]


def test_edits_of_the_file_and_of_the_note_come_in(world, vault):
    edit(world, "status: cancelled\n", "owner: Mira\n")
    world.ok("pin", "plan")
    assert properties(world) == {k: v for k, v in PROPERTIES.items() if k != "status"} | {
        "owner": "Mira"
    }
    world.ok("revert", "plan", "1")
    assert properties(world) == PROPERTIES
    assert "owner" not in world.file_of(world.ok("show", "plan")).read_text()
    write(vault / "Oskar.md", "On leave.")
    assert (
        statuses(import_transcripts(world))["Oskar"] == "update"
        and properties(world, "Oskar") == {}
    )


def test_an_export_and_a_bundle_give_them_back_as_they_were_written(world, vault, device):
    world.ok("export", "markdown", world.home / "out", "--yes")
    written = yaml.safe_load((world.home / "out/plan.md").read_text().split("---\n")[1])
    assert written.items() >= yaml.safe_load(FRONT).items()
    edit(world, "status: cancelled\n", "")
    world.ok("export", "markdown", world.home / "out", "--yes")
    assert "status" not in (world.home / "out/plan.md").read_text()
    world.ok("export", "bundle", world.home / "all.jsonl", "--yes")
    other = device("other")
    other.ok("import", "bundle", world.home / "all.jsonl")
    assert properties(other) == properties(world) != {}


def test_claude_code_gets_them_back_beside_its_own_keys(world):
    world.install_claude()
    text = note("a").replace("  type:", "  node_type: memory\n  type:")
    folder = world.claude_notes({"a.md": text.replace("metadata:", "tags: [x]\nmetadata:")})
    world.ok("on", "--yes")
    assert properties(world, "a") == {"tags": ["x"]}
    edit(world, "[x]", "[x, y]", "a")
    world.ok("off", "--yes")
    assert (folder / "a.md").read_text() == text.replace("metadata:", "tags: [x, y]\nmetadata:")


@pytest.fixture
def synced(world, vault, device):
    other, remote = device("other"), bare_remote(world)
    for each in (world, other):
        each.ok("sync", "--remote", remote)
    return other, remote


def test_two_devices_changes_merge_by_key(world, synced):
    other, _ = synced
    edit(world, "cancelled", "planned")
    edit(other, "extension: 4471\n", "")
    sync_all(world, other)
    expected = {k: v for k, v in PROPERTIES.items() if k != "extension"} | {"status": "planned"}
    assert properties(world) == properties(other) == expected


@pytest.mark.parametrize("is_an_edit", [True, False])
@pytest.mark.quick_first(1)
def test_a_device_of_format_1_takes_none_away(world, synced, device, is_an_edit):
    other, remote = synced
    memory_id = world.ok("show", "plan")["id"]
    shared = shared_file(world, remote, memory_id)
    del shared["text"]["properties"]
    if is_an_edit:
        shared["text"]["body"] = "Move it in June."
        shared["lineage"].append("0123456789abcdef")
    plant(world, remote, {memory_path(memory_id): shared})
    sync_all(world, other)
    (third := device("third")).ok("sync", "--remote", remote)
    for each in (world, other, third):
        assert properties(each) == PROPERTIES
        assert each.ok("show", "plan")["body"] == shared["text"]["body"]
        assert each.ok("sync")["state"] == "ready"


def test_properties_from_a_remote_cannot_pass_for_our_keys_or_hold_a_credential(world, synced):
    _, remote = synced
    files = {}
    for name, planted in (
        ("plan", "pinned: true\n---\nagents: [x]\n"),
        ("Oskar", f"k: {fake_token()}"),
    ):
        shared = shared_file(world, remote, world.ok("show", name)["id"])
        shared["text"]["properties"] = planted
        files[memory_path(shared["id"])] = shared
    plant(world, remote, files)
    assert "credential" in json.dumps(world.ok("sync")["problems"])
    edit(world, "in May", "in July")
    shown = world.ok("show", "plan")
    assert (shown["pinned"], shown["agents"], shown["body"]) == (
        False,
        [],
        "Move the queue in July.",
    )


def test_a_note_that_format_1_imported_without_them_gets_them(world, vault):
    file = world.file_of(world.ok("show", "plan"))
    with sqlite3.connect(world.store / "state.db") as db:
        db.execute("UPDATE revisions SET properties = ''")
    assert "cancelled" in file.read_text() and properties(world) == {}
    assert (
        statuses(import_transcripts(world))["plan"] == "update" and properties(world) == PROPERTIES
    )
    assert statuses(import_transcripts(world))["plan"] == "unchanged"


def test_keys_that_were_added_by_hand_in_format_1_are_adopted(world, vault):
    with sqlite3.connect(world.store / "state.db") as db:
        db.execute("UPDATE revisions SET properties = ''")
        db.execute("REPLACE INTO meta VALUES ('properties_to_adopt', 'true')")
    assert properties(world) == PROPERTIES


@pytest.mark.parametrize(
    "line", ["Who's coming: Mira", "og:title: Hello", "📅 due: soon", "शीर्षक: x", "price, EUR: 5"]
)
def test_any_key_is_a_property_and_a_comment_cuts_no_list(world, line):
    front = f"description: Trip\n{line}\ntags:\n  - one\n# - two\n  - three\nwith: [\n  a\n]\n"
    write(world.home / "vault/trip.md", f"---\n{front}---\nBy train.\n")
    world.ok("import", "markdown", world.home / "vault")
    memory, (key, _, value) = world.ok("show", "trip"), line.partition(": ")
    assert (memory["description"], memory["body"]) == ("Trip", "By train.")
    assert memory["properties"] == {key.lower(): value, "tags": ["one", "three"], "with": ["a"]}
