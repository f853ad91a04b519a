"""A throwaway machine, with a script in the place of its agent."""

import json
import signal
import sqlite3
import subprocess

import pytest

from support.devices import bodies
from support.histories import STAT, STAT_LESSON, sessions_that_run
from support.world import PROGRAM, eventually

SAVE = {"name": "learnt", "description": "d", "body": "In CI."}
CALL = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "tools/call",
    "params": {"name": "memory_save", "arguments": SAVE},
}
SERVER = [*PROGRAM, "mcp", "--agent", "claude"]
SAVES = f"subprocess.run({SERVER}, input={json.dumps(CALL).encode()})"


@pytest.fixture
def owner(member):
    made = member("dev1", "writer")
    bank = made.repo("bank", "https://example.invalid/acme/bank.git")
    made.ok("teams", "bind", "platform", cwd=bank)
    (
        made.save("ports"),
        made.save("style", None, "--scope", "user"),
        made.save("ours", None, "--scope", "team"),
    )
    (
        made.save("vault", "A quokka.", cwd=bank),
        made.save("audits", "A quokka too.", "--scope", "team", cwd=bank),
    )
    made.ok("sync")
    return made


@pytest.fixture
def runner(server, device, capfd):
    def make(script, **narrowing):
        made = device("runner")

        def job(*args, **how):
            """The exit code, and all that we and the agent printed."""
            done = made.run("attach", *args, **{"env": made.given} | how)
            return done.exit_code, done.output + capfd.readouterr().out

        made.job = job
        made.put_on_path("claude", f"import os, sqlite3, subprocess, sys, time\n{script}")
        made.given = {
            "FLEET_MEMORY_REMOTE": server.url,
            "FLEET_MEMORY_KEY": server.key("dev1", **narrowing),
        }
        return made

    return make


@pytest.mark.parametrize("is_narrow", [False, True])
@pytest.mark.quick_first(1)
def test_it_fetches_only_its_project_and_delivers_before_it_exits(owner, runner, is_narrow):
    machine = runner(
        f"{SAVES}; print(os.environ); sys.exit(3)",
        project="example.invalid/acme/shop" if is_narrow else None,
    )
    code, said = machine.job("claude")
    assert code == 3 and "'HOME'" in said and "fleetmem_team" not in said
    assert set(machine.names()) == {"ports", "ours", "learnt", *["style"] * (not is_narrow)}
    assert b"quokka" not in machine.stored_bytes()
    owner.ok("sync")
    assert bodies(owner)["learnt"] == "In CI."


@pytest.mark.parametrize("verdict", ["approve", "reject"])
@pytest.mark.quick_first(1)
def test_what_it_proposes_reaches_each_device_of_the_owner_until_decided(
    server, owner, runner, device, verdict
):
    machine, second = runner(SAVES, access="propose"), device("second")
    code, said = machine.job("claude")
    assert code == 0 and "NOT saved yet" in said
    second.ok("sync", "--remote", server.url, "--key", server.key("dev1"))
    owner.ok("sync")
    for each in (owner, second):
        assert "learnt" not in each.names() and len(each.ok("review")["held"]) == 1
    owner.ok("review", verdict, "learnt", "--yes")
    for each in (owner, second):
        each.ok("sync")
        assert ("learnt" in each.names(), each.ok("review")["held"]) == (verdict == "approve", [])


def test_a_reading_key_saves_nothing(owner, runner):
    machine = runner(SAVES, access="read")
    code, said = machine.job("claude")
    assert code == 0 and "may only read" in said


@pytest.mark.slow
def test_a_cancelled_job_still_delivers(owner, runner):
    machine = runner(f"{SAVES}; open('ready', 'w'); time.sleep(60)")
    with subprocess.Popen(
        [*PROGRAM, "attach", "claude"], cwd=machine.cwd, env=machine.env | machine.given
    ) as job:
        eventually((machine.cwd / "ready").exists)
        job.terminate()
    assert job.returncode == 128 + signal.SIGTERM
    owner.ok("sync")
    assert "learnt" in owner.names()


def test_it_fails_loudly(server, owner, runner):
    database = f"sqlite3.connect({server.database!r}, isolation_level=None)"
    revoke = f"{database}.execute('UPDATE keys SET is_revoked = 1')"
    machine = runner(f"open('ran', 'w'); {revoke}; {SAVES}")
    assert "FLEET_MEMORY_REMOTE" in machine.refused("attach", "claude")
    assert "of its own" in owner.refused("attach", env=machine.given)
    code, said = machine.job("claude")
    assert code == 1 and "NOT delivered" in said
    (machine.cwd / "ran").unlink()
    assert machine.job("claude")[0] == 1
    assert not (machine.cwd / "ran").exists()


