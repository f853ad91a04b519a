"""Rendering templates into responses, under one strict Content-Security-Policy."""

import time
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment
from starlette.responses import HTMLResponse, Response

from fleet_memory.adapters.templates import new_environment
from fleet_memory.core import clock
from fleet_memory.core.ids import digest
from fleet_memory.core.paging import paged
from fleet_memory.core.text import counted, printable, shorten
from fleet_memory.web.console import markup
from fleet_memory.web.console.outcomes import url

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "Content-Security-Policy": f"{POLICY}; form-action 'self'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",  # with none at all, browsers send `Origin: null`
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
    "Cross-Origin-Resource-Policy": "same-origin",
}
ASSETS = {"console.css": "text/css", "console.js": "text/javascript", "icon.svg": "image/svg+xml"}


def html_response(
    template: str, values: Mapping[str, Any], status: int, headers: Mapping[str, str] = HEADERS
) -> Response:
    page = _environment().get_template(f"console/{template}.html.j2").render(values)
    return HTMLResponse(page.encode(errors="backslashreplace"), status, headers)


def asset_response(name: str) -> Response:
    lasting = {"Cache-Control": "max-age=31536000, immutable"}  # its address has its hash
    return Response(_asset(name), headers=HEADERS | lasting, media_type=ASSETS[name])


@cache
def _asset(name: str) -> bytes:
    return files("fleet_memory_templates").joinpath(f"console/static/{name}").read_bytes()


@cache
def _environment() -> Environment:
    environment = new_environment()
    environment.lstrip_blocks = True
    environment.filters |= {
        "age": clock.age,
        "iso": clock.iso,
        "day": lambda moment: time.strftime("%d %b", time.localtime(moment)).lstrip("0"),
        "moment": clock.parse,
        "counted": counted,
        "credit": lambda author: "you" if author.credit == "user" else printable(author.credit),
        "number": "{:,}".format,
        "plain": lambda value: printable(str(value)),
        "shorten": shorten,
        "prose": markup.prose,
        "markdown": markup.markdown,
        "diff_lines": markup.diff_lines,
    }
    environment.globals |= {
        "url": url,
        "paged": paged,
        "side_by_side": markup.side_by_side,
        "assets": {name: f"/static/{name}?{digest(_asset(name))[:8]}" for name in ASSETS},
    }
    return environment
