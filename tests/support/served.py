"""A real `fleet-memory serve`, on a loopback port of its own."""

import contextlib
import itertools
import json
import ssl
import subprocess
import threading

import httpx

from fleet_memory.app.lifecycle import opened
from fleet_memory.app.serving import note_served_at
from fleet_memory.platform.home import Home
from fleet_memory.web.listening import ListenOptions
from support.world import PROGRAM

_NO_TRUST = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # loading the usual roots takes 20 ms a request


class Served:
    def __init__(self, process, url):
        self.process, self.url = process, url

    def stop(self):
        self.process.terminate()
        self.process.wait(30)

    def request(self, method, path, secret=None, headers=(), **how):
        bearer = {"Authorization": f"Bearer {secret}"} if secret else {}
        headers = {"Accept": "application/json, text/event-stream", **bearer, **dict(headers)}
        how = {"verify": _NO_TRUST} | how
        return httpx.request(method, self.url + path, headers=headers, timeout=60, **how)

    def post_call(self, token, tool, headers=(), /, **arguments):
        params = {"name": tool, "arguments": arguments}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        return self.request("POST", "/mcp", token, headers, json=message)

    def call(self, token, tool, /, **arguments):
        """Whether it worked, and its text."""
        result = self.post_call(token, tool, **arguments).raise_for_status().json()["result"]
        return not result.get("isError"), result["content"][0]["text"]


def serving(world, *args):
    return _process(world, args) if args or world.uses_processes else _thread(world)


@contextlib.contextmanager
def _process(world, args):
    command = [*PROGRAM, "serve", "--port", "0", "--json", *map(str, args)]
    with subprocess.Popen(command, cwd=world.cwd, env=world.env, stdout=subprocess.PIPE) as process:
        try:
            about = b"".join(itertools.takewhile(lambda line: line != b"}\n", process.stdout))
            yield Served(process, json.loads(about + b"}")["url"])
        finally:
            process.terminate()


@contextlib.contextmanager
def _thread(world):
    """The same server without the second or two that a process takes to import the MCP SDK."""
    from fleet_memory.web import server

    listening = ListenOptions("127.0.0.1", 0, None, None, None, False)
    listener, url = listening.open()
    site = server.Site(Home.locate(None, world.env), dict(world.env), url)
    with opened(site.home, site.env) as runtime:
        note_served_at(runtime, url)
    running = listening.server_for(server.build_app(site, server.Console(site)))
    thread = threading.Thread(target=running.run, args=([listener],))
    thread.start()

    def stop():
        running.should_exit = True
        thread.join()

    try:
        served = Served(None, url)
        served.stop = stop
        yield served
    finally:
        stop()
