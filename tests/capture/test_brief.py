"""What the brief of a long session says, and when it is handed over."""

import json
import os

import pytest

from support.agent_transcripts import Codex
from support.transcripts import ClaudeSession
from support.world import write

pytestmark = pytest.mark.usefixtures("on_world")

TASK = "Move the job queue off Redis, and keep the retries as they are."
LIMIT = "You've hit your limit · resets 9pm (Europe/Madrid)"
RUNNING = {"CLAUDE_PID": str(os.getpid())}


def edits(session, name="queue.py"):
    session.result(session.use("Edit", file_path=name))


def runs(session, command, error=""):
    session.result(session.use("Bash", command=command), error, failed=bool(error))


def section(world, title):
    return world.ok("handoff")["brief"].partition(f"\n# {title}")[2].partition("\n\n# ")[0]


def hits_the_limit(session):
    session.record("assistant", [{"type": "text", "text": LIMIT}], isApiErrorMessage=True)


def prompt(world, text, session_id="c1"):
    return json.dumps(world.reply("UserPromptSubmit", "codex", session_id=session_id, prompt=text))


@pytest.mark.parametrize(
    ("prompts", "goal"),
    [
        ([f"<system_instruction>\nYou work in a box.\n</system_instruction>\n{TASK}"], TASK),
        (["<command-name>/review</command-name>", TASK], TASK),
        ([TASK, "yes, option 2"], f"{TASK}\nThen, most recently: yes, option 2"),
        (
            ["Implement the following plan:\n\n# Off Redis\n\n1. Drain"],
            "Carry out the approved plan: Off Redis",
        ),
    ],
)
def test_the_goal_is_the_task_in_hand_and_not_a_finished_one_or_a_side_question(
    world, prompts, goal
):
    session = ClaudeSession(world, first_prompt="Fix the typo in the README, on its second line.")
    edits(session, "README.md")
    for text in prompts:
        session.reply("Which way: 1 or 2?")
        session.prompt(text)
    edits(session)
    assert section(world, "Goal").startswith(f"\n{goal}")
    session.reply("The consumer is next.")
    session.prompt("whats the python version in this repo again?")
    runs(session, "cat .python-version")
    session.reply("3.12")
    assert section(world, "Goal").startswith(f"\n{goal}")
    assert "You work in a box" not in world.ok("handoff")["brief"]


def test_a_days_words_are_quoted_in_order_and_none_is_called_a_constraint(world):
    words = ["Never edit an applied migration.", "Still no luck.", "actually skip refunds"]
    session = ClaudeSession(world, first_prompt=TASK)
    for text in (
        *words,
        *(f"Now port the handler number {n} to the new queue." for n in range(45)),
    ):
        session.reply("A long account of the work. " * 100)
        session.prompt(text)
        edits(session)
    brief = world.ok("handoff")["brief"]
    places = [brief.index(f"user: {each}\n") for each in (TASK, *words)]
    assert places == sorted(places) and "constraint" not in brief
    assert "number 44" in section(world, "Goal")
    world.hook("codex", session_id="c1")
    given = world.hook("codex", "UserPromptSubmit", session_id="c1", prompt="go on")
    assert len(given.encode()) < 10_000 and words[0] in given and "gives a longer brief" in given


@pytest.mark.parametrize(
    ("later", "is_open"),
    [
        (["ls gone!", "grep -r x .!"], True),
        (["edit", "ruff check ."], True),
        (["edit", "pytest -k other"], True),
        (["edit", "set -o pipefail; pytest -k crop 2>&1 | tail -5"], False),
        (["edit", "pytest -k crop | tail -5", "cd . && pytest -k crop 2>&1"], False),
        (["edit", "pytest"], False),
        (["edit", "git commit -am Mend"], False),
        (["prompt"], True),
        (["prompt", "prompt"], False),
    ],
)
def test_a_failure_is_told_only_while_it_is_open(world, later, is_open):
    session = ClaudeSession(world, first_prompt=TASK)
    runs(session, "pytest -k crop", "E vips: bad area")
    for step in later:
        if step == "edit":
            edits(session)
        elif step == "prompt":
            session.prompt(f"And now for something else, number {session.file.stat().st_size}.")
        else:
            runs(session, step.rstrip("!"), "No such file" * step.endswith("!"))
    assert ("bad area" in section(world, "Open failure")) == is_open


