"""Sixty calls, let go together on two API processes, for room that only five can have."""

import pytest

from tests.support.client import refusal
from tests.support.waiting import race

FIVE_A_DAY = [{"capability": "image.*", "calls": 5, "period": "day"}]


@pytest.mark.parametrize(
    ("limits", "status", "code"),
    [
        ({"monthly_credits": 50}, 402, "budget_exceeded"),
        ({"quotas": FIVE_A_DAY}, 429, "quota_exceeded"),
        ({"requests_per_minute": 5}, 429, "rate_limited"),
        ({"pending_jobs": 5}, 429, "quota_exceeded"),
    ],
    ids=["budget", "quota", "rate", "pending"],
)
def test_exactly_five_reach_the_vendor(gateway, script, limits, status, code):
    tenant = gateway.tenant(**limits)
    script.working = True
    answers = race(60, lambda n: tenant.on(gateway.urls[n % 2]).run("image.generate", {"prompt": script.prompt}))
    script.working = False

    refused = [refusal(answer, status, code) for answer in answers if answer.status_code != 202]
    assert len(refused) == 55
    gateway.change(tenant, limits={"requests_per_minute": None})
    assert [tenant.ended(job)["status"] for job in tenant.all("/v1/jobs")] == ["succeeded"] * 5
    assert len(script.seen["submit"]) == 5
    credits = tenant.usage()["credits"]
    assert (credits["reserved"], credits["charged"]) == (0, 50)


def test_a_quota_holds_while_its_counter_is_wiped_in_mid_race(gateway, script):
    tenant = gateway.tenant(quotas=[{"capability": "*", "calls": 5, "period": "month"}])

    def wipe_and_call(number):
        for key in gateway.redis.keys(f"capgate:quota:{tenant.id}:*"):
            gateway.redis.delete(key)
        return tenant.on(gateway.urls[number % 2]).run("web.search", {"query": script.prompt}).status_code

    assert sorted(race(30, wipe_and_call)) == [200] * 5 + [429] * 25
    assert len(script.seen["search"]) == 5
