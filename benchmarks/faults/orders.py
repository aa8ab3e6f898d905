"""What the tenants ask for, and the limits that they meet."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import Any

from tests.support.workflows import image, step

Json = dict[str, Any]

TENANTS = ("roomy", "narrow", "budgeted", "rationed")
MIX = {"search": 3, "listing": 1, "write": 2, "queued image": 2, "direct image": 1, "video": 1, "workflow": 2}
FEWEST = len(TENANTS) * sum(MIX.values())
# Of one job as it is ordered here, by the models in tests/support/vendors. The checker takes no price from the gateway.
PRICES = {"search": 1, "backup-search": 2, "fal-image": 10, "openai-image": 20, "veo": 20}
_FIRST_MODELS = {"web.search": "search", "image.generate": "fal-image", "video.generate": "veo"}
ALLOWED_SHARE = 0.6
"""Of what a limited tenant will ask for."""


@dataclass(frozen=True, kw_only=True)
class Order:
    number: int
    tenant: str
    capability: str
    input: Json
    model: str | None = None
    calls_back: bool = False
    """Whether it names a `webhook_url`, besides its tenant's webhook."""

    @property
    def parts(self) -> list[Json]:
        """The jobs that do its work."""
        whole = {"capability": self.capability, "input": self.input, "model": self.model}
        return list(self.input.get("steps", [whole]))


def mark_of(part: Json) -> str | None:
    """The word by which vendors know a job, or a step. No two have the same."""
    mark: str | None = part["input"].get("prompt") or part["input"].get("query")
    return mark


def draw_orders(seed: int, count: int) -> list[Order]:
    chance = random.Random(f"{seed} orders")
    return [
        Order(number=number, tenant=tenant, calls_back=chance.random() < 0.25, **_request(kind, f"order-{number}"))
        for number, (tenant, kind) in enumerate(islice(_shuffled_decks(chance), count))
    ]


def _shuffled_decks(chance: random.Random) -> Iterator[tuple[str, str]]:
    """Dealt and not drawn, so that even in a short run every tenant sends every kind."""
    deck = list(product(TENANTS, Counter(MIX).elements()))
    while True:
        yield from chance.sample(deck, len(deck))


def _request(kind: str, mark: str) -> Json:
    # Writes share ten paths, and so contend for their versions.
    note = {"path": f"notes/{mark[-1]}.txt", "text": f"The note of {mark}."}
    requests: dict[str, Json] = {
        "search": {"capability": "web.search", "input": {"query": mark}},
        "listing": {"capability": "drive.list", "input": {}},
        "write": {"capability": "drive.upload", "input": {"files": [note]}},
        "queued image": {"capability": "image.generate", "input": {"prompt": mark}},
        "direct image": {"capability": "image.generate", "input": {"prompt": mark}, "model": "openai-image"},
        "video": {"capability": "video.generate", "input": {"prompt": mark, "seconds": 4}, "model": "veo"},
        "workflow": {"capability": "workflow.run", "input": {"steps": _steps(mark)}},
    }
    return requests[kind]


def _steps(mark: str) -> list[Json]:
    """A quick step, two paid ones side by side, and a write that joins them."""
    sides = ("left", "right")
    files = [{"path": f"{mark}/{side}.png", "source": f"${{{{ steps.{side}.images[0].id }}}}"} for side in sides]
    return [
        step("find", "web.search", {"query": f"{mark}-find"}, check="results"),
        *(image(side, f"{mark}-{side}", after=["find"]) for side in sides),
        step("keep", "drive.upload", {"files": files}),
    ]


def limits_for(orders: Sequence[Order], *, run_out: bool) -> dict[str, Json]:
    """Every tenant has a budget and quotas. With `run_out`, one's budget and another's quotas fall short."""
    limits = {}
    for tenant in TENANTS:
        parts = [part for order in orders if order.tenant == tenant for part in order.parts]
        priced = [part for part in parts if part["capability"] in _FIRST_MODELS]
        credits = sum(PRICES[part.get("model") or _FIRST_MODELS[part["capability"]]] for part in priced)
        calls = Counter(part["capability"] for part in priced)
        budget_share, quota_share = (
            ALLOWED_SHARE if run_out and tenant == short else 3 for short in ("budgeted", "rationed")
        )
        limits[tenant] = {
            "requests_per_minute": 100_000,
            "concurrent_jobs": 4 if tenant == "narrow" else 20,
            "monthly_credits": int(credits * budget_share),
            "quotas": [
                {"capability": capability, "calls": int(count * quota_share), "period": "month"}
                for capability, count in sorted(calls.items())
            ],
        }
    return limits
