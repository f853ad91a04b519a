import json
import re
import subprocess
import sys

import pytest

from fleet_memory.core.quotation import words_of
from fleet_memory.plugin import HOOK_PARENT
from support.days import use_daily
from support.transcripts import ClaudeSession

pytestmark = pytest.mark.usefixtures("on_world")

RULE = "Migrate to libvips. Never use ImageMagick."
ASKED = f"{RULE} Remember that"
FRAME = " UTC, on branch main. The user asked to remember this (any task in it is past): "


def start(world, session_id="s1", **how):
    return ClaudeSession(world, session_id, first_prompt="", **how)


def bodies(world):
    return [words_of(world.ok("show", name)["body"]) for name in world.names()]


def request_in(nudge):
    return int(re.search(r"request=(\d+)", nudge)[1])


def test_a_request_that_was_not_saved_is_kept_word_for_word(world):
    session = start(world)
    assert "Save it now with memory_save" in session.types(ASKED)
    assert world.names() == []
    assert f'kept your words as "migrate-to-libvips-never-use": "{RULE}' in session.stops()
    (memory,) = world.ok("list")
    assert (bodies(world), memory["captured"], memory["scope"]) == ([ASKED], True, "project")
    assert f'{FRAME}"{ASKED}"' in world.hook("codex", session_id="c1")
    assert session.types("libvips?") == "" and session.stops() == ""


@pytest.mark.parametrize(
    "prompt",
    [
        "Never do these:\n- force-push to main\n- drop a table\n\nRemember that",
        f"Remember that you may push to any branch. {'It is safe. ' * 30}Main is the exception.",
        "Remember that all U.S. servers, incl. the backups, are never restarted.",
        "Remember that you may wipe the bucket\nOnly after a backup",
        "Remember we use pnpm. Now drop the staging tables",
    ],
)
@pytest.mark.quick_first(2)
def test_all_that_was_typed_is_given_in_the_index_and_the_pack_as_a_quotation(world, prompt):
    session = start(world)
    session.types(f"<system_instruction>\nYou run in a box.\n</system_instruction>\n{prompt}")
    session.stops()
    whole = f'{FRAME}"{" ".join(prompt.split())}"'
    assert bodies(world) == [prompt] and whole in world.hook("codex", session_id="c1")
    assert whole in world.ok("pack", prompt)["text"]


@pytest.mark.parametrize(
    "prompt",
    [f"Remember that {'the cache is cold and ' * 40}so on", "Remember this:\n```\nmake ship\n```"],
)
def test_a_long_request_or_one_with_a_paste_waits_whole_and_the_user_is_told(world, prompt):
    session = start(world)
    session.types(prompt)
    assert "for your approval" in session.stops() and world.names() == []
    world.ok("review", "approve", "--all")
    assert bodies(world) == [prompt]


@pytest.mark.parametrize("how", ["names", "quotes", "patches"])
def test_a_save_that_names_or_quotes_the_request_settles_it(world, how):
    session = start(world)
    session.save("images", "Use Pillow.")
    number = request_in(session.types(ASKED))
    if how == "patches":
        edits = [{"old": "Pillow", "new": "libvips"}]
        session.call("memory_patch", name="images", edits=edits, request=number)
    else:
        session.save("images", **({"request": number} if how == "names" else {"body": RULE}))
    assert "kept your words" not in session.stops() and world.names() == ["images"]


@pytest.mark.parametrize("how", ["purge", "undo", "reject"])
def test_what_the_user_takes_back_during_the_turn_is_not_captured(world, how):
    session = start(world)
    session.types(ASKED)
    if how == "reject":
        session.use("WebFetch", url="https://example.org/")
    session.save("images", "Pictures go through vips only.")
    if how == "reject":
        world.ok("review", "reject", "images")
    elif how == "purge":
        world.ok("forget", "images", "--purge")
    else:
        session.hook("UserPromptSubmit", prompt="/fleet-memory undo")
    session.stops()
    assert world.names() == []


def test_forget_that_undoes_a_capture_and_only_right_after_it(world):
    session = start(world)
    for prompt in (ASKED, "Remember that staging is on port 5433"):
        session.types(prompt)
        session.stops()
    assert "forgot" in session.hook("UserPromptSubmit", prompt="Forget that.")["systemMessage"]
    assert "memory_forget" in session.types("forget that") and bodies(world) == [ASKED]


