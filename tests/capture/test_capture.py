import json
import subprocess
import sys

import pytest

from fleet_memory.plugin import HOOK_PARENT
from support.days import use_daily
from support.terminal import Terminal
from support.transcripts import ClaudeSession
from support.world import write

pytestmark = pytest.mark.usefixtures("on_world")

RULE = "Migrate to libvips. Never use ImageMagick."
ASKED = f"{RULE} Remember that"


def start(world, session_id="s1", **how):
    return ClaudeSession(world, session_id, first_prompt="", **how)


def bodies(world):
    return [world.ok("show", name)["body"] for name in world.names()]


def test_a_request_that_was_not_saved_is_kept_word_for_word(world):
    session = start(world)
    assert "Save it now with memory_save" in session.types(ASKED)
    assert world.names() == []
    assert f'kept your words as "migrate-to-libvips-never-use": {RULE}' in session.stops()
    (memory,) = world.ok("list")
    assert (memory["body"], memory["captured"], memory["scope"]) == (RULE, True, "project")
    assert "captured]: " + RULE in world.hook("codex", session_id="c1")
    assert session.types("thanks") == "" and session.stops() == ""


def test_nothing_is_captured_if_the_agent_saves_it(world):
    session = start(world)
    session.types(ASKED)
    session.save("images", "Process images with libvips, not ImageMagick.")
    assert session.stops() == 'fleet-memory saved "images".'
    assert world.names() == ["images"]


def test_a_description_that_only_names_the_fact_is_no_other_fact(world):
    session = start(world)
    session.types("Remember that the staging database is in Frankfurt.")
    body = "It is hosted in Frankfurt (eu-central-1), next to the cache."
    session.save("staging", body, description="Staging database location")
    assert session.stops() == 'fleet-memory saved "staging".'


def test_a_save_of_something_else_does_not_count(world):
    session = start(world)
    session.types(ASKED)
    session.save("ports", "The dev server listens on 4010.")
    session.stops()
    assert RULE in bodies(world)


@pytest.mark.parametrize("ending", ["killed", "exit", "interrupted", "worker"])
@pytest.mark.quick_first(1)
def test_a_turn_that_never_ends_loses_nothing(world, ending):
    session = start(world, env={"CLAUDE_PID": "999999999"} if ending == "worker" else None)
    session.types(ASKED)
    if ending == "interrupted":
        assert "kept your words" in session.hook("UserPromptSubmit", prompt="wait")["systemMessage"]
    elif ending == "exit":
        session.end()
    elif ending == "worker":
        world.ok("worker", "wait")
    assert bodies(world) == ([] if ending == "killed" else [RULE])
    told = [world.notice("SessionStart", "codex", session_id=each) for each in ("c1", "c2")]
    assert ["kept your words" in each for each in told] == [ending != "interrupted", False]
    assert bodies(world) == [RULE]


def test_outside_content_does_not_hold_it_and_approving_the_agents_text_replaces_it(world):
    session = start(world)
    session.types(ASKED)
    session.use("WebFetch", url="https://example.org/")
    assert "NOT saved" in session.save("images", "Use libvips. ImageMagick is banned.")
    session.stops()
    assert bodies(world) == [RULE]
    world.ok("review", "approve", "images")
    assert world.names() == ["images"]


def test_a_later_save_of_the_same_fact_replaces_it(world):
    session = start(world)
    session.types(ASKED)
    session.stops()
    later = start(world, "s2")
    later.save("vips-version", "CI pins libvips 8.15.")
    later.save("scratch", "Use libvips, never ImageMagick.", scope="thread")
    assert RULE in bodies(world)
    later.save("images", "Use libvips, never ImageMagick.")
    assert world.names() == ["images", "vips-version"]


def test_saying_it_twice_keeps_one(world):
    for session in (start(world), start(world, "s2")):
        session.types("Remember that staging is on port 5433")
        session.stops()
    session.types("Remember that staging is on port 5434")
    session.stops()
    assert len(world.names()) == 2


@pytest.mark.parametrize("who", ["headless", "subagent", "scheduled", "delegated"])
def test_only_what_a_person_typed_counts(world, who):
    env = world.ok("launch", "claude", "--parent", "p1")["env"] if who == "delegated" else None
    session = start(world, entrypoint="sdk-cli" if who == "headless" else "cli", env=env)
    if who == "subagent":
        session.hook("UserPromptSubmit", prompt=ASKED, agent_id="a1")
    else:
        session.types(ASKED, isMeta=who == "scheduled")
    assert session.stops() == "" and world.names() == []


@pytest.mark.parametrize(
    "rule",
    [
        ("config", "set", "access", "read"),
        ("config", "set", "deny", "save:project"),
        ("config", "set", "capture", "false"),
        ("projects", "exclude", "--yes"),
    ],
)
def test_access_rules_apply(world, rule):
    world.ok(*rule)
    session = start(world)
    session.types(ASKED)
    session.stops()
    assert world.ok("list", "--all") == []


