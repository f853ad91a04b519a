"""The cues that the text model wrote for imported notes.

They are kept beside the memory and only indexed, so that the user's notes stay as they were.
"""

import json
from collections.abc import Sequence

from fleet_memory.core.properties import with_lists
from fleet_memory.core.records import Record, State
from fleet_memory.store.database import Repository


class ModelCues(Repository):
    def lacking(self, most: int) -> list[int]:
        """Return the numbers of imported memories that the model has not been asked about."""
        query = "SELECT number FROM memories WHERE origin != '' AND state = ? "
        query += "AND id NOT IN (SELECT memory_id FROM model_cues) LIMIT ?"
        return self._db.column(query, (State.LIVE, most))

    def put(self, memory_id: str, cues: Sequence[str]) -> None:
        self._db.execute(
            "REPLACE INTO model_cues VALUES (?, ?)",
            (memory_id, json.dumps(cues, ensure_ascii=False)),
        )

    def drop(self, memory_id: str) -> None:
        self._db.execute("DELETE FROM model_cues WHERE memory_id = ?", (memory_id,))

    def add_to(self, record: Record) -> Record:
        """Return the record as it is indexed, with the model's cues among its properties."""
        saved = record.memory.origin and self._db.one(
            "SELECT cues FROM model_cues WHERE memory_id = ?", (record.memory.id,)
        )
        if not (saved and (cues := json.loads(saved))):
            return record
        properties = with_lists(record.memory.properties, {"cues": cues})
        return record._replace(memory=record.memory._replace(properties=properties))
