"""Managing webhooks, their secrets and their deliveries."""

import pytest
from standardwebhooks import WebhookVerificationError

from capgate.infra.vault import Vault
from capgate.runtime.webhooks.service import MOST_WEBHOOKS
from tests.support.client import ok, refusal
from tests.support.loopback import reply
from tests.support.receiver import Tripwire
from tests.support.waiting import eventually
from tests.support.webhooks import Hook, settled, verified


def with_a_delivery_waiting(tenant, receiver):
    hook = Hook(tenant, receiver).answers(reply(503, headers={"Retry-After": "3600"}))
    hook.ping()
    eventually(lambda: hook.log()[0]["attempts"])
    return hook


def test_the_secret_is_shown_only_when_it_is_made(tenant, receiver):
    hook = Hook(tenant, receiver)
    del hook.created["secret"]
    assert tenant.all("/v1/webhooks") == [ok(tenant.get(hook.path))] == [hook.created]


def test_a_patch_changes_only_what_it_names_and_null_clears_a_filter(tenant, receiver):
    hook = Hook(tenant, receiver, events=["job.failed"], capabilities=["web.*"])
    changed = ok(tenant.patch(hook.path, {"events": None}))
    assert (changed["url"], changed["events"], changed["capabilities"]) == (hook.url, None, ["web.*"])
    assert ok(tenant.get(hook.path)) == ok(tenant.patch(hook.path, {})) == changed


def test_a_misspelt_event_gets_the_nearest_one(tenant, receiver):
    answer = tenant.post("/v1/webhooks", {"url": receiver.url, "events": ["job.cancelled"]})
    assert "job.canceled" in refusal(answer, 422, "invalid_input")["detail"]


def test_a_guarded_address_is_refused_wherever_it_is_given(tenant, script, receiver):
    with Tripwire() as guarded:
        for answer in (
            tenant.post("/v1/webhooks", {"url": guarded.url}),
            tenant.patch(Hook(tenant, receiver).path, {"url": guarded.url}),
            tenant.run("web.search", {"query": script.prompt}, webhook_url=guarded.url),
        ):
            assert "CAPGATE_OUTBOUND_ALLOW" in refusal(answer, 422, "invalid_input")["detail"]


def test_a_tenant_can_have_only_so_many(tenant, receiver):
    for _ in range(MOST_WEBHOOKS):
        Hook(tenant, receiver)
    refusal(tenant.post("/v1/webhooks", {"url": receiver.url}), 409, "conflict")


def test_deleting_or_disabling_a_webhook_cancels_what_is_pending(tenant, receiver):
    deleted, disabled = (with_a_delivery_waiting(tenant, receiver) for _ in range(2))
    ok(tenant.delete(deleted.path), 204)
    ok(tenant.patch(disabled.path, {"enabled": False}))
    log = tenant.all("/v1/webhook-deliveries")
    assert [(each["status"], each["next_attempt_at"]) for each in log] == [("canceled", None)] * 2
    refusal(tenant.post(f"/v1/webhook-deliveries/{log[-1]['id']}/replay"), 404, "not_found")


def test_a_pending_delivery_follows_its_webhook_to_a_new_address(gateway, tenant, receiver):
    hook = with_a_delivery_waiting(tenant, receiver)
    ok(tenant.patch(hook.path, {"url": f"{receiver.url}/new"}))
    gateway.sql("UPDATE deliveries SET next_attempt_at = now() WHERE tenant_id = $1", tenant.id)
    assert receiver.wait_for("/new")[0].body == hook.seen[0].body


def test_a_replay_is_a_new_delivery_of_the_same_id_and_bytes(tenant, receiver):
    hook = Hook(tenant, receiver)
    first = hook.ping()
    hook.settled()
    again = ok(tenant.post(f"/v1/webhook-deliveries/{first['id']}/replay"), 201)
    assert [each["id"] for each in hook.settled()] == [first["id"], again["id"]]
    assert [event["data"] for event in hook.events()] == [{"webhook_id": hook.created["id"]}] * 2
    assert len({(seen.headers["webhook-id"], seen.body) for seen in hook.seen}) == 1


