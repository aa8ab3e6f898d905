"""The one place that puts a process together. The API, the worker and the commands all start here."""

import asyncio
import os
from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, asynccontextmanager

import structlog

from capgate.capabilities import BUILT_IN, FEATURES
from capgate.infra import redis as redis_client
from capgate.infra.errors import DatabaseUnavailable, StartupError
from capgate.infra.http import Outbound
from capgate.infra.metrics import Metrics
from capgate.infra.old_python import mend_timeouts
from capgate.infra.parsers import Parsers
from capgate.infra.postgres import SCHEMA_REVISION, Database
from capgate.infra.queue import Queue
from capgate.infra.s3 import ObjectStore
from capgate.infra.settings import DatabaseSettings, Settings
from capgate.infra.tracing import Tracer
from capgate.infra.turns import Turns
from capgate.infra.vault import Vault
from capgate.plugins import loading
from capgate.providers import config
from capgate.providers.kinds import KINDS
from capgate.providers.sandbox import models as sandbox
from capgate.providers.sandbox.pages import SamplePages
from capgate.providers.sandbox.provider import Sandbox
from capgate.providers.wire import Account
from capgate.runtime.artifacts.links import Links
from capgate.runtime.artifacts.serving import SignedLinks
from capgate.runtime.catalog.capability import AnyCapability
from capgate.runtime.catalog.catalog import Catalog
from capgate.runtime.catalog.feature import Feature
from capgate.runtime.catalog.provider import LOCAL
from capgate.runtime.context import Runtime
from capgate.runtime.limits.quotas import QuotaGate
from capgate.runtime.limits.rates import RateLimiter
from capgate.runtime.routing.route import Route
from capgate.runtime.search.cache import IndexCache
from capgate.runtime.search.embedder import Embedder

log = structlog.get_logger()


def load_plugins() -> loading.Plugins:
    return loading.load({capability.name for capability in BUILT_IN}, {*KINDS, LOCAL, sandbox.NAME})


def load_config(settings: Settings, plugins: loading.Plugins | None = None) -> config.Config:
    plugins = plugins or load_plugins()
    capabilities, kinds = _capabilities(plugins), KINDS | plugins.kinds
    broken = plugins.failures.keys() - capabilities.keys() - kinds.keys()
    return config.load(settings.config, os.environ, capabilities, kinds, broken)


async def check_schema(settings: DatabaseSettings) -> None:
    """A newer schema is fine: during an upgrade, old processes run on it."""
    db = Database(settings)
    try:
        revision = await db.revision()
    except DatabaseUnavailable as error:
        raise unreachable_database(error) from None
    finally:
        await db.close()
    if revision is None or revision < SCHEMA_REVISION:
        state = f"is at revision {revision} and this version needs {SCHEMA_REVISION}" if revision else "has no tables"
        raise StartupError(f"The database {state}. Run `capgate migrate`.")


def unreachable_database(error: DatabaseUnavailable) -> StartupError:
    cause = getattr(error.__cause__, "orig", error.__cause__)
    return StartupError(f"Cannot use Postgres: {str(cause) or 'no answer came'}. Check CAPGATE_DATABASE_URL.")


@asynccontextmanager
async def open_runtime(settings: Settings) -> AsyncIterator[Runtime]:
    """Nothing is dialled until it is needed, so a process starts even while Redis or S3 is down."""
    mend_timeouts()
    plugins = load_plugins()
    for name, reason in plugins.failures.items():
        log.warning("a plugin is left out", plugin=name, reason=reason)
    configured = load_config(settings, plugins)
    async with AsyncExitStack() as stack:
        db, redis, store = Database(settings), redis_client.connect(settings), ObjectStore(settings)
        http, signals, vault = (
            Outbound(settings),
            redis_client.Signals(redis),
            Vault(*(key.get_secret_value() for key in (settings.secret_key, settings.other_secret_key) if key)),
        )
        scripts = redis_client.Scripts(redis)
        parsers = Parsers(seconds=settings.parse_seconds, memory_bytes=settings.parse_memory_bytes)
        for close in (db.close, redis.aclose, http.close, parsers.close):
            stack.push_async_callback(close)
        embedder, tracer = Embedder(settings.embedding_model), Tracer(settings)
        for each in (store, embedder, tracer):
            stack.callback(each.close)
        stack.push_async_callback(_end, asyncio.create_task(signals.listen()))
        yield Runtime(
            settings=settings,
            catalog=_catalog(settings, _capabilities(plugins).values(), configured, http),
            routes={name: Route(each.kind.name, each.max_in_flight) for name, each in configured.providers.items()},
            features=[*FEATURES, Feature(hosts=[SignedLinks(), *([SamplePages()] if settings.sandbox else [])])],
            db=db,
            redis=redis,
            scripts=scripts,
            store=store,
            http=http,
            queue=Queue(redis, signals),
            signals=signals,
            rates=RateLimiter(scripts),
            quotas=QuotaGate(scripts, db, counter_seconds=settings.lease_seconds),
            vault=vault,
            links=Links(vault, settings.public_url),
            parsers=parsers,
            metrics=Metrics(),
            tracer=tracer,
            browsers=Turns(settings.browsers),
            engines=Turns(settings.engines),
            embedder=embedder,
            indexes=IndexCache(settings.index_memory_bytes),
        )


def _capabilities(plugins: loading.Plugins) -> dict[str, AnyCapability]:
    return {capability.name: capability for capability in BUILT_IN} | plugins.capabilities


def _catalog(
    settings: Settings, capabilities: Collection[AnyCapability], configured: config.Config, http: Outbound
) -> Catalog:
    providers = {
        name: each.kind.adapter(Account(http, settings, each.base_url, each.key))
        for name, each in configured.providers.items()
        if each.kind.adapter
    }
    lacking = {each.name: lack for each in capabilities if (lack := loading.lack_of(each, settings))}
    models = [model for model in configured.models if model.provider != LOCAL or model.capability not in lacking]
    if settings.sandbox:
        # Never as a fallback: a sample must not stand in for a real model that failed.
        served = {model.capability for model in models}
        models += [model for model in sandbox.MODELS if model.capability not in served]
        providers.setdefault(sandbox.NAME, Sandbox(settings.public_url))
    served = {model.capability for model in models}
    unserved = {name: lack for name, lack in lacking.items() if name not in served}
    return Catalog(capabilities, models, providers, unserved, [name for each in FEATURES for name in each.families])


async def _end(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.wait([task], timeout=1)
