"""Agents' config files, in the shapes that they really have."""

import json
import os
import stat
import threading
import tomllib

import pytest

from support.credentials import fake_token
from support.world import kinds, messages, tree, write

CODEX_CONFIGS = [
    "",
    'model = "m"',
    'model = "m"\n\n[features]\nmemories = true # trial\nhooks = true\n',
    "[features]\nmemories = false\n",
    "[features]\ncodex_hooks = true\n\n[features.proxy]\nport = 1\n",
    "[features.proxy]\nport = 1\n",
    'features.apps = true\nmodel = "m"\n',
    "features.memories = true\n",
    "features = { apps = true, memories = true }\nmcp_servers = {}\n",
    "[features]\nmemory_tool = true\n[memories]\nuse_memories = true\n",
    '[hooks.state."/h/hooks.json:session_start:0:0"]\ntrusted_hash = "sha256:0"\n',
    '# top\n[mcp_servers.a]\ncommand = "a"\n[projects."/a b"]\ntrust_level = "trusted"\n',
    "[[skills.config]]\na = 1\n[tui]\nb = 2\n[[skills.config]]\na = 2\n",
    'text = """\n[features]\nmemories = true\n"""\nlist = [\n  [1],\n]\n',
    '\ufeff[ "features" ]\r\n"memories" = true\r\n',
    '[mcp_servers.fleetmem]\ncommand = "my-own"\nstartup_timeout_sec = 5\n',
]
CLAUDE_SETTINGS = [
    "",
    "{}",
    "{ }\n",
    '{"model": "a", "model": "b"}',
    '{\n\t"name": "é",\n\t"escaped": "\\u00e9",\n\t"n": 1.50\n}',
    '\ufeff{\r\n    "env": {\r\n    }\r\n}\r\n',
    '{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "mine"}]}]}}',
    '{\n  "autoMemoryEnabled": false,\n  "env": {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"}\n}\n',
    '{"autoMemoryEnabled": true, "env": {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "0"}}',
    '{"enabledPlugins": {"other-memory@m": true}, "permissions": {"allow": ["mcp__fleetmem"]}}',
]


def load(path):
    text = path.read_bytes().decode("utf-8-sig")
    return tomllib.loads(text) if path.suffix == ".toml" else json.loads(text or "{}")


def touch(path):
    """Someone else adds a key, so that the exact way back no longer applies."""
    text = path.read_bytes().decode("utf-8-sig")
    text = (
        f"theirs = 1\n{text}" if path.suffix == ".toml" else text.replace("{", '{"theirs": 1,', 1)
    )
    path.write_bytes(text.encode())


@pytest.mark.parametrize("touched", [False, True])
@pytest.mark.parametrize(
    ("name", "text"),
    [(".codex/config.toml", text) for text in CODEX_CONFIGS]
    + [(".claude/settings.json", text) for text in CLAUDE_SETTINGS],
)
@pytest.mark.quick_first(10)
def test_on_takes_effect_and_off_gives_everything_back(world, name, text, touched):
    path = write(world.home / name, text)
    original = load(path)
    world.ok("on", "--yes")
    switched = load(path)
    if path.suffix == ".toml":
        assert switched["features"]["memories"] is switched["memories"]["use_memories"] is False
        assert not switched["features"].get("memory_tool")
        assert switched["mcp_servers"]["fleetmem"]["command"].endswith(("/bin/sh", "launcher.exe"))
    else:
        assert switched["autoMemoryEnabled"] is False
        assert switched["env"]["CLAUDE_CODE_DISABLE_AUTO_MEMORY"] == "1"
        assert switched["permissions"]["allow"] == ["mcp__fleetmem"]
        assert "fleet-memory" in json.dumps(switched["hooks"]["SessionStart"][-1])
    assert switched.get("model") == original.get("model")
    if "\r\n" in text:
        assert b"\n" not in path.read_bytes().replace(b"\r\n", b"")
    if touched:
        touch(path)
    world.ok("on", "--yes")
    world.ok("off", "--yes")
    if touched:
        assert load(path) == original | {"theirs": 1}
    else:
        assert path.read_bytes() == text.encode()


def test_a_key_goes_before_a_subtable_and_is_dotted_where_others_are(world):
    path = write(
        world.codex / "config.toml", "memories.x = 1\n[features]\n[features.proxy]\na = 1\n"
    )
    world.ok("on", "--yes")
    assert "[features]\nmemories = false\n[features.proxy]" in path.read_text()
    assert "memories.x = 1\nmemories.use_memories = false\n" in path.read_text()


def test_new_json_follows_the_files_indentation(world):
    path = write(world.claude / "settings.json", '{\n\t"model": "a"\n}\n')
    world.ok("on", "--yes")
    assert path.read_text() == json.dumps(load(path), indent="\t") + "\n"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (".codex/config.toml", "[a]\nx = 1\n\n[a]\n", "line 4"),
        (".codex/config.toml", 'a = 1\nb = "', "line 2"),
        (".codex/config.toml", "features = 5\n", "`features` should be a table"),
        (".codex/config.toml", b"a = 1\n# caf\xe9\n", "line 2 is not UTF-8"),
        (".codex/hooks.json", '{"hooks": {"SessionStart": {}}}', "should be a list"),
        (".claude/settings.json", '{\n"a": 1,\n// note\n}', "line 3"),
        (".claude/settings.json", "[]", "top level"),
        (".claude/settings.json", "{}".encode("utf-16"), "UTF-16"),
        (".claude/CLAUDE.md", "Mine\n<!-- fleet-memory:begin -->\nMore of mine\n", "line 2"),
    ],
)
def test_a_file_that_cannot_be_parsed_is_named_and_nothing_changes(world, name, content, cause):
    path = write(world.home / name, content)
    before = tree(world.home)
    refusal = world.refused("on", "--yes")
    assert str(path) in refusal
    assert cause in refusal
    assert tree(world.home) == before


