"""What `serve` and the console keep in the store: grants, addresses, and signs of change."""

import secrets

from fleet_memory.app.originals import original_here
from fleet_memory.capture.transcript_tail import read_new_turns
from fleet_memory.core.records import State
from fleet_memory.core.text import storable
from fleet_memory.policy.grants import Grants
from fleet_memory.recall.history import Page
from fleet_memory.runtime import Runtime
from fleet_memory.store import meta
from fleet_memory.store.principal import Principal


def grants_of(runtime: Runtime) -> Grants:
    return Grants(runtime.store)


def grants_to_widen(runtime: Runtime) -> Grants:
    """Return the grants, for making or trusting one, or for a code that signs in."""
    runtime.require_the_user("lets somebody in")
    return grants_of(runtime)


def console_path(runtime: Runtime) -> str:
    with runtime.store.transaction():
        path = runtime.store.get(meta.CONSOLE_PATH) or f"/s/{secrets.token_hex(16)}"
        runtime.store.put(meta.CONSOLE_PATH, path)
    return path


def note_served_at(runtime: Runtime, address: str) -> None:
    runtime.store.put(meta.SERVED_AT, address)


def last_served_at(runtime: Runtime) -> str:
    return runtime.store.get(meta.SERVED_AT)


def note_console_folder(runtime: Runtime) -> None:
    """Have the console's forms start with the current folder's project, if it has one."""
    here = runtime.principal().checkout
    if here and (here.git_dir or runtime.store.projects.own(here)):
        runtime.store.put(meta.CONSOLE_FOLDER, storable(here.root))


def original_for_device(runtime: Runtime, device: str, memory_id: str) -> Page | None:
    record = runtime.store.records.get(memory_id)
    if record is None or record.state is not State.LIVE:
        return None
    read_new_turns(runtime, 2)
    return original_here(runtime.store, Principal(f"device:{device}"), memory_id)
