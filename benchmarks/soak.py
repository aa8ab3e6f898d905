"""A steady, mixed load for a long time, to see whether the API or the worker leaks memory or descriptors.

    .venv/bin/python -m benchmarks.soak [--minutes 20] [--pace 1]

The gateway has its default settings. The first quarter of the time warms it up, and is left out of the figures.
"""

import argparse
import secrets
import statistics
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from benchmarks.bench import EVERY_LIMIT, gateway_with
from benchmarks.meters import MB, cpu_seconds, machine, open_descriptors, resident_bytes
from tests.mcp.clients import Wire
from tests.support import workflows
from tests.support.client import Tenant, ok, refusal
from tests.support.gateway import Gateway
from tests.support.receiver import Receiver
from tests.support.vendors import Vendors

TENANTS = 4
SAMPLES = 240
WARM_UP = 0.25


def words() -> str:
    """Never the same twice, so that whatever is remembered by its input shows as growth."""
    return f"a kite {secrets.token_hex(8)}"


def search(tenant: Tenant) -> None:
    job = ok(tenant.run("web.search", {"query": words()}, headers={"Idempotency-Key": secrets.token_hex(16)}))
    assert job["status"] == "succeeded", job["error"]


def image(tenant: Tenant) -> None:
    (made,) = tenant.succeed("image.generate", {"prompt": words()})["images"]
    assert len(tenant.get(f"/v1/artifacts/{made['id']}/content").content) == made["size"]


def drive_write(tenant: Tenant) -> None:
    path, text = f"notes/{secrets.randbelow(50)}.txt", words()
    tenant.succeed("drive.upload", {"files": [{"path": path, "text": text}]}, wait=30)
    assert tenant.succeed("drive.read", {"path": path}, wait=30)["text"] == text


def workflow(tenant: Tenant) -> None:
    steps = workflows.in_order(
        workflows.step("look", "web.search", {"query": words()}),
        workflows.image("draw", words()),
        workflows.write("keep", "workflow.txt", words()),
    )
    tenant.succeed("workflow.run", {"steps": steps})


def mcp_call(tenant: Tenant) -> None:
    tools = Wire(tenant)
    assert "web.search" in tools.find(query=f"search the web for {words()}")
    assert tools.run("web.search", {"query": words()})["status"] == "succeeded"


def refusals(tenant: Tenant) -> None:
    refusal(tenant.run("web.search", {secrets.token_hex(4): 1}), 422, "invalid_input")
    refusal(tenant.get(f"/v1/jobs/job_{secrets.token_hex(15)}"), 404, "not_found")
    refusal(
        tenant.get("/v1/usage", headers={"Authorization": f"Bearer cg_api_{secrets.token_hex(24)}"}),
        401,
        "unauthorized",
    )


SECONDS_BETWEEN = {search: 0.5, image: 4, drive_write: 4, workflow: 10, mcp_call: 3, refusals: 2}


def keep_doing(act: Callable[[Tenant], None], tenants: list[Tenant], every: float, over: threading.Event) -> int:
    """Answers how often it did. A failure ends the whole run."""
    began, done = time.monotonic(), 0
    try:
        while not over.wait(began + done * every - time.monotonic()):
            act(tenants[done % len(tenants)])
            done += 1
    finally:
        over.set()
    return done


def sample(gateway: Gateway, seconds: float, over: threading.Event) -> dict[str, list[tuple[float, float]]]:
    """For each figure, the minutes since the start and its values then."""
    pids = {"API": gateway.apis[0].pid, "worker": gateway.workers[0].pid}
    began, series = time.monotonic(), dict[str, list[tuple[float, float]]]()
    while (elapsed := time.monotonic() - began) < seconds and not over.wait(seconds / SAMPLES):
        if elapsed >= seconds * WARM_UP:
            for name, pid in pids.items():
                series.setdefault(f"{name}, MB", []).append((elapsed / 60, resident_bytes(pid) / MB))
                series.setdefault(f"{name}, descriptors", []).append((elapsed / 60, open_descriptors(pid)))
    return series


def report(series: dict[str, list[tuple[float, float]]]) -> None:
    print("After the warm-up. First and last are medians of a tenth of the samples; the slope is by least squares")
    print(f"  {'':<20} {'first':>8} {'last':>8} {'peak':>8} {'a minute':>9}")
    for name, points in series.items():
        minutes, values = zip(*points, strict=True)
        tenth = max(1, len(values) // 10)
        first, last = statistics.median(values[:tenth]), statistics.median(values[-tenth:])
        slope = statistics.linear_regression(minutes, values).slope
        print(f"  {name:<20} {first:8.1f} {last:8.1f} {max(values):8.1f} {slope:+9.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--pace", type=float, default=1, help="2 doubles the load")
    asked = parser.parse_args()
    print(machine(), end="\n\n", flush=True)
    with Vendors() as vendors, Receiver() as receiver, gateway_with(vendors.config()) as gateway:
        tenants = [gateway.tenant(**EVERY_LIMIT) for _ in range(TENANTS)]
        ok(tenants[0].post("/v1/webhooks", {"url": f"{receiver.url}/hook"}), 201)
        pids = [*(each.pid for each in gateway.processes), *(each.child.pid for each in gateway.services.services)]
        over, began, cpu_before = threading.Event(), time.monotonic(), sum(map(cpu_seconds, pids))
        with ThreadPoolExecutor(len(SECONDS_BETWEEN)) as threads:
            doing = {
                act.__name__: threads.submit(keep_doing, act, tenants, every / asked.pace, over)
                for act, every in SECONDS_BETWEEN.items()
            }
            try:
                series = sample(gateway, asked.minutes * 60, over)
            finally:
                over.set()
        done = Counter({name: each.result() for name, each in doing.items()}, webhook=len(receiver.seen))
        cores = (sum(map(cpu_seconds, pids)) - cpu_before) / (time.monotonic() - began)
        print(f"{asked.minutes:g} minutes, at {cores:.0%} of a core for the gateway and its services")
        print(" ", ", ".join(f"{count:,} {name}" for name, count in done.items()))
        report(series)
        assert done["webhook"], "no webhook was delivered"
        assert not (faults := [record for record in gateway.log_records() if record["level"] == "error"]), faults


if __name__ == "__main__":
    main()
