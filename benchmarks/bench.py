"""What every benchmark starts with."""

import argparse
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.meters import machine
from tests.support.gateway import Gateway, embedded_services

EVERY_LIMIT = {
    "requests_per_minute": 10**9,
    "monthly_credits": 10**9,
    "quotas": [{"capability": "*", "calls": 10**9, "period": "month"}],
}


def asked_for_small(description: str | None) -> bool:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--small", action="store_true", help="only check that it runs; the figures mean little")
    small: bool = parser.parse_args().small
    print(machine(), end="\n\n")
    return small


@contextmanager
def gateway_with(config: str, **settings: Any) -> Iterator[Gateway]:
    """One API process and one worker, on services of their own, with the default settings but for those given."""
    with (
        tempfile.TemporaryDirectory(prefix="capgate-benchmark-") as folder,
        embedded_services(Path(folder) / "home") as services,
        Gateway(services, Path(folder), config, hurried=False, forked=False, **settings) as gateway,
    ):
        yield gateway
