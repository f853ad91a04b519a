"""Outside content that fleet-memory gave a session, which its transcript does not show as such."""

from collections.abc import Iterable, Sequence

from fleet_memory.core.archive_records import Taint
from fleet_memory.store.database import Database, marks


def record_taints(db: Database, session: str, taints: Iterable[Taint]) -> None:
    """Record outside content before giving it to a session. If this fails, do not give it."""
    if session and (new := set(taints) - set(taints_of(db, [session]))):
        with db.transaction():
            for kind, name in new:
                db.execute(
                    "INSERT OR IGNORE INTO exposures VALUES (?, ?, ?)", (session, kind, name)
                )


def taints_of(db: Database, sessions: Sequence[str]) -> list[Taint]:
    query = f"SELECT kind, name FROM exposures WHERE session IN ({marks(sessions)})"
    return db.execute(query, sessions).fetchall()
