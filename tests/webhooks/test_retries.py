from datetime import datetime, timedelta

import pytest

from capgate.infra.settings import Settings
from tests.support.client import ok
from tests.support.loopback import Gate, hang_up, reply
from tests.support.receiver import Tripwire
from tests.support.waiting import eventually
from tests.support.webhooks import Hook, settled, verified


def codes(delivery):
    return [attempt["status_code"] for attempt in delivery["attempts"]]


def test_by_default_the_first_retry_is_after_five_seconds_and_the_last_after_about_three_days():
    defaults = Settings.model_construct()
    assert defaults.webhook_retry_delays[0] == 5
    assert round(timedelta(seconds=sum(defaults.webhook_retry_delays)) / timedelta(days=1)) == 3
    assert 15 <= defaults.webhook_timeout_seconds <= 30


def test_a_retry_has_the_same_id_and_bytes_and_a_fresh_signature(tenant, receiver):
    hook = Hook(tenant, receiver).answers(reply(503, headers={"Retry-After": "1"}), hang_up)
    hook.ping()
    (delivery,) = hook.settled()
    assert (delivery["status"], codes(delivery), delivery["next_attempt_at"]) == ("succeeded", [503, None, 204], None)
    assert "connection broke" in delivery["attempts"][1]["error"]
    first, _, last = hook.seen
    assert (first.body, first.headers["webhook-id"]) == (last.body, last.headers["webhook-id"])
    assert first.headers["webhook-timestamp"] < last.headers["webhook-timestamp"]
    assert verified(first, hook.secret) == verified(last, hook.secret)


def test_a_redirect_is_a_failure_and_a_delivery_is_given_up_after_its_last_retry(tenant, receiver):
    hook = Hook(tenant, receiver).always_answers(reply(307, headers={"Location": "/elsewhere"}))
    hook.ping()
    (delivery,) = hook.settled()
    assert (delivery["status"], codes(delivery)) == ("failed", [307] * 4)
    assert receiver.at("/elsewhere") == []
    assert ok(tenant.get(hook.path))["enabled"]


def test_410_disables_the_webhook_until_it_is_enabled_again(tenant, script, receiver):
    hook = Hook(tenant, receiver).answers(reply(410))
    hook.ping()
    assert [(each["status"], codes(each)) for each in hook.settled()] == [("failed", [410])]
    tenant.succeed("web.search", {"query": script.prompt})
    assert (ok(tenant.get(hook.path))["enabled"], len(hook.log())) == (False, 1)
    ok(tenant.patch(hook.path, {"enabled": True}))
    tenant.succeed("web.search", {"query": script.prompt})
    assert [event["type"] for event in hook.events()] == ["webhook.test", "job.succeeded"]


def test_a_late_410_from_a_former_address_does_not_disable_the_webhook(tenant, receiver):
    gate = Gate()
    hook = Hook(tenant, receiver).answers(lambda request, usual: gate(request, lambda: reply(410)(request, usual)))
    hook.ping()
    gate.wait_until_reached()
    ok(tenant.patch(hook.path, {"url": f"{receiver.url}/new"}))
    gate.open()
    assert codes(hook.settled()[0]) == [410]
    assert ok(tenant.get(hook.path))["enabled"]


def test_retry_after_holds_back_the_whole_endpoint_and_no_other(gateway, tenant, receiver):
    busy, other = Hook(tenant, receiver).answers(reply(429, headers={"Retry-After": "3600"})), Hook(tenant, receiver)
    busy.ping()
    first = eventually(lambda: next((each for each in busy.log() if each["attempts"]), None))
    put_off = datetime.fromisoformat(first["next_attempt_at"]) - datetime.fromisoformat(first["attempts"][0]["at"])
    assert round(put_off / timedelta(hours=1)) == 1
    busy.ping()
    other.ping()
    other.settled()
    assert len(busy.seen) == 1

    an_hour_on = "UPDATE deliveries SET next_attempt_at = now(), pauses_endpoint_until = now() WHERE id = $1"
    gateway.sql(an_hour_on, first["id"])
    assert [codes(each) for each in busy.settled()] == [[429, 204], [204]]


@pytest.mark.parametrize(("status", "slows_down"), [(429, True), (502, True), (504, True), (500, False)])
def test_an_overloaded_receiver_has_its_endpoint_paused(gateway, tenant, receiver, status, slows_down):
    retry = Gate()
    delivery = Hook(tenant, receiver).answers(reply(status), retry).ping()
    retry.wait_until_reached()
    ((paused_until,),) = gateway.sql("SELECT pauses_endpoint_until FROM deliveries WHERE id = $1", delivery["id"])
    retry.open()
    assert (paused_until is not None) == slows_down


def test_a_name_that_leads_to_a_guarded_address_is_never_dialled(tenant, script):
    with Tripwire("127.0.0.1") as guarded:
        tenant.succeed("web.search", {"query": script.prompt}, webhook_url=f"http://localhost:{guarded.port}/")
        (delivery,) = settled(tenant)
        assert not guarded.tripped
    assert delivery["status"] == "failed"
    assert "CAPGATE_OUTBOUND_ALLOW" in delivery["attempts"][0]["error"]