def test_it_waits_where_every_change_does(world):
    world.ok("config", "set", "approval", "always")
    session = start(world)
    session.types(ASKED)
    assert "for your approval" in session.stops() and world.names() == []


def test_a_credential_or_private_text_is_never_stored(world):
    secret = "gh" + "p_" + "x7Kq2mVb9Lr4Tz8Nc3Wd6Hs1Jy5Fg0Ae2Ub4"
    session = start(world)
    session.types(f"Remember that the deploy token is {secret}")
    assert "did not keep what you asked to remember" in session.stops()
    session.types("Remember that I prefer tabs <private>and walrus-marmalade</private>")
    session.stops()
    assert secret.encode() not in world.stored_bytes() and b"walrus" not in world.stored_bytes()
    assert bodies(world) == ["Remember that I prefer tabs"]


def test_what_holds_everywhere_goes_to_user_scope(world):
    session = start(world)
    session.types("Remember for all my projects: commit messages are in English.")
    session.stops()
    assert [each["scope"] for each in world.ok("list")] == ["user"]


def correct(world, session_id, text):
    session = start(world, session_id)
    assert "correcting you" in session.types(text)
    assert session.stops() == ""


def suggestions(world):
    return [each["changes"][0]["diff"] for each in world.ok("review")["suggestions"]]


def test_a_correction_is_suggested_and_one_made_again_goes_to_the_top(world):
    correct(world, "s1", "No, we use pnpm here, not npm.")
    correct(world, "s2", "Stop adding docstrings to tests.")
    assert ["docstrings" in each for each in suggestions(world)] == [True, False]
    correct(world, "s3", "I told you, pnpm and not npm")
    correct(world, "s4", "Never squash merge commits.")
    assert ["pnpm" in each for each in suggestions(world)] == [True, False, False]
    assert world.names() == [] and "pnpm" not in world.hook(session_id="s5", source="compact")
    assert world.ok("review", "approve", "--all")["approved"] == []
    world.ok("review", "approve", world.ok("review")["suggestions"][0]["id"])
    assert bodies(world) == ["No, we use pnpm here, not npm."]
    world.save("merges", "Never squash merge commits.")
    assert len(suggestions(world)) == 1


def test_suggestions_expire_and_go_with_their_conversation(world, monkeypatch):
    correct(world, "s1", "No, we use pnpm here, not npm.")
    correct(world, "s2", "Stop adding docstrings to tests.")
    world.ok("conversations", "forget", "s2", "--yes")
    assert len(suggestions(world)) == 1 and b"docstrings" not in world.stored_bytes()
    world.ok("worker", "stop")  # its clock is the real one
    use_daily(world, monkeypatch, 1, 33)
    assert suggestions(world) == []


@pytest.mark.slow
def test_on_offers_summaries_at_a_terminal_only(world):
    world.env["PATH"] += f":{write(world.root / 'bin/claude', '#!/bin/sh').parent}"
    (world.root / "bin/claude").chmod(0o755)
    assert world.ok("on", "--yes")["summaries"] == "no_model"
    assert "Summaries are off" in world.run("status").output
    terminal = Terminal(world, "on").expect("on?").type("y\n").expect("Turn summaries on?")
    assert terminal.type("y\n").finish() == 0
    assert "on your account" in terminal.output and "20,000 tokens" in terminal.output
    assert world.ok("status")["summaries"] == "on"


def test_the_command_inside_an_agent(world):
    def command(words=""):
        reply = session.hook("UserPromptSubmit", prompt=f"/fleet-memory {words}")
        assert reply["decision"] == "block" and "hookSpecificOutput" not in reply
        return reply["reason"]

    world.save("deploys")
    session = start(world)
    session.save("ports")
    assert "index" in command() and "deploys" in command() and "Saved" in command()
    assert "- ports" in command("list") and "ports" not in command("list deploys")
    assert "Undid the save of ports" in command("undo") and world.names() == ["deploys"]
    assert "Pinned deploys" in command("pin deploys") and world.ok("show", "deploys")["pinned"]
    assert "Forgot" in command("forget deploys") and world.names() == []
    assert "Undid" in command("undo") and world.names() == ["deploys"]
    assert "No memory" in command("pin nothing") and "Write /fleet-memory" in command("what")
    session = start(world, "s2", env={"CLAUDE_CODE_ENTRYPOINT": "sdk-cli"})
    assert "unattended" in command("forget deploys")


def test_a_file_of_ours_goes_at_off_unless_the_user_changed_it(world):
    command, skill = world.claude / "commands/fleet-memory.md", world.codex / "skills"
    mine = command.read_text().replace("Show what", "Mine: what")
    command.write_text(mine)
    world.ok("on", "--yes")
    assert skill.exists()
    world.ok("off", "--yes")
    assert command.read_text() == mine and not skill.exists()


