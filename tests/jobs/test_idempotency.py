import pytest

from tests.support import media
from tests.support.client import ok, refusal
from tests.support.vendors import FLUX
from tests.support.waiting import race

KEY = {"Idempotency-Key": "order-7"}
JUST_ONE_JOB = [
    {},
    {"monthly_credits": 10},
    {"quotas": [{"capability": "*", "calls": 1, "period": "day"}]},
    {"pending_jobs": 1},
]


@pytest.mark.parametrize("limits", JUST_ONE_JOB, ids=["unlimited", "budget", "quota", "pending"])
def test_twenty_racing_calls_make_one_job_one_submit_and_one_charge(gateway, script, limits):
    tenant = gateway.tenant(**limits)

    def call(number):
        return tenant.on(gateway.urls[number % 2]).start("image.generate", {"prompt": script.prompt}, headers=KEY)

    jobs = race(20, call)
    assert len({job["id"] for job in jobs}) == 1
    assert tenant.ended(jobs[0])["status"] == "succeeded"
    assert call(1)["id"] == jobs[0]["id"]  # now that the limit is spent
    assert script.accepted == [FLUX]
    assert len(tenant.all("/v1/jobs")) == 1
    assert (tenant.usage()["credits"]["charged"], tenant.usage()["credits"]["reserved"]) == (10, 0)


def test_racing_quick_calls_all_get_the_one_result(gateway, tenant, script):
    def call(number):
        return ok(tenant.on(gateway.urls[number % 2]).run("web.search", {"query": script.prompt}, headers=KEY))

    jobs = race(20, call)
    assert all(job == jobs[0] for job in jobs)
    assert len(script.seen["search"]) == 1


def test_of_different_requests_racing_with_one_key_one_wins(gateway, tenant, script):
    def call(number):
        return tenant.on(gateway.urls[number % 2]).run(
            "web.search", {"query": f"{script.prompt} {number}"}, headers=KEY
        )

    assert sorted(response.status_code for response in race(10, call)) == [200] + [409] * 9
    assert tenant.usage()["credits"]["charged"] == 1


@pytest.mark.parametrize(
    "change", [{"input": {"query": "other"}}, {"model": "search"}, {"max_credits": 9}, {"metadata": {"a": "b"}}]
)
def test_a_different_request_is_a_conflict(tenant, change):
    first = ok(tenant.run("web.search", {"query": "first"}, headers=KEY))
    response = tenant.post("/v1/run/web.search", {"input": {"query": "first"}} | change, headers=KEY)
    assert first["id"] in refusal(response, 409, "idempotency_conflict")["detail"]


def test_wait_field_order_and_spelt_out_defaults_do_not_make_a_request_different(tenant):
    first = ok(tenant.run("web.search", {"query": "q", "recency": "day"}, headers=KEY))
    again = tenant.run("web.search", {"count": 10, "recency": "day", "query": "q"}, wait=3, goal=None, headers=KEY)
    assert ok(again) == first


def test_keys_are_per_tenant(gateway):
    one, other = (ok(gateway.tenant().run("web.search", {"query": "q"}, headers=KEY)) for _ in range(2))
    assert one["id"] != other["id"]


def test_a_refusal_does_not_use_up_its_key(gateway):
    tenant = gateway.tenant(monthly_credits=0)
    refusal(tenant.run("web.search", {"query": "q"}, headers=KEY), 402, "budget_exceeded")
    gateway.change(tenant, limits={"monthly_credits": 1})
    assert ok(tenant.run("web.search", {"query": "q"}, headers=KEY))["status"] == "succeeded"


def test_repeats_of_a_request_with_a_file_in_it_store_the_file_once(gateway, script):
    tenant = gateway.tenant(concurrent_jobs=0)
    asked = {"prompt": script.prompt, "first_frame": media.data_uri(media.image())}
    jobs = race(6, lambda number: tenant.on(gateway.urls[number % 2]).start("video.generate", asked, headers=KEY))
    (artifact,) = tenant.all("/v1/artifacts")
    assert {job["input"]["first_frame"] for job in jobs} == {artifact["id"]}


@pytest.mark.parametrize("other", [{"password": "another"}, {"password": None}, {}])
def test_passwords_tell_requests_apart_though_jobs_do_not_show_them(tenant, other):
    requests = [{"password": "first"}, other] if other else [{"password": None}, other]
    first, second = (tenant.run("page.configure", {"site": "s", "spa": True, **each}, headers=KEY) for each in requests)
    ok(first)
    refusal(second, 409, "idempotency_conflict")
