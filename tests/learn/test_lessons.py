"""A lesson's life: found, given, counted, retired, undone and forgotten."""

import shutil

from fleet_memory.core.text import tokens_in
from support.histories import STAT, STAT_LESSON, UNKNOWN_FLAG, PastSession, sessions_that_run, texts
from support.world import note, tree

TWICE = STAT_LESSON.format("2 sessions")


def on_failure(world, command="gh pr diff 99 --stat", error=UNKNOWN_FLAG, **more):
    failure = {"tool_name": "Bash", "tool_input": {"command": command}, "error": error}
    return world.hook(event="PostToolUseFailure", **failure, **more)


def test_a_lesson_is_a_memory_with_evidence_and_triggers(on_world):
    sessions = sessions_that_run(on_world, *STAT)
    (lesson,) = on_world.ok("learn")["findings"]
    assert (lesson["kind"], lesson["text"]) == ("lesson", TWICE)
    assert [each["conversation"] for each in lesson["evidence"]] == [s.id for s in sessions]
    assert {each["quote"] for each in lesson["evidence"]} == {"gh pr diff N --stat"}
    memory = on_world.ok("show", lesson["name"])
    assert memory["learned"] and memory["properties"]["triggers"] == ["gh pr diff --stat"]
    again = on_world.ok("learn")
    assert (again["conversations"], texts(again)) == (0, [TWICE])
    assert on_world.ok("show", lesson["name"])["revision"] == 1


def test_it_comes_at_the_start_and_again_with_the_error(on_world):
    sessions_that_run(on_world, *STAT)
    on_world.ok("learn")
    assert f"[project, learned]: {TWICE}" in on_world.hook()
    assert TWICE in on_failure(on_world)
    assert on_failure(on_world, "gh pr diff --wide", "unknown flag: --wide") == ""
    assert on_failure(on_world, cwd=str(on_world.repo("other"))) == ""


def test_one_failure_answers_the_same_error_but_is_no_memory(on_world):
    sessions_that_run(on_world, *STAT, *STAT, count=1)
    assert on_world.ok("learn")["findings"] == []
    assert STAT_LESSON.format("1 session") in on_failure(on_world)
    on_world.ok("config", "set", "deny", "history")
    assert on_failure(on_world) == ""


def test_a_copied_record_counts_once(on_world):
    (first,) = sessions_that_run(on_world, *STAT, count=1)
    shutil.copy(first.file, first.file.with_stem("copy"))
    PastSession(on_world, name="copy")
    assert on_world.ok("learn")["findings"] == []
    assert len(on_world.ok("conversations", "read", first.id)["entries"]) > 2


def test_the_worker_learns_as_sessions_go_on_and_the_user_is_told_once(on_world):
    for _ in range(2):
        session = PastSession(on_world).runs(STAT[0])
        on_world.ok("worker", "now")
        session.runs("git status", STAT[1])
        on_world.ok("worker", "now")
    told = on_world.notice("SessionStart", session_id="next")
    assert "has learned" in told and on_world.notice("SessionStart", session_id="later") == ""
    on_world.ok(*told.split("`")[1].split()[1:])
    assert on_world.names() == []
    sessions_that_run(on_world, *STAT)
    on_world.ok("worker", "now")
    assert on_world.names() == [] and on_failure(on_world) == ""
    assert texts(on_world.ok("learn"), "given") == [STAT_LESSON.format("4 sessions")]


def test_it_retires_when_the_command_works_and_returns_when_that_ends(on_world):
    sessions_that_run(on_world, *STAT)
    on_world.ok("learn")
    PastSession(on_world).runs("gh pr diff 3 --stat | head")
    assert texts(on_world.ok("learn")) == [TWICE]
    PastSession(on_world).runs("gh pr diff 3 --stat")
    on_world.ok("worker", "now")
    assert on_world.names() == [] and on_failure(on_world) == ""
    sessions_that_run(on_world, *STAT)
    assert texts(on_world.ok("learn")) == [TWICE]


