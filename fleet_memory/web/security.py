"""Who makes a request to `serve`: the holder of a grant, or the owner in the console."""

from __future__ import annotations

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Scope

from fleet_memory.app.serving import grants_of
from fleet_memory.policy.grants import Grant
from fleet_memory.runtime import Runtime
from fleet_memory.sync.remotes import hub
from fleet_memory.web.console_path import SecretPathMiddleware
from fleet_memory.web.guard import RequestGuard
from fleet_memory.web.owner import find_session
from fleet_memory.web.site import Site


class SecurityMiddleware(RequestGuard):
    """Middleware that checks each request and identifies its caller.

    It puts the caller's grant in `scope["auth"]` and the owner's session in `scope["owner"]`;
    either may be None. Each route says which it needs.
    """

    def __init__(self, app: ASGIApp, site: Site) -> None:
        super().__init__(SecretPathMiddleware(app), site.url, site.hosts)
        self._site = site

    async def identify(self, scope: Scope, headers: Headers) -> str | None:
        grant = scope["auth"] = await self._grant(headers)
        owner = scope["owner"] = await find_session(self._site, headers)
        return grant.id if grant else owner.form_token if owner else None

    def is_a_push(self, scope: Scope) -> bool:
        return bool(scope["auth"] and scope["path"].startswith(f"{hub.PATH}/"))

    async def _grant(self, headers: Headers) -> Grant | None:
        scheme, _, secret = headers.get("authorization", "").partition(" ")

        def holder(runtime: Runtime) -> Grant | None:
            if grant := grants_of(runtime).holder(secret.strip()):
                grants_of(runtime).note_use(grant)
            return grant

        return await self._site.with_runtime(holder) if scheme.lower() == "bearer" else None
