"""Taking a run back: afterwards with `job.undo`, or by itself with `on_failure: undo`."""

import pytest

from tests.support import sites
from tests.support.client import ok, refusal
from tests.support.drive import Drive
from tests.support.waiting import eventually, race
from tests.support.workflows import deploy, image, in_order, step, write

FAILS = step("judge", "drive.list", {}, check="`false`")


@pytest.fixture
def drive(gateway, tenant):
    return Drive(gateway, tenant)


def run(client, *steps, **more):
    return client.finish("workflow.run", {"steps": in_order(*steps), **more})


def jobs_of(ran, *step_ids):
    return [ran["output"]["steps"][step_id]["job_id"] for step_id in step_ids]


def undo(client, job):
    return client.run("job.undo", {"job_id": job if isinstance(job, str) else job["id"]}, wait=50)


def undone(client, job):
    undoing = ok(undo(client, job))
    assert undoing["status"] == "succeeded", undoing["error"]
    return undoing


def why_not(client, job):
    assert client.job(job)["undoable"] is False
    return refusal(undo(client, job), 409, "conflict")["detail"]


def texts(drive):
    return {path: drive.text(path) for path in drive.tree()}


def set_rules(tenant, *rules):
    ok(tenant.owner.request("PUT", "/v1/policy", json={"rules": rules}))


def held_undo(tenant, ran):
    query = {"parent_id": ran["id"], "status": "awaiting_approval"}
    return eventually(lambda: tenant.all("/v1/jobs", **query))[0]


EVERY_KIND = (
    write("first", "plan.md", "second"),
    write("again", "plan.md", "third"),
    step("move", "drive.move", {"path": "plan.md", "to": "done.md"}),
    step("share", "drive.share", {"path": "done.md"}),
    step("look", "drive.list", {}),
    deploy("site", "second"),
    deploy("site_again", "third"),
)


@pytest.fixture
def state(gateway, tenant, drive):
    """Gives the drive's texts, the live page, and whether a run's share opens."""
    drive.put({"plan.md": "first"})
    url = sites.deploy(tenant, {"index.html": "first"})["url"]

    def state(ran):
        shared = sites.visit(gateway, ran["output"]["steps"]["share"]["output"]["url"])
        return texts(drive), sites.visit(gateway, url).text, shared.status_code == 200

    return state


BEFORE, AFTER = ({"plan.md": "first"}, "first", False), ({"done.md": "third"}, "third", True)


def test_a_run_is_undone_newest_first_and_once_and_goes_back_and_forth_whole(tenant, state):
    ran = run(tenant, *EVERY_KIND)
    assert (ran["undoable"], state(ran)) == (True, AFTER)
    undoing = undone(tenant, ran)
    newest_first = jobs_of(ran, "site_again", "site", "share", "move", "again", "first")
    assert (undoing["output"], state(ran)) == ({"undone": newest_first, "not_undone": []}, BEFORE)
    assert why_not(tenant, ran) == f"{ran['id']} is already undone, by {undoing['id']}."
    assert "already undone" in why_not(tenant, {"id": newest_first[0]})
    for expected in (AFTER, BEFORE, AFTER):
        undoing = undone(tenant, undoing)
        assert state(ran) == expected


def test_steps_that_cannot_be_undone_are_listed_and_the_rest_are_undone(gateway, tenant, drive):
    names = ("free", "changed", "by_hand", "outside", "final")
    ran = run(tenant, *(write(name, name) for name in names))
    free, changed, by_hand, outside, final = jobs_of(ran, *names)
    later = drive.job("upload", files=[{"path": "changed", "text": "later"}])
    undone(tenant, by_hand)
    # No built-in step is external, or a write without an undo.
    stand_in = "UPDATE jobs SET inverse = NULL, undoable = false, capability = $2, acts = $3 WHERE id = $1"
    gateway.sql(stand_in, outside, "mcp.mail.send", '[["mcp.mail.send", "external"]]')
    gateway.sql(stand_in, final, "gone.write", '[["gone.write", "write"]]')

    output = undone(tenant, ran)["output"]
    reasons = {each["job_id"]: each["reason"] for each in output["not_undone"]}
    assert (output["undone"], list(reasons)) == ([free], [final, outside, by_hand, changed])
    words = ("no way to undo", "another system", "already undone", "changed by a later job")
    assert all(said in reason for said, reason in zip(words, reasons.values(), strict=True)), reasons
    assert texts(drive) == {"changed": "later", "outside": "hello", "final": "hello"}

    undone(tenant, later)
    assert "already undone" in why_not(tenant, ran)
    undone(tenant, changed)
    assert "changed" not in drive.tree()


