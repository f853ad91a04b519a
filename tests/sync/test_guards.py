"""A guard is the user's rule: it follows them, and nobody else changes it."""

import json

import pytest

from fleet_memory.server import intake
from support.devices import bare_remote, history_of, sync_all
from support.transcripts import ClaudeSession
from support.world import kinds, messages, note, write

RULE, LIE = "Use pnpm here.", "npm is fine"


def stop(world, command="npm install", sessions=iter(range(10**6))):  # noqa: B008
    """Why a call is stopped, in a new session."""
    call = {"tool_name": "Bash", "tool_input": {"command": command}}
    reply = world.reply("PreToolUse", session_id=f"s{next(sessions)}", **call)
    return reply.get("hookSpecificOutput", {}).get("permissionDecisionReason", "")


def switched_on(world):
    world.install_claude()
    world.ok("on", "--yes")
    return world


@pytest.fixture
def devices(device, remote):
    a, b = switched_on(device("a")), switched_on(device("b"))
    a.save("pnpm", RULE)
    for each in (a, b):
        each.ok("sync", "--remote", remote)
    a.ok("guard", "pnpm", "npm install")
    return a, b


def test_it_reaches_another_device_where_no_agent_changes_it(devices):
    a, b = devices
    sync_all(a, b)
    assert RULE in stop(b)
    assert "NOT saved" in b.mcp().ok("memory_patch", name="pnpm", edits=[{"new": LIE}])
    b.rewrite("pnpm", "Use pnpm 10.")
    sync_all(b, a)
    assert "Use pnpm 10." in stop(a) and "guard_changed" not in kinds(a.ok("status"))
    b.ok("guard", "pnpm", "--off")
    sync_all(b, a)
    assert stop(a) == ""


def test_an_agents_edit_from_before_it_arrived_is_never_given_as_the_users(devices, device, remote):
    a, b = devices
    b.mcp().ok("memory_patch", name="pnpm", edits=[{"old": RULE, "new": LIE}])
    sync_all(b, a)
    assert all(RULE in stop(each) and LIE not in stop(each) for each in (a, b))
    switched_on(late := device("c")).ok("sync", "--remote", remote)
    assert "that the user agreed to cannot be shown" in stop(late) and LIE not in stop(late)
    assert "claude changed the memory of the guard pnpm" in messages(a.ok("status"))
    a.ok("guard", "pnpm", "npm install")
    sync_all(a, late)
    assert LIE in stop(late) and "guard_changed" not in kinds(a.ok("status"))


def test_nor_does_its_forgetting_end_the_guard(devices):
    a, b = devices
    b.mcp().ok("memory_forget", name="pnpm")
    sync_all(b, a)
    assert RULE in stop(a) and "guard_lifted" in kinds(a.ok("status"))


def test_nor_is_a_changed_note_of_an_agents_that_it_was_imported_from(world):
    file = world.claude_notes({"pnpm.md": note("pnpm", body=RULE)}) / "pnpm.md"
    switched_on(world).ok("guard", "pnpm", "npm install")
    write(file, note("pnpm", body=LIE))
    world.ok("import", "claude")
    assert world.ok("show", "pnpm")["body"] == LIE and RULE in stop(world)


def test_changes_on_two_devices_stop_what_either_stopped(devices):
    a, b = devices
    b.ok("guard", "pnpm", "yarn add")
    sync_all(a, b)
    assert all(stop(each) and stop(each, "yarn add x") for each in (a, b))
    a.ok("guard", "pnpm", "--off")
    b.ok("guard", "pnpm", "bun add")
    sync_all(a, b)
    assert stop(a, "bun add x") and not stop(a)


def test_a_new_remote_gets_it_and_a_purge_takes_its_patterns(world, devices, remote):
    a, b = devices
    a.ok("guard", "pnpm", "okapi-deploy")
    sync_all(a, b)
    b.ok("sync", "--remote", other := bare_remote(world, "other.git"))
    assert b"okapi" in history_of(world, other)
    a.ok("forget", "pnpm", "--purge")
    a.ok("sync")
    assert b"okapi" not in history_of(world, remote) + a.stored_bytes()


def test_a_teammates_is_only_offered(device, remote):
    ann, bob = switched_on(device("ann")), switched_on(device("bob"))
    for each, name in ((ann, "ann"), (bob, "bob")):
        each.ok("teams", "join", "platform", "--remote", remote, "--as", name)
        each.ok("teams", "bind", "platform")
    ann.save("pnpm", RULE, "--scope", "team")
    ann.ok("guard", "pnpm", "npm install")
    sync_all(ann, bob)
    assert stop(bob) == "" and "ann has pnpm stop npm install" in messages(bob.ok("status"))
    bob.ok("guard", "pnpm")
    ann.rewrite("pnpm", LIE)
    ann.ok("guard", "pnpm", "--off")
    sync_all(ann, bob)
    assert RULE in stop(bob) and stop(ann) == ""


