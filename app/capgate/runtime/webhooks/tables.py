import sqlalchemy as sa

from capgate.infra.postgres import Id, Json, Time, metadata, tenant_column

webhooks = sa.Table(
    "webhooks",
    metadata,
    tenant_column(primary_key=True),
    sa.Column("id", Id, primary_key=True),
    sa.Column("url", sa.Text, nullable=False),
    sa.Column("events", Json),
    sa.Column("capabilities", Json),
    sa.Column("format", sa.Text, nullable=False),
    sa.Column("enabled", sa.Boolean, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("created_at", Time, nullable=False),
)

signing_secrets = sa.Table(
    "signing_secrets",
    metadata,
    tenant_column(primary_key=True),
    # A webhook's id, or the tenant's for the secret that signs deliveries to a job's `webhook_url`.
    sa.Column("holder_id", Id, primary_key=True),
    sa.Column("sealed", sa.LargeBinary, nullable=False),
    sa.Column("previous_sealed", sa.LargeBinary),
    sa.Column("previous_until", Time),
)

deliveries = sa.Table(
    "deliveries",
    metadata,
    tenant_column(primary_key=True),
    sa.Column("id", Id, primary_key=True),
    sa.Column("webhook_id", Id),
    sa.Column("url", sa.Text, nullable=False),
    # What the cap and the pauses apply to: the webhook's id, or a digest of a `webhook_url`'s origin.
    sa.Column("endpoint", Id, nullable=False),
    sa.Column("event_id", Id, nullable=False),
    sa.Column("type", sa.Text, nullable=False),
    sa.Column("job_id", Id),
    sa.Column("body", sa.LargeBinary, nullable=False),
    sa.Column("traceparent", sa.Text),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("attempts", Json, nullable=False),
    sa.Column("next_attempt_at", Time),
    sa.Column("pauses_endpoint_until", Time),
    sa.Column("created_at", Time, nullable=False),
    sa.CheckConstraint("(status = 'pending') = (next_attempt_at IS NOT NULL)", name="pending_is_scheduled"),
    sa.Index("deliveries_by_webhook", "tenant_id", "webhook_id", "id"),
    sa.Index("deliveries_by_job", "tenant_id", "job_id"),
    sa.Index("deliveries_by_age", "created_at"),
    sa.Index("deliveries_due", "next_attempt_at", postgresql_where=sa.text("next_attempt_at IS NOT NULL")),
    sa.Index(
        "deliveries_pending",
        "tenant_id",
        "endpoint",
        "next_attempt_at",
        postgresql_where=sa.text("next_attempt_at IS NOT NULL"),
    ),
    sa.Index(
        "deliveries_pausing", "tenant_id", "endpoint", postgresql_where=sa.text("pauses_endpoint_until IS NOT NULL")
    ),
)
