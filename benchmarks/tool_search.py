"""How often a right tool is among the first five that GET /v1/capabilities gives, beside plain BM25.

    .venv/bin/python -m benchmarks.tool_search FOLDER

Each catalog in FOLDER (see benchmarks/catalogs.py) is mounted for a tenant of its own, with default settings. The
built-in capabilities compete too. Ranking's weights were chosen on the even-numbered queries, counted from 0.
"""

import argparse
import statistics
import time
from pathlib import Path

import bm25s
from Stemmer import Stemmer

from benchmarks import catalogs
from benchmarks.bench import gateway_with
from capgate.runtime.search.service import LONGEST_QUERY
from capgate.runtime.search.words import spaced
from tests.support import needs
from tests.support.client import Tenant, ok
from tests.support.mcp_server import McpServer

TOP = 5
Tool = tuple[str, str]


def through_the_api(tenant: Tenant, query: str) -> list[Tool]:
    found = ok(tenant.get("/v1/capabilities", params={"query": query[:LONGEST_QUERY], "limit": TOP}))["data"]
    return [(each["server"], each["tool"]) for each in found]


def by_plain_bm25(servers: catalogs.Servers, queries: list[str]) -> list[list[Tool]]:
    """Over the server's name, the tool's name and its description, with English stems and stop words."""
    tools = [(server, tool) for server, listed in servers.items() for tool in listed]
    texts = [f"{spaced(server)} {spaced(tool['name'])} {tool['description']}" for server, tool in tools]
    index, options = bm25s.BM25(), {"stopwords": "en", "stemmer": Stemmer("english"), "show_progress": False}
    index.index(bm25s.tokenize(texts, **options), show_progress=False)
    found, _ = index.retrieve(bm25s.tokenize(queries, **options), k=TOP, show_progress=False)
    return [[(tools[place][0], tools[place][1]["name"]) for place in places] for places in found]


def report(label: str, found: list[list[Tool]], relevant: list[set[Tool]]) -> None:
    def share(part: slice, top: int = TOP) -> float:
        return 100 * statistics.mean(
            bool(right & set(given[:top])) for given, right in zip(found[part], relevant[part], strict=True)
        )

    tuned, held_out, whole = (share(part) for part in (slice(0, None, 2), slice(1, None, 2), slice(None)))
    print(
        f"  {label:<8} Hit@5 {whole:.1f} (tuning half {tuned:.1f}, other half {held_out:.1f}); "
        f"Hit@1 {share(slice(None), 1):.1f}"
    )


def measure(server: McpServer, tenant: Tenant, folder: Path) -> None:
    servers, labelled, began = catalogs.servers_in(folder), catalogs.lines(folder / "dev.jsonl"), time.perf_counter()
    catalogs.mount_all(server, tenant, servers)
    count = catalogs.wait_until_ready(tenant)
    print(
        f"{folder.name}: {count:,} tools of {len(servers)} server(s), ready in {time.perf_counter() - began:.0f} s; "
        f"{len(labelled):,} queries"
    )
    queries = [each["query"] for each in labelled]
    pairs = ([label.split("/", 1) for label in each["relevant"]] for each in labelled)
    relevant = [{(catalogs.mountable(its_server), name) for its_server, name in labels} for labels in pairs]
    report("capgate", [through_the_api(tenant, query) for query in queries], relevant)
    report("BM25", by_plain_bm25(servers, queries), relevant)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    folders = sorted(path.parent for path in parser.parse_args().folder.glob("*/tools.jsonl"))
    with McpServer(page=100) as server, gateway_with("", embedding_model=needs.embedding_model()) as gateway:
        for folder in folders:
            measure(server, gateway.tenant(), folder)


if __name__ == "__main__":
    main()
