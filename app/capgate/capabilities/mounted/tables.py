import sqlalchemy as sa

from capgate.infra.postgres import Id, Json, Time, metadata, tenant_column

servers = sa.Table(
    "servers",
    metadata,
    tenant_column(primary_key=True),
    sa.Column("name", Id, primary_key=True),
    # New for each mounting, so that nothing meant for one server reaches a later one of the same name.
    sa.Column("id", Id, nullable=False),
    sa.Column("url", sa.Text, nullable=False),
    sa.Column("sealed_headers", sa.LargeBinary, nullable=False),
    sa.Column("include", Json),
    sa.Column("read_only", Json, nullable=False),
    sa.Column("tools", sa.Integer, nullable=False),
    sa.Column("error", sa.Text),
    sa.Column("warnings", Json, nullable=False),
    # When its tools are next to be read. A worker that reads them keeps moving it on, and `listing` is its claim.
    sa.Column("list_at", Time),
    sa.Column("listing", sa.Integer, nullable=False),
    sa.Column("listed_at", Time),
    sa.Column("created_at", Time, nullable=False),
    sa.Index("servers_to_list", "list_at", postgresql_where=sa.text("list_at IS NOT NULL")),
)

server_tools = sa.Table(
    "server_tools",
    metadata,
    tenant_column(primary_key=True),
    sa.Column("server", Id, primary_key=True),
    # The last part of its capability's name. `name` is the server's own for it.
    sa.Column("short_name", Id, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("description", sa.Text, nullable=False),
    # As text, which keeps the order of its properties.
    sa.Column("input_schema", sa.Text, nullable=False),
    sa.Column("is_read_only", sa.Boolean, nullable=False),
    sa.Column("digest", sa.Text, nullable=False),
)
