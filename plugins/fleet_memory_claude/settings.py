"""What Claude Code's settings files say about its memory."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from fleet_memory.plugin import Attention, Machine, Profile, full_path, read_config

OFF_VARIABLE = "CLAUDE_CODE_DISABLE_AUTO_MEMORY"
_BASE_VARIABLE = "CLAUDE_CODE_REMOTE_MEMORY_DIR"
_FOLDER_VARIABLE = "CLAUDE_COWORK_MEMORY_PATH_OVERRIDE"
MOVING_VARIABLES = frozenset((_BASE_VARIABLE, _FOLDER_VARIABLE))
_TYPES: dict[tuple[str, ...], type] = {
    ("model",): str,
    ("cleanupPeriodDays",): int,
    ("includeCoAuthoredBy",): bool,
    ("autoMemoryDirectory",): str,
    ("permissions", "deny"): list,
    ("permissions", "ask"): list,
}


def instruction_file(machine: Machine, root: Path) -> Path:
    """Return the file for our instruction note: CLAUDE.md, or else a rules file.

    The rules file is used if creating CLAUDE.md would hide the file that Muse Code falls back to
    after it.
    """
    home = machine.home
    config = machine.folder("XDG_CONFIG_HOME") or home / ".config"
    muse = (config / "muse", home / ".local/bin/muse")
    has_muse = any(map(os.path.exists, muse)) or machine.which("muse")
    would_create = root == home / ".claude" and not os.path.exists(root / "CLAUDE.md")
    would_hide = would_create and has_muse and os.path.exists(home / ".codex/AGENTS.md")
    return root / ("rules/fleet-memory.md" if would_hide else "CLAUDE.md")


def rejections(profile: Profile) -> Iterator[Attention]:
    """Yield a warning for each common setting whose wrong type makes Claude Code skip the file."""
    file = profile.root / "settings.json"
    for keys, expected in _TYPES.items():
        if not isinstance(read_config(file, *keys), expected | None):
            cause = f"because {'.'.join(keys)} has the wrong type. Correct that value."
            message = f"Claude Code ignores all of {file}, our entries too, {cause}"
            yield Attention("rejected", message)


def project_files(profile: Profile, folder: Path) -> list[Path]:
    """Return the paths of a project's settings files, highest precedence first."""
    files = [folder / ".claude" / name for name in ("settings.local.json", "settings.json")]
    return [file for file in files if file != profile.root / "settings.json"]


def memory_base(profile: Profile) -> Path:
    """Return the folder that holds the notes' `projects` and `agent-memory`."""
    return _named_by(profile, _BASE_VARIABLE) or profile.root


def _named_by(profile: Profile, variable: str) -> Path | None:
    """The user's settings beat the shell. A project's cannot set these."""
    written = read_config(profile.root / "settings.json", "env", variable)
    value = str(written or profile.details.get(variable))
    return None if value.startswith("~") else full_path(value, profile.user_home)


def memory_directory(profile: Profile, files: Iterable[Path]) -> tuple[Path | None, str]:
    """Return the folder that a variable or setting moves the notes to, if any, and a remark."""
    if folder := _named_by(profile, _FOLDER_VARIABLE):
        return folder, f"{_FOLDER_VARIABLE} names it"
    for file in files:
        value = read_config(file, "autoMemoryDirectory")
        if not isinstance(value, str) or not value:
            continue
        if folder := full_path(value, profile.user_home):
            return folder, f"autoMemoryDirectory in {file} names it"
        return None, f"Claude Code ignores the relative autoMemoryDirectory {value!r} in {file}"
    return None, ""


def overrides(profile: Profile, folders: Iterable[Path]) -> Iterator[Attention]:
    """Yield a warning for each setting that overrides ours or disables hooks."""
    files = [file for folder in dict.fromkeys(folders) for file in project_files(profile, folder)]
    for file in files:
        value = read_config(file, "env", OFF_VARIABLE)
        if value is not None and str(value).lower() in ("0", "false", "no", "off"):
            effect = "which turns Claude Code's own memory back on there. Remove that entry."
            yield Attention("override", f"{file} sets {OFF_VARIABLE}={value}, {effect}")
    for file in (profile.root / "settings.json", *files):
        if read_config(file, "disableAllHooks") is True:
            message = f"{file} sets disableAllHooks, so sessions start without the memory index."
            yield Attention("hooks_disabled", f"{message} Remove that entry.")
