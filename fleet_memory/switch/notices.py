"""Sending the user one notice of items that need attention, whichever process found them."""

from __future__ import annotations

import contextlib
import subprocess
from collections.abc import Iterable

from fleet_memory.adapters.specs import Notice
from fleet_memory.core.attention import Attention
from fleet_memory.core.ids import digest
from fleet_memory.core.text import counted
from fleet_memory.runtime import Runtime
from fleet_memory.store.meta import Key

_TITLE = "fleet-memory"
_APPLESCRIPT = f'on run argv\ndisplay notification (item 1 of argv) with title "{_TITLE}"\nend run'


def notice_key(topic: str) -> Key[list[str]]:
    return Key(f"notice:{topic}", [])


def notify(runtime: Runtime, topic: str, attention: Iterable[Attention]) -> None:
    """Notify the user of these items, unless the last notice on this topic covered them all."""
    items = [item for item in dict.fromkeys(attention) if item.kind != "memory_folder"]
    hashes = sorted(digest(item.message)[:16] for item in items)
    told = set(runtime.store.db.get(notice_key(topic)))
    runtime.store.db.put(notice_key(topic), hashes)
    if told.issuperset(hashes):
        return
    message = f"{counted(len(items), 'item')} left for you. Run `fleet-memory status`."
    runtime.plugins.announce(Notice(message, items))
    if runtime.settings.desktop_notices:
        _show_on_desktop(runtime, message)


def _show_on_desktop(runtime: Runtime, message: str) -> None:
    if program := runtime.machine.which("notify-send"):
        command = [str(program), _TITLE, message]
    elif program := runtime.machine.which("osascript"):
        command = [str(program), "-e", _APPLESCRIPT, message]
    else:
        return
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        subprocess.run(command, env=runtime.env, input=b"", capture_output=True, timeout=5)
