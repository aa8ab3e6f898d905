"""The Alembic migrations. `capgate migrate` applies them. A released one is never edited."""