def test_one_agents_broken_config_stops_nobody_else(world):
    world.install_claude()
    broken = write(world.codex / "config.toml", "[a]\n[a]\n")
    result = world.ok("on", "--yes")
    assert {a["agent"]: a["phase"] for a in result["agents"]} == {"claude": "on", "codex": "off"}
    assert (result["phase"], tree(world.codex)) == ("on", {"config.toml": b"[a]\n[a]\n"})
    write(broken, "[a]\n")
    assert kinds(world.ok("retry")) == []

    switched = broken.read_text()
    write(broken, switched + "[a]\n")
    assert "not fully restored" in world.refused("off", "--yes")
    assert tree(world.claude) == {}
    write(broken, switched)
    world.ok("retry")
    assert tree(world.codex) == {"config.toml": b"[a]\n"}


def test_after_the_agent_rewrites_its_file_only_our_entries_go(on_world):
    config = on_world.codex / "config.toml"
    approvals = '[mcp_servers.fleetmem.tools.memory_save]\napproval_mode = "prompt"\n'
    write(
        config, f'model = "m"\n{config.read_text()}\n{approvals}\n[mcp_servers.b]\ncommand = "b"\n'
    )
    state = on_world.home / ".claude.json"
    write(state, json.dumps({"numStartups": 2} | load(state), sort_keys=True))
    notes = on_world.claude / "CLAUDE.md"
    write(notes, f"Above\n\n{notes.read_text()}\nBelow\n")
    on_world.ok("on", "--yes")
    assert approvals in config.read_text()
    on_world.ok("off", "--yes")
    assert load(config) == {"model": "m", "mcp_servers": {"b": {"command": "b"}}}
    assert load(state) == {"numStartups": 2}
    assert notes.read_text() == "Above\n\nBelow\n"


def test_the_users_later_hooks_and_choices_stay(on_world):
    path = on_world.claude / "settings.json"
    settings, mine = load(path), {"type": "command", "command": "mine"}
    settings["hooks"]["SessionStart"][0]["hooks"].append(mine)
    settings["hooks"]["SessionStart"].append({"hooks": [mine]})
    settings["autoMemoryEnabled"] = True
    write(path, json.dumps(settings))
    on_world.ok("off", "--yes")
    hooks = {"SessionStart": [{"hooks": [mine]}] * 2}
    assert load(path) == {"hooks": hooks, "autoMemoryEnabled": True}


def test_a_symlink_and_the_mode_are_kept(world):
    target = write(world.home / "dotfiles/settings.json", "{}\n")
    target.chmod(0o640)
    world.install_claude()
    (world.claude / "settings.json").symlink_to(target)
    for command in ("on", "off"):
        world.ok(command, "--yes")
        assert (world.claude / "settings.json").is_symlink()
        assert stat.S_IMODE(target.stat().st_mode) == 0o640
        assert ("fleetmem" in target.read_text()) == (command == "on")


def test_a_symlink_that_the_agent_replaced_is_still_cleaned(world):
    target = write(world.home / "dotfiles/settings.json", "{}\n")
    world.install_claude()
    link = world.claude / "settings.json"
    link.symlink_to(target)
    world.ok("on", "--yes")
    link.unlink()
    write(link, target.read_text())
    touch(link)
    world.ok("off", "--yes")
    assert (load(link), target.read_text()) == ({"theirs": 1}, "{}\n")


def test_an_instruction_file_that_two_agents_share_has_one_note_until_both_are_off(world):
    shared = write(world.claude / "CLAUDE.md", "Mine.")
    world.install_codex()
    (world.codex / "AGENTS.md").symlink_to(shared)
    world.ok("on", "--yes")
    world.ok("off", "--agent", "claude", "--yes")
    assert shared.read_text().count("fleet-memory:begin") == 1
    world.ok("off", "--yes")
    assert shared.read_text() == "Mine."


def test_keys_in_a_config_reach_neither_our_home_nor_the_screen(world):
    token = fake_token()
    write(world.claude / "settings.json", json.dumps({"env": {"TOKEN": token}}))
    write(world.codex / "config.toml", f'mcp_servers = {{ a = {{ env = {{ T = "{token}" }} }} }}\n')
    shown = world.run("on", "--yes").output
    assert token.encode() not in world.stored_bytes()
    assert token not in shown + world.run("off", "--yes").output


def test_we_wait_for_claudes_lock_and_keep_what_it_wrote(world):
    state = write(world.home / ".claude.json", "{}")
    lock = world.home / ".claude.json.lock"
    lock.mkdir()

    def claude_finishes():
        write(state, '{"numStartups": 2}')
        lock.rmdir()

    timer = threading.Timer(1.0, claude_finishes)
    timer.start()
    world.ok("on", "--yes")
    timer.join()
    assert set(load(state)) == {"numStartups", "mcpServers"}


def test_a_stale_lock_is_taken_over(world):
    write(world.home / ".claude.json", "{}")
    lock = world.home / ".claude.json.lock"
    lock.mkdir()
    os.utime(lock, (0, 0))
    assert messages(world.ok("on", "--yes")) == ""
    assert not lock.exists()
