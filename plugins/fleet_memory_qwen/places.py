"""The settings and variables that move Qwen Code's notes and transcripts."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from fleet_memory import plugin

_RUNTIME = "QWEN_RUNTIME_DIR"
_BASE = "QWEN_CODE_MEMORY_BASE_DIR"
_LOCAL = "QWEN_CODE_MEMORY_LOCAL"
_TEAM = "QWEN_CODE_MEMORY_TEAM"
_SCOPE = "QWEN_CODE_MEMORY_PROJECT_SCOPE"
SYSTEM_SETTINGS = "QWEN_CODE_SYSTEM_SETTINGS_PATH"
_DEFAULTS = "QWEN_CODE_SYSTEM_DEFAULTS_PATH"
_OF_EACH_SYSTEM = (
    "/etc/qwen-code",
    "/Library/Application Support/QwenCode",
    "C:/ProgramData/qwen-code",
)
ADMINISTRATORS = tuple(each for each in _OF_EACH_SYSTEM if Path(each).is_absolute())
_FOR_PROJECTS = (_BASE, _LOCAL, _TEAM)
"""The variables that a project's `.env` or a setting's `env` may set too."""
_VARIABLES = (*_FOR_PROJECTS, _RUNTIME, _SCOPE, SYSTEM_SETTINGS, _DEFAULTS)
_ASSIGNMENT = re.compile(r"""(?m)^[ \t]*(?:export +)?(QWEN_\w+) *= *(?:(["'`])(.*?)\2|([^#\n]*))""")
_PLACEHOLDER = re.compile(r"\$(?:(\w+)|\{([^}$]+)\})")


class Places(NamedTuple):
    """Where the sessions that start in one folder keep their files. None if a path is relative."""

    runtime: Path | None
    memory: Path | None
    """What holds `memories` and `projects`."""
    is_local: bool
    """Whether the project's notes are in its own `.qwen/memory`."""
    is_per_folder: bool
    """Whether each starting folder has notes of its own, and not each working copy."""
    has_team: bool
    asks_for_trust: bool


def profile(machine: plugin.Machine) -> plugin.Profile:
    """Return the profile, with the variables that matter as its details."""
    usual = machine.home / ".qwen"
    files = [usual / ".env", machine.home / ".env"]
    root = plugin.Machine(_assigned_in(files) | dict(machine.env)).folder("QWEN_HOME") or usual
    # A setting's text may name any variable.
    named = (a or b for a, b in _PLACEHOLDER.findall(_runtime_setting([_read(root)])))
    details = {name: machine.env[name] for name in (*_VARIABLES, *named) if machine.env.get(name)}
    if Path(details.get(SYSTEM_SETTINGS, "")).name == "launch.json":  # ours, and no administrator's
        del details[SYSTEM_SETTINGS]
    return plugin.Profile(root, machine.home, details)


class Settings:
    def __init__(self, profile: plugin.Profile) -> None:
        self._profile, home = profile, profile.user_home
        files = (profile.root / ".env", home / ".qwen/.env", home / ".env")
        self._env = _assigned_in(files) | dict(profile.details)
        self._above = self._administrators(SYSTEM_SETTINGS, "settings.json")
        self._below = [
            _read(profile.root),
            *self._administrators(_DEFAULTS, "system-defaults.json"),
        ]

    def places(self, folder: Path | None = None) -> Places:
        """Return the places for a starting folder, or those that hold without one."""
        own = [_read(folder / ".qwen")] if folder and folder != self._profile.user_home else []
        layers, env = [*self._above, *own, *self._below], self._env
        assigned = _assigned_in([folder / ".qwen/.env", folder / ".env"] if own and folder else ())
        for name in _FOR_PROJECTS:
            given = self._profile.details.get(name) or assigned.get(name) or env.get(name)
            env = env | {name: given or str(_first(layers, "env", name) or "")}
        written = _filled_in(_runtime_setting(layers), {"HOME": str(self._profile.user_home)} | env)
        runtime = env.get(_RUNTIME) or written or str(self._profile.root)
        team = {"0": False, "1": True}.get(env[_TEAM], _first(layers, "memory", "enableTeamMemory"))
        return Places(
            self._path(runtime, folder),
            self._path(env[_BASE] or runtime, folder),
            is_local=env[_LOCAL] == "1",
            is_per_folder=env.get(_SCOPE, "").strip().lower() == "workspace",
            has_team=bool(team),
            asks_for_trust=bool(
                _first([*self._above, *self._below], "security", "folderTrust", "enabled")
            ),
        )

    def _path(self, written: str, folder: Path | None) -> Path | None:
        if full := plugin.full_path(written, self._profile.user_home):
            folder, written = full, ""
        return folder and Path(os.path.normpath(folder / written))

    def _administrators(self, variable: str, name: str) -> list[Any]:
        given = self._env.get(variable)
        files = [Path(given)] if given else [Path(each, name) for each in ADMINISTRATORS]
        return [plugin.read_config(file, has_comments=True) for file in files]


def _read(folder: Path) -> Any:
    return plugin.read_config(folder / "settings.json", has_comments=True)


def _first(layers: Iterable[Any], *keys: str) -> Any:
    """Return a setting's value in the first of these files' contents that has one."""
    for value in layers:
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        if value is not None:
            return value
    return None


def _runtime_setting(layers: Iterable[Any]) -> str:
    value = _first(layers, "advanced", "runtimeOutputDir")
    return value if isinstance(value, str) and "\0" not in value else ""


def _filled_in(text: str, env: Mapping[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda found: env.get(found[1] or found[2], found[0]), text)


def _assigned_in(files: Iterable[Path]) -> dict[str, str]:
    """Return Qwen Code's own variables in these `.env` files, of which the first wins."""
    found: dict[str, str] = {}
    for file in filter(os.path.isfile, files):
        real = Path(os.path.realpath(file))
        text = plugin.read_text(real.parent, real).text.replace("\0", "")
        pairs = (
            (name, quoted or plain.strip()) for name, _, quoted, plain in _ASSIGNMENT.findall(text)
        )
        found = dict(pairs) | found
    return found
