"""Who may undo what, and when. What each inverse restores is tested with the drive and the sites."""

import pytest

from capgate.capabilities import BUILT_IN
from tests.support.client import ok, refusal
from tests.support.drive import Drive, entries
from tests.support.examples import made_real
from tests.support.sites import visit
from tests.support.waiting import race

FINAL = ("memory.delete", "feedback.send")
WRITES = [each for each in BUILT_IN if each.effect in ("write", "publish") and each.name not in FINAL]


@pytest.fixture
def drive(gateway, tenant):
    return Drive(gateway, tenant)


def write(client, text, path="plan.md"):
    return ok(client.run("drive.upload", {"files": entries({path: text})}, wait=50))


def deploy(client, text):
    return ok(client.run("page.deploy", {"site": "launch", "files": entries({"index.html": text})}, wait=50))


def undo(client, job, **fields):
    return client.run("job.undo", {"job_id": job["id"]}, wait=50, **fields)


def undone(client, job, **fields):
    """The undo's own job."""
    undoing = ok(undo(client, job, **fields))
    assert undoing["output"] == {"undone": [job["id"]], "not_undone": []}, undoing["error"]
    return undoing


def why_not(client, job):
    return refusal(undo(client, job), 409, "conflict")["detail"]


def set_rules(tenant, *rules):
    ok(tenant.owner.request("PUT", "/v1/policy", json={"rules": rules}))


@pytest.mark.parametrize("capability", WRITES, ids=lambda capability: capability.name)
def test_every_write_in_the_catalog_can_be_undone_and_so_can_its_undo(tenant, receiver, capability):
    assert capability.undo
    job = tenant.finish(capability.name, made_real(capability.name, capability.example, tenant, receiver), wait=50)
    assert (job["status"], job["undoable"]) == ("succeeded", True), job["error"]
    undone(tenant, undone(tenant, job))
    assert tenant.job(job)["undoable"] is False


def test_an_undo_is_recorded_on_the_job_and_works_once(tenant, drive):
    write(tenant, "first")
    job = write(tenant, "second")
    undoing = undone(tenant, job, headers={"Capgate-Agent": "tidier"})
    assert drive.text("plan.md") == "first"
    last = tenant.events(job)[-1]
    assert (last["type"], last["actor"], last["agent"]) == ("job.undone", "api_key", "tidier")
    assert last["data"]["by"] == undoing["id"]
    assert why_not(tenant, job) == f"{job['id']} is already undone, by {undoing['id']}."


def test_an_undo_goes_back_and_forth_and_its_inverse_does_not_grow(tenant, drive):
    write(tenant, "first")
    job, kept_by = write(tenant, "second"), set()
    for text in ("first", "second") * 2:
        job = undone(tenant, job)
        kept_by.add(drive.inverse(job)["applied_by"])
        assert drive.text("plan.md") == text
    assert kept_by == {"drive.upload"}


def test_after_a_later_change_an_undo_conflicts_and_changes_nothing(gateway, tenant, drive):
    file, site = write(tenant, "first"), deploy(tenant, "first")
    later = [write(tenant, "second"), deploy(tenant, "second")]
    for job in (file, site):
        assert ok(undo(tenant, job))["error"]["code"] == "conflict"
        assert tenant.job(job)["undoable"]
        assert "job.undone" not in tenant.event_types(job)
    assert (drive.text("plan.md"), drive.versions("plan.md")) == ("second", [2, 1])
    assert visit(gateway, site["output"]["url"]).text == "second"

    for job in (*later, file, site):
        undone(tenant, job)
    assert drive.tree() == {}
    assert visit(gateway, site["output"]["url"]).status_code == 404


def test_of_undos_that_race_one_wins(gateway, tenant, drive):
    write(tenant, "first")
    job = write(tenant, "second")
    answers = [answer.json() for answer in race(6, lambda n: undo(tenant.on(gateway.urls[n % 2]), job))]
    # One that comes after the winner's end is refused, and one that was admitted before it fails.
    codes = [answer.get("code") or (answer["error"] or {}).get("code", "won") for answer in answers]
    assert sorted(codes) == ["conflict"] * 5 + ["won"]
    assert tenant.event_types(job).count("job.undone") == 1
    assert drive.text("plan.md") == "first"


def test_the_api_key_cannot_undo_the_owners_job_but_the_owner_can_undo_any(tenant, drive):
    agents, owners = write(tenant, "the agent's"), write(tenant.owner, "the owner's")
    refusal(undo(tenant, owners), 403, "forbidden")
    assert drive.text("plan.md") == "the owner's"
    undone(tenant.owner, owners)
    refusal(undo(tenant, undone(tenant.owner, agents)), 403, "forbidden")
    assert drive.tree() == {}


