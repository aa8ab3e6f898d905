from tests.support.client import ok, refusal
from tests.support.loopback import after_working, hang_up
from tests.support.waiting import eventually
from tests.support.workflows import children, failing, finish, image, listing, start, statuses, write


def reused(run):
    return {step_id for step_id, result in run["output"]["steps"].items() if result.get("reused")}


def resuming(client, job):
    return client.run("workflow.run", {"steps": [listing("look")], "resume_from": job["id"]})


def test_only_what_did_not_succeed_is_run_again(tenant, script):
    steps = image("art", script.prompt), failing("needs_a_file", after=["art"]), listing("last", after=["needs_a_file"])
    first = finish(tenant, *steps)
    tenant.succeed("drive.upload", {"files": [{"path": "missing.txt", "text": "here now"}]})
    again = finish(tenant, *steps, resume_from=first["id"], request={"max_credits": 0})
    assert (again["status"], reused(again), again["credits"]["charged"]) == ("succeeded", {"art"}, 0)
    assert again["output"]["steps"]["art"]["job_id"] == first["output"]["steps"]["art"]["job_id"]
    assert (children(tenant, again).keys(), len(script.accepted)) == ({"needs_a_file", "last"}, 1)


def test_a_changed_input_runs_its_step_again_and_those_that_read_it(tenant):
    steps = (
        image("art", "${{ inputs.prompt }}"),
        write("note", "a.txt", "${{ steps.art.images[0].id }}"),
        image("other"),
    )
    first = finish(tenant, *steps, inputs={"prompt": "a kite"})
    again = finish(tenant, *steps, inputs={"prompt": "a boat"}, resume_from=first["id"])
    assert (again["status"], reused(again), again["credits"]["charged"]) == ("succeeded", {"other"}, 10)


def test_an_input_is_the_same_whenever_its_links_were_signed(tenant):
    link = "steps.art.images[0].url"
    text = f"${{{{ {link} }}}} ${{{{ html({link}) }}}} ${{{{ steps.art }}}} ${{{{ html(to_string(steps.art)) }}}}"
    steps = image("art"), write("note", "a.txt", text)
    first = finish(tenant, *steps)
    written = tenant.succeed("drive.read", {"path": "a.txt"})["text"]
    eventually(lambda: tenant.job(first)["output"]["steps"]["art"]["output"]["images"][0]["url"] not in written)
    assert reused(finish(tenant, *steps, resume_from=first["id"])) == {"art", "note"}


def test_a_run_inherits_through_a_resume_that_never_came_to_the_step(tenant, script):
    first = finish(tenant, image("art", script.prompt))
    second = finish(tenant, failing("bad"), image("art", script.prompt, after=["bad"]), resume_from=first["id"])
    third = finish(tenant, image("art", script.prompt), resume_from=second["id"])
    assert (statuses(second)["art"], reused(third), len(script.accepted)) == ("skipped", {"art"}, 1)


def test_going_back_to_an_older_input_reuses_a_picture_and_not_a_write_that_was_replaced(tenant):
    run = {"id": None}
    for word in ("kite", "boat", "kite"):
        run = finish(tenant, image("art", word), write("note", "a.txt", word), resume_from=run["id"])
    assert (reused(run), tenant.succeed("drive.read", {"path": "a.txt"})["text"]) == ({"art"}, "kite")


def test_a_step_whose_outcome_is_unknown_is_warned_of_and_becomes_a_new_job(tenant, script):
    script.next("fal", "submit", after_working(hang_up))
    first = finish(tenant, image("art", script.prompt))
    assert (first["output"]["steps"]["art"]["error"]["code"], len(script.accepted)) == ("outcome_unknown", 1)
    assert "The outcome of art is unknown" in first["error"]["hint"]
    again = finish(tenant, image("art", script.prompt), resume_from=first["id"])
    assert (again["status"], reused(again), len(script.accepted)) == ("succeeded", set(), 2)


def test_only_a_run_that_has_ended_can_be_resumed(tenant, script):
    script.working = True
    run = start(tenant, image("art", script.prompt))
    refusal(resuming(tenant, run), 409, "conflict")
    child = eventually(lambda: children(tenant, run).get("art"))
    assert f"Its run is {run['id']}" in refusal(resuming(tenant, child), 422, "invalid_input")["detail"]
    ok(tenant.post(f"/v1/jobs/{run['id']}/cancel"))
    assert finish(tenant, listing("look"), resume_from=run["id"])["status"] == "succeeded"


def test_neither_another_tenant_nor_the_api_key_can_resume_the_owners_run(gateway, tenant):
    run = finish(tenant.owner, listing("look"))
    refusal(resuming(gateway.tenant(), run), 404, "not_found")
    refusal(resuming(tenant, run), 403, "forbidden")
    assert reused(finish(tenant.owner, listing("look"), resume_from=run["id"])) == {"look"}
