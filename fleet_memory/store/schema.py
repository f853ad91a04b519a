"""The tables of `state.db`. Format N is the result of the first N migrations; only append.

A table WITHOUT ROWID has its key's columns first: SQLite 3.40's integrity check misreads any other.
"""

import json
import os
from collections.abc import Callable

from fleet_memory.core import words
from fleet_memory.core.names import mentioned_names, name_key
from fleet_memory.core.properties import values_of
from fleet_memory.store.format_1 import FORMAT_1

_FORMAT_2 = """
CREATE TABLE index_entries (
    memory_id TEXT NOT NULL,
    folder TEXT NOT NULL,
    source TEXT NOT NULL,
    position INTEGER NOT NULL,
    is_section INTEGER NOT NULL,
    heading TEXT NOT NULL,
    line TEXT NOT NULL,
    characters INTEGER NOT NULL,
    dropped TEXT NOT NULL,
    PRIMARY KEY (memory_id, folder)
) WITHOUT ROWID;
ALTER TABLE activity ADD COLUMN reasons TEXT NOT NULL DEFAULT '';
CREATE INDEX usage_by_time ON usage (last_used);
CREATE INDEX memories_by_type ON memories (state, place, type, updated);
ALTER TABLE proposals ADD COLUMN sources TEXT NOT NULL DEFAULT '[]';
ALTER TABLE proposals ADD COLUMN notice TEXT NOT NULL DEFAULT 'start';
UPDATE meta SET value = json_set(value, '$.subagent_characters', 8000, '$.question_seconds', 120)
    WHERE key = 'settings';
INSERT INTO meta SELECT 'indexes_to_adopt', json_group_array(json_array(source, folder))
    FROM (SELECT DISTINCT source, folder FROM ledger);

UPDATE meta SET value = json_set(
    value, '$.history_across_projects', json('false'), '$.model_is_local', json('false')
) WHERE key = 'settings';
INSERT INTO meta SELECT 'scan_version', iif(EXISTS (SELECT 1 FROM meta WHERE key = 'settings')
    OR EXISTS (SELECT 1 FROM revisions), '1', 'null');

UPDATE memories SET name_key = name_key((SELECT name FROM revisions WHERE sequence = head));
UPDATE proposed_changes SET name_key = name_key(json_extract(content, '$[0]')) WHERE content != '';
DELETE FROM links WHERE target LIKE 'name:%';
INSERT OR IGNORE INTO links SELECT m.id, 'mentions', 'name:' || name_key(value)
    FROM memories m JOIN revisions ON sequence = head, json_each(mentioned_names(body))
    WHERE state NOT IN ('trashed', 'purged');
CREATE TABLE former_names (
    name_key TEXT NOT NULL,
    memory_id TEXT NOT NULL,
    PRIMARY KEY (name_key, memory_id)
) WITHOUT ROWID;
CREATE INDEX former_names_by_memory ON former_names (memory_id);
INSERT OR IGNORE INTO former_names SELECT name_key(name), memory_id
    FROM revisions JOIN memories m ON m.id = memory_id
    WHERE sequence != head AND name != '' AND name_key(name) != m.name_key;

UPDATE projects SET excluded = 2 WHERE NOT excluded AND id IN (
    SELECT a.project_id FROM project_aliases a, project_aliases b, projects p
    WHERE p.id = b.project_id AND p.excluded AND b.alias LIKE 'folder:%'
        AND instr(a.alias, b.alias || '/') = 1);

INSERT INTO meta SELECT 'remotes', json_group_object(id, json_extract(record, '$.url'))
    FROM channels;

ALTER TABLE grants ADD COLUMN trusted INTEGER NOT NULL DEFAULT 0;
DELETE FROM grant_secrets WHERE use = 'session';

CREATE TABLE days_seen (at REAL PRIMARY KEY) WITHOUT ROWID;
INSERT INTO days_seen SELECT min(at) FROM (SELECT at FROM revisions UNION SELECT at FROM activity)
    GROUP BY CAST(at / 86400 AS INTEGER);

ALTER TABLE revisions ADD COLUMN properties TEXT NOT NULL DEFAULT '';
CREATE TABLE tags (
    memory_id TEXT NOT NULL,
    tag TEXT NOT NULL,
    PRIMARY KEY (memory_id, tag)
) WITHOUT ROWID;
CREATE INDEX tags_by_name ON tags (tag);
INSERT INTO meta SELECT 'properties_to_adopt', 'true' WHERE EXISTS (SELECT 1 FROM memories);
UPDATE synced SET blob = 'unread' WHERE blob != '' AND state = 'live';
UPDATE channels SET record = json_set(record, '$.seen_tip', '');

UPDATE projects SET name = folder_name((SELECT substr(alias, 1, length(alias) - 6)
    FROM project_aliases WHERE project_id = id AND alias LIKE 'folder:%/.bare'))
    WHERE name = '.bare' AND id IN (
        SELECT project_id FROM project_aliases WHERE alias LIKE 'folder:%/.bare');
UPDATE OR IGNORE project_aliases SET alias = substr(alias, 1, length(alias) - 6)
    WHERE alias LIKE 'folder:%/.bare';

ALTER TABLE sessions ADD COLUMN process_start TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN deny TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN thread TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN branch TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN continues TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN is_headless INTEGER NOT NULL DEFAULT 0;
CREATE TABLE announced_calls (hash TEXT PRIMARY KEY, session TEXT NOT NULL, at REAL NOT NULL);
CREATE INDEX sessions_by_thread ON sessions (thread) WHERE thread != '';
CREATE TABLE threads (name TEXT PRIMARY KEY, opened REAL) WITHOUT ROWID;
CREATE TABLE pending_captures (number INTEGER PRIMARY KEY AUTOINCREMENT, record TEXT NOT NULL);
CREATE INDEX memories_captured ON memories (state) WHERE source = 'captured';
CREATE INDEX links_superseding ON links (target) WHERE relation = 'supersedes';
CREATE TABLE confirmations (
    memory_id TEXT NOT NULL,
    session TEXT NOT NULL,
    PRIMARY KEY (memory_id, session)
) WITHOUT ROWID;
CREATE TABLE unhooked_sessions (
    id TEXT NOT NULL,
    agent TEXT NOT NULL,
    folder TEXT NOT NULL,
    launch TEXT NOT NULL,
    started REAL NOT NULL,
    PRIMARY KEY (id, agent)
) WITHOUT ROWID;

CREATE TABLE sightings (memory_id TEXT PRIMARY KEY, record TEXT NOT NULL);

CREATE TABLE scanned_folders (path TEXT PRIMARY KEY, stamp TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE events (
    sequence INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    action TEXT NOT NULL,
    subject TEXT NOT NULL,
    place TEXT NOT NULL,
    session TEXT NOT NULL,
    at REAL NOT NULL
);

CREATE TABLE received_holds (id TEXT PRIMARY KEY, channel TEXT NOT NULL, proposal TEXT NOT NULL);
CREATE TABLE model_cues (memory_id TEXT PRIMARY KEY, cues TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE guards (memory_id TEXT NOT NULL,
    pattern TEXT NOT NULL,
    PRIMARY KEY (memory_id, pattern)
);
CREATE TABLE traces (memory_id TEXT PRIMARY KEY,
    purged REAL NOT NULL,
    record TEXT NOT NULL
);
CREATE TABLE safeguards (
    name TEXT PRIMARY KEY,
    lineage TEXT NOT NULL,
    changes INTEGER NOT NULL,
    mirrored INTEGER NOT NULL,
    file_stat TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO safeguards SELECT value, lower(hex(randomblob(8))),
    EXISTS (SELECT 1 FROM meta WHERE key = 'scan_version' AND value = '1'), 0, ''
    FROM (SELECT 'memories' AS value UNION SELECT 'switch');
"""

