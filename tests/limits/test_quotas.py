from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capgate.infra import clock
from capgate.infra.errors import QuotaExceeded
from capgate.runtime.limits import ledger
from capgate.runtime.limits.schemas import Period, Quota
from capgate.runtime.tenants.lock import locked
from tests.support.client import ok, refusal
from tests.support.loopback import hang_up
from tests.support.vendors import fal
from tests.support.waiting import eventually


def quota(calls, capability="*", period="day"):
    return {"capability": capability, "calls": calls, "period": period}


def search(client):
    return client.run("web.search", {"query": "foxes"})


def used(tenant):
    return [each["used"] for each in tenant.usage()["quotas"]]


def test_a_call_counts_against_every_quota_that_matches_it_and_no_other(gateway):
    tenant = gateway.tenant(quotas=[quota(9), quota(1, "web.*"), quota(0, "video.generate")])
    ok(search(tenant))
    assert "web.*" in refusal(search(tenant), 429, "quota_exceeded")["detail"]
    refusal(tenant.run("video.generate", {"prompt": "waves"}), 429, "quota_exceeded")
    tenant.succeed("image.generate", {"prompt": "a fox"})
    assert used(tenant) == [2, 1, 0]


def test_a_refusal_names_the_spent_quota_that_resets_last(gateway, inside):
    limits = [quota(1), quota(1, period="month")]
    tenant, day = gateway.tenant(quotas=limits), date(2031, 3, 10)
    inside.run(admit_call(inside.rt, tenant, limits, day, "first"))
    with pytest.raises(QuotaExceeded, match=r"a month .* until 2031-04-01"):
        inside.run(admit_call(inside.rt, tenant, limits, day, "second"))


def test_retry_after_reaches_to_the_reset(gateway):
    tenant = gateway.tenant(quotas=[quota(0, period="month")])
    resets_at = datetime.fromisoformat(tenant.usage()["quotas"][0]["resets_at"])
    before, answer, after = clock.now(), search(tenant), clock.now()
    wait = timedelta(seconds=int(answer.headers["retry-after"]))
    assert before + wait - timedelta(seconds=1) <= resets_at <= after + wait


async def admit_call(rt, tenant, limits, day, name):
    await rt.quotas.hold(tenant.id, [Quota(**each) for each in limits], day, name)
    async with locked(rt.db, tenant.id) as tx:
        await ledger.count_calls(rt, tx, day, "web.search", "search", 1)


@pytest.mark.parametrize(
    ("period", "first", "last"),
    [("day", date(2031, 3, 10), date(2031, 3, 10)), ("month", date(2031, 12, 1), date(2031, 12, 31))],
)
def test_a_new_period_starts_clean_however_hard_a_client_retried(gateway, inside, period, first, last):
    limits = [quota(1, period=period)]
    tenant = gateway.tenant(quotas=limits)
    inside.run(admit_call(inside.rt, tenant, limits, first, "first"))
    for retry in range(5):
        with pytest.raises(QuotaExceeded):
            inside.run(admit_call(inside.rt, tenant, limits, last, f"retry-{retry}"))
    inside.run(admit_call(inside.rt, tenant, limits, last + timedelta(days=1), "next"))
    counted = gateway.sql("SELECT day, calls FROM daily_usage WHERE tenant_id = $1 ORDER BY day", tenant.id)
    assert [tuple(row) for row in counted] == [(first, 1), (last + timedelta(days=1), 1)]


@pytest.mark.parametrize(
    ("limits", "kind", "code"),
    [({"quotas": [quota(1)]}, "quota", "quota_exceeded"), ({"requests_per_minute": 1}, "rate", "rate_limited")],
)
def test_refusals_neither_count_nor_extend_a_counter(gateway, limits, kind, code):
    tenant = gateway.tenant(**limits)
    ok(search(tenant))

    def pin_counter():  # a quota's may run out at any moment, and the next call seeds it again
        refusal(search(tenant), 429, code)
        keys = gateway.redis.keys(f"capgate:{kind}:{tenant.id}*")
        return keys and gateway.redis.expire(keys[0], 3600) and keys[0]

    key = eventually(pin_counter)
    before = gateway.redis.dump(key), gateway.redis.pexpiretime(key)
    for _ in range(5):
        refusal(search(tenant), 429, code)
    assert (gateway.redis.dump(key), gateway.redis.pexpiretime(key)) == before


