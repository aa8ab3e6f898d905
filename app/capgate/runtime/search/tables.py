import sqlalchemy as sa

from capgate.infra.postgres import Id, Json, Time, metadata, tenant_column

search_shelves = sa.Table(
    "search_shelves",
    metadata,
    tenant_column(primary_key=True),
    sa.Column("shelf", Id, primary_key=True),
    # Rises with each change, so that a process knows when its index is out of date.
    sa.Column("version", sa.BigInteger, nullable=False),
)

search_entries = sa.Table(
    "search_entries",
    metadata,
    tenant_column(primary_key=True),
    sa.Column("shelf", Id, primary_key=True),
    sa.Column("id", Id, primary_key=True),
    sa.Column("source", Id, nullable=False),
    sa.Column("title", sa.Text, nullable=False),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("details", sa.Text, nullable=False),
    sa.Column("card", Json, nullable=False),
    # Of all the above; and of what is embedded.
    sa.Column("digest", sa.LargeBinary, nullable=False),
    sa.Column("meaning_digest", sa.LargeBinary, nullable=False),
    # Null while it waits to be embedded, and empty where no model could be had.
    sa.Column("embedded_by", sa.Text),
    sa.Column("vector", sa.LargeBinary),
    sa.Column("source_vector", sa.LargeBinary),
    sa.Column("claimed_until", Time),
    sa.Index("search_entries_by_source", "tenant_id", "shelf", "source"),
    sa.Index("search_entries_by_meaning", "tenant_id", "meaning_digest"),
    sa.Index("search_entries_waiting", "tenant_id", "shelf", "source", postgresql_where=sa.text("embedded_by IS NULL")),
)

# Of the built-in capabilities, which all tenants share.
common_embeddings = sa.Table(
    "common_embeddings",
    metadata,
    sa.Column("embedded_by", sa.Text, primary_key=True),
    sa.Column("meaning_digest", sa.LargeBinary, primary_key=True),
    sa.Column("vector", sa.LargeBinary, nullable=False),
)
