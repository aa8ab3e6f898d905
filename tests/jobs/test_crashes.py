"""Processes are killed, frozen and told to stop. Every job still ends, and no paid work is sent twice."""

import asyncio
import signal
from concurrent.futures import ThreadPoolExecutor

import redis.asyncio

from capgate.infra.queue import Lane, Queue
from capgate.infra.redis import Signals
from capgate.runtime.jobs.record import step_message
from tests.support.client import ok
from tests.support.loopback import Gate
from tests.support.vendors import FLUX, GPT, VEO
from tests.support.waiting import eventually

COUNTED = [{"capability": "*", "calls": 100, "period": "month"}]


def held_at(stage, script, vendor="fal"):
    script.next(vendor, stage, gate := Gate())
    return gate


def test_a_worker_killed_while_it_polls_loses_no_job_and_repeats_no_submit(launch, vendors):
    gateway = launch(apis=2)
    tenant, scripts = gateway.tenant(), [vendors.script() for _ in range(10)]
    gates = [held_at("status", script) for script in scripts[:5]]  # these die with their poll open
    jobs = []
    for number, script in enumerate(scripts):
        script.working = True
        jobs.append(tenant.on(gateway.urls[number % 2]).start("video.generate", {"prompt": script.prompt}))
    eventually(lambda: all(script.seen["status"] for script in scripts) and all(g.reached.is_set() for g in gates))

    gateway.workers[0].kill()
    for script in scripts:
        script.working = False
    gateway.start_worker()

    assert [tenant.ended(job)["status"] for job in jobs] == ["succeeded"] * 10
    assert [len(script.seen["submit"]) for script in scripts] == [1] * 10
    assert all("job.resumed" in tenant.event_types(job) for job in jobs[:5])
    assert (tenant.usage()["credits"]["charged"], tenant.usage()["credits"]["reserved"]) == (400, 0)


def test_a_worker_killed_during_a_submit_leaves_the_outcome_unknown(launch, vendors):
    gateway = launch(apis=2)
    tenant, queued, direct, downloading = gateway.tenant(quotas=COUNTED), *(vendors.script() for _ in range(3))
    gates = [held_at("submit", queued), held_at("submit", direct, "openai"), held_at("download", downloading)]
    in_doubt = [
        tenant.start("image.generate", {"prompt": queued.prompt}),
        tenant.start("image.generate", {"prompt": direct.prompt}, model="openai-image"),
    ]
    recoverable = tenant.start("image.generate", {"prompt": downloading.prompt})
    for gate in gates:
        gate.wait_until_reached()

    gateway.workers[0].kill()
    gateway.start_worker()

    for job in map(tenant.ended, in_doubt):
        assert (job["status"], job["error"]["code"], job["error"]["retryable"]) == ("failed", "outcome_unknown", False)
    assert tenant.ended(recoverable)["status"] == "succeeded"
    assert (queued.accepted, direct.accepted, downloading.accepted) == ([FLUX], [GPT], [FLUX])
    usage = tenant.usage()
    assert (usage["credits"]["charged"], usage["credits"]["reserved"], usage["quotas"][0]["used"]) == (10, 0, 3)


def test_a_quick_job_whose_api_process_is_killed_ends_on_a_worker(launch, script):
    gateway = launch(apis=2)
    tenant, gate = gateway.tenant(), held_at("search", script, "searxng")
    job = tenant.on(gateway.urls[1]).start("web.search", {"query": script.prompt})
    gate.wait_until_reached()
    gateway.apis[1].kill()
    assert tenant.ended(job)["credits"] == {"reserved": 1, "charged": 1}
    assert "job.resumed" in tenant.event_types(job)


def test_a_frozen_worker_that_was_replaced_writes_nothing_but_the_vendors_id(launch, vendors):
    gateway = launch()
    tenant, submitting, polling = gateway.tenant(), vendors.script(), vendors.script()
    submitting.working = True
    gates = [held_at("submit", submitting), held_at("status", polling)]
    unknown, taken_over = (tenant.start("video.generate", {"prompt": each.prompt}) for each in (submitting, polling))
    for gate in gates:
        gate.wait_until_reached()

    with gateway.workers[0].paused():
        gateway.start_worker()
        assert tenant.ended(unknown)["error"]["code"] == "outcome_unknown"
        assert tenant.ended(taken_over)["status"] == "succeeded"
        history = tenant.events(taken_over)
        for gate in gates:
            gate.open()

    tenant.wait_for_event(unknown, "job.recalled")
    gateway.workers[0].stop()  # so it has done all that it ever will
    assert tenant.job(unknown)["error"]["code"] == "outcome_unknown"
    assert tenant.events(taken_over) == history
    assert (submitting.accepted, polling.accepted) == ([VEO], [VEO])
    assert (len(tenant.all("/v1/artifacts")), tenant.usage()["credits"]["charged"]) == (1, 40)


