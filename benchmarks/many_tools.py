"""What many mounted tools cost: a search beside a job read, other calls during indexing, a restart, and memory.

    .venv/bin/python -m benchmarks.many_tools CATALOG

CATALOG is one folder of tools and queries (see benchmarks/catalogs.py), of about 2,500 tools. For ten times as many,
all its tools are also mounted as each of several more servers.
"""

import argparse
import math
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from benchmarks import catalogs
from benchmarks.bench import gateway_with
from benchmarks.meters import MB, cpu_seconds, resident_bytes
from capgate.runtime.search.service import LONGEST_QUERY
from tests.mcp.clients import Wire
from tests.support import needs
from tests.support.client import Tenant, ok
from tests.support.gateway import Gateway
from tests.support.mcp_server import McpServer

MANY, TENANTS, INDEX_MEMORY = 25_000, 20, 32 * MB


def milliseconds(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return (time.perf_counter() - began) * 1000


def compare(tenant: Tenant, job_id: str, queries: list[str], count: int) -> None:
    def search(query: str) -> None:
        ok(tenant.get("/v1/capabilities", params={"query": query, "limit": 5}))

    first, times = milliseconds(lambda: search("the first")), defaultdict(list)
    for query in queries:
        times["new"].append(milliseconds(lambda query=query: search(query)))
        # A process keeps its last queries' embeddings, so this is all of a search but that.
        times["again"].append(milliseconds(lambda query=query: search(query)))
        times["read"].append(milliseconds(lambda: ok(tenant.get(f"/v1/jobs/{job_id}"))))
    new, again, read = map(statistics.median, times.values())
    print(f"{count:,} tools: a search takes {new:.1f} ms, and {again:.1f} ms without its embedding")
    print(f"  That is {again / read:.2f} times a job read's {read:.1f} ms")
    print(f"  The first search, which builds the index, took {first / 1000:.1f} s")


def during_indexing(tenant: Tenant, bystander: Tenant) -> None:
    def call() -> float:
        time.sleep(0.2)
        return milliseconds(lambda: ok(bystander.run("drive.list", {})))

    busy = []
    while not catalogs.is_ready(tenant):
        busy += [call() for _ in range(20)]
    idle = [call() for _ in range(40)]
    print(
        f"Another tenant's drive.list: {statistics.median(busy):.0f} ms during indexing (at most {max(busy):.0f}), "
        f"{statistics.median(idle):.0f} ms after"
    )


def restart(gateway: Gateway, tenant: Tenant) -> None:
    gateway.workers[0].kill()
    worker = gateway.start_worker()
    before = cpu_seconds(worker.pid)
    time.sleep(5)
    print(
        f"A new worker spends {cpu_seconds(worker.pid) - before:.2f} CPU-s in its first 5 s; "
        f"still ready: {catalogs.is_ready(tenant)}"
    )


def many_tenants(gateway: Gateway, source: Tenant) -> None:
    """Each is given a copy of the shelf, by SQL."""
    gateway.restart_api(index_memory_bytes=INDEX_MEMORY)
    sizes = []
    for _ in range(TENANTS):
        tenant = gateway.tenant()
        for table in ("search_shelves", "search_entries"):
            copy = f"SELECT (jsonb_populate_record(t, jsonb_build_object('tenant_id', $2::text))).* FROM {table} t"
            gateway.sql(f"INSERT INTO {table} {copy} WHERE tenant_id = $1", source.id, tenant.id)
        ok(tenant.get("/v1/capabilities", params={"query": "send a message", "limit": 5}))
        sizes.append(resident_bytes(gateway.apis[0].pid) // MB)
    told = ", ".join(f"{sizes[count - 1]} MB after {count}" for count in (1, TENANTS // 4, TENANTS // 2, TENANTS))
    print(f"With {INDEX_MEMORY // MB} MB for indexes, as tenants with as many tools search: {told}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("catalog", type=Path)
    folder = parser.parse_args().catalog
    servers, queries = (
        catalogs.servers_in(folder),
        [each["query"][:LONGEST_QUERY] for each in catalogs.lines(folder / "dev.jsonl")],
    )
    with McpServer(page=100) as server, gateway_with("", embedding_model=needs.embedding_model()) as gateway:
        tenant = gateway.tenant()
        job_id, listing = tenant.finish("drive.list", {})["id"], Wire(tenant).tools()
        catalogs.mount_all(server, tenant, servers)
        during_indexing(tenant, gateway.tenant())
        assert Wire(tenant).tools() == listing
        compare(tenant, job_id, queries, catalogs.wait_until_ready(tenant))
        restart(gateway, tenant)
        many_tenants(gateway, tenant)
        gateway.restart_api()
        everything = [tool for tools in servers.values() for tool in tools]
        copies = math.ceil((MANY - len(everything)) / len({tool["name"] for tool in everything}))
        catalogs.mount_all(server, tenant, {f"copy-{number}": everything for number in range(copies)})
        compare(tenant, job_id, queries, catalogs.wait_until_ready(tenant))
        print(f"  The API process then holds {resident_bytes(gateway.apis[0].pid) // MB} MB")


if __name__ == "__main__":
    main()
