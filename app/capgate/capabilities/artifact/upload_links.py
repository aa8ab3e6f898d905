"""Links that take one upload with no key.

A link promises an artifact's id before its bytes exist. The promise is a loose object that falls due as the link
expires. The first `PUT` claims it by moving that time, so no second one finds it, and an id never names two files.
"""

from collections.abc import AsyncIterable
from datetime import UTC, datetime, timedelta

from yarl import URL

from capgate.infra import clock
from capgate.infra.errors import Conflict, Forbidden
from capgate.infra.ids import new_id
from capgate.infra.schema import Input, Output
from capgate.runtime.artifacts import objects, service
from capgate.runtime.artifacts.repository import LooseObjects
from capgate.runtime.artifacts.schemas import Artifact, FileName
from capgate.runtime.audit.schemas import Actor
from capgate.runtime.catalog.capability import Capability, Effect
from capgate.runtime.context import Runtime
from capgate.runtime.jobs.run import Run
from capgate.runtime.tenants.lock import read_tenant
from capgate.runtime.tenants.schemas import Caller

LINK_LIFE = timedelta(minutes=15)
_PURPOSE = "upload links"
_ASK_AGAIN = "Run artifact.upload_link for a new link."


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


async def issue(run: Run, given: ArtifactUploadLinkInput) -> ArtifactUploadLinkOutput:
    rt, tenant_id = run.rt, run.tenant_id
    artifact_id, expires_at = new_id("art"), (clock.now() + LINK_LIFE).replace(microsecond=0)
    async with rt.db.connect(tenant_id) as db:
        await LooseObjects(db).promise(artifact_id, until=expires_at)
    terms = {"name": given.name, "by": str(run.job.actor), "expires": str(int(expires_at.timestamp()))}
    signature = rt.vault.sign(_PURPOSE, _signed_text(tenant_id, artifact_id, **terms))
    url = URL(rt.settings.public_url) / "uploads" / tenant_id / artifact_id % {**terms, "signature": signature}
    return ArtifactUploadLinkOutput(artifact_id=artifact_id, upload_url=str(url), expires_at=expires_at)


async def receive(
    rt: Runtime, url: URL, chunks: AsyncIterable[bytes], *, content_type: str | None, declared_size: int | None
) -> Artifact:
    tenant_id, artifact_id = url.raw_parts[-2:]
    name, by, expires, signature = (url.query.get(part, "") for part in ("name", "by", "expires", "signature"))
    if not rt.vault.is_signed(_PURPOSE, _signed_text(tenant_id, artifact_id, name, by, expires), signature):
        raise Forbidden("The link's signature is wrong. Was it cut short?", hint="In a shell, put it in quotes.")
    if (expires_at := datetime.fromtimestamp(int(expires), UTC)) <= clock.now():
        raise Forbidden("The link has expired.", hint=_ASK_AGAIN)
    async with rt.db.connect(tenant_id) as db:
        tenant = await read_tenant(db)
    tenant.require_active()

    async def claim() -> str:
        async with rt.db.connect(tenant_id) as db:
            if not await LooseObjects(db).claim(artifact_id, expires_at, keep_seconds=objects.LONGEST_UPLOAD_SECONDS):
                raise Conflict("This link takes one upload, and has had it.", hint=_ASK_AGAIN)
        return artifact_id

    caller = Caller(tenant, Actor(by))
    return await service.upload(
        rt, caller, chunks, name=name, content_type=content_type, declared_size=declared_size, claim_id=claim
    )


def _signed_text(tenant_id: str, artifact_id: str, name: str, by: str, expires: str) -> str:
    return "\0".join((tenant_id, artifact_id, name, by, expires))


UPLOAD_LINK = Capability(
    name="artifact.upload_link",
    summary="Get a link to upload a local file from a shell with curl -T, so that its bytes stay out of your context.",
    effect=Effect.CREATE,
    long=False,
    unit=None,
    input=ArtifactUploadLinkInput,
    output=ArtifactUploadLinkOutput,
    example={"name": "photo.jpg"},
    run=issue,
)
