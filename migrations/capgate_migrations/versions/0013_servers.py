"""Mounted MCP servers and their tools."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.create_table(
        "servers",
        sa.Column("tenant_id", sa.Text(collation="C"), nullable=False),
        sa.Column("name", sa.Text(collation="C"), nullable=False),
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("sealed_headers", sa.LargeBinary(), nullable=False),
        sa.Column("include", postgresql.JSONB(none_as_null=True), nullable=True),
        sa.Column("read_only", postgresql.JSONB(none_as_null=True), nullable=False),
        sa.Column("tools", sa.Integer(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("warnings", postgresql.JSONB(none_as_null=True), nullable=False),
        sa.Column("list_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("listing", sa.Integer(), nullable=False),
        sa.Column("listed_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name=op.f("servers_tenant_id_fkey"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("tenant_id", "name", name=op.f("servers_pkey")),
    )
    op.create_index("servers_to_list", "servers", ["list_at"], postgresql_where=sa.text("list_at IS NOT NULL"))
    op.create_table(
        "server_tools",
        sa.Column("tenant_id", sa.Text(collation="C"), nullable=False),
        sa.Column("server", sa.Text(collation="C"), nullable=False),
        sa.Column("short_name", sa.Text(collation="C"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("input_schema", sa.Text(), nullable=False),
        sa.Column("is_read_only", sa.Boolean(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["tenant_id"], ["tenants.id"], name=op.f("server_tools_tenant_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("tenant_id", "server", "short_name", name=op.f("server_tools_pkey")),
    )
