"""What `forked` processes have imported before they start."""

import importlib

from capgate.infra.collector import lasting

with lasting():
    for module in (
        "alembic.command",
        "capgate.api.app",
        "capgate.cli.doctor",
        "capgate.cli.main",
        "capgate.cli.processes",
        "capgate.mcp.server",
        "capgate_workers.main",
        "uvicorn",
    ):
        importlib.import_module(module)
