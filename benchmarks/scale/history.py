"""What a call costs as its tenant's past jobs pile up."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from statistics import median

from benchmarks.bench import EVERY_LIMIT
from benchmarks.meters import MB, cpu_seconds
from benchmarks.scale import plans
from benchmarks.scale.load import show, spread, time_searches
from capgate.infra.settings import Settings
from tests.support.client import Tenant
from tests.support.gateway import Gateway, query
from tests.support.vendors import Vendors

ROUNDS = 9
# A statement that went through 100,000 jobs, even by their smallest index, would read several times as many.
MOST_PAGES = 100

# The nth copy of a row. Its ids sort before real ones and rise with n, as real ones rise with time. What is in
# no index is left out, as are the events between the first and the last: writing it all takes minutes more.
_JOB_ID = "'job_' || lpad(to_hex(n), 30, '0')"
_MOMENT = "now() - interval '20 days' + n * interval '1 second'"
_JOB = {
    "id": _JOB_ID,
    "idempotency_key": "md5(n::text)",
    "output": "NULL",
    "acts": "NULL",
    "offers": "'[]'",
    "attempt": "'{}'",
    **dict.fromkeys(("created_at", "started_at", "finished_at", "deadline"), _MOMENT),
}
_EVENT = {
    "id": "'evt_' || lpad(to_hex(n), 22, '0') || right(id, 8)",
    "job_id": _JOB_ID,
    "data": "'{}'",
    "created_at": _MOMENT,
}
_COLUMNS = """
SELECT column_name FROM information_schema.columns
WHERE table_name = $1 AND is_identity = 'NO' AND is_generated = 'NEVER'
"""
_STORED = """
SELECT (SELECT count(*) FROM jobs), (SELECT count(*) FROM events),
       pg_total_relation_size('jobs') + pg_total_relation_size('events')
"""


@dataclass
class History:
    gateway: Gateway
    tenant: Tenant
    title: str
    api_ms: list[float] = field(default_factory=list)
    postgres_ms: list[float] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)

    def play_round(self, calls: int) -> None:
        pids = self.gateway.apis[0].pid, self.gateway.services.postgres.child.pid
        before = [cpu_seconds(pid) for pid in pids]
        self.seconds += time_searches(self.tenant, calls, connections=1)
        for rounds, pid, spent in zip((self.api_ms, self.postgres_ms), pids, before, strict=True):
            rounds.append((cpu_seconds(pid) - spent) * 1000 / calls)

    def report(self) -> None:
        print(self.title)
        show("CPU per call", f"{median(self.api_ms):.2f} ms in the API, {median(self.postgres_ms):.2f} ms in Postgres")
        show("latency", spread(self.seconds))


def measure(gateway: Gateway, vendors: Vendors, *, small: bool) -> None:
    """Two gateways take turns, so that a change in the machine's speed reaches both."""
    jobs, calls = (1_000, 20) if small else (100_000, 150)
    (folder := gateway.folder / "shorter").mkdir()
    with Gateway(gateway.services, folder, vendors.config(), hurried=False, forked=False) as second:
        short, long = _history(second, jobs), _history(gateway, 10 * jobs)
        for each in (short, long):
            time_searches(each.tenant, calls, connections=1)
        for _ in range(ROUNDS):
            short.play_round(calls)
            long.play_round(calls)
    short.report()
    long.report()
    api, postgres = median(long.api_ms) / median(short.api_ms), median(long.postgres_ms) / median(short.postgres_ms)
    show("against the shorter history", f"{api:.2f} times the API's CPU, {postgres:.2f} times Postgres's")
    _check_plans(gateway, long.tenant)


def _history(gateway: Gateway, size: int) -> History:
    tenant = gateway.tenant(**EVERY_LIMIT)
    _add_past_jobs(gateway, tenant.finish("web.search", {"query": "kites"})["id"], size)
    ((jobs, events, stored),) = gateway.sql(_STORED)
    return History(gateway, tenant, f"A search after {jobs:,} jobs and {events:,} events ({stored / MB:,.0f} MB)")


def _add_past_jobs(gateway: Gateway, model: str, count: int) -> None:
    """Copies of a real job and its events."""
    # As a replica, Postgres does not look up each row's tenant.
    url = gateway.environment["CAPGATE_DATABASE_URL"] + "?session_replication_role=replica"

    def copy(table: str, originals: str, changes: dict[str, str]) -> None:
        columns = [name for (name,) in gateway.sql(_COLUMNS, table)]
        statement = f"""
            WITH model AS MATERIALIZED (SELECT * FROM {table} WHERE {originals})
            INSERT INTO {table} ({", ".join(columns)}) SELECT {", ".join(changes.get(name, name) for name in columns)}
            FROM generate_series(1, $2::int) n, model
        """
        query(url, statement, model, count)
        query(url, f"VACUUM ANALYZE {table}")  # or autovacuum would do it during the rounds

    with ThreadPoolExecutor() as threads:
        originals = ("id = $1", "job_id = $1 AND type IN ('job.queued', 'job.succeeded')")
        list(threads.map(copy, ("jobs", "events"), originals, (_JOB, _EVENT)))
    gateway.sql("CHECKPOINT")


def _check_plans(gateway: Gateway, tenant: Tenant) -> None:
    with plans.explained(gateway) as reads:
        # Often enough for Postgres to turn to a prepared statement's generic plan.
        time_searches(tenant, 20, connections=1)
        for _ in range(8):
            tenant.succeed("image.generate", {"prompt": "a kite"})
            assert gateway.admin.get("/metrics").is_success
        tenant.succeed("workflow.run", {"steps": [{"id": "look", "capability": "drive.list", "input": {}}]})
        tenant.usage()
        time.sleep(6 * Settings.model_fields["sweep_seconds"].default)  # the sweeper's rarest duties
    print("EXPLAIN ANALYZE of all that quick and long jobs, a workflow, the sweeper and the metrics ran")
    show("statements on jobs or events", str(len(reads)))
    show("most pages that one read", str(max(reads.values())))
    assert not (scans := {text: pages for text, pages in reads.items() if pages > MOST_PAGES}), scans
