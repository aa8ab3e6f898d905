import re
from datetime import datetime, timedelta

import pytest

from tests.support.client import ok, refusal

SEARCH = {"query": "foxes"}


def test_every_answer_has_a_request_id_of_its_own(gateway, tenant):
    paths = ("/v1/usage", "/v1/admin/tenants", "/healthz", "/docs", "/", "/nowhere")
    ids = [client.get(path).headers["x-request-id"] for path in paths for client in (tenant, gateway.anonymous)]
    assert len(set(ids)) == len(ids)
    assert all(each.startswith("req_") for each in ids)


@pytest.mark.parametrize(("offered", "kept"), [("edge-7f3a:0001", True), ("<b>not one</b>", False), ("x" * 101, False)])
def test_a_proxys_request_id_is_kept_if_it_is_plain(tenant, offered, kept):
    assert (tenant.get("/v1/usage", headers={"X-Request-Id": offered}).headers["x-request-id"] == offered) is kept


def test_rate_headers_count_down_on_refusals_too_and_then_say_how_long_to_wait(gateway, tenant):
    limited = gateway.tenant(requests_per_minute=2)
    answers = [limited.get("/v1/usage"), limited.on(gateway.urls[1]).get("/v1/jobs/none"), limited.get("/v1/usage")]
    seen = [(a.status_code, a.headers["ratelimit-limit"], a.headers["ratelimit-remaining"]) for a in answers]
    assert seen == [(200, "2", "1"), (404, "2", "0"), (429, "2", "0")]
    assert refusal(answers[2], 429, "rate_limited")["retryable"]
    assert answers[2].headers["retry-after"] == answers[2].headers["ratelimit-reset"]
    assert 1 <= int(answers[2].headers["retry-after"]) <= 60
    assert "ratelimit-limit" not in tenant.get("/v1/usage").headers

    gateway.redis.pexpire(f"capgate:rate:{limited.id}", 0)  # the minute ends
    assert limited.get("/v1/usage").headers["ratelimit-remaining"] == "1"


def test_a_list_is_newest_first_and_new_items_do_not_shift_its_pages(tenant):
    made = [tenant.upload(b"x")["id"] for _ in range(4)]
    first = ok(tenant.get("/v1/artifacts?limit=2"))
    tenant.upload(b"x")
    second = ok(tenant.get("/v1/artifacts", params={"limit": 2, "cursor": first["next_cursor"]}))
    assert [each["id"] for each in first["data"] + second["data"]] == made[::-1]
    assert second["next_cursor"] is None


@pytest.mark.parametrize("query", ["limit=0", "limit=201", "limit=many", "cursor=2"])
def test_bad_paging_names_its_parameter(tenant, query):
    problem = refusal(tenant.get(f"/v1/jobs?{query}"), 422, "invalid_input")
    assert [error["field"] for error in problem["errors"]] == [query.partition("=")[0]]


@pytest.mark.parametrize(
    ("path", "body", "status", "nearest"),
    [
        ("/v1/run/image.generat", {"input": {}}, 404, "image.generate"),
        ("/v1/run/image.generate", {"input": {"promt": "a fox"}}, 422, "prompt"),
        ("/v1/run/web.search", {"input": SEARCH, "maxCredits": 1}, 422, "max_credits"),
        ("/v1/run/web.search", {"input": SEARCH, "model": "serch"}, 422, "search"),
        ("/v1/jobs?state=queued", None, 422, "status"),
        ("/v1/capabilities/websearch", None, 404, "web.search"),
        ("/v1/usage/", None, 404, "/v1/usage"),
        ("/v1/admin/tenants", {"name": "a", "limits": {"quotas": [{"call": 1}]}}, 422, "calls"),
    ],
)
def test_an_unknown_name_gets_the_nearest_valid_one(gateway, tenant, path, body, status, nearest):
    client = gateway.admin if "admin" in path else tenant
    answer = client.post(path, body) if body else client.get(path)
    code = "not_found" if status == 404 else "invalid_input"
    assert f"Did you mean '{nearest}'?" in refusal(answer, status, code)["detail"]


