"""Sessions in one working tree are told of each other."""

import json
import os
import subprocess
import sys
import time

import pytest

from fleet_memory.capture.liveness import is_at_work, is_live
from fleet_memory.core import clock
from fleet_memory.core.hook_events import HOOK_PARENT
from support.transcripts import ClaudeSession
from support.world import write

WAITING = [sys._base_executable, "-Sc", "import sys; sys.stdin.read()"]
pytestmark = pytest.mark.usefixtures("on_world")

TASK = "Move the thumbnails from ImageMagick to libvips, crop included."
OPEN_HERE, SAME_FILE, GONE = "Another agent's session", "keep its changes", "no longer open"
RUNNING = {"CLAUDE_PID": str(os.getpid())}


def edits(world, session, name, text="half", **payload):
    given = {"file_path": str(world.cwd / name)}
    session.hook("PreToolUse", tool_name="Edit", tool_input=given, **payload)
    write(world.cwd / name, text)


def at_work(world, task=TASK, env=RUNNING, **how):
    session = ClaudeSession(world, env=env, first_prompt="", **how)
    session.types(task)
    edits(world, session, "thumbs.py")
    return session


def codex(world, event="SessionStart", session_id="c1", **payload):
    return world.hook("codex", event, session_id=session_id, **payload)


def asks(world, **how):
    return codex(world, "UserPromptSubmit", prompt="Tidy the readme", **how)


def patches(world, name, **how):
    patch = f"*** Begin Patch\n*** Update File: {name}\n+x\n*** End Patch"
    return codex(world, "PreToolUse", tool_name="apply_patch", tool_input={"command": patch}, **how)


def runs(world, command):
    return codex(world, "PreToolUse", tool_name="Bash", tool_input={"command": command})


def git(world, *args, **env):
    command = ["git", "-c", "user.name=Dev", "-c", "user.email=dev@example.invalid", *args]
    subprocess.run(command, cwd=world.cwd, env=world.env | env, check=True, capture_output=True)


def commit(world, **env):
    git(world, "add", "-A")
    git(world, "commit", "-m", "Work", **env)


def later(monkeypatch, seconds):
    monkeypatch.setattr(clock, "now", lambda: time.time() + seconds)


def told(text):
    return text.partition(OPEN_HERE)[2]


def test_a_start_tells_who_on_what_and_which_files_and_nothing_repeats_it(world):
    first = at_work(world)
    edits(world, first, "lib/crop.py", agent_id="a1")
    write(world.cwd / "by-hand.txt", "x")
    text = told(codex(world))
    assert f'- claude (id s1), at work now. It was asked "{TASK}".' in text
    assert "not committed: lib/crop.py, thumbs.py\n" in text and "not yours" in text
    edits(world, first, "thumbs.py", "more")
    assert asks(world) == runs(world, "ls") == ""
    assert b"thumbs.py" not in world.stored_bytes()


def test_new_files_wait_for_a_prompt_and_its_end_is_told_once(world):
    first = at_work(world)
    codex(world)
    for name in ("a.py", "b.py"):
        edits(world, first, name)
        assert runs(world, "ls") == ""
    assert "b.py, a.py, thumbs.py" in asks(world) and asks(world) == ""
    assert OPEN_HERE in codex(world, source="compact")
    first.end()
    assert [GONE in asks(world) for _ in "12"] == [True, False]
    assert patches(world, "thumbs.py") == ""


def test_the_earlier_session_is_told_in_mid_turn_once_the_other_has_a_task(world):
    codex(world)
    second = ClaudeSession(world, env=RUNNING, first_prompt="")
    assert runs(world, "ls") == ""
    second.types(TASK)
    assert codex(world, "PreToolUse", agent_id="a1", tool_name="Bash") == ""
    assert [TASK in runs(world, "ls") for _ in "12"] == [True, False]


