"""The progress of embedding, for commands that report it or wait for it."""

import contextlib
import sqlite3
from collections.abc import Mapping

from fleet_memory.core.errors import Attention, is_damage, tolerating
from fleet_memory.platform.worker import wake_worker
from fleet_memory.recall.model_state import model_state
from fleet_memory.recall.profiles import PROFILES, is_folder, profile_of
from fleet_memory.store import meta
from fleet_memory.store.archive_vectors import CORPORA
from fleet_memory.store.index_vectors import Vectors
from fleet_memory.store.store import Store


def waiting_to_be_embedded(store: Store, env: Mapping[str, str]) -> int:
    """Return how many memories and passages await embedding; 0 if no model is available."""
    model = model_state(store, env)
    if not (store.persistent and model.is_obtainable):
        return 0
    store.index.catch_up()
    passages = 0
    if store.home.archive.exists():
        with tolerating(is_damage):  # which `status` reports by itself
            passages = sum(store.archive().vectors(c).unembedded(model.name) for c in CORPORA)
    return Vectors(store.index).unembedded(model.name) + passages


def request_embedding(store: Store, env: Mapping[str, str]) -> None:
    if waiting_to_be_embedded(store, env):
        wake_worker(store.home, env)


def search_state(store: Store, env: Mapping[str, str]) -> str:
    model = model_state(store, env)
    if not model.is_obtainable:
        return f"by words only: {model.problem or 'embedding_model is empty'}"
    waiting = waiting_to_be_embedded(store, env)
    remarks = [f"{waiting:,} still to embed"] if waiting else []
    if model.awaited:
        until = model.awaited.problem or f"{model.awaited.name} is being downloaded"
        remarks.append(f"with the English model, since {until}")
    if model.folder and not profile_of(model.folder).calibration:
        remarks.append("packs go by words alone, since no floor is fitted for this model")
    return "; ".join(["by meaning and words", *remarks])


def download_attention(store: Store, env: Mapping[str, str]) -> list[Attention]:
    current = model_state(store, env)
    model = current.awaited or current
    if model.folder or not model.name or is_folder(model.name):
        return []
    size = f" ({PROFILES[model.name].megabytes} MB)" if model.name in PROFILES else ""
    about = f"{model.name}{size} from huggingface.co"
    command = "fleet-memory config set embedding_model"
    if current.awaited:
        news = f"Search by meaning moves to a multilingual model, and downloads {about}."
        choice = f"To stay with the English one, run `{command} {current.name}`."
    else:
        news = f"Search by meaning needs one download, the embedding model {about}."
        choice = f"To do without, run `{command} ''` first."
    return [Attention("download", f"{news} {choice}")]


def model_change_notice(store: Store, env: Mapping[str, str]) -> str:
    """Tell a home that uses the English model, once, that the multilingual one is coming."""
    if store.get(meta.MODEL_CHANGE_TOLD) or not model_state(store, env).awaited:
        return ""
    with contextlib.suppress(sqlite3.Error):
        store.put(meta.MODEL_CHANGE_TOLD, True)
    return download_attention(store, env)[0].message