_SAFEGUARDED_2 = {
    "memories": (
        (
            "tombstones",
            "traces",
            "forgotten_conversations",
            "projects",
            "project_aliases",
            "teams",
            "guards",
        ),
        ("location",),
    ),
    "switch": (
        ("config_undo", "profiles", "grants", "grant_secrets"),
        ("wish", "settings", "dialects", "guarded", "logged_since", "remotes"),
    ),
}


def _counting_changes(name: str, tables: tuple[str, ...], keys: tuple[str, ...]) -> str:
    events = [(table, event, "1") for table in tables for event in ("INSERT", "DELETE")]
    events += [(table, "UPDATE", "1") for table in tables if table not in _NEVER_UPDATED]
    events.append(("meta", "INSERT", f"NEW.key IN ({', '.join(map(repr, keys))})"))
    return "".join(
        f"CREATE TRIGGER {name}_{table}_{event.lower()} AFTER {event} ON {table} WHEN {condition} "
        f"BEGIN UPDATE safeguards SET changes = changes + 1 WHERE name = '{name}'; END;"
        for table, event, condition in events
    )


_NEVER_UPDATED = ("tombstones", "traces", "forgotten_conversations", "profiles", "grants")
_FORMAT_2 += "".join(_counting_changes(name, *what) for name, what in _SAFEGUARDED_2.items())

