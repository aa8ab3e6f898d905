"""A careful client: one idempotency key for an order, retries at either API process, and a log of what it was told."""

import time
from dataclasses import dataclass
from itertools import count
from typing import Any

import httpx

from benchmarks.faults.evidence import Receipt, artifacts_in, sha256
from benchmarks.faults.orders import Order
from tests.support.client import FINAL, Client

WAIT_SECONDS = 2
TIMEOUT_SECONDS = 4
"""Less than a pause, so that a frozen process wakes to find its requests sent again to the other."""
PATIENCE_SECONDS = 400
"""The tenant with four slots falls minutes behind in a long run."""
LONGEST_RETRY_AFTER = 60


class GaveUp(Exception):
    pass


@dataclass
class Errand:
    doors: list[Client]
    """The tenant's key, at each API process."""
    receipt: Receipt
    give_up_at: float

    def run(self, webhook_url: str | None) -> None:
        receipt, order = self.receipt, self.receipt.order
        body = {"input": order.input, "model": order.model, "webhook_url": webhook_url, "wait": WAIT_SECONDS}
        answer = self._ask(
            "POST",
            f"/v1/run/{order.capability}",
            json=body | {"metadata": {"order": str(order.number)}},
            headers={"Idempotency-Key": f"order-{order.number}"},
        )
        if answer.status_code in (402, 429):
            receipt.refusal = answer.json()["code"]
            return
        job = _good(answer).json()
        receipt.job_id = job["id"]
        while job["status"] not in FINAL:
            job = _good(self._ask("GET", f"/v1/jobs/{job['id']}", params={"wait": WAIT_SECONDS})).json()
        receipt.ending = job
        if order.capability != "drive.list":
            for artifact_id in {artifact["id"] for artifact in artifacts_in(job["output"])}:
                content = _good(self._ask("GET", f"/v1/artifacts/{artifact_id}/content")).content
                receipt.downloads[artifact_id] = sha256(content)

    def _ask(self, method: str, path: str, **options: Any) -> httpx.Response:
        """The first answer that does not say to come back shortly."""
        turns = count(self.receipt.order.number)
        while time.monotonic() < self.give_up_at:
            door = self.doors[next(turns) % len(self.doors)]
            try:
                answer = door.request(method, path, timeout=TIMEOUT_SECONDS, **options)
            except httpx.TransportError as error:
                self.receipt.unanswered += method == "POST" and not isinstance(error, httpx.ConnectError)
                time.sleep(0.2)
                continue
            wait = int(answer.headers.get("Retry-After", 0))
            if not 0 < wait <= LONGEST_RETRY_AFTER:
                return answer
            time.sleep(wait)
        raise GaveUp(f"it was still at {method} {path} after {PATIENCE_SECONDS} s")


def place(order: Order, doors: list[Client], webhook_url: str | None) -> Receipt:
    """Send the order, follow its job to the end, and fetch its files."""
    receipt = Receipt(order)
    try:
        Errand(doors, receipt, time.monotonic() + PATIENCE_SECONDS).run(webhook_url)
    except GaveUp as reason:
        receipt.gave_up = str(reason)
    return receipt


def _good(answer: httpx.Response) -> httpx.Response:
    if not answer.is_success:
        raise GaveUp(f"{answer.request.method} {answer.url.path} was answered {answer.status_code}: {answer.text}")
    return answer