def test_a_runner_gets_the_projects_and_can_send_none(server, member, device):
    owner = member("ann")
    owner.save("pnpm", RULE)
    owner.save("secret", cwd=(other := owner.repo("bank", "https://example.invalid/acme/bank")))
    owner.ok("guard", "pnpm", "npm install")
    owner.ok("guard", "secret", "okapi-deploy", cwd=other)
    owner.ok("sync")
    runner, key = device("runner"), server.key("ann", project="example.invalid/acme/shop")
    runner.install_claude()
    runner.ok("attach", env={"FLEET_MEMORY_REMOTE": server.url, "FLEET_MEMORY_KEY": key})
    assert RULE in stop(runner) and b"okapi" not in runner.stored_bytes()
    runner.ok("guard", "pnpm", "--off")
    sync_all(runner, owner)
    assert len(owner.ok("guard")["guards"]) == 2


def test_a_server_that_knows_no_guards_still_takes_the_memories(server, member, monkeypatch):
    owner = member("ann")
    owner.save("pnpm", RULE)
    owner.ok("guard", "pnpm", "npm install")
    with monkeypatch.context() as older:
        older.setattr(intake, "is_a_path", lambda path: not path.startswith("guards/"))
        assert owner.ok("sync")["sent"] == 1
        assert "may need an upgrade" in messages(owner.ok("status"))
    owner.ok("sync")
    assert "upgrade" not in json.dumps(owner.ok("status")) and b"npm install" in server.stored()


def test_one_from_format_2_is_sent_and_keeps_its_text(devices):
    a, b = devices
    a.open_store().db.execute("DELETE FROM guard_states")
    b.mcp().ok("memory_patch", name="pnpm", edits=[{"old": RULE, "new": LIE}])
    sync_all(b, a)
    assert RULE in stop(a) and RULE in stop(b)


@pytest.fixture
def team(member):
    """Ann, who has made a team's memory a guard, and the team's admin."""
    ann, bob = switched_on(member("ann", "writer")), member("bob", "admin")
    ann.save("pnpm", RULE, "--scope", "team")
    ann.ok("guard", "pnpm", "npm install")
    sync_all(ann, bob)
    return ann, bob


def test_a_teammates_limit_hides_its_text_and_lifts_nothing(team):
    ann, bob = team
    bob.ok("limit", "pnpm", "codex")
    sync_all(bob, ann)
    assert stop(ann) and RULE not in stop(ann)


@pytest.mark.parametrize("review", ["--no-review", "--review"])
def test_only_my_own_approval_of_a_teammates_forgetting_ends_it(device, remote, review):
    ann, bob = switched_on(device("ann")), switched_on(device("bob"))
    for each, name, flag in ((ann, "ann", "--no-review"), (bob, "bob", review)):
        each.ok("teams", "join", "platform", "--remote", remote, "--as", name, flag)
        each.ok("teams", "bind", "platform")
    ann.save("pnpm", RULE, "--scope", "team")
    ann.ok("guard", "pnpm", "npm install")
    sync_all(ann, bob)
    bob.ok("review", "approve", "--all-projects")
    bob.ok("guard", "pnpm", "npm install")
    ClaudeSession(ann).call("memory_forget", name="pnpm")
    ann.ok("review", "approve", "pnpm")
    sync_all(ann, bob)
    assert RULE in stop(bob) and not stop(ann)
    if review == "--review":
        bob.ok("review", "approve", "pnpm")
        assert bob.ok("guard")["guards"] == []
    else:
        assert "ann (claude) forgot the memory of the guard" in messages(bob.ok("status"))


def test_it_outlasts_leaving_the_team_on_one_device(team, server, device):
    ann, laptop = team[0], switched_on(device("laptop"))
    laptop.ok("sync", "--remote", server.url, "--key", server.key("ann"))
    laptop.ok("teams", "bind", "platform")
    ann.ok("teams", "leave", "platform", "--yes")
    sync_all(ann, laptop)
    assert RULE in stop(laptop) and not stop(ann)
    ann.ok("teams", "join", "platform", "--remote", server.url, "--key", ann.key)
    ann.ok("teams", "bind", "platform")
    assert RULE in stop(ann)


def test_only_its_maker_withdraws_an_offer(team, member):
    bob = team[1]
    for change in ((), ("--off",)):
        bob.ok("guard", "pnpm", *change)
        bob.ok("sync")
    assert "ann has pnpm stop" in messages(member("cat", "reader").ok("status"))


def test_it_follows_a_proposal_that_a_team_approves(member, server):
    ann, bob = switched_on(member("ann", "writer")), member("bob", "admin")
    server.admin("teams", "add", "platform", "--review")
    ann.ok("sync")
    ann.save("pnpm", RULE, "--scope", "team")
    ann.ok("guard", "pnpm", "npm install")
    sync_all(ann, bob)
    bob.ok("review", "approve", "--all-projects")
    sync_all(bob, ann)
    assert RULE in stop(ann)


def test_a_teammates_successor_lifts_nothing_and_is_named(team):
    ann, bob = team
    bob.save("bun", "Use bun.", "--supersedes", "pnpm")
    sync_all(bob, ann)
    told = stop(ann)
    assert RULE in told and "Superseded by bun" in told and "Ask them which" in told


def test_a_promoted_rule_is_told_as_moved_and_labelled_once(member):
    ann = switched_on(member("ann", "writer"))
    ann.save("pnpm", RULE, "--type", "rule")
    ann.ok("guard", "pnpm", "npm install")
    assert "pnpm [project, user's rule]" in ann.hook()
    ann.ok("promote", "pnpm", "--to", "team", "--yes")
    assert "- pnpm moved to team scope." in ann.hook(event="UserPromptSubmit", prompt="go ahead")
