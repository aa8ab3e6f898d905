"""Waiting for a job, listing jobs, and reading or streaming a job's events."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.client import ok, refusal
from tests.support.loopback import Gate
from tests.support.waiting import eventually

VIDEO_HISTORY = [
    "job.queued",
    "job.started",
    "job.submitting",
    "job.submitted",
    "job.progress",
    "job.progress",
    "job.generated",
    "job.succeeded",
]


def stream(gateway, tenant, job, **headers):
    url = f"{gateway.urls[1]}/v1/jobs/{job['id']}/stream"
    return gateway.http.stream("GET", url, headers={"Authorization": f"Bearer {tenant.key}", **headers})


def frames(response):
    frame = {}
    for line in response.iter_lines():
        if line and not line.startswith(":"):
            name, _, value = line.partition(": ")
            frame[name] = value
        elif frame:
            yield frame
            frame = {}


def test_a_wait_that_runs_out_answers_with_the_job_as_it_is(tenant, script):
    script.working = True
    job = ok(tenant.run("video.generate", {"prompt": script.prompt}, wait=0.2), 202)
    eventually(lambda: tenant.job(job, wait=0.1)["progress"] == {"message": "generating"})
    assert tenant.job(job)["status"] == "running"


def test_a_wait_past_fifty_seconds_is_cut_not_refused(tenant, script):
    assert ok(tenant.run("image.generate", {"prompt": script.prompt}, wait=86400))["status"] == "succeeded"


def test_a_caller_on_another_process_is_answered_when_the_job_ends(gateway, tenant, script):
    script.working = True
    job = tenant.start("video.generate", {"prompt": script.prompt})
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(tenant.on(gateway.urls[1]).job, job, wait=50)
        tenant.wait_for_event(job, "job.submitted")
        assert not waiting.done()
        script.working = False
        ended = waiting.result()
    assert (ended["status"], ended["progress"]) == ("succeeded", None)
    assert ended["created_at"] < ended["started_at"] < ended["finished_at"]


def test_a_quick_job_goes_on_when_its_caller_hangs_up(tenant, script):
    script.next("searxng", "search", gate := Gate())
    with pytest.raises(httpx.ReadTimeout):
        tenant.post("/v1/run/web.search", {"input": {"query": script.prompt}}, timeout=0.5)
    gate.wait_until_reached()
    gate.open()
    (job,) = tenant.all("/v1/jobs")
    assert tenant.ended(job)["status"] == "succeeded"
    assert tenant.usage()["jobs"] == {"queued": 0, "running": 0}


def test_every_step_leaves_an_event_and_none_holds_the_input(tenant, script):
    script.working = True
    job = tenant.start("video.generate", {"prompt": script.prompt}, goal="A teaser", headers={"Capgate-Agent": "scout"})
    eventually(lambda: tenant.event_types(job).count("job.progress") == 2)
    script.working = False
    tenant.ended(job)

    events = tenant.events(job)
    assert [event["type"] for event in events] == VIDEO_HISTORY
    assert (events[0]["actor"], events[0]["agent"], events[0]["data"]["goal"]) == ("api_key", "scout", "A teaser")
    assert (events[-1]["actor"], events[-1]["data"]["charged"]) == ("system", 40)
    assert script.prompt not in json.dumps(events)
    assert tenant.all(f"/v1/jobs/{job['id']}/events", limit=3) == events


def test_events_stream_as_they_happen_and_resume_where_they_broke_off(gateway, tenant, script):
    script.working = True
    job = tenant.start("video.generate", {"prompt": script.prompt})
    seen = []
    with stream(gateway, tenant, job) as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        for frame in frames(response):
            seen.append(frame)
            if frame["event"] == "job.submitted":
                break
    with stream(gateway, tenant, job, **{"Last-Event-ID": seen[-1]["id"]}) as response:
        for frame in frames(response):
            seen.append(frame)
            if "generating" in frame["data"]:
                script.working = False

    assert [frame["event"] for frame in seen] == VIDEO_HISTORY
    assert [json.loads(frame["data"]) for frame in seen] == tenant.events(job)
    with stream(gateway, tenant, job, **{"Last-Event-ID": seen[-1]["id"]}) as response:
        assert response.status_code == 204


def test_jobs_are_listed_newest_first_and_filtered(gateway, script):
    tenant = gateway.tenant(concurrent_jobs=0)
    search = tenant.finish("web.search", {"query": script.prompt}, headers={"Capgate-Agent": "scout"})
    image = tenant.start("image.generate", {"prompt": script.prompt}, metadata={"order": "7"})
    video = tenant.start("video.generate", {"prompt": script.prompt})

    def listed(**query):
        return [job["id"] for job in tenant.all("/v1/jobs", **query)]

    assert listed(limit=2) == [video["id"], image["id"], search["id"]]
    assert listed(status="queued") == listed(capability="*.generate") == [video["id"], image["id"]]
    assert listed(status="succeeded") == listed(agent="scout") == listed(capability="web.search") == [search["id"]]
    assert listed(parent_id=search["id"]) == listed(capability="web_search") == []
    assert tenant.all("/v1/jobs", capability="image.*") == [image]
    assert image["metadata"] == {"order": "7"}
    refusal(tenant.get("/v1/jobs", params={"status": "done"}), 422, "invalid_input")


def test_after_thirty_days_the_content_goes_and_the_record_stays(gateway, tenant, script):
    old, recent = (
        tenant.finish("web.search", {"query": script.prompt}, headers={"Idempotency-Key": key}) for key in "ab"
    )
    history = tenant.events(old)
    age = "UPDATE jobs SET finished_at = now() - make_interval(hours => $2) WHERE id = $1"
    gateway.sql(age, recent["id"], 30 * 24 - 2)
    gateway.sql(age, old["id"], 30 * 24 + 2)

    eventually(lambda: tenant.job(old)["input"] is None)
    assert tenant.job(old)["output"] is None
    assert (tenant.job(old)["credits"], tenant.events(old)) == (old["credits"], history)
    assert tenant.job(recent)["output"] == recent["output"]
    assert tenant.finish("web.search", {"query": "other"}, headers={"Idempotency-Key": "a"})["id"] != old["id"]


def test_fields_sent_outside_input_get_told_where_they_go(tenant):
    problem = refusal(tenant.post("/v1/run/image.generate", {"prompt": "A fox"}), 422, "invalid_input")
    assert '{"input": {"prompt"' in problem["detail"]
