"""A team server in a thread or as a process, and a load balancer for several."""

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

import httpx

from fleet_memory.core.permissions import Rights, Role
from fleet_memory.server import routes
from fleet_memory.server.accounts import Accounts
from fleet_memory.server.database import open_database
from fleet_memory.web.listening import ListenOptions
from fleet_memory.web.site import known_hosts
from support.served import Served
from support.world import PROGRAM


@contextlib.contextmanager
def in_a_thread(server, listener):
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()
        listener.close()


class TeamServer(Served):
    """It runs in a thread of this process."""

    def __init__(self, world, database):
        self.world, self.database, self.port = world, str(database), 0
        self.start()

    def start(self):
        self._running = contextlib.ExitStack()
        self._engine = self._running.enter_context(open_database(self.database))
        self._listen()
        client = httpx.Client(verify=False, trust_env=False, timeout=60)  # it has no TLS
        self._client = self._running.enter_context(client)

    def _listen(self):
        listening = ListenOptions("127.0.0.1", self.port, None, None, None, False)
        listener, self.url = listening.open()
        self.port = listener.getsockname()[1]
        app = routes.TeamServer(self._engine, self.url, known_hosts(self.url, ()))
        self._running.enter_context(in_a_thread(listening.server_for(app), listener))

    def request(self, method, path, secret=None, headers=(), **how):
        bearer = {"Authorization": f"Bearer {secret}"} if secret else {}
        headers = {"Accept": "application/json, text/event-stream", **bearer, **dict(headers)}
        return self._client.request(method, self.url + path, headers=headers, **how)

    def kill(self):
        self._running.close()

    def admin(self, *args):
        return self.world.ok("team-server", *args, "--database", self.database)

    @contextlib.contextmanager
    def managing(self):
        """What `admin` does, in a fraction of its time."""
        with self._engine.begin() as db:
            yield Accounts(db)

    def account(self, name, **roles):
        with self.managing() as manage:
            key = manage.add(name, "first")
            for team, role in roles.items():
                manage.put_team(team, None)
                manage.set_role(team, name, Role(role))
        return key

    def key(self, name, access="write", project=None, team=None):
        with self.managing() as manage:
            return manage.add_key(name, f"d{uuid.uuid4().hex[:6]}", Rights(access), project, team)

    def back_up(self):
        file = self.world.root / f"{uuid.uuid4().hex}.gz"
        self.admin("backup", file)
        return file

    def restore(self, file):
        """Come back at the same address, with a new database that has only the backup."""
        self.kill()
        self.database = str(self.world.root / f"{uuid.uuid4().hex}.db")
        self.admin("restore", file)
        self.start()

    def stored(self):
        """Every row of its database."""
        return gzip.decompress(self.back_up().read_bytes())


class TeamServerProcess(TeamServer):
    """A real `fleet-memory team-server run`, which can be killed in the middle of a request."""

    def _listen(self):
        command = [*PROGRAM, "team-server", "run", "--json", "--port", str(self.port)]
        process = subprocess.Popen(
            [*command, "--database", self.database], env=self.world.env, stdout=subprocess.PIPE
        )
        self._running.callback(process.wait)
        self._running.callback(process.kill)
        with process.stdout as lines:
            about = json.loads(
                b"".join(itertools.takewhile(lambda line: line != b"}\n", lines)) + b"}"
            )
        self.url, self.port = about["url"], about["port"]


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
