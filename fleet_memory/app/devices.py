"""What this device gives to the user's other ones: keys, and its hub."""

import os
from collections.abc import Mapping
from typing import IO

from fleet_memory.app.lifecycle import follow_up
from fleet_memory.app.serving import grants_to_widen
from fleet_memory.core import clock
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.permissions import Access
from fleet_memory.core.remote_urls import SERVER_KEY_PREFIX, split_team_url
from fleet_memory.platform import terminal
from fleet_memory.policy.grants import GrantKind, Grants
from fleet_memory.runtime import Runtime
from fleet_memory.store import meta
from fleet_memory.store.remotes import PERSONAL
from fleet_memory.sync import engine
from fleet_memory.sync.device_key import drop_key, keep_key
from fleet_memory.sync.remotes import hub

HUB_PATH = hub.PATH


def add_device(runtime: Runtime, name: str) -> str:
    """Add a device and return its key. This device becomes the hub, and syncs with it too."""
    store, grants = runtime.store, grants_to_widen(runtime)
    own = store.remotes.get(PERSONAL)
    if own and own.url != str(store.home.hub):
        cause = f"This device syncs with {own.url}, which the others can join too."
        raise InvalidInput(f"{cause} To be a hub instead, run `fleet-memory sync --leave` first.")
    with store.transaction():
        known = grants.find(name, GrantKind.DEVICE)
        grant = known or grants.create(GrantKind.DEVICE, name, Access.NONE)
        # One that never joined may have lost its key, and is simply added again.
        if grant.access is Access.WRITE and grant.last_used:
            advice = "`fleet-memory devices replace` gives a new key."
            raise InvalidInput(f"{name} has joined. {advice}")
        grants.put(grant._replace(access=Access.WRITE))
        key = grants.issue(grant.id)
    hub.create_hub(store.home)
    engine.join(store, PERSONAL, str(store.home.hub))
    engine.sync(runtime, PERSONAL)
    return key


def allow_originals(runtime: Runtime, name: str) -> str | None:
    """Let a device fetch original conversations. Return a new key if it had none."""
    grants = grants_to_widen(runtime)
    with runtime.store.transaction():
        if grant := grants.find(name, GrantKind.DEVICE):
            grants.put(grant._replace(conversations=True))
            return None
        return grants.issue(grants.create(GrantKind.DEVICE, name, Access.NONE, True).id)


def withdraw_originals(runtime: Runtime, name: str) -> None:
    grants = Grants(runtime.store)
    grants.put(grants.named(name, GrantKind.DEVICE)._replace(conversations=False))


def replace_key(runtime: Runtime, name: str) -> str:
    grants = grants_to_widen(runtime)
    return grants.issue(grants.named(name, GrantKind.DEVICE).id)


def connect_device(runtime: Runtime, url: str, key: str) -> None:
    """Keep the key with which another device gives its original conversations."""
    if key.startswith(SERVER_KEY_PREFIX):
        advice = "`fleet-memory sync --remote URL --key KEY` joins one."
        raise InvalidInput(f"That is a team server's key. {advice}")
    _refuse_a_remote(runtime, url)
    keep_key(runtime.home, url, key)


def disconnect_device(runtime: Runtime, url: str) -> None:
    _refuse_a_remote(runtime, url)
    drop_key(runtime.home, url)


def _refuse_a_remote(runtime: Runtime, url: str) -> None:
    joined = runtime.store.remotes.all()
    if any(url in (each.url, split_team_url(each.url)[0]) for each in joined):
        advice = "`fleet-memory sync` and `teams` change that key."
        raise InvalidInput(f"This device syncs with {url}. {advice}")


def invitation(runtime: Runtime, name: str, key: str, served_at: str) -> tuple[str, str]:
    """Return the address that the named device connects to, and the command to run on it."""
    syncs = Grants(runtime.store).named(name, GrantKind.DEVICE).access is Access.WRITE
    address = served_at.rstrip("/") + (HUB_PATH if syncs else "")
    words = ["sync", "--remote"] if syncs else ["devices", "connect"]
    return address, terminal.join(["fleet-memory", *words, address, "--key", key])


def answer_git(
    runtime: Runtime, cgi: Mapping[str, str], body: IO[bytes], output: IO[bytes], is_a_push: bool
) -> None:
    """Answer a device's request to the hub. After a push, have this device sync with it."""
    hub.run_http_backend(runtime.home, runtime.env.get("PATH", os.defpath), cgi, body, output)
    if is_a_push:
        hub.erase_replaced_history(runtime.home)
        runtime.store.put(meta.PUSHED_TO_HUB, clock.now())
        follow_up(runtime)
