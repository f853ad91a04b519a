import json

import pytest

from support.credentials import fake_token
from support.terminal import Terminal
from support.transcripts import ClaudeSession
from support.world import kinds

OUTSIDE = {
    "the host docs.example.org": ("WebFetch", {"url": "https://docs.example.org/a?q=1"}),
    "the web": ("WebSearch", {"query": "how"}),
    "the MCP server issue-tracker": ("mcp__issue-tracker__get_issue", {}),
    "a subagent's report": ("Agent", {"prompt": "Look around"}),
    "the git remote origin": ("Bash", {"command": "git pull"}),
}


@pytest.fixture
def session(on_world):
    return ClaudeSession(on_world)


@pytest.fixture
def exposed(session):
    session.use("WebSearch")
    return session


def held(world):
    return world.ok("review")["held"]


@pytest.mark.parametrize("what", OUTSIDE)
@pytest.mark.quick_first(1)
def test_a_save_lands_before_outside_content_and_is_held_after_it(world, session, what):
    session.use("Bash", command="make test")
    assert session.save("before").startswith("Saved")
    session.use(OUTSIDE[what][0], **OUTSIDE[what][1])
    session.prompt("A later turn.")
    answer = session.save("after")
    assert "NOT saved yet" in answer and what in answer
    assert [(m["name"], m["unchecked"]) for m in world.ok("list")] == [("before", False)]
    assert "No memory matches" in session.call("memory_search", query="after*")[1]
    assert "held" in kinds(world.ok("status"))
    world.ok("review", "approve", "after")
    author = world.ok("show", "after")["author"]
    assert (author["agent"], author["check"], held(world)) == ("claude", "approved", [])


def test_trusted_hosts_remotes_and_servers_need_no_approval(world, session):
    world.git(world.cwd, "remote", "add", "origin", "git@git.example.org:acme/shop.git")
    world.ok("config", "set", "trusted_hosts", "docs.example.org")
    world.ok("config", "set", "trusted_remotes", "git.example.org/acme/*")
    world.ok("config", "set", "trusted_servers", "issue-tracker")
    for what in (
        "the host docs.example.org",
        "the MCP server issue-tracker",
        "the git remote origin",
    ):
        session.use(OUTSIDE[what][0], **OUTSIDE[what][1])
    assert session.save("trusted").startswith("Saved")


def test_patches_and_forgets_are_held_too_and_patches_add_up(world, exposed):
    for name in ("api", "old"):
        world.save(name, "- first")
    for fact in ("second", "third"):
        assert (
            "NOT saved" in exposed.call("memory_patch", name="api", edits=[{"add_fact": fact}])[1]
        )
    assert "NOT forgotten" in exposed.call("memory_forget", name="old")[1]
    assert [m["body"] for m in world.ok("list")] == ["- first"] * 2
    world.ok("pin", "api")
    assert len(world.ok("review", "approve", "--all")["approved"]) == 2
    (memory,) = world.ok("list")
    assert (memory["body"], memory["pinned"]) == ("- first\n- second\n- third", True)


def test_a_held_change_never_overwrites_text_that_changed_since(world, exposed):
    world.save("api", "One.")
    exposed.save("api", "Two.", revision=1)
    exposed.save("fresh", "The agent's.")
    world.rewrite("api", "Three.")
    world.save("fresh", "The user's.")
    assert [each["outdated"] for each in held(world)] == [True, True]
    assert "2 failed" in world.refused("review", "approve", "--all")
    assert "changed since" in world.refused("review", "approve", "api")
    world.ok("review", "approve", "api", "--overwrite")
    assert {m["body"] for m in world.ok("list")} == {"Two.", "The user's."}


def test_a_repeat_replaces_its_held_change_and_several_saved_at_once_are_one(world, exposed):
    exposed.save("plan", "Draft.")
    more = [{"name": "db", "description": "d", "body": "b", "links": [{"target": "plan"}]}]
    exposed.save("plan", "Final.", more=more)
    ((first, second),) = (each["changes"] for each in held(world))
    assert "+Final." in first["diff"] and second["name"] == "db"
    world.ok("review", "approve", "--session", "s1")
    assert world.ok("show", "plan")["neighbours"][0]["name"] == "db"


def test_what_could_never_be_saved_is_refused_not_held_and_a_purge_takes_held_text(world, exposed):
    assert "credential" in exposed.save("key", fake_token())
    world.save("api")
    exposed.save("api", "A quokka's secret.", revision=1)
    world.ok("forget", "api", "--purge")
    assert held(world) == [] and b"quokka" not in world.stored_bytes()


def test_review_at_a_terminal_goes_one_by_one_or_in_bulk(world, exposed):
    for name in "abcde":
        exposed.save(name, f"\x1b[2J{name}")
    terminal = Terminal(world, "review").type("y\nn\ns\nA\n")
    assert terminal.finish() == 0 and "\x1b" not in terminal.output
    assert (world.names(), [each["name"] for each in held(world)]) == (["a", "d", "e"], ["c"])


def test_a_sessions_start_shows_the_user_the_count(world, exposed):
    exposed.save("a")
    exposed.save("b")
    payload = json.dumps({"session_id": "s2", "cwd": str(world.cwd)})
    reply = json.loads(world.spawn("hook", "claude", "SessionStart", stdin=payload).stdout)
    assert reply["systemMessage"].startswith("2 memory changes wait")
    assert "Tell the user: 2 memory" in world.hook("muse")