def test_a_field_that_belongs_beside_the_input_is_not_silently_dropped(tenant):
    problem = refusal(tenant.run("web.search", SEARCH | {"max_credits": 0}), 422, "invalid_input")
    assert [error["field"] for error in problem["errors"]] == ["input.max_credits"]


@pytest.mark.parametrize("path", ["/nowhere", "/docs/nothing.js", "/sandbox/pages/anything"])
def test_an_unknown_path_is_a_404_document(gateway, path):
    refusal(gateway.anonymous.get(path), 404, "not_found")


def test_a_wrong_method_is_a_405_document_that_lists_all_the_right_ones(tenant):
    answer = tenant.request("PUT", "/v1/webhooks/any")
    refusal(answer, 405, "method_not_allowed")
    assert answer.headers["allow"] == "DELETE, GET, PATCH"


@pytest.mark.parametrize("header", ["{key}", "Basic {key}", "Bearer", "Bearer {key}x", "Bearer é{key}"])
def test_a_malformed_key_is_a_401_with_a_challenge(tenant, header):
    answer = tenant.get("/v1/usage", headers={"Authorization": header.format(key=tenant.key).encode()})
    assert tenant.key not in str(refusal(answer, 401, "unauthorized"))
    assert answer.headers["www-authenticate"] == "Bearer"


def test_the_scheme_is_read_in_any_case(tenant):
    ok(tenant.get("/v1/usage", headers={"Authorization": f"bearer  {tenant.key}"}))


def test_a_job_records_its_agent_and_the_kind_of_key(tenant):
    named = tenant.finish("web.search", SEARCH, headers={"Capgate-Agent": "Zoë 助手".encode()})
    unnamed = tenant.owner.finish("web.search", SEARCH)
    assert [(job["actor"], job["agent"]) for job in (named, unnamed)] == [("api_key", "Zoë 助手"), ("owner", None)]
    assert [job["id"] for job in tenant.all("/v1/jobs", agent="Zoë 助手")] == [named["id"]]
    refusal(tenant.run("web.search", SEARCH, headers={"Capgate-Agent": "x" * 201}), 422, "invalid_input")


def test_what_the_owner_key_made_the_api_key_can_read_but_not_change(gateway, receiver):
    tenant = gateway.tenant(concurrent_jobs=0)
    job = tenant.owner.start("image.generate", {"prompt": "a fox"})
    webhook = f"/v1/webhooks/{ok(tenant.owner.post('/v1/webhooks', {'url': receiver.url}), 201)['id']}"
    for answer in (tenant.post(f"/v1/jobs/{job['id']}/cancel"), tenant.patch(webhook, {}), tenant.delete(webhook)):
        refusal(answer, 403, "forbidden")
    assert (tenant.job(job)["status"], ok(tenant.get(webhook))["actor"]) == ("queued", "owner")


def test_a_traceparent_reaches_the_jobs_webhook(tenant, receiver):
    trace = "4bf92f3577b34da6a3ce929d0e0e4736"
    headers = {"traceparent": f"00-{trace}-00f067aa0ba902b7-01"}
    tenant.finish("web.search", SEARCH, webhook_url=f"{receiver.url}/hook", headers=headers)
    assert trace in receiver.wait_for("/hook")[0].headers["traceparent"]


def test_ids_have_prefixes_and_times_are_utc(tenant):
    job = tenant.finish("image.generate", {"prompt": "a fox"})
    (image,) = job["output"]["images"]
    assert [each[:4] for each in (tenant.id, job["id"], image["id"])] == ["ten_", "job_", "art_"]
    for time in (job["created_at"], job["started_at"], job["finished_at"], image["expires_at"]):
        assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+Z", time)
        assert datetime.fromisoformat(time).utcoffset() == timedelta(0)
