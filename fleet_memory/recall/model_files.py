"""Where the embedding model's files are, found without importing the hub's client."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

from fleet_memory.platform.home import expand
from fleet_memory.recall.profiles import PROFILES, UNKNOWN, ModelProfile

TOKENIZER_FILE = "tokenizer.json"
NETWORK_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")


def is_folder(model: str) -> bool:
    return model.startswith(("/", "~"))


def hub_cache(env: Mapping[str, str]) -> Path:
    """Return the standard Hugging Face cache folder."""
    hf_home = env.get("HF_HOME") or f"{env.get('XDG_CACHE_HOME') or '~/.cache'}/huggingface"
    return expand(env.get("HF_HUB_CACHE") or f"{hf_home}/hub", env)


def may_download(model: str, env: Mapping[str, str]) -> bool:
    offline = env.get("HF_HUB_OFFLINE", "").lower() in ("1", "true", "yes", "on")
    return bool(model) and not (offline or is_folder(model))


def network_in(folder: Path) -> Path | None:
    """Return the model's ONNX file, or None if the folder lacks it or the tokenizer."""
    found = (folder / name for name in NETWORK_FILES if os.path.isfile(folder / name))
    return next(found, None) if os.path.isfile(folder / TOKENIZER_FILE) else None


def profile_of(folder: Path) -> ModelProfile:
    """Return the profile of the model in a folder, going by the sizes of its files."""
    for profile in PROFILES.values():
        with contextlib.suppress(OSError):
            if all(
                os.path.getsize(folder / name) == size for name, (size, _) in profile.files.items()
            ):
                return profile
    return UNKNOWN


def holds_a_model(folder: Path) -> bool:
    return bool(profile_of(folder).name or network_in(folder))


def find_model(model: str, env: Mapping[str, str]) -> Path | None:
    if is_folder(model):
        folders = [expand(model, env)]
    else:
        repository = hub_cache(env) / f"models--{model.replace('/', '--')}"
        folders = sorted(repository.glob("snapshots/*")) if model else []
    return next(filter(holds_a_model, folders), None)
