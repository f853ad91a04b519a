"""What Claude Code's settings files say about its memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from fleet_memory.plugin import Attention, Profile, read_config

OFF_VARIABLE = "CLAUDE_CODE_DISABLE_AUTO_MEMORY"


def project_files(profile: Profile, folder: Path) -> list[Path]:
    """The strongest first."""
    files = [folder / ".claude" / name for name in ("settings.local.json", "settings.json")]
    return [file for file in files if file != profile.root / "settings.json"]


def memory_directory(profile: Profile, files: Iterable[Path]) -> tuple[Path | None, str]:
    """Where `autoMemoryDirectory` moves the notes, and a sentence that says so."""
    for file in files:
        value = read_config(file, "autoMemoryDirectory")
        if not isinstance(value, str) or not value:
            continue
        if value.startswith("~/"):
            return profile.user_home / value[2:], f"autoMemoryDirectory in {file} names it"
        if value.startswith("/"):
            return Path(value), f"autoMemoryDirectory in {file} names it"
        return None, f"Claude Code ignores the relative autoMemoryDirectory {value!r} in {file}"
    return None, ""


def overrides(profile: Profile, folders: Iterable[Path]) -> Iterator[Attention]:
    """The settings that beat ours."""
    user_file = profile.root / "settings.json"
    files = [file for folder in dict.fromkeys(folders) for file in project_files(profile, folder)]
    for file in files:
        value = read_config(file, "env", OFF_VARIABLE)
        if value is not None and str(value).lower() in ("0", "false", "no", "off"):
            yield Attention(
                "override",
                f"{file} sets {OFF_VARIABLE}={value}, which turns Claude Code's own memory back "
                "on there. Remove that entry.",
            )
    for file in (user_file, *files):
        if read_config(file, "disableAllHooks") is True:
            yield Attention(
                "hooks_disabled",
                f"{file} sets disableAllHooks, so sessions start without the memory index. "
                "Remove that entry.",
            )
