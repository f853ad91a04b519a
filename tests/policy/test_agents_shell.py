"""Whatever approves or loosens a safeguard is refused in an agent's shell, at every door."""

import base64
import random

import pytest

from fleet_memory import Excluded, FleetMemory, NotAllowed
from fleet_memory.core.settings_model import DECLARATIONS
from fleet_memory.policy import loosening
from support.devices import bare_remote
from support.transcripts import ClaudeSession
from support.world import World, tree

SHELL = {"CLAUDE_CODE_SESSION_ID": "s"}
LOOSER = {
    "approval": "never",
    "access": "write",
    "agents.codex.access": "write",
    "deny": "[]",
    "read_only": "fork",
    "trusted_hosts": "*",
    "trusted_remotes": "origin",
    "trusted_servers": "docs",
    "writes_per_turn": "0",
    "turn_tokens": "90000",
    "conversation_days": "0",
    "outside_access": "read",
    "history_across_projects": "true",
    "log_conversations": "true",
    "model": "http://127.0.0.1:9/v1",
    "model_is_local": "true",
    "remember_conversations": "true",
    "tidy_up": "true",
    "write_cues": "true",
    "lessons": "true",
    "daily_tokens": "900000",
    "rule_characters": "16000",
}
NO_SAFEGUARD = """repo_roots index_characters subagent_characters embedding_model pack tool_recall
    pack_tokens pack_memories agents pack_documents pack_conversations read_seconds desktop_notices
    question_seconds auto_lint retired_terms oversized_bytes unused_days capture recent_work
    handoff_tokens model_tokens"""
COMMANDS = [
    *(f"config set {key} {value}" for key, value in LOOSER.items()),
    "config set access none",
    "on --yes --share-rules",
    "config set agents.claude.deny read:project",
    "review approve held",
    "review approve --all",
    "tidy approve --all",
    "guard limited ls",
    "guard rule --off",
    "promote rule --to user",
    "limit limited --everyone",
    "limit limited codex claude",
    "tokens create ci --access write",
    "tokens trust old",
    "tokens sign-in",
    "devices add laptop",
    "devices allow laptop",
    "team-server accounts add dev1",
    "team-server keys add dev1 ci",
    "team-server teams grant platform dev1",
    "team-server teams add platform --no-review",
    "projects include client",
    "projects move client",
    "teams bind platform --agent codex --agent claude",
    "teams join platform --remote ../../../remote.git --as me --no-review",
    "sync --join-code",
    "sync --remote ../../../remote.git",
    "teams join outside --remote ../../../elsewhere.git --as me",
    "teams bind platform --agent codex",
    "teams unbind platform",
    "teams bind platform --auto",
    "teams bind platform --default",
    "teams leave platform --yes",
    "projects exclude",
    "projects move shop ../..",
    "ui --no-open",
    "off --yes",
    "uninstall --yes",
]
CALLS = {
    "approve": lambda fm, at: fm.review.approve(fm.review.held()[0].id),
    "settings": lambda fm, at: fm.settings.set({"approval": "never"}),
    "guard": lambda fm, at: fm.guards.set("limited", ["ls"], project=at),
    "join code": lambda fm, at: fm.sync.join_codes(),
    "token": lambda fm, at: fm.tokens.create("ci"),
    "include": lambda fm, at: fm.projects.exclude("client", False),
    "guard off": lambda fm, at: fm.guards.remove("rule", project=at),
}


@pytest.fixture(scope="module")
def careful(tmp_path_factory):
    """A home with every safeguard in use. Nothing that these tests do may change it."""
    with World(tmp_path_factory.mktemp("careful")) as world, world.without_processes():
        world.install_claude()
        world.ok("on", "--yes")
        world.save("rule")
        world.ok("guard", "rule", "git push --force")
        world.save("limited")
        world.ok("limit", "limited", "codex")
        world.ok("tokens", "create", "old", "--access", "read")
        world.ok("projects", "exclude", world.repo("client"), "--yes")
        world.ok("teams", "join", "platform", "--remote", bare_remote(world), "--as=me", "--review")
        world.ok("teams", "bind", "platform", "--agent", "codex")
        world.ok("config", "set", "approval", "always")
        world.mcp().save("held")
        tight = {"access": "read", "deny": "forget", "read_only": "fork,headless"}
        tight |= {"log_conversations": "false", "remember_conversations": "false"}
        tight |= {"lessons": "false", "rule_characters": "0"}
        for key, value in tight.items():
            world.ok("config", "set", key, value)
        yield world


def state(world):
    kept = (world.store / name for name in ("config.toml", "switch.json"))
    return tree(world.store / "memories"), [file.read_bytes() for file in kept], world.ok("review")


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_is_refused_and_changes_nothing(careful, command):
    before = state(careful)
    assert "nly the" in careful.refused(*command.split(), env=SHELL)
    assert state(careful) == before


@pytest.mark.parametrize("call", CALLS)
def test_so_is_the_librarys_call(careful, call):
    before = state(careful)
    with pytest.raises(NotAllowed, match="Only the user"):
        CALLS[call](FleetMemory(careful.store, careful.env | SHELL), careful.cwd)
    assert state(careful) == before


@pytest.mark.parametrize(
    "variable",
    [
        "CODEX_THREAD_ID",
        "GEMINI_CLI",
        "QWEN_CODE",
        "COPILOT_CLI",
        "CURSOR_AGENT",
        "MUSE_TOOL_USE_ID",
    ],
)
def test_in_a_home_that_was_never_switched_on_too(world, variable):
    world.refused("config", "set", "approval", "never", env={variable: "1"})


