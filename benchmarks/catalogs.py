"""Catalogs of tools with labelled queries. A folder holds one subfolder for each, with two files of JSON Lines:

tools.jsonl   {"server", "name", "description", "input_schema"}
dev.jsonl     {"query", "relevant": ["server/name", ...]}
"""

import json
import re
import time
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tests.support.client import Tenant
from tests.support.mcp_server import McpServer

Servers = dict[str, list[dict[str, Any]]]


def lines(path: Path) -> list[Any]:
    with path.open() as file:
        return [json.loads(line) for line in file]


def mountable(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("_-")[:56]


def servers_in(folder: Path) -> Servers:
    servers: Servers = defaultdict(list)
    for tool in lines(folder / "tools.jsonl"):
        listed = {"name": tool["name"], "description": tool["description"], "inputSchema": tool["input_schema"]}
        servers[mountable(tool["server"])].append(listed)
    return servers


def mount_all(server: McpServer, tenant: Tenant, servers: Mapping[str, list[dict[str, Any]]]) -> None:
    for name, tools in servers.items():
        server.mount(tenant, tools, name=name, seconds=None)


def is_ready(tenant: Tenant) -> bool:
    mounted = tenant.owner.all("/v1/servers")
    assert not [each for each in mounted if each["status"] == "error"], mounted
    return all(each["status"] == "ready" for each in mounted)


def wait_until_ready(tenant: Tenant) -> int:
    """Answers how many tools it has."""
    while not is_ready(tenant):
        time.sleep(2)
    return sum(each["tools"] for each in tenant.owner.all("/v1/servers"))