def test_a_hold_left_by_a_dead_process_expires_and_sends_nobody_away_for_the_month(gateway, inside):
    limits = [quota(1, period="month")]
    tenant, day = gateway.tenant(quotas=limits), date(2031, 3, 10)

    def try_another():
        try:
            inside.run(inside.rt.quotas.hold(tenant.id, [Quota(**limits[0])], day, f"job-{len(waits)}-{len(held)}"))
            held.append(True)
        except QuotaExceeded as error:
            waits.append(error.retry_after)
        return waits and len(held) > 1

    held, waits = [], []  # no hold is ever followed by its job
    eventually(try_another)
    assert max(waits) <= inside.rt.settings.lease_seconds


def test_redis_rolled_back_gives_no_call_and_no_credit_back(gateway, script):
    tenant = gateway.tenant(quotas=[quota(2)])
    ok(search(tenant))
    ok(search(tenant))
    as_before_any_call = f"capgate:quota:{tenant.id}:day:{clock.now().date()}:2:*"
    gateway.redis.pipeline().delete(as_before_any_call).hset(as_before_any_call, "seed", 0).execute()

    refusal(tenant.run("web.search", {"query": script.prompt}), 429, "quota_exceeded")
    assert not script.seen
    assert (used(tenant), tenant.usage()["credits"]["charged"]) == ([2], 2)


def test_a_failed_job_gives_its_call_back(gateway, script):
    tenant = gateway.tenant(quotas=[quota(1)])
    script.next("fal", "submit", fal.CONTENT_POLICY)
    assert tenant.finish("image.generate", {"prompt": script.prompt})["error"]["code"] == "content_refused"
    assert used(tenant) == [0]
    eventually(lambda: search(tenant).status_code == 200)
    assert used(tenant) == [1]


def test_a_call_refused_for_its_price_takes_nothing_from_the_quota(gateway):
    tenant = gateway.tenant(quotas=[quota(1)], monthly_credits=5)
    refusal(tenant.run("image.generate", {"prompt": "a fox"}), 402, "budget_exceeded")
    ok(search(tenant))


def test_a_job_whose_outcome_is_unknown_keeps_its_call(gateway, script):
    tenant = gateway.tenant(quotas=[quota(1)])
    script.next("fal", "submit", hang_up)
    job = tenant.finish("image.generate", {"prompt": script.prompt})
    assert (job["error"]["code"], job["credits"]["charged"], used(tenant)) == ("outcome_unknown", 0, [1])
    refusal(search(tenant), 429, "quota_exceeded")


def test_a_canceled_job_keeps_its_call_only_if_it_was_charged(gateway, script):
    tenant = gateway.tenant(quotas=[quota(5)], concurrent_jobs=1)
    script.working = True
    at_vendor, waiting = (tenant.start("image.generate", {"prompt": script.prompt}) for _ in range(2))
    tenant.wait_for_event(at_vendor, "job.submitted")
    charges = [ok(tenant.post(f"/v1/jobs/{job['id']}/cancel"))["credits"]["charged"] for job in (waiting, at_vendor)]
    assert (charges, used(tenant)) == ([0, 10], [1])


def test_a_new_quota_counts_the_calls_already_made_in_its_period(gateway, tenant):
    ok(search(tenant))
    gateway.change(tenant, limits={"quotas": [quota(1)]})
    refusal(search(tenant), 429, "quota_exceeded")
    gateway.change(tenant, limits={"quotas": [quota(2)]})
    ok(search(tenant))


@given(st.sampled_from(Period), st.dates(max_value=date(9000, 1, 1)))
def test_periods_tile_the_calendar(period, day):
    start, reset = period.start(day), period.resets_at(day)
    assert start <= day < reset.date()
    assert reset == datetime(reset.year, reset.month, reset.day, tzinfo=UTC)
    assert period.start(reset.date()) == reset.date()
    assert period.start(reset.date() - timedelta(days=1)) == start
    assert start == (day if period is Period.DAY else date(day.year, day.month, 1))
