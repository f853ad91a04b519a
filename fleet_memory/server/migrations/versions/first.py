"""The first tables."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Index, String, Text

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "accounts",
        Column("id", String(16), primary_key=True),
        Column("name", String(64), nullable=False, unique=True),
        Column("is_removed", Boolean, nullable=False),
    )
    op.create_table(
        "keys",
        Column("hash", String(64), primary_key=True),
        Column("account", String(16), nullable=False, index=True),
        Column("device", String(64), nullable=False),
        Column("rights", String(16), nullable=False),
        Column("project", String(255), nullable=False),
        Column("team", String(64), nullable=False),
        Column("created", Double, nullable=False),
        Column("is_revoked", Boolean, nullable=False),
    )
    op.create_table(
        "spaces",
        Column("id", String(16), primary_key=True),
        Column("team", String(64), unique=True),
        Column("needs_review", Boolean, nullable=False),
        Column("sequence", BigInteger, nullable=False),
    )
    op.create_table(
        "members",
        Column("account", String(16), primary_key=True),
        Column("space", String(16), primary_key=True),
        Column("role", String(16), nullable=False),
    )
    op.create_table(
        "cursors",
        Column("space", String(16), primary_key=True),
        Column("sequence", BigInteger, primary_key=True, autoincrement=False),
        Column("token", String(16), nullable=False),
    )
    op.create_table(
        "files",
        Column("space", String(16), primary_key=True),
        Column("path", String(64), primary_key=True),
        Column("sequence", BigInteger, nullable=False),
        Column("kind", String(16), nullable=False),
        Column("place", String(96), nullable=False),
        Column("state", String(16), nullable=False),
        Column("creator", String(16), nullable=False),
        Column("version", String(40), nullable=False),
        Column("text", Text, nullable=False),
        Index("files_by_sequence", "space", "sequence"),
        Index("files_by_kind", "space", "kind"),
    )
    op.create_table(
        "audit",
        Column("id", String(16), primary_key=True),
        Column("at", Double, nullable=False, index=True),
        Column("account", String(64), nullable=False),
        Column("device", String(64), nullable=False),
        Column("action", String(32), nullable=False),
        Column("team", String(64), nullable=False),
        Column("subject", String(160), nullable=False),
    )
