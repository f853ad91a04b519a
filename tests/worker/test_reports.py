"""A failure is shown as one, and the outside world is met as it is."""

import contextlib
import os
import select
import socket
import ssl
import subprocess
import sys
import threading
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from fleet_memory.core import clock
from fleet_memory.core.records import Session
from fleet_memory.llm import model_run
from fleet_memory.llm.chat_endpoint import ChatEndpoint
from fleet_memory.platform import processes, sockets
from fleet_memory.platform.files import remove_tree
from fleet_memory.platform.home import Home
from fleet_memory.worker.socket_server import serving as serving_at
from support.chat_server import ChatServer
from support.devices import bare_remote
from support.served import serving
from support.world import messages, write

KEEP = {"action": "keep", "reason": "Fine"}


def work_now(world):
    result = world.run("worker", "now")
    return result.exit_code, result.output


@pytest.fixture
def model(world, chat_server):
    world.save("refunds", "See [[policy]].")
    write(world.store / "config.toml", f'tidy_up = true\nmodel = "{chat_server.url}"\n')
    return chat_server


def test_a_failed_sync_is_a_failed_job(device):
    world = device("a")
    world.ok("sync", "--remote", remote := bare_remote(world))
    world.save("note")
    remove_tree(remote)
    code, said = work_now(world)
    assert code == 1 and "sync: failed." in said and "cannot be reached" in said
    assert world.ok("status")["recent_work"]["sync"]["failed"]


def test_a_model_that_answers_500_fails_its_job(world, model):
    model.answer = 500
    code, said = work_now(world)
    assert code == 1 and "upkeep: failed." in said and "500" in said


def test_a_document_source_that_fails_fails_its_job(world, monkeypatch):
    folder = write(world.home / "docs/a.md", "Text.").parent
    world.ok("documents", "add", folder, "--every", "1h")
    remove_tree(folder)
    later = clock.now() + 2 * clock.HOUR
    monkeypatch.setattr(clock, "now", lambda: later)
    code, said = work_now(world)
    assert code == 1 and "documents: failed. docs:" in said


@pytest.mark.parametrize("as_a_date", [False, True])
def test_a_long_retry_after_pauses_the_model_for_that_long(world, model, as_a_date):
    model.answer = 429
    model.retry_after = formatdate(clock.now() + 7_200, usegmt=True) if as_a_date else "7200"
    world.run("tidy", "run")
    assert len(model.requests) == 1
    until = world.open_store().model_runs.pause_of(model.url).until
    assert until == pytest.approx(clock.now() + 7_200, abs=120)


def test_a_short_one_is_waited_for(world, model, monkeypatch):
    answers, slept = [429, KEEP], []
    model.answer, model.retry_after = lambda _: answers.pop(0), "7"
    monkeypatch.setattr(model_run.time, "sleep", slept.append)
    assert world.ok("tidy", "run")["kept"] == 1 and 7 in slept


def test_the_chat_names_a_model_for_a_router(on_world, chat_server):
    def chat(url):
        return on_world.run("run", "lcpp", "--server", url, stdin="hello\n")

    chat_server.answer, chat_server.models = "Hi.", [{"id": "small"}, {"id": "large"}]
    assert "small, large. Choose one" in chat(chat_server.url).output
    chat(f"{chat_server.url}#small")
    chat_server.models[1]["status"] = {"value": "loaded"}
    chat(chat_server.url)
    assert [request["model"] for request in chat_server.requests] == ["small", "large"]


