"""Alembic runs this file for every command. The database is the one in `CAPGATE_DATABASE_URL`."""

import asyncio
import importlib
import pkgutil

import sqlalchemy as sa
from alembic import context

import capgate
from capgate.infra.postgres import create_engine, metadata, reaching_postgres
from capgate.infra.settings import DatabaseSettings


def _import_tables() -> None:
    """Each feature's folder owns its tables, in `tables.py`."""
    for module in pkgutil.walk_packages(capgate.__path__, "capgate."):
        if module.name.endswith(".tables"):
            importlib.import_module(module.name)


def _migrate(connection: sa.Connection) -> None:
    # Several replicas may migrate at once; the later ones wait here, then find nothing to do.
    connection.execute(sa.text("SELECT pg_advisory_xact_lock(hashtext('capgate migrations'))"))
    context.configure(connection=connection, target_metadata=metadata)
    context.run_migrations()


async def _connect_and_migrate() -> None:
    engine = create_engine(DatabaseSettings.load(), command_timeout=None)
    try:
        with reaching_postgres():
            async with engine.begin() as connection:
                await connection.run_sync(_migrate)
    finally:
        await engine.dispose()


if context.config.cmd_opts:  # Alembic's own command line, which compares the tables with the database
    _import_tables()
asyncio.run(_connect_and_migrate())
