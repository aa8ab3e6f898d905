from datetime import datetime

from pydantic import Field

from capgate.capabilities.files.text import USUAL_CHARS, MaxChars, NextOffset, Offset, read_piece
from capgate.infra.schema import Input, Output
from capgate.runtime.artifacts import service, upload_links
from capgate.runtime.artifacts.schemas import FileName
from capgate.runtime.catalog.capability import Capability, Effect
from capgate.runtime.jobs.run import Run


class ArtifactUploadLinkInput(Input):
    name: FileName
    """What the file will be called."""


class ArtifactUploadLinkOutput(Output):
    artifact_id: str
    """Use it as a file input once the upload is done."""
    upload_url: str
    """Send the bytes with `curl -T FILE 'URL'`. It takes one `PUT` and needs no key."""
    expires_at: datetime
    """The upload must begin by then, 15 minutes from now."""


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


async def upload_link(run: Run, given: ArtifactUploadLinkInput) -> ArtifactUploadLinkOutput:
    link = await upload_links.issue(run.rt, run.tenant_id, run.job.actor, given.name)
    return ArtifactUploadLinkOutput(artifact_id=link.artifact_id, upload_url=str(link.url), expires_at=link.expires_at)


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

UPLOAD_LINK = Capability(
    name="artifact.upload_link",
    summary="Get a link to upload a local file from a shell with curl -T, so that its bytes stay out of your context.",
    effect=Effect.CREATE,
    long=False,
    unit=None,
    input=ArtifactUploadLinkInput,
    output=ArtifactUploadLinkOutput,
    example={"name": "photo.jpg"},
    run=upload_link,
)