_FORMAT_3 = """
ALTER TABLE revisions ADD COLUMN outdated INTEGER NOT NULL DEFAULT 0;
CREATE TABLE sent_holds (
    id TEXT PRIMARY KEY,
    memory_id TEXT NOT NULL,
    revision INTEGER NOT NULL,
    place TEXT NOT NULL,
    target TEXT NOT NULL,
    base TEXT,
    outcome TEXT NOT NULL,
    at REAL NOT NULL,
    channel TEXT NOT NULL
);
UPDATE channels SET record = json_set(
    record, '$.last_cursor', coalesce(json_extract(record, '$.seen_tip'), ''), '$.seen_tip', ''
);
CREATE TABLE guard_states (
    memory_id TEXT PRIMARY KEY,
    text_hash TEXT NOT NULL,
    version INTEGER NOT NULL,
    sent INTEGER NOT NULL,
    offered INTEGER NOT NULL
) WITHOUT ROWID;
UPDATE pending_captures SET record = json_set(record, '$[8]', '');
CREATE TABLE findings (
    memory_id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    project TEXT NOT NULL,
    origin TEXT NOT NULL,
    name TEXT NOT NULL,
    text TEXT NOT NULL,
    stage TEXT NOT NULL,
    is_for_user INTEGER NOT NULL,
    doubt TEXT NOT NULL,
    replaces TEXT NOT NULL,
    run INTEGER NOT NULL,
    is_untold INTEGER NOT NULL,
    triggers TEXT NOT NULL
);
CREATE INDEX findings_disputing ON findings (stage) WHERE replaces != '';
CREATE TABLE evidence (
    memory_id TEXT NOT NULL,
    conversation TEXT NOT NULL,
    position INTEGER NOT NULL,
    at REAL NOT NULL,
    quote TEXT NOT NULL,
    PRIMARY KEY (memory_id, conversation, position)
) WITHOUT ROWID;
CREATE INDEX revisions_with_validity ON revisions (sequence)
    WHERE properties GLOB '*valid_until*' OR properties GLOB '*only_[io]n_*';
CREATE INDEX memories_learned ON memories (place) WHERE origin GLOB 'learned:*';
CREATE TRIGGER memories_guard_states_insert AFTER INSERT ON guard_states
    BEGIN UPDATE safeguards SET changes = changes + 1 WHERE name = 'memories'; END;
CREATE TRIGGER switch_attach_insert AFTER INSERT ON meta WHEN NEW.key = 'settings_before_attach'
    BEGIN UPDATE safeguards SET changes = changes + 1 WHERE name = 'switch'; END;

ALTER TABLE model_cues RENAME TO earlier_cues;
CREATE TABLE model_cues (
    memory_id TEXT PRIMARY KEY,
    cues TEXT,
    delivery TEXT NOT NULL DEFAULT ''
) WITHOUT ROWID;
CREATE INDEX cues_lacking ON model_cues (memory_id) WHERE cues IS NULL;
CREATE INDEX cues_unsent ON model_cues (memory_id) WHERE delivery = 'unsent';
INSERT INTO model_cues SELECT m.id, cues, iif(cues IS NULL, '',
        iif(place LIKE 'team:%', 'private', 'unsent'))
    FROM memories m JOIN revisions ON sequence = head
    LEFT JOIN earlier_cues e ON e.memory_id = m.id AND cues != '[]'
    WHERE state != 'purged' AND own_cues(properties) = '';
DROP TABLE earlier_cues;

ALTER TABLE sessions ADD COLUMN worktree TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN seen REAL NOT NULL DEFAULT 0;
CREATE INDEX sessions_open ON sessions (worktree) WHERE ended IS NULL;
CREATE TABLE edits (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL,
    file TEXT NOT NULL,
    first REAL NOT NULL,
    last REAL NOT NULL,
    UNIQUE (session, file)
);

ALTER TABLE activity ADD COLUMN subject TEXT NOT NULL DEFAULT '';
CREATE TABLE tallies (
    hour INTEGER NOT NULL,
    kind TEXT NOT NULL,
    events INTEGER NOT NULL,
    memories INTEGER NOT NULL,
    tokens INTEGER NOT NULL,
    PRIMARY KEY (hour, kind)
) WITHOUT ROWID;
INSERT INTO tallies SELECT CAST(at / 3600 AS INTEGER), 'model', count(*), 0, sum(tokens)
    FROM model_runs GROUP BY 1;
CREATE TABLE irrelevant (
    memory_id TEXT NOT NULL,
    place TEXT NOT NULL,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    PRIMARY KEY (memory_id, place, kind, subject)
) WITHOUT ROWID;
"""
_OF_MEMORIES, _OF_SWITCH = _SAFEGUARDED_2["memories"], _SAFEGUARDED_2["switch"]
SAFEGUARDED = {
    "memories": ((*_OF_MEMORIES[0], "guard_states"), _OF_MEMORIES[1]),
    "switch": (_OF_SWITCH[0], (*_OF_SWITCH[1], "settings_before_attach")),
}
"""For each file of safeguards, the tables and the keys of `meta` that it mirrors."""

FUNCTIONS: dict[str, Callable[[str], str]] = {
    "name_key": name_key,
    "folder_name": os.path.basename,
    "indexed": words.indexed,
    "own_cues": lambda properties: "".join(values_of(properties, "cues")),
    "mentioned_names": lambda body: json.dumps(mentioned_names(body)),
}
"""The Python functions that migrations may call from SQL."""
MIGRATIONS = (FORMAT_1, _FORMAT_2, _FORMAT_3)
