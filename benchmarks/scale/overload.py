"""Searches arrive several times as fast as the API can serve them, whether or not the earlier ones were answered."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime

import aiohttp

from benchmarks.bench import EVERY_LIMIT
from benchmarks.meters import MB, watching_memory
from benchmarks.scale.load import post_search, session, show, spread, time_searches
from tests.support.client import Tenant
from tests.support.gateway import Gateway
from tests.support.vendors import Vendors
from tests.support.waiting import eventually

TIMES_CAPACITY = 3
_RESUMED = "SELECT count(DISTINCT job_id) FROM events WHERE type = 'job.resumed' AND created_at >= $1"


@dataclass
class Call:
    sent_at: float
    seconds: float
    outcome: str


def measure(gateway: Gateway, vendors: Vendors, *, small: bool) -> None:
    calls, seconds, crowd = (20, 1, 2) if small else (400, 60, 20)
    tenants = [gateway.tenant(**EVERY_LIMIT, pending_jobs=10**9) for _ in range(crowd)]
    time_searches(tenants[0], calls // 4, connections=16)
    began = time.monotonic()
    time_searches(tenants[0], calls, connections=16)
    capacity = calls / (time.monotonic() - began)
    for senders, who in ((tenants[:1], "one tenant"), (tenants, f"{crowd} tenants")):
        print(f"Overload from {who}, for {seconds} s, on an API process that serves {capacity:.0f} searches a second")
        began_at = datetime.now(UTC)
        with watching_memory(gateway.apis[0].pid) as memory:
            made = asyncio.run(_flood(gateway.url, senders, TIMES_CAPACITY * capacity, seconds))
        _report(made)
        show("memory", f"{memory.peak / MB:.0f} MB at its peak, from {memory.before / MB:.0f} MB")
        answered = time.monotonic()
        eventually(lambda: not gateway.sql("SELECT id FROM jobs WHERE finished_at IS NULL LIMIT 1"), seconds=300)
        show("every job had ended", f"{time.monotonic() - answered:.1f} s after the last answer")
        show("jobs whose lease lapsed", str(gateway.sql(_RESUMED, began_at)[0][0]))


async def _flood(url: str, tenants: list[Tenant], rate: float, seconds: float) -> list[Call]:
    async with session(url) as http:
        began, calls = time.monotonic(), []
        for number in range(int(rate * seconds)):
            await asyncio.sleep(began + number / rate - time.monotonic())
            calls.append(asyncio.create_task(_call(http, tenants[number % len(tenants)])))
        return await asyncio.gather(*calls)


async def _call(http: aiohttp.ClientSession, tenant: Tenant) -> Call:
    sent_at = time.monotonic()
    try:
        async with post_search(http, tenant) as answer:
            body = await answer.json()
        if answer.ok:
            outcome = body["status"] + (f" ({body['error']['code']})" if body["error"] else "")
        else:
            outcome = (
                f"{answer.status} {body['code']} with{'' if 'Retry-After' in answer.headers else 'out'} Retry-After"
            )
    except (aiohttp.ClientError, TimeoutError) as error:
        outcome = f"no answer ({type(error).__name__})"
    return Call(sent_at, time.monotonic() - sent_at, outcome)


def _report(calls: list[Call]) -> None:
    first, last = calls[0].sent_at, calls[-1].sent_at
    answered = max(call.sent_at + call.seconds for call in calls)
    show("sent", f"{len(calls):,}, at {len(calls) / (last - first):.0f} a second")
    outcomes = Counter(call.outcome for call in calls)
    for outcome, count in outcomes.most_common():
        show(f"{count / len(calls):.1%}", f"{outcome}: {spread([c.seconds for c in calls if c.outcome == outcome])}")
    show("served a second", f"{outcomes['succeeded'] / (answered - first):.0f}")
    # A pile-up shows as times that rise from each third to the next.
    for number, name in enumerate(("first", "second", "last")):
        third = calls[number * len(calls) // 3 : (number + 1) * len(calls) // 3]
        show(f"served in the {name} third", spread([call.seconds for call in third if call.outcome == "succeeded"]))
    show("last answer", f"{answered - last:.1f} s after the last call")
