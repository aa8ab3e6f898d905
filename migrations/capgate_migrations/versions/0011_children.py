"""Jobs that run other jobs."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("label", sa.Text()))
    op.add_column("jobs", sa.Column("is_parent", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("jobs", sa.Column("children_reserved", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("jobs", sa.Column("children_charged", sa.BigInteger(), nullable=False, server_default="0"))
    has_parent = sa.text("parent_id IS NOT NULL")
    op.create_index(
        "jobs_by_parent", "jobs", ["tenant_id", "parent_id", "label"], unique=True, postgresql_where=has_parent
    )
