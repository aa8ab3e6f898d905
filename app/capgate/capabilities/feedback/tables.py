import sqlalchemy as sa

from capgate.infra.postgres import Id, Time, metadata, tenant_column

feedback = sa.Table(
    "feedback",
    metadata,
    tenant_column(primary_key=True),
    sa.Column("id", Id, primary_key=True),
    sa.Column("job_id", Id, nullable=False),
    sa.Column("capability", sa.Text, nullable=False),
    sa.Column("skill", Id),
    sa.Column("version", sa.Integer),
    sa.Column("rating", sa.Text, nullable=False),
    sa.Column("note", sa.Text),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("agent", sa.Text),
    sa.Column("created_at", Time, nullable=False),
    sa.Index("feedback_by_job", "tenant_id", "job_id", "id"),
    sa.Index("feedback_by_skill", "tenant_id", "skill", "id", postgresql_where=sa.text("skill IS NOT NULL")),
)
