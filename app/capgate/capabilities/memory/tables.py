import sqlalchemy as sa

from capgate.infra.postgres import Id, Json, Time, metadata, tenant_column

memories = sa.Table(
    "memories",
    metadata,
    tenant_column(primary_key=True),
    sa.Column("id", Id, primary_key=True),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("tags", Json, nullable=False),
    sa.Column("version", sa.BigInteger, nullable=False),
    # The job that wrote the present text, and who sent it.
    sa.Column("job_id", Id, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("agent", sa.Text),
    sa.Column("updated_at", Time, nullable=False),
    sa.Column("expires_at", Time),
    sa.Index("memories_by_expiry", "expires_at", postgresql_where=sa.text("expires_at IS NOT NULL")),
)
