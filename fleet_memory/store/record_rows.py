"""The query for a memory's row with all that is derived for it, and how to read that row."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from fleet_memory.core import fields
from fleet_memory.core.authorship import Step, is_the_users_rule
from fleet_memory.core.descriptions import gist_after_edit, opening_of
from fleet_memory.core.memory import Author, Content, Doubt, Memory, ScopeRef
from fleet_memory.core.records import FORGOTTEN, Record, State
from fleet_memory.core.validity import validity_of
from fleet_memory.store.links import SUCCESSORS

_BODY, _SHORT_BODY = 21 + Content._fields.index("body"), 4_000
CONTENT = ", ".join(f"r.{name}" for name in Content._fields)
STEPS = """iif(r.number = 1, r.action, (
    SELECT json_group_array(json_array(number, action, author, pinned, properties))
    FROM revisions WHERE memory_id = m.id AND number > coalesce((
        SELECT number FROM revisions WHERE memory_id = m.id
            AND (body != r.body OR description != r.description)
        ORDER BY number DESC LIMIT 1), 0)))"""
"""The revisions of the memory `m` since its text last changed, or the action of its only one."""
# A finding disputes what it would replace until the user decides, or that memory is rewritten.
# Its words stay in the project where they were typed.
_DISPUTES = """SELECT 'overruled', iif(m.place LIKE 'project:%' OR m.place LIKE 'team:%-%',
        printf('on %s the user typed "%s", which seems to mean: %s',
            date(max(e.at), 'unixepoch'), e.quote, f.text),
        'the user has since said otherwise in one project, and has yet to decide on it')
    FROM findings f CROSS JOIN evidence e ON e.memory_id = f.memory_id
    WHERE f.replaces != '' AND f.stage = 'waiting' AND instr(f.replaces, m.id) AND e.at > m.updated
        AND f.project NOT IN (SELECT id FROM projects WHERE excluded)
    GROUP BY f.memory_id"""
AFTER_CAPTURE = ", right after the capture "
"""In a correction's evidence, this precedes the id of the memory that it disputes meanwhile."""
_FOLLOWED = f"""SELECT substr(e.value, instr(e.value, '{AFTER_CAPTURE}') + {len(AFTER_CAPTURE)})
    FROM proposals o, json_each(o.evidence) e WHERE o.kind = 'correction'"""
_DESCRIBED = """iif(r.number = 1, iif(r.outdated, '', NULL), (
    SELECT iif(outdated, '', nullif(nullif(body, r.body), '')) FROM revisions
    WHERE memory_id = m.id AND number > coalesce((
        SELECT number FROM revisions WHERE memory_id = m.id AND description != r.description
        ORDER BY number DESC LIMIT 1), 0) ORDER BY outdated DESC, number LIMIT 1))"""
"""The body that the description of `m` was written for, if it has another now; '' if unknown."""
NEWEST_SUCCESSOR = f"{SUCCESSORS} ORDER BY s.created DESC"
RECORD = f"""
    SELECT m.state, m.number, m.head, r.id, m.path, m.file_hash, m.file_stat,
        m.id, m.place, p.name, r.number, m.created, m.updated, r.author, m.origin,
        (SELECT json_group_array(json_array(kind, detail)) FROM (
            SELECT kind, detail FROM marks WHERE memory_id = m.id AND NOT dismissed
            UNION ALL {_DISPUTES})),
        EXISTS (SELECT 1 FROM proposed_changes c JOIN proposals o ON o.id = c.proposal
            WHERE c.memory_id = m.id AND o.kind = 'held')
            OR EXISTS (SELECT 1 FROM held_arrivals WHERE memory_id = m.id AND channel = '')
            OR m.id IN ({_FOLLOWED}),
        (SELECT (SELECT name FROM revisions WHERE sequence = s.head) FROM {NEWEST_SUCCESSOR}),
        {STEPS},
        (SELECT coalesce(text_hash, '') FROM guards g LEFT JOIN guard_states USING (memory_id)
            WHERE g.memory_id = m.id),
        {_DESCRIBED},
        {CONTENT}
    FROM memories m JOIN revisions r ON r.sequence = m.head
    LEFT JOIN projects p ON p.id = substr(m.place, 9) AND m.place LIKE 'project:%'
"""


def record_from(row: Sequence[Any]) -> Record:
    return _cached_record(row) if len(row[_BODY]) < _SHORT_BODY else _record(row)


def _record(row: Sequence[Any]) -> Record:
    memory_id, scope_ref, project, revision, created, updated, author, origin, doubts = row[7:16]
    memory = Memory(
        memory_id,
        **fields.from_row(row[21:])._asdict(),
        scope_ref=ScopeRef.from_key(scope_ref),
        project=project,
        revision=revision,
        created=created,
        updated=updated,
        author=author_from(author),
        origin=origin,
        suspect=() if doubts == "[]" else tuple(map(Doubt._make, json.loads(doubts))),
        disputed=bool(row[16]),
        successor=row[17],
    )
    steps, guarded = _steps(row[18], memory), row[19]
    is_guarded = guarded is not None and guarded in ("", memory.content.claim_hash)
    if is_guarded or is_the_users_rule(memory, steps):
        memory = memory._replace(rule=True)
    if steps[1:] and row[0] not in FORGOTTEN:
        memory = memory._replace(author=steps[0].author)
    if row[20]:
        memory = memory._replace(gist=gist_after_edit(memory.description, row[20], memory.body))
    elif row[20] is not None:
        memory = memory._replace(gist=opening_of(memory.body))
    return Record(memory, State(row[0]), *row[1:7])


def _steps(saved: str, memory: Memory) -> list[Step]:
    if not saved.startswith("["):
        return [Step(saved, memory.author, memory.pinned)]
    rows = sorted(json.loads(saved))
    return [Step(how, author_from(by), pin, validity_of(more)) for _, how, by, pin, more in rows]


_cached_record = lru_cache(maxsize=1_024)(_record)
"""Each session's start reads hundreds of the same rows, and most have not changed."""


@lru_cache(maxsize=256)
def author_from(saved: str) -> Author:
    return Author(*json.loads(saved))
