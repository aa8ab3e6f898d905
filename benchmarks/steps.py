"""What a workflow adds to its steps: the time from one's end to the next one's start, and 100 steps against 10.

    .venv/bin/python -m benchmarks.steps [--small]

The gateway runs with its default settings, one API process and one worker, and a tenant with every limit on.
"""

import statistics
import time
from collections.abc import Callable
from datetime import datetime
from itertools import pairwise, product
from typing import Any, NamedTuple

from benchmarks.bench import EVERY_LIMIT, asked_for_small, gateway_with
from benchmarks.meters import cpu_seconds
from tests.support.client import Tenant, ok
from tests.support.gateway import Gateway
from tests.support.vendors import Vendors


class Kind(NamedTuple):
    capability: str
    field: str
    passes_on: str
    """The part of its output that a later step reads."""
    first_call: tuple[str, str]
    """Its vendor and stage."""


KINDS = {
    "quick": Kind("web.search", "query", "results[0].title", ("searxng", "search")),
    "long": Kind("image.generate", "prompt", "images[0].id", ("fal", "submit")),
}
# Given a step's number, that of the step it reads.
SHAPES: dict[str, Callable[[int], int]] = {"chain": lambda number: number - 1, "fan-out": lambda _number: 0}


def run(tenant: Tenant, kind: Kind, shape: str, count: int, prompt: str = "Step") -> dict[str, Any]:
    def step(number: int) -> dict[str, Any]:
        read = f"${{{{ steps.s{SHAPES[shape](number)}.{kind.passes_on} }}}}" if number else ""
        return {"id": f"s{number}", "capability": kind.capability, "input": {kind.field: f"{prompt} {number} {read}"}}

    job: dict[str, Any] = tenant.finish("workflow.run", {"steps": [step(number) for number in range(count)]})
    assert job["status"] == "succeeded", job["error"]
    return job


def hand_overs(vendors: Vendors, tenant: Tenant, kind: Kind, length: int) -> list[tuple[float, float]]:
    """In one chain, the milliseconds from each step's end until the next has started, and has reached its vendor."""
    arrivals = []

    async def note_arrival(_request: Any, usual: Any) -> Any:
        arrivals.append(time.time())
        return await usual()

    script = vendors.script().always(*kind.first_call, note_arrival)
    steps = run(tenant, kind, "chain", length, script.prompt)["output"]["steps"]
    jobs = [ok(tenant.get(f"/v1/jobs/{steps[f's{number}']['job_id']}")) for number in range(length)]
    gaps = []
    for (before, after), arrived in zip(pairwise(jobs), arrivals[1:], strict=True):
        ended, started = (datetime.fromisoformat(at).timestamp() for at in (before["finished_at"], after["started_at"]))
        gaps.append(((started - ended) * 1000, (arrived - ended) * 1000))
    return gaps


def hand_over_times(vendors: Vendors, tenant: Tenant, chains: int, length: int) -> None:
    print(
        f"From one step's end ({chains * (length - 1)} hand-overs of each kind, in chains of {length}, one at a time)"
    )
    for name, kind in KINDS.items():
        gaps = [gap for _ in range(chains) for gap in hand_overs(vendors, tenant, kind, length)]
        for until, times in zip(("the next one's start", "its vendor call"), zip(*gaps, strict=True), strict=True):
            median, p95 = statistics.median(times), statistics.quantiles(times, n=20, method="inclusive")[-1]
            print(f"  {f'{name}, to {until}':<32}{median:6.1f} ms median, {p95:.1f} ms p95", flush=True)


def growth(gateway: Gateway, tenant: Tenant, few: int, many: int, rounds: int) -> None:
    pids = [each.pid for each in (*gateway.processes, *(service.child for service in gateway.services.services))]

    def cost(kind: Kind, shape: str, count: int) -> tuple[float, float]:
        cpu, began = sum(map(cpu_seconds, pids)), time.perf_counter()
        run(tenant, kind, shape, count)
        return time.perf_counter() - began, sum(map(cpu_seconds, pids)) - cpu

    print(f"{many} steps against {few} (median of {rounds}; CPU of the gateway and its services)")
    for (name, kind), shape in product(KINDS.items(), SHAPES):
        costs = [(*cost(kind, shape, few), *cost(kind, shape, many)) for _ in range(rounds)]
        few_wall, few_cpu, many_wall, many_cpu = map(statistics.median, zip(*costs, strict=True))
        print(
            f"  {f'{name} {shape}':<14}"
            f" wall {many_wall:5.2f} s against {few_wall:.2f} s, {many_wall / few_wall:4.1f} times;"
            f"   CPU {many_cpu:5.2f} s against {few_cpu:.2f} s, {many_cpu / few_cpu:4.1f} times",
            flush=True,
        )


def main() -> None:
    small = asked_for_small(__doc__)
    with Vendors() as vendors, gateway_with(vendors.config()) as gateway:
        tenant = gateway.tenant(**EVERY_LIMIT)
        for kind in KINDS.values():
            run(tenant, kind, "fan-out", 3 if small else 20)  # to warm up
        hand_over_times(vendors, tenant, *((1, 6) if small else (20, 11)))
        growth(gateway, tenant, *((2, 6, 1) if small else (10, 100, 3)))


if __name__ == "__main__":
    main()
