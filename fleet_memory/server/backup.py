"""A copy of the whole database in one file, which restores into SQLite and PostgreSQL alike."""

from __future__ import annotations

import gzip
import json
import os
import tempfile
import zlib
from pathlib import Path

import sqlalchemy as sa

from fleet_memory.core.errors import InvalidInput
from fleet_memory.server.tables import metadata

_HEADER = {"fleet-memory team-server backup": 1}
_END = "end"
_BATCH = 1_000


def back_up(engine: sa.Engine, file: Path) -> int:
    """Write the database as it is at one moment, and return the number of rows."""
    if os.path.lexists(file):
        raise InvalidInput(f"{file} exists. Give a new file.")
    count, is_sqlite = 0, engine.name == "sqlite"
    with engine.connect() as db, tempfile.NamedTemporaryFile(dir=file.parent) as staged:
        if is_sqlite:
            db.exec_driver_sql("BEGIN")
        else:
            db.execution_options(isolation_level="REPEATABLE READ")
        with gzip.open(staged, "wt", 6, encoding="utf-8") as lines:
            print(json.dumps(_HEADER), file=lines)
            for name, table in metadata.tables.items():
                rows = db.execute(sa.select(table).execution_options(yield_per=_BATCH)).mappings()
                for batch in rows.partitions():
                    print(json.dumps([name, list(map(dict, batch))]), file=lines)
                    count += len(batch)
            print(json.dumps([_END, []]), file=lines)
        if not count:
            raise InvalidInput("That database is empty, so nothing was written. Check --database.")
        staged.flush()
        os.fsync(staged.fileno())
        os.link(staged.name, file)
    return count


def restore(engine: sa.Engine, file: Path) -> int:
    """Fill an empty database from a backup, wholly or not at all, and return the number of rows."""
    count = 0
    with engine.begin() as db:
        if any(db.execute(sa.select(table).limit(1)).first() for table in metadata.tables.values()):
            raise InvalidInput(
                "The database is not empty. Restore into a new one, with --database."
            )
        try:
            with gzip.open(file, "rt", encoding="utf-8") as lines:
                if json.loads(lines.readline(1_000)) != _HEADER:
                    raise ValueError
                name = ""
                for name, rows in map(json.loads, lines):
                    if rows:
                        db.execute(metadata.tables[name].insert(), rows)
                        count += len(rows)
                if name != _END:
                    raise EOFError
        except (gzip.BadGzipFile, zlib.error, EOFError, ValueError, KeyError, TypeError):
            raise InvalidInput(f"{file} is no whole backup of a team server.") from None
    return count