def test_what_the_user_has_rewritten_stays_as_it_is(on_world):
    sessions_that_run(on_world, *STAT)
    (lesson,) = on_world.ok("learn")["findings"]
    on_world.rewrite(lesson["name"], "Use `git diff --stat`.")
    sessions_that_run(on_world, *STAT, "gh pr diff --stat")
    on_world.ok("learn")
    assert on_world.ok("show", lesson["name"])["body"] == "Use `git diff --stat`."


def test_a_forgotten_lesson_never_returns(on_world):
    sessions_that_run(on_world, *STAT)
    (lesson,) = on_world.ok("learn")["findings"]
    for how in ((), ("--purge", "--yes")):
        on_world.ok("forget", lesson["id"], *how)
        sessions_that_run(on_world, *STAT)
        assert on_world.ok("learn")["findings"] == [] and on_failure(on_world) == ""


def test_a_lesson_of_several_projects_is_offered_for_user_scope(on_world):
    other, third = on_world.repo("other"), on_world.repo("third")
    for cwd in (on_world.cwd, other):
        sessions_that_run(on_world, *STAT, cwd=cwd)
    assert len(on_world.ok("learn")["findings"]) == 1
    (offered,) = (
        f for f in on_world.ok("learn", "--all", "--yes")["findings"] if f["scope"] == "user"
    )
    assert offered["state"] == "waiting" and on_world.names(cwd=third) == []
    on_world.ok("review", "approve", "--kind", "learned", "--all")
    for cwd in (on_world.cwd, third):
        assert [each["scope"] for each in on_world.ok("list", cwd=cwd)] == ["user"]


def test_what_is_learned_has_its_own_budget_and_displaces_nothing(world):
    notes = {f"n{n}.md": note(f"note-{n}", f"Fact number {n} " * 6) for n in range(20)}
    world.claude_notes(notes)
    world.ok("on", "--yes")
    world.ok("config", "set", "index_characters", "1500")
    before = world.hook(session_id="before")
    steps = [((f"tool{n} --fast", "unknown flag: --fast"), f"tool{n}") for n in range(60)]
    sessions_that_run(world, *(step for pair in steps for step in pair))
    sessions_that_run(world, *steps[41], count=1)
    world.ok("config", "set", "recent_work", "false")
    assert len(world.ok("learn")["findings"]) == 60
    after = world.hook(session_id="after")
    shared, _, learned = after.partition("\n# Learned")
    assert shared == before.removesuffix("</fleet-memory>")
    assert 900 < tokens_in(learned) <= 1_010 and "tool41" in learned.split("\n")[1]


def test_a_dry_run_finds_the_same_and_saves_nothing(world):
    sessions_that_run(world, *STAT)
    assert texts(world.ok("learn", "--dry-run")) == [TWICE] and not world.store.exists()
    world.ok("on", "--yes")
    before = tree(world.store / "memories")
    assert texts(world.ok("learn", "--dry-run")) == [TWICE]
    assert tree(world.store / "memories") == before and b"--stat" not in world.stored_bytes()
    assert world.ok("learn")["conversations"] == 2


def test_limits_exclusions_and_settings_apply(on_world):
    secret = on_world.repo("secret")
    on_world.ok("projects", "exclude", "--yes", cwd=secret)
    sessions_that_run(on_world, *STAT, cwd=secret)
    sessions_that_run(on_world, f"cat {secret}/a.txt", *STAT)
    assert on_world.ok("learn", "--all")["findings"] == []
    assert "excluded" in on_world.refused("learn", cwd=secret)
    for key, value, usual in (("lessons", "false", "true"), ("access", "read", "write")):
        on_world.ok("config", "set", key, value)
        sessions_that_run(on_world, *STAT)
        assert on_world.ok("learn")["findings"] == []
        on_world.ok("config", "set", key, usual)
    assert b"--stat" not in on_world.stored_bytes()


def test_with_approval_always_a_lesson_waits(on_world):
    on_world.ok("config", "set", "approval", "always")
    sessions_that_run(on_world, *STAT)
    assert texts(on_world.ok("learn"), "waiting") == [TWICE] and on_world.names() == []


