"""Whether the embedding model is available. It is recorded, as agents filter the environment."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from fleet_memory.core import clock
from fleet_memory.core.memory import DEFAULT_MODEL
from fleet_memory.recall.profiles import MINILM, find_model, holds_a_model, is_folder, may_download
from fleet_memory.store import meta
from fleet_memory.store.store import Store

_RETRY_AFTER = 10 * clock.MINUTE


class ModelState(NamedTuple):
    name: str
    """Empty if the user has turned search by meaning off."""
    folder: Path | None
    problem: str = ""
    """Why the model can be neither used nor downloaded at present."""
    awaited: "ModelState | None" = None
    """The configured model, while it is not downloaded yet and this one is used instead."""

    @property
    def is_obtainable(self) -> bool:
        return bool(self.name) and not self.problem


def model_state(store: Store, env: Mapping[str, str]) -> ModelState:
    """Return the state of the model to use now."""
    known = store.get(meta.EMBEDDING)
    state = _state_of(store.settings().embedding_model, known, env)
    if state.name == DEFAULT_MODEL and not state.folder and (folder := _stand_in(known)):
        return ModelState(MINILM.name, folder, awaited=state)
    return state


def _stand_in(known: Mapping[str, Any]) -> Path | None:
    """Return the folder of the English model, if this home has been using that."""
    folder = known.get("folder" if known.get("name") == MINILM.name else "stand_in")
    return Path(folder) if folder and holds_a_model(Path(folder)) else None


def _state_of(name: str, known: Mapping[str, Any], env: Mapping[str, str]) -> ModelState:
    known = known if known.get("name") == name else {}
    remembered = Path(known["folder"]) if known.get("folder") else None
    folder = remembered if remembered and holds_a_model(remembered) else find_model(name, env)
    failed_lately = known.get("problem") and clock.is_recent(known["at"], _RETRY_AFTER)
    if failed_lately and (folder is None or folder == remembered):
        return ModelState(name, None, known["problem"])
    if folder or may_download(name, env) or not name:
        return ModelState(name, folder)
    lack = "is not cached, and we are offline"
    if is_folder(name):
        lack = "has no tokenizer.json and ONNX file"
    return ModelState(name, None, f"the embedding model {name} {lack}")


def record_model(store: Store, name: str, folder: Path | None, problem: str = "") -> None:
    at = clock.now() if problem else 0
    record = {"name": name, "folder": str(folder or ""), "problem": problem, "at": at}
    stand_in = _stand_in(store.get(meta.EMBEDDING)) if problem or not folder else None
    store.put(meta.EMBEDDING, record | ({"stand_in": str(stand_in)} if stand_in else {}))


def forget_failure(store: Store) -> None:
    if (known := store.get(meta.EMBEDDING)).get("problem"):
        record_model(store, known["name"], None)
