"""Finding this home's running server, and starting one for the console.

The server holds a lock, so an address that is read here never belongs to another program.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from fleet_memory.core.errors import FleetMemoryError, InvalidInput
from fleet_memory.platform.home import Home
from fleet_memory.platform.locks import locked
from fleet_memory.platform.processes import is_running, python_command
from fleet_memory.platform.worker import is_held, try_lock
from fleet_memory.store import meta
from fleet_memory.store.store import Store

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


def checked_site_url(url: str) -> None:
    with contextlib.suppress(ValueError):
        parts = urlsplit(url.rstrip("/"))
        is_safe = parts.scheme == "https" or (
            parts.scheme == "http" and parts.hostname in LOOPBACK_NAMES
        )
        is_a_host = re.fullmatch(r"[\w.:-]+", parts.hostname or "")
        if is_safe and is_a_host and parts.port != 0 and not any((*parts[2:], parts.username)):
            return
    raise InvalidInput("--url is https:// and a host, with no path. Only localhost may use http.")


def served_at(store: Store) -> str:
    """Return the URL of the `serve` that is running, or else of the last one."""
    server = running_server(store.home)
    if server and not server.is_on_demand:
        return server.url
    return store.db.get(meta.SERVED_AT) or f"http://127.0.0.1:{PORT}"


def announce(home: Home, server: RunningServer) -> None:
    """Register the server for as long as this process lives. Of several, the first one wins."""
    for _ in range(10):  # whoever only looks holds the lock for an instant
        if (descriptor := try_lock(home.lock("serve"), fcntl.LOCK_EX)) is not None:
            os.ftruncate(descriptor, 0)
            os.write(descriptor, json.dumps(server).encode())
            return
        time.sleep(_POLL)


def running_server(home: Home) -> RunningServer | None:
    if is_held(home.lock("serve"), fcntl.LOCK_SH):
        with contextlib.suppress(ValueError, TypeError):  # it has yet to write
            server = RunningServer(*json.loads(home.lock("serve").read_bytes()))
            return server if is_running(server.pid) else None
    return None


def stop_on_demand_server(home: Home) -> bool:
    """Stop the server that `ui` started; return False if none. The user's own `serve` is left."""
    found, deadline = running_server(home), time.monotonic() + _GRACE
    if found is None or not found.is_on_demand:
        return False
    with contextlib.suppress(ProcessLookupError):
        os.kill(found.pid, signal.SIGTERM)
        while running_server(home) == found:
            if time.monotonic() > deadline:
                os.kill(found.pid, signal.SIGKILL)
            time.sleep(_POLL)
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
        process = subprocess.Popen(
            [*python_command(), "serve", *options],
            env=env,
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            start_new_session=True,
        )
        deadline = time.monotonic() + _LONGEST_START
        while process.poll() is None and time.monotonic() < deadline:
            if found := running_server(home):
                return found
            time.sleep(_POLL)
        process.kill()
        errors.seek(0)
        cause = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
    raise FleetMemoryError(
        cause.removeprefix("fleet-memory: ")
        or "The server did not start. Run `fleet-memory serve`."
    )
