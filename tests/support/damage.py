"""Ways in which a database file goes bad while no process has it open."""

import contextlib
import sqlite3


def _replacing(change):
    def damage(path):
        with contextlib.closing(sqlite3.connect(path)) as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        data = change(path.read_bytes())
        for file in path.parent.glob(f"{path.name}*"):
            file.unlink()
        if data is not None:
            path.write_bytes(data)

    return damage


DAMAGES = {
    "deleted": _replacing(lambda data: None),
    "emptied": _replacing(lambda data: b""),
    "overwritten": _replacing(lambda data: b"junk" * 2_000),
    "scrambled": _replacing(lambda data: data[:16_384] + b"\xff" * (len(data) - 16_384)),
}
