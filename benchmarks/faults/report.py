"""What a run prints."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from benchmarks.faults.causes import cause_of
from benchmarks.faults.evidence import Evidence


def counts(evidence: Evidence) -> Iterator[str]:
    receipts, jobs = evidence.receipts, list(evidence.jobs())
    yield from _table("Requests", (f"refused: {each.refusal}" if each.refusal else "accepted" for each in receipts))
    yield f"{sum(each.unanswered for each in receipts):>7,}  times one got no answer, and was sent again"
    yield from _table("Jobs, steps included", (job["capability"] for _, job in jobs))
    yield from _table("Jobs by ending", (job["status"] for _, job in jobs))
    yield from _table(
        "Jobs that did not succeed, by cause",
        (cause_of(job, tenant, evidence) or "none found" for tenant, job in jobs if job["status"] != "succeeded"),
    )
    events = (each["type"] for books in evidence.books.values() for each in books.events)
    yield from _table(
        "Jobs that changed hands", (each for each in events if each in ("job.resumed", "job.handed_over"))
    )
    yield from _table("Scheduled faults", (each.kind for each in evidence.struck))
    yield from _table("Failed vendor calls", (kind for each in evidence.dealings.values() for *_, kind in each.faults))
    yield from _table("Webhook deliveries", (each.fault or "taken" for each in evidence.arrivals))


def verdicts(violations: Mapping[str, list[str]]) -> Iterator[str]:
    for invariant, lines in violations.items():
        yield f"{'BROKEN' if lines else 'held':<8}{invariant}"
        yield from (f"{'':<10}{line}" for line in lines)


def _table(title: str, things: Iterable[str]) -> Iterator[str]:
    counted = Counter(things)
    yield f"\n{title}: {counted.total():,}"
    yield from (f"{count:>7,}  {name}" for name, count in sorted(counted.items()))