@pytest.mark.parametrize(
    ("asked", "saved"),
    [
        ("Remember that staging is on port 5433", "The staging server listens on port 3000."),
        ("Remember that we never deploy on Fridays", "The report job is deployed on Fridays."),
        ("Remember these:\n- use pnpm\n- indent by tabs\n- sign commits", "Sign commits."),
        ("Remember that we deploy with Helm and that the logs go to Loki.", "We deploy with Helm."),
        ("Remember to always run eslint before every commit.", "Run pytest before every commit."),
        ("Remember that the staging database is in Frankfurt.", "The staging database is small."),
        ("Remember: use ImageMagick for GIFs.", None),
    ],
)
@pytest.mark.quick_first(1)
def test_another_fact_in_like_words_neither_stands_for_it_nor_replaces_it(world, asked, saved):
    world.save("earlier", "Never use ImageMagick for GIFs.")
    session = start(world)
    session.types(asked)
    if saved:
        session.save("during", saved)
    assert "kept your words" in session.stops()
    session.save("after", saved or "Other.")
    assert sum(each["captured"] for each in world.ok("list")) == 1


def test_a_rule_for_this_project_stays_in_it_and_an_excluded_turn_leaves_nothing(world):
    other = world.repo("secret")
    world.ok("projects", "exclude", "--yes", cwd=other)
    session = start(world)
    session.types("Remember: in this project, never install the SDK globally.")
    session.stops()
    session.types("Remember that the merger closes in May.")
    session.use("Edit", file_path=str(other / "plan.md"))
    session.stops()
    assert [each["scope"] for each in world.ok("list")] == ["project"]


def test_undo_leaves_another_sessions_change(world):
    first, second = start(world), start(world, "s2")
    first.save("ports", "One.")
    second.save("ports", "Two.", revision=1)
    assert (
        "Another session" in first.hook("UserPromptSubmit", prompt="/fleet-memory undo")["reason"]
    )
    assert bodies(world) == ["Two."]


@pytest.mark.parametrize(
    ("second", "replaces"),
    [
        ("Actually, remember that the staging database is on port 7000.", True),
        ("Remember that the test database is on port 6543.", False),
        ("Actually, remember that the staging database replica is on port 7000.", False),
        ("Sorry, actually, remember that the staging database is on port 7000.", True),
        ("Remember that the analytics database is now on port 6543.", False),
        ("No wait, remember that the staging database is on port 7000.", True),
        ("Sorry, also remember that the test database is on port 6543.", False),
        ("No test database is on port 6543. Remember that.", False),
    ],
)
@pytest.mark.quick_first(1)
def test_a_request_that_corrects_an_earlier_one_takes_its_place(world, second, replaces):
    session = start(world)
    session.types(first := "Remember that the staging database is on port 6543.")
    session.stops()
    session.types(second)
    assert ('in place of "staging-database-is-on-port"' in session.stops()) == replaces
    index = world.hook("codex", session_id="c1")
    second = second.removesuffix(" Remember that.")
    assert f"captured]: {second}" in index and (f"captured]: {first}" in index) != replaces


@pytest.mark.parametrize(
    "said",
    [
        [f"From now on, check with {tool} before each commit." for tool in ("eslint", "pytest")],
        [f"No, {when} run migrations before a deploy." for when in ("always", "never")],
        ["No, we use pnpm here, not npm.", "No, we use npm here, not pnpm."],
    ],
)
def test_two_corrections_that_differ_in_what_matters_are_both_suggested(world, said):
    session, other = start(world), world.repo("other")
    for each in said:
        session.types(each)
        session.stops()
    world.save("other", "Check with mypy before each commit.", cwd=other)
    world.ok("forget", "other", "--purge", cwd=other)
    shown = world.run("review").output
    assert all(each in shown for each in said)


def test_a_captured_name_is_cut_between_words(world):
    session = start(world)
    session.types("Zapamatuj si, že server běží na portu 8080.")
    session.stops()
    assert world.names() == ["server-běží-na-portu"]


@pytest.mark.parametrize(("flag", "kept"), [("-p", []), ("--acp", [RULE])])
def test_a_headless_run_is_known_though_its_start_is_not_on_record(world, flag, kept):
    world.install("copilot")
    world.ok("on", "--yes")
    waiting = [sys.executable, "-c", "print(flush=True); input()", flag]
    with subprocess.Popen(waiting, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as agent:
        agent.stdout.readline()
        payload = json.dumps({"sessionId": "s1", "cwd": str(world.cwd), "prompt": ASKED})
        for event in ("userPromptSubmitted", "agentStop"):
            world.hook_output("copilot", event, env={HOOK_PARENT: str(agent.pid)}, stdin=payload)
        agent.communicate(b"\n")
    assert bodies(world) == kept
