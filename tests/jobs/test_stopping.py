"""Cancel, timeout and suspension: how the job ends, what it costs, and what the vendor is told."""

import pytest

from capgate.runtime.jobs.states import Status, move
from tests.support.client import ok, refusal
from tests.support.loopback import Gate, as_usual, hang_up, reply
from tests.support.vendors import VEO
from tests.support.waiting import eventually, race

COUNTED = [{"capability": "*", "calls": 100, "period": "month"}]


def cancel(client, job):
    return ok(client.post(f"/v1/jobs/{job['id']}/cancel"))


def at_the_vendor(tenant, script, **fields):
    script.working = True
    job = tenant.start("video.generate", {"prompt": script.prompt}, **fields)
    tenant.wait_for_event(job, "job.submitted")
    return job


def bring_deadline_forward(gateway, job):
    gateway.sql("UPDATE jobs SET deadline = now() WHERE id = $1", job["id"])


def spent(tenant):
    """Credits charged, and calls counted."""
    usage = tenant.usage()
    assert usage["credits"]["reserved"] == 0
    return usage["credits"]["charged"], usage["quotas"][0]["used"]


@pytest.fixture
def tenant(gateway):
    return gateway.tenant(quotas=COUNTED)


def test_a_job_canceled_before_it_starts_costs_nothing(gateway, script):
    tenant = gateway.tenant(concurrent_jobs=0, quotas=COUNTED)
    job = cancel(tenant, tenant.start("video.generate", {"prompt": script.prompt}))
    assert (job["status"], job["error"], job["started_at"]) == ("canceled", None, None)
    assert spent(tenant) == (0, 0)
    assert not script.seen


def test_a_job_canceled_at_the_vendor_is_charged_and_recalled(tenant, script):
    job = at_the_vendor(tenant, script)
    assert cancel(tenant.owner, job)["credits"] == {"reserved": 40, "charged": 40}
    tenant.wait_for_event(job, "job.recalled")
    assert [seen.method for seen in script.seen["cancel"]] == ["PUT"]
    assert tenant.wait_for_event(job, "job.canceled")["actor"] == "owner"
    assert spent(tenant) == (40, 1)


def test_a_recall_that_fails_is_tried_again(tenant, script):
    script.next("fal", "cancel", reply(503))
    job = cancel(tenant, at_the_vendor(tenant, script))
    tenant.wait_for_event(job, "job.recalled")
    assert tenant.event_types(job)[-3:] == ["job.canceled", "job.recall_failed", "job.recalled"]


def test_a_cancel_during_the_submit_still_reaches_the_vendor(tenant, script):
    script.working = True
    script.next("fal", "submit", gate := Gate())
    job = tenant.start("video.generate", {"prompt": script.prompt})
    gate.wait_until_reached()
    assert cancel(tenant, job)["status"] == "canceled"
    gate.open()
    tenant.wait_for_event(job, "job.recalled")
    assert (script.accepted, len(script.seen["cancel"])) == ([VEO], 1)
    assert tenant.job(job)["credits"]["charged"] == 40
    assert spent(tenant) == (40, 1)


@pytest.mark.parametrize(("answer", "charged"), [(as_usual, 20), (reply(429), 0), (hang_up, 0)])
def test_a_job_stopped_during_its_submit_is_charged_only_if_the_vendor_then_accepts(
    gateway, tenant, script, answer, charged
):
    gate = Gate()

    async def answer_late(request, usual):
        await gate(request, lambda: reply(200)(request, None))
        return await answer(request, usual)

    script.next("openai", "submit", answer_late)
    job = tenant.start("image.generate", {"prompt": script.prompt}, model="openai-image", timeout_seconds=600)
    gate.wait_until_reached()
    bring_deadline_forward(gateway, job)
    assert "had not answered" in tenant.ended(job)["error"]["detail"]
    assert spent(tenant) == (0, 1)
    gate.open()
    eventually(lambda: not gateway.sql("SELECT FROM jobs WHERE id = $1 AND due_at IS NOT NULL", job["id"]))
    assert (spent(tenant), tenant.job(job)["credits"]["charged"]) == ((charged, 1), charged)
    assert tenant.all("/v1/artifacts") == []


def test_a_tenant_cannot_pile_up_open_submits_by_cancelling_them(gateway, script):
    tenant = gateway.tenant(concurrent_jobs=1)
    script.always("openai", "submit", gate := Gate())
    jobs = [tenant.start("image.generate", {"prompt": script.prompt}, model="openai-image") for _ in range(5)]
    for sent, job in enumerate(jobs[:4], start=1):
        eventually(lambda sent=sent: len(script.accepted) == sent)
        cancel(tenant, job)
    assert gateway.sql("SELECT due_at FROM jobs WHERE id = $1", jobs[4]["id"])[0][0] is None
    gate.open()
    assert tenant.ended(jobs[4])["status"] == "succeeded"
    eventually(lambda: tenant.usage()["credits"]["charged"] == 5 * 20)


def test_a_job_that_is_past_its_deadline_is_never_submitted(tenant, script):
    for _ in range(5):
        job = tenant.finish("video.generate", {"prompt": script.prompt}, timeout_seconds=0.000001)
        assert job["error"]["code"] == "timeout"
    assert (spent(tenant), script.accepted) == ((0, 0), [])


