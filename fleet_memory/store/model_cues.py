"""The cues that the text model wrote for imported notes.

They are kept beside the memory and only indexed, so that the user's notes stay as they were.
"""

import json
from collections.abc import Sequence

from fleet_memory.core.properties import with_lists
from fleet_memory.core.records import Record, State
from fleet_memory.store.database import Database


def without_cues(db: Database, most: int) -> list[int]:
    """Return the numbers of imported memories that the model has not been asked about."""
    query = "SELECT number FROM memories WHERE origin != '' AND state = ? "
    query += "AND id NOT IN (SELECT memory_id FROM model_cues) LIMIT ?"
    return db.column(query, (State.LIVE, most))


def put_cues(db: Database, memory_id: str, cues: Sequence[str]) -> None:
    db.execute(
        "REPLACE INTO model_cues VALUES (?, ?)", (memory_id, json.dumps(cues, ensure_ascii=False))
    )


def drop_cues(db: Database, memory_id: str) -> None:
    db.execute("DELETE FROM model_cues WHERE memory_id = ?", (memory_id,))


def with_cues(db: Database, record: Record) -> Record:
    """Return the record as it is indexed, with the model's cues among its properties."""
    saved = record.memory.origin and db.one(
        "SELECT cues FROM model_cues WHERE memory_id = ?", (record.memory.id,)
    )
    if not (saved and (cues := json.loads(saved))):
        return record
    properties = with_lists(record.memory.properties, {"cues": cues})
    return record._replace(memory=record.memory._replace(properties=properties))
