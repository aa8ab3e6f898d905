"""What the parts have in common: many callers at once, and a line for each figure."""

import asyncio
import secrets
import statistics
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

import aiohttp

from tests.support.client import Tenant

T = TypeVar("T")


def session(url: str) -> aiohttp.ClientSession:
    """With no cap on connections, so that any queue forms in the gateway and not here."""
    return aiohttp.ClientSession(url, connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout(total=120))


def as_tenant(tenant: Tenant) -> dict[str, str]:
    return {"Authorization": f"Bearer {tenant.key}"}


def repeat(url: str, call: Callable[[aiohttp.ClientSession], Awaitable[T]], times: int, connections: int) -> list[T]:
    left, results = iter(range(times)), []

    async def caller(http: aiohttp.ClientSession) -> None:
        for _ in left:
            results.append(await call(http))

    async def callers() -> None:
        async with session(url) as http:
            await asyncio.gather(*(caller(http) for _ in range(connections)))

    asyncio.run(callers())
    return results


def start_images(tenant: Tenant, prompt: str, count: int) -> list[str]:
    """The jobs' ids."""

    async def start(http: aiohttp.ClientSession) -> str:
        request = {"input": {"prompt": prompt}, "timeout_seconds": 1800}
        async with http.post("/v1/run/image.generate", json=request, headers=as_tenant(tenant)) as answer:
            assert answer.status == 202, await answer.text()
            return str((await answer.json())["id"])

    return repeat(tenant.url, start, count, connections=4)


def post_search(http: aiohttp.ClientSession, tenant: Tenant) -> Any:
    headers = as_tenant(tenant) | {"Idempotency-Key": secrets.token_hex(16)}
    return http.post("/v1/run/web.search", json={"input": {"query": "kites"}}, headers=headers)


def time_searches(tenant: Tenant, count: int, connections: int) -> list[float]:
    async def search(http: aiohttp.ClientSession) -> float:
        began = time.perf_counter()
        async with post_search(http, tenant) as answer:
            assert (await answer.json())["status"] == "succeeded", await answer.text()
        return time.perf_counter() - began

    return repeat(tenant.url, search, count, connections)


def spread(seconds: Sequence[float]) -> str:
    if not seconds:
        return "none"
    p99 = sorted(seconds)[int(len(seconds) * 0.99)]
    return f"{statistics.median(seconds) * 1000:,.0f} ms median, {p99 * 1000:,.0f} ms p99"


def show(label: str, figure: str) -> None:
    print(f"  {label:<30} {figure}", flush=True)
