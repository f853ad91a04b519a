import json

import pytest

from support.world import tree, write


def examine(world, *args):
    result = world.run("doctor", "--json", *args)
    findings = json.loads(result.stdout)["findings"]
    assert result.exit_code == int(any(finding["is_fault"] for finding in findings))
    assert all(finding["fix"] for finding in findings)
    return result.exit_code, {finding["kind"] for finding in findings}


def edit(path, old, new):
    assert old in path.read_text()
    write(path, path.read_text().replace(old, new))


@pytest.mark.slow
def test_a_hook_that_never_ran_is_a_note_until_it_has(on_world):
    assert examine(on_world) == examine(on_world) == (0, {"hook_never_ran"})
    on_world.hook("claude")
    assert "Codex's start hook is installed but has not run" in on_world.run("doctor").output
    on_world.hook("codex")
    assert examine(on_world) == (0, set())


@pytest.mark.parametrize(
    ("file", "old", "new", "kind"),
    [
        (".fleet-memory/launcher.sh", "/bin/python", "/bin/gone", "command"),
        (".claude.json", "/bin/sh", "/gone/sh", "command"),
        (".codex/config.toml", "/bin/sh", "/gone/sh", "command"),
        (".codex/hooks.json", "/bin/sh", "/gone/sh", "command"),
        (
            ".claude/settings.json",
            '"autoMemoryEnabled": false',
            '"autoMemoryEnabled": true',
            "drift",
        ),
        (".codex/config.toml", "[features]", "[features]\nmemory_tool = true", "drift"),
    ],
)
@pytest.mark.slow
def test_our_own_entries_are_checked_and_repaired(on_world, file, old, new, kind):
    edit(on_world.home / file, old, new)
    broken = tree(on_world.home, skip=())
    code, found = examine(on_world)
    assert (code, kind in found) == (1, True)
    assert examine(on_world, "--fix", "--dry-run")[0] == 1
    assert (on_world.home / file).read_bytes() == broken[file]
    assert examine(on_world, "--fix", "--yes")[0] == 0
    on_world.ok("off", "--yes")
    assert not [data for data in tree(on_world.home).values() if data and b"fleet" in data]


@pytest.mark.parametrize(
    ("file", "old", "new", "kind"),
    [
        (".claude/settings.json", '"hooks"', '"model": 5, "hooks"', "rejected"),
        (".claude/settings.json", "{", "{ // note", "config"),
        (
            ".codex/config.toml",
            "[mcp_servers.fleetmem]",
            'profile = "x"\n[mcp_servers.fleetmem]',
            "rejected",
        ),
        (".codex/hooks.json", "{\n", '{"version": 1,\n', "rejected"),
    ],
)
@pytest.mark.slow
def test_a_config_that_the_agent_would_reject(on_world, file, old, new, kind):
    path = on_world.home / file
    write(path, path.read_text().replace(old, new, 1))
    code, found = examine(on_world)
    assert (code, kind in found) == (1, True)


@pytest.mark.slow
def test_an_override_in_a_project(on_world):
    settings = {"env": {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "0"}}
    write(on_world.cwd / ".claude/settings.json", json.dumps(settings))
    assert examine(on_world, "--fix", "--yes") == (1, {"override", "hook_never_ran"})


def test_a_broken_store(on_world):
    write(on_world.store / "state.db", "broken" * 999)
    assert examine(on_world) == (1, {"store"})


def test_with_the_switch_off_there_is_nothing_to_fail(world):
    world.install_claude()
    assert examine(world) == (0, set())


@pytest.mark.slow
def test_a_store_that_has_forgotten_something_is_sound(on_world):
    on_world.save("a")
    on_world.ok("forget", "a")
    assert on_world.ok("doctor")["ok"]


def test_a_settings_list_that_keeps_our_server_out_is_found_and_a_probe_is_no_session(world):
    write(world.home / ".gemini/settings.json", '{"mcp": {"allowed": ["github"]}}')
    world.ok("on", "--yes")
    assert "mcp.allowed" in world.run("doctor").output
    assert "gemini" not in world.run("sessions").output
