"""The vendors of a run. They take their time, make a different file for each job, fail by chance, and keep a log."""

import asyncio
import base64
import json
import random
import struct
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial

from aiohttp import web

from benchmarks.faults.evidence import Dealings, sha256
from capgate.infra.s3 import PART_BYTES
from tests.support import media
from tests.support.loopback import as_usual
from tests.support.vendors import fal, openai
from tests.support.vendors.script import Script
from tests.support.vendors.unreliable import ERRORS, LOST_ANSWERS, READ_FAULTS, UNANSWERED, UnreliableVendors

Usual = Callable[[], Awaitable[web.Response]]

FAILING = 0.08
"""Of all calls."""
REFUSED = "content refused"
MEDIA_VENDORS = ("fal", "openai")
_SUBMIT_FAULTS = [*ERRORS.items(), *((UNANSWERED, fault) for fault in LOST_ANSWERS)]
_FAULTS = {
    ("fal", "submit"): [*_SUBMIT_FAULTS, (REFUSED, fal.CONTENT_POLICY)],
    ("openai", "submit"): [*_SUBMIT_FAULTS, (REFUSED, openai.MODERATED)],
    **{("fal", stage): list(READ_FAULTS.items()) for stage in ("status", "result", "download")},
    **{(instance, "search"): list(READ_FAULTS.items()) for instance in ("searxng", "backup")},
}
_LARGE_VIDEOS = 0.2
"""These go to the store in parts."""


class LoggingVendors:
    def __init__(self, simulated: UnreliableVendors, seed: int, *, failing: float) -> None:
        self.log: dict[str, Dealings] = {}
        self.open_submits: set[int] = set()
        """The callers' ports, where paid work is taken and not yet answered."""
        self._simulated, self._seed, self._failing = simulated, seed, failing
        self._overloaded: set[str] = set()
        self._calls: Counter[tuple[str, str, str]] = Counter()

    def expect(self, mark: str) -> None:
        script = self._simulated.script(mark)
        self.log[mark] = Dealings(accepted=script.accepted)
        for vendor, stage in _FAULTS:
            script.always(vendor, stage, partial(self._answer, script, vendor, stage))

    @contextmanager
    def overloaded(self, vendor: str) -> Iterator[None]:
        self._overloaded.add(vendor)
        try:
            yield
        finally:
            self._overloaded.discard(vendor)

    def unreachable(self, vendor: str) -> AbstractContextManager[None]:
        return getattr(self._simulated, vendor).refusing(0.95, self._seed)

    async def _answer(
        self, script: Script, vendor: str, stage: str, request: web.Request, usual: Usual
    ) -> web.Response:
        """The nth call of a job at a stage fares alike in every run of this seed, however the jobs interleave."""
        call = (script.prompt, vendor, stage)
        self._calls[call] += 1
        chance, dealings = random.Random(f"{self._seed} {call} {self._calls[call]}"), self.log[script.prompt]
        kind, fault = chance.choice(_FAULTS[vendor, stage]) if chance.random() < self._failing else (None, as_usual)
        if vendor in self._overloaded:
            kind, fault = "503", ERRORS["503"]
        dealings.asked.add(vendor)
        if kind:
            dealings.faults.append((vendor, stage, kind))
        if stage == "status":
            script.working = self._calls[call] <= self._luck(script, "polls").randrange(3)

        response: web.Response = await fault(request, usual)
        if not kind and stage == "download":
            response.body = self._own_file(script, response.body)
        elif not kind and vendor == "openai":
            answer = json.loads(response.body)
            for file in answer["data"]:
                file["b64_json"] = base64.b64encode(self._own_file(script, base64.b64decode(file["b64_json"]))).decode()
            response = web.json_response(answer)
        if not kind and stage in ("submit", "search"):
            await self._take_time(request, chance.uniform(0.1, 0.9), paid=stage == "submit")
        response.force_close()  # so that every call connects, and can be refused
        return response

    async def _take_time(self, request: web.Request, seconds: float, *, paid: bool) -> None:
        """So that faults can fall between the work and its answer."""
        ports = {request.transport.get_extra_info("peername")[1]} if paid and request.transport else set()
        self.open_submits |= ports
        await asyncio.sleep(seconds)
        self.open_submits -= ports

    def _own_file(self, script: Script, sample: bytes) -> bytes:
        """The simulator's sample, made this job's, so that no other job's file can pass for it."""
        if sample.startswith(b"\x89PNG"):
            file: bytes = media.marked(sample, script)
        else:
            is_large = self._luck(script, "size").random() < _LARGE_VIDEOS
            padding = script.prompt.encode() + bytes(PART_BYTES if is_large else 0)
            file = sample + struct.pack(">I4s", 8 + len(padding), b"free") + padding
        self.log[script.prompt].files.add(sha256(file))
        return file

    def _luck(self, script: Script, matter: str) -> random.Random:
        return random.Random(f"{self._seed} {script.prompt} {matter}")