def test_a_repository_that_is_not_found_is_not_offline(device):
    class NotFound(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

    world = device("a")
    with HTTPServer(("127.0.0.1", 0), NotFound) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        world.refused("sync", "--remote", f"http://127.0.0.1:{server.server_port}/gone.git")
        server.shutdown()
    status = world.ok("status")["sync"]
    assert status["state"] == "failed" and "not found" in status["error"]


def relay_by_socks(listener, port):
    """One connection, passed on to our own server whatever it asks for."""
    with listener.accept()[0] as client, socket.create_connection(("127.0.0.1", port)) as server:
        for reply in (b"\5\0", b"\5\0\0\1" + bytes(6)):
            client.recv(512)
            client.sendall(reply)
        with contextlib.suppress(OSError):
            while data := (ready := select.select([client, server], [], [])[0][0]).recv(65_536):
                (server if ready is client else client).sendall(data)


def test_a_socks_proxy_is_used(tmp_path, monkeypatch):
    authority, context = (
        pytest.importorskip("trustme").CA(),
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
    )
    authority.issue_cert("model.invalid").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with ChatServer(context) as server, socket.create_server(("127.0.0.1", 0)) as listener:
        relay = (listener, server.server_port)
        threading.Thread(target=relay_by_socks, args=relay, daemon=True).start()
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{listener.getsockname()[1]}")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        server.answer = "Through."
        with ChatEndpoint("https://model.invalid", seconds=30) as endpoint:
            assert endpoint.reply([], []).text == "Through."


def test_an_outside_caller_is_told_of_projects_and_its_reads_count(world):
    for name in ("shop", "secret"):
        folder = world.cwd if name == "shop" else world.repo(name)
        world.git(folder, "remote", "add", "origin", f"https://example.invalid/acme/{name}")
        memory = world.save(name, cwd=folder)
    world.ok("projects", "exclude", "secret", "--yes")
    world.ok("config", "set", "outside_access", "read")
    token = world.ok("tokens", "create", "ci", "--access", "read")["token"]
    with serving(world) as served:
        index = served.call(token, "memory_index")[1]
        served.call(token, "memory_read", name="shop", project="example.invalid/acme/shop")
    assert "`project`" in index and "example.invalid/acme/shop" in index
    assert "Nothing is saved" not in index and memory["name"] not in index
    assert world.open_store().db.column("SELECT reads FROM usage") == [1]


def test_a_session_without_hooks_counts_and_is_one_with_its_launch(on_world):
    world = on_world
    launch = world.ok("launch", "codex")
    server = world.mcp("codex", env=launch["env"])
    server.ok("memory_save", {"sessionId": "c1"}, name="a", description="d", body="b")
    (line,) = (each for each in world.run("status").output.split("\n") if "  Codex " in each)
    assert "used just now" in line
    assert [each["id"] for each in world.ok("sessions", "list")["sessions"]] == ["c1"]
    assert world.ok("sessions", "show", launch["session"])["save"]["memories"] == ["a"]


def test_off_takes_codexs_trust_in_our_hooks_out_and_points_to_the_export(world):
    theirs = '{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}'
    hooks = write(world.codex / "hooks.json", theirs)

    def trusted(key):
        return f"\n[hooks.state.'{hooks}:{key}']\ntrusted_hash = 'sha256:0'\n"

    config = write(world.codex / "config.toml", before := 'model = "m"\n' + trusted("stop:0:0"))
    world.ok("on", "--yes")
    world.save("note")
    write(config, config.read_text() + trusted("stop:1:0") + trusted("session_start:0:0"))
    assert "`fleet-memory export codex`" in messages(world.ok("off", "--yes"))
    assert config.read_text() == before


def test_a_deep_homes_socket_is_reached(tmp_path):
    home = Home(tmp_path / ("deep" * 30))
    home.root.mkdir()
    echoing = serving_at(home.socket, lambda client, lines: client.sendall(lines.readline()), 1)
    with echoing, contextlib.closing(sockets.connect(home.socket, 10)) as client:
        client.sendall(b"hello\n")
        assert client.recv(100) == b"hello\n"
    assert not home.socket.exists()


@pytest.mark.parametrize("has_proc", [True, pytest.param(False, marks=pytest.mark.posix("no ps"))])
def test_a_reused_process_id_is_noticed(world, monkeypatch, has_proc):
    if not has_proc:
        if not os.path.exists("/bin/ps"):
            pytest.skip("no ps")
        monkeypatch.setattr(processes._own, "Path", lambda path: Path("/absent", path[1:]))
    sessions = world.open_store().sessions
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as process:
        start = processes.start_of(process.pid)
        sessions.start(Session("same", "claude", process.pid))
        sessions.start(Session("earlier", "claude", process.pid, process_start=f"{start}1"))
        sessions.end_dead_sessions()
        process.communicate(b"\n")
    assert sessions.get("same", "claude").process_start == start != ""
    assert [sessions.get(id_, "claude").ended is None for id_ in ("same", "earlier")] == [
        True,
        False,
    ]
