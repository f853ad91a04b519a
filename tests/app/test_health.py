"""Whether memory is said to work."""

import json
import shutil

import pytest

from support.histories import PastSession
from support.transcripts import ClaudeSession
from support.world import write


def verdict(world):
    return world.run("status").output.splitlines()[0].partition("Is it working? ")[2]


def agent(world, name="claude"):
    return next(each for each in world.ok("status")["agents"] if each["agent"] == name)


def edit_settings(world, **changes):
    file = world.claude / "settings.json"
    write(file, json.dumps(json.loads(file.read_text()) | changes))


def test_it_works_only_once_a_session_has_shown_that(on_world):
    assert verdict(on_world).startswith("Not known yet")
    ClaudeSession(on_world)
    assert verdict(on_world) == "Yes, in Claude Code."
    assert agent(on_world)["last_given"] is None
    on_world.save("ports")
    ClaudeSession(on_world, "s2")
    assert agent(on_world)["last_given"]
    assert (agent(on_world, "codex")["condition"], agent(on_world, "codex")["last_given"]) == (
        "untried",
        None,
    )


@pytest.mark.parametrize(
    ("damage", "kind"),
    [
        (lambda world: edit_settings(world, hooks={}), "drift"),
        (lambda world: edit_settings(world, disableAllHooks=True), "hooks_disabled"),
        (lambda world: write(world.claude / "settings.json", "{"), "config"),
        (PastSession, "no_start_hook"),
    ],
)
def test_a_fault_outweighs_the_sessions_before_it_and_is_told_first(on_world, damage, kind):
    ClaudeSession(on_world)
    damage(on_world)
    assert verdict(on_world) == "No. It is broken in Claude Code."
    status = on_world.ok("status")
    assert (status["condition"], status["attention"][0]["kind"]) == ("faulty", kind)
    on_world.hook("codex", session_id="c1")
    assert verdict(on_world) == "Partly. It works in Codex, but is broken in Claude Code."


def test_it_does_not_work_without_its_files_or_without_access(on_world):
    files = [on_world.file_of(on_world.save(f"m{number}")) for number in range(6)]
    ClaudeSession(on_world)
    for file in files:
        file.unlink()
    assert verdict(on_world) == "No. The stored memories need repair."
    on_world.ok("restore", "--missing")
    for name in ("claude", "codex"):
        on_world.ok("config", "set", f"agents.{name}.access", "none")
    assert verdict(on_world) == "No. You have given no agent access."


def test_neither_a_launch_that_failed_nor_an_excluded_project_shows_anything(on_world):
    on_world.put_on_path("claude", "raise SystemExit(1)")
    assert on_world.spawn("run", "claude").returncode == 1
    diary = on_world.repo("diary")
    on_world.ok("projects", "exclude", diary)
    ClaudeSession(on_world, cwd=diary), PastSession(on_world, cwd=diary)
    assert verdict(on_world).startswith("Not known yet")
    assert "diary" not in on_world.run("status").output


def test_an_agent_whose_folder_is_gone_is_not_working(on_world):
    ClaudeSession(on_world)
    shutil.rmtree(on_world.claude)
    assert agent(on_world)["condition"] == "absent"
