"""The one download: the embedding model, into the standard Hugging Face cache."""

import contextlib
import hashlib
import logging
import os
from collections.abc import Mapping
from pathlib import Path

from fleet_memory.core.errors import describe
from fleet_memory.core.secrets import mask_secrets
from fleet_memory.core.text import shorten
from fleet_memory.recall.model_state import ModelState, model_state, record_model
from fleet_memory.recall.profiles import NETWORK_FILES, PROFILES, TOKENIZER_FILE, hub_cache
from fleet_memory.store.store import Store


def obtain_model(store: Store, env: Mapping[str, str]) -> ModelState:
    """Download the model if needed, and return its state. A failure is recorded, not raised."""
    current = model_state(store, env)
    state = current.awaited or current
    if not state.is_obtainable:
        return current
    try:
        record_model(store, state.name, state.folder or download(state.name, hub_cache(env)))
    except Exception as error:  # the hub's client raises many kinds
        cause = mask_secrets(shorten(describe(error).partition("\n")[0], 200))
        record_model(store, state.name, None, f"{state.name} could not be fetched ({cause})")
    return model_state(store, env)


def download(model: str, cache: Path) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    if profile := PROFILES.get(model):
        for name, (_, expected) in profile.files.items():
            file = Path(hf_hub_download(model, name, revision=profile.revision, cache_dir=cache))
            with file.open("rb") as content:
                found = hashlib.file_digest(content, "sha256").hexdigest()
            if found != expected:
                file.resolve().unlink()
                file.unlink(missing_ok=True)
                raise ValueError(f"{name} does not have the expected SHA-256")
        return file.parents[name.count("/")]
    folder = Path(hf_hub_download(model, TOKENIZER_FILE, cache_dir=cache)).parent
    for name in NETWORK_FILES:
        with contextlib.suppress(RemoteEntryNotFoundError):
            hf_hub_download(model, name, cache_dir=cache)
            return folder
    raise FileNotFoundError(f"it has none of {', '.join(NETWORK_FILES)}")
