"""Many callers wait on one API process, each for a job of its own."""

import asyncio
import time
from datetime import datetime

import aiohttp
import psutil

from benchmarks.bench import EVERY_LIMIT
from benchmarks.meters import MB, cpu_seconds, resident_bytes
from benchmarks.scale.load import as_tenant, session, show, spread, start_images
from tests.support.client import FINAL, Tenant
from tests.support.gateway import Gateway
from tests.support.vendors import Vendors
from tests.support.vendors.script import Script

_BUSY = "SELECT client_port, state <> 'idle' AS busy FROM pg_stat_activity WHERE datname = current_database()"


def measure(gateway: Gateway, vendors: Vendors, *, small: bool) -> None:
    callers, settling, window = (10, 0.5, 1) if small else (1000, 5, 10)
    tenant, script = gateway.tenant(**EVERY_LIMIT, pending_jobs=callers, concurrent_jobs=16), vendors.script()
    tenant.succeed("image.generate", {"prompt": "to warm up"})
    script.working = True
    jobs = start_images(tenant, script.prompt, callers)
    print(f"{callers:,} callers waiting on one API process")
    asyncio.run(_wait_for_all(gateway, tenant, script, jobs, settling, window))


async def _wait_for_all(
    gateway: Gateway, tenant: Tenant, script: Script, jobs: list[str], settling: float, window: float
) -> None:
    api = gateway.apis[0].pid
    before = resident_bytes(api)
    async with session(gateway.url) as http:
        waits = []
        for job_id in jobs:
            waits.append(asyncio.create_task(_lateness(http, tenant, job_id)))
            await asyncio.sleep(0.005)
        await asyncio.sleep(settling)
        await asyncio.to_thread(_watch, gateway, len(jobs), before, window)
        assert not any(wait.done() for wait in waits), [wait.result() for wait in waits if wait.done()]
        script.working = False
        show("from the end to the answer", spread(await asyncio.gather(*waits)))


def _watch(gateway: Gateway, callers: int, memory_before: int, seconds: float) -> None:
    api = gateway.apis[0].pid
    began, cpu_before = time.monotonic(), cpu_seconds(api)
    ports = {connection.laddr.port for connection in psutil.Process(api).net_connections()}
    samples = []
    while time.monotonic() < began + seconds:
        samples.append([row["busy"] for row in gateway.sql(_BUSY) if row["client_port"] in ports])
        time.sleep(0.2)
    share, memory = (cpu_seconds(api) - cpu_before) / (time.monotonic() - began), resident_bytes(api)
    busy = [sum(sample) for sample in samples]
    show("memory per waiter", f"{(memory - memory_before) / callers / 1024:.0f} kB; {memory / MB:.0f} MB in all")
    show("CPU while they wait", f"{share:.0%} of a core")
    show("its Postgres connections", f"{max(map(len, samples))} open")
    show("of those, in use", f"{sum(busy) / len(busy):.2f} on average, {max(busy)} at most")


async def _lateness(http: aiohttp.ClientSession, tenant: Tenant, job_id: str) -> float:
    """Seconds from the job's `finished_at`, which is before its end is committed, until the caller has the answer."""
    while True:
        async with http.get(f"/v1/jobs/{job_id}", params={"wait": 50}, headers=as_tenant(tenant)) as answer:
            assert answer.status == 200, await answer.text()
            job = await answer.json()
        if job["status"] in FINAL:
            assert job["status"] == "succeeded", job["error"]
            return time.time() - datetime.fromisoformat(job["finished_at"]).timestamp()
