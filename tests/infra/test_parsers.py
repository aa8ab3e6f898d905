"""Helpers run functions of the standard library here, which they can import as they do ours."""

import asyncio
import os
import signal
import time

import pytest

from capgate.infra.errors import TooLarge
from capgate.infra.parsers import Parsers, working_for
from capgate.infra.settings import MB


def with_parsers(scenario, *, seconds=60, processes=1):
    async def run():
        parsers = Parsers(seconds=seconds, memory_bytes=256 * MB, processes=processes)
        try:
            await scenario(parsers)
        finally:
            await parsers.close()

    asyncio.run(run())


async def assert_replaced(parsers, pid):
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
    assert await parsers.run(os.getpid) != pid


def test_results_and_exceptions_come_back_from_a_helper_that_is_kept():
    async def scenario(parsers):
        pid = await parsers.run(os.getpid)
        assert await parsers.run(int, "ff", base=16) == 255
        with pytest.raises(ValueError, match="invalid literal"):
            await parsers.run(int, "ff")
        assert await parsers.run(print, "not an answer", flush=True) is None
        assert await parsers.run(os.getpid) == pid != os.getpid()

    with_parsers(scenario)


def test_a_helper_is_killed_at_its_time_limit():
    async def scenario(parsers):
        pid = await parsers.run(os.getpid)
        with pytest.raises(TooLarge, match="longer than the limit of 5 s"):
            await parsers.run(time.sleep, 3600)
        await assert_replaced(parsers, pid)

    with_parsers(scenario, seconds=5)


def test_a_helper_is_killed_at_its_memory_limit():
    async def scenario(parsers):
        pid = await parsers.run(os.getpid)
        with pytest.raises(TooLarge, match="more memory than the limit of 256 MB"):
            await parsers.run(bytearray, 512 * MB)
        await assert_replaced(parsers, pid)

    with_parsers(scenario)


def test_a_helper_that_dies_fails_only_its_own_call():
    async def scenario(parsers):
        pid = await parsers.run(os.getpid)
        with pytest.raises(TooLarge, match="crashed"):
            await parsers.run(signal.raise_signal, signal.SIGKILL)
        await assert_replaced(parsers, pid)

    with_parsers(scenario)


def test_a_helper_is_killed_when_its_caller_gives_up():
    async def scenario(parsers):
        pid = await parsers.run(os.getpid)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(parsers.run(time.sleep, 3600), 0.1)
        await assert_replaced(parsers, pid)

    with_parsers(scenario)


def test_a_helper_at_work_has_an_alarm_set_in_case_its_parent_dies():
    async def scenario(parsers):
        seconds_left, _ = await parsers.run(signal.getitimer, signal.ITIMER_REAL)
        assert seconds_left > 0

    with_parsers(scenario)


def test_a_helper_inherits_no_secret(monkeypatch):
    async def scenario(parsers):
        assert await parsers.run(os.getenv, "CAPGATE_SECRET_KEY") is None

    monkeypatch.setenv("CAPGATE_SECRET_KEY", "secret")
    with_parsers(scenario)


def test_one_tenants_heavy_files_leave_helpers_for_another():
    async def scenario(parsers):
        working_for.set("busy")
        heavy = [asyncio.create_task(parsers.run(time.sleep, 3600)) for _ in range(4)]
        await asyncio.sleep(0)
        working_for.set("other")
        assert await parsers.run(int, "7") == 7
        assert not any(task.done() for task in heavy)
        for task in heavy:
            task.cancel()
        await asyncio.wait(heavy)

    with_parsers(scenario, processes=2)
