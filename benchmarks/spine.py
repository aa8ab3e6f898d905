"""What the spine costs: CPU per search, time from accepting a job to its submit, and memory for a large file.

    .venv/bin/python -m benchmarks.spine [--small]

The gateway runs with its default settings, one API process and one worker, and a tenant with every limit on.
"""

import asyncio
import hashlib
import random
import socket
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import aiohttp

from benchmarks.bench import EVERY_LIMIT, asked_for_small, gateway_with
from benchmarks.meters import MB, cpu_seconds, watching_memory
from capgate.embedded.child import Child
from capgate.embedded.home import free_port
from tests.support.client import Tenant
from tests.support.gateway import Gateway, clean_environment
from tests.support.vendors import Vendors

CONNECTIONS = 16
ROUNDS = 3


def search_cpu(gateway: Gateway, vendors: Vendors, tenant: Tenant, calls: int) -> None:
    services = {service.name: service.child.pid for service in gateway.services.services}
    with _bare_route(vendors) as (bare_url, bare_pid):
        sides = {
            bare_url: {"bare": bare_pid},
            gateway.url: {"API": gateway.apis[0].pid, "worker": gateway.workers[0].pid, **services},
        }
        for url in sides:
            asyncio.run(_search(url, tenant.key, calls // 5))
        spent: dict[str, list[float]] = {name: [] for pids in sides.values() for name in pids}
        for _ in range(ROUNDS):
            for url, pids in sides.items():
                before = {name: cpu_seconds(pid) for name, pid in pids.items()}
                asyncio.run(_search(url, tenant.key, calls))
                for name, pid in pids.items():
                    spent[name].append((cpu_seconds(pid) - before[name]) * 1000 / calls)
    ms = {name: statistics.median(rounds) for name, rounds in spent.items()}
    print(f"CPU per web.search call (median of {ROUNDS} rounds of {calls} calls, {CONNECTIONS} connections)")
    print(f"  bare FastAPI route  {ms['bare']:6.2f} ms")
    print(f"  capgate API         {ms['API']:6.2f} ms   {ms['API'] / max(ms['bare'], 0.01):.1f} times the bare route")
    print("  beside it          ", ", ".join(f"{name} {ms[name]:.2f} ms" for name in ("Postgres", "Valkey", "worker")))


def start_latency(vendors: Vendors, tenant: Tenant, jobs: int) -> None:
    since_sent, since_accepted, arrivals = [], [], []

    async def note_arrival(_request: Any, usual: Any) -> Any:
        arrivals.append(time.perf_counter())
        return await usual()

    script = vendors.script().always("fal", "submit", note_arrival)
    for number in range(-5, jobs):  # five to warm up
        sent = time.perf_counter()
        job = tenant.start("image.generate", {"prompt": script.prompt})
        accepted = time.perf_counter()
        assert tenant.ended(job)["status"] == "succeeded"
        if number >= 0:
            since_sent.append((arrivals[-1] - sent) * 1000)
            since_accepted.append((arrivals[-1] - accepted) * 1000)
    print(f"Until a long job's submit reaches the vendor ({jobs} jobs, one at a time)")
    for label, times in (("from the 202", since_accepted), ("from the request", since_sent)):
        median, p95 = statistics.median(times), statistics.quantiles(times, n=20)[-1]
        print(f"  {label:<19} {median:6.1f} ms median, {p95:.1f} ms p95")


def transfer_memory(gateway: Gateway, tenant: Tenant, megabytes: int) -> None:
    sent, received, block = hashlib.sha256(), hashlib.sha256(), random.Random(0).randbytes(MB)

    def content() -> Iterator[bytes]:
        for number in range(megabytes):
            chunk = number.to_bytes(8) + block[8:]  # no two alike, or the store would keep only one
            sent.update(chunk)
            yield chunk

    gateway.http.get(tenant.upload(b"to warm up")["url"]).raise_for_status()
    with watching_memory(gateway.apis[0].pid) as memory:
        began = time.perf_counter()
        artifact = tenant.upload(content())
        uploaded = time.perf_counter()
        with gateway.http.stream("GET", artifact["url"]) as response:
            for chunk in response.iter_bytes():
                received.update(chunk)
        downloaded = time.perf_counter()
    assert sent.hexdigest() == received.hexdigest() == artifact["sha256"]
    print(f"A {megabytes} MB upload and download")
    print(f"  memory added        {memory.added_mb:6.0f} MB   to the API process's {memory.before / MB:.0f} MB")
    up, down = megabytes / (uploaded - began), megabytes / (downloaded - uploaded)
    print(f"  speed               {up:6.0f} MB/s up, {down:.0f} MB/s down")


async def _search(url: str, key: str, calls: int) -> None:
    left = iter(range(calls))

    async def caller(session: aiohttp.ClientSession) -> None:
        for number in left:
            async with session.post("/v1/run/web.search", json={"input": {"query": f"query {number}"}}) as answer:
                assert (await answer.json())["status"] == "succeeded"

    async with aiohttp.ClientSession(url, headers={"Authorization": f"Bearer {key}"}) as session:
        await asyncio.gather(*(caller(session) for _ in range(CONNECTIONS)))


@contextmanager
def _bare_route(vendors: Vendors) -> Iterator[tuple[str, int]]:
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "benchmarks.bare_route:app", f"--port={port}", "--log-level=error"]
    child = Child(
        "The bare route", command, log=None, environment=clean_environment() | {"SEARCH_URL": vendors.searxng.url}
    )

    def listens() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        child.wait_until(listens)
        yield f"http://127.0.0.1:{port}", child.pid
    finally:
        child.kill()


def main() -> None:
    small = asked_for_small(__doc__)
    with ExitStack() as stack:
        vendors = stack.enter_context(Vendors())
        gateway = stack.enter_context(gateway_with(vendors.config()))
        tenant = gateway.tenant(**EVERY_LIMIT)
        # First, while the process is fresh: memory that other work had freed would hide what this adds.
        transfer_memory(gateway, tenant, 20 if small else 1024)
        start_latency(vendors, tenant, 3 if small else 100)
        search_cpu(gateway, vendors, tenant, 30 if small else 1000)


if __name__ == "__main__":
    main()