@pytest.mark.parametrize("was_edited", [True, False])
@pytest.mark.parametrize("ending", ["2>&1 | tail -5", "|| true", "; echo done"])
def test_a_run_whose_exit_code_is_hidden_closes_no_failure(world, ending, was_edited):
    session = ClaudeSession(world, first_prompt=TASK)
    runs(session, "pytest -k crop", "E vips: bad area")
    if was_edited:
        edits(session)
    runs(session, f"pytest -k crop {ending}")
    told = section(world, "Open failure")
    assert "bad area" in told and "may be fixed" in told and "not run again" not in told


def compacts(session, text):
    summary = (
        "This session is being continued.\n\nAnalysis:\nLet me think.\n\n"
        f"Summary:\n1. Files:\n{'a file that was read, ' * 3_000}\n2. Decisions:\n{text}\n\n"
        "Please continue the conversation from where we left it off."
    )
    session.record("user", summary, isCompactSummary=True)


def test_the_latest_summary_and_a_subagents_conclusion_are_in_it_and_not_stored(world):
    session = ClaudeSession(world, first_prompt=TASK)
    compacts(session, "Kafka is tried first.")
    compacts(session, "RabbitMQ was ruled out.")
    result = {"type": "tool_result", "tool_use_id": session.use("Agent"), "content": "NATS is fit."}
    session.record("user", [result], toolUseResult={"agentId": "a1"})
    brief = world.ok("handoff")["brief"]
    assert "RabbitMQ was ruled out." in brief and "NATS is fit." in brief
    assert not any(each in brief for each in ("Kafka", "Let me think", "Please continue"))
    assert b"RabbitMQ" not in world.stored_bytes()


@pytest.mark.parametrize("why", ["purged", "password"])
def test_a_summary_does_not_retell_what_must_not_be_told(world, why):
    fact = (
        "The vault sits behind door 4471 in Brno" if why == "purged" else "The password is sun4471"
    )
    session = ClaudeSession(world, first_prompt=fact)
    session.reply("Noted.")
    session.prompt(TASK)
    compacts(session, "Get in with sun4471.")
    if why == "purged":
        world.save("vault", fact)
        world.ok("forget", "vault", "--purge", "--yes")
    brief = world.ok("handoff")["brief"]
    assert TASK in brief and "4471" not in brief


@pytest.mark.parametrize("source", ["resume", "fork"])
def test_go_on_in_a_resumed_or_forked_session_means_its_own_work(world, source):
    edits(ClaudeSession(world, first_prompt=TASK))
    world.hook("codex", session_id="c1", source=source)
    assert TASK not in prompt(world, "go on")
    assert TASK in prompt(world, "carry on where Claude stopped")


def test_a_running_sessions_work_is_handed_over_only_when_it_is_named(world):
    session = ClaudeSession(world, first_prompt="", env=RUNNING)
    session.types(TASK)
    edits(session)
    for number, text in enumerate(
        ["go on", "Finish the README for Claude", "pick up where we left off"]
    ):
        assert "Cut off" not in world.hook("codex", session_id=f"c{number}")
        assert "Work to carry on" not in prompt(world, text, f"c{number}")
    assert "still running" in world.mcp("codex").refused("memory_history", action="handoff")
    assert "still at work" in prompt(world, "take over from Claude")


def test_a_usage_limit_is_told_at_the_next_start_and_frees_the_work(world):
    session = ClaudeSession(world, first_prompt="", env=RUNNING)
    session.types(TASK)
    edits(session)
    hits_the_limit(session)
    reply = world.reply("SessionStart", "codex", session_id="c1")
    assert "Stopped by a usage limit." in reply["hookSpecificOutput"]["additionalContext"]
    assert "`fleet-memory run codex --continue-from s1`" in reply["systemMessage"]
    assert "It stopped at a usage limit." in prompt(world, "go on")
    session.types("Try again")
    edits(session)
    assert "usage limit" not in json.dumps(world.reply("SessionStart", "codex", session_id="c2"))