def test_each_setting_is_known_to_be_a_safeguard_or_not():
    tried = {key for key in LOOSER if "." not in key}
    assert tried == set(loosening._LOOSENS) == set(DECLARATIONS) - set(NO_SAFEGUARD.split())


def test_an_agent_may_tighten_one_and_change_what_is_none(on_world):
    for key, value in {"approval": "always", "deny": "forget", "pack_tokens": "2000"}.items():
        on_world.ok("config", "set", key, value, env=SHELL)
    on_world.save("mine", env=SHELL)
    on_world.ok("limit", "mine", "claude", env=SHELL)
    value = base64.b64encode(random.Random(1).randbytes(15)).decode()
    waived = ("save", "n", "--description=d", f"--body=password: {value} [not a secret]")
    on_world.refused(*waived, env=SHELL)
    on_world.ok(*waived)
    on_world.ok("off", "--yes", env=SHELL)


def test_sessions_and_events_tell_it_nothing_of_an_excluded_project(on_world, monkeypatch):
    world, vault = on_world, on_world.repo("vault")
    world.hook(session_id="open")
    world.hook(session_id="closed", cwd=str(vault))
    for name in ("first-key", "second-key"):
        world.save(name, cwd=vault)
    world.ok("projects", "exclude", cwd=vault)
    world.save("ports")
    monkeypatch.setattr("fleet_memory.app.events._AT_ONCE", 1)  # whole pages are left out
    for command in (["sessions", "list"], ["sessions", "show"], ["events"]):
        assert "vault" in world.run(*command, "--json").output
        told = world.run(*command, "--json", env=SHELL).output
        assert "open" in told and "vault" not in told and "closed" not in told
    world.refused("sessions", "show", "closed", env=SHELL)
    fleet = FleetMemory(world.store, world.env | SHELL)
    assert [each.id for each in fleet.sessions(1)] == ["open"]
    assert [each.name for each in fleet.changes()] == ["ports"]


def test_an_excluded_projects_text_is_printed_in_no_agents_shell(on_world):
    diary = on_world.repo("diary")
    memory = on_world.save("plans", "A quokka.", description="A quokka", cwd=diary)
    on_world.save("ports")
    ClaudeSession(on_world, first_prompt="Why the quokka?", cwd=diary).stops()
    on_world.save("quokka-guard", cwd=diary)
    on_world.ok("guard", "quokka-guard", "rm -rf", cwd=diary)
    asking = ClaudeSession(on_world, "s2", first_prompt="", cwd=diary)
    for prompt in ("Remember this:\n```\nquokka ship\n```", "Remember that the quokka is secret"):
        asking.types(prompt)
        asking.stops()
    on_world.ok("conversations", "sync")
    on_world.ok("projects", "exclude", diary)
    for cwd, *command in [
        (None, "list", "--all"),
        (None, "show", memory["id"]),
        (None, "log", memory["id"]),
        (None, "conversations", "list", "--all"),
        (None, "conversations", "read", "s1"),
        (None, "log"),
        (None, "review"),
        (None, "review", "--json"),
        (None, "guard"),
        (None, "status"),
        (None, "status", "--json"),
        (diary, "list"),
        (diary, "show", "plans"),
        (diary, "search", "plans"),
    ]:
        assert "quokka" in on_world.run(*command, cwd=cwd).output, command
        assert "quokka" not in on_world.run(*command, cwd=cwd, env=SHELL).output, command
    assert "ports" in on_world.run("log", env=SHELL).output
    assert not any(on_world.ok("status", env=SHELL)["review"].values())


def test_projects_gives_it_an_excluded_ones_name_and_folder_but_no_remote(on_world):
    diary = on_world.repo("diary", remote="https://example.com/quokka/diary.git")
    on_world.ok("projects", "exclude", diary)
    assert "quokka" in on_world.run("projects", "--json").output
    told = on_world.run("projects", "--json", env=SHELL).output
    assert "diary" in told and "quokka" not in told


def test_inside_an_excluded_project_it_gets_a_refusal_and_no_false_answer(on_world, tmp_path):
    world, diary = on_world, on_world.repo("diary")
    world.save("plans", cwd=diary)
    world.save("mine", "Tabs.", "--scope", "user")
    world.ok("projects", "exclude", diary)
    for command in [
        ["list"],
        ["show", "mine"],
        ["search", "tabs"],
        ["save", "new", "--scope=user", "--description=d", "--body=b"],
        ["export", "markdown", tmp_path / "notes", "--yes"],
        ["export", "bundle", tmp_path / "part.bundle", "--project", diary, "--yes"],
    ]:
        assert "is excluded" in world.refused(*command, cwd=diary, env=SHELL), command
    with pytest.raises(Excluded):
        FleetMemory(world.store, world.env | SHELL).memories(project=diary)
    for command in ("status", "review", "projects"):
        world.ok(command, cwd=diary, env=SHELL)


def test_off_and_a_whole_bundle_still_write_an_excluded_projects_memories(on_world, tmp_path):
    world, diary, bundle = on_world, on_world.repo("diary"), tmp_path / "all.bundle"
    world.save("plans", "A quokka.", cwd=diary)
    world.ok("projects", "exclude", diary)
    world.ok("export", "bundle", bundle, "--yes", cwd=diary, env=SHELL)
    with World(tmp_path / "other") as other:
        other.ok("import", "bundle", bundle, "--yes")
        assert [each["name"] for each in other.ok("list", "--all")] == ["plans"]
    world.ok("off", "--yes", cwd=diary, env=SHELL)
    assert any("A quokka." in each.read_text() for each in world.claude.rglob("plans.md"))
