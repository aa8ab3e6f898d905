"""Inputs of type *file*: an artifact id, an http(s) URL or a data URI.

At admission an id must be the tenant's own, and a data URI becomes an artifact. The bytes are read, and checked to
be the right kind of media, when the job runs and before anything is spent.
"""

import asyncio
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BaseModel

from capgate.infra.errors import FieldError, InvalidInput, NotFound, TooLarge
from capgate.infra.http import check_url, read_at_most
from capgate.infra.text import byte_size
from capgate.runtime.artifacts import data_uri, objects, service
from capgate.runtime.artifacts.probe import MediaKind, Probe
from capgate.runtime.artifacts.schemas import StoredArtifact
from capgate.runtime.context import Runtime

Place = tuple[str | int, ...]


class FileInput(str):
    """Marks a string in a validated input as a file, so that the runtime can find it."""

    kind: ClassVar[MediaKind]

    @property
    def is_artifact(self) -> bool:
        return self.startswith("art_")

    @classmethod
    def check(cls, text: str) -> str:
        file = cls(text)
        if text.lower().startswith(("http://", "https://")):
            check_url(text)
        elif not (file.is_artifact or data_uri.is_data_uri(text)):
            raise ValueError("must be an artifact id, an http(s) URL or a data URI; POST /v1/artifacts stores a file")
        return file


class ImageInput(FileInput):
    kind = "image"


ImageFile = Annotated[str, AfterValidator(ImageInput.check)]


def files_in(value: Any, place: Place = ()) -> Iterator[tuple[Place, FileInput]]:
    match value:
        case FileInput():
            yield place, value
        case BaseModel():
            for name, item in value:
                yield from files_in(item, (*place, name))
        case list():
            for index, item in enumerate(value):
                yield from files_in(item, (*place, index))


def put_at(values: Any, place: Place, new: str) -> None:
    for step in place[:-1]:
        values = values[step]
    values[place[-1]] = new


def field_name(place: Place) -> str:
    return ".".join(map(str, ("input", *place)))


async def check_files(rt: Runtime, tenant_id: str, given: BaseModel) -> dict[Place, data_uri.DataUri]:
    """Refuse artifacts that are not the tenant's. Answers the files that came inside the input."""
    inline = {}
    for place, file in files_in(given):
        if file.is_artifact:
            try:
                await service.get(rt, tenant_id, file)
            except NotFound as error:
                raise NotFound(error.detail, errors=[FieldError(field_name(place), error.detail)]) from None
        elif data_uri.is_data_uri(file):
            try:
                inline[place] = await asyncio.to_thread(data_uri.decode, file)
            except ValueError as error:
                raise InvalidInput.of(FieldError(field_name(place), str(error))) from None
    return inline


async def as_data_uri(rt: Runtime, tenant_id: str, place: Place, file: FileInput) -> str:
    """The file as vendors take it. They get its bytes, never an address that they would have to reach."""
    content = await _read(rt, tenant_id, file, field_name(place))
    probe = Probe()
    await asyncio.to_thread(probe.feed, content)
    media_type = (await probe.media(rt)).require(file.kind, field_name(place))
    return await asyncio.to_thread(data_uri.encode, media_type, content)


async def _read(rt: Runtime, tenant_id: str, file: FileInput, what: str) -> bytes:
    if file.is_artifact:
        return await _read_stored(rt, tenant_id, await service.get(rt, tenant_id, file), what)
    if own := rt.links.recognise(file):
        return await _read_stored(rt, own[0], await service.get_linked(rt, *own), what)
    async with rt.http.fetch(file) as response:
        _check_size(rt, response.content_length or 0, what)
        return await read_at_most(response.content.iter_any(), rt.settings.max_fetch_bytes, what)


async def _read_stored(rt: Runtime, tenant_id: str, stored: StoredArtifact, what: str) -> bytes:
    _check_size(rt, stored.size, what)
    async with rt.store.open(objects.object_key(tenant_id, stored.id)) as chunks:
        return await read_at_most(chunks, rt.settings.max_fetch_bytes, what)


def _check_size(rt: Runtime, size: int, what: str) -> None:
    if size > rt.settings.max_fetch_bytes:
        raise TooLarge(f"{what} is larger than the limit of {byte_size(rt.settings.max_fetch_bytes)}.")
