"""`capgate migrate`, and the drift check: what the migrations build is what the tables in the code describe."""

import asyncio
import importlib
import pkgutil
import secrets

import pytest
from alembic.config import Config
from alembic.script import ScriptDirectory

import capgate as package
from capgate.infra.postgres import SCHEMA_REVISION, create_engine, metadata
from capgate.infra.settings import DatabaseSettings
from tests.cli.commands import capgate, complaint, dead_port, with_password, with_port
from tests.support.gateway import query
from tests.support.waiting import race

# Postgres prints each definition in its own normal form, so this sees what Alembic's comparison leaves out:
# check constraints, the conditions of partial indexes, defaults and collations.
SCHEMA = """
WITH ours AS (
    SELECT oid FROM pg_class
    WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' AND relname <> 'alembic_version'
)
SELECT concat_ws(' ', attrelid::regclass, attname, format_type(atttypid, atttypmod), attcollation::regcollation,
                 attnotnull, attidentity, pg_get_expr(adbin, adrelid))
FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
WHERE attrelid IN (TABLE ours) AND attnum > 0 AND NOT attisdropped
UNION ALL
SELECT concat_ws(' ', conrelid::regclass, conname, pg_get_constraintdef(oid))
FROM pg_constraint WHERE conrelid IN (TABLE ours) AND contype <> 'n'
UNION ALL
SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid IN (TABLE ours)
"""


@pytest.fixture
def migrated(services):
    """A copy, because the original is other tests' template and must have no connections."""
    return new_database(services, template="postgres")


@pytest.fixture
def empty(services):
    return new_database(services, template="template0")


def new_database(services, template):
    url, name = services.settings()["CAPGATE_DATABASE_URL"], f"test_{secrets.token_hex(4)}"
    query(url, f"CREATE DATABASE {name} TEMPLATE {template}")
    return f"{url.rpartition('/')[0]}/{name}"


def schema(url):
    return {definition for (definition,) in query(url, SCHEMA)}


def create_tables(url):
    async def create():
        engine = create_engine(DatabaseSettings(database_url=url))
        async with engine.begin() as connection:
            await connection.run_sync(metadata.create_all)
        await engine.dispose()

    for module in pkgutil.walk_packages(package.__path__, "capgate."):
        if module.name.endswith(".tables"):
            importlib.import_module(module.name)
    asyncio.run(create())


def test_the_migrations_build_exactly_the_tables_in_the_code(migrated, empty):
    create_tables(empty)
    built, described = schema(migrated), schema(empty)
    assert built == described
    assert all(any(kind in definition for definition in built) for kind in ("CHECK", "WHERE", "FOREIGN KEY"))


def test_the_code_asks_for_the_newest_migration():
    config = Config()
    config.set_main_option("script_location", "capgate_migrations:.")
    assert ScriptDirectory.from_config(config).get_heads() == [SCHEMA_REVISION]


def test_migrating_twice_at_once_and_then_again_is_the_same_as_once(migrated, empty):
    def migrate(_=None):
        return capgate("migrate", environment={"CAPGATE_DATABASE_URL": empty})

    for done in [*race(2, migrate), migrate()]:
        assert (done.returncode, done.stdout) == (0, f"The database is at revision {SCHEMA_REVISION}.\n"), done.stderr
    assert schema(empty) == schema(migrated)


def test_a_migration_that_fails_changes_nothing(empty):
    query(empty, "CREATE TABLE jobs (theirs int)")
    before = schema(empty)
    assert '"jobs" already exists' in complaint("migrate", environment={"CAPGATE_DATABASE_URL": empty})
    assert schema(empty) == before


def test_a_database_from_a_newer_version_is_named_as_such(migrated):
    query(migrated, "UPDATE alembic_version SET version_num = '9999'")
    assert "a newer capgate" in complaint("migrate", environment={"CAPGATE_DATABASE_URL": migrated})


def test_a_database_that_cannot_be_used_is_explained(empty):
    with dead_port() as port:
        causes = {
            with_port(empty, port): str(port),
            with_password(empty, "hunter2"): "password authentication failed",
            f"{empty}_typo": "does not exist",
            f"{empty}?sslmod=require": "sslmod",
        }
        for url, cause in causes.items():
            assert cause in complaint("migrate", environment={"CAPGATE_DATABASE_URL": url})
