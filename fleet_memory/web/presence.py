"""Finding this home's running server, and starting one for the console.

The server holds a lock, so an address that is read here never belongs to another program.
"""

import contextlib
import json
import re
import tempfile
import time
from collections.abc import Mapping
from subprocess import DEVNULL
from typing import NamedTuple
from urllib.parse import urlsplit

from fleet_memory.app.serving import last_served_at
from fleet_memory.core.errors import FleetMemoryError, InvalidInput
from fleet_memory.platform.home import Home
from fleet_memory.platform.locks import locked
from fleet_memory.platform.processes import is_running, python_command, terminate
from fleet_memory.platform.programs import start_unattached
from fleet_memory.platform.worker import announced_server
from fleet_memory.runtime import Runtime

PORT = 8787
LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
IDLE_SECONDS = 15 * 60
_POLL = 0.02
_GRACE = 8.0
_LONGEST_START = 60.0


class RunningServer(NamedTuple):
    pid: int
    url: str
    is_on_demand: bool


def check_site_url(url: str) -> None:
    with contextlib.suppress(ValueError):
        parts = urlsplit(url.rstrip("/"))
        is_local = parts.scheme == "http" and parts.hostname in LOOPBACK_NAMES
        is_safe = parts.scheme == "https" or is_local
        is_a_host = re.fullmatch(r"[\w.:-]+", parts.hostname or "")
        if is_safe and is_a_host and parts.port != 0 and not any((*parts[2:], parts.username)):
            return
    raise InvalidInput("--url is https:// and a host, with no path. Only localhost may use http.")


def served_at(runtime: Runtime) -> str:
    """Return the URL to give to others: the running server's, or else the last `serve`'s.

    One that `ui` started is on loopback, so an address that other machines can reach wins over it.
    """
    server, last = running_server(runtime.home), last_served_at(runtime)
    is_reachable = last and urlsplit(last).hostname not in LOOPBACK_NAMES
    if server and not (server.is_on_demand and is_reachable):
        return server.url
    return last or f"http://127.0.0.1:{PORT}"


def running_server(home: Home) -> RunningServer | None:
    with contextlib.suppress(ValueError, TypeError):  # there is none, or it has yet to write
        server = RunningServer(*json.loads(announced_server(home)))
        return server if is_running(server.pid) else None
    return None


def stop_on_demand_server(home: Home) -> bool:
    """Stop the server that `ui` started; return False if none. The user's own `serve` is left."""
    found = running_server(home)
    if found is None or not found.is_on_demand:
        return False
    terminate(lambda: found.pid if running_server(home) == found else None, _GRACE)
    return True


def ensure_server(home: Home, env: Mapping[str, str], port: int | None) -> RunningServer:
    """Return the running server, starting one if there is none.

    Without a port, it takes the default one, or any free one if that is in use.
    """
    with locked(home.lock("serve-start"), _LONGEST_START):
        if found := running_server(home):
            return found
        if port is None:
            with contextlib.suppress(FleetMemoryError):
                return _start(home, env, PORT)
        return _start(home, env, port or 0)


def _start(home: Home, env: Mapping[str, str], port: int) -> RunningServer:
    options = ["--home", str(home.root), "--port", str(port), "--until-idle", str(IDLE_SECONDS)]
    with tempfile.TemporaryFile(dir=home.root) as errors:
        command = [*python_command(), "serve", *options]
        process = start_unattached(command, env=env, stdin=DEVNULL, stdout=DEVNULL, stderr=errors)
        deadline = time.monotonic() + _LONGEST_START
        while process.poll() is None and time.monotonic() < deadline:
            if found := running_server(home):
                return found
            time.sleep(_POLL)
        process.kill()
        errors.seek(0)
        cause = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
    cause = cause.removeprefix("fleet-memory: ")
    raise FleetMemoryError(cause or "The server did not start. Run `fleet-memory serve`.")
