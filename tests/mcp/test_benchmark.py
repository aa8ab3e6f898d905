import re
import subprocess
import sys

from tests.support import needs


def test_the_token_benchmark_runs_and_the_docs_give_the_listings_present_size():
    needs.chromium()
    done = subprocess.run([sys.executable, "-m", "benchmarks.tokens"], cwd=needs.ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    figures = dict(re.findall(r"^(\S.*?) +([\d,]+)$", done.stdout, re.MULTILINE))
    assert list(figures) == ["tools/list", "instructions", "index", "landing page, with the first two"]
    ways = re.findall(r"^  (?:step by step|as one workflow) +(\d+) .* ([\d,]+)$", done.stdout, re.MULTILINE)
    (_, stepwise), (_, at_once) = ([int(figure.replace(",", "")) for figure in way] for way in ways)
    assert at_once < stepwise
    assert f"| `tools/list` | {figures['tools/list']} |" in (needs.ROOT / "docs/performance.md").read_text()
