"""The memory tools at `/mcp`, for agents that are not on this machine."""

from __future__ import annotations

import threading
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from fleet_memory.app.follow_up import wake_for_sync
from fleet_memory.app.tools.memories import Arguments, ToolOutcome, Tools
from fleet_memory.app.tools.session import ACTIONS
from fleet_memory.core import memory
from fleet_memory.core.errors import InvalidInput, NotAllowed
from fleet_memory.core.limits import refuse_secret
from fleet_memory.core.permissions import permissions_for
from fleet_memory.core.settings import Settings
from fleet_memory.mcp import definitions
from fleet_memory.mcp.arguments import normalised
from fleet_memory.mcp.protocol import tool_result
from fleet_memory.platform.checkout import Checkout
from fleet_memory.policy.gate import Gate
from fleet_memory.policy.lookup import candidates
from fleet_memory.policy.view import View
from fleet_memory.recall.frame import inert
from fleet_memory.store.activity import Activity
from fleet_memory.store.grants import Grant, GrantKind
from fleet_memory.store.principal import Principal
from fleet_memory.store.reconcile import reconcile
from fleet_memory.store.store import Store
from fleet_memory.version import __version__
from fleet_memory.web.security import LARGEST_REQUEST
from fleet_memory.web.site import Site, current_settings

PATH = "/mcp"
_NAMED_PROJECTS = 50
_UNSEEN = "nothing shows what an outside caller has read, and its grant is not trusted"
_PROJECT = {"type": "string", "description": "The repository's git remote URL"}
_SCOPE = {"type": "string", "enum": ["user", "project", "team"]}


def _for_outside(tool: dict[str, Any]) -> dict[str, Any]:
    """Return a tool's definition for remote callers: with `project`, and `scope` needed to save.

    No folder tells a remote caller's project, so it has no default scope either.
    """
    schema = tool["inputSchema"]
    properties = schema["properties"] | {"project": _PROJECT}
    properties |= {"scope": _SCOPE} if "scope" in properties else {}
    schema = schema | {"properties": properties}
    if tool["name"] == "memory_save":
        schema["required"] = [*schema["required"], "scope"]
    return tool | {"inputSchema": schema}


_TOOLS = {tool["name"]: _for_outside(tool) for tool in definitions.TOOLS}


async def require_outside_access(site: Site) -> None:
    if (await site.with_store(current_settings)).outside_access == "off":
        raise HTTPException(403, "Outside access is off. Its owner can set `outside_access`.")


