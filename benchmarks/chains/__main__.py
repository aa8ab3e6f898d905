import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from benchmarks import chains
from benchmarks.bench import asked_for_small, gateway_with
from benchmarks.chains import chain
from benchmarks.chains.chain import Log
from benchmarks.chains.direct import PLAIN_RETRIES, Direct
from tests.support.client import Tenant
from tests.support.gateway import Gateway
from tests.support.vendors.unreliable import UnreliableVendors

SEED = 1
FAILING = 0.05
UNANSWERED = 0.05
MUST_FINISH = 0.99
AT_ONCE = 32
MOST_RESUMES = 5


@dataclass
class Outcome:
    log: Log
    finished: bool
    """With no resume."""
    duplicates: int
    """Before any resume."""
    refused: int = 0
    """Connections, which no simulator sees."""
    runs: list[dict[str, Any]] = field(default_factory=list)
    unanswered: list[int] = field(default_factory=list)
    """Submits, in each of the runs."""


def directly(url: str, retry_delays: Sequence[float], log: Log) -> Outcome:
    client = Direct(url, retry_delays)
    if not (finished := client.finishes(log.prompt)) and client.refused:
        time.sleep(0.25)  # or one moment of refusing would take the next chains too, each at its first call
    return Outcome(log, finished, log.duplicates, client.refused)


def as_workflow(tenant: Tenant, resumes: int, log: Log) -> Outcome:
    given = chain.workflow(log.prompt)
    run = tenant.finish("workflow.run", given)
    outcome = Outcome(log, run["status"] == "succeeded", log.duplicates, runs=[run], unanswered=[log.unanswered])
    while run["status"] != "succeeded" and len(outcome.runs) <= resumes:
        run = tenant.finish("workflow.run", given | {"resume_from": run["id"]})
        outcome.runs.append(run)
        outcome.unanswered.append(log.unanswered - sum(outcome.unanswered))
    return outcome


def cause(run: dict[str, Any]) -> str | None:
    """The code of the step that stopped it, or else its own."""
    if run["error"] is None:
        return None
    errors = (step["error"] for step in run["output"]["steps"].values() if "error" in step)
    code: str = next(errors, run["error"])["code"]
    return code


def compare(
    gateway: Gateway, vendors: UnreliableVendors, count: int, *, seed: int, unanswered: float = 0, resumes: int = 0
) -> list[Outcome]:
    """Prints a row for each client, and answers with the gateway's outcomes."""

    def measure(client: Callable[[Log], Outcome]) -> tuple[list[Outcome], float]:
        began = time.perf_counter()
        with vendors.failing(FAILING, seed=seed, unanswered=unanswered) as faults, ThreadPoolExecutor(AT_ONCE) as pool:
            outcomes = list(pool.map(lambda number: client(Log(faults, number)), range(count)))
        return outcomes, time.perf_counter() - began

    print(f"  {'':<22}{'finished':>15}{'paid twice':>12}{'vendor calls':>14}{'failed':>8}{'refused':>9}{'seconds':>9}")
    for name, delays in (("direct, no retries", ()), ("direct, plain retries", PLAIN_RETRIES)):
        outcomes, seconds = measure(partial(directly, vendors.fal.url, delays))
        _print_row(name, outcomes, sum(each.refused for each in outcomes), seconds)
    tenant = gateway.tenant(monthly_credits=None, concurrent_jobs=AT_ONCE)
    outcomes, seconds = measure(partial(as_workflow, tenant, resumes))
    refusals = "SELECT count(*) FROM events WHERE tenant_id = $1 AND data->>'reason' LIKE '%no connection could be%'"
    _print_row("workflow.run", outcomes, gateway.sql(refusals, tenant.id)[0][0], seconds)
    print(
        "  Faults dealt to it:", _listed(Counter(" ".join(k) for each in outcomes for k in each.log.faults.elements()))
    )
    print("  Its runs stopped by:", _listed(Counter(cause(each.runs[0]) for each in outcomes if not each.finished)))
    return outcomes


def with_failing_calls(gateway: Gateway, vendors: UnreliableVendors, count: int) -> Iterator[tuple[str, bool]]:
    print(f"{count:,} chains of {len(chain.STEPS)} steps, while {FAILING:.0%} of vendor calls fail")
    outcomes = compare(gateway, vendors, count, seed=SEED)
    finished = [each for each in outcomes if each.finished]
    yield f"at least {MUST_FINISH:.0%} finish", len(finished) >= MUST_FINISH * count
    yield "the vendors made every step of those", all(each.log.steps_bought == len(chain.STEPS) for each in finished)
    yield "nothing is paid for twice", not any(each.duplicates for each in outcomes)


def with_unanswered_submits(gateway: Gateway, vendors: UnreliableVendors, count: int) -> Iterator[tuple[str, bool]]:
    print(f"\n{count:,} more, where also {UNANSWERED:.0%} of accepted submits get no answer; counted before any resume")
    outcomes = compare(gateway, vendors, count, seed=SEED + 1, unanswered=UNANSWERED, resumes=MOST_RESUMES)
    runs = [(cause(run), lost) for each in outcomes for run, lost in zip(each.runs, each.unanswered, strict=True)]
    lost, unknown = sum(lost for _, lost in runs), sum(code == "outcome_unknown" for code, _ in runs)
    finished = sum(each.runs[-1]["status"] == "succeeded" for each in outcomes)
    print(f"  Resumes included, {lost} submits went unanswered and {unknown} runs stopped as outcome_unknown")
    print(
        f"  After {len(runs) - count} resumes {finished} of {count} had finished; "
        f"resuming bought {sum(each.log.duplicates - each.duplicates for each in outcomes)} steps again"
    )
    yield "some submits went unanswered", lost > 0
    yield "a run stops as outcome_unknown if, and only if, one did", all(n == (c == "outcome_unknown") for c, n in runs)
    yield "nothing is paid for twice until the caller resumes", not any(each.duplicates for each in outcomes)
    yield "every stopped run finishes on resume", finished == count
    yield "resuming buys only the unanswered step again", all(e.log.duplicates == e.log.unanswered for e in outcomes)


def _print_row(name: str, outcomes: Sequence[Outcome], refused: int, seconds: float) -> None:
    finished, duplicates = sum(each.finished for each in outcomes), sum(each.duplicates for each in outcomes)
    calls = refused + sum(each.log.calls for each in outcomes)
    failed = refused + sum(each.log.faults.total() for each in outcomes)
    print(
        f"  {name:<22}{finished:>7,}{finished / len(outcomes):>8.1%}{duplicates:>12,}"
        f"{calls:>14,}{failed / calls:>8.1%}{refused:>9,}{seconds:>9.0f}",
        flush=True,
    )


def _listed(counts: Counter[Any]) -> str:
    return ", ".join(f"{name}: {count}" for name, count in sorted(counts.items())) or "nothing"


def main() -> None:
    small = asked_for_small(chains.__doc__)
    with UnreliableVendors() as vendors, gateway_with(chain.config(vendors), workers=2) as gateway:
        promises = dict(with_failing_calls(gateway, vendors, 20 if small else 1000))
        promises |= with_unanswered_submits(gateway, vendors, 15 if small else 100)
        errors = [record for record in gateway.log_records() if record["level"] == "error"]
    promises["the gateway logs no error"] = not errors
    print("", *errors[:3], sep="\n")
    for promise, kept in promises.items():
        print(f"{'kept' if kept else 'MISSED':<7}{promise}")
    sys.exit(not all(promises.values()))


if __name__ == "__main__":
    main()
