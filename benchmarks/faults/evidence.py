"""All that a run leaves behind, as plain data. Times are seconds since the epoch."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from benchmarks.faults.orders import Json, Order


@dataclass
class Receipt:
    """A client's own log of one order."""

    order: Order
    job_id: str | None = None
    refusal: str | None = None
    ending: Json | None = None
    downloads: dict[str, str] = field(default_factory=dict)
    """Each artifact's id, and the hash of the bytes that came."""
    unanswered: int = 0
    """Sendings after which it could not tell whether there was a job."""
    gave_up: str | None = None


@dataclass
class Dealings:
    """The vendors' own log of one job."""

    asked: set[str] = field(default_factory=set)
    accepted: list[str] = field(default_factory=list)
    """The model of each submit that would be billed."""
    faults: list[tuple[str, str, str]] = field(default_factory=list)
    """Vendor, stage and kind."""
    files: set[str] = field(default_factory=set)
    """The hashes of those that it made."""


@dataclass
class Arrival:
    """A line of the receiver's own log."""

    inbox: str
    event_id: str
    event: Json
    is_signed: bool
    fault: str | None
    """How the receiver failed to take it."""


@dataclass
class Struck:
    """A fault of the schedule's, as it happened."""

    kind: str
    at: float


@dataclass
class Books:
    """What the gateway holds of one tenant."""

    limits: Json
    usage: Json
    reported_credits: int
    """By the daily rollup, which the operator's reports read."""
    jobs: list[Json]
    events: list[Json]
    artifacts: dict[str, Json]
    drive_versions: list[Json]
    objects: dict[str, str | None]
    """What is in the bucket, by artifact id: the hash of its bytes, or None for an unfinished upload."""


@dataclass
class Evidence:
    rolling: bool
    receipts: list[Receipt]
    dealings: dict[str, Dealings]
    """By each job's mark."""
    arrivals: list[Arrival]
    struck: list[Struck]
    books: dict[str, Books]
    complaints: list[str]
    """Errors in the processes' logs, and exits that nobody caused."""

    def jobs(self) -> Iterator[tuple[str, Json]]:
        """Each with its tenant."""
        return ((tenant, job) for tenant, books in self.books.items() for job in books.jobs)


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def artifacts_in(value: Any) -> Iterator[Json]:
    if isinstance(value, dict) and "sha256" in value:
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from artifacts_in(each)
