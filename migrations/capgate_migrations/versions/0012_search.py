"""What is searched, and its embeddings."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.create_table(
        "search_shelves",
        sa.Column("tenant_id", sa.Text(collation="C"), nullable=False),
        sa.Column("shelf", sa.Text(collation="C"), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["tenant_id"], ["tenants.id"], name=op.f("search_shelves_tenant_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("tenant_id", "shelf", name=op.f("search_shelves_pkey")),
    )
    op.create_table(
        "search_entries",
        sa.Column("tenant_id", sa.Text(collation="C"), nullable=False),
        sa.Column("shelf", sa.Text(collation="C"), nullable=False),
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("source", sa.Text(collation="C"), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("details", sa.Text(), nullable=False),
        sa.Column("card", postgresql.JSONB(none_as_null=True), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("meaning_digest", sa.LargeBinary(), nullable=False),
        sa.Column("embedded_by", sa.Text(), nullable=True),
        sa.Column("vector", sa.LargeBinary(), nullable=True),
        sa.Column("source_vector", sa.LargeBinary(), nullable=True),
        sa.Column("claimed_until", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["tenant_id"], ["tenants.id"], name=op.f("search_entries_tenant_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("tenant_id", "shelf", "id", name=op.f("search_entries_pkey")),
    )
    op.create_index("search_entries_by_meaning", "search_entries", ["tenant_id", "meaning_digest"])
    op.create_index("search_entries_by_source", "search_entries", ["tenant_id", "shelf", "source"])
    op.create_index(
        "search_entries_waiting",
        "search_entries",
        ["tenant_id", "shelf", "source"],
        postgresql_where=sa.text("embedded_by IS NULL"),
    )
    op.create_table(
        "common_embeddings",
        sa.Column("embedded_by", sa.Text(), nullable=False),
        sa.Column("meaning_digest", sa.LargeBinary(), nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("embedded_by", "meaning_digest", name=op.f("common_embeddings_pkey")),
    )
