"""The launcher's files.

On Linux and macOS it is a script for sh. On Windows it is a program like those that pip makes,
since Node starts no batch file without a shell, and cmd reads those in a code page.
"""

import contextlib
import io
import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

from fleet_memory.core import shell_text
from fleet_memory.core.ids import new_id
from fleet_memory.platform import files
from fleet_memory.platform.home import WINDOWS_LAUNCHER_NAME, Home
from fleet_memory.platform.processes import python_command, search_path

_MAIN = """import os, sys
with open(os.path.join(os.path.dirname(sys.argv[0]), {name!a}), "rb") as script:
    code = script.read()
exec(code)
"""


def write_launcher_files(
    home: Home, notices: Mapping[str, str], render: Callable[..., str]
) -> None:
    """`notices` are the replies, by agent and event, for when the program is gone."""
    for path, data in _contents(home, notices, render).items():
        if files.read_if_present(path) != data:
            if path.suffix == ".exe":
                _move_aside(path)
            files.write_atomically(path, data)


def _move_aside(program: Path) -> None:
    """A program that runs can be renamed, but neither replaced nor deleted."""
    with contextlib.suppress(FileNotFoundError):
        program.rename(program.with_suffix(f".{new_id()}.old"))
    for earlier in program.parent.glob(f"{program.stem}.*.old"):
        with contextlib.suppress(PermissionError):
            earlier.unlink()


def _contents(
    home: Home, notices: Mapping[str, str], render: Callable[..., str]
) -> dict[Path, bytes]:
    if sys.platform == "win32":
        from fleet_memory.platform.windows.processes import base_python, take_environment

        program = home.root / WINDOWS_LAUNCHER_NAME
        script = render(
            "launcher.py.j2",
            package_folder=ascii(str(Path(__file__).parents[2])),
            program_is_gone=ascii(dict(notices)),
            take_environment=take_environment() + search_path(),
        )
        python, own = (
            shell_text.quote(Path(each).as_posix()) for each in (base_python()[0], program)
        )
        for_bash = f'[ -e {python} ] || exit 0\nexec {own} "$@" 2>/dev/null\n'
        return {
            home.hook_script: script.encode(),
            program: program_running(base_python(), _MAIN.format(name=home.hook_script.name)),
            home.launcher: for_bash.encode(),
        }
    hook_script = (
        f"{Path(__file__).with_name('hook_io.py').read_text('utf-8')}\n\n"
        "payload = forward_or_read(sys.argv[2:])\n"
        f"import site; site.main(); {search_path()}from fleet_memory.main import hook\n"
        "hook(sys.argv[2:], payload)\n"
    )
    launcher = render(
        "launcher.sh.j2",
        command=shell_text.join(python_command()),
        python=shell_text.quote(sys.executable),
        hook_script=shell_text.quote(str(home.hook_script)),
        program_is_gone={shell_text.quote(k): shell_text.quote(v) for k, v in notices.items()},
    )
    return {home.hook_script: os.fsencode(hook_script), home.launcher: os.fsencode(launcher)}


def program_running(python: list[str], code: str) -> bytes:
    """Return distlib's starter, then the command that it runs, then the code as an archive."""
    import subprocess
    import sysconfig
    import zipfile
    from importlib import resources

    kind = {"win32": "32", "win-arm64": "64-arm"}.get(sysconfig.get_platform(), "64")
    starter = resources.files("distlib").joinpath(f"t{kind}.exe").read_bytes()
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as zipped:
        zipped.writestr(zipfile.ZipInfo("__main__.py"), code)  # undated, so its bytes never differ
    return starter + f"#!{subprocess.list2cmdline(python)}\n".encode() + archive.getvalue()
