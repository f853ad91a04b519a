"""What Codex's config files say about its memory and instructions."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from fleet_memory.plugin import Attention, Profile, read_config

_MEMORY_KEYS = (("features", "memories"), ("features", "memory_tool"), ("memories", "use_memories"))


def instruction_file(profile: Profile) -> Path:
    """Return the path of AGENTS.md, or of AGENTS.override.md, which replaces it if not blank."""
    override = profile.root / "AGENTS.override.md"
    with contextlib.suppress(OSError):
        if override.read_bytes().strip():
            return override
    return profile.root / "AGENTS.md"


def rejections(profile: Profile) -> Iterator[Attention]:
    config, hooks = profile.root / "config.toml", profile.root / "hooks.json"
    if read_config(config, "profile") is not None:
        message = f"Codex does not start with a top-level `profile` in {config}. Remove that key."
        yield Attention("rejected", message)
    if read_config(config, "mcp_servers", "fleetmem", "enabled") is False:
        message = f"{config} disables the fleetmem server. Remove its `enabled = false`."
        yield Attention("rejected", message)
    written = read_config(hooks)
    if isinstance(written, dict) and (extra := sorted(set(written) - {"hooks", "description"})):
        message = f"Codex ignores all of {hooks} because of the key {extra[0]!r}. Remove that key."
        yield Attention("rejected", message)


def overrides(profile: Profile, folders: Iterable[Path]) -> Iterator[Attention]:
    """Yield a warning for each setting that overrides ours or disables hooks."""
    user_file = profile.root / "config.toml"
    projects = read_config(user_file, "projects")
    places = dict.fromkeys([*folders, *map(Path, projects if isinstance(projects, dict) else ())])
    stronger = [place / ".codex" / "config.toml" for place in places]
    stronger += sorted(profile.root.glob("*.config.toml"))
    for file in stronger:
        enabled = [".".join(keys) for keys in _MEMORY_KEYS if read_config(file, *keys) is True]
        if enabled and file != user_file:
            cause = f"{file} sets {' and '.join(enabled)} = true"
            effect = "overrides our switch for Codex's own memory wherever that file applies"
            yield Attention("override", f"{cause}, which {effect}. Remove that entry.")
    if any(read_config(user_file, "features", flag) is False for flag in ("hooks", "codex_hooks")):
        effect = "so Codex's sessions start without the memory index."
        step = "Remove that entry from [features]."
        yield Attention("hooks_disabled", f"{user_file} turns hooks off, {effect} {step}")
