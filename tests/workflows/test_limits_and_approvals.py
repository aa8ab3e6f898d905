"""Splitting work into steps gets round no limit and no rule, and a limit that passes only delays a step."""

import pytest

from tests.support.client import ok, refusal
from tests.support.loopback import Gate
from tests.support.vendors import fal
from tests.support.waiting import eventually
from tests.support.workflows import child_once, children, finish, image, listing, set_rules, start, statuses, write

ASK_BEFORE_WRITES = {"effect": "write", "action": "approve"}


def approve(tenant, job):
    ok(tenant.owner.post(f"/v1/jobs/{job['id']}/approve", {}))


def stored(gateway, run, column):
    """Read behind the API, where a request would count against the rate."""
    return gateway.sql(f"SELECT {column} FROM jobs WHERE id = $1", run["id"])[0][0]


def test_an_approval_pauses_only_what_depends_on_it(tenant, receiver):
    set_rules(tenant, ASK_BEFORE_WRITES)
    steps = write("note", "a.txt"), listing("then", after=["note"]), listing("one"), listing("two", after=["one"])
    run = ok(tenant.run("workflow.run", {"steps": steps}, wait=50, webhook_url=f"{receiver.url}/hook"), 202)
    child_once(tenant, run, "two", "succeeded")
    jobs = children(tenant, run)
    assert (run["status"], run["approval"], "then" in jobs) == ("running", jobs["note"]["approval"], False)

    receiver.wait_for("/hook")
    approve(tenant, jobs["note"])
    run = tenant.ended(run)
    assert (run["status"], run["approval"]) == ("succeeded", None)
    heard = [(seen.json["type"], seen.json["data"]["id"]) for seen in receiver.wait_for("/hook", 2)]
    assert heard == [("job.awaiting_approval", jobs["note"]["id"]), ("job.succeeded", run["id"])]


def test_a_runs_clock_stops_while_it_waits_for_nothing_but_a_person(gateway, tenant, script):
    set_rules(tenant, {"capability": "image.*", "action": "approve"})
    script.working = True
    run = start(tenant, image("art", script.prompt), request={"timeout_seconds": 600})
    allowed = "extract(epoch FROM deadline - created_at)"
    eventually(lambda: stored(gateway, run, allowed) > 24 * 3600)
    approve(tenant, children(tenant, run)["art"])
    eventually(lambda: tenant.job(run)["approval"] is None)
    assert 600 < stored(gateway, run, allowed) < 24 * 3600


def test_an_approval_that_expires_fails_the_run(gateway, tenant):
    set_rules(tenant, ASK_BEFORE_WRITES)
    run = start(tenant, write("note", "a.txt"))
    waiting = child_once(tenant, run, "note", "awaiting_approval")
    gateway.sql("UPDATE jobs SET deadline = now() WHERE id = $1", waiting["id"])
    assert tenant.ended(run)["error"]["detail"].startswith("Step 'note' failed (approval_expired)")


def test_approving_a_run_does_not_approve_its_steps(tenant):
    set_rules(tenant, {"capability": "workflow.run", "action": "approve"}, default="approve")
    run = start(tenant, listing("look"))
    assert (run["status"], children(tenant, run)) == ("awaiting_approval", {})
    approve(tenant, run)
    approve(tenant, child_once(tenant, run, "look", "awaiting_approval"))
    assert tenant.ended(run)["status"] == "succeeded"


def test_workflows_are_offered_while_any_step_is_allowed(tenant):
    set_rules(tenant, {"capability": "drive.list", "action": "allow"}, default="deny")
    assert {"drive.list", "workflow.run"} <= {each["name"] for each in tenant.all("/v1/capabilities")}
    assert finish(tenant, listing("look"))["status"] == "succeeded"
    set_rules(tenant, {"capability": "mcp.crm.*", "action": "allow"}, default="deny")
    ok(tenant.get("/v1/capabilities/workflow.run"))
    set_rules(tenant, default="deny")
    assert tenant.all("/v1/capabilities") == []
    assert "every step" in refusal(tenant.get("/v1/capabilities/workflow.run"), 403, "policy_denied")["detail"]


def test_a_step_beyond_the_rate_waits_for_the_next_minute(gateway):
    tenant = gateway.tenant(requests_per_minute=2)
    run = start(tenant, listing("one"), listing("two", after=["one"]))
    eventually(lambda: stored(gateway, run, "progress->>'message' LIKE '%rate limit' AND due_at > now()"))
    assert len(gateway.sql("SELECT id FROM jobs WHERE parent_id = $1", run["id"])) == 1

    gateway.redis.delete(f"capgate:rate:{tenant.id}")  # the minute passes
    gateway.sql("UPDATE jobs SET due_at = now() WHERE id = $1", run["id"])
    eventually(lambda: stored(gateway, run, "finished_at"))
    assert tenant.job(run)["status"] == "succeeded"


