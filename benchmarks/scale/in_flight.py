"""One worker keeps many jobs at a vendor, starts another tenant's meanwhile, and then finishes them all."""

import time
from collections import defaultdict
from itertools import pairwise
from typing import Any

from benchmarks.bench import EVERY_LIMIT
from benchmarks.meters import MB, cpu_seconds, resident_bytes, watching_memory
from benchmarks.scale.load import show, spread, start_images
from capgate.infra.settings import Settings
from tests.support.client import Tenant
from tests.support.gateway import Gateway
from tests.support.vendors import Vendors
from tests.support.waiting import eventually

INTERVAL = Settings.model_fields["poll_seconds"].default
# A job's first polls come sooner than the interval.
EARLY_POLLS = 12


def measure(gateway: Gateway, vendors: Vendors, *, small: bool) -> None:
    jobs, settling, window, starts = (10, 0, 2, 2) if small else (1000, 60, 4 * INTERVAL, 20)
    worker, postgres = gateway.workers[0].pid, gateway.services.postgres.child.pid
    tenant = gateway.tenant(**EVERY_LIMIT, concurrent_jobs=jobs, pending_jobs=jobs)
    neighbour = gateway.tenant(**EVERY_LIMIT)
    _times_to_start(vendors, neighbour, 1)  # to warm up
    alone = _times_to_start(vendors, neighbour, starts)
    polls: defaultdict[str, list[float]] = defaultdict(list)

    async def note_poll(request: Any, usual: Any) -> Any:
        polls[request.path].append(time.monotonic())
        return await usual()

    script = vendors.script().always("fal", "status", note_poll)
    script.working = True
    print(f"{jobs:,} long jobs in flight on one worker")
    with watching_memory(worker) as memory:
        start_images(tenant, script.prompt, jobs)
        eventually(lambda: len(polls) == jobs, seconds=300)
        settled_by = time.monotonic() + settling
        while time.monotonic() < settled_by and min(map(len, polls.values())) < EARLY_POLLS:
            time.sleep(0.5)

        began, before = time.monotonic(), (cpu_seconds(worker), cpu_seconds(postgres))
        time.sleep(window)
        ended, spent = time.monotonic(), (cpu_seconds(worker) - before[0], cpu_seconds(postgres) - before[1])
        gaps = [b - a for times in polls.values() for a, b in pairwise(times) if began <= b < ended]
        show("worker's memory", f"{resident_bytes(worker) / MB:.0f} MB, from {memory.before / MB:.0f} MB")
        show(
            "CPU per poll",
            "{:.2f} ms in the worker, {:.2f} ms in Postgres".format(*(s * 1000 / len(gaps) for s in spent)),
        )
        show("polls a second", f"{len(gaps) / (ended - began):.0f}")
        show("between a job's polls", f"{spread(gaps)}; the setting is {INTERVAL * 1000:,} ms")
        show("another tenant's start", spread(_times_to_start(vendors, neighbour, starts)))
        show("the same, on an idle worker", spread(alone))

        script.working, released = False, time.monotonic()
        while tenant.get("/v1/jobs", params={"status": "running", "limit": 1}).json()["data"]:
            time.sleep(1)
        took = time.monotonic() - released
    succeeded = len(tenant.all("/v1/jobs", status="succeeded"))
    show(
        "succeeded", f"{succeeded:,} within {took:.0f} s of the vendor's finishing, on {len(script.accepted):,} submits"
    )
    show("worker's peak memory", f"{memory.peak / MB:.0f} MB")
    assert succeeded == len(script.accepted) == jobs


def _times_to_start(vendors: Vendors, tenant: Tenant, jobs: int) -> list[float]:
    """From sending a request until the vendor has its submit, one job at a time."""
    sent: list[float] = []
    arrived: list[float] = []

    async def note_arrival(_request: Any, usual: Any) -> Any:
        arrived.append(time.monotonic())
        return await usual()

    # This model answers its submit with the image, so that each job is over before the next, however busy the polls.
    script = vendors.script().always("openai", "submit", note_arrival)
    for _ in range(jobs):
        sent.append(time.monotonic())
        tenant.succeed("image.generate", {"prompt": script.prompt}, model="openai-image")
    return [end - start for start, end in zip(sent, arrived, strict=True)]