class OutsideTools:
    """The `/mcp` endpoint. It is stateless, so the grant and settings are checked on every call."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._gates: dict[str, Gate] = {}
        self._writing = threading.Lock()
        server: Server[Any] = Server(
            "fleetmem",
            version=__version__,
            instructions=definitions.INSTRUCTIONS,
            on_list_tools=self._list,
            on_call_tool=self._answer,
        )
        self.manager = StreamableHTTPSessionManager(
            server, json_response=True, stateless=True, max_request_body_size=LARGEST_REQUEST
        )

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

    async def _list(self, *_: object) -> types.ListToolsResult:
        return types.ListToolsResult.model_validate({"tools": list(_TOOLS.values())})

    async def _answer(
        self, context: ServerRequestContext[Any, Any], asked: types.CallToolRequestParams
    ) -> types.CallToolResult:
        grant = context.request.scope["auth"] if context.request else None

        def answer(store: Store) -> dict[str, Any]:
            return tool_result(lambda: self._call(store, grant, asked.name, asked.arguments or {}))

        return types.CallToolResult.model_validate(await self._site.with_store(answer))

    def _call(self, store: Store, grant: Grant | None, tool: str, given: Arguments) -> str:
        if grant is None or tool not in _TOOLS:
            raise InvalidInput(f"Use one of {', '.join(_TOOLS)}.")
        given, settings = normalised(given, _TOOLS[tool]["inputSchema"]), current_settings(store)
        wants_talk = tool == "memory_history" or given.get("among") == "conversations"
        if wants_talk and not grant.conversations:
            raise NotAllowed(
                "This grant does not cover conversations. Its owner can give one that does."
            )
        principal, action = _principal(grant, settings, given), ACTIONS.get(tool, "read")
        View(store, principal).require(action, given.get("scope", ""))
        reconcile(store)

        def tools(principal: Principal) -> Tools:
            return Tools(store, principal, self._site.env, settings.read_seconds, lambda: False)

        if action == "read":
            outcome: ToolOutcome = getattr(tools(principal), tool)(given)
            Activity(store.db, principal.author.agent).record(outcome.kind, outcome.memory_ids)
            if "project" in given or tool not in ("memory_index", "memory_search"):
                return outcome.text
            is_empty = tool == "memory_index" and not outcome.memory_ids
            text = "There are no user memories." if is_empty else outcome.text
            is_wanting = tool == "memory_index" or not outcome.memory_ids
            return f"{text}\n{_projects(store, principal)}".strip() if is_wanting else text
        with self._writing:
            gate = self._gates.setdefault(
                grant.id, Gate(principal.author.agent, {}, is_sealed=False)
            )
            principal = gate.admit(store, principal, settings, {}, 1 + len(given.get("more", ())))
            is_free = grant.trusted or principal.hold or settings.approval == "never"
            if not is_free and action != "feedback" and _reaches_far(store, principal, given):
                principal = principal._replace(hold=_UNSEEN)
            outcome = getattr(tools(principal), tool)(given)
            gate.made(outcome.changes)
        wake_for_sync(store, self._site.env)
        return str(outcome.text)


def _projects(store: Store, principal: Principal) -> str:
    """Return the advice to name a project, with those whose memories the caller may read."""
    if principal.permissions.refusal("read", memory.Scope.PROJECT):
        return ""
    remotes = [
        remote
        for project in store.projects.all()
        for remote in store.projects.remotes(project.id)[:1]
        if not project.excluded
        if store.records.count(_places_of(store, project.id), principal.names, most=1)
    ]
    listed = inert(", ".join(remotes[:_NAMED_PROJECTS]))
    advice = "No `project` was given, so no project's memories were looked at."
    return f"{advice} Call again with one of: {listed}." if remotes else advice


def _places_of(store: Store, project_id: str) -> list[memory.ScopeRef]:
    ids = store.projects.with_shared([project_id])
    return [memory.ScopeRef(memory.Scope.PROJECT, each) for each in ids]


def _reaches_far(store: Store, principal: Principal, given: Arguments) -> bool:
    """Return whether a change is to user or team scope, which reach beyond one project."""
    scopes = set()
    for each in (given, *given.get("more", ())):
        named = memory.Scope(each["scope"]) if each.get("scope") else None
        found = candidates(store, principal, each.get("name", ""), named)
        scopes |= {named, *(record.memory.scope for record in found)}
    return not scopes.isdisjoint((memory.Scope.USER, memory.Scope.TEAM))


def _principal(grant: Grant, settings: Settings, given: Arguments) -> Principal:
    """Return the principal of a remote caller, limited by its grant and the settings.

    It has no session: several callers may share a token, and must not overwrite one another.
    """
    agent, allowed = f"outside:{grant.name}", settings.outside_access
    limit = permissions_for(settings, agent).narrowed(grant.access, "its grant")
    limit = limit.narrowed(allowed, "the `outside_access` setting")
    if not grant.conversations:
        limit = limit._replace(rules=(*limit.rules, "history"))
    if "project" not in given:
        if given.get("scope", "user") != "user":
            raise InvalidInput(f"Scope {given['scope']} needs `project`, the git remote's URL.")
        return Principal(agent, permissions=limit)
    checkout = Checkout.elsewhere(given["project"])
    refuse_secret(checkout.remote, "The project")
    return Principal(agent, checkout, permissions=limit)
