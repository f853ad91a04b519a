"""Reading a source's notes as the memories that they stand for."""

from dataclasses import replace

from fleet_memory.adapters.agent import Source
from fleet_memory.adapters.manager import adapter_errors
from fleet_memory.adapters.notes.records import Note, NoteStore
from fleet_memory.core.limits import NAME_CHARACTERS
from fleet_memory.core.memory import Subagent
from fleet_memory.core.secret_masking import masked_content, secret_in
from fleet_memory.core.text import shorten
from fleet_memory.store.store import Store


def read_store(store: Store, source: Source, note_store: NoteStore) -> list[Note]:
    with adapter_errors(source):
        notes = list(source.read(note_store))
    notes = [note for note in notes if not (note.is_hint and _had_a_file(store, note))]
    if not note_store.subagent:
        return notes
    subagent = Subagent(source.name, note_store.subagent)
    return [_as_own_note(note, subagent) for note in notes]


def masked_note(note: Note) -> Note:
    """Return the note with its credentials masked. Its hash stays that of the original."""
    secret = secret_in(note.content)
    if secret is None:
        return note
    found, stem = f"({secret.rule}: {secret.hint})", note.path.stem
    note = replace(note, content=masked_content(original := note.content), holds_secret=True)
    if not any(map(str.isalnum, note.content.description + note.content.body)):
        return replace(note, problem=f"It holds only a credential {found}.")
    # A memory keeps its note's path, as its origin.
    if note.section is None and masked_content(original._replace(name=stem)).name != stem:
        return replace(note, problem=f"Its file's name holds a credential {found}. Rename it.")
    caveat = f"A credential in it {found} is masked in the memory. The note is left as it is."
    return replace(note, caveat=f"{note.caveat} {caveat}".lstrip())


def _had_a_file(store: Store, hint: Note) -> bool:
    """Return whether a hint's note once had a file, whose memory the hint must not replace."""
    for transfer_base in store.ledger.for_key(hint.key):
        record = store.records.get(transfer_base.memory_id)
        if transfer_base.source_hash != hint.hash and (record is None or record.memory.body):
            return True
    return False


def _as_own_note(note: Note, subagent: Subagent) -> Note:
    name = shorten(subagent.qualified(note.content.name), NAME_CHARACTERS)
    return replace(note, content=note.content._replace(name=name, agents=(subagent.audience,)))
