"""What every route knows of the server that it is part of."""

from __future__ import annotations

import contextlib
import ipaddress
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool

from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.settings import read_settings
from fleet_memory.platform.home import Home
from fleet_memory.store.store import Store
from fleet_memory.store.switch_state import saved_settings
from fleet_memory.web.presence import LOOPBACK_NAMES

Result = TypeVar("Result")


@dataclass(frozen=True)
class Site:
    home: Home
    env: Mapping[str, str]
    url: str
    """As callers write it, with no slash at the end."""
    other_hosts: Sequence[str] = ()

    @property
    def hosts(self) -> set[str | None]:
        return {*LOOPBACK_NAMES, urlsplit(self.url).hostname, *map(str.lower, self.other_hosts)}

    async def with_store(self, work: Callable[[Store], Result]) -> Result:
        """In a thread, with a store of its own."""

        def run() -> Result:
            with Store(self.home) as store:
                return work(store)

        return await run_in_threadpool(run)


def current_settings(store: Store) -> dict[str, Any]:
    """From the file, so that narrowing access by hand holds from the next call."""
    with contextlib.suppress(InvalidInput):
        return read_settings(store.home.config).model_dump(mode="json")
    return saved_settings(store.db)


def is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
