import sqlalchemy as sa

from capgate.infra.postgres import Id, Json, Time, metadata, tenant_column

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", Id, primary_key=True),
    tenant_column(),
    sa.Column("capability", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    # What was asked, and by whom.
    sa.Column("input", Json),
    sa.Column("passwords", sa.LargeBinary),
    sa.Column("borrowed", Json),
    sa.Column("digest", sa.Text, nullable=False),
    sa.Column("idempotency_key", sa.Text),
    sa.Column("max_credits", sa.BigInteger),
    sa.Column("timeout_seconds", sa.Double),
    sa.Column("webhook_url", sa.Text),
    sa.Column("goal", sa.Text),
    sa.Column("metadata", Json, nullable=False),
    sa.Column("parent_id", Id),
    sa.Column("label", sa.Text),
    sa.Column("is_parent", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("agent", sa.Text),
    sa.Column("request_id", sa.Text),
    sa.Column("traceparent", sa.Text),
    # What the policy made of it.
    sa.Column("acts", Json),
    sa.Column("approval", Json),
    sa.Column("has_pins", sa.Boolean, nullable=False, server_default=sa.false()),
    # Money.
    sa.Column("offers", Json, nullable=False),
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("reserved", sa.BigInteger, nullable=False),
    sa.Column("charged", sa.BigInteger, nullable=False),
    sa.Column("children_reserved", sa.BigInteger, nullable=False, server_default="0"),
    sa.Column("children_charged", sa.BigInteger, nullable=False, server_default="0"),
    # Scheduling.
    sa.Column("long", sa.Boolean, nullable=False),
    sa.Column("time_limit", sa.Interval, nullable=False),
    sa.Column("deadline", Time, nullable=False),
    sa.Column("due_at", Time),
    sa.Column("step", sa.Integer, nullable=False),
    sa.Column("lease_until", Time),
    sa.Column("attempt", Json, nullable=False),
    sa.Column("kept_result", Json),
    # What came of it.
    sa.Column("progress", Json),
    sa.Column("output", Json),
    sa.Column("error", Json),
    sa.Column("inverse", Json),
    sa.Column("undoable", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("created_at", Time, nullable=False),
    sa.Column("started_at", Time),
    sa.Column("finished_at", Time),
    sa.CheckConstraint(
        "status IN ('awaiting_approval', 'queued', 'running', 'succeeded', 'failed', 'canceled')", name="known_status"
    ),
    sa.CheckConstraint(
        "(status IN ('succeeded', 'failed', 'canceled')) = (finished_at IS NOT NULL)", name="final_means_finished"
    ),
    sa.CheckConstraint("charged BETWEEN 0 AND reserved", name="charged_within_reserved"),
    sa.Index("jobs_by_tenant", "tenant_id", "id"),
    sa.Index("jobs_by_capability", "tenant_id", "capability", "id"),
    sa.Index("jobs_by_agent", "tenant_id", "agent", "id", postgresql_where=sa.text("agent IS NOT NULL")),
    sa.Index("jobs_ended_by_status", "tenant_id", "status", "id", postgresql_where=sa.text("finished_at IS NOT NULL")),
    sa.Index(
        "jobs_by_idempotency_key",
        "tenant_id",
        "idempotency_key",
        unique=True,
        postgresql_where=sa.text("idempotency_key IS NOT NULL"),
    ),
    # So a parent has each child once, whoever tries to admit it.
    sa.Index(
        "jobs_by_parent",
        "tenant_id",
        "parent_id",
        "label",
        unique=True,
        postgresql_where=sa.text("parent_id IS NOT NULL"),
    ),
    # Admission and the sweeper read only these, so neither slows down as ended jobs pile up.
    sa.Index("jobs_unfinished", "tenant_id", "id", postgresql_where=sa.text("finished_at IS NULL")),
    sa.Index("jobs_by_deadline", "deadline", postgresql_where=sa.text("finished_at IS NULL")),
    sa.Index("jobs_due", "due_at", postgresql_where=sa.text("due_at IS NOT NULL")),
    sa.Index("jobs_retained", "finished_at", postgresql_where=sa.text("input IS NOT NULL")),
)

# Of unfinished jobs. A folder's pins can run to megabytes, so they stay out of the row that every step reads.
job_pins = sa.Table(
    "job_pins",
    metadata,
    tenant_column(primary_key=True),
    sa.Column("job_id", Id, primary_key=True),
    sa.Column("pins", Json, nullable=False),
)