def test_changing_its_file_brings_one_line_and_reading_none(world):
    first = at_work(world)
    first.hook("PreToolUse", tool_name="Bash", tool_input={"command": "cat in.txt > out.txt"})
    for name in ("in.txt", "out.txt"):
        write(world.cwd / name, "x")
    codex(world)
    assert runs(world, "cat thumbs.py") == patches(world, "in.txt") == ""
    line = patches(world, "thumbs.py")
    assert SAME_FILE in line and "thumbs.py" in line and line.count("\n") == 2
    assert patches(world, "thumbs.py") == ""
    assert SAME_FILE in patches(world, "thumbs.py", agent_id="a1")
    assert "out.txt" in runs(world, "git checkout -- out.txt")


@pytest.mark.parametrize("how", ["committed", "reverted", "committed, then changed by hand"])
@pytest.mark.quick_first(1)
def test_a_settled_file_brings_no_line(world, how):
    at_work(world)
    codex(world)
    if how == "reverted":
        (world.cwd / "thumbs.py").unlink()
    elif how == "committed":
        commit(world)
    else:
        commit(world, GIT_AUTHOR_DATE=f"@{int(time.time()) + 2}")
        write(world.cwd / "thumbs.py", "by hand")
    for text in ("mine", "mine again"):
        assert patches(world, "thumbs.py") == ""
        write(world.cwd / "thumbs.py", text)


@pytest.mark.slow
def test_a_terminal_left_open_matters_only_with_uncommitted_work(world, monkeypatch):
    first = at_work(world)
    first.stops()
    later(monkeypatch, clock.DAY)
    assert "last active" in told(codex(world))
    codex(world, "SessionEnd")
    commit(world)
    assert OPEN_HERE not in codex(world, session_id="c2") + asks(world, session_id="c2")
    first.types("And now the watermarks.")
    assert "watermarks" in asks(world, session_id="c2")


def test_what_is_live_and_what_is_at_work(world, monkeypatch):
    def state(id_, agent):
        session = store.sessions.get(id_, agent)
        return is_live(store, session), is_at_work(store, session)

    store = world.open_store()
    with subprocess.Popen(WAITING, stdin=subprocess.PIPE) as process:
        first = at_work(world, env={"CLAUDE_PID": str(process.pid)})
        assert state("s1", "claude") == (True, True)
        first.stops()
        assert state("s1", "claude") == (True, False)
        first.types("More.")
        process.kill()
    assert state("s1", "claude") == (False, False) and OPEN_HERE not in codex(world)
    asks(world)
    for minutes, expected in ((5, (True, True)), (15, (True, False)), (35, (False, False))):
        later(monkeypatch, minutes * 60)
        assert state("c1", "codex") == expected
    assert OPEN_HERE not in world.hook(session_id="s2")
    runs(world, "ls")
    assert state("c1", "codex") == (True, True)


@pytest.mark.slow
def test_another_worktree_is_elsewhere_and_a_subfolder_is_not(world):
    inner = write(world.cwd / "lib/a.py", "x")
    commit(world)
    git(world, "worktree", "add", str(world.root / "other"))
    at_work(world)
    assert OPEN_HERE not in codex(world, cwd=str(world.root / "other"))
    assert "thumbs.py" in told(codex(world, session_id="c2", cwd=str(inner.parent)))
    assert SAME_FILE in patches(world, "../thumbs.py", session_id="c2", cwd=str(inner.parent))


@pytest.mark.slow
def test_its_own_past_is_not_another(world):
    at_work(world)
    assert OPEN_HERE not in world.hook(session_id="s2", source="clear", env=RUNNING)
    assert OPEN_HERE not in codex(world)  # s1 has given way to s2
    asks(world)
    patches(world, "a.py")
    write(world.cwd / "a.py", "x")
    codex(world, "Stop")
    after = codex(world, session_id="c2", source="clear") + asks(world, session_id="c2")
    assert OPEN_HERE not in after and patches(world, "a.py", session_id="c2") == ""


def test_an_agent_that_names_no_process_is_gone_with_its_hooks_parent(world):
    with subprocess.Popen(WAITING, stdin=subprocess.PIPE) as process:
        env = {HOOK_PARENT: str(process.pid)}
        codex(world, env=env)
        asks(world, env=env)
        assert OPEN_HERE in world.hook()
    assert OPEN_HERE not in world.hook(session_id="s2")


