"""One run, from an empty gateway to its evidence."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from benchmarks.faults import books, client, inboxes
from benchmarks.faults.evidence import Evidence, Receipt
from benchmarks.faults.inboxes import Inboxes, callback_inbox
from benchmarks.faults.orders import Order, draw_orders, limits_for, mark_of
from benchmarks.faults.saboteur import LEASE_SECONDS, Saboteur
from benchmarks.faults.schedule import ROUND_SECONDS, Blow, draw_rounds
from benchmarks.faults.vendors import FAILING, LoggingVendors
from capgate.embedded.stack import Stack
from tests.support.gateway import Gateway
from tests.support.receiver import Receiver
from tests.support.vendors.unreliable import UnreliableVendors

CLIENTS = 128
# Production's mechanisms on a shorter clock. Retries still outlast any outage, as they do there.
SETTINGS = {
    "lease_seconds": LEASE_SECONDS,
    "idle_transaction_seconds": LEASE_SECONDS,
    "sweep_seconds": 0.25,
    "poll_seconds": 0.5,
    "breaker_seconds": 1,
    "retry_delays": "0.2,0.5,1,1,2,2,4,4,8,8",
    "webhook_timeout_seconds": inboxes.TIMEOUT_SECONDS,
    "webhook_retry_delays": "0.2,0.5,1,1,1,2,2,2,4,4,8,8",
}


def run(services: Stack, folder: Path, *, seed: int, jobs: int, rolling: bool = False) -> Evidence:
    """It stops and starts the `services`. The processes' logs go to `folder`."""
    orders, failing = draw_orders(seed, jobs), 0 if rolling else FAILING
    limits = limits_for(orders, run_out=not rolling)
    with (
        UnreliableVendors() as simulated,
        Receiver() as receiver,
        Gateway(services, folder, simulated.config(), apis=2, workers=2, hurried=False, **SETTINGS) as gateway,
    ):
        vendors, hooks = LoggingVendors(simulated, seed, failing=failing), Inboxes(receiver, seed, failing=failing)
        tenants = {name: gateway.tenant(**its_limits) for name, its_limits in limits.items()}
        for name, tenant in tenants.items():
            hooks.open_for(name, tenant)

        def place(order: Order) -> Receipt:
            for mark in filter(None, map(mark_of, order.parts)):
                vendors.expect(mark)
            doors = [tenants[order.tenant].on(url) for url in gateway.urls]
            return client.place(order, doors, hooks.url(callback_inbox(order.tenant)) if order.calls_back else None)

        saboteur = Saboteur(gateway, vendors, hooks)
        receipts = _play(orders, draw_rounds(seed, jobs, rolling=rolling), place, saboteur.strike)
        books.come_to_rest(gateway)
        saboteur.count_the_living()
        return Evidence(
            rolling=rolling,
            receipts=receipts,
            dealings=vendors.log,
            arrivals=hooks.log,
            struck=saboteur.log,
            books={name: books.read_books(gateway, tenant, limits[name]) for name, tenant in tenants.items()},
            complaints=saboteur.complaints + books.errors_logged(gateway),
        )


def _play(
    orders: Sequence[Order],
    rounds: Sequence[Sequence[Blow]],
    place: Callable[[Order], Receipt],
    strike: Callable[[Blow], None],
) -> list[Receipt]:
    """No round begins until the last one's faults are mended, so each falls amid work on a machine of any speed."""
    placed: list[Future[Receipt]] = []
    with ThreadPoolExecutor(CLIENTS) as clients:
        for number, blows in enumerate(rounds, start=1):
            its_orders = orders[len(placed) : len(orders) * number // len(rounds)]
            with ThreadPoolExecutor(len(blows)) as hands:
                striking = [hands.submit(strike, blow) for blow in blows]
                for order in its_orders:
                    placed.append(clients.submit(place, order))
                    time.sleep(ROUND_SECONDS / len(its_orders))
            for each in striking:
                each.result()
    return [each.result() for each in placed]
