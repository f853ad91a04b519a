import contextlib
import json

import pytest

from fleet_memory.platform import files
from fleet_memory.store import safeguards


@pytest.fixture
def store(on_world, no_worker):
    return on_world.open_store()


def write_news(store, conversation_id):
    """Rewrite the file as a newer database would that has forgotten this conversation."""
    path = safeguards.path_of(store.home, "memories")
    saved = json.loads(path.read_bytes())
    saved["changes"] += 10
    saved["tables"]["forgotten_conversations"] = [[conversation_id]]
    files.write_atomically(path, json.dumps(saved).encode())


def test_a_changed_file_is_read_once(store, monkeypatch):
    write_news(store, "c1")
    read, paths = safeguards._read, []
    monkeypatch.setattr(safeguards, "_read", lambda path: paths.append(path) or read(path))
    safeguards.Safeguards(store.db, store.home).check()
    assert store.derivations.forgotten() == {"c1"}
    assert paths == [safeguards.path_of(store.home, "memories")]


def test_a_file_that_changes_before_the_lock_is_taken_is_read_again(store, monkeypatch):
    write_news(store, "c1")
    transaction = store.db.transaction

    @contextlib.contextmanager
    def after_another_writer():
        monkeypatch.setattr(store.db, "transaction", transaction)
        write_news(store, "later")
        with transaction():
            yield

    monkeypatch.setattr(store.db, "transaction", after_another_writer)
    safeguards.Safeguards(store.db, store.home).check()
    assert store.derivations.forgotten() == {"later"}
