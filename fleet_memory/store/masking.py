"""Masking credentials in the stored text of memories, after the scan has learnt new kinds."""

from __future__ import annotations

import json

from fleet_memory.core.errors import SecretFound
from fleet_memory.core.limits import refuse_secret
from fleet_memory.core.records import State
from fleet_memory.core.secrets import mask_secrets
from fleet_memory.store.database import Database
from fleet_memory.store.store import Store

_WAY_BACK = "`fleet-memory restore {id}` keeps it with the credential masked."


_TEXTS = (
    ("revisions", ("name", "description", "body", "properties")),
    ("index_entries", ("heading", "line", "dropped")),
)


def withhold_files_with_credentials(store: Store) -> None:
    for record in store.records.ranked(None):
        try:
            refuse_secret("\n".join(record.memory.content[:3]), "It")
        except SecretFound as error:
            store.db.execute(
                "UPDATE memories SET state = ?, file_hash = '', file_stat = '' WHERE number = ?",
                (State.WITHHELD, record.number),
            )
            reason = f"{error} {_WAY_BACK.format(id=record.memory.id)}"
            row = (record.path, record.file_stat, store.records.last_sequence(), reason)
            store.db.execute("REPLACE INTO withheld_files VALUES (?, ?, ?, ?)", row)


def mask_revisions(db: Database) -> int:
    def masked(text: str) -> str:
        return mask_secrets(text, waivers=True)

    def masked_content(saved: str) -> str:
        fields = json.loads(saved)
        fields[:3] = map(masked, fields[:3])
        return json.dumps(fields, ensure_ascii=False)

    db.connection.create_function("masked", 1, masked)
    db.connection.create_function("masked_content", 1, masked_content)
    changes = [(table, name, "masked") for table, names in _TEXTS for name in names]
    return sum(
        db.execute(
            f"UPDATE {table} SET {name} = {mask}({name}) "
            f"WHERE {name} != '' AND {name} != {mask}({name})"
        ).rowcount
        for table, name, mask in [*changes, ("proposed_changes", "content", "masked_content")]
    )
