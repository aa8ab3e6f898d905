"""Sites, their versions, and the files of each."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

Id = sa.Text(collation="C")
Time = sa.DateTime(timezone=True)


def _of_a_tenant(table: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(
        ["tenant_id"], ["tenants.id"], name=op.f(f"{table}_tenant_id_fkey"), ondelete="CASCADE"
    )


def upgrade() -> None:
    op.create_table(
        "sites",
        sa.Column("tenant_id", Id, nullable=False),
        sa.Column("id", Id, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("label", Id, nullable=False),
        sa.Column("live_version", sa.Integer()),
        sa.Column("latest_version", sa.Integer(), nullable=False),
        sa.Column("spa", sa.Boolean(), nullable=False),
        sa.Column("password_hash", sa.Text()),
        sa.Column("deleted", sa.Boolean(), nullable=False),
        sa.Column("created_at", Time, nullable=False),
        sa.Column("updated_at", Time, nullable=False),
        _of_a_tenant("sites"),
        sa.PrimaryKeyConstraint("tenant_id", "id", name=op.f("sites_pkey")),
        sa.UniqueConstraint("label", name=op.f("sites_label_key")),
    )
    op.create_index(
        "sites_by_name", "sites", ["tenant_id", "name"], unique=True, postgresql_where=sa.text("NOT deleted")
    )
    op.create_table(
        "site_versions",
        sa.Column("tenant_id", Id, nullable=False),
        sa.Column("site_id", Id, nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("preview_label", Id, nullable=False),
        sa.Column("files", sa.Integer(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("spa", sa.Boolean()),
        sa.Column("password_hash", sa.Text()),
        sa.Column("job_id", Id, nullable=False),
        sa.Column("created_at", Time, nullable=False),
        sa.Column("published_at", Time),
        sa.Column("replaced_at", Time),
        sa.Column("expires_at", Time),
        _of_a_tenant("site_versions"),
        sa.PrimaryKeyConstraint("tenant_id", "site_id", "version", name=op.f("site_versions_pkey")),
        sa.UniqueConstraint("preview_label", name=op.f("site_versions_preview_label_key")),
    )
    op.create_index(
        "site_versions_by_expiry", "site_versions", ["expires_at"], postgresql_where=sa.text("expires_at IS NOT NULL")
    )
    op.create_table(
        "site_files",
        sa.Column("tenant_id", Id, nullable=False),
        sa.Column("site_id", Id, nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("path", Id, nullable=False),
        sa.Column("artifact_id", Id, nullable=False),
        sa.Column("utf8", sa.Boolean(), nullable=False),
        _of_a_tenant("site_files"),
        sa.PrimaryKeyConstraint("tenant_id", "site_id", "version", "path", name=op.f("site_files_pkey")),
    )
