"""Shell completions. Only plain words are offered, since the shell inserts them unquoted."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path
from typing import Any

import typer

from fleet_memory.core.failures import FAILURES
from fleet_memory.core.records import State
from fleet_memory.platform.home import Home
from fleet_memory.runtime import OWNER, Runtime

_PLAIN = re.compile(r"\w[\w.-]*")
_MOST = 2_000


def memory_names(context: typer.Context) -> list[str]:
    from fleet_memory.app.memories import memories_here

    state = State.TRASHED if context.info_name == "restore" else State.LIVE
    with contextlib.suppress(*FAILURES):
        with Runtime(
            Home.locate(context.params.get("home"), os.environ),
            os.environ,
            OWNER,
            Path.cwd(),
            create=False,
        ) as runtime:
            found = memories_here(runtime).view.memories(state=state, limit=_MOST)
        return [memory.name for memory in found if _PLAIN.fullmatch(memory.name)]
    return []


def agent_names() -> list[str]:
    return list(_plugins().agents)


def source_names() -> list[str]:
    return sorted(_plugins().sources)


def target_names() -> list[str]:
    from fleet_memory.app.exports import export_targets

    return sorted(export_targets(_plugins()))


def setting_keys() -> list[str]:
    from fleet_memory.core.settings_model import DECLARATIONS

    return list(DECLARATIONS)


def _plugins() -> Any:
    from fleet_memory.adapters.manager import Plugins  # most commands need none

    return Plugins()