def test_a_lesson_travels_and_is_not_learned_again_on_another_device(pair):
    for device in pair:
        device.install_claude()
        sessions_that_run(device, *STAT)
        device.ok("sync")
        device.ok("learn")
        device.ok("sync")
    assert [sum(m["learned"] for m in device.ok("list")) for device in pair] == [1, 1]


def test_a_command_in_the_background_has_not_worked_yet(on_world):
    sessions_that_run(on_world, *STAT)
    session = PastSession(on_world)
    session.result(
        session.use("Bash", command=STAT[0][0]), "Command running in background with ID: b"
    )
    session.reply("Waiting.")
    assert texts(on_world.ok("learn")) == [TWICE]


def test_a_retirement_is_told_and_is_the_run_that_undo_takes_back(on_world):
    sessions_that_run(on_world, *STAT)
    on_world.ok("learn")
    PastSession(on_world).runs(STAT[0][0])
    on_world.ok("worker", "now")
    assert "has retired" in on_world.notice("SessionStart")
    on_world.ok("learn", "--undo")
    assert len(on_world.names()) == 1


def test_a_retired_lesson_can_return_after_another_device_has_had_it(pair):
    first, second = pair
    first.install_claude()
    for steps, expected in ((STAT, 1), ([STAT[0][0]], 0), (STAT, 1)):
        sessions_that_run(first, *steps)
        first.ok("learn")
        for device in (first, second, first):
            device.ok("sync")
        assert [sum(m["learned"] for m in each.ok("list")) for each in pair] == [expected] * 2


def test_a_fix_goes_with_the_only_conversation_that_showed_it(on_world):
    sessions_that_run(on_world, STAT[0], "gh pr diff 12")
    for _ in range(3):
        last = PastSession(on_world).runs(STAT[0])
    last.runs(STAT[0], "gh pr diff 12 --zanzibar")
    other = PastSession(on_world).runs(STAT[0], "gh pr diff 12 --zanzibar")
    assert "zanzibar" in texts(on_world.ok("learn"))[0]
    for session in (last, other):
        on_world.ok("conversations", "forget", session.id, "--yes")
    assert b"zanzibar" not in on_world.stored_bytes()
    assert "in 4 sessions" in texts(on_world.ok("learn"), "given")[0]


def test_an_offer_goes_when_one_of_its_projects_is_excluded(on_world):
    other = on_world.repo("other")
    for cwd in (on_world.cwd, other):
        sessions_that_run(on_world, *STAT, cwd=cwd, count=1)
    assert len(on_world.ok("learn", "--all")["findings"]) == 1
    on_world.ok("projects", "exclude", "--yes", cwd=other)
    assert on_world.ok("learn", "--all")["findings"] == []


def before(world, command):
    return world.hook(event="PreToolUse", tool_name="Bash", tool_input={"command": command})


def test_it_comes_once_for_a_call_and_only_for_its_own_command(on_world):
    sessions_that_run(on_world, *STAT)
    on_world.ok("learn")
    assert before(on_world, "gh pr diff 99 --name-only") == ""
    assert TWICE in before(on_world, "gh pr diff 99 --stat")
    told = on_failure(on_world)
    assert "same way before. See" in told and TWICE not in told


def test_a_higher_count_is_no_news(on_world):
    sessions_that_run(on_world, *STAT)
    on_world.ok("learn")
    assert TWICE in on_world.hook()
    sessions_that_run(on_world, *STAT, count=1)
    assert texts(on_world.ok("learn")) == [STAT_LESSON.format("3 sessions")]
    assert "changed" not in on_world.hook(event="UserPromptSubmit", prompt="go ahead")


def test_it_has_no_date(on_world):
    on_world.save("diffs", description=TWICE.replace("failed", "worked"))
    sessions_that_run(on_world, *STAT)
    on_world.ok("learn")
    assert f"learned]: {TWICE}\n" in on_world.hook()
