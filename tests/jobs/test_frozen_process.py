import asyncio
from concurrent.futures import ThreadPoolExecutor

import asyncpg

from tests.support.client import ok, refusal
from tests.support.waiting import eventually

WAITING = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"


def test_a_process_frozen_with_a_tenants_lock_does_not_keep_it(launch):
    gateway = launch(apis=2, workers=0, idle_transaction_seconds=2)
    tenant = gateway.tenant()
    with asyncio.Runner() as loop, ThreadPoolExecutor() as threads:
        ahead = loop.run(asyncpg.connect(gateway.environment["CAPGATE_DATABASE_URL"]))
        loop.run(ahead.execute("BEGIN; SELECT FROM tenants FOR NO KEY UPDATE"))
        caught = threads.submit(tenant.run, "drive.list", {})
        eventually(lambda: gateway.sql(WAITING))
        with gateway.apis[0].paused():
            loop.run(ahead.close())  # so the lock passes to the frozen process
            served = ok(tenant.on(gateway.urls[1]).run("drive.list", {}))

    assert refusal(caught.result(), 503, "unavailable")["retryable"]
    assert [job["id"] for job in tenant.all("/v1/jobs")] == [served["id"]]
    assert tenant.finish("drive.list", {})["status"] == "succeeded"
