"""Alembic's entry, run on the connection that `open_database` has locked."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