def test_it_works_with_an_encrypted_git_remote(device, remote):
    owner, machine = device("owner"), device("runner")
    owner.save("ports")
    owner.ok("sync", "--remote", remote, "--encrypt")
    machine.install_claude()
    given = {
        "FLEET_MEMORY_REMOTE": str(remote),
        "FLEET_MEMORY_CODE": owner.ok("sync", "--join-code")["code"],
    }
    machine.ok("attach", env=given)
    assert "ports" in machine.hook()
    machine.ok("config", "set", "approval", "always")
    machine.mcp().save("learnt")
    machine.ok("attach", env=given)
    owner.ok("sync")
    assert [each["name"] for each in owner.ok("review")["held"]] == ["learnt"]


def test_a_held_edit_waits_for_its_team_memory_and_goes_with_a_purge(server, owner, member, runner):
    mate, machine = member("dev2", "admin"), runner("", access="propose")
    for name in ("kept", "purged"):
        mate.save(name, f"The {name} one.", "--scope", "team")
    mate.ok("sync")
    machine.ok("attach", env=machine.given)
    for name in ("kept", "purged"):
        machine.mcp().ok("memory_patch", name=name, edits=[{"new": f"A {name} zebrafish."}])
    machine.ok("attach", env=machine.given)
    assert b"purged zebrafish" in server.stored()
    mate.ok("forget", "purged", "--purge", "--yes")
    mate.ok("sync")
    assert b"purged zebrafish" not in server.stored()
    owner.ok("sync")
    assert [each["name"] for each in owner.ok("review")["held"]] == ["kept"]


def test_a_projects_key_gets_no_unrelated_team_and_proposes_a_user_memory(
    server, owner, member, runner
):
    server.admin("teams", "add", "hr"), server.admin("teams", "grant", "hr", "dev1")
    other = owner.repo("payroll", "https://example.invalid/acme/payroll.git")
    owner.ok("sync")
    owner.ok("teams", "bind", "hr", cwd=other)
    owner.save("salaries", "A zebrafish.", "--team-wide", cwd=other)
    owner.ok("sync")
    assert "git remote" in server.world.refused(
        "team-server", "keys", "add", "dev1", "x", "--project=", "--database", server.database
    )
    machine = runner("", project="example.invalid/acme/shop")
    machine.ok("attach", env=machine.given)
    assert b"zebrafish" not in machine.stored_bytes()
    machine.save("tabs", None, "--scope", "user")
    machine.save("step", None, "--scope", "thread", "--thread", "job")
    machine.ok("attach", env=machine.given)
    owner.ok("sync")
    assert [each["name"] for each in owner.ok("review")["held"]] == ["tabs"]


@pytest.mark.slow
def test_one_home_serves_several_repositories_and_each_sees_its_own(server, owner, runner):
    server.admin("teams", "add", "hr"), server.admin("teams", "grant", "hr", "dev1")
    payroll = owner.repo("payroll", "https://example.invalid/acme/payroll.git")
    owner.ok("sync")
    owner.ok("teams", "bind", "hr", cwd=payroll)
    owner.save("salaries", None, "--scope", "team", cwd=payroll)
    owner.save("leave", None, "--team-wide", cwd=payroll)
    owner.ok("sync")
    machine = runner(SAVES)
    folders = [machine.repo(n, f"https://example.invalid/acme/{n}.git") for n in ("payroll", "new")]
    for folder in (machine.cwd, *folders, machine.cwd):
        code, said = machine.job("claude", cwd=folder)
        assert code == 0 and "none of your own" not in said
    assert set(machine.names()) == {"ports", "ours", "style", "learnt"}
    assert set(machine.names(cwd=folders[0])) == {"salaries", "leave", "style", "learnt"}
    assert set(machine.names(cwd=folders[1])) == {"style", "learnt"}
    assert b"quokka" not in machine.stored_bytes()
    owner.ok("sync")
    new = owner.repo("new", "https://example.invalid/acme/new.git")
    assert all("learnt" in owner.names(cwd=each) for each in (owner.cwd, payroll, new))


def test_the_server_is_not_behind_a_runner_that_takes_on_a_repository(server):
    key, asked = server.account("dev1"), {"project": "example.invalid/acme/shop"}
    cursor = server.request("POST", "/v1/own/changes", key, json=asked).json()["cursor"]
    asked |= {"since": cursor, "more_projects": ["example.invalid/acme/bank"]}
    found = server.request("POST", "/v1/own/changes", key, json=asked).json()
    assert (found["is_whole"], found["is_behind"]) == (True, False)


@pytest.mark.slow
def test_a_projects_key_is_refused_in_another_repository_and_still_serves_its_own(owner, runner):
    machine = runner(SAVES, project="example.invalid/acme/shop")
    assert machine.job()[0] == 0
    bank = machine.repo("bank", "https://example.invalid/acme/bank.git")
    code, said = machine.job("claude", cwd=bank)
    assert code == 1 and "acme/shop alone" in said and "jsonrpc" not in said
    assert machine.job("claude")[0] == 0 and b"quokka" not in machine.stored_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("needs_review", [False, True])
