"""Which memories were built from which conversations, and which of those were forgotten."""

from collections.abc import Sequence

from fleet_memory.store.database import Repository, marks


class Derivations(Repository):
    def add(self, conversation_id: str, memory_id: str) -> None:
        self._db.execute(
            "INSERT OR IGNORE INTO derivations VALUES (?, ?)", (conversation_id, memory_id)
        )

    def built_from(self, conversation_ids: Sequence[str]) -> list[str]:
        query = (
            f"SELECT memory_id FROM derivations WHERE conversation IN ({marks(conversation_ids)})"
        )
        return self._db.column(query, conversation_ids)

    def sources(self, memory_id: str = "") -> list[str]:
        """Return the conversations that this memory, or else any memory, was built from."""
        query = "SELECT DISTINCT conversation FROM derivations WHERE ?1 IN ('', memory_id)"
        return self._db.column(query, (memory_id,))

    def forget(self, conversation_id: str) -> None:
        self._db.execute(
            "INSERT OR IGNORE INTO forgotten_conversations VALUES (?)", (conversation_id,)
        )

    def forgotten(self) -> set[str]:
        return set(self._db.column("SELECT id FROM forgotten_conversations"))
