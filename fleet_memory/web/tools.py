"""The memory tools at `/mcp`, for agents that are not on this machine."""

from __future__ import annotations

from typing import Any

from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from fleet_memory.app.tools.outside import OutsideCalls
from fleet_memory.mcp import definitions
from fleet_memory.mcp.protocol import tool_result
from fleet_memory.policy.grants import Grant, GrantKind
from fleet_memory.runtime import Runtime
from fleet_memory.web.mcp_sessions import arguments_of, remote_tools, session_manager
from fleet_memory.web.site import Site
from mcp import types

PATH = "/mcp"
_TOOLS = remote_tools(["user", "project", "team"])


async def require_outside_access(site: Site) -> None:
    if await site.with_runtime(lambda runtime: runtime.settings.outside_access) == "off":
        raise HTTPException(403, "Outside access is off. Its owner can set `outside_access`.")


class OutsideTools:
    """The `/mcp` endpoint. It is stateless, so the grant and settings are checked on every call."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._calls = OutsideCalls()
        self.manager = session_manager(_TOOLS, definitions.INSTRUCTIONS, self._answer)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        grant: Grant | None = scope["auth"]
        if grant is None:
            about = f"{self._site.url}/.well-known/oauth-protected-resource{PATH}"
            challenge = {"WWW-Authenticate": f'Bearer resource_metadata="{about}"'}
            raise HTTPException(401, "The token is missing, expired or revoked.", challenge)
        if grant.kind is GrantKind.DEVICE:
            raise HTTPException(403, "That is a device's key. `fleet-memory tokens` gives tokens.")
        await require_outside_access(self._site)
        await self.manager.handle_request(scope, receive, send)

    async def _answer(self, grant: Grant, asked: types.CallToolRequestParams) -> dict[str, Any]:
        def call(runtime: Runtime) -> str:
            return self._calls.call(runtime, grant, asked.name, arguments_of(asked, _TOOLS))

        return await self._site.with_runtime(
            lambda runtime: tool_result(lambda: call(runtime), runtime.home)
        )
