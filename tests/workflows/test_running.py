"""The order of steps, what passes between them, and how a run ends."""

import random

import pytest

from tests.support.client import ok
from tests.support.loopback import Gate, reply
from tests.support.vendors import searxng
from tests.support.waiting import eventually
from tests.support.workflows import (
    child_once,
    children,
    failing,
    finish,
    image,
    listing,
    set_rules,
    start,
    statuses,
    step,
    write,
)


def text_of(tenant, path):
    return tenant.succeed("drive.read", {"path": path})["text"]


def test_independent_steps_run_side_by_side_and_the_rest_wait(tenant, script):
    script.working = True
    by_reference = write("note", "a.txt", "${{ steps.left.images[0].id }}")
    run = start(
        tenant, by_reference, listing("last", after=["right"]), *(image(x, script.prompt) for x in ("left", "right"))
    )
    eventually(lambda: len(script.accepted) == 2)
    assert children(tenant, run).keys() == {"left", "right"}
    progress = eventually(lambda: tenant.job(run)["progress"])
    assert progress == {"message": "running: left, right", "done": 0, "total": 4}
    assert tenant.usage()["jobs"] == {"queued": 0, "running": 3}

    script.working = False
    run = tenant.ended(run)
    assert text_of(tenant, "a.txt") == run["output"]["steps"]["left"]["output"]["images"][0]["id"]
    assert (run["status"], run["credits"]) == ("succeeded", {"reserved": 20, "charged": 20})
    assert (tenant.usage()["jobs"], tenant.usage()["credits"]["charged"]) == ({"queued": 0, "running": 0}, 20)


def test_a_quote_has_no_price_and_runs_nothing(tenant):
    quote = ok(tenant.post("/v1/quote/workflow.run", {"input": {"steps": [image("art")]}}))
    assert quote == {"credits": None, "model": None, "decision": "allow", "credits_with_fallback": None}
    assert tenant.all("/v1/jobs") == []


def test_a_step_may_have_any_name(tenant):
    assert finish(tenant, listing("self", check="files == `[]`"))["status"] == "succeeded"


def test_a_failed_check_stops_the_run_and_shows_what_it_judged(tenant):
    run = finish(tenant, listing("look", check="files"), write("note", "a.txt", after=["look"]))
    assert (run["error"]["code"], statuses(run)) == ("check_failed", {"look": "succeeded", "note": "skipped"})
    assert run["error"]["detail"] == "Step 'look' did not pass. Its check, files, is []."
    assert run["output"]["steps"]["look"]["output"]["files"] == []
    assert f'"resume_from": "{run["id"]}"' in run["error"]["hint"]


@pytest.mark.parametrize(("on_failure", "independent"), [("stop", "skipped"), ("continue", "succeeded")])
def test_after_a_failure_started_steps_finish_and_on_failure_decides_the_rest(tenant, script, on_failure, independent):
    script.working = True
    set_rules(tenant, {"capability": "drive.upload", "action": "approve"})
    steps = image("art", script.prompt), write("bad", "a.txt"), listing("needs_bad", after=["bad"])
    run = start(tenant, *steps, listing("needs_art", after=["art"]), on_failure=on_failure)
    eventually(lambda: script.accepted)
    ok(tenant.owner.post(f"/v1/jobs/{child_once(tenant, run, 'bad', 'awaiting_approval')['id']}/deny", {}))
    script.working = False

    run = tenant.ended(run)
    assert statuses(run) == {"art": "succeeded", "bad": "failed", "needs_bad": "skipped", "needs_art": independent}
    assert run["error"]["code"] == "step_failed"
    assert run["error"]["detail"].startswith("Step 'bad' failed (approval_denied)")
    assert run["output"]["steps"]["art"]["output"]["images"]


def test_a_failure_calls_off_what_has_not_started_and_nobody_is_asked_about_it(tenant):
    set_rules(tenant, {"capability": "image.*", "action": "approve"})
    refused = step("refused", "image.transform", {"image": "drive:/missing.png"})
    run = ok(tenant.run("workflow.run", {"steps": [image("art"), refused]}, wait=50))
    assert (statuses(run), run["approval"]) == ({"art": "canceled", "refused": "failed"}, None)
    assert run["error"]["detail"].startswith("Step 'refused' was refused (not_found)")
    assert tenant.usage()["credits"]["reserved"] == 0


def under_way(tenant, script, **options):
    """A run that has written a file, and whose second step is at the vendor."""
    script.working = True
    steps = write("note", "a.txt"), image("art", script.prompt, after=["note"]), listing("last", after=["art"])
    run = start(tenant, *steps, **options)
    tenant.wait_for_event(child_once(tenant, run, "art", "running"), "job.submitted")
    return run


def test_a_cancel_reaches_the_vendor_and_returns_what_was_made(tenant, script):
    run = under_way(tenant, script, on_failure="undo")
    run = ok(tenant.post(f"/v1/jobs/{run['id']}/cancel"))
    assert (run["status"], statuses(run)) == ("canceled", {"note": "succeeded", "art": "canceled", "last": "skipped"})
    assert run["output"]["steps"]["note"]["output"]["files"][0]["path"] == "a.txt"
    assert run["credits"]["charged"] == tenant.usage()["credits"]["charged"] == 10
    eventually(lambda: script.seen["cancel"])
    assert text_of(tenant, "a.txt") == "hello"


def test_a_step_that_is_charged_after_its_run_was_canceled_shows_in_the_runs_credits(tenant, script):
    script.next("fal", "submit", gate := Gate())
    run = start(tenant, image("art", script.prompt))
    gate.wait_until_reached()
    ok(tenant.post(f"/v1/jobs/{run['id']}/cancel"))
    gate.open()
    tenant.wait_for_event(children(tenant, run)["art"], "job.charged")
    assert tenant.job(run)["credits"] == {"reserved": 10, "charged": 10}


