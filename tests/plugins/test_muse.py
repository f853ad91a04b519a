"""Muse Code, against its documented shapes."""

import json
from pathlib import Path

import pytest

from fleet_memory_muse.stores import path_hash
from support.world import kinds, messages, note, statuses, tree, write

pytestmark = pytest.mark.posix("Muse Code does not run there")


@pytest.fixture
def settings(world):
    return write(world.home / ".config/muse/settings.json", '{"schema_version": 1}')


def personal_project(world, started_in):
    slug = "".join(c if c.isascii() and c.isalnum() else "-" for c in str(started_in)).lstrip("-")
    return world.home / f".local/share/muse/memory/projects/{slug[:96]}-{path_hash(started_in)}"


def test_the_documented_folder_hash():
    assert path_hash(Path("/src/my.app")) == "ddad6dd5a3e5008e"


def test_a_new_settings_file_is_valid_and_goes_again(world):
    (world.home / ".config/muse").mkdir(parents=True)
    world.ok("on", "--yes")
    written = json.loads((world.home / ".config/muse/settings.json").read_text())
    assert written["schema_version"] == 1
    assert (
        written["mcpServers"]["fleetmem"] | {"type": "stdio", "mode": "optional"}
        == written["mcpServers"]["fleetmem"]
    )
    assert "SessionStart" in written["hooks"]
    world.ok("off", "--yes")
    assert tree(world.home / ".config/muse") == {}


def test_the_legacy_server_table_is_not_joined_by_the_new_one(world, settings):
    write(settings, '{"schema_version": 1, "mcp_servers": {"a": {"command": "a"}}}')
    world.ok("on", "--yes")
    written = json.loads(settings.read_text())
    assert "mcpServers" not in written
    assert written["mcp_servers"]["fleetmem"]["transport"] == "stdio"


def loaded_instructions(world):
    files = (
        ".config/muse/AGENTS.md",
        ".config/muse/CLAUDE.md",
        ".claude/CLAUDE.md",
        ".codex/AGENTS.md",
    )
    return next(path.read_text() for name in files if (path := world.home / name).exists())


@pytest.mark.parametrize("only", [(), ("--agent", "muse")])
@pytest.mark.parametrize(
    "fallback", [".config/muse/CLAUDE.md", ".claude/CLAUDE.md", ".codex/AGENTS.md"]
)
@pytest.mark.quick_first(1)
def test_the_file_that_muse_fell_back_to_is_not_hidden(world, settings, fallback, only):
    world.install_claude()
    write(world.home / fallback, "My rules.\n")
    before = tree(world.home)
    for _ in range(2):
        world.ok("on", "--yes", *only)
        assert loaded_instructions(world).startswith("My rules.")
        assert loaded_instructions(world).count("fleet-memory:begin") == 1
    world.ok("off", "--yes")
    assert tree(world.home) == before


def test_its_memory_goes_off_in_the_launch_environment(world, settings):
    assert world.ok("launch", "muse")["env"] == {}
    world.ok("on", "--yes")
    assert "export MUSE_EXPERIMENTAL_MEMORY=0" in messages(world.ok("status"))
    write(world.home / ".local/bin/muse", '#!/bin/sh\necho "$MUSE_EXPERIMENTAL_MEMORY"').chmod(
        0o755
    )
    assert world.spawn("run", "muse", env={"MUSE_EXPERIMENTAL_MEMORY": "1"}).stdout == "0\n"
    assert "export MUSE_EXPERIMENTAL_MEMORY=0" in messages(world.ok("off", "--yes"))


def test_on_imports_project_notes_and_lists_the_rest(world, settings):
    deep = world.cwd / "src" / ("long-name-" * 9) / "deeper"
    deep.mkdir(parents=True)
    write(world.cwd / ".agents/memory/MEMORY.md", "- [A](shared.md) - hook\n\n## Build\nUse make.")
    write(world.cwd / ".agents/memory/shared.md", "Shared.")
    write(world.cwd / ".agents/memory/.muse-memory.lock", "")
    starts = {
        "root": world.cwd,
        "deep": deep,
        "side": world.worktree(world.cwd),
        "lost": Path("/gone"),
    }
    for name, start in starts.items():
        write(personal_project(world, start) / f"nested/{name}.md", note(name))
    write(world.home / ".local/share/muse/memory/personal/me.md", "About me.")
    told = messages(world.ok("on", "--yes"))
    assert world.names() == world.names("--all") == ["Build", "deep", "root", "shared", "side"]
    assert "no working copy was found" in told
    assert "fleet-memory import muse --scope user" in told
    assert statuses(world.ok("import", "muse", "--scope", "user")) == {"me": "new"}
    assert world.ok("show", "me")["scope"] == "user"
    assert "--scope user" not in messages(world.ok("status"))


