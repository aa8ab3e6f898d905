"""Has Postgres explain every statement that a gateway really runs, with the values and the plan that it ran with."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tests.support.gateway import Gateway

TABLES = ("jobs", "events")
_SETTINGS = {
    "session_preload_libraries": "auto_explain",
    "auto_explain.log_min_duration": "0",
    "auto_explain.log_analyze": "on",
    "auto_explain.log_buffers": "on",
    "auto_explain.log_nested_statements": "on",
    "auto_explain.log_format": "json",
}
_RECONNECT = """
SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()
"""


@contextmanager
def explained(gateway: Gateway) -> Iterator[dict[str, int]]:
    """After the block: by statement, the most pages of `TABLES` and their indexes that its scans read in one run."""
    ((database,),) = gateway.sql("SELECT current_database()")
    for name, value in _SETTINGS.items():
        gateway.sql(f"ALTER DATABASE {database} SET {name} = '{value}'")
    gateway.sql(_RECONNECT)
    time.sleep(0.5)
    reads: dict[str, int] = {}
    yield reads
    log = gateway.services.home.log("postgres").read_text()
    for entry in re.findall(r"plan:\n(\t\{\n.*?\n\t\})\n", log, re.DOTALL):
        run = json.loads(entry)
        if scans := list(_pages_scanned(run["Plan"])):
            reads[run["Query Text"]] = max(sum(scans), reads.get(run["Query Text"], 0))


def _pages_scanned(node: dict[str, Any]) -> Iterator[int]:
    if node["Node Type"].endswith("Scan") and node.get("Relation Name") in TABLES:
        yield node["Shared Hit Blocks"] + node["Shared Read Blocks"]  # with those of the nodes below it
    else:
        for below in node.get("Plans", ()):
            yield from _pages_scanned(below)
