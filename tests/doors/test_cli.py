import pytest
from typer.main import get_command

from fleet_memory.cli.app import app
from support.terminal import Terminal
from support.world import kinds, messages, tree, write


def leaf_commands(group=None, path=()):
    for name, command in (group or get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from leaf_commands(command, (*path, name))
        else:
            yield (*path, name)


@pytest.mark.parametrize("command", list(leaf_commands()), ids=" ".join)
def test_every_command_has_the_shared_options_and_an_example(world, command):
    text = world.run(*command, "--help").output
    assert all(part in text for part in ("--home", "--json", "--yes", "Example:"))


@pytest.mark.parametrize("args", [("nonsense",), ("save", "n"), ("mcp", "--no"), ("forget",)])
def test_wrong_usage_exits_two(world, args):
    assert world.spawn(*args).returncode == 2


@pytest.mark.parametrize("command", [("on",), ("off",), ("export", "claude")])
def test_without_a_terminal_or_a_flag_nothing_outside_is_changed(world, command):
    world.install_claude()
    before = tree(world.home)
    done = world.spawn(*command)
    assert (done.returncode, "--yes" in done.stderr) == (1, True)
    assert tree(world.home) == before


def at_terminal(world, answers, *args):
    return Terminal(world, *args).type(answers).finish()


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
    assert "valid integer" in world.refused("config", "set", "index_characters", "lots")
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
