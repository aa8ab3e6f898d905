import hashlib
import random

import pytest

from capgate.infra.s3 import PART_BYTES
from capgate.infra.settings import MB
from tests.support.client import ok, refusal
from tests.support.uploads import OpenUpload
from tests.support.waiting import eventually, race


def assert_nothing_is_left(gateway, tenant):
    assert tenant.all("/v1/artifacts") == []
    eventually(lambda: not gateway.sql("SELECT FROM loose_objects WHERE tenant_id = $1", tenant.id))
    assert gateway.objects(tenant) == []
    assert tenant.usage()["storage"]["used"] == 0


@pytest.mark.parametrize("size", [0, 1, PART_BYTES - 1, PART_BYTES, PART_BYTES + 1, 2 * PART_BYTES])
def test_a_chunked_upload_comes_back_whole_at_every_edge_of_a_part(gateway, tenant, size):
    content = random.Random(size).randbytes(size)
    artifact = tenant.upload(content[at : at + 300_007] for at in range(0, size, 300_007))
    assert (artifact["size"], artifact["sha256"]) == (size, hashlib.sha256(content).hexdigest())
    assert hashlib.sha256(gateway.http.get(artifact["url"]).content).hexdigest() == artifact["sha256"]
    assert tenant.usage()["storage"]["used"] == size
    assert gateway.objects(tenant) == [f"{tenant.id}/{artifact['id']}"]


def test_an_upload_reaches_the_store_as_it_comes_and_a_hang_up_leaves_nothing(gateway, tenant):
    with OpenUpload(tenant) as upload:
        upload.send(bytes(PART_BYTES + MB))
        eventually(lambda: gateway.objects(tenant))
        assert tenant.all("/v1/artifacts") == []
    assert_nothing_is_left(gateway, tenant)


@pytest.mark.parametrize(("length", "status", "code"), [(3000 * MB, 413, "too_large"), (1001, 402, "storage_exceeded")])
def test_a_declared_size_past_a_limit_is_refused_before_any_byte_is_sent(gateway, length, status, code):
    with OpenUpload(gateway.tenant(storage_bytes=1000), length=length) as upload:
        answered, problem = upload.answer()
    assert (answered, problem["code"]) == (status, code)


def test_an_endless_upload_is_refused_once_it_passes_the_storage_limit(gateway):
    tenant = gateway.tenant(storage_bytes=MB)
    with OpenUpload(tenant) as upload:
        assert upload.send_until_answered(most=64 * MB) < 64 * MB
        status, problem = upload.answer()
    assert (status, problem["code"]) == (402, "storage_exceeded")
    assert_nothing_is_left(gateway, tenant)


def test_racing_uploads_fill_the_storage_exactly(gateway):
    tenant = gateway.tenant(storage_bytes=3000)
    answers = race(12, lambda n: tenant.on(gateway.urls[n % 2]).post("/v1/artifacts", content=bytes(1000)))
    assert sorted(answer.status_code for answer in answers) == [201] * 3 + [402] * 9
    assert tenant.usage()["storage"] == {"limit": 3000, "used": 3000}
    eventually(lambda: len(gateway.objects(tenant)) == 3)


def test_artifacts_are_listed_newest_first_page_by_page(tenant):
    ids = [tenant.upload(b"x", f"{n}.txt")["id"] for n in range(3)]
    assert [each["id"] for each in tenant.all("/v1/artifacts", limit=2)] == ids[::-1]
    assert ok(tenant.get(f"/v1/artifacts/{ids[1]}"))["name"] == "1.txt"


def test_racing_deletes_end_the_links_and_free_the_storage_once(gateway, tenant):
    artifact = tenant.upload(b"bytes")
    statuses = {answer.status_code for answer in race(4, lambda _: tenant.delete(f"/v1/artifacts/{artifact['id']}"))}
    assert statuses - {404} == {204}
    refusal(gateway.http.get(artifact["url"]), 404, "not_found")
    assert_nothing_is_left(gateway, tenant)


def test_the_api_key_cannot_delete_what_the_owner_uploaded(tenant):
    path = f"/v1/artifacts/{tenant.owner.upload(b'bytes')['id']}"
    refusal(tenant.delete(path), 403, "forbidden")
    assert tenant.get(f"{path}/content").content == b"bytes"


def test_an_expired_artifact_is_gone_and_frees_its_storage_and_object(gateway, tenant):
    old, young = tenant.upload(b"old bytes"), tenant.upload(b"young")
    gateway.sql("UPDATE artifacts SET expires_at = expires_at - interval '29 days' WHERE id = $1", young["id"])
    gateway.sql("UPDATE artifacts SET expires_at = expires_at - interval '721 hours' WHERE id = $1", old["id"])
    refusal(gateway.http.get(old["url"]), 404, "not_found")
    eventually(lambda: gateway.objects(tenant) == [f"{tenant.id}/{young['id']}"])
    assert [each["id"] for each in tenant.all("/v1/artifacts")] == [young["id"]]
    assert tenant.usage()["storage"]["used"] == len(b"young")


@pytest.mark.parametrize("name", ["", "a\r\nSet-Cookie: b", "line\n", "a\x7fb", "x" * 256])
def test_a_name_that_no_file_can_have_is_refused(tenant, name):
    problem = refusal(tenant.post("/v1/artifacts", content=b"x", params={"name": name}), 422, "invalid_input")
    assert problem["errors"][0]["field"] == "name"