def test_both_secrets_sign_until_a_rotations_grace_ends(gateway, tenant, receiver):
    hook = Hook(tenant, receiver)
    new = ok(tenant.post(f"{hook.path}/rotate"))["secret"]
    hook.ping()
    (during,) = hook.wait_for()
    assert len(during.headers["webhook-signature"].split(" ")) == 2
    assert verified(during, new) == verified(during, hook.secret)

    gateway.sql("UPDATE signing_secrets SET previous_until = now() WHERE tenant_id = $1", tenant.id)
    hook.ping()
    _, after = hook.wait_for(2)
    assert verified(after, new)["type"] == "webhook.test"
    with pytest.raises(WebhookVerificationError):
        verified(after, hook.secret)


def test_only_the_owner_rotates_the_tenants_secret(tenant, script, receiver):
    old = ok(tenant.get("/v1/webhook-secret"))["secret"]
    refusal(tenant.post("/v1/webhook-secret/rotate"), 403, "forbidden")
    new = ok(tenant.owner.post("/v1/webhook-secret/rotate", {"grace_seconds": 0}))["secret"]
    tenant.succeed("web.search", {"query": script.prompt}, webhook_url=f"{receiver.url}/job")
    (seen,) = receiver.wait_for("/job")
    assert verified(seen, new)["type"] == "job.succeeded"
    with pytest.raises(WebhookVerificationError):
        verified(seen, old)


def test_the_api_key_cannot_change_the_owners_webhook(tenant, receiver):
    hook = Hook(tenant.owner, receiver)
    for answer in (
        tenant.patch(hook.path, {"enabled": False}),
        tenant.delete(hook.path),
        tenant.post(f"{hook.path}/rotate"),
        tenant.post(f"{hook.path}/test"),
        tenant.post(f"/v1/webhook-deliveries/{hook.ping()['id']}/replay"),
    ):
        refusal(answer, 403, "forbidden")
    assert len(hook.events()) == 1
    ok(tenant.owner.delete(Hook(tenant, receiver).path), 204)


def test_secrets_are_encrypted_in_postgres_and_never_logged(gateway, tenant, receiver):
    hook = Hook(tenant, receiver).answers(reply(500))
    secrets = [
        hook.secret,
        ok(tenant.post(f"{hook.path}/rotate"))["secret"],
        ok(tenant.get("/v1/webhook-secret"))["secret"],
    ]
    hook.ping()
    hook.settled()
    tables = ("signing_secrets", "webhooks", "deliveries", "events")
    rows = [
        tuple(row) for table in tables for row in gateway.sql(f"SELECT * FROM {table} WHERE tenant_id = $1", tenant.id)
    ]
    written = f"{rows} {gateway.logs()}"
    assert hook.created["id"] in written
    assert not [secret for secret in secrets if secret.removeprefix("whsec_") in written]
    assert hook.url not in gateway.logs()


def test_a_secret_from_before_the_gateways_key_changed_fails_clearly_until_it_is_rotated(gateway, tenant, receiver):
    hook, unreadable = Hook(tenant, receiver), Vault("the key before").seal("secret")
    gateway.sql("UPDATE signing_secrets SET sealed = $1 WHERE tenant_id = $2", unreadable, tenant.id)
    hook.ping()
    (delivery,) = settled(tenant)
    assert (delivery["status"], hook.seen) == ("failed", [])
    assert "CAPGATE_SECRET_KEY" in delivery["attempts"][0]["error"]
    hook.secret = ok(tenant.post(f"{hook.path}/rotate"))["secret"]
    ok(tenant.post(f"/v1/webhook-deliveries/{delivery['id']}/replay"), 201)
    assert len(hook.events()) == 1


def test_old_deliveries_are_forgotten(gateway, tenant, receiver):
    hook = Hook(tenant, receiver)
    old, young = hook.ping(), hook.ping()
    hook.settled()
    gateway.sql("UPDATE deliveries SET created_at = now() - interval '31 days' WHERE id = $1", old["id"])
    eventually(lambda: [each["id"] for each in hook.log()] == [young["id"]])