def test_a_lapsed_holder_carries_on_if_nobody_has_replaced_it(launch, script):
    gateway = launch()
    tenant, gate = gateway.tenant(), held_at("submit", script)
    job = tenant.start("video.generate", {"prompt": script.prompt})
    gate.wait_until_reached()

    def lease_has_lapsed():
        return gateway.sql("SELECT lease_until < now() FROM jobs WHERE id = $1", job["id"])[0][0]

    with gateway.workers[0].paused():
        eventually(lease_has_lapsed)
    eventually(lambda: not lease_has_lapsed())
    gate.open()
    assert tenant.ended(job)["status"] == "succeeded"
    assert "job.resumed" not in tenant.event_types(job)


def test_messages_that_come_twice_or_late_do_nothing(gateway, tenant, script):
    gate = held_at("submit", script)
    job = tenant.start("image.generate", {"prompt": script.prompt})
    gate.wait_until_reached()

    async def send_every_step_again():
        async with redis.asyncio.Redis.from_url(gateway.environment["CAPGATE_REDIS_URL"]) as client:
            steps = [
                step_message(lane, tenant.id, job["id"], n) for lane in (Lane.STARTS, Lane.POLLS) for n in range(6)
            ]
            await Queue(client, Signals(client)).send(steps)

    for still_at_work in (1, 0):  # while its submit is open, and once it has ended
        asyncio.run(send_every_step_again())
        eventually(lambda left=still_at_work: len(gateway.redis.keys(f"arq:job:*{job['id']}*")) == left)
        gate.open()
        assert tenant.ended(job)["status"] == "succeeded"
    assert (script.accepted, tenant.usage()["credits"]["charged"]) == ([FLUX], 10)


def test_a_stopping_worker_finishes_its_submits_claims_nothing_and_hands_over_the_rest(launch, vendors):
    # With a lease this long, only a hand-over can get a job to the next worker.
    gateway = launch(lease_seconds=3600)
    tenant, worker = gateway.tenant(), gateway.workers[0]
    queued, direct, downloading, late = (vendors.script() for _ in range(4))
    submits = [held_at("submit", queued), held_at("submit", direct, "openai")]
    download = held_at("download", downloading)
    jobs = [
        tenant.start("image.generate", {"prompt": queued.prompt}),
        tenant.start("image.generate", {"prompt": direct.prompt}, model="openai-image"),
        tenant.start("image.generate", {"prompt": downloading.prompt}),
    ]
    for gate in (*submits, download):
        gate.wait_until_reached()

    worker.signal(signal.SIGTERM)
    tenant.wait_for_event(jobs[2], "job.handed_over")
    jobs.append(tenant.start("image.generate", {"prompt": late.prompt}))
    for gate in submits:
        gate.open()
    eventually(lambda: "worker stopped" in worker.log.read_text())
    assert [tenant.job(job)["status"] for job in jobs] == ["running", "succeeded", "running", "queued"]

    gateway.start_worker()
    assert [tenant.ended(job)["status"] for job in jobs] == ["succeeded"] * 4
    assert [len(each.seen["submit"]) for each in (queued, direct, downloading, late)] == [1] * 4


def test_a_stopping_api_process_ends_its_waits_and_finishes_its_quick_jobs(launch, vendors):
    gateway = launch(apis=2, workers=0)
    tenant, search, detached = gateway.tenant(), vendors.script(), vendors.script()
    gates = [held_at("search", each, "searxng") for each in (search, detached)]
    leaving = tenant.on(gateway.urls[1])
    unwatched = leaving.start("web.search", {"query": detached.prompt})
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(leaving.run, "video.generate", {"prompt": "never started"}, wait=50)
        searching = threads.submit(leaving.run, "web.search", {"query": search.prompt}, wait=50)
        eventually(lambda: len(tenant.all("/v1/jobs")) == 3 and all(gate.reached.is_set() for gate in gates))

        gateway.apis[1].signal(signal.SIGTERM)
        assert ok(waiting.result(), 202)["status"] == "queued"
        gates[0].open()
        assert ok(searching.result())["status"] == "succeeded"
    gates[1].open()
    assert tenant.ended(unwatched)["status"] == "succeeded"
