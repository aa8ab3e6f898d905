import asyncio
from contextlib import suppress
from dataclasses import replace

from capgate.infra.settings import Settings
from capgate.runtime.catalog.feature import Feature
from capgate.wiring import open_runtime
from capgate_workers.sweeper import Sweeper


def test_it_stops_with_its_process_though_a_duty_loses_its_cancel(launch, monkeypatch):
    for name, value in launch(apis=0, workers=0).environment.items():
        monkeypatch.setenv(name, value)
    at_work, lost = asyncio.Event(), []

    async def hard_of_hearing(_rt):
        at_work.set()
        with suppress(asyncio.CancelledError):
            await asyncio.Future()
        lost.append("a cancel")
        await asyncio.Future()

    async def sweep_and_stop():
        async with open_runtime(Settings.load()) as whole:
            rt = replace(whole, features=[Feature(loops=[hard_of_hearing])])
            sweeping = asyncio.create_task(Sweeper(rt).run())
            await at_work.wait()
            rt.stop()
            done, _ = await asyncio.wait([sweeping], timeout=30)
            return [task.result() for task in done]

    assert asyncio.run(sweep_and_stop()) == [None]
    assert lost == ["a cancel"]
