from tests.support.client import ok
from tests.support.waiting import eventually


def govern(tenant, *rules):
    ok(tenant.owner.request("PUT", "/v1/policy", json={"rules": list(rules)}))


def test_a_new_rule_on_price_meets_each_waiting_step_at_the_total_that_it_brings(tenant, script):
    govern(tenant, {"capability": "image.*", "action": "approve"})
    steps = [{"id": name, "capability": "image.generate", "input": {"prompt": script.prompt}} for name in "ab"]
    run = tenant.start("workflow.run", {"steps": steps, "on_failure": "continue"})
    waiting = eventually(lambda: len(jobs := tenant.all("/v1/jobs", parent_id=run["id"])) == 2 and jobs)
    govern(tenant, {"above_credits": 15, "action": "deny"})
    for job in reversed(waiting):
        ok(tenant.owner.post(f"/v1/jobs/{job['id']}/approve"))
        tenant.ended(job)
    ended = tenant.ended(run)["output"]["steps"]
    assert (ended["a"]["status"], ended["b"]["error"]["code"]) == ("succeeded", "policy_denied")
