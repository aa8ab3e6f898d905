"""Steps of workflows in few words, and ways to start and read a run."""

from itertools import pairwise

from tests.support.client import ok
from tests.support.waiting import eventually


def step(step_id, capability, input, **more):
    return {"id": step_id, "capability": capability, "input": input, **more}


def write(step_id, path, text="hello", **more):
    return step(step_id, "drive.upload", {"files": [{"path": path, "text": text}]}, **more)


def deploy(step_id, text, site="launch", **more):
    return step(step_id, "page.deploy", {"site": site, "files": [{"path": "index.html", "text": text}]}, **more)


def image(step_id, prompt="a kite", **more):
    """Long, and 10 credits; 20 on its fallback."""
    return step(step_id, "image.generate", {"prompt": prompt}, **more)


def in_order(*steps):
    """Each waits for the one before it."""
    return [steps[0], *(later | {"after": [earlier["id"]]} for earlier, later in pairwise(steps))]


def listing(step_id, **more):
    return step(step_id, "drive.list", {}, **more)


def failing(step_id, **more):
    """It is admitted, and fails with `not_found`."""
    return step(step_id, "drive.versions", {"path": "missing.txt"}, **more)


def start(client, *steps, request=None, **given):
    return client.start("workflow.run", {"steps": steps, **given}, **(request or {}))


def finish(client, *steps, **options):
    return client.ended(start(client, *steps, **options))


def statuses(run):
    return {step_id: result["status"] for step_id, result in run["output"]["steps"].items()}


def children(client, run):
    return {child["step"]: child for child in client.all("/v1/jobs", parent_id=run["id"])}


def child_once(client, run, step_id, status):
    return eventually(lambda: (child := children(client, run).get(step_id)) and child["status"] == status and child)


def set_rules(tenant, *rules, **policy):
    ok(tenant.owner.request("PUT", "/v1/policy", json={"rules": rules, **policy}))
