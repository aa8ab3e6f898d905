import secrets
import subprocess

import pytest

from tests.docs import pages
from tests.support import workflows
from tests.support.drive import Drive
from tests.support.gateway import CAPGATE, Gateway, clean_environment, query
from tests.support.needs import ROOT
from tests.support.pgbouncer import pgbouncer
from tests.support.waiting import race

SERVER_CONNECTIONS = 2
# PgBouncer sets these for each client. asyncpg turns `jit` off while it looks a type up.
HARMLESS = {"client_encoding", "DateStyle", "TimeZone", "standard_conforming_strings", "application_name", "jit"}


@pytest.fixture
def pooled_url(services, tmp_path):
    """Of an empty database, with the manual's settings and a pool far smaller than one process's."""
    direct, name = services.settings()["CAPGATE_DATABASE_URL"], f"pooled_{secrets.token_hex(4)}"
    query(direct, f"CREATE DATABASE {name} TEMPLATE template0")
    (block,) = pages.blocks((ROOT / "docs/deploying.md").read_text(), "ini")
    settings = f"{block.text}\ndefault_pool_size = {SERVER_CONNECTIONS}"
    with pgbouncer(f"{direct.rpartition('/')[0]}/{name}", tmp_path, settings) as url:
        yield url


def test_everything_runs_through_pgbouncer_in_transaction_mode(pooled_url, services, vendors, tmp_path):
    subprocess.run([*CAPGATE, "migrate"], env=clean_environment() | {"CAPGATE_DATABASE_URL": pooled_url}, check=True)
    with Gateway(services, tmp_path, vendors.config(), database_url=pooled_url) as gateway:
        tenants = [gateway.tenant() for _ in range(4)]

        def work(number):
            tenant = tenants[number % len(tenants)]
            assert tenant.succeed("web.search", {"query": "kites"})["results"]
            if number < len(tenants):
                steps = workflows.in_order(workflows.image("draw"), workflows.write("keep", "kite.txt", tenant.name))
                tenant.succeed("workflow.run", {"steps": steps})

        race(16, work)

        for tenant in tenants:
            assert Drive(gateway, tenant).text("kite.txt") == tenant.name
            assert tenant.usage()["credits"]["charged"] == 4 * 1 + 10
        left = gateway.sql("SELECT name FROM pg_settings WHERE source = 'session'")
        assert {name for (name,) in left} <= HARMLESS
        assert not gateway.sql("SELECT pg_listening_channels()")
        assert not [record for record in gateway.log_records() if record["level"] == "error"]
