import re
import subprocess
import sys

from tests.support.needs import ROOT


def test_the_spine_benchmark_runs_and_reports_each_figure():
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.spine", "--small"], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    for figure in ("memory added", "from the 202", "bare FastAPI route", "capgate API"):
        assert re.search(rf"{figure} +-?\d", done.stdout), done.stdout
