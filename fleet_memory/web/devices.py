"""The routes for the user's other devices: the hub, and original conversations."""

import contextlib
import tempfile
from collections.abc import Iterator
from email.parser import BytesHeaderParser
from typing import IO

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from fleet_memory.app import originals
from fleet_memory.app.devices import HUB_PATH, answer_git
from fleet_memory.app.serving import original_for_device
from fleet_memory.core.permissions import Access
from fleet_memory.policy.grants import Grant, GrantKind
from fleet_memory.runtime import Runtime
from fleet_memory.web.site import Site

_PUSH = "git-receive-pack"
_SERVICES = ("git-upload-pack", _PUSH)


def device_routes(site: Site) -> list[Route]:
    async def git(request: Request) -> Response:
        if _device(request).access is not Access.WRITE:
            raise HTTPException(403, "This key is not for the hub. `devices add` gives one.")
        service = request.path_params.get("service") or request.query_params.get("service")
        if service not in _SERVICES or not site.home.hub.exists():
            raise HTTPException(404, "Only git's smart HTTP is served here.")
        with tempfile.TemporaryFile(dir=site.home.hub) as body:
            async for chunk in request.stream():
                body.write(chunk)
            return await site.with_runtime(lambda runtime: _git(runtime, request, service, body))

    async def original(request: Request) -> Response:
        device = _device(request)
        if not device.conversations:
            raise HTTPException(403, "This device may not read conversations.")
        memory_id = request.path_params["memory"]
        return await site.with_runtime(lambda runtime: _original(runtime, device, memory_id))

    return [
        Route(f"{HUB_PATH}/info/refs", git),
        Route(f"{HUB_PATH}/{{service}}", git, methods=["POST"]),
        Route(f"{originals.PATH}/{{memory}}", original),
    ]


def _device(request: Request) -> Grant:
    grant: Grant | None = request.scope["auth"]
    if "authorization" not in request.headers:
        raise HTTPException(401, "This needs a device's key.", {"WWW-Authenticate": "Bearer"})
    # Git answers a 401 by asking for a password, and would never show the reason.
    if grant is None or grant.kind is not GrantKind.DEVICE:
        raise HTTPException(403, "That is no device's key, or it was removed or replaced.")
    return grant


def _git(runtime: Runtime, request: Request, service: str, body: IO[bytes]) -> Response:
    """Serve a git request by way of CGI."""
    is_post = request.method == "POST"
    variables = {
        "REQUEST_METHOD": "POST" if is_post else "GET",
        "PATH_INFO": f"/{service}" if is_post else "/info/refs",
        "QUERY_STRING": "" if is_post else f"service={service}",
        "CONTENT_LENGTH": str(body.tell()),
        "CONTENT_TYPE": request.headers.get("content-type", ""),
        "HTTP_CONTENT_ENCODING": request.headers.get("content-encoding", ""),
        "HTTP_GIT_PROTOCOL": request.headers.get("git-protocol", ""),
    }
    body.seek(0)
    with contextlib.ExitStack() as stack:
        output = stack.enter_context(tempfile.TemporaryFile(dir=runtime.home.hub))
        answer_git(runtime, variables, body, output, is_a_push=is_post and service == _PUSH)
        output.seek(0)
        lines = iter(lambda: output.readline().rstrip(), b"")
        headers = dict(BytesHeaderParser().parsebytes(b"\n".join(lines)).items())
        status = int(headers.pop("Status", "200" if headers else "500")[:3])
        stack.pop_all()
    return StreamingResponse(_chunks(output), status, headers)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        yield from iter(lambda: file.read(256 * 1024), b"")


def _original(runtime: Runtime, device: Grant, memory_id: str) -> Response:
    if (page := original_for_device(runtime, device.name, memory_id)) is None:
        raise HTTPException(404, "No conversation that is kept here has written that memory.")
    return JSONResponse(originals.Original.of(page).model_dump())
