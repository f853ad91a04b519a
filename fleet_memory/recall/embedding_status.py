"""The progress of embedding, for commands that report it or wait for it."""

from __future__ import annotations

from collections.abc import Mapping

from fleet_memory.core.attention import Attention
from fleet_memory.core.errors import is_damage, tolerating
from fleet_memory.platform.worker import wake_worker
from fleet_memory.recall.model_state import model_state
from fleet_memory.store.documents import Documents
from fleet_memory.store.index_vectors import Vectors
from fleet_memory.store.store import Store


def waiting_to_be_embedded(store: Store, env: Mapping[str, str]) -> int:
    """Return how many memories and passages await embedding; 0 if no model is available."""
    model = model_state(store.db, env)
    if not (store.persistent and model.is_obtainable):
        return 0
    store.index.catch_up()
    passages = _unembedded_passages(store, model.name)
    return Vectors(store.index).unembedded(model.name) + passages


def request_embedding(store: Store, env: Mapping[str, str]) -> None:
    if waiting_to_be_embedded(store, env):
        wake_worker(store.home, env)


def search_state(store: Store, env: Mapping[str, str]) -> str:
    model = model_state(store.db, env)
    if not model.is_obtainable:
        return f"by words only: {model.problem or 'embedding_model is empty'}"
    waiting = waiting_to_be_embedded(store, env)
    return "by meaning and words" + (f"; {waiting:,} still to embed" if waiting else "")


def download_attention(store: Store, env: Mapping[str, str]) -> list[Attention]:
    model = model_state(store.db, env)
    if model.folder or not model.name or model.name.startswith(("/", "~")):
        return []
    message = (
        f"Search by meaning needs one download, the embedding model {model.name} from "
        "huggingface.co. To do without, run `fleet-memory config set embedding_model ''` first."
    )
    return [Attention("download", message)]


def _unembedded_passages(store: Store, model: str) -> int:
    if store.home.archive.exists():
        with tolerating(is_damage):  # which `status` reports by itself
            return Documents(store.archive()).unembedded(model)
    return 0
