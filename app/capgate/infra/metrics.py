"""What one process counts. No label holds a tenant or an id, so the number of series is bounded."""

import os

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, multiprocess

# Set by `serve --workers`, whose processes share a port and so must share their counters.
SHARED_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_SECONDS = (0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 60, 300, 1800)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        self.requests = Histogram(
            "capgate_request_seconds", "HTTP requests.", ["operation", "status"], buckets=_SECONDS, registry=registry
        )
        self.jobs = Histogram(
            "capgate_job_seconds",
            "Jobs, from acceptance to end.",
            ["capability", "status", "code"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.submits = Counter("capgate_submits", "Submits to vendors.", ["model", "outcome"], registry=registry)
        self.deliveries = Counter("capgate_webhook_attempts", "Webhook attempts.", ["outcome"], registry=registry)

    def render(self) -> bytes:
        if SHARED_FOLDER_VARIABLE not in os.environ:
            return generate_latest(self._registry)
        shared = CollectorRegistry()
        multiprocess.MultiProcessCollector(shared)  # type: ignore[no-untyped-call]
        return generate_latest(shared)
