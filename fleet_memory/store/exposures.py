"""Outside content that we have handed a session, which no transcript shows as such."""

from collections.abc import Iterable, Sequence

from fleet_memory.store.database import Database, marks

Exposure = tuple[str, str]
"""The kind and name of a `Reading`."""


def record_exposures(db: Database, session: str, exposures: Iterable[Exposure]) -> None:
    """Call it before the content is handed over: if this fails, that must not happen."""
    if session and (new := set(exposures) - set(exposures_of(db, [session]))):
        with db.transaction():
            for kind, name in new:
                db.execute(
                    "INSERT OR IGNORE INTO exposures VALUES (?, ?, ?)", (session, kind, name)
                )


def exposures_of(db: Database, sessions: Sequence[str]) -> list[Exposure]:
    query = f"SELECT kind, name FROM exposures WHERE session IN ({marks(sessions)})"
    return db.execute(query, sessions).fetchall()
