"""Whether the embedding model is available. It is recorded, as agents filter the environment."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from fleet_memory.core import clock
from fleet_memory.recall.model_files import find_model, is_folder, may_download, network_in
from fleet_memory.store import meta
from fleet_memory.store.database import Database
from fleet_memory.store.switch_state import saved_settings

_RETRY_AFTER = 10 * clock.MINUTE


class ModelState(NamedTuple):
    name: str
    """Empty if the user has turned search by meaning off."""
    folder: Path | None
    problem: str = ""
    """Why the model can be neither used nor downloaded at present."""

    @property
    def is_obtainable(self) -> bool:
        return bool(self.name) and not self.problem


def model_state(db: Database, env: Mapping[str, str]) -> ModelState:
    name = saved_settings(db).embedding_model
    known = db.get(meta.EMBEDDING)
    known = known if known.get("name") == name else {}
    remembered = Path(known["folder"]) if known.get("folder") else None
    folder = remembered if remembered and network_in(remembered) else find_model(name, env)
    failed_lately = known.get("problem") and clock.is_recent(known["at"], _RETRY_AFTER)
    if failed_lately and (folder is None or folder == remembered):
        return ModelState(name, None, known["problem"])
    if folder or may_download(name, env) or not name:
        return ModelState(name, folder)
    lack = (
        "has no tokenizer.json and ONNX file"
        if is_folder(name)
        else "is not cached, and we are offline"
    )
    return ModelState(name, None, f"the embedding model {name} {lack}")


def record_model(db: Database, name: str, folder: Path | None, problem: str = "") -> None:
    at = clock.now() if problem else 0
    db.put(
        meta.EMBEDDING, {"name": name, "folder": str(folder or ""), "problem": problem, "at": at}
    )


def forget_failure(db: Database) -> None:
    if db.get(meta.EMBEDDING).get("problem"):
        db.put(meta.EMBEDDING, {})
