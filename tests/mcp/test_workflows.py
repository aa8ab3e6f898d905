"""Workflows through the three tools."""

import json

import pytest

from capgate.mcp import cutting, runs, selecting
from tests.mcp import landing_page
from tests.mcp.clients import job_in
from tests.support import needs, tokens
from tests.support.client import ok
from tests.support.sites import visit

ART = {"id": "art", "capability": "image.generate", "input": {"prompt": "a fox"}}
NOTE = {"id": "note", "capability": "drive.upload", "input": {"files": [{"path": "a.txt", "text": "[1]"}]}}


@pytest.mark.parametrize("asked", [{"name": "workflow"}, {"query": "chain steps"}, {"query": "many steps in one call"}])
def test_find_teaches_the_format_first_and_with_an_example_that_runs(tools, asked):
    signature, example, lesson, *_ = tools.find(**asked).splitlines()
    assert (signature.partition("(")[0], lesson.strip()) == ("workflow.run", runs.FORMAT)
    assert tokens.count(signature + example + lesson) < 250
    assert tools.run("workflow.run", json.loads(example.partition("Input like ")[2]), select="result")["output"]


def test_the_instructions_mention_it_and_it_is_not_called_free(tools):
    assert "workflow.run" in tools.ask("server/discover")["instructions"]
    assert json.loads(tools.find(name="workflow.run"))["price"] == "that of its steps"


def test_the_landing_page_is_one_call_which_shows_the_screenshot(gateway, tenant, tools):
    needs.chromium()
    address, (_, screenshot) = landing_page.in_one_call(tools)
    assert "<h1>Heat pumps</h1>" in visit(gateway, address).text
    assert screenshot["type"] == "image"
    assert [job["capability"] for job in tenant.all("/v1/jobs") if not job["parent_id"]] == ["workflow.run"]


def test_steps_and_the_parts_of_their_inputs_may_come_as_strings(tenant, tools):
    step = NOTE | {"input": json.dumps({"files": json.dumps(NOTE["input"]["files"])})}
    assert tools.run("workflow.run", {"steps": json.dumps([step])})["status"] == "succeeded"
    assert tenant.succeed("drive.read", {"path": "a.txt"})["text"] == "[1]"


@pytest.mark.parametrize("view", [{}, {"select": "result"}])
def test_a_failed_run_is_an_error_that_carries_what_it_made_whatever_was_selected(tools, view):
    steps = [ART, NOTE | {"after": ["art"], "check": "files[1]"}]
    result = tools.call("run", {"capability": "workflow.run", "input": {"steps": steps}, "preview": True, **view})
    run = job_in(result, is_error=True)
    assert "Step 'note'" in run["error"]["detail"]
    assert f'"resume_from": "{run["id"]}"' in run["error"]["hint"]
    assert run["output"]["steps"]["art"]["output"]["images"][0]["id"].startswith("art_")
    assert [part["type"] for part in result["content"]] == ["text", "image"]


def test_a_select_that_misses_says_where_a_runs_parts_are(tools):
    run = tools.run("workflow.run", {"steps": [ART], "output": "length(steps.art.images)"}, select="steps.art.images")
    assert "that step's job_id" in run["note"]
    assert tools.job({"id": run["output"]["steps"]["art"]["job_id"]}, select="length(images)")["output"] == 1
    assert tools.job(run, select="result")["output"] == 1


@pytest.mark.parametrize("count", [3, 100])
def test_a_large_failed_run_keeps_every_state_and_points_at_the_rest(count):
    steps = {f"s-{n}": {"job_id": "j", "status": "succeeded", "output": {"text": "word " * 9000}} for n in range(count)}
    steps["last"] = {"job_id": None, "status": "failed", "error": {"code": "policy_denied"}}
    output = {"steps": steps, "result": None, "not_undone": []}
    shown, rest = runs.cut(output, runs.ROOM_UNASKED)
    assert (list(shown["steps"]), shown["steps"]["last"], shown["not_undone"]) == (list(steps), steps["last"], [])
    assert cutting.size(shown) < runs.ROOM_UNASKED + 60 * len(steps)
    pointer = next(each for each in rest if "s-0" in each)
    assert shown["steps"]["s-0"]["output"]["text"] + selecting.evaluate(output, pointer) == "word " * 9000


def test_a_run_whose_step_awaits_approval_says_where_and_how_to_go_on(tenant, tools):
    rules = [{"capability": "drive.upload", "action": "approve"}]
    ok(tenant.owner.request("PUT", "/v1/policy", json={"rules": rules}))
    run = tools.run("workflow.run", {"steps": [NOTE]})
    (step,) = tenant.all("/v1/jobs", parent_id=run["id"])
    assert run["note"].startswith(f"A person must approve a step at {step['approval']['url']}: tell your user.")
    assert f'call job {{"id":"{run["id"]}"' in run["note"]
    assert run["approval"] == step["approval"]
    ok(tenant.owner.post(f"/v1/jobs/{step['id']}/approve", {}))
    assert tools.job(run, wait=45).keys().isdisjoint({"approval", "note"})


def test_a_run_that_was_itself_approved_asks_for_nobody(tenant, tools, script):
    rules = [{"capability": "workflow.run", "action": "approve"}]
    ok(tenant.owner.request("PUT", "/v1/policy", json={"rules": rules}))
    script.working = True
    run = tools.run("workflow.run", {"steps": [ART | {"input": {"prompt": script.prompt}}]})
    ok(tenant.owner.post(f"/v1/jobs/{run['id']}/approve", {}))
    assert tools.job(run)["note"].startswith("It has not ended.")
