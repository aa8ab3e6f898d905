"""What the operator sees: logs, health and metrics."""

import json

from prometheus_client.parser import text_string_to_metric_families

from tests.support.client import ok, refusal
from tests.support.vendors import KEYS, fal, openai
from tests.support.waiting import eventually


def test_logs_are_json_and_follow_a_job_from_its_request_to_its_end(gateway, tenant):
    answer = tenant.run("image.generate", {"prompt": "a fox"})
    job = tenant.ended(answer.json())

    def logged(event):
        found = (each for each in gateway.log_records() if (each["event"], each.get("job_id")) == (event, job["id"]))
        return next(found, None)

    request, end = eventually(lambda: logged("request")), eventually(lambda: logged("job ended"))
    assert (request["request_id"], request["status"]) == (answer.headers["x-request-id"], 202)
    assert request["tenant_id"] == end["tenant_id"] == tenant.id
    for process in gateway.processes:
        for line in process.log.read_text().split("\n")[:-1]:
            assert json.loads(line).keys() >= {"event", "level", "timestamp"}


def test_no_log_job_or_event_holds_a_key_even_where_a_vendor_or_a_caller_repeats_one(gateway, tenant, script):
    script.next("fal", "submit", fal.BAD_KEY).next("openai", "submit", openai.BAD_KEY)
    job = tenant.finish("image.generate", {"prompt": script.prompt})
    assert len(script.seen["submit"]) == 2
    link = tenant.upload(b"hello")["url"]
    assert gateway.http.get(link).is_success
    ours = (tenant.key, tenant.owner.key, gateway.admin.key)
    for key in ours:
        last = tenant.get(f"/v1/jobs/{key}", params={"key": key})
    eventually(lambda: last.headers["x-request-id"] in gateway.logs())

    record = gateway.logs() + json.dumps([job, tenant.events(job)])
    assert [key for key in (*ours, *KEYS.values(), link.rpartition("=")[2]) if key in record] == []


def test_readiness_names_the_service_that_is_down_while_health_stays_up(launch):
    gateway = launch(spare=True, workers=0)
    assert ok(gateway.anonymous.get("/readyz"))["status"] == "ok"
    next(service for service in gateway.services.services if "valkey" in service.name.lower()).stop()

    answer = gateway.anonymous.get("/readyz")
    assert [error["field"] for error in refusal(answer, 503, "unavailable")["errors"]] == ["redis"]
    assert answer.headers["retry-after"] == "2"
    ok(gateway.anonymous.get("/healthz"))
    ok(gateway.anonymous.get("/readyz?only=postgres"))
    assert "capgate_unfinished_jobs" in gateway.admin.get("/metrics").text


def test_metrics_count_requests_and_jobs_under_labels_that_hold_no_id(gateway):
    def samples():
        families = text_string_to_metric_families(gateway.admin.get("/metrics").text)
        return [sample for family in families for sample in family.samples]

    def total(name, **labels):
        return sum(each.value for each in samples() if each.name == name and each.labels.items() >= labels.items())

    def figures():
        return [
            total("capgate_request_seconds_count", operation="cancel_job", status="404"),
            total("capgate_job_seconds_count", capability="web.search", status="succeeded"),
        ]

    tenant, before = gateway.tenant(concurrent_jobs=0), figures()
    tenant.post("/v1/jobs/job_none/cancel")
    tenant.get(f"/nowhere/{tenant.id}")
    tenant.succeed("web.search", {"query": "foxes"})
    tenant.start("image.generate", {"prompt": "a fox"})
    eventually(lambda: figures() == [count + 1 for count in before])
    assert total("capgate_unfinished_jobs", status="queued") >= 1
    assert not [each for each in samples() if tenant.id in str(each.labels) or "job_none" in str(each.labels)]
