import asyncio

import pytest
import sqlalchemy as sa

from capgate.capabilities.drive.repository import Files
from capgate.infra.postgres import Database
from capgate.infra.settings import DatabaseSettings

ROWS_READ = """
SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
WHERE relname LIKE 'drive_files%' OR relname LIKE 'artifacts%'
"""


@pytest.fixture
def gateway(launch):
    """A database of its own: the plan follows the tables' statistics, which other tests would leave in any state."""
    return launch(workers=0)


async def list_and_count_rows(gateway, tenant, folder):
    db = Database(DatabaseSettings(database_url=gateway.environment["CAPGATE_DATABASE_URL"]))
    try:
        async with db.transaction(tenant.id) as tx:
            listed = await Files(tx).children(folder, most=201)
            return len(listed), await tx.connection.scalar(sa.text(ROWS_READ))
    finally:
        await db.close()


@pytest.mark.parametrize("analysed", [False, True])
def test_a_listing_reads_no_more_rows_for_the_files_in_its_subfolders(drive, gateway, tenant, analysed):
    drive.seed(5000, "'top/' || n % 10 || '/' || n")
    if analysed:
        gateway.sql("ANALYZE drive_files, artifacts")
    listed, rows_read = asyncio.run(list_and_count_rows(gateway, tenant, "top"))
    assert listed == 10
    assert 10 <= rows_read <= 50
