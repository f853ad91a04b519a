"""The on/off state that the user asked for, which tools and hooks check on every call."""

from typing import NamedTuple

from fleet_memory.core.dialect import Dialect
from fleet_memory.core.settings import Settings
from fleet_memory.store import meta
from fleet_memory.store.database import Database

UNSAFE_COMMANDS = meta.Key[list[str] | None]("unsafe_commands", None)
"""Why commands of an earlier release could not be replaced; None until that was tried."""


class DesiredState(NamedTuple):
    on: bool = False
    except_agents: tuple[str, ...] = ()
    """The agents that are switched off by name while the others stay on."""

    def allows(self, agent: str | None) -> bool:
        return self.on and agent not in self.except_agents


def read_desired_state(db: Database) -> DesiredState:
    saved = db.get(meta.DESIRED_STATE)
    return DesiredState(saved.get("on", False), tuple(saved.get("except_agents", ())))


def write_desired_state(db: Database, desired: DesiredState) -> None:
    db.put(meta.DESIRED_STATE, desired._asdict())


def saved_dialects(db: Database) -> dict[str, Dialect]:
    """Return the dialects that a full command last saved, as hooks and servers load no plugin."""
    return {agent: Dialect.from_json(saved) for agent, saved in db.get(meta.DIALECTS).items()}


def saved_settings(db: Database) -> Settings:
    """Return the last settings that were valid."""
    return Settings.from_json(db.get(meta.SETTINGS))


def is_hooked_in(db: Database, agent: str) -> bool:
    """Whether our entries are in some config of this agent."""
    owners = "SELECT 1 FROM config_undo, json_each(record, '$.owners') WHERE key GLOB ?"
    return bool(db.one(owners, (f"{agent}:*",)))


def may_have_unsafe_commands(db: Database) -> bool:
    return db.get(UNSAFE_COMMANDS) != [] and bool(db.one("SELECT 1 FROM config_undo"))


def has_unfinished_work(db: Database) -> bool:
    return bool(
        db.one(
            "SELECT 1 FROM profiles WHERE json_extract(record, '$.owed') "
            "OR json_extract(record, '$.late_import') "
            "OR json_extract(record, '$.asked') != json_extract(record, '$.done')"
        )
    )


def roots_switched_on(db: Database) -> list[tuple[str, str]]:
    """Return the agent and root folder of each profile that the user wants switched on."""
    rows = db.execute("SELECT agent, root FROM profiles WHERE json_extract(record, '$.wanted_on')")
    desired = read_desired_state(db)
    return [(agent, root) for agent, root in rows.fetchall() if desired.allows(agent)]


def transcript_roots(db: Database, agent: str) -> dict[str, str]:
    """Return the folder of each profile's transcripts, by the profile's root."""
    folder = "coalesce(json_extract(record, '$.profile.details.transcripts'), root)"
    return dict(db.execute(f"SELECT root, {folder} FROM profiles WHERE agent = ?", (agent,)))


def profile_records(db: Database, agent: str = "", root: str = "") -> list[str]:
    """Return the stored state of every profile, or of the one with this agent and root."""
    query = (
        "SELECT record FROM profiles WHERE ?1 = '' OR (agent, root) = (?1, ?2) ORDER BY agent, root"
    )
    return db.column(query, (agent, root))


def put_profile_record(db: Database, agent: str, root: str, record: str) -> None:
    db.execute("REPLACE INTO profiles VALUES (?, ?, ?)", (agent, root, record))


def undo_records(db: Database, path: str = "") -> list[str]:
    """Return the undo record of this config file, or of all files with the last edited first."""
    query = "SELECT record FROM config_undo WHERE ?1 IN ('', path) ORDER BY rowid DESC"
    return db.column(query, (path,))


def put_undo_record(db: Database, path: str, record: str | None) -> None:
    """Store a config file's undo record, or with None delete it."""
    upsert = "INSERT INTO config_undo VALUES (?1, ?2) ON CONFLICT (path) DO UPDATE SET record = ?2"
    with db.transaction():
        if record is None:
            db.execute("DELETE FROM config_undo WHERE path = ?", (path,))
        else:
            db.execute(upsert, (path, record))


def count_waiting(db: Database) -> int:
    """Return how many held changes, suggestions and arrivals from remotes wait for the user."""
    return int(
        db.one("SELECT (SELECT count(*) FROM proposals) + (SELECT count(*) FROM held_arrivals)")
    )