def test_two_runs_share_one_slot_and_both_finish(gateway, script):
    tenant, script.working = gateway.tenant(concurrent_jobs=1), True
    runs = [start(tenant, image("a", script.prompt), image("b", script.prompt), image("c", after=["a"])) for _ in "12"]
    eventually(lambda: script.accepted and tenant.usage()["jobs"] == {"queued": 3, "running": 3})
    assert len(script.accepted) == 1
    script.working = False
    assert [tenant.ended(run)["status"] for run in runs] == ["succeeded"] * 2


def test_pending_jobs_refuses_a_second_run_and_no_step(gateway, script):
    tenant, script.working = gateway.tenant(pending_jobs=1), True
    run = start(tenant, image("a", script.prompt), image("b"), listing("c", after=["a"]))
    refusal(tenant.run("workflow.run", {"steps": [listing("look")]}), 429, "quota_exceeded")
    script.working = False
    assert tenant.ended(run)["status"] == "succeeded"


@pytest.mark.parametrize("after", [[], ["b"]], ids=["side by side", "in turn"])
@pytest.mark.parametrize(
    ("code", "limits", "rules", "fields"),
    [
        ("budget_exceeded", {"monthly_credits": 25}, [], {}),
        ("quota_exceeded", {"quotas": [{"capability": "image.*", "calls": 2, "period": "month"}]}, [], {}),
        ("policy_denied", {}, [{"above_credits": 25, "action": "deny"}], {}),
        ("max_credits_exceeded", {}, [], {"max_credits": 25}),
    ],
)
def test_the_step_that_passes_a_limit_is_refused(gateway, script, after, code, limits, rules, fields):
    tenant = gateway.tenant(**limits)
    set_rules(tenant, *rules)
    steps = image("a", script.prompt), image("b", script.prompt), image("c", script.prompt, after=after)
    run = finish(tenant, *steps, on_failure="continue", request=fields)
    assert statuses(run) == {"a": "succeeded", "b": "succeeded", "c": "failed"}
    assert (run["error"]["code"], run["output"]["steps"]["c"]["error"]["code"]) == ("step_failed", code)
    assert (len(script.accepted), run["credits"]["charged"], tenant.usage()["credits"]["charged"]) == (2, 20, 20)


@pytest.mark.parametrize("after", [[], ["a"]], ids=["side by side", "in turn"])
def test_a_person_is_asked_about_the_step_that_takes_the_total_past_a_rule(tenant, after):
    set_rules(tenant, {"above_credits": 15, "action": "approve"})
    run = start(tenant, image("a"), image("b", after=after), listing("free", after=["b"]))
    waiting = child_once(tenant, run, "b", "awaiting_approval")
    assert "the step “b” of a workflow, and brings its cost to 20 credits." in waiting["approval"]["summary"]
    approve(tenant, waiting)
    assert tenant.ended(run)["status"] == "succeeded"


@pytest.mark.parametrize(
    ("rules", "fields", "outcome"),
    [
        ([], {"max_credits": 30}, ("succeeded", 30)),
        ([], {"max_credits": 29}, ("failed", 10)),
        ([{"above_credits": 29, "action": "approve"}], {}, ("failed", 10)),
    ],
)
def test_a_dearer_fallback_must_fit_the_runs_total(tenant, script, rules, fields, outcome):
    set_rules(tenant, *rules)
    script.always("fal", "submit", fal.CRASHED)
    run = finish(tenant, image("a"), image("b", script.prompt), on_failure="continue", request=fields)
    assert (run["status"], run["credits"]["charged"]) == outcome


def test_what_a_failed_step_held_is_free_for_later_ones(tenant, vendors, script):
    slow = vendors.script()
    slow.working = True
    script.always("fal", "submit", fal.CONTENT_POLICY)
    steps = image("bad", script.prompt), image("slow", slow.prompt), image("last", after=["slow"])
    run = start(tenant, *steps, on_failure="continue", request={"max_credits": 20})
    child_once(tenant, run, "bad", "failed")
    slow.working = False
    assert statuses(tenant.ended(run)) == {"bad": "failed", "slow": "succeeded", "last": "succeeded"}


def test_a_step_canceled_during_its_submit_still_counts_against_max_credits(tenant, vendors, script):
    slow = vendors.script()
    slow.working = True
    script.next("fal", "submit", gate := Gate())
    steps = image("gone", script.prompt), image("slow", slow.prompt), image("last", after=["slow"])
    run = start(tenant, *steps, on_failure="continue", request={"max_credits": 20})
    gate.wait_until_reached()
    gone = ok(tenant.post(f"/v1/jobs/{children(tenant, run)['gone']['id']}/cancel"))
    gate.open()
    tenant.wait_for_event(gone, "job.charged")
    slow.working = False
    assert tenant.ended(run)["credits"]["charged"] == tenant.usage()["credits"]["charged"] == 20