def test_what_a_runner_learns_is_offered_to_the_team(server, owner, member, runner, needs_review):
    admin, machine = member("a", "admin"), runner("")
    if needs_review:
        server.admin("teams", "add", "platform", "--review")
    assert machine.job()[0] == 0
    sessions_that_run(machine, *STAT)
    code, said = machine.job("claude")
    assert code == 0 and "stayed here" not in said
    owner.ok("sync"), admin.ok("sync")
    assert admin.names() == ["ours"]
    assert len(owner.ok("review", "approve", "--all", "--kind", "share")["approved"]) == 1
    owner.ok("sync"), admin.ok("sync")
    assert len(admin.ok("review", "approve", "--all")["approved"]) == needs_review
    admin.ok("sync"), owner.ok("sync")
    assert machine.job()[0] == 0
    for each in (owner, admin, machine):
        assert STAT_LESSON.format("2 sessions") in bodies(each).values()
        assert each.ok("review")["items"] == []


def test_an_account_that_syncs_elsewhere_is_told_where_the_saves_go(server, runner):
    server.account("dev1")
    machine = runner("")
    assert f"sync --remote {server.url}" in machine.job()[1]


def test_a_teams_key_gives_a_runner_that_team_alone(owner, member, runner):
    admin, machine = member("a", "admin"), runner("", team="platform")
    assert machine.job()[0] == 0
    assert machine.names() == ["ours"] and b"body of ports" not in machine.stored_bytes()
    session = machine.mcp()
    assert "denies" in session.refused("memory_save", **SAVE)
    session.ok("memory_save", **SAVE, scope="team")
    machine.ok("config", "set", "approval", "always")
    machine.mcp().call("memory_save", **SAVE | {"name": "asked"}, scope="team")
    assert machine.job()[0] == 0
    admin.ok("sync")
    assert "learnt" in admin.names()
    assert [each["name"] for each in admin.ok("review")["held"]] == ["asked"]


@pytest.mark.slow
@pytest.mark.parametrize("way", ["promoted", "moved", "listed anew"])
def test_a_memory_that_leaves_its_reach_is_dropped_and_may_come_back(owner, runner, way):
    machine = runner("", project=None if way == "moved" else "example.invalid/acme/shop")
    assert machine.job()[0] == 0 and "ports" in machine.names()
    other = owner.repo("other", "https://example.invalid/acme/other.git")
    if way == "moved":
        owner.ok("projects", "move", "shop", str(other), "--yes")
    else:
        owner.ok("promote", "ports", "--to", "user")
    owner.ok("sync")
    if way == "listed anew":
        with sqlite3.connect(machine.store / "state.db") as db:
            db.execute("UPDATE channels SET record = json_set(record, '$.seen_tip', '')")
    assert machine.job()[0] == 0
    assert "ports" not in machine.names() and b"body of ports" not in machine.stored_bytes()
    assert owner.ok("sync")["received"] == 0 and owner.ok("review")["held"] == []
    if way == "moved":
        owner.ok("projects", "move", "other", str(owner.cwd), "--yes")
    else:
        owner.ok("promote", "ports", "--to", "project")
    owner.ok("sync")
    assert machine.job()[0] == 0 and bodies(machine)["ports"] == bodies(owner)["ports"]


@pytest.mark.slow
@pytest.mark.parametrize("is_purged", [False, True])
def test_its_edit_to_a_memory_that_has_left_goes_to_review(server, owner, runner, is_purged):
    machine = runner("", project="example.invalid/acme/shop")
    assert machine.job()[0] == 0
    machine.rewrite("ports", "A zebrafish.")
    owner.ok("promote", "ports", "--to", "user")
    if is_purged:
        owner.ok("forget", "ports", "--purge", "--yes")
    owner.ok("sync")
    assert machine.job()[0] == 0 and machine.names() == ["ours"]
    owner.ok("sync")
    if is_purged:
        assert b"zebrafish" not in server.stored() + owner.stored_bytes() + machine.stored_bytes()
    else:
        owner.ok("review", "approve", "ports", "--yes")
        assert bodies(owner)["ports"] == "A zebrafish."
        assert owner.ok("show", "ports")["scope"] == "user"


@pytest.mark.slow
def test_a_runner_does_not_take_the_one_team_it_was_given_for_the_default(server, owner, runner):
    server.admin("teams", "add", "squad"), server.admin("teams", "grant", "squad", "dev1")
    machine = runner("")
    machine.job("claude")
    assert "No team is the default" in machine.refused("save", "A plan.", "--scope", "team")


@pytest.mark.slow
def test_a_runner_obeys_an_order_to_erase(server, owner, runner):
    machine = runner("")
    machine.job("claude")
    assert machine.names()
    with server.managing() as manage:
        manage.revoke_key("dev1", manage.keys("dev1")[-1]["device"], erases=True)
    machine.job("claude")
    assert machine.names() == []