def test_deleting_a_tenant_during_a_submit_still_cancels_the_work(gateway, tenant, script):
    script.working = True
    script.next("fal", "submit", gate := Gate())
    tenant.start("video.generate", {"prompt": script.prompt})
    gate.wait_until_reached()
    ok(gateway.admin.delete(f"/v1/admin/tenants/{tenant.id}"), 204)
    gate.open()
    eventually(lambda: script.seen["cancel"])


def test_a_result_that_arrives_after_the_cancel_leaves_nothing(gateway, tenant, script):
    script.next("fal", "download", gate := Gate())
    job = tenant.start("image.generate", {"prompt": script.prompt})
    gate.wait_until_reached()
    canceled = cancel(tenant, job)
    gate.open()
    tenant.wait_for_event(job, "job.recalled")
    eventually(lambda: not gateway.redis.keys(f"arq:job:*{job['id']}*"))  # its last task has ended
    eventually(lambda: not gateway.objects(tenant))
    assert tenant.job(job) == canceled
    assert tenant.all("/v1/artifacts") == []


def test_cancelling_a_quick_job_answers_its_caller_on_another_process(gateway, tenant, script):
    script.next("searxng", "search", gate := Gate())

    def call_or_cancel(number):
        if number == 0:
            return ok(tenant.run("web.search", {"query": script.prompt}, wait=50))
        gate.wait_until_reached()
        return cancel(tenant.on(gateway.urls[1]), tenant.all("/v1/jobs")[0])

    answered, canceled = race(2, call_or_cancel)
    assert (answered, answered["status"]) == (canceled, "canceled")
    assert spent(tenant) == (0, 0)


def test_a_final_state_never_changes(tenant, script):
    job = tenant.finish("web.search", {"query": script.prompt})
    assert cancel(tenant, job) == job
    for final in (status for status in Status if status.is_final):
        for wanted in Status:
            with pytest.raises(ValueError, match="cannot go"):
                move(final, wanted)


def test_cancels_racing_with_the_ends_of_jobs_settle_each_once(gateway, tenant, script):
    jobs = [at_the_vendor(tenant, script) for _ in range(8)]
    script.working = False
    eventually(lambda: script.seen["result"])
    race(16, lambda number: cancel(tenant.on(gateway.urls[number % 2]), jobs[number // 2]))
    for job in jobs:
        assert len([type for type in tenant.event_types(job) if type in ("job.canceled", "job.succeeded")]) == 1
    assert spent(tenant) == (8 * 40, 8)
    assert len(tenant.all("/v1/artifacts")) == len(tenant.all("/v1/jobs", status="succeeded"))


def test_the_api_key_cannot_cancel_the_owners_job(tenant, script):
    job = at_the_vendor(tenant.owner, script)
    refusal(tenant.post(f"/v1/jobs/{job['id']}/cancel"), 403, "forbidden")
    assert tenant.job(job)["status"] == "running"


def test_a_job_that_times_out_in_the_queue_costs_nothing(gateway, script):
    tenant = gateway.tenant(concurrent_jobs=0, quotas=COUNTED)
    job = tenant.finish("video.generate", {"prompt": script.prompt}, timeout_seconds=0.2)
    assert (job["status"], job["error"]["code"]) == ("failed", "timeout")
    assert spent(tenant) == (0, 0)


def test_a_quick_job_times_out_while_its_vendor_hangs(tenant, script):
    script.next("searxng", "search", Gate())
    job = ok(tenant.run("web.search", {"query": script.prompt}, timeout_seconds=0.5))
    assert job["error"]["code"] == "timeout"
    assert spent(tenant) == (0, 0)


@pytest.mark.parametrize(("timeout", "cost"), [(600, (40, 1)), (None, (0, 0))], ids=["the caller's", "our own"])
def test_a_deadline_at_the_vendor_is_charged_only_if_the_caller_set_it(gateway, tenant, script, timeout, cost):
    job = at_the_vendor(tenant, script, timeout_seconds=timeout)
    bring_deadline_forward(gateway, job)
    assert tenant.ended(job)["error"]["code"] == "timeout"
    tenant.wait_for_event(job, "job.recalled")
    assert spent(tenant) == cost


def test_waiting_for_a_slot_does_not_use_up_our_own_time_limit(gateway, script):
    tenant = gateway.tenant(concurrent_jobs=0)
    job = tenant.start("image.generate", {"prompt": script.prompt})

    def minutes_left():
        return gateway.sql("SELECT deadline - now() FROM jobs WHERE id = $1", job["id"])[0][0].total_seconds() / 60

    assert minutes_left() > 23 * 60
    gateway.change(tenant, limits={"concurrent_jobs": 1})
    assert 10 < minutes_left() <= 15


def test_suspension_lets_paid_work_finish_and_starts_no_more(gateway, vendors, script):
    tenant, second = gateway.tenant(concurrent_jobs=1), vendors.script()
    running = at_the_vendor(tenant, script)
    waiting = tenant.start("video.generate", {"prompt": second.prompt})
    gateway.change(tenant, suspended=True)
    script.working = False
    eventually(lambda: not gateway.sql("SELECT FROM jobs WHERE tenant_id = $1 AND finished_at IS NULL", tenant.id))
    gateway.change(tenant, suspended=False)
    assert tenant.job(running)["status"] == "succeeded"
    assert tenant.job(waiting)["error"]["code"] == "tenant_suspended"
    assert not second.seen
