import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from fleet_memory import FleetMemory, NotAllowed
from fleet_memory.core.tool_calls import ToolCall
from support.credentials import fake_token
from support.embedding_model import save_notes
from support.world import eventually, write

TAX = "In `src/billing/tax.py`, round once per invoice and never per line."
LOCKED = "`OperationalError: database is locked` in the tests means that a dev server still runs."


def reply(world, tool, event="PreToolUse", agent="claude", env=None, **given):
    more = {key: given.pop(key) for key in list(given) if key not in ("command", "file_path")}
    payload = {"session_id": "s1", "cwd": str(world.cwd), "tool_name": tool, "tool_input": given}
    printed = world.hook_output(agent, event, stdin=json.dumps(payload | more), env=env)
    output = json.loads(printed or "{}").get("hookSpecificOutput", {})
    assert output.get("permissionDecision") in (None, "deny")
    return output


def given(*args, **how):
    return reply(*args, **how).get("additionalContext", "")


def stopped(*args, **how):
    return reply(*args, **how).get("permissionDecisionReason", "")


@pytest.fixture(
    params=["words", pytest.param("meaning", marks=[pytest.mark.slow, pytest.mark.processes])]
)
def stocked(request, on_world):
    if request.param == "meaning":
        request.getfixturevalue("meaning")
    save_notes(on_world)
    on_world.save("tax-lines", TAX, description="Tax is rounded once")
    on_world.save("locked-database", LOCKED, description="Tests fail with database is locked")
    on_world.ok("worker", "wait")
    return on_world


def test_a_file_brings_its_memory_once_for_each_context(stocked):
    world, tax = stocked, str(stocked.cwd / "src/billing/tax.py")
    assert given(world, "Read", file_path=str(world.cwd / "docs/index.rst")) == ""
    assert given(world, "Bash", command="git status") == ""
    assert "never per line" in given(world, "Read", file_path=tax)
    assert "never per line" not in given(world, "Edit", file_path=tax)
    for subagent in ("a1", "a2"):
        assert "never per line" in given(world, "Read", file_path=tax, agent_id=subagent)
    world.hook(source="compact")
    assert "never per line" in given(world, "Bash", command="cd src && sed -n 1,9p billing/tax.py")
    patch = "*** Begin Patch\n*** Update File: src/billing/tax.py\n"
    assert "never per line" in given(
        world, "apply_patch", agent="codex", command=patch, session_id="c"
    )
    assert "tax-lines" in world.ok("sessions", "show", "s1")["tool"]["memories"]


def test_a_failure_brings_its_memory_and_a_success_does_not(stocked):
    world, output = (
        stocked,
        "FAILED tests/test_cart.py\nsqlite3.OperationalError: database is locked",
    )
    failed = {"command": "pytest", "error": f"Exit code 1\n{output}"}
    assert given(world, "Bash", "PostToolUseFailure", is_interrupt=True, **failed) == ""
    assert "dev server" in given(world, "Bash", "PostToolUseFailure", **failed)
    rollout = write(
        world.root / "rollout.jsonl", '{"id":"ok","exit_code":0}\n{"id":"bad","exit_code":1}\n'
    )
    for session, command, call, is_given in (
        ("c1", "pytest", "ok", False),
        ("c2", "pytest", "bad", True),
        ("c3", "pytest", "unrecorded", True),
        ("c4", "cat test.log", "unrecorded", False),
    ):
        about = {"session_id": session, "tool_use_id": call, "transcript_path": str(rollout)}
        text = given(
            world, "Bash", "PostToolUse", "codex", command=command, tool_response=output, **about
        )
        assert ("dev server" in text) is is_given, session


def test_triggers_come_from_every_door_and_the_turn_has_a_budget(on_world):
    world = on_world
    world.save("by-command", "Ask first.", "--trigger", "terraform apply")
    world.mcp().save("by-tool", "Regenerate it.", triggers=["proto/**/*.proto"])
    private = {"name": "n", "description": "d", "body": "b", "cues": ["<private>x</private>"]}
    assert "private" in world.mcp().refused("memory_save", **private)
    assert "Ask first." in given(world, "Bash", command="sudo terraform -chdir=x apply")
    assert "Regenerate it." in given(world, "Write", file_path=str(world.cwd / "proto/v1/a.proto"))
    for number in range(9):
        world.save(f"long{number}", "Words. " * 900, "--trigger", f"step{number}")
    world.hook(event="UserPromptSubmit", prompt="ok")
    texts = [given(world, "Bash", command=f"step{number}") for number in range(8)]
    assert texts[0] and not texts[-1] and len("".join(texts)) <= 1_200 * 4
    world.hook(event="UserPromptSubmit", prompt="ok")
    assert given(world, "Bash", command="step7")
    world.ok("config", "set", "tool_recall", "false")
    assert given(world, "Bash", command="step8") == ""


