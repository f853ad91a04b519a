"""llama.cpp's launch, and the chat against a scripted server."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from support.world import write


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request | {"path": self.path})
        message = self.server.script.pop(0) if self.server.script else {"content": "done"}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(
            json.dumps({"choices": [{"message": message}] if message else []}).encode()
        )

    def log_message(self, *_):
        pass


@pytest.fixture
def model():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.script, server.requests = [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def calls(name, arguments):
    return {
        "content": None,
        "tool_calls": [{"id": "c1", "function": {"name": name, "arguments": arguments}}],
    }


def chat(world, url, text):
    return world.run("run", "lcpp", "--server", url, stdin=text)


def test_the_index_is_the_system_prompt_within_a_small_budget(on_world):
    assert on_world.ok("launch", "lcpp", "--identity", "x")["args"] == []
    for number in range(100):
        write(on_world.root / f"notes/n{number}.md", f"Fact {number} is in C:\\new folder.")
    on_world.ok("import", "markdown", on_world.root / "notes")
    write(on_world.cwd / "mine.txt", "Be brief.")
    for users in (["-sys", "Be brief."], ["-sysf", "mine.txt"]):
        launch = json.loads(on_world.run("launch", "lcpp", "--json", "--", *users).stdout)
        assert 1_500 < len(launch["system_prompt"]) <= 2_000
        assert "memory_read" not in launch["system_prompt"]
        escaped = launch["system_prompt"].replace("\\", "\\\\")
        *args, file = launch["args"]
        assert (args, Path(file).read_text()) == ([*users, "-sysf"], f"Be brief.\n\n{escaped}")


def test_the_model_can_call_the_tools(on_world, model):
    on_world.save("ports", description="Port 7431")
    save = json.dumps({"name": "tabs", "description": "Likes tabs", "body": "Always."})
    model.script += [calls("memory_save", save), {"content": "Noted.\x1b[2J"}]
    model.script += [calls("memory_read", {"name": "ports"}), {"content": "It is 7431."}]
    assert (
        chat(on_world, model.url + "/v1/", "remember\n\nwhich port?\n").stdout
        == "Noted.\\x1b[2J\nIt is 7431.\n"
    )
    first, *_, last = model.requests
    assert first["path"] == "/v1/chat/completions"
    assert "Port 7431" in first["messages"][0]["content"]
    assert "memory_save" in [tool["function"]["name"] for tool in first["tools"]]
    results = [message["content"] for message in last["messages"] if message["role"] == "tool"]
    assert ("Saved tabs" in results[0], "The body of ports" in results[1]) == (True, True)
    assert on_world.ok("show", "tabs")["author"]["agent"] == "lcpp"


def test_junk_from_the_model_is_answered_and_cannot_loop(on_world, model):
    model.script += [
        calls("memory_save", "{oops"),
        calls("rm", "{}"),
        calls("memory_read", "[]"),
    ] * 9
    result = chat(on_world, model.url, "go\n")
    assert (result.exit_code, len(model.requests)) == (0, 8)
    assert all(cause in result.stderr for cause in ("not valid JSON", "Use one of", "is missing"))


def test_with_the_switch_off_it_is_a_plain_chat(world, model):
    world.save("n")
    assert "the switch is off" in chat(world, model.url, "hi\n").stderr
    assert model.requests == [
        {"messages": [{"role": "user", "content": "hi"}], "path": "/v1/chat/completions"}
    ]


def test_a_server_that_is_wrong_or_down_is_named(on_world, model):
    model.script.append(None)
    assert "did not answer as a chat server" in chat(on_world, model.url, "hi\n").stderr
    assert "http://HOST:PORT" in chat(on_world, "nonsense", "hi\n").stderr
    model.shutdown()
    model.server_close()
    assert "Cannot reach" in chat(on_world, model.url, "hi\n").stderr