@pytest.mark.slow
def test_a_new_session_in_the_same_terminal_is_known_by_its_hooks_parent(world):
    def starts(session_id, parent):
        return codex(world, session_id=session_id, env={HOOK_PARENT: parent})

    starts("c1", "100")
    asks(world)
    codex(world, "Stop")
    assert OPEN_HERE not in starts("c2", "100") and OPEN_HERE in starts("c3", "200")
    asks(world)
    assert OPEN_HERE in asks(world, session_id="c2")


@pytest.mark.slow
def test_a_session_at_a_usage_limit_is_not_said_to_be_at_work(world):
    limit = [{"type": "text", "text": "You've hit your session limit · resets 3pm"}]
    at_work(world).record("assistant", limit, isApiErrorMessage=True)
    assert "(id s1), stopped by a usage limit." in told(codex(world))


@pytest.mark.slow
def test_work_that_was_handed_over_is_its_own(world):
    at_work(world).stops()
    codex(world)
    text = codex(world, "UserPromptSubmit", prompt="carry on where Claude stopped")
    assert TASK in text and OPEN_HERE not in text and GONE not in text
    assert patches(world, "thumbs.py") == ""


@pytest.mark.slow
def test_an_agent_whose_start_text_is_the_servers_is_told_at_its_prompt(world):
    world.install("gemini")
    world.ok("on", "--yes")
    at_work(world)
    assert OPEN_HERE not in world.hook("gemini", session_id="g1")
    assert TASK in told(world.hook("gemini", "BeforeAgent", session_id="g1", prompt="Hello"))


@pytest.mark.parametrize(
    ("command", "is_told"),
    [
        (("config", "set", "agents.codex.deny", "history"), True),
        (("config", "set", "log_conversations", "false"), True),
        (("conversations", "forget", "s1", "--yes"), True),
        (("config", "set", "recent_work", "false"), False),
        (("config", "set", "agents.codex.access", "none"), False),
        (("config", "set", "agents.claude.access", "none"), False),
        (("projects", "exclude"), False),
    ],
)
@pytest.mark.quick_first(1)
def test_the_rules_of_conversations_hold(world, command, is_told):
    at_work(world).reply("Under way.")
    world.ok("conversations")
    world.ok(*command)
    text = codex(world) + asks(world)
    assert (OPEN_HERE in text) == is_told and "thumb" not in told(text)
    assert (SAME_FILE in patches(world, "thumbs.py")) == is_told


@pytest.mark.slow
def test_private_secret_and_purged_words_stay_out(world):
    secret = "gh" + "p_" + "x7Kq2mVb9Lr4Tz8Nc3Wd6Hs1Jy5Fg0Ae2Ub4"
    first = at_work(world, f"Deploy with {secret} for <private>Zorblatt7731</private> today.")
    edits(world, first, "Zorblatt7731.md")
    fact = "The vault sits behind door 4471 in Brno, past the second gate"
    first.stops()
    first.types(fact)
    world.save("vault", fact)
    world.ok("forget", "vault", "--purge", "--yes")
    text = told(codex(world))
    assert "Deploy with" in text and "thumbs.py" in text
    assert not [each for each in (secret, "Zorblatt", "4471") if each in text]


@pytest.mark.slow
def test_a_session_that_is_alone_loads_none_of_this(world):
    def loads_it():
        given = {"session_id": "c1", "cwd": str(world.cwd), "prompt": "Hello", "tool_name": "Bash"}
        payload = json.dumps(given | {"tool_input": {"command": "echo x > a.txt"}})
        env, events = {"PYTHONPROFILEIMPORTTIME": "1"}, ("UserPromptSubmit", "PreToolUse")
        done = [world.spawn("hook", "codex", each, env=env, stdin=payload) for each in events]
        return ["hooks.company" in each.stderr for each in done]

    at_work(world, session_id="ended").end()
    codex(world)
    assert loads_it() == [False, False]
    at_work(world)
    assert loads_it() == [True, True]


@pytest.mark.slow
def test_a_session_without_access_is_not_told_of(world):
    at_work(world, env=RUNNING | {"FLEET_MEMORY_ACCESS": "none"})
    assert OPEN_HERE not in codex(world)
