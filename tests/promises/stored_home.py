"""A packed home, and moving it to where a test runs."""

import contextlib
import json
import re
import shutil
import sqlite3
import tarfile
from pathlib import Path

from fleet_memory.platform.files import try_lock

ROOT = Path("/tmp/stored-home")
CONFIGS = {
    ".claude/settings.json": '{\n\t"autoMemoryEnabled": true\n}\n',
    ".codex/config.toml": "# mine\n[features]\nmemories = true\n",
}
READINGS = (
    *("list --all", "list --trash", "show deploys", "log deploys", "review list", "config get"),
    *("conversations", "conversations read s1", "documents", "documents show handbook text"),
    *("projects", "snapshots", "teams", "tokens", "sessions show s1", "guard"),
)


@contextlib.contextmanager
def without_worker(world):
    """It would go by the real clock."""
    world.store.mkdir(0o700, exist_ok=True)
    with open(try_lock(world.store / "worker.lock", is_shared=False), "rb"):
        yield


def unpack(archive, world):
    """Gives when it was packed, and what the commands said then."""
    shutil.rmtree(world.home)
    with tarfile.open(archive) as tar:
        tar.extractall(world.root, filter="tar")
    moves = [(str(ROOT), str(world.root)), (_slug(ROOT), _slug(world.root))]
    for folder in (world.claude / "projects").glob(f"{_slug(ROOT)}*"):
        folder.rename(folder.with_name(folder.name.replace(*moves[1])))
    for name in ("state.db", "archive.db"):
        with contextlib.closing(sqlite3.connect(world.store / name)) as db, db:
            columns = "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c "
            for table, column in db.execute(f"{columns} WHERE c.type = 'TEXT'").fetchall():
                for move in moves:
                    change = f'"{column}" = replace("{column}", ?1, ?2) WHERE instr("{column}", ?1)'
                    db.execute(f'UPDATE "{table}" SET {change}', move)
    text = (world.root / "answers.json").read_text()
    saved = json.loads(text.replace(*moves[0]).replace(*moves[1]))
    return saved["at"], saved["answers"]


def _slug(path):
    return re.sub("[^A-Za-z0-9]", "-", str(path))
