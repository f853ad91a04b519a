"""The MCP SDK's stateless HTTP transport, as `serve` and the team server both set it up."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import Any

from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from fleet_memory.core.errors import InvalidInput
from fleet_memory.mcp import definitions
from fleet_memory.mcp.arguments import normalised
from fleet_memory.version import __version__
from fleet_memory.web.guard import LARGEST_REQUEST
from mcp import types

Tools = Mapping[str, dict[str, Any]]
Answer = Callable[[Any, types.CallToolRequestParams], Awaitable[dict[str, Any]]]
"""Takes the caller, as the security middleware found them, and returns the tool's result."""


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


def session_manager(
    tools: Tools, instructions: str, answer: Answer
) -> StreamableHTTPSessionManager:
    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult.model_validate({"tools": list(tools.values())})

    async def call_tool(
        context: ServerRequestContext[Any, Any], asked: types.CallToolRequestParams
    ) -> types.CallToolResult:
        caller = context.request.scope["auth"] if context.request else None
        return types.CallToolResult.model_validate(await answer(caller, asked))

    server: Server[Any] = Server(
        "fleetmem",
        version=__version__,
        instructions=instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    return StreamableHTTPSessionManager(
        server, json_response=True, stateless=True, max_request_body_size=LARGEST_REQUEST
    )


def arguments_of(asked: types.CallToolRequestParams, tools: Tools) -> dict[str, Any]:
    if asked.name not in tools:
        raise InvalidInput(f"Use one of {', '.join(tools)}.")
    return normalised(asked.arguments, tools[asked.name]["inputSchema"])
