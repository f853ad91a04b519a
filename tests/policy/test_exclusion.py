import pytest

from support.devices import bare_remote, history_of
from support.transcripts import ClaudeSession

SAVE = {"name": "n", "description": "d", "body": "Their pricing."}


def test_it_covers_repositories_inside_a_folder_and_what_they_had_saved(on_world):
    world, api = on_world, on_world.repo("acme/api")
    world.save("earlier", "Their margins.", cwd=api)
    world.ok("projects", "exclude", api.parent)
    for repository in (api, world.repo("acme/new")):
        assert "excluded" in world.mcp(cwd=repository).refused("memory_save", **SAVE)
    world.save("ours")
    world.ok("sync", "--remote", remote := bare_remote(world))
    assert b"ours" in history_of(world, remote) and b"margins" not in history_of(world, remote)
    assert "inside an excluded" in world.refused("projects", "include", api)
    world.ok("projects", "include", api.parent)
    world.mcp(cwd=api).ok("memory_save", **SAVE)


def test_it_covers_a_submodule_in_another_clone(on_world):
    world, url = on_world, "https://example.invalid/acme/app.git"
    world.ok("projects", "exclude", world.repo("first", url))
    world.repo("second", url)
    inner = world.repo("second/vendor/lib", "https://example.invalid/lib.git")
    assert "excluded" in world.mcp(cwd=inner).refused("memory_save", **SAVE)


@pytest.mark.parametrize("how", ["the session's folder", "one command"])
def test_it_covers_a_turn_spent_there_and_all_later_ones(on_world, how):
    world, client = on_world, on_world.repo("client")
    world.ok("projects", "exclude", client)
    session = ClaudeSession(world, first_prompt="Before.")
    session.reply("Fine.")
    session.prompt("Look at their margins.")
    session.use("Bash", command="cd ~/repos/client && ls" if how == "one command" else "ls")
    more = {} if how == "one command" else {"cwd": str(client)}
    session.record("assistant", [{"type": "text", "text": "Their margins are thin."}], **more)
    world.ok("conversations")
    assert "excluded" in session.save("margins")
    session.reply("Those margins cannot be saved.")
    session.prompt("After.")
    assert "A new session can save" in session.save("ours")
    session.reply("Done.")
    said = world.run("conversations", "read", "s1").output
    assert "Before." in said and "After." not in said and b"margins" not in world.stored_bytes()


@pytest.mark.parametrize("is_excluded_later", [False, True])
@pytest.mark.parametrize(
    ("tool", "key", "value"),
    [
        ("Read", "file_path", "{}/prices.md"),
        ("Bash", "command", "cat {}/prices.md"),
        ("Bash", "command", 'cd -- "$HOME"/repos/client'),
        ("Bash", "command", "grep -r price ../client"),
    ],
)
@pytest.mark.quick_first(1)
def test_it_covers_a_turn_that_reads_a_file_there(on_world, tool, key, value, is_excluded_later):
    world, client = on_world, on_world.repo("client")
    if not is_excluded_later:
        world.ok("projects", "exclude", client)
    session = ClaudeSession(world, first_prompt="Before.")
    session.reply("Fine.")
    session.prompt("Look at their margins.")
    session.use(tool, **{key: value.format(client)})
    session.reply("Their margins are thin.")
    world.ok("conversations")
    world.ok("projects", "exclude", client)
    read = world.mcp("codex").ok("memory_history", action="read", id="s1")
    assert "Before." in read and "margins" not in read