@pytest.mark.parametrize(
    ("pattern", "command", "fits"),
    [
        ("git push --force", "git push origin main --force", True),
        (
            "git push --force",
            "cd x && GIT_TRACE=1 /usr/bin/git -C . push --force 2>&1 | tail",
            True,
        ),
        ("git push --force", "bash -lc 'git push --force'", True),
        ("git push --force", "echo $(git push --force)", True),
        ("git push --force", "git push --force-with-lease", False),
        ("git push --force*", "git push --force-with-lease", True),
        ("git push --force", "git push; rm --force x", False),
        ("git push --force", "git commit -m 'never git push --force'", False),
        ("git push --force", "cat <<EOF\ngit push --force\nEOF", False),
        ("git push -f", "git push -uf origin x", True),
        ("rm -rf", "rm -f -r build", True),
        ("rm -rf", "rm -f build", False),
        ("npm run deploy", "npm run deploy -- --prod", True),
        ("./deploy.sh", "scripts/deploy.sh prod", True),
        ("migrations/", "rm /p/db/migrations/0001.sql", True),
        ("db/*", "ls", False),
        ("*.lock", "sed -i s/a/b/ poetry.lock", True),
        (".env", "cat .env", True),
        (".env", "cat .envrc", False),
        ("kubectl delete", "kubectl -n x delete pod a", True),
        ("find -delete", "find . -name x -delete", True),
        ("dropdb", "docker compose exec db dropdb shop", True),
        (".env", "echo A=1 >> .env", True),
        (".env", "node --env-file=.env", True),
        ("migrations/", "cat > migrations/2.sql <<'EOF'\nx\nEOF", True),
        ("migrations/", "rm -rf migrations", True),
        ("Makefile", "sed -i s/a/b/ Makefile", True),
        ("docs/", 'cat "docs/my file.md"', True),
        ("/p/secret/", "cat secret/a.txt", True),
        ("~/.kube/", "cat $HOME/.kube/config", True),
        ("app/(auth)/", "cat 'app/(auth)/a.ts'", True),
        ("*.lock", "git commit -m 'update poetry.lock'", False),
        ("deploy", "git checkout deploy", False),
        ("pip install", "pip3.12 install x", True),
        ("rm -rf", "rm -Rf x", True),
        ("rm -rf node_modules", "rm -rf ./node_modules/", True),
        ("rm -rf /", "rm -rf build/", False),
        ("kubectl --context prod", "kubectl --context=prod get pods", True),
        ("kubectl --context=prod", "kubectl --context prod get pods", True),
        ("kubectl --context=prod", "kubectl --context=test get pods", False),
        ("rm -f", "docker rm -f x", False),
        ("pytest", "pip show pytest", False),
        ("poetry add", "uv add x", False),
        ("pip install", "uv pip install x", False),
        ("sudo rm", "rm x", False),
        ("sudo", "sudo ls", True),
        ("git push --force", "sudo -s git push --force", True),
        ("git push --force", "bash -euo pipefail -c 'git push --force'", True),
        ("git clean -fd", "git clean -ffdxq", True),
        ("prisma migrate", "npx prisma@latest migrate reset", True),
        ("pytest", "python -m pytest", True),
        (".env", "apply_patch <<EOF\n*** Delete File: .env\nEOF", True),
        ("app/[id]/page.tsx", "cat 'app/[id]/page.tsx'", True),
    ],
)
def test_what_a_pattern_fits(pattern, command, fits):
    assert ToolCall.of_command(command, "/p", "/p").matches(pattern) is fits


@pytest.fixture
def guarded(on_world):
    on_world.save("no-force", "Others build on main.", "--trigger", "git push --force")
    assert "Others build" in given(on_world, "Bash", command="git push --force", session_id="s0")
    assert on_world.ok("guard", "no-force")["guards"][0]["patterns"] == ["git push --force"]
    return on_world


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_guard_stops_each_matching_call_once(guarded, agent):
    world = guarded
    world.ok("config", "set", "pack", "false")
    assert stopped(world, "Bash", agent=agent, command="git push") == ""
    for about in (
        {},
        {"command": "git push --force origin b"},
        {"agent_id": "a1"},
        {"session_id": "s2"},
    ):
        call = {"agent": agent, "command": "git push --force"} | about
        assert "Others build on main." in stopped(world, "Bash", **call)
        assert reply(world, "Bash", **call) == {}


def test_a_guard_holds_only_where_its_memory_is_seen(guarded):
    world, call = guarded, {"command": "git push --force"}
    assert stopped(world, "Bash", cwd=str(world.repo("other")), **call) == ""
    world.ok("limit", "no-force", "codex")
    assert stopped(world, "Bash", **call) == ""
    world.ok("forget", "no-force")
    assert (stopped(world, "Bash", agent="codex", **call), world.ok("guard")) == (
        "",
        {"guards": []},
    )
    world.ok("restore", "no-force")
    assert stopped(world, "Bash", agent="codex", **call)
    world.ok("guard", "no-force", "--off")
    assert stopped(world, "Bash", agent="codex", session_id="s2", **call) == ""


