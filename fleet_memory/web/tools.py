"""The memory tools at `/mcp`, for agents that are not on this machine."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from contextlib import AbstractAsyncContextManager
from typing import Any

from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from fleet_memory.app.tools.outside import OutsideCalls
from fleet_memory.core.errors import InvalidInput
from fleet_memory.mcp import definitions
from fleet_memory.mcp.arguments import normalise_arguments
from fleet_memory.mcp.protocol import tool_result
from fleet_memory.policy.grants import Grant, GrantKind
from fleet_memory.runtime import Runtime
from fleet_memory.version import __version__
from fleet_memory.web.guard import LARGEST_REQUEST
from fleet_memory.web.site import Site
from mcp import types

PATH = "/mcp"
Tools = Mapping[str, dict[str, Any]]


def remote_tools(scopes: list[str], only: Mapping[str, Collection[str]] | None = None) -> Tools:
    """Return the definitions for remote callers: of all tools, or `only` these with some arguments.

    No folder tells such a caller's project, so each tool takes `project`, and a save needs `scope`.
    """
    tools = {}
    for tool in definitions.TOOLS:
        name, schema = tool["name"], tool["inputSchema"]
        if only and name not in only:
            continue
        properties = {
            key: {"type": "string", "enum": scopes} if key == "scope" else each
            for key, each in schema["properties"].items()
            if not only or key in only[name]
        }
        schema = schema | {"properties": properties | {"project": definitions.PROJECT}}
        if name == "memory_save":
            schema["required"] = [*schema["required"], "scope"]
        tools[name] = tool | {"inputSchema": schema}
    return tools


class McpEndpoint(ABC):
    """The MCP SDK's stateless HTTP transport, as `serve` and the team server both offer it."""

    def __init__(self, tools: Tools, instructions: str) -> None:
        self._tools = tools
        server: Server[Any] = Server(
            "fleetmem",
            version=__version__,
            instructions=instructions,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        self._manager = StreamableHTTPSessionManager(
            server, json_response=True, stateless=True, max_request_body_size=LARGEST_REQUEST
        )

    @abstractmethod
    async def answer(self, caller: Any, asked: types.CallToolRequestParams) -> dict[str, Any]:
        """Return a tool's result, for the caller whom the security middleware found."""

    def lifespan(self, _: object) -> AbstractAsyncContextManager[None]:
        return self._manager.run()

    def arguments_of(self, asked: types.CallToolRequestParams) -> dict[str, Any]:
        if asked.name not in self._tools:
            raise InvalidInput(f"Use one of {', '.join(self._tools)}.")
        return normalise_arguments(asked.arguments, self._tools[asked.name]["inputSchema"])

    async def _list_tools(self, *_: object) -> types.ListToolsResult:
        return types.ListToolsResult.model_validate({"tools": list(self._tools.values())})

    async def _call_tool(
        self, context: ServerRequestContext[Any, Any], asked: types.CallToolRequestParams
    ) -> types.CallToolResult:
        caller = context.request.scope["auth"] if context.request else None
        return types.CallToolResult.model_validate(await self.answer(caller, asked))


async def require_outside_access(site: Site) -> None:
    if await site.with_runtime(lambda runtime: runtime.settings.outside_access) == "off":
        raise HTTPException(403, "Outside access is off. Its owner can set `outside_access`.")


class OutsideTools(McpEndpoint):
    """The `/mcp` endpoint. It is stateless, so the grant and settings are checked on every call."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._calls = OutsideCalls()
        super().__init__(remote_tools(["user", "project", "team"]), definitions.INSTRUCTIONS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        grant: Grant | None = scope["auth"]
        if grant is None:
            about = f"{self._site.url}/.well-known/oauth-protected-resource{PATH}"
            challenge = {"WWW-Authenticate": f'Bearer resource_metadata="{about}"'}
            raise HTTPException(401, "The token is missing, expired or revoked.", challenge)
        if grant.kind is GrantKind.DEVICE:
            raise HTTPException(403, "That is a device's key. `fleet-memory tokens` gives tokens.")
        await require_outside_access(self._site)
        await self._manager.handle_request(scope, receive, send)

    async def answer(self, caller: Grant, asked: types.CallToolRequestParams) -> dict[str, Any]:
        def call(runtime: Runtime) -> str:
            return self._calls.call(runtime, caller, asked.name, self.arguments_of(asked))

        return await self._site.with_runtime(
            lambda runtime: tool_result(lambda: call(runtime), runtime.home)
        )