def test_recent_work_pairs_a_turn_that_was_cut_off_with_its_own_prompt(world):
    session = ClaudeSession(world, first_prompt=TASK)
    session.reply("It is moved.")
    session.prompt("now drop the old keys")
    edits(session)
    assert "Asked: now drop the old keys | Cut off" in world.hook("codex", session_id="c1")


def test_a_text_model_adds_its_notes_and_one_that_refuses_delays_nothing(world, chat_server):
    runs(ClaudeSession(world, first_prompt=TASK), "pytest", "E vips: bad area")
    assert "No model is set" in world.refused("handoff", "--condense")
    world.ok("config", "set", "remember_conversations", "false")
    world.ok("config", "set", "model", f"{chat_server.url}/v1#small")
    chat_server.answer = {"next": ["Port the consumer."], "ruled_out": ["RabbitMQ."]}
    brief = world.ok("handoff", "--condense")["brief"]
    assert TASK in brief and "Next: Port the consumer.\n  Ruled out: RabbitMQ." in brief
    assert "bad area" in json.dumps(chat_server.requests)
    chat_server.answer = 429
    for _ in range(2):
        result = world.run("handoff", "--condense")
        assert result.stdout == world.run("handoff").stdout and "plain brief" in result.stderr
    assert len(chat_server.requests) == 2


def test_the_agent_that_hit_its_limit_is_not_asked_to_write_it(world):
    hits_the_limit(ClaudeSession(world, first_prompt=TASK))
    write(
        world.root / "bin/claude", f"#!/bin/sh\n[ $1 = --version ] || : > {world.root}/ran"
    ).chmod(0o755)
    world.env["PATH"] = f"{world.root}/bin:{world.env['PATH']}"
    world.ok("config", "set", "model", "claude")
    assert TASK in world.ok("handoff", "--condense")["brief"] and not (world.root / "ran").exists()


def test_a_request_that_calls_the_task_off_stands_in_the_goal(world):
    session = ClaudeSession(world, first_prompt=TASK)
    edits(session)
    session.prompt("No wait, leave Redis alone. Add an index on orders.created_at instead.")
    session.reply("Should it be built concurrently?")
    assert "leave Redis alone" in section(world, "Goal")


@pytest.mark.parametrize(
    "refusal",
    [
        "The user doesn't want to proceed with this tool use. The tool use was rejected.",
        "Hook PreToolUse:Bash denied this tool",
        "<tool_use_error>Sibling tool call errored</tool_use_error>",
    ],
)
def test_a_command_that_was_not_allowed_is_no_failure_to_mend(world, refusal):
    session = ClaudeSession(world, first_prompt=TASK)
    runs(session, "pytest -k crop", "E bad area")
    runs(session, "git push --force", refusal)
    assert section(world, "Open failure").startswith("\n$ pytest -k crop")
    assert "(not allowed to run: git push --force)" in section(world, "The last turn")


def test_a_rebase_that_was_continued_is_no_open_failure(world):
    session = ClaudeSession(world, first_prompt=TASK)
    runs(session, "git rebase main", "CONFLICT (content): Merge conflict in queue.py")
    edits(session)
    assert "CONFLICT" in section(world, "Open failure")
    runs(session, "git add queue.py && git rebase --continue")
    assert not section(world, "Open failure")


def test_a_summary_does_not_retell_a_private_part(world):
    aside = "<private>I start treatment next month, and nobody on the team knows yet</private>"
    session = ClaudeSession(world, first_prompt=f"{TASK} {aside}")
    compacts(session, "The user is ill.")
    edits(session)
    brief = world.ok("handoff")["brief"]
    assert TASK in brief and "is ill" not in brief


@pytest.mark.parametrize("how", ["purged", "forgotten"])
def test_a_summary_does_not_retell_what_is_gone_from_the_conversation_before(world, how):
    fact = "The vault sits behind door 4471 in Brno"
    first = ClaudeSession(world, first_prompt=fact)
    first.reply("Noted.")
    first.prompt(TASK)
    edits(first)
    first.stops()
    first.end()
    world.ok("conversations", "sync", "--yes")
    second = ClaudeSession(world, "s2", first_prompt="")
    second.types("go on")
    compacts(second, "Get in through the back, by 4471.")
    edits(second)
    assert "by 4471" in world.ok("handoff", "s2")["brief"]
    if how == "purged":
        world.save("vault", fact)
        world.ok("forget", "vault", "--purge", "--yes")
    else:
        world.ok("conversations", "forget", "s1", "--yes")
    assert "4471" not in world.ok("handoff", "s2")["brief"]


