import hashlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.client import ok, refusal
from tests.support.loopback import Gate
from tests.support.waiting import eventually, race


def statuses(gateway, key):
    """On each API process."""
    return [gateway.client(key).on(url).get("/v1/usage").status_code for url in gateway.urls]


def rotate(owner, kind, **fields):
    return ok(owner.post("/v1/keys/rotate", {"kind": kind, **fields}))["key"]


@pytest.mark.parametrize("kind", ["api", "owner"])
@pytest.mark.parametrize("by_admin", [False, True])
def test_a_rotated_key_dies_at_once_on_every_process_and_the_other_kind_lives(gateway, tenant, kind, by_admin):
    old, other = (tenant.key, tenant.owner.key) if kind == "api" else (tenant.owner.key, tenant.key)
    assert statuses(gateway, old) == [200, 200]
    client, prefix = (gateway.admin, f"/v1/admin/tenants/{tenant.id}") if by_admin else (tenant.owner, "/v1")
    new = ok(client.post(f"{prefix}/keys/rotate", {"kind": kind}))["key"]
    assert statuses(gateway, old) == [401, 401]
    assert statuses(gateway, new) == statuses(gateway, other) == [200, 200]


def test_an_old_key_works_through_its_grace_and_a_later_rotation_can_cut_that_short(gateway, tenant):
    second = rotate(tenant.owner, "api", grace_seconds=3600)
    assert statuses(gateway, tenant.key) == statuses(gateway, second) == [200, 200]
    rotate(tenant.owner, "api")
    assert statuses(gateway, tenant.key) == statuses(gateway, second) == [401, 401]


def test_a_grace_ends_and_a_later_rotation_does_not_lengthen_it(gateway, tenant):
    second = rotate(tenant.owner, "api", grace_seconds=1)
    rotate(tenant.owner, "api", grace_seconds=3600)
    eventually(lambda: statuses(gateway, tenant.key) == [401, 401])
    assert statuses(gateway, second) == [200, 200]


def test_racing_rotations_leave_one_key(gateway, tenant):
    keys = race(6, lambda n: rotate(tenant.owner.on(gateway.urls[n % 2]), "api"))
    assert sorted(statuses(gateway, key) for key in keys) == [[200, 200]] + [[401, 401]] * 5


@pytest.mark.parametrize("status", [401, 403], ids=["revoked", "suspended"])
def test_a_call_that_finishes_later_does_not_bring_its_key_back(gateway, tenant, script, status):
    script.next("searxng", "search", gate := Gate())
    with ThreadPoolExecutor() as threads:
        under_way = threads.submit(tenant.run, "web.search", {"query": script.prompt})
        gate.wait_until_reached()
        if status == 401:
            rotate(tenant.owner, "api")
        else:
            gateway.change(tenant, suspended=True)
        assert statuses(gateway, tenant.key) == [status, status]
        gate.open()
        assert under_way.result().is_success
    assert statuses(gateway, tenant.key) == [status, status]


def test_suspension_stops_both_keys_and_links_until_it_is_lifted(gateway, tenant):
    link = tenant.upload(b"hello")["url"]
    assert gateway.change(tenant, suspended=True)["suspended"]
    for url in gateway.urls:
        for client in (tenant, tenant.owner):
            refusal(client.on(url).get("/v1/usage"), 403, "tenant_suspended")
    assert gateway.http.get(link).is_client_error
    gateway.change(tenant, suspended=False)
    assert statuses(gateway, tenant.key) == [200, 200]
    assert gateway.http.get(link).content == b"hello"


def test_keys_are_stored_only_as_hashes(gateway, tenant):
    tenant.succeed("web.search", {"query": "foxes"})
    keys = (tenant.key, tenant.owner.key)
    stored = {row["hash"] for row in gateway.sql("SELECT hash FROM keys WHERE tenant_id = $1", tenant.id)}
    assert stored == {hashlib.sha256(key.encode()).digest() for key in keys}
    tables = [row[0] for row in gateway.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")]
    each = [f"SELECT '{table}' FROM {table} AS whole WHERE whole::text ~ $1" for table in tables]
    assert gateway.sql(" UNION ".join(each), "|".join(keys)) == []


def test_a_rotated_key_shares_the_tenants_rate(gateway):
    tenant = gateway.tenant(requests_per_minute=1)
    refusal(gateway.client(rotate(tenant.owner, "api")).get("/v1/usage"), 429, "rate_limited")
