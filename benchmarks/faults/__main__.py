import argparse
import dataclasses
import json
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import faults
from benchmarks.faults import report
from benchmarks.faults.invariants import check
from benchmarks.faults.orders import FEWEST
from benchmarks.faults.run import run
from tests.support.gateway import embedded_services


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=faults.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, required=True, help="decides the requests, the faults and their order")
    parser.add_argument("--jobs", type=int, default=1000, help="requests to send; workflows' steps come on top")
    parser.add_argument("--rolling", action="store_true", help="only restart each process in turn; no job may fail")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="a new folder for the logs and the evidence")
    asked = parser.parse_args()
    if asked.jobs < FEWEST:
        parser.error(f"--jobs must be at least {FEWEST}, so that every tenant sends every kind")
    if asked.keep and asked.keep.exists():
        parser.error(f"{asked.keep} exists")
    return asked


def main() -> None:
    asked, began = _arguments(), time.monotonic()
    with (
        tempfile.TemporaryDirectory(prefix="capgate-faults-") as scratch,
        embedded_services(Path(scratch) / "home") as services,
    ):
        folder = (asked.keep or Path(scratch) / "logs").resolve()
        folder.mkdir(parents=True)
        evidence = run(services, folder, seed=asked.seed, jobs=asked.jobs, rolling=asked.rolling)
    if asked.keep:
        (folder / "evidence.json").write_text(json.dumps(dataclasses.asdict(evidence), default=sorted))
    violations = check(evidence)
    print(f"Seed {asked.seed}, {time.monotonic() - began:.0f} s", *report.counts(evidence), sep="\n")
    print("", *report.verdicts(violations), sep="\n")
    sys.exit(any(violations.values()))


if __name__ == "__main__":
    main()
