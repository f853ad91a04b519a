"""The server's `/mcp`, for apps that can only connect by URL."""

from __future__ import annotations

import contextlib
from typing import Any

import sqlalchemy as sa
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive, Scope, Send

from fleet_memory.adapters.remote import PushRaceLost
from fleet_memory.core.errors import FleetMemoryError
from fleet_memory.mcp import definitions
from fleet_memory.recall.frame import inert
from fleet_memory.server.accounts import Caller
from fleet_memory.server.space import Space, Unauthenticated
from fleet_memory.server.tools import ARGUMENTS, AccountTools
from fleet_memory.web.mcp_sessions import arguments_of, session_manager
from mcp import types

_ATTEMPTS = 8
_SCOPE = {"type": "string", "enum": ["user", "project"]}


def _narrowed(tool: dict[str, Any]) -> dict[str, Any]:
    schema = tool["inputSchema"]
    kept = {
        key: _SCOPE if key == "scope" else schema["properties"][key]
        for key in ARGUMENTS[tool["name"]]
    }
    required = [*schema.get("required", ()), *["scope"] * (tool["name"] == "memory_save")]
    return tool | {
        "inputSchema": schema
        | {"properties": kept | {"project": definitions.PROJECT}, "required": required}
    }


_TOOLS = {each["name"]: _narrowed(each) for each in definitions.TOOLS if each["name"] in ARGUMENTS}


class McpEndpoint:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine
        instructions = f"{definitions.INSTRUCTIONS}\n{definitions.FOR_A_CLIENT_WITHOUT_HOOKS}"
        self.manager = session_manager(_TOOLS, instructions, self._answer)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["auth"] is None or scope["auth"].is_revoked:
            raise Unauthenticated
        await self.manager.handle_request(scope, receive, send)

    async def _answer(self, caller: Caller, asked: types.CallToolRequestParams) -> dict[str, Any]:
        try:
            text, has_failed = await run_in_threadpool(self._call, caller, asked), False
        except FleetMemoryError as error:
            text, has_failed = inert(str(error)), True
        except sa.exc.SQLAlchemyError:
            text, has_failed = "The server's database failed. Nothing was done.", True
        return {"content": [{"type": "text", "text": text}], "isError": has_failed}

    def _call(self, caller: Caller, asked: types.CallToolRequestParams) -> str:
        given = arguments_of(asked, _TOOLS)
        for _ in range(_ATTEMPTS):
            with contextlib.suppress(PushRaceLost), self._engine.begin() as db:
                return str(getattr(AccountTools(Space(db, caller), given), asked.name)())
        raise FleetMemoryError("Other devices kept changing the memories. Try again.")
