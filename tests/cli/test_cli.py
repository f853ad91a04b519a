import os
import shlex
import subprocess

import pytest
from typer.main import get_command

from fleet_memory.cli.main import app
from fleet_memory.core.settings import Settings
from support.terminal import Terminal
from support.world import PROGRAM, kinds, messages, tree, write


def commands_below(command, path=()):
    yield pytest.param(path, command, id=" ".join(path))
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands_below(inner, (*path, name))


@pytest.mark.parametrize(("path", "command"), list(commands_below(get_command(app))))
def test_every_help_has_an_example_and_explains_each_parameter(world, path, command):
    text = world.run(*path, "--help").output
    assert "Example:" in text and all(each.help or each.hidden for each in command.params)
    assert not path or all(option in text for option in ("--home", "--json", "--yes"))
    text = text if path else world.run("--help-all").output
    assert all(f"  {name} " in text for name in getattr(command, "commands", ()))


def test_options_may_stand_before_a_subcommand_and_the_first_is_the_default(world):
    world.save("a", None, "--home", "exclude")
    listed = world.ok("projects", "--home", "exclude")["projects"]
    assert [each["excluded"] for each in listed] == [False]
    assert world.ok("projects", "--home", "exclude", "exclude")["excluded"]
    assert world.run("conversations", "--saved").exit_code == 2
    assert "Did you mean 'list'" in world.run("projects", "lits").output


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("con", ["conversations", "conflicts", "config"]),
        ("snapshots re", ["restore"]),
        ("on --dr", ["--dry-run"]),
        ("list --scope t", ["thread", "team"]),
        ("show dep", ["deploys"]),
        ("restore ", ["gone"]),
        ("run co", ["codex", "copilot"]),
        ("import ma", ["markdown"]),
        ("config set appr", ["approval"]),
    ],
)
@pytest.mark.slow
def test_bash_completes_commands_options_and_plain_names(world, typed, offered):
    for name in ("deploys", "dep $(touch x)", "gone"):
        world.save(name)
    world.ok("forget", "gone")
    env = {"_FLEET_MEMORY_COMPLETE": "source_bash"}
    words = ["fleet-memory", *typed.split(" ")]
    script = f"""{world.spawn(env=env).stdout}
        COMP_WORDS=({shlex.join(words)}); COMP_CWORD={len(words) - 1}
        $(complete -p fleet-memory | sed 's/.*-F //; s/ .*//') {shlex.quote(PROGRAM[0])}
        printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    assert world.spawn("-c", script, command=["bash"]).stdout.split() == offered


def test_a_settings_file_may_have_a_byte_order_mark_and_crlf(on_world):
    on_world.save("a")
    write(on_world.store / "config.toml", "\ufeff# mine\r\npack_memories = 5\r\n")
    assert on_world.ok("config", "get", "pack_memories")["value"] == 5
    assert "About it" in on_world.hook()


@pytest.mark.parametrize("args", [("nonsense",), ("save", "n"), ("mcp", "--no"), ("forget",)])
def test_wrong_usage_exits_two(world, args):
    assert world.spawn(*args).returncode == 2


@pytest.mark.parametrize("command", [("on",), ("off",), ("export", "claude")])
@pytest.mark.quick_first(1)
def test_without_a_terminal_or_a_flag_nothing_outside_is_changed(world, command):
    world.install_claude()
    before = tree(world.home)
    done = world.spawn(*command)
    assert (done.returncode, "--yes" in done.stderr) == (1, True)
    assert tree(world.home) == before


def at_terminal(world, answers, *args):
    return Terminal(world, *args).type(answers).finish()


@pytest.mark.slow
def test_at_a_terminal_the_user_is_asked(world):
    world.install_claude()
    assert at_terminal(world, "n\n", "on") == 1
    assert tree(world.claude) == {}
    assert at_terminal(world, "y\n", "on") == 0
    world.save("tabs", "Use tabs.", "--scope", "user")
    assert at_terminal(world, "y\ny\n", "off") == 0
    assert "Use tabs." in (world.claude / "rules/fleet-memory-user.md").read_text()


def test_settings_are_checked_and_keep_the_users_comments(world):
    write(world.store / "config.toml", "# mine\nindex_characters = 900 # small\n")
    assert world.ok("config", "set", "repo_roots", "~/a, ~/b")["value"] == ["~/a", "~/b"]
    assert world.ok("config", "set", "repo_roots", '["~/c"]')["value"] == ["~/c"]
    assert world.ok("config", "get", "repo_roots")["value"] == ["~/c"]
    assert "900 # small" in (world.store / "config.toml").read_text()
    assert "Give a whole number" in world.refused("config", "set", "index_characters", "lots")
    assert "No setting is named" in world.refused("config", "get", "colour")


@pytest.mark.parametrize(
    "broken", ["index_characters = = 1", 'index_characters = "x"', "colour = 1"]
)
def test_a_broken_settings_file_leaves_the_last_valid_ones_in_force(world, broken):
    world.ok("config", "set", "index_characters", 900)
    write(world.store / "config.toml", broken)
    assert world.ok("config", "get", "index_characters")["value"] == 900
    status = world.ok("status")
    assert kinds(status) == ["settings"]
    assert "config.toml" in messages(status)


def test_a_near_miss_of_a_name_or_a_setting_gets_a_suggestion(on_world):
    on_world.save("retry-rule")
    on_world.save("retry-salary")
    on_world.ok("limit", "retry-salary", "codex")
    assert "Did you mean 'retry-rule' or 'retry-salary'?" in on_world.refused("show", "retry")
    assert "Did you mean 'retry-rule'?" in on_world.mcp().refused("memory_read", name="retry")
    on_world.ok("forget", "retry-salary")
    assert "Did you mean 'retry-salary'?" in on_world.refused("restore", "retry")
    assert "Did you mean approval?" in on_world.refused("config", "set", "aproval", "never")


def test_a_reader_that_stops_early_causes_no_complaint(world):
    world.save("n")
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run(
        [*PROGRAM, "list"], cwd=world.cwd, env=world.env, stdout=writing, stderr=subprocess.PIPE
    )
    os.close(writing)
    assert done.stderr == b""


def test_no_setting_comes_from_a_variable(world):
    world.env |= {"approval": "never", "APPROVAL": "never"}
    assert world.ok("config", "get", "approval")["value"] == "untrusted"


def test_a_setting_that_the_validated_copy_lacks_has_its_default():
    older = Settings({"pack": False})
    assert (older.pack, older.approval) == (False, "untrusted")
    assert not hasattr(older, "no_such_setting")