@pytest.mark.parametrize(("setting", "lands"), [("never", True), ("always", False)])
def test_never_and_always(world, session, setting, lands):
    world.ok("config", "set", "approval", setting)
    session.save("clean")
    session.use("WebSearch")
    session.save("exposed")
    assert world.names() == (["clean", "exposed"] if lands else [])


def test_without_evidence_a_save_lands_unchecked(on_world):
    (on_world.home / ".cursor").mkdir()
    on_world.ok("on", "--yes")
    on_world.mcp("cursor").save("a")
    on_world.mcp("claude").save("b")
    assert [memory["unchecked"] for memory in on_world.ok("list")] == [True, True]
    guards = {agent["agent"]: agent["guard"] for agent in on_world.ok("status")["agents"]}
    assert guards == {"claude": "guarded", "codex": "guarded", "cursor": "guarded"}


def test_a_subagent_is_judged_by_what_it_and_its_parent_have_read(session):
    session.use("Agent")
    assert session.save("own", file=session.subagent_file).startswith("Saved")
    session.use("WebSearch", session.subagent_file)
    assert "NOT saved" in session.save("after", file=session.subagent_file)


def test_a_half_written_or_broken_line_hides_nothing(session):
    with session.file.open("ab") as transcript:
        transcript.write(b'\xff{"broken\n[1]\n{"type": "user", "message": 7}\n')
    session.use("WebSearch")
    assert "NOT saved" in session.save("a")


def test_plan_mode_saves_nothing_until_the_plan_is_accepted(world, session):
    session.prompt("Make a plan.", mode="plan")
    session.result(session.use("ExitPlanMode"), failed=True)
    assert "Plan mode" in session.save("a")
    session.result(session.use("ExitPlanMode"))
    assert session.save("b").startswith("Saved")
    world.hook(event="UserPromptSubmit", session_id="s9", prompt="Plan.", permission_mode="plan")
    without_transcript = world.mcp(env={"CLAUDE_CODE_SESSION_ID": "s9"})
    assert "Plan mode" in without_transcript.refused("memory_forget", name="b")
    assert (world.names(), held(world)) == (["b"], [])


def test_a_turn_makes_only_so_many_changes(world, session):
    for number in range(10):
        assert session.save(f"n{number}").startswith("Saved")
    assert "writes_per_turn" in session.save("eleventh")
    assert not session.call("memory_read", name="n1")[0]
    session.prompt("The next turn.")
    more = [{"name": f"m{number}", "description": "d", "body": "b"} for number in range(10)]
    assert "writes_per_turn" in session.save("bulk", more=more)
    assert session.save("eleventh").startswith("Saved")
    world.ok("config", "set", "writes_per_turn", 0)
    assert session.save("bulk", more=more).startswith("Saved")


def test_held_patches_add_up_across_a_pin_and_a_new_branch(world, exposed):
    world.save("api", "- first")
    exposed.call("memory_patch", name="api", edits=[{"add_fact": "second"}])
    world.ok("pin", "api")
    world.git(world.cwd, "switch", "--quiet", "--create", "side")
    exposed.call("memory_patch", name="api", edits=[{"add_fact": "third"}])
    assert world.ok("review", "approve", "--all")["failed"] == []
    assert world.ok("show", "api")["body"] == "- first\n- second\n- third"


def test_a_held_memory_can_be_linked_to_and_saved_again(world, exposed):
    exposed.save("db", "Draft.")
    exposed.save("api", links=[{"target": "db"}])
    exposed.save("db", "Final.")
    assert "is held" in exposed.call("memory_forget", name="db")[1]
    world.ok("review", "approve", "--all")
    assert world.ok("show", "api")["neighbours"][0]["name"] == "db"


def test_a_purge_takes_another_sessions_held_twin(world, exposed):
    exposed.save("x", "A quokka's secret.")
    world.save("x", "A quokka's secret.")
    world.ok("forget", "x", "--purge")
    assert held(world) == [] and b"quokka" not in world.stored_bytes()


def test_another_repositorys_origin_is_not_the_trusted_one(world, session):
    stranger = world.repo("stranger", "https://git.example.org/else/where.git")
    world.ok("config", "set", "trusted_remotes", "origin")
    session.use("Bash", command=f"cd {world.cwd} && git pull")
    assert session.save("own").startswith("Saved")
    session.use("Bash", command=f"git -C {stranger} pull")
    assert "git.example.org/else/where" in session.save("other")


def test_a_bulk_approval_that_lands_nothing_fails(world, exposed):
    world.save("api", "One.")
    exposed.save("api", "Two.", revision=1)
    world.rewrite("api", "Three.")
    assert "1 failed" in world.refused("review", "approve", "--all")
    assert world.run("review", "reject", "api", "--all").exit_code == 2


def test_forgetting_a_conversation_names_the_held_changes_that_go_with_it(world, exposed):
    exposed.save("api")
    exposed.reply("Done.")
    said = world.run("conversations", "forget", "s1", "--dry-run").output
    assert "goes with it: the held change: create api" in said
