"""A remote that accepts a connection and never answers."""

import socketserver
import sys
import threading

import pytest

from fleet_memory.platform.home import Home
from fleet_memory.runtime import Runtime
from fleet_memory.store.principal import OWNER
from fleet_memory.store.remotes import PERSONAL, JoinedRemote
from fleet_memory.store.teams import Team
from fleet_memory.sync import accounts, engine
from fleet_memory.sync.device_key import keep_key
from fleet_memory.worker.jobs import SYNC, run_job
from support.devices import history_of
from support.world import write

SERVER_KEY, HUB_KEY = "fleetmem_team_" + "1" * 48, "a-hubs-key"
KINDS = {
    "team server": ("http://127.0.0.1:{}", SERVER_KEY),
    "hub": ("http://127.0.0.1:{}/git", HUB_KEY),
    "team server with TLS": ("https://127.0.0.1:{}", SERVER_KEY),
    "git over https": ("https://127.0.0.1:{}/memory.git", ""),
    "git's own protocol": ("git://127.0.0.1:{}/memory.git", ""),
    "ssh": ("ssh://127.0.0.1:{}/memory.git", ""),
}


class _Silence(socketserver.BaseRequestHandler):
    def handle(self):
        self.server.calls += 1
        self.request.settimeout(20)  # only so that a failure does not take five minutes
        try:
            while self.request.recv(4096):
                pass
        except TimeoutError:
            self.server.was_outwaited = True


@pytest.fixture
def silent(monkeypatch):
    for module in (engine, accounts):
        monkeypatch.setattr(module, "ANSWER_SECONDS", 0.3)
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Silence) as server:
        server.calls, server.was_outwaited, server.daemon_threads = 0, False, True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def laptop(device, silent):
    made = device("laptop")
    connect = f"import socket; socket.create_connection({silent.server_address}).recv(1)"
    ssh = write(made.root / "ssh", f'#!/bin/sh\nexec {sys.executable} -S -c "{connect}"\n')
    ssh.chmod(0o700)
    made.env |= {"GIT_SSH": str(ssh), "GIT_SSH_VARIANT": "ssh", "NO_PROXY": "127.0.0.1"}
    return made


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.quick_first(2)
def test_joining_gives_up_and_the_worker_goes_on_to_the_other_remotes(laptop, silent, remote, kind):
    url, key = KINDS[kind][0].format(silent.server_address[1]), KINDS[kind][1]
    laptop.ok("teams", "join", "platform", "--remote", remote, "--as", "Dev A")
    laptop.ok("teams", "bind", "platform")
    assert "did not answer" in laptop.refused("sync", "--remote", url, "--key", key)
    assert not silent.was_outwaited

    laptop.save("releases", "On Mondays.", "--scope", "team")
    with laptop.entered(), Runtime(Home(laptop.store), laptop.env, OWNER) as runtime:
        engine.join(runtime.store, PERSONAL, url)  # it went silent after it was joined
        if key:
            keep_key(runtime.home, url, key)
        assert "did not answer" in run_job(runtime, SYNC[0]).outcome
    assert b"Mondays" in history_of(laptop, remote) and not silent.was_outwaited
    assert laptop.ok("status")["sync"]["state"] == "offline"


def test_a_silent_server_is_waited_for_once_and_not_for_each_team(laptop, silent):
    url = f"http://127.0.0.1:{silent.server_address[1]}"
    laptop.save("ports")
    store = laptop.open_store()
    keep_key(store.home, url, SERVER_KEY)
    for id_, name in (("a" * 16, "one"), ("b" * 16, "two")):
        store.teams.put(Team(id_, name))
        store.remotes.put(JoinedRemote(id_, f"{url}/teams/{name}"))
    laptop.refused("sync")
    assert [each["state"] for each in laptop.ok("status")["teams"]] == ["offline", "offline"]
    assert silent.calls == 1
