import os
import re
import subprocess
import sys

import pytest

from tests.support.client import ok
from tests.support.gateway import ALLOWED_HOST
from tests.support.needs import ROOT
from tests.support.webhooks import settled


@pytest.fixture
def documented_receiver():
    """Starts the example in docs/webhooks.md with a secret, on a free port. Gives its address and its output."""
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/webhooks.md").read_text(), re.DOTALL)
    example, started = example.replace('("127.0.0.1", 9000)', f'("{ALLOWED_HOST}", 0)'), []

    def start(secret):
        environment = os.environ | {"WEBHOOK_SECRET": secret}
        started.append(
            subprocess.Popen([sys.executable, "-uc", example], env=environment, stdout=subprocess.PIPE, text=True)
        )
        output = started[-1].stdout
        return f"http://{ALLOWED_HOST}:{output.readline().split()[-1]}", output

    yield start
    for process in started:
        process.kill()
        process.communicate()


def test_the_receiver_in_the_docs_takes_our_deliveries_and_no_others(gateway, tenant, script, documented_receiver):
    url, output = documented_receiver(ok(tenant.get("/v1/webhook-secret"))["secret"])
    assert gateway.http.post(url, json={"type": "job.succeeded"}).status_code == 400
    job = tenant.finish("web.search", {"query": script.prompt}, webhook_url=url)
    assert settled(tenant)[0]["status"] == "succeeded"
    assert output.readline().split() == ["job.succeeded", job["id"]]
