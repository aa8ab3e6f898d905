import sqlalchemy as sa

from capgate.infra.postgres import Id, Json, Time, metadata, tenant_column

events = sa.Table(
    "events",
    metadata,
    # A job's events are written under its row's lock, so `position` is their true order. Ids follow clocks.
    sa.Column("position", sa.BigInteger, sa.Identity(), primary_key=True),
    sa.Column("id", Id, nullable=False),
    tenant_column(),
    sa.Column("type", sa.Text, nullable=False),
    sa.Column("job_id", Id),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("agent", sa.Text),
    sa.Column("data", Json, nullable=False),
    sa.Column("created_at", Time, nullable=False),
    sa.Index("events_by_id", "tenant_id", "id", unique=True),
    sa.Index("events_by_job", "tenant_id", "job_id", "position"),
)
