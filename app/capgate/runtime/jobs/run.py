"""What a capability's function is given.

The function is called from the top on every step of its job. Where the vendor is not done yet, `ask` and `make` do
not return: they end the step, and on a later one pick up where they were. So it should do nothing before them that
must happen only once.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from capgate.infra.errors import UnsupportedType
from capgate.infra.schema import Input
from capgate.runtime.artifacts import data_uri, inputs, objects
from capgate.runtime.artifacts.probe import MediaKind
from capgate.runtime.artifacts.schemas import Artifact, StoredArtifact
from capgate.runtime.catalog.capability import AnyCapability
from capgate.runtime.catalog.provider import Finished, VendorFailed
from capgate.runtime.context import Runtime
from capgate.runtime.jobs.dispatch import Dispatch
from capgate.runtime.jobs.lease import Lease

R = TypeVar("R")


class Run:
    def __init__(
        self, rt: Runtime, lease: Lease, capability: AnyCapability, given: Input, area: objects.Staging
    ) -> None:
        self._rt, self._lease, self._capability, self._given, self._area = rt, lease, capability, given, area
        self.made: list[StoredArtifact] = []
        """They become artifacts in the transaction in which the job succeeds."""
        self._units: int | None = None

    @property
    def credits(self) -> int:
        offer = self._lease.job.offer
        return offer.credits if self._units is None else offer.unit_credits * min(self._units, offer.units)

    def charge_for(self, units: int) -> None:
        """Charge for less than was reserved."""
        self._units = units

    async def ask(self) -> dict[str, Any]:
        """Have a model answer the input with data."""

        async def data(finished: Finished) -> dict[str, Any]:
            return finished.data

        return await self._dispatch(data)

    async def make(self, kind: MediaKind, *, most: int = 1) -> list[Artifact]:
        """Have a model make files. Each is copied to our store, and checked to be of that kind."""

        async def files(finished: Finished) -> list[StoredArtifact]:
            if not finished.files:
                raise VendorFailed(f"it reported success, but gave no {kind}")
            sources = enumerate(finished.files[:most], start=1)
            return [await self._copy(source, kind, f"{kind}-{n}" if most > 1 else kind) for n, source in sources]

        self.made = await self._dispatch(files)
        return [self._rt.links.present(self._lease.job.tenant_id, stored) for stored in self.made]

    async def _dispatch(self, collect: Callable[[Finished], Awaitable[R]]) -> R:
        return await Dispatch(
            self._rt, self._lease, self._capability, self._given, prepare=self._with_files, collect=collect
        ).result()

    async def _with_files(self) -> dict[str, Any]:
        values = self._given.model_dump(mode="json", exclude_none=True)
        for place, file in inputs.files_in(self._given):
            inputs.put_at(values, place, await inputs.as_data_uri(self._rt, self._lease.job.tenant_id, place, file))
        return values

    async def _copy(self, source: str, kind: MediaKind, stem: str) -> StoredArtifact:
        if data_uri.is_data_uri(source):
            try:
                content = (await asyncio.to_thread(data_uri.decode, source)).content
            except ValueError:
                raise UnsupportedType("The file is not valid base64.") from None
            return await self._area.stage(objects.chunks_of(content), stem=stem, must_be=kind)
        provider = self._rt.catalog.providers.get(self._lease.job.offer.provider)
        async with self._rt.http.fetch(source, trust=provider.origin if provider else None) as response:
            return await self._area.stage(response.content.iter_any(), stem=stem, must_be=kind)
