import pytest

from tests.support import needs


@pytest.fixture(scope="session")
def document():
    return needs.openapi_document()


@pytest.fixture
def belongings(receiver):
    """Gives a tenant one of everything, and answers their ids by the name of the path parameter that takes each."""

    def belongings(tenant):
        job = tenant.finish("web.search", {"query": "foxes"})
        webhook = tenant.post("/v1/webhooks", {"url": receiver.url}).json()
        return {
            "tenant_id": tenant.id,
            "job_id": job["id"],
            "artifact_id": tenant.upload(b"hello")["id"],
            "webhook_id": webhook["id"],
            "delivery_id": tenant.post(f"/v1/webhooks/{webhook['id']}/test").json()["id"],
        }

    return belongings
