"""All that one process holds. `capgate.wiring` builds it; every use case takes it as `rt`."""

import asyncio
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from redis.asyncio import Redis
from yarl import URL

from capgate.infra.http import Outbound
from capgate.infra.metrics import Metrics
from capgate.infra.parsers import Parsers
from capgate.infra.postgres import Database
from capgate.infra.queue import Queue
from capgate.infra.redis import Scripts, Signals
from capgate.infra.s3 import ObjectStore
from capgate.infra.settings import Settings
from capgate.infra.tracing import Tracer
from capgate.infra.turns import Turns
from capgate.infra.vault import Vault
from capgate.runtime.artifacts.links import Links
from capgate.runtime.catalog.catalog import Catalog
from capgate.runtime.catalog.feature import Feature
from capgate.runtime.limits.quotas import QuotaGate
from capgate.runtime.limits.rates import RateLimiter
from capgate.runtime.routing.route import Route
from capgate.runtime.search.cache import IndexCache
from capgate.runtime.search.embedder import Embedder
from capgate.runtime.visits.visit import Host


@dataclass(frozen=True, kw_only=True)
class Runtime:
    settings: Settings
    catalog: Catalog
    features: Sequence[Feature]
    db: Database
    redis: Redis
    scripts: Scripts
    store: ObjectStore
    http: Outbound
    queue: Queue
    signals: Signals
    rates: RateLimiter
    quotas: QuotaGate
    vault: Vault
    links: Links
    parsers: Parsers
    metrics: Metrics
    tracer: Tracer
    browsers: Turns
    """Taken by a tenant for as long as a headless browser runs."""
    engines: Turns
    """Taken by a tenant for as long as a local engine runs: ffmpeg, speech or transcription."""
    embedder: Embedder
    indexes: IndexCache
    routes: Mapping[str, Route] = field(default_factory=dict)
    """By provider."""
    password_checks: Turns = field(default_factory=lambda: Turns(4, share=1))
    """Taken for a password while a guess at it is judged: strangers can ask for these, and each is slow."""
    packers: Turns = field(default_factory=lambda: Turns(8))
    """Taken for a tenant while one of its files is held whole to be gzipped, which strangers can ask for too."""
    tool_calls: Turns = field(default_factory=lambda: Turns(sys.maxsize, share=16))
    """Taken for one of a tenant's servers while it is called, so that a slow one ties up few connections."""
    stopping: asyncio.Event = field(default_factory=asyncio.Event)
    quick_jobs: set[asyncio.Task[Any]] = field(default_factory=set)
    """Those running in this process. They outlive the requests that began them."""

    def host_for(self, url: URL) -> Host | None:
        """What answers this address, if it is one of the gateway's own."""
        return next((host for feature in self.features for host in feature.hosts if host.serves(self, url)), None)

    def stop(self) -> None:
        """Begin a clean shutdown: claim nothing new, end every wait, let open submits finish."""
        self.stopping.set()
        self.signals.wake_all()
