import asyncio
from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest

from capgate.infra.settings import PREFIX, Settings
from capgate.wiring import open_runtime


@pytest.fixture
def inside(gateway):
    """`rt` on the gateway's own stores, and `run` to await with: for days other than today, and half-done calls."""
    values = {name.removeprefix(PREFIX).lower(): value for name, value in gateway.environment.items()}
    settings = Settings(**{name: values[name] for name in values.keys() & Settings.model_fields} | {"config": None})
    with asyncio.Runner() as runner:
        stack = AsyncExitStack()
        yield SimpleNamespace(run=runner.run, rt=runner.run(stack.enter_async_context(open_runtime(settings))))
        runner.run(stack.aclose())
