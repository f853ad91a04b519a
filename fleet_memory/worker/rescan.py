"""Masking credentials that were stored before the secret scanner could detect their kind."""

from __future__ import annotations

from fleet_memory.core.ids import new_id
from fleet_memory.core.redaction import without_private_parts
from fleet_memory.core.secrets import SCAN_VERSION, mask_secrets
from fleet_memory.store import meta
from fleet_memory.store.archive import Archive
from fleet_memory.store.masking import mask_revisions, withhold_files_with_credentials
from fleet_memory.store.store import Store
from fleet_memory.transfer.snapshots import Snapshots


def rescan(store: Store) -> None:
    """Scan all stored text again, and mask the credentials found.

    A memory's own file is the user's to change, so that memory is withheld and its file left as it
    is.
    """
    with store.writing():
        withhold_files_with_credentials(store)
        if mask_revisions(store):
            store.put(meta.PURGE_PENDING, new_id())
            store.index.discard()
    Snapshots(store).drop_credentials()
    if _mask_conversations(store.archive()) + _mask_documents(store.archive()):
        store.put(meta.PURGE_PENDING, new_id())
    store.put(meta.SCAN_VERSION, SCAN_VERSION)


def _mask_conversations(archive: Archive) -> int:
    talk, count = archive.conversations, 0
    for id_ in (each.id for each in talk.all()):
        for entry in talk.whole_turns(id_):
            if (text := mask_secrets(without_private_parts(entry.text))) != entry.text:
                with archive.transaction():
                    talk.rewrite(id_, entry._replace(text=text))
                count += 1
    return count


def _mask_documents(archive: Archive) -> int:
    stored, count = archive.documents, 0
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
