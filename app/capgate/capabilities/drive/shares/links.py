"""A share's address, and the host that answers it. Paths are logged, so the secret part is in the query."""

from urllib.parse import quote

from yarl import URL

from capgate.capabilities.drive.reading import file_at
from capgate.capabilities.drive.shares.repository import Share, find_across_tenants
from capgate.capabilities.files.passwords import challenge
from capgate.infra.errors import MethodNotAllowed, NotFound
from capgate.infra.postgres import TenantConnection
from capgate.runtime.artifacts.schemas import StoredArtifact
from capgate.runtime.artifacts.serving import download_headers, file_reply
from capgate.runtime.context import Runtime
from capgate.runtime.tenants.lock import read_tenant
from capgate.runtime.visits.visit import Reply, Visit


def link(rt: Runtime, share: Share) -> str:
    return f"{_base(rt)}{share.id}/{quote(_name(share), safe='')}?key={rt.vault.sign('shares', share.id)}"


class SharedFiles:
    def serves(self, rt: Runtime, url: URL) -> bool:
        address = str(url.with_query(None).with_fragment(None))
        return address.startswith(_base(rt)) and address.removeprefix(_base(rt)).count("/") == 1

    async def answer(self, rt: Runtime, visit: Visit) -> Reply:
        tenant_id, share, artifact = await _find(rt, visit.url)
        if share.password_hash:
            own_path = f"{URL(_base(rt)).raw_path}{share.id}/"
            if refusal := await challenge(
                rt, visit, password_hash=share.password_hash, realm=_name(share), cookie_path=own_path
            ):
                return refusal
        if visit.method not in ("GET", "HEAD"):
            return Reply(MethodNotAllowed.status, {"Allow": "GET, HEAD"})
        return file_reply(visit, tenant_id, artifact, _headers(share, artifact))


async def _find(rt: Runtime, url: URL) -> tuple[str, Share, StoredArtifact]:
    share_id = url.raw_parts[-2]
    if rt.vault.is_signed("shares", share_id, url.query.get("key", "")):
        async with rt.db.across_tenants() as connection:
            if found := await find_across_tenants(connection, share_id):
                tenant_id, share = found
                db = TenantConnection(connection, tenant_id)
                (await read_tenant(db)).require_active()
                return tenant_id, share, (await file_at(db, share.path, share.version)).artifact
    raise NotFound(
        "Nothing is shared at this address. The link has expired, was withdrawn, or was cut short.",
        hint="Ask whoever sent it for a new link.",
    )


def _headers(share: Share, artifact: StoredArtifact) -> dict[str, str]:
    headers = download_headers(artifact.model_copy(update={"name": _name(share)}))
    headers |= {"Content-Type": share.content_type, "X-Robots-Tag": "noindex"}
    if share.content_type.startswith("text/html"):  # the policy leaves it no script, no form and no origin
        headers["Content-Disposition"] = headers["Content-Disposition"].replace("attachment", "inline", 1)
    return headers


def _base(rt: Runtime) -> str:
    return f"{rt.settings.public_url}/shares/"


def _name(share: Share) -> str:
    return share.path.rpartition("/")[2]
