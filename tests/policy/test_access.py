import tomllib

import pytest

from fleet_memory import FleetMemory, FleetMemoryError
from fleet_memory.platform.launcher import Launcher
from support.transcripts import ClaudeSession
from support.world import PROGRAM, messages, tree

NOTE = {"name": "n", "description": "d", "body": "b"}


def can(server):
    reads = not server.call("memory_search", query="deploys")[0]
    writes = not server.call("memory_feedback", name="deploys", verdict="confirmed")[0]
    assert writes is not server.call("memory_save", **NOTE)[0]
    return "write" if writes else "read" if reads else "none"


@pytest.fixture(autouse=True)
def _stocked(on_world):
    on_world.save("deploys", "Deploys go to staging first.")


@pytest.mark.parametrize("saved", ["none", "read", "write"])
@pytest.mark.parametrize("launched", ["none", "read", "write"])
@pytest.mark.quick_first(1)
def test_a_session_may_do_the_narrowest_of_its_setting_and_its_launch(world, saved, launched):
    order = ["none", "read", "write"]
    world.ok("config", "set", "agents.claude.access", saved)
    env = world.ok("launch", "claude", "--access", launched)["env"]
    server, narrowest = world.mcp(env=env), min(saved, launched, key=order.index)
    assert can(server) == narrowest
    assert bool(world.hook(env=env)) is (narrowest != "none")
    pack = world.hook(event="UserPromptSubmit", prompt="deploys to staging first", env=env)
    assert bool(pack) is (narrowest != "none")
    world.ok("config", "set", "agents.claude.access", "write")
    assert can(server) == launched


def test_a_limit_from_while_the_switch_was_off_holds_once_it_is_on(world):
    world.ok("off", "--yes")
    claude = world.ok("launch", "claude", "--access", "read")
    codex = world.ok("launch", "codex", "--access", "read")
    world.ok("on", "--yes")
    assert can(world.mcp(env=claude["env"])) == "read"
    (args,) = (word for word in codex["args"] if word.startswith("mcp_servers.fleetmem.args="))
    launcher = Launcher(world.store).for_this_system[0]
    assert (
        can(world.mcp(command=[launcher, *tomllib.loads(args)["mcp_servers"]["fleetmem"]["args"]]))
        == "read"
    )


def test_a_session_cannot_start_a_wider_one(world):
    parent = world.ok("launch", "codex", "--access", "read")
    assert world.ok("launch", "claude", "--parent", parent["session"])["access"] == "read"
    env = world.ok("launch", "claude", "--access", "none")["env"]
    assert world.ok("launch", "codex", "--access", "write", env=env)["access"] == "none"


@pytest.mark.parametrize(
    "args", [("muse",), ("cursor",), ("codex", "--", "-c", "hooks.state={}")], ids=str
)
def test_a_launch_whose_limit_cannot_be_enforced_is_refused(world, args):
    assert "cannot be held to none" in world.refused("launch", "--access", "none", *args)


def test_the_library_takes_a_limit(world):
    library = FleetMemory(world.store, world.env)
    assert can(world.mcp(env=library.launch("claude", world.cwd, access="read").env)) == "read"
    assert library.launch("lcpp", world.cwd, access="none").args == []
    with pytest.raises(FleetMemoryError, match="Unknown access"):
        library.launch("claude", world.cwd, access="all")


def test_an_unknown_limit_allows_nothing(world):
    assert can(world.mcp(command=[*PROGRAM, "mcp", "--access", "raed"])) == "none"


def test_status_shows_the_saved_limit_and_what_is_allowed_now(world):
    def shown():
        return {a["agent"]: (a["access"], a["allowed"]) for a in world.ok("status")["agents"]}

    world.ok("config", "set", "access", "read")
    world.ok("config", "set", "agents.codex.access", "write")
    assert shown() == {"claude": ("read", "read"), "codex": ("write", "write")}
    world.ok("off", "--yes")
    assert shown() == {"claude": ("read", "none"), "codex": ("write", "none")}


def test_a_rule_names_an_action_and_a_scope(world):
    world.save("tone", "Be brief.", "--scope", "user")
    world.ok("config", "set", "agents.codex.deny", "save:user,forget")
    codex = world.mcp("codex")
    assert "save:user" in codex.refused("memory_save", scope="user", **NOTE)
    assert "save:user" in codex.refused("memory_patch", name="tone", edits=[{"new": "Shout."}])
    assert "rule `forget`" in codex.refused("memory_forget", name="deploys")
    codex.save("fine")
    world.mcp("claude").save("also fine", scope="user")
    world.ok("config", "set", "agents.codex.deny", "read:user")
    assert "tone" not in codex.ok("memory_index") + world.hook("codex")
    assert "No memory" in codex.refused("memory_read", name=world.ok("show", "tone")["id"])
    assert "such as save:user" in world.refused("config", "set", "deny", "pin:user")


@pytest.mark.parametrize("kind", ["headless", "fork", "subagent"])
def test_a_kind_of_session_can_be_made_read_only(world, kind):
    world.ok("config", "set", "read_only", kind)
    for number, each in enumerate(("headless", "fork", "subagent", "ordinary")):
        session = ClaudeSession(
            world,
            f"s{number}",
            source="fork" if each == "fork" else "startup",
            entrypoint="sdk-cli" if each == "headless" else "cli",
        )
        session.save(each, file=session.subagent_file if each == "subagent" else None)
    assert {"deploys", "headless", "fork", "subagent", "ordinary"} - set(world.names()) == {kind}


def test_a_memory_limited_to_some_agents_reaches_no_other_nor_its_notes(world):
    world.ok("limit", "deploys", "codex")
    assert ("deploys" in world.hook("codex"), world.hook("claude")) == (True, "")
    assert "No memory" in world.mcp("claude").refused("memory_read", name="deploys")
    world.ok("off", "--yes")
    assert "deploys.md" not in tree(world.claude_notes())
    world.ok("limit", "deploys", "--everyone")
    world.ok("export", "claude", "--yes")
    assert "deploys.md" in tree(world.claude_notes())


def test_no_tool_changes_a_pin_or_a_limit(world):
    world.ok("pin", "deploys")
    world.ok("limit", "deploys", "claude")
    server, body = world.mcp(), "---\npinned: false\nagents: []\n---\nNew."
    assert "Unknown key" in server.refused("memory_save", pinned=True, **NOTE)
    server.ok("memory_save", name="deploys", description="d\npinned: false", body=body, revision=3)
    memory = world.ok("show", "deploys")
    assert (memory["pinned"], memory["agents"], messages(world.ok("status"))) == (
        True,
        ["claude"],
        "",
    )


def test_what_an_agent_may_not_read_is_not_written_back_to_it(world):
    world.save("tone", "Be brief.", "--scope", "user")
    world.ok("config", "set", "agents.claude.access", "none")
    assert "do not let claude read" in messages(world.ok("off", "--yes", "--user-memories"))
    assert not list(world.claude.rglob("*.md"))
