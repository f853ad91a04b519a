"""The user's wish, as tools and hooks check it on every call."""

from typing import Any, NamedTuple

from fleet_memory.core.dialect import Dialect
from fleet_memory.store.database import Database


class DesiredState(NamedTuple):
    on: bool = False
    except_agents: tuple[str, ...] = ()
    """Switched off by name while the others stay on."""

    def allows(self, agent: str | None) -> bool:
        return self.on and agent not in self.except_agents


def read_desired_state(db: Database) -> DesiredState:
    saved = db.get("wish", {})
    return DesiredState(saved.get("on", False), tuple(saved.get("except_agents", ())))


def write_desired_state(db: Database, desired: DesiredState) -> None:
    db.put("wish", desired._asdict())


def saved_dialects(db: Database) -> dict[str, Dialect]:
    """As a full command last saved them: hooks and servers load no plugin."""
    return {agent: Dialect.from_json(saved) for agent, saved in db.get("dialects", {}).items()}


def saved_settings(db: Database) -> dict[str, Any]:
    """The last settings that were valid."""
    settings: dict[str, Any] = db.get("settings", {})
    return settings


def is_hooked_in(db: Database, agent: str) -> bool:
    """Whether our entries are in some config of this agent."""
    owners = "SELECT 1 FROM config_undo, json_each(record, '$.owners') WHERE key GLOB ?"
    return bool(db.one(owners, (f"{agent}:*",)))


def has_unfinished_work(db: Database) -> bool:
    return bool(
        db.one(
            "SELECT 1 FROM profiles WHERE json_extract(record, '$.owed') "
            "OR json_extract(record, '$.asked') != json_extract(record, '$.done')"
        )
    )


def roots_switched_on(db: Database) -> list[tuple[str, str]]:
    """Each agent's profiles that the user wants on."""
    rows = db.execute("SELECT agent, root FROM profiles WHERE json_extract(record, '$.wanted_on')")
    desired = read_desired_state(db)
    return [(agent, root) for agent, root in rows.fetchall() if desired.allows(agent)]
