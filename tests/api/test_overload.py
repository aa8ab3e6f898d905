import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext

import asyncpg
import pytest
import uvloop

from capgate.infra import ports
from capgate.infra.backlog import CROWD, EVERYONE, Backlog
from capgate.infra.errors import Overloaded
from tests.support.client import ok, refusal
from tests.support.waiting import eventually


def test_only_a_line_whose_oldest_waiter_has_waited_too_long_is_full():
    time = [0]
    backlog = Backlog(5, lambda: time[0])
    with backlog.waiting("a"):
        time[0] = 4
        with backlog.waiting("a"), backlog.waiting("b"):
            backlog.require_room("a")
            time[0] = 6
            backlog.require_room("b")
            with pytest.raises(Overloaded):
                backlog.require_room("a")
    backlog.require_room("a")


def join(waiters, backlog, line, count):
    for _ in range(count):
        waiters.enter_context(backlog.waiting(line))


def test_a_crowd_is_given_less_time_and_a_bystander_is_not():
    time = [0]
    backlog = Backlog(5, lambda: time[0])
    with ExitStack() as waiters:
        join(waiters, backlog, EVERYONE, 10 * CROWD)
        join(waiters, backlog, "a", CROWD)
        time[0] = 1
        backlog.require_room("a")
        join(waiters, backlog, "b", CROWD // 2)
        backlog.require_room("a")
        time[0] = 2
        backlog.require_room("b")
        backlog.require_room()
        with pytest.raises(Overloaded):
            backlog.require_room("a")


def test_a_lasting_crowd_of_many_tenants_is_turned_away_though_each_waiter_is_new():
    time = [0]
    backlog = Backlog(5, lambda: time[0])
    with ExitStack() as newer:
        with ExitStack() as older:
            join(older, backlog, "gone", CROWD + 1)
            time[0] = 1
            for tenant in range(20):
                join(newer, backlog, str(tenant), 6)
        with pytest.raises(Overloaded):
            backlog.require_room("7")
        backlog.require_room("another")
    with ExitStack() as burst:
        join(burst, backlog, "7", 10 * CROWD)
        backlog.require_room("7")


@pytest.mark.parametrize(("later", "is_refused"), [(1, True), (60, False)])
def test_in_a_process_that_stays_busy_a_crowd_outlasts_a_dip_but_not_a_lull(later, is_refused):
    time = [0]
    backlog = Backlog(5, lambda: time[0])
    with ExitStack() as waiters:
        join(waiters, backlog, "steady", 10)
        with ExitStack() as burst:
            join(burst, backlog, "a", CROWD)
        time[0] = later
        join(waiters, backlog, "a", CROWD)
        with pytest.raises(Overloaded) if is_refused else nullcontext():
            backlog.require_room("a")


def test_callers_who_connected_while_the_loop_was_busy_are_all_accepted_within_a_few_turns():
    async def turns_until_accepted(callers):
        loop, accepted = asyncio.get_running_loop(), []

        class Greeter(asyncio.Protocol):
            def connection_made(self, transport):
                accepted.append(transport.close())

        with ExitStack() as stack:
            port = ports.listen("127.0.0.1", 0)
            for door in ports.doors(port):
                stack.callback((await loop.create_server(Greeter, sock=door)).close)
            for _ in range(callers):
                stack.enter_context(socket.create_connection(port.getsockname()))
            turns = 0
            while len(accepted) < callers:
                await asyncio.sleep(0)
                turns += 1
        return turns

    assert uvloop.run(turns_until_accepted(60)) < 10


@contextmanager
def holding_the_lock(gateway, tenant):
    with asyncio.Runner() as loop:
        connection = loop.run(asyncpg.connect(gateway.environment["CAPGATE_DATABASE_URL"]))
        try:
            loop.run(connection.execute(f"BEGIN; SELECT FROM tenants WHERE id = '{tenant.id}' FOR NO KEY UPDATE"))
            yield
        finally:
            loop.run(connection.close())


def test_a_tenant_whose_calls_pile_up_is_turned_away_and_no_other(launch):
    gateway = launch(workers=0, overload_seconds=0.5)
    busy, other = gateway.tenant(), gateway.tenant()
    with ThreadPoolExecutor(8) as pool:
        with holding_the_lock(gateway, busy):
            waiting = [pool.submit(busy.run, "drive.list", {}) for _ in range(8)]
            answer = eventually(lambda: (quote := busy.post("/v1/quote/drive.list", {"input": {}})).is_error and quote)
            assert refusal(answer, 503, "unavailable")["retryable"]
            assert answer.headers["retry-after"]
            ok(busy.get("/v1/usage"))
            ok(other.run("drive.list", {}))
        accepted = [each.result().status_code for each in waiting].count(200)
    ok(busy.run("drive.list", {}))
    assert len(busy.all("/v1/jobs", status="succeeded")) == accepted + 1 > 4
