"""The gateway at scale: jobs in flight, waiting callers, a long history, and overload.

    .venv/bin/python -m benchmarks.scale [--small] [PART ...]

Each part has a new gateway with default settings, one API process and one worker. docs/scale.md gives the method.
"""

import argparse
import resource

from benchmarks.bench import gateway_with
from benchmarks.meters import machine
from benchmarks.scale import history, in_flight, overload, waiters
from tests.support.vendors import Vendors

PARTS = {"in-flight": in_flight, "waiters": waiters, "history": history, "overload": overload}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--small", action="store_true", help="only check that it runs; the figures mean little")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; by default all")
    asked = parser.parse_args()
    if unknown := set(asked.parts) - set(PARTS):
        parser.error(f"there is no part named {', '.join(sorted(unknown))}")
    # Each caller is a descriptor here and one in the API process, which inherits this limit.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65_536), most))
    print(machine())
    for name in asked.parts or PARTS:
        print(flush=True)
        with Vendors() as vendors, gateway_with(vendors.config()) as gateway:
            PARTS[name].measure(gateway, vendors, small=asked.small)


if __name__ == "__main__":
    main()
