"""The drive: files, versions and shares; and guesses at the passwords of shares and sites."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

Id = Path = sa.Text(collation="C")
Time = sa.DateTime(timezone=True)


def _create_tenants_table(name: str, *columns: sa.schema.SchemaItem, key: list[str]) -> None:
    op.create_table(
        name,
        sa.Column("tenant_id", Id, nullable=False),
        sa.Column("path", Path, nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        *columns,
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name=op.f(f"{name}_tenant_id_fkey"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint(*key, name=op.f(f"{name}_pkey")),
    )


def upgrade() -> None:
    _create_tenants_table(
        "drive_files",
        sa.Column("artifact_id", Id, nullable=False),
        sa.Column("updated_at", Time, nullable=False),
        key=["tenant_id", "path"],
    )
    _create_tenants_table(
        "drive_versions",
        sa.Column("artifact_id", Id, nullable=False),
        sa.Column("job_id", Id, nullable=False),
        sa.Column("created_at", Time, nullable=False),
        sa.Column("replaced_at", Time),
        key=["tenant_id", "path", "version"],
    )
    op.create_index(
        "drive_versions_by_age", "drive_versions", ["replaced_at"], postgresql_where=sa.text("replaced_at IS NOT NULL")
    )
    _create_tenants_table("drive_counters", key=["tenant_id", "path"])
    _create_tenants_table(
        "drive_shares",
        sa.Column("id", Id, nullable=False),
        sa.Column("content_type", sa.Text(), nullable=False),
        sa.Column("password_hash", sa.Text()),
        sa.Column("expires_at", Time),
        sa.Column("unshared_at", Time),
        key=["id"],
    )
    op.create_index("drive_shares_by_version", "drive_shares", ["tenant_id", "path", "version"])
    op.create_index("drive_shares_by_expiry", "drive_shares", ["expires_at"])
    op.create_index("drive_shares_by_end", "drive_shares", ["unshared_at"])
    op.create_table(
        "password_guesses",
        sa.Column("lock", Id, nullable=False),
        sa.Column("guesses", sa.Integer(), nullable=False),
        sa.Column("being_checked", sa.Text()),
        sa.Column("known_right", sa.Text()),
        sa.Column("resets_at", Time, nullable=False),
        sa.PrimaryKeyConstraint("lock", name=op.f("password_guesses_pkey")),
    )