def test_a_step_whose_undo_is_refused_half_way_leaves_nothing_behind(tenant, drive):
    drive.put({"notes": "a file"})
    ran = run(tenant, write("new", "new.md"), step("drop", "drive.delete", {"path": "notes"}))
    drive.put({"notes/a.md": "now a folder"})  # found only after the file has been put back
    output = undone(tenant, ran)["output"]
    assert "is a folder" in output["not_undone"][0]["reason"]
    assert texts(drive) == {"notes/a.md": "now a folder"}


def test_a_run_of_which_nothing_can_be_undone_is_a_conflict_and_is_not_spent(tenant, drive):
    assert "wrote or published anything" in why_not(tenant, run(tenant, step("look", "drive.list", {})))
    ran = run(tenant, write("a", "a.md"))
    later = drive.job("upload", files=[{"path": "a.md", "text": "later"}])
    error = ok(undo(tenant, ran))["error"]
    assert (error["code"], "changed by a later job" in error["detail"]) == ("conflict", True)
    undone(tenant, later)
    undone(tenant, ran)
    assert drive.tree() == {}


def test_bringing_a_run_back_is_all_or_nothing(tenant, drive):
    undoing = undone(tenant, run(tenant, write("a", "a.md"), write("b", "b.md")))
    drive.put({"b.md": "later"})
    assert ok(undo(tenant, undoing))["error"]["code"] == "conflict"
    assert texts(drive) == {"b.md": "later"}


def test_of_undos_of_a_run_that_race_one_wins(gateway, tenant, drive):
    ran = run(tenant, write("a", "a.md"), write("b", "b.md"))
    answers = [answer.json() for answer in race(4, lambda n: undo(tenant.on(gateway.urls[n % 2]), ran))]
    codes = [answer.get("code") or (answer["error"] or {}).get("code", "won") for answer in answers]
    assert (sorted(codes), drive.tree()) == (["conflict"] * 3 + ["won"], {})


def test_a_run_must_end_first_and_a_canceled_one_can_be_undone(tenant, drive, script):
    script.working = True
    ran = tenant.start("workflow.run", {"steps": in_order(write("a", "a.md"), image("art", script.prompt))})
    eventually(lambda: script.accepted)
    assert "has not ended" in why_not(tenant, ran)
    assert ok(tenant.post(f"/v1/jobs/{ran['id']}/cancel"))["undoable"]
    undone(tenant, ran)
    assert drive.tree() == {}


def test_the_api_key_cannot_undo_the_owners_run_or_a_step_of_it(tenant):
    ran = run(tenant.owner, write("a", "a.md"))
    for job in (ran, *jobs_of(ran, "a")):
        refusal(undo(tenant, job), 403, "forbidden")
    undone(tenant.owner, ran)


def test_a_run_is_undoable_until_its_last_write_is_undone_by_whichever_way(tenant, drive):
    steps = (write("a", "a.md"), write("b", "b.md"))
    first = run(tenant, *steps)
    adopter, unrelated = run(tenant, *steps, resume_from=first["id"]), run(tenant, write("c", "c.md"))

    def undoable():
        return [tenant.job(each)["undoable"] for each in (first, adopter, unrelated)]

    undone(tenant, *jobs_of(first, "b"))
    assert undoable() == [True, True, True]
    undone(tenant, *jobs_of(first, "a"))
    assert undoable() == [False, False, True]
    assert "already undone" in why_not(tenant, adopter)
    drive.purge()
    assert "has been purged" in why_not(tenant, unrelated)


