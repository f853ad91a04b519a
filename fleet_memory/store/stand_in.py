"""A store in memory that has the safeguards, for when `state.db` is damaged or being rebuilt."""

import contextlib
from collections.abc import Collection

from fleet_memory.core.errors import FleetMemoryError
from fleet_memory.core.ids import digest
from fleet_memory.core.memory import Content
from fleet_memory.platform import files
from fleet_memory.platform.home import Home
from fleet_memory.store import memory_files
from fleet_memory.store.change import Action, Change, FileState
from fleet_memory.store.principal import OWNER
from fleet_memory.store.safeguards import Safeguards
from fleet_memory.store.store import Store
from fleet_memory.store.writer import Writer


class StandIn(Store):
    """It writes no file and waits for no lock. It has only the memories that are asked for."""

    def __init__(self, home: Home) -> None:
        super().__init__(home, in_memory=True)
        Safeguards(self.db, home).check()

    def load(self, memory_ids: Collection[str]) -> None:
        writer, wanted = Writer(self), {f"id: {each}".encode(): each for each in memory_ids}
        for file in self.home.memories.rglob("*.md"):
            with contextlib.suppress(FleetMemoryError, OSError), self.db.transaction():
                data = memory_files.read(file)
                head = data[:1_000].replace(b'"', b"").replace(b"'", b"")
                for memory_id in (id_ for line, id_ in wanted.items() if line in head):
                    path = file.relative_to(self.home.memories).as_posix()
                    state = FileState(path, digest(data), files.signature_on_disk(file) or "")
                    scope_ref = writer.folders.scope_ref_of(path)
                    content = _content(data, file.stem)
                    change = Change(Action.HAND_EDIT, OWNER, scope_ref, content, memory_id)
                    writer.apply(change._replace(file=state))


def _content(data: bytes, stem: str) -> Content:
    try:
        return memory_files.parse(data, stem).content
    except FleetMemoryError:
        return Content(stem, "Its file cannot be read.", "")
