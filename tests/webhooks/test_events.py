"""What is sent, and to whom."""

import base64
import re
from datetime import datetime

from tests.support.client import ok
from tests.support.loopback import reply
from tests.support.vendors import fal
from tests.support.webhooks import Hook, settled, verified


def test_an_ended_job_arrives_signed_whole_and_without_its_input(tenant, script, receiver):
    hook, trace = Hook(tenant, receiver), f"00-{'a' * 32}-{'b' * 16}-01"
    job = ok(tenant.run("web.search", {"query": script.prompt}, goal="图表🎨 é", headers={"traceparent": trace}))
    (event,), (seen,) = hook.events(), hook.seen
    del job["input"]
    assert event == {"type": "job.succeeded", "timestamp": event["timestamp"], "data": job}
    assert datetime.fromisoformat(event["timestamp"]) >= datetime.fromisoformat(job["created_at"])
    assert "图表🎨 é".encode() in seen.body
    assert (seen.headers["content-type"], seen.headers["traceparent"]) == ("application/json", trace)
    assert seen.headers["webhook-id"] == tenant.events(job)[-1]["id"]
    assert re.fullmatch(r"\w+ \d+", "{webhook-id} {webhook-timestamp}".format_map(seen.headers))


def test_each_webhook_has_its_own_secret_of_the_standard_form(tenant, receiver):
    one, other = (Hook(tenant, receiver).secret for _ in range(2))
    assert one != other
    assert one.startswith("whsec_")
    assert 24 <= len(base64.b64decode(one.removeprefix("whsec_"), validate=True)) <= 64


def test_a_webhook_hears_only_of_its_own_tenant_and_what_its_filters_pass(gateway, tenant, script, receiver):
    everything, stranger = Hook(tenant, receiver), Hook(gateway.tenant(), receiver)
    failures = Hook(tenant, receiver, events=["job.failed"])
    images = Hook(tenant, receiver, events=["job.*"], capabilities=["image.*"])
    tenant.succeed("web.search", {"query": script.prompt})
    script.next("fal", "submit", fal.CONTENT_POLICY)
    tenant.finish("image.generate", {"prompt": script.prompt})
    script.working = True
    ok(tenant.post(f"/v1/jobs/{tenant.start('image.generate', {'prompt': script.prompt})['id']}/cancel"))

    heard = [sorted(event["type"] for event in hook.events()) for hook in (everything, images, failures, stranger)]
    assert heard == [
        ["job.canceled", "job.failed", "job.succeeded"],
        ["job.canceled", "job.failed"],
        ["job.failed"],
        [],
    ]
    assert failures.events()[0]["data"]["error"]["code"] == "content_refused"


def test_a_jobs_own_url_is_signed_with_the_tenants_secret_and_gets_working_links(gateway, tenant, script, receiver):
    target = "/done?token=a%2Fb%3A"
    job = tenant.finish("image.generate", {"prompt": script.prompt}, webhook_url=receiver.url + target)
    (delivery,) = settled(tenant, job_id=job["id"])
    (seen,) = receiver.seen
    event = verified(seen, ok(tenant.get("/v1/webhook-secret"))["secret"])
    assert (delivery["webhook_id"], delivery["status"], seen.target) == (None, "succeeded", target)
    (image,) = event["data"]["output"]["images"]
    assert len(gateway.http.get(image["url"]).content) == image["size"]


def test_a_large_output_is_left_out_and_said_to_be(tenant, script, receiver):
    hook = Hook(tenant, receiver)
    pages = [
        {"url": f"https://site.example/{n}/{'a' * 1500}", "title": "图" * 100, "content": "图" * 200} for n in range(10)
    ]
    script.always("searxng", "search", reply(200, {"results": pages}))
    assert len(tenant.succeed("web.search", {"query": script.prompt, "count": 10})["results"]) == 10
    (event,) = hook.events()
    assert event["data"]["output_omitted"] is True
    assert "output" not in event["data"]


def test_credits_are_announced_at_80_and_100_percent(gateway, script, receiver):
    tenant = gateway.tenant(monthly_credits=10)
    hook = Hook(tenant, receiver, events=["usage.threshold"], capabilities=["image.*"])
    for _ in range(10):
        tenant.succeed("web.search", {"query": script.prompt})
    assert sorted((event["data"] for event in hook.events()), key=lambda data: data["percent"]) == [
        {"meter": "credits", "percent": 10 * used, "used": used, "limit": 10, "capability": None, "period": "month"}
        for used in (8, 10)
    ]


def test_a_threshold_that_is_crossed_again_is_not_announced_again(gateway, receiver):
    tenant = gateway.tenant(storage_bytes=100)
    hook = Hook(tenant, receiver)
    for size in (79, 80, 90, 100, 100):
        ok(tenant.delete(f"/v1/artifacts/{tenant.upload(bytes(size))['id']}"), 204)
    assert sorted((event["data"]["percent"], event["data"]["used"]) for event in hook.events()) == [
        (80, 80),
        (100, 100),
    ]