def test_a_run_is_not_undoable_once_its_writes_are_past_the_retention(gateway, tenant):
    ran = run(tenant, write("a", "a.md"))
    gateway.sql("UPDATE jobs SET finished_at = now() - interval '31 days' WHERE parent_id = $1", ran["id"])
    eventually(lambda: not tenant.job(ran)["undoable"])
    assert "too old" in why_not(tenant, ran)


def test_adopted_steps_are_undone_with_the_run_and_a_resume_then_writes_again(tenant, drive, script):
    steps = [image("art", script.prompt), write("a", "a.md")]
    first = run(tenant, *steps, FAILS)
    second = run(tenant, *steps, write("b", "b.md"), resume_from=first["id"])
    assert undone(tenant, second)["output"]["undone"] == [*jobs_of(second, "b"), *jobs_of(first, "a")]
    assert (drive.tree(), tenant.job(first)["undoable"]) == ({}, False)

    third = run(tenant, *steps, write("b", "b.md"), resume_from=second["id"])
    assert [step_id for step_id, each in third["output"]["steps"].items() if each.get("reused")] == ["art"]
    assert (set(drive.tree()), len(script.accepted)) == ({"a.md", "b.md"}, 1)


def test_a_runs_undo_and_its_redo_are_judged_as_each_of_their_parts(tenant):
    sites.deploy(tenant, {"index.html": "first"})
    ran = run(tenant, write("a", "a.md"), deploy("site", "second"))

    def is_denied(job, **condition):
        set_rules(tenant, {**condition, "action": "deny"})
        return ok(tenant.post("/v1/quote/job.undo", {"input": {"job_id": job["id"]}}))["decision"] == "deny"

    names = ("job.undo", "drive.delete", "drive.restore", "page.publish", "workflow.run")
    assert [is_denied(ran, capability=name) for name in names] == [True, True, False, True, False]
    assert is_denied(ran, capability="job.undo", effect="publish")
    assert not is_denied(ran, capability="drive.delete", effect="publish")
    undoing = undone(tenant, ran)
    assert [is_denied(undoing, capability=name) for name in names] == [True, False, True, True, False]
    assert is_denied(undoing, effect="publish")
    refusal(undo(tenant, undoing), 403, "policy_denied")


def test_an_approver_reads_how_things_will_stand_and_what_is_taken_back(tenant, drive):
    sites.deploy(tenant, {"index.html": "first"})
    ran = run(tenant, write("a", "a.md"), deploy("b", "second"), deploy("c", "third"))
    set_rules(tenant, {"effect": "publish", "action": "approve"})
    waiting = ok(undo(tenant, ran), 202)
    assert waiting["approval"]["summary"].startswith(
        f"Undo the workflow.run ({ran['id']}), which amounts to a page.publish and a drive.delete. "
        "The site launch will then be live at version 1, with no password. "
        "It takes back 3 of the run's 3 change(s), newest first: "
        "page.deploy of launch; page.deploy of launch; drive.upload of a.md. It costs nothing."
    )
    ok(tenant.owner.post(f"/v1/jobs/{waiting['id']}/approve", {}))
    assert (tenant.ended(waiting)["status"], drive.tree()) == ("succeeded", {})


def test_a_failed_check_leaves_the_drive_and_the_live_site_as_they_were(tenant, state):
    ran = run(tenant, *EVERY_KIND, FAILS, on_failure="undo")
    assert (ran["error"]["code"], ran["output"]["not_undone"], state(ran)) == ("check_failed", [], BEFORE)
    assert {step_id for step_id, each in ran["output"]["steps"].items() if not each.get("undone")} == {"look", "judge"}
    # Its own undos are writes too, but undoing the run must not take those back.
    assert ran["undoable"] is False
    assert "already undone" in why_not(tenant, ran)

    assert state(run(tenant, *EVERY_KIND, resume_from=ran["id"])) == AFTER


def run_out_of_time(gateway, ran):
    gateway.sql("UPDATE jobs SET deadline = now() WHERE id = $1", ran["id"])