@pytest.mark.parametrize(("on_failure", "files_left"), [("stop", 1), ("undo", 0)])
def test_a_timeout_reaches_the_vendor_and_returns_what_was_made(gateway, tenant, script, on_failure, files_left):
    run = under_way(tenant, script, on_failure=on_failure, request={"timeout_seconds": 600})
    gateway.sql("UPDATE jobs SET deadline = now() WHERE id = $1", run["id"])
    run = tenant.ended(run)
    assert statuses(run) == {"note": "succeeded", "art": "canceled", "last": "skipped"}
    assert (run["error"]["code"], "It stopped art." in run["error"]["detail"]) == ("timeout", True)
    assert run["output"]["steps"]["note"]["output"]["files"]
    eventually(lambda: script.seen["cancel"])
    assert len(tenant.succeed("drive.list", {})["files"]) == files_left


def test_canceling_a_step_fails_its_run(tenant, script):
    run = under_way(tenant, script)
    ok(tenant.post(f"/v1/jobs/{children(tenant, run)['art']['id']}/cancel"))
    error = tenant.ended(run)["error"]
    assert (error["code"], error["detail"]) == ("step_failed", "Step 'art' was canceled.")


def test_a_suspended_tenants_run_starts_no_more_steps(gateway, tenant, script):
    run = under_way(tenant, script)
    gateway.change(tenant, suspended=True)
    script.working = False
    eventually(lambda: gateway.sql("SELECT finished_at FROM jobs WHERE id = $1", run["id"])[0][0])
    gateway.change(tenant, suspended=False)
    run = tenant.job(run)
    assert statuses(run) == {"note": "succeeded", "art": "succeeded", "last": "failed"}
    assert run["error"]["detail"].startswith("Step 'last' was refused (tenant_suspended)")


def test_deleting_a_tenant_stops_its_run_at_the_vendor_and_leaves_nothing(gateway, tenant, script):
    under_way(tenant, script, on_failure="undo")
    ok(gateway.admin.delete(f"/v1/admin/tenants/{tenant.id}"), 204)
    assert script.seen["cancel"]
    assert (gateway.sql("SELECT id FROM jobs WHERE tenant_id = $1", tenant.id), gateway.objects(tenant)) == ([], [])


def test_text_from_outside_that_looks_like_an_expression_stays_text(tenant, script, receiver):
    bait = "${{ inputs.private }}"
    script.always("searxng", "search", searxng.found(searxng.result("https://a.example/", title=bait)))
    page = f"<!doctype html><title>{bait}</title><article><p>{'It has some words in it. ' * 20}".encode()
    run = finish(
        tenant,
        step("search", "web.search", {"query": script.prompt}),
        step("page", "web.read", {"url": receiver.always("/", reply(200, body=page, content_type="text/html"))}),
        write("whole", "whole.txt", "${{ steps.search.results[0].title }}"),
        write("parts", "parts.txt", "${{ steps.page.title }} and ${{ inputs.bait }}"),
        inputs={"private": "not for the drive", "bait": bait},
    )
    assert run["status"] == "succeeded", run["error"]
    assert (text_of(tenant, "whole.txt"), text_of(tenant, "parts.txt")) == (bait, f"{bait} and {bait}")


def test_an_expression_that_outgrows_the_input_limit_fails_its_step(tenant):
    doubling = "steps.note.files[0].path" + " | join('', [@, @])" * 25
    run = finish(tenant, write("note", "a.txt"), write("huge", "b.txt", "${{ " + doubling + " }}"))
    assert (run["error"]["code"], run["output"]["steps"]["huge"]["error"]["code"]) == ("step_failed", "too_large")
    assert children(tenant, run).keys() == {"note"}


@pytest.mark.parametrize("seed", range(12))
def test_any_graph_runs_in_order_admits_each_step_once_and_skips_the_right_ones(tenant, seed):
    chance, on_failure = random.Random(seed), ("continue", "continue", "stop")[seed % 3]
    steps, needs, passes = [], {}, {}
    for name in (f"s{number}" for number in range(chance.randint(4, 12))):
        needs[name] = [earlier for earlier in needs if chance.random() < 0.25]
        read = [each for each in needs[name] if chance.random() < 0.5]
        fate = chance.choices(("passes", "fails", "fails its check"), (8, 1, 1))[0]
        made = (failing if fate == "fails" else listing)(name, after=[each for each in needs[name] if each not in read])
        path = made["input"].get("path", "/") + "".join(f"${{{{ steps.{each} && '' }}}}" for each in read)
        steps.append(made | {"input": {"path": path}, "check": "`false`" if fate == "fails its check" else "`true`"})
        passes[name] = fate == "passes" and all(passes[each] for each in needs[name])
    chance.shuffle(steps)

    run = finish(tenant, *steps, on_failure=on_failure)
    admitted = tenant.all("/v1/jobs", parent_id=run["id"])
    jobs = {job["step"]: job for job in admitted}
    could_start = {name for name in needs if all(passes[each] for each in needs[name])}
    assert len(admitted) == len(jobs)
    assert run["status"] == ("succeeded" if all(passes.values()) else "failed")
    assert jobs.keys() == could_start if on_failure == "continue" else jobs.keys() <= could_start
    assert statuses(run) == {name: jobs[name]["status"] if name in jobs else "skipped" for name in needs}
    assert all(jobs[each]["finished_at"] <= job["created_at"] for name, job in jobs.items() for each in needs[name])
