"""The entry point. `mcp` and `hook` start here, before anything slow is imported."""

from __future__ import annotations

import gc
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from fleet_memory.platform.home import Home

_HOT_OPTIONS = (
    "--home",
    "--agent",
    "--project",
    "--launch",
    "--access",
    "--session",
    "--part",
    "--forms",
    "--index-file",
)
_HOT_FLAGS = ("--json", "--yes", "--standalone", "--no-index", "--uncapped", "--index", "--client")


def main() -> None:
    if sys.getfilesystemencoding() != "utf-8":  # file names must not depend on the locale
        from fleet_memory.platform.processes import restart_in_utf8

        restart_in_utf8()
    command, *rest = sys.argv[1:] or [""]
    if command == "hook" and "--help" not in rest:
        _hook(rest)
    elif command == "mcp" and not (parsed := _parse(rest))[0]:
        from fleet_memory.mcp.stdio import serve

        serve(parsed[1])
    else:
        # httpx would load its own command line, with rich and pygments, and does without it.
        sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
        gc.disable()  # imports make no garbage, and looking for some is a tenth of their time
        from fleet_memory.cli.main import app

        gc.freeze()
        gc.enable()
        try:
            app(prog_name="fleet-memory")
        except Exception as error:
            from fleet_memory.platform.log import reported

            sys.exit(f"fleet-memory: {reported(_home(rest), 'command', error)}")


def _hook(args: list[str]) -> None:
    gc.disable()  # there is no time to gain anything by it
    try:
        from fleet_memory.hooks.forward import run_hook

        run_hook(*_parse(args))
    except BaseException as error:
        os.write(2, f"fleet-memory hook: {error!a}\n".encode())
        from fleet_memory.core.errors import FleetMemoryError
        from fleet_memory.platform.log import log_error

        if not isinstance(error, FleetMemoryError):  # `status` tells of those
            log_error(_home(args), "hook", error)
    finally:
        os._exit(0)  # whatever happened, and without the cost of an orderly shutdown


def _home(args: list[str]) -> Home:
    from fleet_memory.platform.home import Home

    return Home.locate(_parse(args)[1].get("home"), os.environ)


def _parse(args: list[str]) -> tuple[list[str], dict[str, str]]:
    """Split arguments into those left over and the options that `mcp` and `hook` take."""
    others, options = [], {}
    remaining = list(args)
    while remaining:
        word = remaining.pop(0)
        name, equals, value = word.partition("=")
        if name in _HOT_OPTIONS and (equals or remaining):
            options[name.removeprefix("--")] = value if equals else remaining.pop(0)
        elif word in _HOT_FLAGS:
            options[word.removeprefix("--")] = "yes"
        else:
            others.append(word)
    return others, options
