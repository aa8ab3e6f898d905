"""Processes die and Redis is flushed, at moments that a seed chooses, while many runs are under way."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx

from tests.support.waiting import eventually

RUNS = 12
STEPS = ("find", "left", "right", "keep", "last")
PAID = ("left", "right", "last")


def diamond(scripts):
    """A quick step, two paid ones side by side, a write that joins them, and one more paid."""

    def draw(step, after):
        prompt = scripts[step].prompt
        return {"id": step, "capability": "image.generate", "input": {"prompt": prompt}, "after": [after]}

    files = [
        {"path": f"{scripts['last'].prompt}/{side}.png", "source": f"${{{{ steps.{side}.images[0].id }}}}"}
        for side in ("left", "right")
    ]
    find = {"id": "find", "capability": "web.search", "input": {"query": "kites"}, "check": "results"}
    keep = {"id": "keep", "capability": "drive.upload", "input": {"files": files}}
    return {"steps": [find, draw("left", "find"), draw("right", "find"), keep, draw("last", "keep")]}


def test_whatever_dies_each_step_is_admitted_and_bought_once_and_only_a_cut_submit_stops_a_run(launch, vendors):
    chance, gateway = random.Random(7), launch(apis=2, workers=2)
    tenant = gateway.tenant()
    scripts = [{step: vendors.script() for step in PAID} for _ in range(RUNS)]

    def begin(number):
        request = ("workflow.run", diamond(scripts[number]))
        key = {"Idempotency-Key": f"run-{number}"}
        try:
            return tenant.on(gateway.urls[1]).run(*request, headers=key, wait=50).json()
        except httpx.TransportError:
            return tenant.start(*request, headers=key)

    def has_reached(moment):
        counts = "SELECT count(parent_id), count(*) FILTER (WHERE is_parent AND finished_at IS NOT NULL) FROM jobs"
        admitted, ended = gateway.sql(counts)[0]
        return admitted >= moment or ended == RUNS

    def kill_a_worker():
        gateway.workers.pop().kill()
        if not gateway.workers:
            gateway.start_worker()

    # A moment is a number of admitted steps, so that the blows fall among the work on a machine of any speed.
    blows = [gateway.apis[1].kill, *[gateway.redis.flushdb, kill_a_worker] * 3, gateway.redis.flushdb]
    moments = sorted(chance.sample(range(1, RUNS * len(STEPS) * 3 // 4), len(blows)))
    with ThreadPoolExecutor(RUNS) as callers:
        begun = callers.map(begin, range(RUNS))
        for moment, blow in zip(moments, blows, strict=True):
            eventually(lambda moment=moment: has_reached(moment))
            blow()
        runs = [tenant.ended(run) for run in begun]

    assert gateway.sql("SELECT 1 FROM events WHERE type = 'job.resumed'"), "no process died with work in hand"
    jobs = tenant.all("/v1/jobs")
    assert {job["id"] for job in jobs if not job["parent_id"]} == {run["id"] for run in runs}
    assert set(Counter((job["parent_id"], job["step"]) for job in jobs if job["parent_id"]).values()) == {1}
    for run, its_scripts in zip(runs, scripts, strict=True):
        steps = run["output"]["steps"]
        for step, script in its_scripts.items():
            assert len(script.accepted) in {"succeeded": [1], "failed": [0, 1]}.get(steps[step]["status"], [0])
        if written := steps["keep"].get("output"):
            assert [file["version"] for file in written["files"]] == [1, 1]
        failed = [step for step in steps.values() if step["status"] == "failed"]
        assert run["status"] == ("failed" if failed else "succeeded"), run["error"]
        assert failed or {step["status"] for step in steps.values()} == {"succeeded"}
        for step in failed:
            assert step["error"]["code"] == "outcome_unknown"
            history = tenant.event_types({"id": step["job_id"]})
            assert history[history.index("job.submitting") :][:3] == ["job.submitting", "job.resumed", "job.failed"]

    usage, done = tenant.usage(), Counter(job["capability"] for job in jobs if job["status"] == "succeeded")
    charged = 10 * done["image.generate"] + done["web.search"]
    assert (usage["credits"]["charged"], usage["credits"]["reserved"]) == (charged, 0)
    assert sum(run["credits"]["charged"] for run in runs) == charged
