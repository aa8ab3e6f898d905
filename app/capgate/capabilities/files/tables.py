import sqlalchemy as sa

from capgate.infra.postgres import Id, Time, metadata

# A row lasts a minute. It is here and not in Redis, because sites and shares keep serving while Redis is down.
password_guesses = sa.Table(
    "password_guesses",
    metadata,
    sa.Column("lock", Id, primary_key=True),
    sa.Column("guesses", sa.Integer, nullable=False),
    sa.Column("being_checked", sa.Text),
    sa.Column("known_right", sa.Text),
    sa.Column("resets_at", Time, nullable=False),
)