def test_another_tenants_job_is_not_found(gateway, tenant):
    job = write(tenant, "ours")
    refusal(undo(gateway.tenant().owner, job), 404, "not_found")
    assert tenant.job(job)["undoable"]


def test_a_job_that_changed_nothing_says_so(tenant, drive):
    assert "not a write: the effect of drive.list is read" in why_not(tenant, drive.job("list"))
    assert "failed, so it changed nothing" in why_not(tenant, drive.job("delete", path="missing.md"))
    set_rules(tenant, {"capability": "drive.upload", "action": "approve"})
    waiting = tenant.start("drive.upload", {"files": entries({"plan.md": "first"})})
    assert "has not ended" in why_not(tenant, waiting)
    ok(tenant.post(f"/v1/jobs/{waiting['id']}/cancel"))
    assert "was canceled" in why_not(tenant, waiting)


def test_a_job_can_be_undone_for_thirty_days(tenant, drive):
    older = write(tenant, "first", "older.md")
    drive.age("jobs", "finished_at", 1)
    newer = write(tenant, "first", "newer.md")
    drive.age("jobs", "finished_at", 29)
    assert "too old: a job can be undone for 30 days" in why_not(tenant, older)
    undone(tenant, newer)


def test_a_purge_ends_the_undo_of_writes_and_of_undos(tenant, drive):
    first = write(tenant, "first")
    undoing = undone(tenant, write(tenant, "second"))
    drive.purge()
    for job in (first, undoing):
        assert tenant.job(job)["undoable"] is False
        assert "has been purged" in why_not(tenant, job)


def test_an_undo_is_judged_by_its_name_and_as_its_inverse_with_that_ones_effect(tenant):
    write(tenant, "first", "other.md")
    deploy(tenant, "first")
    jobs = (write(tenant, "first"), deploy(tenant, "second"))
    for condition, expected in (
        ({"capability": "job.undo"}, ["deny", "deny"]),
        ({"capability": "drive.delete"}, ["deny", "allow"]),
        ({"capability": "page.publish"}, ["allow", "deny"]),
        ({"effect": "write"}, ["deny", "allow"]),
        ({"effect": "publish"}, ["allow", "deny"]),
        ({"capability": "job.undo", "effect": "publish"}, ["allow", "deny"]),
    ):
        set_rules(tenant, {**condition, "action": "deny"})
        quotes = [ok(tenant.post("/v1/quote/job.undo", {"input": {"job_id": job["id"]}})) for job in jobs]
        assert [quote["decision"] for quote in quotes] == expected, condition
    refusal(undo(tenant, jobs[1]), 403, "policy_denied")


def test_taking_back_a_draft_and_bringing_it_back_publish_nothing(tenant):
    deploy(tenant, "first")
    set_rules(tenant, {"effect": "publish", "action": "deny"})
    draft = tenant.finish("page.deploy", {"site": "launch", "files": entries({"index.html": "x"}), "publish": False})
    undone(tenant, undone(tenant, draft))


def test_an_undo_keeps_to_the_writable_paths(tenant, drive):
    job = write(tenant, "first", "contracts/a.md")
    ok(tenant.owner.request("PUT", "/v1/policy", json={"rules": [], "writable_paths": ["drafts"]}))
    assert ok(undo(tenant, job))["error"]["code"] == "policy_denied"
    assert drive.text("contracts/a.md") == "first"


def test_an_undo_that_needs_approval_says_what_it_takes_back(gateway, tenant):
    deploy(tenant, "first")
    job = deploy(tenant, "second")
    set_rules(tenant, {"effect": "publish", "action": "approve"})
    waiting = ok(undo(tenant, job), 202)
    said = f"Undo the page.deploy of launch ({job['id']}), which amounts to a page.publish. "
    said += "The site launch will then be live at version 1, with no password. It costs nothing."
    assert waiting["approval"]["summary"].startswith(said)
    assert visit(gateway, job["output"]["url"]).text == "second"
    ok(tenant.owner.post(f"/v1/jobs/{waiting['id']}/approve", {}))
    assert tenant.ended(waiting)["status"] == "succeeded"
    assert visit(gateway, job["output"]["url"]).text == "first"


def test_an_undo_that_would_restore_one_file_and_delete_another_is_judged_as_both(tenant):
    write(tenant, "first", "a")
    job = tenant.finish("drive.upload", {"files": entries({"a": "second", "b": "new"})})
    for denied in ("drive.delete", "drive.restore"):
        set_rules(tenant, {"capability": denied, "action": "deny"})
        refusal(undo(tenant, job), 403, "policy_denied")