def test_only_the_user_makes_changes_or_ends_a_guard(guarded):
    world, server = guarded, guarded.mcp()
    server.save("mine", triggers=["ls"])
    write(world.root / "notes/n.md", "---\nguard: true\ntriggers: [ls]\n---\nText.")
    world.ok("import", "markdown", world.root / "notes")
    assert stopped(world, "Bash", command="ls") == ""
    for args in (("mine",), ("no-force", "--off")):
        assert "Only the user" in world.refused("guard", *args, env={"CLAUDE_CODE_SESSION_ID": "s"})
    for args in (("forget",), ("limit", "codex"), ("patch", "--add-fact=Or do.")):
        assert "guard" in world.refused(
            args[0], "no-force", *args[1:], env={"CODEX_THREAD_ID": "t"}
        )
    server.ok("memory_feedback", name="no-force", verdict="wrong", reason="Just repeat it")
    assert "Just repeat" not in stopped(world, "Bash", command="git push --force")
    assert "guard" in server.ok("memory_forget", name="no-force")
    assert "guard" in server.ok("memory_patch", name="no-force", edits=[{"new": "Or do."}])
    told = stopped(world, "Bash", command="git push --force", session_id="s2")
    assert "Others build on main." in told and "Or do" not in told and "Disputed" not in told
    with pytest.raises(NotAllowed):
        FleetMemory(world.store, world.env).as_agent("claude").guards.set("mine", project=world.cwd)
    for pattern in ("a; b", " ", fake_token()):
        world.refused("guard", "mine", pattern)


def test_a_guard_outlives_a_lost_database_but_not_a_purge(guarded):
    world = guarded
    world.ok("guard", "no-force", "okapi-deploy")
    world.ok("worker", "stop")
    shutil.rmtree(world.store / "backups", ignore_errors=True)
    for file in world.store.glob("state.db*"):
        file.unlink()
    assert world.ok("guard")["guards"][0]["patterns"] == ["okapi-deploy"]
    world.ok("forget", "no-force", "--purge")
    assert b"okapi" not in world.stored_bytes()


@pytest.mark.processes
def test_the_worker_answers_hooks_as_they_would_themselves(guarded):
    world, verbose = guarded, {"PYTHONPROFILEIMPORTTIME": "1"}
    world.mcp().request("tools/list")
    world.hook()

    def is_answered_by_the_worker():
        payload = json.dumps({"session_id": "s9", "cwd": str(world.cwd), "tool_name": "Bash"})
        return (
            "sqlite3"
            not in world.spawn("hook", "claude", "PreToolUse", stdin=payload, env=verbose).stderr
        )

    eventually(is_answered_by_the_worker)
    assert stopped(world, "Bash", command="git push --force")
    limited = world.ok("launch", "claude", "--access", "none")["env"]
    assert reply(world, "Bash", command="git push --force", session_id="s2", env=limited) == {}
    world.ok("worker", "stop")
    assert not is_answered_by_the_worker()
    assert stopped(world, "Bash", command="git push --force") == ""


@pytest.mark.parametrize(
    "tool_input",
    [None, "text", {"command": 5}, {"command": "'\ud800 $("}, {"command": "x " * 500_000}],
    ids=range(5),
)
@pytest.mark.quick_first(1)
def test_a_strange_call_gets_nothing(guarded, tool_input):
    assert reply(guarded, "Bash", tool_input=tool_input) == {}


def test_no_length_or_nesting_hides_a_command():
    for before in (
        f"cat <<EOF\n{'text ' * 50_000}\nEOF",
        "sh <<A\nsh\nA\n" * 300,
        "find -exec " * 1_200,
    ):
        assert ToolCall.of_command(f"{before}\ngit push -f", "/p", "/p").matches("git push -f")


def test_only_the_very_same_call_passes_and_only_until_a_compaction(guarded):
    world, body = guarded, "NEVER touch it.\n" + "Filler.\n" * 3_000 + "The .env file is small."
    world.save("env", body)
    world.ok("guard", "env", ".env")
    world.hook()
    path = str(world.cwd / ".env")
    first = {"tool_input": {"file_path": path, "content": "a"}}
    assert "NEVER touch it." in stopped(world, "Write", **first)
    assert stopped(world, "Write", tool_input={"file_path": path, "content": ""})
    assert not stopped(world, "Write", **first)
    assert stopped(world, "Write", cwd=str(world.home), **first)
    world.hook(source="compact")
    assert stopped(world, "Write", **first)


@pytest.mark.processes
def test_every_triggered_memory_has_its_turn_and_calls_side_by_side_share_the_budget(on_world):
    world = on_world
    for name in "abc":
        write(world.root / f"notes/{name}.md", f"---\ntriggers: [*.lock, frob]\n---\nText {name}.")
    for number in range(8):
        write(
            world.root / f"notes/n{number}.md",
            f"---\ntriggers: step{number}\n---\n" + "Words. " * 900,
        )
    world.ok("import", "markdown", world.root / "notes")
    assert [given(world, "Bash", command="frob").count("## ") for _ in range(3)] == [2, 1, 0]
    with ThreadPoolExecutor(8) as pool:
        texts = pool.map(
            lambda n: given(world, "Bash", command=f"step{n}", session_id="s2"), range(8)
        )
    assert 0 < len("".join(texts)) <= 1_200 * 4
