"""Masking the credentials that were stored before the scan knew their kind."""

from __future__ import annotations

import json

from fleet_memory.core.errors import SecretFound
from fleet_memory.core.ids import new_id
from fleet_memory.core.limits import refuse_secret
from fleet_memory.core.redaction import without_private_parts
from fleet_memory.core.secrets import SCAN_VERSION, mask_secrets
from fleet_memory.store.conversations import Conversations
from fleet_memory.store.database import Database
from fleet_memory.store.documents import Documents
from fleet_memory.store.records import State
from fleet_memory.store.store import Store
from fleet_memory.transfer.snapshots import Snapshots

SCANNED = "scan_version"
"""None for a store that began with today's scan."""
_WAY_BACK = "`fleet-memory restore {id}` keeps it with the credential masked."
_TEXTS = (
    ("revisions", ("name", "description", "body", "properties")),
    ("index_entries", ("heading", "line", "dropped")),
)


def rescan(store: Store) -> None:
    """A memory's own file is the user's to change, so it is withheld and left as it is."""
    with store.writing():
        _withhold_files(store)
        if _mask_memories(store.db):
            store.db.put("purge_pending", new_id())
            store.index.discard()
    Snapshots(store).drop_credentials()
    if _mask_conversations(store.archive()) + _mask_documents(store.archive()):
        store.db.put("purge_pending", new_id())
    store.db.put(SCANNED, SCAN_VERSION)


def _withhold_files(store: Store) -> None:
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


def _mask_memories(db: Database) -> int:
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


def _mask_conversations(archive: Database) -> int:
    talk, count = Conversations(archive), 0
    for id_ in archive.column("SELECT id FROM conversations"):
        for entry in talk.whole_turns(id_):
            if (text := mask_secrets(without_private_parts(entry.text))) != entry.text:
                with archive.transaction():
                    talk.rewrite(id_, entry._replace(text=text))
                count += 1
    return count


def _mask_documents(archive: Database) -> int:
    stored, count = Documents(archive), 0
    for source in stored.sources():
        for document in stored.of(source.name).values():
            whole = stored.whole_text(document.text)
            text, title = mask_secrets(whole), mask_secrets(document.title)
            if (text, title) != (whole, document.title):
                with archive.transaction():
                    stored.put(document._replace(title=title), text)
                    stored.delete(source.name, [])
                count += 1
    return count
