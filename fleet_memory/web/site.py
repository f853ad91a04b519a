"""The server's home, environment and URL, which every route is given."""

import contextlib
import ipaddress
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool

from fleet_memory.app.serving import grants_of
from fleet_memory.platform.home import Home
from fleet_memory.policy.grants import Grants
from fleet_memory.runtime import OWNER, Runtime
from fleet_memory.web.presence import LOOPBACK_NAMES

Result = TypeVar("Result")


@dataclass(frozen=True)
class Site:
    home: Home
    env: Mapping[str, str]
    url: str
    """The server's URL as callers write it, with no trailing slash."""
    other_hosts: Sequence[str] = ()

    @property
    def hosts(self) -> set[str | None]:
        return known_hosts(self.url, self.other_hosts)

    async def with_runtime(self, work: Callable[[Runtime], Result]) -> Result:
        """Run `work` in a thread, with a store connection of its own, and return its result."""

        def run() -> Result:
            with Runtime(self.home, self.env, OWNER) as runtime:
                return work(runtime)

        return await run_in_threadpool(run)

    async def with_grants(self, work: Callable[[Grants], Result]) -> Result:
        return await self.with_runtime(lambda runtime: work(grants_of(runtime)))


def is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def known_hosts(url: str, others: Sequence[str]) -> set[str | None]:
    return {*LOOPBACK_NAMES, urlsplit(url).hostname, *map(str.lower, others)}
