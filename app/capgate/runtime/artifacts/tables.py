import sqlalchemy as sa

from capgate.infra.postgres import Id, Time, metadata, tenant_column

artifacts = sa.Table(
    "artifacts",
    metadata,
    tenant_column(primary_key=True),
    sa.Column("id", Id, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("media_type", sa.Text, nullable=False),
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("sha256", sa.Text, nullable=False),
    sa.Column("width", sa.Integer),
    sa.Column("height", sa.Integer),
    sa.Column("seconds", sa.Double),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("created_at", Time, nullable=False),
    sa.Column("expires_at", Time),
    sa.Column("holds", sa.Integer, nullable=False, server_default="0"),
    sa.CheckConstraint("holds >= 0", name="holds_not_negative"),
    sa.Index("artifacts_by_expiry", "expires_at", postgresql_where=sa.text("holds = 0")),
    sa.Index("artifacts_by_content", "tenant_id", "sha256"),
)

# Objects that no artifact owns: on their way in, or on their way out. The rows outlive their tenant.
loose_objects = sa.Table(
    "loose_objects",
    metadata,
    sa.Column("tenant_id", Id, primary_key=True),
    sa.Column("id", Id, primary_key=True),
    sa.Column("delete_at", Time, nullable=False),
    sa.Index("loose_objects_by_time", "delete_at"),
)
