import json
import shutil
import tomllib

import pytest

from fleet_memory.platform.programs import in_hook_shell
from support.credentials import fake_token
from support.terminal import Terminal
from support.world import kinds, messages, note, tree, write


def registered(world):
    """Claude Code's server command and start hook."""
    server = json.loads((world.home / ".claude.json").read_text())["mcpServers"]["fleetmem"]
    groups = json.loads((world.claude / "settings.json").read_text())["hooks"]["SessionStart"]
    return [server["command"], *server["args"]], in_hook_shell(
        groups[-1]["hooks"][0]["command"], "powershell", world.env
    )


def test_the_preview_counts_notes_shows_edits_and_changes_nothing(world):
    world.claude_notes({"a.md": note("a"), "b.md": note("b"), "key.md": fake_token()})
    write(world.codex / "config.toml", "[features]\nmemories = true\n")
    before = tree(world.home, skip=())
    text = world.run("on", "--dry-run", "--diff").output
    for expected in (
        "2 new, 0 updated, 0 unchanged, 0 in conflict, 1 skipped",
        "key.md",
        "+ autoMemoryEnabled = false",
        "~ features.memories = false (was true)",
        "stay behind",
        "ask once whether to trust",
    ):
        assert expected in text
    assert world.ok("on", "--dry-run")["phase"] == "off"
    assert tree(world.home, skip=()) == before


def test_on_ends_by_saying_that_only_new_sessions_are_affected(world):
    world.install_claude()
    assert "Only new sessions" in world.run("on", "--yes").output.splitlines()[-1]


def test_a_second_on_changes_nothing(world):
    world.claude_notes({"a.md": note("a")})
    world.install_codex()
    world.ok("on", "--yes")
    before = tree(world.home), world.ok("list")
    assert [agent["edits"] for agent in world.ok("on", "--yes")["preview"]] == [[], []]
    assert (tree(world.home), world.ok("list")) == before


def test_an_agent_that_is_not_installed_gets_no_files(world):
    world.install_codex()
    world.ok("on", "--yes")
    assert {path.name for path in world.home.iterdir()} == {".codex", ".fleet-memory", "repos"}
    assert tree(world.cwd) == {}
    assert "not installed" in world.refused("on", "--agent", "claude", "--yes")
    assert "No agent is named" in world.refused("off", "--agent", "clod", "--yes")


def test_an_agent_known_only_by_its_program_is_left_as_it_was(world):
    world.put_on_path("codex")
    world.ok("on", "--yes")
    assert (world.codex / "config.toml").exists()
    world.ok("off", "--yes")
    assert not world.codex.exists()


def test_codexs_memories_and_hook_trust_are_not_touched(world):
    write(world.codex / "memories/MEMORY.md", "# Task Group: Shop\n## Reusable knowledge\n- x\n")
    before = tree(world.codex / "memories")
    world.ok("on", "--yes")
    assert "hooks" not in tomllib.loads((world.codex / "config.toml").read_text())
    assert world.names("--all") == []
    world.save("n")
    world.ok("off", "--yes")
    assert tree(world.codex / "memories") == before


@pytest.mark.parametrize(
    ("override", "used"), [("Mine.", "AGENTS.override.md"), (" \n", "AGENTS.md")]
)
def test_the_note_goes_into_the_file_that_codex_reads(world, override, used):
    write(world.codex / "AGENTS.override.md", override)
    world.ok("on", "--yes")
    assert [path.name for path in world.codex.glob("*.md") if "fleetmem" in path.read_text()] == [
        used
    ]


def test_overrides_that_beat_us_are_reported(world):
    write(world.codex / "work.config.toml", "features.memories = true")
    write(world.codex / "config.toml", "[features]\nhooks = false\n")
    write(world.cwd / ".codex/config.toml", "[memories]\nuse_memories = true")
    result = world.ok("on", "--yes")
    assert kinds(result).count("override") == 2
    assert "hooks_disabled" in kinds(world.ok("status"))


def test_a_failed_import_leaves_claudes_memory_on_until_a_retry(world):
    world.claude_notes({"a.md": note("a")})
    obstacle = write(world.store / "memories/projects", "a file where a folder should be")
    assert "Switching Claude Code on failed" in world.refused("on", "--yes")
    assert not (world.claude / "settings.json").exists()
    obstacle.unlink()
    assert world.ok("retry")["phase"] == "on"
    assert world.names() == ["a"]


