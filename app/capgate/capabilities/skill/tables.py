import sqlalchemy as sa

from capgate.infra.postgres import Id, Json, Time, metadata, tenant_column

# A row outlives its skill's deletion, so that no version's number is ever used again.
skills = sa.Table(
    "skills",
    metadata,
    tenant_column(primary_key=True),
    sa.Column("name", Id, primary_key=True),
    sa.Column("last_version", sa.Integer, nullable=False),
    sa.Column("active_version", sa.Integer),
    # The job whose work stands.
    sa.Column("left_by", Id),
)

skill_versions = sa.Table(
    "skill_versions",
    metadata,
    tenant_column(primary_key=True),
    sa.Column("name", Id, primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True),
    sa.Column("description", sa.Text, nullable=False),
    sa.Column("skill_md", sa.Text, nullable=False),
    # Artifacts' ids by path. Each is held for as long as the row is there.
    sa.Column("files", Json, nullable=False),
    sa.Column("steps", Json),
    sa.Column("tests", Json, nullable=False),
    sa.Column("job_id", Id, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("agent", sa.Text),
    sa.Column("created_at", Time, nullable=False),
    sa.Column("passed_at", Time),
    sa.Column("failed_at", Time),
    # Deleted or undone. It is kept for as long as that can be undone.
    sa.Column("withdrawn_at", Time),
    sa.Index("skill_versions_withdrawn", "withdrawn_at", postgresql_where=sa.text("withdrawn_at IS NOT NULL")),
)

skill_runs = sa.Table(
    "skill_runs",
    metadata,
    tenant_column(primary_key=True),
    sa.Column("job_id", Id, primary_key=True),
    sa.Column("skill", Id, nullable=False),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Index("skill_runs_by_version", "tenant_id", "skill", "version"),
)
