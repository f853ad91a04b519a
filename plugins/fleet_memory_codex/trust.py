"""What Codex has recorded of the user's trust in our hooks."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from typing import Any

from fleet_memory.adapters.helpers import runs_us
from fleet_memory.plugin import HookTrust, Profile, read_config

_COMMANDS = ("command", "commandWindows")


def keys_of_our_hooks(profile: Profile) -> list[str]:
    """Return the keys under `hooks.state` that are about our hooks: `FILE:EVENT:GROUP:INDEX`."""
    return [key for key, _, _ in _records(profile)]


def standing(profile: Profile) -> HookTrust:
    matches = [recorded in present for _, recorded, present in _records(profile) if recorded]
    return "new" if not matches else "trusted" if all(matches) else "changed"


def _records(profile: Profile) -> Iterator[tuple[str, object, list[str]]]:
    """Yield each key of a hook of ours, the trusted hash, and its hash on each system."""
    file = profile.root / "hooks.json"
    state = read_config(profile.root / "config.toml", "hooks", "state")
    for key, record in state.items() if isinstance(state, dict) else ():
        found = re.fullmatch(r"([^\0]*):(\w+):(\d{1,4}):(\d{1,4})", key)
        if found and os.path.realpath(found[1]) == os.path.realpath(file):
            groups = read_config(file, "hooks", found[2].title().replace("_", ""))
            match groups[int(found[3]) :] if isinstance(groups, list) else None:
                case [{"hooks": list(hooks)} as group, *_]:
                    for hook in filter(runs_us, hooks[int(found[4]) :][:1]):
                        recorded = isinstance(record, dict) and record.get("trusted_hash")
                        about = (found[2], group.get("matcher"), hook)
                        yield key, recorded, [hash_of(*about, each) for each in _COMMANDS]


def hash_of(event: str, matcher: str | None, hook: Any, command: str = "command") -> str:
    """Return Codex's hash of a hook: that of its sorted JSON, with one system's command alone."""
    own = {"async": False} | (hook if isinstance(hook, dict) else {})
    own = {key: own[key] for key in own if key not in _COMMANDS} | {"command": own.get(command)}
    whole = {"event_name": event, "hooks": [own]} | ({"matcher": matcher} if matcher else {})
    text = json.dumps(whole, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return "sha256:" + hashlib.sha256(text.encode(errors="replace")).hexdigest()
