"""Notes that a setting or a variable has moved come in or are listed, and go back there."""

import json
import re

import pytest

from fleet_memory.platform.terminal import quote, with_input
from support.world import messages, note, tree, write

RUN = {"advanced": {"runtimeOutputDir": "~/run"}}
TEAM = {"memory": {"enableTeamMemory": True}}
IN_RUN = "run/projects/SLUG/memory"
# The agent, files by their path in the home, variables, and the folder that it then loads.
MOVES = {
    "setting": ("qwen", {".qwen/settings.json": RUN}, {}, IN_RUN),
    "project's setting": ("qwen", {"repos/shop/.qwen/settings.json": RUN}, {}, IN_RUN),
    "setting with a variable": (
        "qwen",
        {".qwen/settings.json": {"advanced": {"runtimeOutputDir": "${STATE}/run"}}},
        {"STATE": "HOME"},
        IN_RUN,
    ),
    "relative": ("qwen", {}, {"QWEN_RUNTIME_DIR": ".run"}, f"repos/shop/.{IN_RUN}"),
    "base": ("qwen", {}, {"QWEN_RUNTIME_DIR": "~/x", "QWEN_CODE_MEMORY_BASE_DIR": "~/run"}, IN_RUN),
    "local": ("qwen", {}, {"QWEN_CODE_MEMORY_LOCAL": "1"}, "repos/shop/.qwen/memory"),
    ".env": ("qwen", {".qwen/.env": "A=b\nexport QWEN_RUNTIME_DIR='~/run' # mine\n"}, {}, IN_RUN),
    "home in .env": ("qwen", {".env": "QWEN_HOME=~/run\n"}, {}, IN_RUN),
    "sandbox": (
        "gemini",
        {".cache/.gemini/tmp/shop/.project_root": "HOME/repos/shop"},
        {},
        ".cache/.gemini/tmp/shop/memory",
    ),
}


def slug(folder, agent="qwen"):
    name = re.sub("[^A-Za-z0-9]", "-", str(folder))
    return name.lower() if folder.drive and agent == "qwen" else name


@pytest.mark.parametrize(("agent", "files", "env", "loaded"), MOVES.values(), ids=MOVES)
def test_they_come_in_and_go_back(world, agent, files, env, loaded):
    world.install(agent)
    for name, text in files.items():
        text = text if isinstance(text, str) else json.dumps(text)
        write(world.home / name, re.sub(r"\bHOME/", f"{world.home.as_posix()}/", text))
    folder = world.home / loaded.replace("SLUG", slug(world.cwd, agent))
    write(folder / "ports.md", note("ports"))
    env = {name: str(world.home) if value == "HOME" else value for name, value in env.items()}
    world.ok("on", "--yes", env=env, cwd=world.home)
    assert world.names() == ["ports"]
    world.save("fresh")
    world.ok("off", "--yes")  # from a shell without the variables
    assert [each.parent for each in world.home.glob("**/memory/fresh.md")] == [folder]


def test_qwens_user_notes_follow_its_runtime_folder_and_go_back_on_request(world):
    world.install("qwen")
    write(world.home / "run/memories/tabs.md", note("tabs"))
    write(world.home / ".qwen/memories/earlier.md", note("earlier"))
    world.ok("on", "--yes", env={"QWEN_RUNTIME_DIR": str(world.home / "run")})
    assert world.names("--scope", "user") == ["earlier", "tabs"]
    world.save("fresh", None, "--scope", "user")
    assert "--user-memories" in messages(world.ok("off", "--dry-run"))
    world.ok("off", "--yes", "--user-memories")
    assert {"fresh.md", "tabs.md"} < set(tree(world.home / "run/memories"))
    assert set(tree(world.home / ".qwen/memories")) == {"earlier.md"}


def test_qwens_team_notes_come_in_and_are_never_changed(world):
    write(world.home / ".qwen/settings.json", json.dumps(TEAM))
    team = world.cwd / ".qwen/team-memory"
    for name in ("kept", "edited", "dropped"):
        write(team / f"{name}.md", note(name))
    before = tree(team)
    world.ok("on", "--yes")
    world.save("private")
    world.rewrite("edited", "Not for the team.")
    world.ok("forget", "dropped")
    assert f"others share {team}" in messages(world.ok("off", "--yes"))
    assert tree(team) == before
    own = world.home / ".qwen/projects" / slug(world.cwd) / "memory"
    assert set(tree(own)) == {"MEMORY.md", "private.md", "edited.md"}


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({}, "team-memory"),
        ({}, "memory"),
        (TEAM | {"security": {"folderTrust": {"enabled": True}}}, "team-memory"),
    ],
)
def test_a_repositorys_notes_that_qwen_may_not_load_are_listed(world, settings, name):
    write(world.home / ".qwen/settings.json", json.dumps(settings))
    folder = write(world.cwd / ".qwen" / name / "ports.md", note("ports")).parent
    assert f"fleet-memory import qwen {quote(str(folder))}" in messages(world.ok("on", "--yes"))
    assert world.names() == []
    world.ok("import", "qwen", folder)
    assert world.names() == ["ports"]


def test_claudes_subagents_notes_follow_its_memory_folder(world):
    world.install_claude()
    base = world.home / "base"
    write(base / "agent-memory/critic/a.md", note("users"))
    write(
        base / "projects" / slug(world.cwd, "claude") / "agent-memory-local/tester/b.md",
        note("local"),
    )
    world.claude_notes({"c.md": note("earlier")})
    world.ok("on", "--yes", env={"CLAUDE_CODE_REMOTE_MEMORY_DIR": str(base)})
    assert world.names() == ["critic/users", "earlier", "tester/local"]


def test_codexs_newer_folder_is_listed(world):
    write(world.codex / "config.toml", '[memories]\nversion = "v2"\n')
    summary = write(world.codex / "memories_v2/memory_summary.md", "v1\nLikes tabs.\n")
    told = messages(world.ok("on", "--dry-run"))
    assert (
        f"stay behind in {summary.parent}" in told
        and with_input("", summary).removeprefix("cmd /c ") in told
    )