def test_each_profile_has_its_own_import_and_undo(world):
    world.claude_notes({"a.md": note("home note")})
    work = world.home / "claude-work"
    write(work / world.claude_notes().relative_to(world.claude) / "b.md", note("work note"))
    before = tree(world.home)
    world.ok("on", "--yes")
    status = world.ok("on", "--yes", env={"CLAUDE_CONFIG_DIR": str(work)})
    assert [agent["phase"] for agent in status["agents"]] == ["on", "on"]
    assert "fleetmem" in (work / ".claude.json").read_text()
    assert world.names() == ["home note", "work note"]
    world.ok("off", "--yes")
    assert tree(world.home) == before


@pytest.mark.parametrize("where", ["home/my store", "else where"])
@pytest.mark.quick_first(1)
def test_registered_commands_carry_a_non_default_home(world, where):
    world.install_claude()
    chosen = {"FLEET_MEMORY_HOME": str(world.root / where)}
    world.ok("on", "--yes", env=chosen)
    server, hook = registered(world)
    world.mcp(command=server).save("n")
    assert "- n " in world.spawn(command=hook, stdin="{}").stdout
    assert world.names(env=chosen) == ["n"]
    assert not world.store.exists()


def test_registered_commands_ignore_the_projects_python_files(on_world):
    write(on_world.cwd / "json.py", "raise SystemExit('shadowed')")
    server = on_world.mcp(command=registered(on_world)[0], env={"PYTHONPATH": str(on_world.cwd)})
    assert "Saved" in server.save("n")


@pytest.mark.parametrize("gone", ["home", "python"])
@pytest.mark.posix("it has another launcher")
def test_the_hook_does_no_harm_once_we_are_uninstalled(on_world, gone):
    launcher = on_world.store / "launcher.sh"
    launcher.write_text(launcher.read_text().replace("/bin/python", "/bin/gone"))
    if gone == "home":
        shutil.rmtree(on_world.store)
    done = on_world.spawn(command=registered(on_world)[1])
    assert (done.returncode, done.stderr) == (0, "")
    assert "its program is gone" in done.stdout if gone == "python" else done.stdout == ""


def test_status_tells_counts_the_last_change_and_what_needs_attention(on_world):
    world = on_world
    world.save("a")
    world.save("b", "b", "--scope", "user")
    status = world.ok("status")
    assert (status["phase"], status["memories"], status["projects"]) == ("on", 2, 1)
    assert (status["last_change"]["name"], status["attention"]) == ("b", [])
    world.claude_notes({"late.md": note("late")} | {f"k{n}.md": fake_token() for n in range(40)})
    (world.codex / "hooks.json").unlink()
    assert set(kinds(world.ok("status"))) == {"secret", "native_write", "drift"}
    assert "fleet-memory import claude" in messages(world.ok("status"))
    assert len(world.run("status").output.splitlines()) < 24


def test_off_restores_the_settings_even_after_the_records_were_lost(world):
    settings = write(world.claude / "settings.json", '{"autoMemoryEnabled": true}')
    world.ok("on", "--yes")
    shutil.rmtree(world.store)
    assert kinds(world.ok("status")) == ["inherited"]
    world.ok("off", "--yes", "--home", world.root / "another home")
    assert "fleetmem" in settings.read_text()
    assert "autoMemoryEnabled = true" in world.run("off", "--yes").output
    assert json.loads(settings.read_text()) == {"autoMemoryEnabled": True}
    assert (world.claude / "CLAUDE.md").read_text() == ""


def test_the_preview_is_one_screen_without_commands(world):
    keys = {f"key{number}.md": f"{fake_token()} {number}" for number in range(20)}
    world.claude_notes({"MEMORY.md": "## Build\n- Run make first\n"} | keys)
    world.install_codex()
    text = world.run("on", "--dry-run").output
    assert len(text.splitlines()) <= 24 and "/bin/sh" not in text
    assert "~/.claude/settings.json: add hooks, allow our tools, turn its own memory off" in text
    assert "shop: about" in text and "and 18 like that" in text
    detailed = world.run("on", "--dry-run", "--diff").output
    assert "/bin/sh" in detailed and "key19.md" in detailed and "`memory_history`" in detailed


def test_a_note_that_is_added_while_the_question_is_open_is_shown_first(world):
    world.claude_notes({"a.md": note("a")})
    terminal = Terminal(world, "on").expect("Switch fleet-memory on?")
    world.claude_notes({"b.md": note("b")})
    terminal.type("y\n").expect("have changed meanwhile").type("n\n")
    assert terminal.finish() == 1 and world.names() == []
