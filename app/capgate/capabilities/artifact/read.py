from pydantic import Field

from capgate.capabilities.files.text import USUAL_CHARS, MaxChars, NextOffset, Offset, read_piece
from capgate.infra.schema import Input, Output
from capgate.runtime.artifacts import service
from capgate.runtime.catalog.capability import Capability, Effect
from capgate.runtime.jobs.run import Run


class ArtifactReadInput(Input):
    id: str = Field(max_length=100)
    """An artifact's id, such as that of a crawled page."""
    max_chars: MaxChars = USUAL_CHARS
    offset: Offset = 0


class ArtifactReadOutput(Output):
    text: str | None
    """Null for a binary file."""
    next_offset: NextOffset


async def read(run: Run, given: ArtifactReadInput) -> ArtifactReadOutput:
    artifact = await service.get(run.rt, run.tenant_id, given.id)
    piece, next_offset = await read_piece(run.rt, run.tenant_id, artifact, given.offset, given.max_chars)
    return ArtifactReadOutput(text=piece, next_offset=next_offset)


READ = Capability(
    name="artifact.read",
    summary="Get the text of an artifact by its id, such as a crawled page or an upload, in pieces if it is long.",
    effect=Effect.READ,
    long=False,
    unit=None,
    input=ArtifactReadInput,
    output=ArtifactReadOutput,
    example={"id": "art_0663765450133c35f9bc2ce67992ce"},
    run=read,
)