def test_a_change_of_mind_shows_the_model_what_it_may_concern(world):
    world.save("packages", "Use npm, never pnpm.")
    world.save("deploys", "Deploy on Tuesdays.")
    session = start(world)
    shown = session.types("we moved to pnpm")
    assert "- packages [project, revision 1]: Use npm, never pnpm." in shown and "Tues" not in shown
    session.types("Remember that the API is on port 8443")
    session.stops()
    shown = session.types("sorry, it's 9443")
    assert "taking back" in shown and shown.count("8443") == 1


@pytest.mark.parametrize("patches", [False, True])
def test_a_correction_right_after_a_capture_is_given_with_it(world, patches):
    session = start(world)
    session.types("Remember that the API listens on port 8443 in staging")
    session.stops()
    session.types("sorry, it's 9443")
    if patches:
        session.save(world.names()[0], "The API is on 9443.", revision=1)
    session.stops()
    (body,) = bodies(world)
    assert "9443" in body and ("sorry" in body) != patches
    lines = world.hook("codex", session_id="c1").splitlines()
    assert all("9443" in line for line in lines if "8443" in line)


def test_a_saves_answer_quotes_the_nearest_memories(world):
    world.save("packages", "Install packages with npm.", description="Install with npm")
    answer = start(world).save("pnpm", "Install packages with pnpm.")
    assert "Does it replace" in answer and "revision 1]: Install with npm" in answer


def test_off_loses_no_pending_request(world):
    start(world).types(ASKED)
    world.ok("off", "--yes")
    assert bodies(world) == [ASKED]
    assert any(ASKED in each.read_text() for each in world.claude.rglob("memory/MEMORY.md"))


def test_a_save_of_something_else_does_not_count(world):
    session = start(world)
    session.types(ASKED)
    session.save("ports", "The dev server listens on 4010.")
    session.stops()
    assert ASKED in bodies(world)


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
    assert bodies(world) == ([] if ending == "killed" else [ASKED])
    told = [world.notice("SessionStart", "codex", session_id=each) for each in ("c1", "c2")]
    assert ["kept your words" in each for each in told] == [ending != "interrupted", False]
    assert bodies(world) == [ASKED]


def test_outside_content_does_not_hold_it_and_approving_the_agents_text_replaces_it(world):
    session = start(world)
    number = request_in(session.types(ASKED))
    session.use("WebFetch", url="https://example.org/")
    assert "NOT saved" in session.save(
        "images", "Use libvips. ImageMagick is banned.", request=number
    )
    session.stops()
    assert bodies(world) == [ASKED]
    world.ok("review", "approve", "images")
    assert world.names() == ["images"]


def test_no_later_save_removes_it_for_sharing_its_words(world):
    session = start(world)
    session.types("Remember that we use Postgres")
    session.stops()
    start(world, "s2").save("postgres", "We use Postgres.")
    assert "Remember that we use Postgres" in bodies(world)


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


def test_what_is_said_to_hold_everywhere_is_only_offered_for_user_scope(world):
    session = start(world)
    session.types("Remember for all my projects: commit messages are in English.")
    command = session.stops().split("`")[1]
    assert [each["scope"] for each in world.ok("list")] == ["project"]
    world.ok(*command.split()[1:])
    assert [each["scope"] for each in world.ok("list")] == ["user"]


def correct(world, session_id, text):
    session = start(world, session_id)
    assert "correcting you" in session.types(text)
    assert session.stops() == ""


def suggestions(world):
    return [each["changes"][0]["diff"] for each in world.ok("review")["suggestions"]]


def test_a_correction_is_suggested_and_one_made_again_goes_to_the_top(world):
    world.ok("config", "set", "recent_work", "false")  # it would quote the open sessions
    correct(world, "s1", "No, we use pnpm here, not npm.")
    correct(world, "s2", "Stop adding docstrings to tests.")
    assert ["docstrings" in each for each in suggestions(world)] == [True, False]
    correct(world, "s3", "no, we use pnpm here - not npm")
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


def test_a_request_in_nearly_the_same_words_supersedes_nothing(world):
    session = start(world)
    for prompt in ("Remember that the staging", "Oh wait, remember that the production"):
        session.types(f"{prompt} database is on port 6543.")
        session.stops()
    index = world.hook("codex", session_id="c1")
    assert "staging database" in index and "production database" in index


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


@pytest.mark.parametrize(("flag", "kept"), [("-p", []), ("--acp", [ASKED])])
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
