"""One module for each part of the console, each with its `routes`."""

import importlib
import pkgutil

from starlette.routing import compile_path

from fleet_memory.web.console.request import Handler


def _collect_routes(kind: str) -> dict[str, Handler]:
    """Return every module's `pages` or `actions` by path, with fixed paths first.

    So a path such as /memories/new comes before the pattern that would match it.
    """
    names = (f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__))
    tables = (getattr(importlib.import_module(name).routes, kind) for name in names)
    routes = [route for table in tables for route in table.items()]
    return dict(sorted(routes, key=lambda route: route[0].count("{")))


PAGES = _collect_routes("pages")
ACTIONS = _collect_routes("actions")
_PATTERNS = [(compile_path(path)[0], handler) for path, handler in PAGES.items()]


def page_at(address: str) -> tuple[Handler, dict[str, str]] | None:
    """Return the handler and path parameters of the page at this URL, or None if there is none.

    Redirects are checked with it, so that they only ever lead to one of our pages.
    """
    path = address.partition("#")[0].partition("?")[0]
    for pattern, handler in _PATTERNS:
        if found := pattern.fullmatch(path):
            return handler, found.groupdict()
    return None