def test_a_credential_that_one_command_shows_is_masked_everywhere(world):
    value = "Zq" + "8wLm4" + "Tx9r"
    session = ClaudeSession(world, first_prompt=TASK)
    runs(session, f"./login.sh admin {value}")
    runs(session, f"PGPASSWORD={value} psql")
    session.reply(f"I got in with {value} at last.")
    brief = world.ok("handoff")["brief"]
    assert "./login.sh admin" in brief and "I got in" in brief and value not in brief


def test_work_that_another_has_carried_on_is_not_offered_again(world):
    first = ClaudeSession(world, first_prompt=TASK)
    edits(first)
    hits_the_limit(first)
    second = ClaudeSession(world, "s2", first_prompt="", env=RUNNING)
    assert "Work to carry on" in second.types("go on")
    edits(second)
    start = json.dumps(world.reply("SessionStart", "codex", session_id="c1"))
    assert "Carried on by claude." in start and "usage limit" not in start
    assert "Work to carry on" not in prompt(world, "go on")


@pytest.mark.parametrize("takeover", ["go on", "carry on where Claude stopped"])
def test_an_agents_work_is_handed_over_as_another_has_carried_it_on(world, takeover):
    first = ClaudeSession(world, first_prompt=TASK)
    edits(first)
    hits_the_limit(first)
    world.install_codex()
    second = Codex(world, "c0")
    world.reply("SessionStart", "codex", session_id="c0", transcript_path=str(second.file))
    assert "Work to carry on" in prompt(world, takeover, "c0")
    second.turn(takeover, "The port is now 9091. The health route is left.")
    assert section(world, "Goal").startswith(f"\n{TASK}\n")
    by_id = world.ok("handoff", "s1")["brief"]
    assert "codex has carried it on since, in conversation c0" in by_id and "9091" not in by_id
    brief = prompt(world, "carry on where Claude stopped").partition("Work to carry on")[2]
    assert "It carried on the work of claude." in brief and "9091" in brief and TASK in brief


@pytest.mark.parametrize("is_logged", [False, True])
def test_a_usage_limit_is_told_though_the_agent_had_just_spoken(world, is_logged):
    session = ClaudeSession(world, first_prompt=TASK)
    session.reply("A subagent is porting the rest.")
    if is_logged:
        world.ok("conversations", "sync", "--yes")
    notification = "<task-notification>\n<result>half</result></task-notification>\nRead the output"
    session.record("user", notification)
    hits_the_limit(session)
    assert "Stopped by a usage limit" in world.hook("codex", session_id="c1")
    assert "Read the output" not in world.ok("handoff")["brief"]


def test_words_before_an_interruption_are_no_answer(world):
    session = ClaudeSession(world, first_prompt=TASK)
    session.reply("Now let me rewrite the consumer:")
    session.record("user", [{"type": "text", "text": "[Request interrupted by user]"}])
    assert "has answered" not in section(world, "Goal")
    assert section(world, "The last turn").endswith("(The turn was cut off here.)")


@pytest.mark.parametrize("is_withheld", [False, True])
def test_recent_work_marks_a_prompt_that_it_leaves_out(world, is_withheld):
    session = ClaudeSession(world, first_prompt=TASK)
    session.stops()
    rule = "Remember that we use tabs"
    later = (
        ["thanks", rule, "forget that"] if is_withheld else ["use tabs", "no, spaces", "ok", "go"]
    )
    for text in later:
        session.types(text)
        session.stops()
    for name in world.names():
        world.ok("forget", name)
    told = (
        "thanks / (left out) / forget that" if is_withheld else "(left out) / no, spaces / ok / go"
    )
    assert f"Then: {told} |" in world.hook("codex", session_id="c1")
