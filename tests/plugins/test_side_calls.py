import asyncio
from unittest.mock import AsyncMock, MagicMock

from capgate.plugins import Finished, Running
from capgate.runtime.catalog.catalog import Catalog
from capgate.runtime.catalog.model import Model
from capgate.runtime.jobs.consult import consult
from tests.support.adapters import CAPABILITIES


def test_a_side_call_passes_over_a_provider_that_queues_its_work():
    search = CAPABILITIES["web.search"]
    answers = {"queued": Running(id="1"), "prompt": Finished(data={"results": []})}
    models = [Model(name=name, capability=search.name, provider=name, credits=1) for name in answers]
    providers = {name: MagicMock(start=AsyncMock(return_value=answer)) for name, answer in answers.items()}
    rt, lease = MagicMock(catalog=Catalog([search], models, providers), routes={}), MagicMock(seated_at=set())
    rt.scripts.run = AsyncMock(return_value=None)

    assert asyncio.run(consult(rt, lease, search, search.input(query="fox"))) == {"results": []}
    noted = [(call.args[0], call.kwargs["model"]) for call in lease.note.call_args_list]
    assert noted == [("job.attempt_failed", "queued"), ("job.consulted", "prompt")]
