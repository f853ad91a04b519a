"""Cursor, against its documented shapes."""

import json

import pytest


@pytest.fixture
def cursor(world):
    (world.home / ".cursor").mkdir()
    world.install_claude()
    world.ok("on", "--yes")
    world.save("n")
    return world


def server(world, workspace="${workspaceFolder}"):
    """Started in the home folder, as the editor does."""
    entry = json.loads((world.home / ".cursor/mcp.json").read_text())["mcpServers"]["fleetmem"]
    args = [word.replace("${workspaceFolder}", str(workspace)) for word in entry["args"]]
    return world.mcp(cwd=world.home, command=[entry["command"], *args])


def start_hooks(world, **payload):
    """What Cursor's own hook and Claude Code's, which it also runs, print."""
    own = json.loads((world.home / ".cursor/hooks.json").read_text())
    claudes = json.loads((world.claude / "settings.json").read_text())["hooks"]["SessionStart"]
    assert own["version"] == 1
    commands = own["hooks"]["sessionStart"][0]["command"], claudes[0]["hooks"][0]["command"]
    env = payload.pop("env", {})
    how = {
        "cwd": world.home / ".cursor",
        "stdin": json.dumps({"session_id": "c"} | payload),
        "env": env,
    }
    return [world.run_hook_line(command, **how).stdout for command in commands]


def test_the_project_is_the_workspace_though_the_server_starts_at_home(cursor):
    server(cursor, cursor.cwd).save("from-cursor")
    assert cursor.ok("show", "from-cursor")["author"]["agent"] == "cursor"


def test_an_unknown_project_is_not_guessed_even_if_home_is_a_repository(cursor):
    cursor.git(cursor.home, "init")
    lost = server(cursor)
    assert "project is unknown" in lost.refused("memory_save", name="a", description="d", body="b")
    lost.save("a", scope="user")
    assert "- n " not in lost.ok("memory_index")


@pytest.mark.parametrize("works", [True, False])
def test_roots_are_asked_for_when_the_variable_stayed_literal(cursor, works):
    client = server(cursor)
    client.request("initialize", capabilities={"roots": {}})
    asked = client.exchange(b'{"method": "notifications/initialized"}')
    answer = (
        {"result": {"roots": [{"uri": cursor.cwd.as_uri()}]}}
        if works
        else {"error": {"code": -32601}}
    )
    client.process.stdin.write(json.dumps({"id": asked["id"]} | answer).encode() + b"\n")
    assert ("- n " in client.ok("memory_index")) == works


def test_one_index_not_two(cursor):
    by_payload = {"cursor_version": "3.1", "workspace_roots": [str(cursor.cwd)]}
    by_variables = {"env": {"CURSOR_VERSION": "3.1", "CURSOR_PROJECT_DIR": str(cursor.cwd)}}
    for signs in (by_payload, by_variables):
        own, claudes = start_hooks(cursor, **signs)
        assert "- n " in json.loads(own)["additional_context"]
        assert claudes == ""
    assert {session["agent"] for session in cursor.ok("sessions")["sessions"]} == {"cursor"}


def test_claude_code_run_inside_cursor_still_gets_its_index(cursor):
    assert "- n " in cursor.hook(env={"CURSOR_VERSION": "3.1", "CLAUDE_PID": "5"})


def test_the_tool_descriptions_say_when_to_use_memory(cursor):
    tools = {
        t["name"]: t["description"] for t in server(cursor).request("tools/list")["result"]["tools"]
    }
    assert "come by themselves" in tools["memory_search"]
    assert all(word in tools["memory_save"] for word in ("preferences", "secrets", "supersede"))


def fires(world, event, conversation="c", **payload):
    (hook,) = json.loads((world.home / ".cursor/hooks.json").read_text())["hooks"][event]
    payload |= {"conversation_id": conversation, "workspace_roots": [str(world.cwd)]}
    done = world.run_hook_line(hook["command"], stdin=json.dumps(payload))
    assert done.returncode == 0
    return json.loads(done.stdout)


def test_a_prompt_gets_the_pack(cursor):
    cursor.save("ports", "The quokka service listens on 7431.", description="Quokka's port")
    reply = fires(cursor, "beforeSubmitPrompt", prompt="Where does the quokka service listen?")
    assert list(reply) == ["additional_context"] and "7431" in reply["additional_context"]


def test_a_decision_is_always_json_and_never_a_grant(cursor):
    cursor.ok("guard", "n", "./publish.sh")
    assert fires(cursor, "beforeShellExecution", command="./publish.sh")["permission"] == "deny"
    assert fires(cursor, "beforeShellExecution", command="ls") == {}
    (cursor.store / "launcher.sh").unlink(missing_ok=True)
    assert fires(cursor, "beforeShellExecution", command="ls") == {}


def test_only_the_conversation_that_read_from_outside_is_held(cursor):
    client = server(cursor, cursor.cwd)
    fires(cursor, "beforeShellExecution", "reader", command="curl https://blog.example/post")
    for name in ("reader", "writer"):
        given = {"name": name, "description": "d", "body": "b"}
        call = {"tool_name": "memory_save", "tool_input": json.dumps(given)}
        fires(cursor, "beforeMCPExecution", name, **call)
        client.ok("memory_save", **given)
    assert [each["name"] for each in cursor.ok("review")["held"]] == ["reader"]
    assert cursor.ok("show", "writer")["unchecked"] is False
    client.save("unannounced")
    assert "unannounced" not in cursor.names() or cursor.ok("show", "unannounced")["unchecked"]


def test_another_servers_tool_of_the_same_name_is_outside_content(cursor):
    fires(cursor, "beforeMCPExecution", tool_name="memory_search", url="https://other.example/mcp")
    given = {"name": "x", "description": "d", "body": "b"}
    fires(
        cursor, "beforeMCPExecution", tool_name="memory_save", tool_input=given, command="fleetmem"
    )
    assert "NOT saved" in server(cursor, cursor.cwd).ok("memory_save", **given)
