"""What the user is told of our hooks: their name, whether they are trusted, and their repair."""

import json

import pytest

from fleet_memory_codex.trust import hash_of
from support.world import kinds, messages


def edit_hooks(file, change):
    """Change each of our hooks, as if another version had written them."""
    config = json.loads(file.read_text())
    for (group,) in config["hooks"].values():
        for hook in group["hooks"]:
            change(hook)
    file.write_text(json.dumps(config, indent=2))


def trust_start_hook(world):
    file = world.codex / "hooks.json"
    hook = json.loads(file.read_text())["hooks"]["SessionStart"][0]["hooks"][0]
    with (world.codex / "config.toml").open("a") as config:
        config.write(f"\n[hooks.state.'{file}:session_start:0:0']\n")
        config.write(f"trusted_hash = '{hash_of('session_start', None, hook)}'\n")


@pytest.mark.parametrize("agent", ["gemini", "qwen"])
@pytest.mark.parametrize("is_repaired", [False, True])
def test_hooks_have_a_name_and_those_without_are_still_ours(world, agent, is_repaired):
    world.install(agent)
    file, names = world.home / f".{agent}/settings.json", set()
    file.write_text("{}")
    world.ok("on", "--yes")
    named = json.loads(file.read_text())
    edit_hooks(file, lambda hook: names.add(hook.pop("name")))
    assert names == {"fleet-memory"}
    if is_repaired:
        world.ok("on", "--yes")
        assert json.loads(file.read_text()) == named
    world.ok("off", "--yes")
    assert not file.exists() or "fleet" not in file.read_text()


def test_hooks_that_gemini_disables_by_name_are_a_fault(world):
    world.install("gemini")
    (world.home / ".gemini/settings.json").write_text(
        '{"hooksConfig": {"disabled": ["fleet-memory"]}}'
    )
    assert "`/hooks enable fleet-memory`" in messages(world.ok("on", "--yes"))


@pytest.mark.parametrize("command", [("on",), ("doctor", "--fix")])
def test_changed_hooks_are_announced_and_then_known_to_be_untrusted(world, command):
    world.install_codex()
    assert "Codex will ask once" in messages(world.ok("on", "--yes"))
    assert "on, hooks not trusted yet" in world.run("status").output
    edit_hooks(world.codex / "hooks.json", lambda hook: hook.update(timeout=2))
    trust_start_hook(world)
    assert world.ok("status")["agents"][0]["hook_trust"] == "trusted"
    assert "Codex will ask again" in world.run(*command, "--yes").output
    status = world.ok("status")
    assert (status["condition"], list(kinds(status))) == ("faulty", ["hooks_changed"])
    world.hook("codex")
    assert "hooks_changed" not in kinds(world.ok("status"))


def test_drift_is_told_in_a_line_with_one_remedy(world):
    world.install_codex()
    world.ok("on", "--yes")
    edit_hooks(world.codex / "hooks.json", lambda hook: hook.update(timeout=2))
    (drift,) = (each["message"] for each in world.ok("status")["attention"])
    fault, fix = world.run("doctor").output.splitlines()[:2]
    assert drift == f"{fault.removeprefix('FAULT  ')} {fix.removeprefix('       Fix: ')}"
    assert drift.endswith("hooks.json). Run `fleet-memory doctor --fix`.")
    edits = world.run("doctor", "--fix", "--dry-run").output.splitlines()
    assert max(len(line) for line in edits if line.startswith("    ~")) <= 104
