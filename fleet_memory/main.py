"""The entry point. `mcp` and `hook` start here, before anything slow is imported."""

from __future__ import annotations

import gc
import os
import sys

from fleet_memory.platform.hook_io import forward_or_read, parse_options, print_reply

TYPE_CHECKING = False
if TYPE_CHECKING:
    from fleet_memory.platform.home import Home

_LONG_LIVED = ("mcp", "worker", "serve", "run")


def main() -> None:
    if sys.getfilesystemencoding() != "utf-8":  # file names must not depend on the locale
        from fleet_memory.platform.processes import restart_in_utf8

        restart_in_utf8()
    command, *rest = sys.argv[1:] or [""]
    if command == "hook" and "--help" not in rest:
        hook(rest)
        return
    if command in _LONG_LIVED:
        from fleet_memory.platform.home import spare_installation

        spare_installation(parse_options(rest)[1].get("home"))
    if command == "mcp" and not (parsed := parse_options(rest))[0]:
        from fleet_memory.mcp.stdio import serve

        serve(parsed[1])
    else:
        # httpx would load its own command line, with rich and pygments, and does without it.
        sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
        gc.disable()  # imports make no garbage, and looking for some is a tenth of their time
        from fleet_memory.cli.main import app
        from fleet_memory.platform.terminal import use_utf8

        use_utf8()
        gc.freeze()
        gc.enable()
        try:
            app(prog_name="fleet-memory", windows_expand_args=False)  # a `*` or a `$` is ours
        except Exception as error:
            from fleet_memory.platform.log import error_for_user

            sys.exit(f"fleet-memory: {error_for_user(_home(rest), 'command', error)}")


def hook(arguments: list[str], payload: bytes | None = None) -> None:
    """Answer a hook and exit. With `payload`, the worker was asked already."""
    gc.disable()  # there is no time to gain anything by it
    try:
        args, options = parse_options(arguments)
        if len(args) != 2:
            print("usage: fleet-memory hook AGENT EVENT", file=sys.stderr, flush=True)
            return
        payload = forward_or_read(arguments) if payload is None else payload
        from fleet_memory.hooks.entry import answer_hook

        answer_hook(args, options, payload, os.environ, print_reply)
    except BaseException as error:
        os.write(2, f"fleet-memory hook: {error!a}\n".encode())
        from fleet_memory.core.errors import FleetMemoryError
        from fleet_memory.platform.log import log_error

        if not isinstance(error, FleetMemoryError):  # `status` tells of those
            log_error(_home(arguments), "hook", error)
    finally:
        os._exit(0)  # whatever happened, and without the cost of an orderly shutdown


def _home(args: list[str]) -> Home:
    from fleet_memory.platform.home import Home

    return Home.locate(parse_options(args)[1].get("home"), os.environ)
