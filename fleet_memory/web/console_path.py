"""The secret path under which the console lives.

A browser sends a host's cookies to every port of it, but only with the cookie's own path. So the
session's cookie has a path that no other server on this machine can guess.
"""

from __future__ import annotations

import re

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_PREFIX = re.compile(r"/s/[0-9a-f]{32}(?=/|$)")
# A user's text cannot match, since its quotes are escaped.
_OWN_ADDRESS = re.compile(rb'( (?:href|src|action|formaction|data-address)=")(?=/(?!/))')


class SecretPathMiddleware:
    """Middleware that strips the secret path from requests and adds it to our URLs in responses.

    So no page needs to know of it.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        found = _PREFIX.match(scope.get("path", ""))
        if found is None:
            return await self._app(scope, receive, send)
        prefix = found[0]
        scope = {**scope, "path": scope["path"].removeprefix(prefix) or "/"}
        held: list[Message] = []

        async def send_with_prefix(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if re.match("/(?!/|s/)", headers.get("location", "")):
                    headers["location"] = prefix + headers["location"]
                if headers.get("content-type", "").startswith("text/html"):
                    return held.append(message)
            elif held:  # a page comes in one piece
                message["body"] = _OWN_ADDRESS.sub(rb"\1" + prefix.encode(), message["body"])
                MutableHeaders(scope=held[0])["content-length"] = str(len(message["body"]))
                await send(held.pop())
            return await send(message)

        return await self._app(scope, receive, send_with_prefix)
