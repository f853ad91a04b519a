"""Opening the server's database, and bringing its tables up to date."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from fleet_memory.core.errors import InvalidInput, StoreUnavailable
from fleet_memory.core.secrets import mask_secrets

_MIGRATION_LOCK = 0x666C656574


@contextlib.contextmanager
def open_database(given: str) -> Iterator[sa.Engine]:
    """Yield the database at a URL or in a file, and turn its failures into messages."""
    engine = _engine(given)
    try:
        _migrate(engine)
        yield engine
    except sa.exc.DBAPIError as error:
        cause = mask_secrets(str(error.orig).partition("\n")[0])
        raise StoreUnavailable(f"The server's database failed: {cause}") from None
    finally:
        engine.dispose()


def _engine(given: str) -> sa.Engine:
    try:
        url = sa.make_url(given) if "://" in given else sa.URL.create("sqlite", database=given)
    except (sa.exc.ArgumentError, ValueError):
        raise InvalidInput("The database's URL cannot be read.") from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        try:
            return sa.create_engine(
                url.set(drivername="postgresql+psycopg"),
                pool_pre_ping=True,
                hide_parameters=True,
                connect_args={"connect_timeout": 10},
            )
        except ImportError:
            raise InvalidInput(
                "PostgreSQL needs an extra: install fleet-memory[postgres]."
            ) from None
    if url.get_backend_name() != "sqlite" or not url.database:
        raise InvalidInput("The database is a file, sqlite:///FILE or postgresql://USER@HOST/NAME.")
    Path(url.database).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    Path(url.database).touch(mode=0o600)
    engine = sa.create_engine(url, hide_parameters=True, connect_args={"timeout": 30})
    sa.event.listen(engine, "connect", _overwrite_what_is_deleted)
    return engine


def _overwrite_what_is_deleted(connection: Any, _: object) -> None:
    connection.execute("PRAGMA secure_delete = ON")


def _migrate(engine: sa.Engine) -> None:
    with engine.begin() as connection:
        # Several processes may start at once.
        if engine.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "fleet_memory.server:migrations")
        try:
            command.upgrade(config, "head")
        except CommandError:
            raise InvalidInput("The database is a newer server's. Upgrade fleet-memory.") from None
