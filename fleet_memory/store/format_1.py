"""The tables of `state.db` in format 1. They are released, so they never change."""

FORMAT_1 = """
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO meta VALUES ('store_id', json_quote(lower(hex(randomblob(8)))));

CREATE TABLE projects (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    folder TEXT NOT NULL,
    bound_to TEXT NOT NULL,
    excluded INTEGER NOT NULL
);
CREATE TABLE project_aliases (
    alias TEXT NOT NULL,
    project_id TEXT NOT NULL REFERENCES projects,
    remote TEXT NOT NULL DEFAULT '',
    birthmark TEXT NOT NULL DEFAULT '',
    UNIQUE (alias, project_id)
);

CREATE TABLE memories (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    place TEXT NOT NULL,
    name_key TEXT NOT NULL,
    state TEXT NOT NULL,
    head INTEGER NOT NULL,
    pinned INTEGER NOT NULL,
    agents TEXT NOT NULL,
    created REAL NOT NULL,
    updated REAL NOT NULL,
    origin TEXT NOT NULL,
    path TEXT NOT NULL,
    file_hash TEXT NOT NULL,
    file_stat TEXT NOT NULL,
    type TEXT NOT NULL,
    author TEXT NOT NULL,
    source TEXT NOT NULL
);
CREATE INDEX memories_by_facet ON memories (state, place, type, author, source, pinned, updated);
CREATE INDEX memories_by_name ON memories (name_key, place);
CREATE INDEX memories_by_rank ON memories (state, place, pinned, updated, agents);
CREATE INDEX memories_unusual ON memories (number)
    WHERE (state IN ('withheld', 'missing') OR agents != '[]');
CREATE INDEX memories_by_head ON memories (head);
CREATE INDEX memories_by_path ON memories (path);

CREATE TABLE revisions (
    sequence INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    parents TEXT NOT NULL,
    memory_id TEXT NOT NULL,
    number INTEGER NOT NULL,
    action TEXT NOT NULL,
    at REAL NOT NULL,
    author TEXT NOT NULL,
    name TEXT NOT NULL,
    description TEXT NOT NULL,
    type TEXT NOT NULL,
    pinned INTEGER NOT NULL,
    links TEXT NOT NULL,
    agents TEXT NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (memory_id, number)
);

CREATE TABLE links (
    source TEXT NOT NULL,
    relation TEXT NOT NULL,
    target TEXT NOT NULL,
    PRIMARY KEY (source, relation, target)
) WITHOUT ROWID;
CREATE INDEX links_by_target ON links (target);

CREATE TABLE tombstones (
    hash TEXT NOT NULL,
    memory_id TEXT NOT NULL,
    place TEXT NOT NULL,
    kind TEXT NOT NULL,
    PRIMARY KEY (hash, memory_id, place)
) WITHOUT ROWID;
CREATE INDEX tombstones_by_memory ON tombstones (memory_id);

CREATE TABLE pending_files (path TEXT PRIMARY KEY, replaces TEXT NOT NULL, data BLOB);
CREATE TABLE withheld_files (
    path TEXT PRIMARY KEY,
    file_stat TEXT NOT NULL,
    seen_at_sequence INTEGER NOT NULL,
    reason TEXT NOT NULL
);

CREATE TABLE ledger (
    key TEXT NOT NULL,
    memory_id TEXT NOT NULL,
    source TEXT NOT NULL,
    folder TEXT NOT NULL,
    source_hash TEXT NOT NULL,
    memory_hash TEXT NOT NULL,
    ours INTEGER NOT NULL,
    ties TEXT NOT NULL,
    PRIMARY KEY (key, memory_id)
) WITHOUT ROWID;
CREATE INDEX ledger_by_folder ON ledger (folder);
CREATE INDEX ledger_by_memory ON ledger (memory_id);

CREATE TABLE import_runs (source TEXT PRIMARY KEY, at REAL NOT NULL, total INTEGER NOT NULL);
CREATE TABLE import_items (
    source TEXT NOT NULL,
    name TEXT NOT NULL,
    status TEXT NOT NULL,
    path TEXT,
    detail TEXT NOT NULL,
    memory_id TEXT
);
CREATE INDEX import_items_by_memory ON import_items (memory_id);

CREATE TABLE profiles (
    agent TEXT NOT NULL,
    root TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (agent, root)
);
CREATE TABLE config_undo (path TEXT PRIMARY KEY, record TEXT NOT NULL);

CREATE TABLE sessions (
    id TEXT NOT NULL,
    agent TEXT NOT NULL,
    pid INTEGER,
    folder TEXT NOT NULL,
    transcript TEXT NOT NULL,
    launch TEXT NOT NULL,
    identity TEXT NOT NULL,
    parent TEXT NOT NULL,
    access TEXT NOT NULL,
    is_fork INTEGER NOT NULL,
    started REAL NOT NULL,
    ended REAL,
    PRIMARY KEY (id, agent)
);
CREATE INDEX sessions_by_pid ON sessions (pid, started);
CREATE INDEX sessions_by_agent ON sessions (agent, started);
CREATE INDEX sessions_by_start ON sessions (started);
CREATE INDEX sessions_by_launch ON sessions (launch);
CREATE TABLE activity (
    sequence INTEGER PRIMARY KEY,
    session TEXT NOT NULL,
    kind TEXT NOT NULL,
    memory_ids TEXT NOT NULL,
    tokens INTEGER NOT NULL,
    at REAL NOT NULL
);
CREATE INDEX activity_by_kind ON activity (session, kind, sequence);
CREATE INDEX activity_in_order ON activity (session, sequence);
CREATE TABLE usage (
    memory_id TEXT PRIMARY KEY,
    reads INTEGER NOT NULL,
    confirmations INTEGER NOT NULL,
    last_used REAL NOT NULL
) WITHOUT ROWID;

CREATE TABLE marks (
    memory_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    detail TEXT NOT NULL,
    revision INTEGER NOT NULL,
    dismissed INTEGER NOT NULL,
    PRIMARY KEY (memory_id, kind, subject)
) WITHOUT ROWID;
CREATE INDEX marks_by_subject ON marks (subject);

CREATE TABLE proposals (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    at REAL NOT NULL,
    author TEXT NOT NULL,
    reason TEXT NOT NULL,
    evidence TEXT NOT NULL
);
CREATE TABLE proposed_changes (
    proposal TEXT NOT NULL,
    memory_id TEXT NOT NULL,
    place TEXT NOT NULL,
    name_key TEXT NOT NULL,
    revision INTEGER NOT NULL,
    content TEXT,
    origin TEXT NOT NULL,
    revision_id TEXT
);
CREATE INDEX proposed_changes_by_proposal ON proposed_changes (proposal);
CREATE INDEX proposed_changes_by_memory ON proposed_changes (memory_id);
CREATE TABLE merges (
    absorbed TEXT PRIMARY KEY,
    survivor TEXT NOT NULL,
    revision INTEGER NOT NULL
) WITHOUT ROWID;
CREATE TABLE derivations (
    conversation TEXT NOT NULL,
    memory_id TEXT NOT NULL,
    PRIMARY KEY (conversation, memory_id)
) WITHOUT ROWID;
CREATE TABLE forgotten_conversations (id TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE exposures (
    session TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (session, kind, name)
) WITHOUT ROWID;
CREATE TABLE tidied_cases (hash TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE model_runs (
    at REAL NOT NULL,
    work TEXT NOT NULL,
    model TEXT NOT NULL,
    calls INTEGER NOT NULL,
    tokens INTEGER NOT NULL,
    budget INTEGER NOT NULL
);
CREATE TABLE channels (id TEXT PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE teams (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    projects TEXT NOT NULL,
    agents TEXT NOT NULL,
    member TEXT NOT NULL,
    needs_review INTEGER NOT NULL,
    last_remote TEXT NOT NULL
);
CREATE TABLE synced (
    memory_id TEXT PRIMARY KEY,
    channel TEXT NOT NULL,
    place TEXT NOT NULL,
    state TEXT NOT NULL,
    head INTEGER NOT NULL,
    blob TEXT NOT NULL,
    lineage TEXT NOT NULL
);
CREATE INDEX synced_heads ON synced (memory_id, head, blob);
CREATE TABLE synced_projects (
    id TEXT PRIMARY KEY,
    project_id TEXT NOT NULL,
    aliases TEXT NOT NULL,
    blob TEXT NOT NULL
);
CREATE TABLE held_arrivals (
    memory_id TEXT PRIMARY KEY,
    channel TEXT NOT NULL,
    blob TEXT NOT NULL,
    record TEXT NOT NULL,
    model_tried INTEGER NOT NULL
);
CREATE TABLE resolutions (
    memory_id TEXT NOT NULL,
    ours INTEGER NOT NULL,
    theirs INTEGER NOT NULL,
    result INTEGER NOT NULL,
    judgment TEXT NOT NULL,
    at REAL NOT NULL,
    PRIMARY KEY (memory_id, result)
);

CREATE TABLE grants (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    access TEXT NOT NULL,
    conversations INTEGER NOT NULL,
    client TEXT NOT NULL,
    created REAL NOT NULL,
    last_used REAL
);
CREATE TABLE grant_secrets (
    hash TEXT PRIMARY KEY,
    grant_id TEXT NOT NULL,
    use TEXT NOT NULL,
    expires REAL
);
CREATE TABLE oauth_clients (id TEXT PRIMARY KEY, record TEXT NOT NULL);

CREATE TABLE hook_claims (occasion TEXT PRIMARY KEY, route TEXT NOT NULL, at REAL NOT NULL);
"""
