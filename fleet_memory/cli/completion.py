"""Shell completions. Only plain words are offered, since the shell inserts them unquoted."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path

import typer

from fleet_memory.adapters.manager import Plugins
from fleet_memory.app.exports import export_targets
from fleet_memory.core.failures import FAILURES
from fleet_memory.core.records import State
from fleet_memory.core.settings import Settings
from fleet_memory.platform.checkout import find_checkout
from fleet_memory.platform.home import Home
from fleet_memory.store.principal import Principal
from fleet_memory.store.store import Store

_PLAIN = re.compile(r"\w[\w.-]*")
_MOST = 2_000


def memory_names(context: typer.Context) -> list[str]:
    state = State.TRASHED if context.info_name == "restore" else State.LIVE
    with contextlib.suppress(*FAILURES):
        with Store(Home.locate(context.params.get("home"), os.environ), create=False) as store:
            places = store.places(Principal(find_checkout(Path.cwd())))
            records = store.records.ranked(places, limit=_MOST, state=state)
        return [each.memory.name for each in records if _PLAIN.fullmatch(each.memory.name)]
    return []


def agent_names() -> list[str]:
    return list(Plugins().agents)


def source_names() -> list[str]:
    return sorted(Plugins().sources)


def target_names() -> list[str]:
    return sorted(export_targets(Plugins()))


def setting_keys() -> list[str]:
    return list(Settings._fields)