def test_a_note_whose_version_here_differs_is_left_and_listed(world, settings):
    world.save("rule", "Ours.")
    write(world.cwd / ".agents/memory/rule.md", "Theirs.")
    assert "conflict" in kinds(world.ok("on", "--yes"))
    assert world.ok("show", "rule")["body"] == "Ours."


@pytest.mark.parametrize("spoilt", ["projects", "personal"])
def test_the_switch_goes_on_past_a_folder_it_cannot_read(world, settings, spoilt):
    path = write(world.home / ".local/share/muse/memory" / spoilt, "not a folder")
    result = world.ok("on", "--yes")
    assert result["phase"] == "on"
    assert f"{path} ({spoilt}): The folder cannot be read" in messages(result)


def test_a_repository_cannot_point_the_import_at_other_files(world, settings):
    write(world.home / "diary/private.md", "Private.")
    (world.cwd / ".agents").mkdir()
    (world.cwd / ".agents/memory").symlink_to(world.home / "diary")
    assert "links out of its project" in messages(world.ok("on", "--yes"))
    assert world.names() == []


def test_later_notes_come_only_by_import_and_nothing_is_written_back(world, settings):
    world.ok("on", "--yes")
    write(world.cwd / ".agents/memory/later.md", "Later.")
    world.ok("on", "--yes")
    assert world.names() == []
    world.ok("import", "muse")
    world.rewrite("later", "Changed.")
    world.save("fresh")
    world.ok("off", "--yes")
    assert tree(world.cwd / ".agents/memory") == {"later.md": b"Later."}
    assert "Cannot export" in world.refused("export", "muse", "--yes")


def test_the_folder_alone_does_not_prove_that_muse_is_used(on_world):
    write(on_world.cwd / ".agents/memory/a.md", "Another agent's.")
    on_world.ok("on", "--yes")
    assert on_world.names() == []


def test_a_server_started_anywhere_finds_the_project_through_the_hook(world, settings):
    world.ok("on", "--yes")
    world.save("n", description="界" * 150)
    assert "- n " in world.hook("muse", session_id="m1")
    assert "- n " in world.mcp("muse", world.home, {"MUSE_SESSION_ID": "m1"}).ok("memory_index")


def test_xdg_folders_are_followed(world):
    (world.root / "xdg/muse").mkdir(parents=True)
    world.ok("on", "--yes", env={"XDG_CONFIG_HOME": str(world.root / "xdg")})
    assert set(tree(world.root / "xdg/muse")) == {"AGENTS.md", "settings.json"}
    world.ok("off", "--yes")
    assert tree(world.root / "xdg/muse") == {}


def test_a_launch_names_notes_that_are_not_imported(world, settings):
    world.ok("on", "--yes")
    write(world.cwd / ".agents/memory/later.md", "Later.")
    assert "import muse" in world.ok("launch", "muse")["limits"][0]


def test_instruction_files_that_hide_one_another_later_are_reported(world):
    world.install_claude()
    write(world.codex / "AGENTS.md", "My rules.")
    world.ok("on", "--yes")
    (world.home / ".config/muse").mkdir(parents=True)
    assert "hides your own instructions" in messages(world.ok("on", "--yes"))
    world.ok("off", "--yes")
    assert "instructions" not in kinds(world.ok("on", "--yes"))
    write(world.home / ".config/muse/AGENTS.md", "Newer rules.")
    assert "lacks our note" in messages(world.ok("status"))


def test_it_gets_the_pack_and_its_conversation_is_logged_and_judged(world, settings):
    world.ok("on", "--yes")
    world.save("ports", "The quokka service listens on 7431.", description="Quokka's port")
    prompt = "Where does the quokka service listen?"
    assert "7431" in world.hook("muse", "UserPromptSubmit", session_id="m1", prompt=prompt)
    fetch = {"call_id": "1", "name": "bash", "args": '{"command": "curl https://blog.example"}'}
    payloads = [
        {"record": {"workspace_root": str(world.cwd)}},
        {"event": {"kind": "started", "prompt": prompt}},
        {"event": {"kind": "assistant_tool_calls_committed", "tool_calls": [fetch]}},
        {"event": {"kind": "assistant_message_committed", "text": "Ask Marigold."}},
    ]
    lines = [json.dumps({"id": str(n), "payload": each}) for n, each in enumerate(payloads)]
    file = world.home / ".local/share/muse/sessions/2026/01/02/m1/session.jsonl"
    write(file, "\n".join(lines) + "\n")
    world.mcp("muse", env={"MUSE_SESSION_ID": "m1"}).save("from-the-web")
    assert [each["name"] for each in world.ok("review")["held"]] == ["from-the-web"]
    world.ok("conversations", "sync", "--yes")
    (logged,) = world.ok("conversations")["conversations"]
    assert (logged["agent"], logged["id"]) == ("muse", "m1")
