"""Waiting is free, and one tenant cannot starve another."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from tests.support.loopback import Gate
from tests.support.waiting import eventually


def queue_videos(gateway, tenant, script, count):
    def start(number):
        return tenant.on(gateway.urls[number % len(gateway.urls)]).start("video.generate", {"prompt": script.prompt})

    with ThreadPoolExecutor(8) as threads:
        return list(threads.map(start, range(count)))


def test_a_tenant_with_500_jobs_queued_does_not_hold_up_another(launch, vendors):
    gateway = launch(apis=2)
    busy, other, backlog = gateway.tenant(), gateway.tenant(), vendors.script()
    backlog.working = True
    queue_videos(gateway, busy, backlog, 500)
    eventually(lambda: len(backlog.accepted) >= 10)

    assert other.finish("image.generate", {"prompt": "mine"})["status"] == "succeeded"
    assert busy.usage()["jobs"] == {"queued": 490, "running": 10}
    assert len(backlog.accepted) == 10


def test_when_workers_are_short_a_first_job_goes_before_anothers_backlog(launch, script):
    gateway = launch(workers=0, worker_starts=1)
    unlimited, other = gateway.tenant(concurrent_jobs=None), gateway.tenant()
    script.working = True
    queue_videos(gateway, unlimited, script, 200)
    other.start("video.generate", {"prompt": f"{script.prompt} last to come"})

    gateway.start_worker()
    eventually(lambda: any("last to come" in seen.json["prompt"] for seen in list(script.seen["submit"])))
    order = [seen.json["prompt"] for seen in script.seen["submit"]]
    assert order.index(f"{script.prompt} last to come") < 20


def test_long_jobs_beyond_the_limit_wait_their_turn_and_quick_ones_do_not(gateway, vendors):
    tenant, scripts = gateway.tenant(concurrent_jobs=2), [vendors.script() for _ in range(5)]
    jobs = []
    for script in scripts:
        script.working = True
        jobs.append(tenant.start("video.generate", {"prompt": script.prompt}))

    def running_are(*numbers):
        eventually(lambda: all(scripts[number].accepted for number in numbers))
        assert [number for number, job in enumerate(jobs) if tenant.job(job)["status"] == "running"] == list(numbers)

    running_are(0, 1)
    assert tenant.finish("web.search", {"query": "q"})["status"] == "succeeded"
    scripts[0].working = False
    running_are(1, 2)
    tenant.post(f"/v1/jobs/{jobs[1]['id']}/cancel")
    running_are(2, 3)
    gateway.change(tenant, limits={"concurrent_jobs": 3})
    running_are(2, 3, 4)
    for script in scripts:
        script.working = False


def test_jobs_hold_no_worker_between_polls_and_starts_do_not_wait_behind_polls(launch, vendors):
    gateway = launch(worker_starts=1, worker_polls=1)
    tenant, many, newcomer = gateway.tenant(), vendors.script(), vendors.script()
    many.working = True
    queue_videos(gateway, tenant, many, 5)
    eventually(lambda: len({seen.path for seen in list(many.seen["status"])}) == 5)

    many.always("fal", "status", hanging := Gate())
    hanging.wait_until_reached()
    job = tenant.start("video.generate", {"prompt": newcomer.prompt})
    tenant.wait_for_event(job, "job.submitted")
    assert not newcomer.seen["status"]


def test_waiting_callers_and_slow_vendors_hold_no_connection_or_transaction(launch, script):
    gateway = launch(database_pool_size=1)
    tenant = gateway.tenant()
    script.always("searxng", "search", gate := Gate()).always("fal", "submit", gate)
    video = tenant.start("video.generate", {"prompt": script.prompt})
    with ThreadPoolExecutor(30) as threads, ExitStack() as streams:
        waits = [threads.submit(tenant.run, "web.search", {"query": script.prompt}, wait=50) for _ in range(15)]
        waits += [threads.submit(tenant.get, f"/v1/jobs/{video['id']}?wait=50") for _ in range(15)]
        for _ in range(5):
            url, key = f"{gateway.url}/v1/jobs/{video['id']}/stream", {"Authorization": f"Bearer {tenant.key}"}
            streams.enter_context(gateway.http.stream("GET", url, headers=key))
        eventually(lambda: len(script.seen["search"]) == 15 and script.seen["submit"])

        assert tenant.finish("image.generate", {"prompt": "through the one connection"})["status"] == "succeeded"
        in_transaction = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND state LIKE 'idle in%'"
        eventually(lambda: not gateway.sql(in_transaction))
        assert not any(wait.done() for wait in waits)
        gate.open()
        assert [wait.result().json()["status"] for wait in waits] == ["succeeded"] * 30
