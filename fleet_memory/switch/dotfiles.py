"""Warnings about edited config files that are tracked in git."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

from fleet_memory.adapters.machine import Machine
from fleet_memory.core.attention import Attention
from fleet_memory.platform.checkout import find_checkout


def tracked_file_attention(machine: Machine, paths: Iterable[Path]) -> Iterator[Attention]:
    for path in paths:
        target = Path(os.path.realpath(path))
        checkout = find_checkout(target.parent)
        if checkout.git_dir and _is_tracked(machine, target):
            yield Attention(
                "tracked",
                f"{path} is tracked in git ({checkout.worktree}). Our entries do nothing on a "
                "machine without fleet-memory, but the agent's own memory would be off there too.",
            )


def _is_tracked(machine: Machine, file: Path) -> bool:
    command = ["git", "--literal-pathspecs", "ls-files", "--error-unmatch", "--", file.name]
    env = {name: value for name, value in machine.env.items() if not name.startswith("GIT_")}
    try:
        done = subprocess.run(command, cwd=file.parent, env=env, capture_output=True, timeout=10)
    except (OSError, subprocess.SubprocessError):
        return False
    return done.returncode == 0
