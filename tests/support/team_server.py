"""A real `fleet-memory team-server`, and a load balancer for several."""

import contextlib
import gzip
import itertools
import json
import select
import socket
import socketserver
import subprocess
import threading
import uuid

from support.served import Served
from support.world import PROGRAM


class TeamServer(Served):
    def __init__(self, world, database):
        self.world, self.database, self.port = world, str(database), 0
        self.start()

    def start(self):
        command = [
            *PROGRAM,
            "team-server",
            "run",
            "--json",
            "--port",
            str(self.port),
            "--database",
            self.database,
        ]
        self.process = subprocess.Popen(command, env=self.world.env, stdout=subprocess.PIPE)
        with self.process.stdout as lines:
            about = json.loads(
                b"".join(itertools.takewhile(lambda line: line != b"}\n", lines)) + b"}"
            )
        self.url, self.port = about["url"], about["port"]

    def kill(self):
        self.process.kill()
        self.process.wait()

    def admin(self, *args):
        return self.world.ok("team-server", *args, "--database", self.database)

    def account(self, name, **roles):
        key = self.admin("accounts", "add", name)["key"]
        for team, role in roles.items():
            self.admin("teams", "add", team)
            self.admin("teams", "grant", team, name, "--role", role)
        return key

    def key(self, name, *options):
        return self.admin("keys", "add", name, f"d{uuid.uuid4().hex[:6]}", *options)["key"]

    def stored(self):
        """Every row of its database."""
        file = self.world.root / f"{uuid.uuid4().hex}.gz"
        self.admin("backup", file)
        return gzip.decompress(file.read_bytes())


class Balancer(socketserver.ThreadingTCPServer):
    """Hands each connection to the next server. `before_reply` is called once, with the server
    that is about to answer a push, and that answer is lost."""

    daemon_threads = True

    def __init__(self, servers):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.turns, self.is_unplugged, self.before_reply = itertools.cycle(servers), False, None
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        balancer, is_a_push = self.server, False
        target = next(balancer.turns)
        with (
            contextlib.suppress(OSError),
            socket.create_connection(("127.0.0.1", target.port)) as upstream,
        ):
            while not balancer.is_unplugged:
                (source, *_), _, _ = select.select([self.request, upstream], [], [])
                if not (data := source.recv(1 << 20)):
                    return
                is_a_push |= b"/push HTTP" in data
                if source is upstream and is_a_push and (strike := balancer.before_reply):
                    balancer.before_reply = None
                    strike(target)
                    return
                (self.request if source is upstream else upstream).sendall(data)
