"""Finding and running other programs."""

import os
import sys
from collections.abc import Mapping

if sys.platform == "win32":
    from fleet_memory.platform.windows import programs as _own
else:
    from fleet_memory.platform.posix import programs as _own

APART = _own.APART
allow_open_files = _own.allow_open_files
behind_shim = _own.behind_shim
command_for = _own.command_for
find_program = _own.find_program
git_program = _own.git_program
in_hook_shell = _own.in_hook_shell
kill_group = _own.kill_group
replace_process = _own.replace_process
run_to_its_end = _own.run_to_its_end
start_unattached = _own.start_unattached


def with_essentials(env: Mapping[str, str]) -> dict[str, str]:
    """Return a small environment with what any program needs to start."""
    names = filter(os.environ.__contains__, _own.ESSENTIAL_VARIABLES)
    return {name: os.environ[name] for name in names} | dict(env)