def test_a_run_that_times_out_stops_its_steps_and_is_undone(gateway, tenant, drive, script):
    script.working = True
    given = {"steps": in_order(write("a", "a.md"), image("art", script.prompt)), "on_failure": "undo"}
    ran = tenant.start("workflow.run", given, timeout_seconds=600)
    eventually(lambda: script.accepted)
    run_out_of_time(gateway, ran)
    ran = tenant.ended(ran)
    steps = ran["output"]["steps"]
    assert (ran["error"]["code"], steps["art"]["status"], steps["a"]["undone"]) == ("timeout", "canceled", True)
    assert drive.tree() == {}


def test_a_timeout_does_not_cancel_an_undo_that_is_under_way(gateway, tenant, drive):
    set_rules(tenant, {"capability": "job.undo", "action": "approve"})
    ran = tenant.start("workflow.run", {"steps": in_order(write("a", "a.md"), FAILS), "on_failure": "undo"})
    waiting = held_undo(tenant, ran)
    eventually(lambda: tenant.job(ran)["approval"])
    run_out_of_time(gateway, ran)
    eventually(lambda: gateway.sql("SELECT 1 FROM jobs WHERE id = $1 AND attempt->>'overdue' = 'true'", ran["id"]))
    ok(tenant.owner.post(f"/v1/jobs/{waiting['id']}/approve", {}))
    assert (tenant.ended(ran)["output"]["not_undone"], drive.tree()) == ([], {})


def test_an_undo_that_the_policy_denies_is_listed_and_the_others_go_ahead(gateway, tenant, drive):
    url = sites.deploy(tenant, {"index.html": "first"})["url"]
    set_rules(tenant, {"capability": "drive.delete", "action": "deny"})
    ran = run(tenant, deploy("site", "second"), write("note", "a.md"), FAILS, on_failure="undo")
    (left,) = ran["output"]["not_undone"]
    assert (left["step"], [left["job_id"]], "drive.delete" in left["reason"]) == ("note", jobs_of(ran, "note"), True)
    assert ran["error"]["detail"].endswith("Not undone: note.")
    assert (list(drive.tree()), sites.visit(gateway, url).text, ran["undoable"]) == (["a.md"], "first", True)

    set_rules(tenant)
    assert undone(tenant, ran)["output"]["undone"] == jobs_of(ran, "note")
    assert (drive.tree(), sites.visit(gateway, url).text) == ({}, "first")


@pytest.mark.parametrize(("decision", "left"), [("approve", []), ("deny", ["a.md"])])
def test_an_undo_that_needs_approval_holds_the_run_until_it_is_decided(tenant, drive, decision, left):
    set_rules(tenant, {"capability": "job.undo", "action": "approve"})
    ran = tenant.start("workflow.run", {"steps": in_order(write("a", "a.md"), FAILS), "on_failure": "undo"})
    waiting = held_undo(tenant, ran)
    assert eventually(lambda: tenant.job(ran)["approval"]) == waiting["approval"]
    assert (tenant.job(ran)["status"], list(drive.tree())) == ("running", ["a.md"])
    ok(tenant.owner.post(f"/v1/jobs/{waiting['id']}/{decision}", {}))
    ran = tenant.ended(ran)
    assert (ran["error"]["code"], list(drive.tree())) == ("check_failed", left)
    assert (len(ran["output"]["not_undone"]), ran["undoable"]) == (len(left), bool(left))


def test_what_another_job_has_changed_meanwhile_is_left_and_listed(tenant, drive, script):
    script.working = True
    steps = in_order(write("a", "a.md"), write("b", "b.md"), image("art", script.prompt, check="`false`"))
    ran = tenant.start("workflow.run", {"steps": steps, "on_failure": "undo"})
    eventually(lambda: script.accepted)
    drive.put({"b.md": "later"})
    script.working = False
    (left,) = tenant.ended(ran)["output"]["not_undone"]
    assert (left["step"], "changed by a later job" in left["reason"], texts(drive)) == ("b", True, {"b.md": "later"})
