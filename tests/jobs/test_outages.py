"""Redis, Postgres and S3 are really flushed and stopped."""

from contextlib import contextmanager

from tests.support.client import ok, refusal
from tests.support.loopback import Gate
from tests.support.vendors import FLUX, GPT, VEO
from tests.support.waiting import eventually


@contextmanager
def stopped(service):
    service.stop()
    try:
        yield
    finally:
        service.start()


def test_a_flush_of_redis_loses_no_job_and_frees_no_quota(launch, script):
    gateway = launch(apis=2)
    tenant = gateway.tenant(concurrent_jobs=6, quotas=[{"capability": "video.*", "calls": 9, "period": "month"}])
    script.working = True
    jobs = [tenant.start("video.generate", {"prompt": script.prompt}) for _ in range(3)]
    for job in jobs:
        tenant.wait_for_event(job, "job.submitted")

    gateway.workers[0].stop()
    # Three are at the vendor, three are in the queue, and three wait for a slot.
    jobs += [tenant.on(gateway.urls[1]).start("video.generate", {"prompt": script.prompt}) for _ in range(6)]
    assert (gateway.redis.zcard("capgate:queue:polls"), gateway.redis.zcard("capgate:queue:starts")) == (3, 3)
    gateway.redis.flushdb()
    for url in gateway.urls:
        refusal(tenant.on(url).run("video.generate", {"prompt": script.prompt}), 429, "quota_exceeded")

    gateway.start_worker()
    eventually(lambda: len(script.accepted) == 6)
    gateway.redis.flushdb()  # and under a running worker
    script.working = False
    assert [tenant.ended(job)["status"] for job in jobs] == ["succeeded"] * 9
    assert script.accepted == [VEO] * 9
    refusal(tenant.run("video.generate", {"prompt": script.prompt}), 429, "quota_exceeded")
    assert (tenant.usage()["credits"]["charged"], tenant.usage()["quotas"][0]["used"]) == (9 * 40, 9)


def test_while_redis_is_stopped_runs_get_503_reads_work_and_open_submits_finish(launch, vendors):
    gateway = launch(apis=2, spare=True)
    tenant, unlimited = gateway.tenant(requests_per_minute=100_000), gateway.tenant()
    (image,) = tenant.succeed("image.generate", {"prompt": "before"})["images"]
    queued, direct = vendors.script(), vendors.script()
    queued.next("fal", "submit", queued_gate := Gate())
    direct.next("openai", "submit", direct_gate := Gate())
    polled = tenant.start("image.generate", {"prompt": queued.prompt})
    answered = tenant.start("image.generate", {"prompt": direct.prompt}, model="openai-image")
    queued_gate.wait_until_reached()
    direct_gate.wait_until_reached()

    with stopped(gateway.services.valkey):
        for client in (tenant, tenant.on(gateway.urls[1]), unlimited):
            for response in (client.run("web.search", {"query": "q"}), client.run("image.generate", {"prompt": "p"})):
                assert refusal(response, 503, "unavailable")["retryable"]
                assert int(response.headers["retry-after"]) > 0
        assert (len(tenant.all("/v1/jobs")), tenant.usage()["credits"]["reserved"]) == (3, 30)
        assert len(gateway.http.get(image["url"]).content) == image["size"]
        assert refusal(gateway.anonymous.get("/readyz"), 503, "unavailable")["errors"][0]["field"] == "redis"
        ok(gateway.anonymous.get("/readyz?only=postgres"))

        queued_gate.open()
        direct_gate.open()
        assert tenant.ended(answered)["status"] == "succeeded"
        tenant.wait_for_event(polled, "job.submitted")

    assert tenant.ended(polled)["status"] == "succeeded"
    assert tenant.finish("image.generate", {"prompt": "after"})["status"] == "succeeded"
    assert (queued.accepted, direct.accepted) == ([FLUX], [GPT])


def test_submits_that_span_a_postgres_outage_keep_their_jobs(launch, vendors):
    gateway = launch(workers=2, spare=True)
    tenant, answers_meanwhile, answers_later = gateway.tenant(), vendors.script(), vendors.script()
    answers_meanwhile.next("fal", "submit", early := Gate())
    answers_later.next("fal", "submit", late := Gate())
    jobs = [tenant.start("video.generate", {"prompt": each.prompt}) for each in (answers_meanwhile, answers_later)]
    early.wait_until_reached()
    late.wait_until_reached()

    with stopped(gateway.services.postgres):
        early.open()
        refusal(tenant.get("/v1/usage"), 503, "unavailable")
        ok(gateway.anonymous.get("/healthz"))
        # It says so at most five times a lease, so by now both leases have lapsed.
        eventually(lambda: gateway.logs().count("waiting for Postgres") > 7)

    assert tenant.ended(jobs[0])["status"] == "succeeded"
    late.open()
    assert tenant.ended(jobs[1])["status"] == "succeeded"
    assert answers_meanwhile.accepted == answers_later.accepted == [VEO]


def test_while_s3_is_down_nothing_is_bought_and_finished_work_is_kept(launch, vendors):
    gateway = launch(spare=True)
    tenant, linked, inline, unsent = gateway.tenant(), *(vendors.script() for _ in range(3))
    linked.next("fal", "result", linked_gate := Gate())
    inline.next("openai", "submit", inline_gate := Gate())
    jobs = [
        tenant.start("image.generate", {"prompt": linked.prompt}),
        tenant.start("image.generate", {"prompt": inline.prompt}, model="openai-image"),
    ]
    linked_gate.wait_until_reached()
    inline_gate.wait_until_reached()

    with stopped(gateway.services.garage):
        linked_gate.open()
        inline_gate.open()
        jobs += [tenant.start("image.generate", {"prompt": unsent.prompt}) for _ in range(2)]
        for job in jobs:
            tenant.wait_for_event(job, "job.waiting_for_storage")
        assert not unsent.seen
        refusal(tenant.post("/v1/artifacts", content=b"text"), 503, "unavailable")
        assert tenant.finish("web.search", {"query": "needs no store"})["status"] == "succeeded"

        given_up = jobs.pop()
        gateway.sql("UPDATE jobs SET deadline = now() WHERE id = $1", given_up["id"])
        assert tenant.ended(given_up)["error"]["code"] == "storage_unavailable"
        gateway.workers[0].kill()  # what was kept must not depend on this process

    gateway.start_worker()
    for job in map(tenant.ended, jobs):
        (image,) = job["output"]["images"]
        assert len(gateway.http.get(image["url"]).content) == image["size"]
    assert (linked.accepted, inline.accepted, unsent.accepted) == ([FLUX], [GPT], [FLUX])
    assert len(linked.seen["result"]) == 1
    assert tenant.usage()["credits"]["charged"] == 10 + 20 + 10 + 1
