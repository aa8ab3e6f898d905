"""Holds on artifacts; a job's passwords, its borrowed files and its inverse."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("passwords", sa.LargeBinary()))
    op.add_column("jobs", sa.Column("borrowed", postgresql.JSONB(none_as_null=True)))
    op.add_column("jobs", sa.Column("inverse", postgresql.JSONB(none_as_null=True)))
    op.add_column("jobs", sa.Column("undoable", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("artifacts", sa.Column("holds", sa.Integer(), nullable=False, server_default="0"))
    op.create_check_constraint(op.f("artifacts_holds_not_negative"), "artifacts", "holds >= 0")
    op.drop_index("artifacts_by_expiry", "artifacts")
    op.create_index("artifacts_by_expiry", "artifacts", ["expires_at"], postgresql_where=sa.text("holds = 0"))
    op.create_index("artifacts_by_content", "artifacts", ["tenant_id", "sha256"])
