"""A real `fleet-memory serve`, on a loopback port of its own."""

import contextlib
import itertools
import json
import subprocess

import httpx

from support.world import PROGRAM


class Served:
    def __init__(self, process, url):
        self.process, self.url = process, url

    def stop(self):
        self.process.terminate()
        self.process.wait(30)

    def request(self, method, path, secret=None, headers=(), **how):
        bearer = {"Authorization": f"Bearer {secret}"} if secret else {}
        headers = {"Accept": "application/json, text/event-stream", **bearer, **dict(headers)}
        return httpx.request(method, self.url + path, headers=headers, timeout=60, **how)

    def post_call(self, token, tool, headers=(), /, **arguments):
        params = {"name": tool, "arguments": arguments}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        return self.request("POST", "/mcp", token, headers, json=message)

    def call(self, token, tool, /, **arguments):
        """Whether it worked, and its text."""
        result = self.post_call(token, tool, **arguments).raise_for_status().json()["result"]
        return not result.get("isError"), result["content"][0]["text"]


@contextlib.contextmanager
def serving(world, *args):
    command = [*PROGRAM, "serve", "--port", "0", "--json", *map(str, args)]
    with subprocess.Popen(command, cwd=world.cwd, env=world.env, stdout=subprocess.PIPE) as process:
        try:
            about = b"".join(itertools.takewhile(lambda line: line != b"}\n", process.stdout))
            yield Served(process, json.loads(about + b"}")["url"])
        finally:
            process.terminate()
