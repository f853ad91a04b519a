"""Erasing purged text from all that was derived from it, and credentials that a new scan finds."""

from fleet_memory.core import words
from fleet_memory.core.errors import is_damage, tolerating
from fleet_memory.core.ids import new_id
from fleet_memory.core.memory import Scope
from fleet_memory.core.quotation import words_of
from fleet_memory.core.records import ProposalKind, State
from fleet_memory.core.redaction import without_private_parts
from fleet_memory.core.secrets import SCAN_VERSION, mask_secrets
from fleet_memory.learn.erasure import erase_learned
from fleet_memory.platform.files import remove_tree
from fleet_memory.platform.locks import locked
from fleet_memory.store import meta
from fleet_memory.store.archive import Archive
from fleet_memory.store.backups import backups_of, check_integrity, erase_backups, is_archive_lost
from fleet_memory.store.masking import mask_revisions, withhold_files_with_credentials
from fleet_memory.store.store import Store
from fleet_memory.store.traces import ERASED, TurnMatcher, blank_trace, purged_traces
from fleet_memory.transfer.snapshots import Snapshots


def erase_traces(store: Store) -> None:
    if not store.get(meta.PURGE_PENDING):
        return
    with tolerating(is_damage):
        _purge_derived_memories(store)
        erase_learned(store)
    home, pending = store.home, store.get(meta.PURGE_PENDING)
    # The archive comes last, so that damage to it keeps nothing else from being erased.
    is_index_clean = store.index.erase_deleted()
    # The copies of a database that was lost or damaged are all that is left of it.
    is_rebuilt = store.get(meta.REBUILT) and backups_of(home, home.state)
    if not is_rebuilt:
        erase_backups(home, home.state)
    Snapshots(store).erase_purged()
    _erase_mirrors(store)
    for file in home.relay.glob("*"):  # parts of an index that no hook came for
        file.unlink(missing_ok=True)
    for file in home.launches.glob("*/prompts/*"):
        file.write_bytes(b"")  # a launch that is about to start needs the file to be there
    is_state_clean = store.empty_wal()
    _erase_forgotten_conversations(store)
    _erase_turns(store)
    is_lost = is_rebuilt or is_archive_lost(home)
    if is_lost or (backups_of(home, home.archive) and check_integrity(home.archive)):
        store.archive().erase_deleted()
        return
    erase_backups(home, home.archive)
    if store.archive().erase_deleted() and is_index_clean and is_state_clean:
        with store.transaction():
            if store.get(meta.PURGE_PENDING) == pending:  # else another one has begun
                store.put(meta.PURGE_PENDING, None)


def _erase_mirrors(store: Store) -> None:
    """Delete the sync mirrors, which hold old commits. The next sync fetches only the latest."""
    if store.home.mirrors.exists():
        with locked(store.home.lock("sync"), 0):
            remove_tree(store.home.mirrors)


def _erase_forgotten_conversations(store: Store) -> None:
    conversations = store.archive().conversations
    if ids := list(filter(conversations.get, store.derivations.forgotten())):
        with conversations.transaction():
            conversations.delete(ids)


def _purge_derived_memories(store: Store) -> None:
    """Purge the memories that the text model derived from the turns about to be erased."""
    talk, done = store.archive().conversations, store.archive().get(meta.TURNS_ERASED)
    finder = TurnMatcher(each for id_, each in purged_traces(store).items() if id_ not in done)
    for id_ in store.derivations.sources() if finder else ():
        turns = finder.turns(id_, talk.whole_turns(id_))
        if said := set(words.terms(" ".join(e.text for turn in turns for e in turn), None)):
            _purge_derived_from(store, id_, said)


def _purge_derived_from(store: Store, conversation: str, said: set[str]) -> None:
    """Purge the memories derived from this conversation that repeat the erased words in `said`.

    A summary covers every turn, so it always goes. Any other memory goes if at least a third of its
    words are in `said`.
    """
    with store.writing() as writer:
        built = store.derivations.built_from([conversation])
        for held in writer.proposals.all(ProposalKind.HELD):
            if any(change.memory_id in built for change in held.changes):
                writer.proposals.drop(held.id)
        for record in filter(None, map(store.records.get, built)):
            memory, own = record.memory, set(words.terms(words_of(record.memory.body), None))
            repeats = memory.scope is Scope.THREAD or len(own & said) * 3 >= len(own)
            if repeats and record.state is not State.PURGED:
                writer.purge(record)
                # Its other facts were not purged, so the turns that have them stay.
                blank_trace(store, memory.id)


def _erase_turns(store: Store) -> None:
    """Erase the archived conversation turns that tell of a purged memory.

    The archive itself records which memories are done, so a restored backup is processed again.
    """
    talk, done = store.archive().conversations, store.archive().get(meta.TURNS_ERASED)
    traces = {id_: each for id_, each in purged_traces(store).items() if id_ not in done}
    finder, counts = TurnMatcher(traces.values()), dict.fromkeys(traces, 0)
    for id_ in (each.id for each in talk.all()) if finder else ():
        entries = talk.whole_turns(id_)
        if positions := finder.positions(id_, entries):
            for memory_id, trace in traces.items():
                counts[memory_id] += len(list(TurnMatcher([trace]).turns(id_, entries)))
            with talk.transaction():
                for entry in (each for each in entries if each.position in positions):
                    talk.rewrite(id_, entry._replace(text=ERASED))
    store.archive().put(meta.TURNS_ERASED, done | counts)


def rescan(store: Store) -> None:
    """Scan all stored text again, and mask the credentials found.

    A memory's own file is the user's to change, so the memory is withheld and the file left alone.
    """
    with store.writing():
        withhold_files_with_credentials(store)
        if mask_revisions(store):
            store.put(meta.PURGE_PENDING, new_id())
            store.index.discard()
    Snapshots(store).drop_credentials()
    erase_learned(store)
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
