import sqlalchemy as sa

from capgate.infra.postgres import Id, metadata, tenant_column

balances = sa.Table(
    "balances",
    metadata,
    tenant_column(primary_key=True),
    sa.Column("month", sa.Date, primary_key=True),
    sa.Column("reserved", sa.BigInteger, nullable=False),
    sa.Column("charged", sa.BigInteger, nullable=False),
    sa.CheckConstraint("reserved >= 0 AND charged >= 0", name="not_negative"),
)

# The rollup that quotas and reports read, so that neither costs more as jobs pile up.
daily_usage = sa.Table(
    "daily_usage",
    metadata,
    tenant_column(primary_key=True),
    sa.Column("day", sa.Date, primary_key=True),
    sa.Column("capability", Id, primary_key=True),
    sa.Column("model", Id, primary_key=True),
    sa.Column("calls", sa.BigInteger, nullable=False),
    sa.Column("credits", sa.BigInteger, nullable=False),
    sa.Index("daily_usage_by_day", "day"),
)

storage_usage = sa.Table(
    "storage_usage",
    metadata,
    tenant_column(primary_key=True),
    sa.Column("bytes", sa.BigInteger, nullable=False),
)

announced_thresholds = sa.Table(
    "announced_thresholds",
    metadata,
    tenant_column(primary_key=True),
    sa.Column("threshold", sa.Text, primary_key=True),
)
