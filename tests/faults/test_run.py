"""One short fault run. Its evidence is then forged, one way at a time, to show that the checker can fail."""

from copy import deepcopy
from datetime import datetime

import pytest

from benchmarks.faults import report, schedule
from benchmarks.faults.evidence import Struck
from benchmarks.faults.invariants import check
from benchmarks.faults.orders import mark_of
from benchmarks.faults.run import run

OTHER_BYTES = "0" * 64


@pytest.fixture
def evidence(spare_services, tmp_path):
    return run(spare_services, tmp_path, seed=1, jobs=96)


def an_image(evidence):
    """One of the tenant 'roomy' that succeeded, with no vendor's fault on its way."""
    return next(
        job
        for job in evidence.books["roomy"].jobs
        if (job["capability"], job["status"]) == ("image.generate", "succeeded")
        and not evidence.dealings[mark_of(job)].faults
    )


def a_receipt(evidence):
    return next(each for each in evidence.receipts if each.downloads and each.order.tenant == "roomy")


def fail(job, code):
    job.update(status="failed", error={"code": code})
    return job["id"]


# Each forgery answers with words that the violation must hold.


def leave_a_job_running(evidence):
    (job := an_image(evidence))["status"] = "running"
    return f"{job['id']} is still running"


def lose_an_accepted_job(evidence):
    jobs, lost = evidence.books["roomy"].jobs, a_receipt(evidence).job_id
    jobs[:] = [job for job in jobs if job["id"] != lost]
    return lost


def admit_a_retry_anew(evidence):
    evidence.books["roomy"].jobs.append(a_receipt(evidence).ending | {"id": "job_twin"})
    return "job_twin"


def lose_an_object(evidence):
    (image,) = an_image(evidence)["output"]["images"]
    del evidence.books["roomy"].objects[image["id"]]
    return image["id"]


def store_what_the_vendor_did_not_make(evidence):
    evidence.dealings[mark_of(job := an_image(evidence))].files = {OTHER_BYTES}
    return job["id"]


def serve_other_bytes(evidence):
    receipt = a_receipt(evidence)
    receipt.downloads = dict.fromkeys(receipt.downloads, OTHER_BYTES)
    return receipt.job_id


def write_twice(evidence):
    versions = evidence.books["roomy"].drive_versions
    versions.append(versions[0] | {"version": 999})
    return "version 999"


def blame_a_healthy_vendor(evidence):
    return fail(an_image(evidence), "provider_unavailable")


def drop_a_submit_on_sigterm(evidence):
    job = an_image(evidence)
    evidence.struck = [Struck(schedule.STOP_WORKER, datetime.fromisoformat(job["finished_at"]).timestamp())]
    return fail(job, "outcome_unknown")


def fail_a_job_in_a_rolling_restart(evidence):
    evidence.rolling = True
    return next(job["id"] for _, job in evidence.jobs() if job["status"] == "failed")


def submit_twice(evidence):
    evidence.dealings[mark := mark_of(an_image(evidence))].accepted *= 2
    return f"{mark} 2 times"


def pass_the_budget(evidence):
    books = evidence.books["budgeted"]
    books.limits["monthly_credits"] = books.usage["credits"]["charged"] - 1
    return "on a budget of"


def pass_a_quota(evidence):
    books = evidence.books["rationed"]
    books.limits["quotas"] = [quota | {"calls": quota["used"] - 1} for quota in books.usage["quotas"]]
    return "on a quota of"


def charge_twice(evidence):
    (job := an_image(evidence))["credits"]["charged"] *= 2
    return job["id"]


def misstate_the_balance(evidence):
    evidence.books["narrow"].usage["credits"]["charged"] += 1
    return "the charges of narrow differ"


def leak_a_reservation(evidence):
    evidence.books["narrow"].usage["credits"]["reserved"] = 10
    return "narrow has 10 credits reserved"


def give_up_on_a_delivery(evidence):
    job = an_image(evidence)
    for arrival in evidence.arrivals:
        if arrival.event["data"].get("id") == job["id"]:
            arrival.fault = "500"
    return job["id"]


def orphan_an_object(evidence):
    evidence.books["narrow"].objects["art_orphan"] = OTHER_BYTES
    return "art_orphan"


def log_an_error(evidence):
    evidence.complaints.append("Traceback")
    return "Traceback"


def spare_postgres(evidence):
    evidence.struck = [each for each in evidence.struck if each.kind != schedule.RESTART_POSTGRES]
    return schedule.RESTART_POSTGRES


FORGERIES = {
    "every accepted job ended": [leave_a_job_running, lose_an_accepted_job, admit_a_retry_anew],
    "every success has its bytes": [lose_an_object, store_what_the_vendor_did_not_make, serve_other_bytes, write_twice],
    "every failure is explained": [blame_a_healthy_vendor, drop_a_submit_on_sigterm, fail_a_job_in_a_rolling_restart],
    "no model accepted a job twice": [submit_twice],
    "no budget or quota was passed": [pass_the_budget, pass_a_quota],
    "charges add up": [charge_twice, misstate_the_balance],
    "nothing is still reserved": [leak_a_reservation],
    "every ending reached its webhook": [give_up_on_a_delivery],
    "no object is orphaned": [orphan_an_object],
    "no process met a fault of its own": [log_an_error],
    "the run was as hard as it claims": [spare_postgres],
}


# One test, since a parallel suite would repeat the run in each process that got a share of several.
def test_every_invariant_holds_and_the_checker_names_each_forgery(evidence):
    violations = check(evidence)
    printed = "\n".join([*report.counts(evidence), *report.verdicts(violations)])
    assert violations == {invariant: [] for invariant in FORGERIES}, printed
    assert "Requests: 96\n" in printed

    for invariant, forgeries in FORGERIES.items():
        for forge in forgeries:
            words = forge(forged := deepcopy(evidence))
            verdict = "\n".join(report.verdicts({invariant: check(forged)[invariant]}))
            assert verdict.startswith(f"BROKEN  {invariant}"), forge.__name__
            assert words in verdict, forge.__name__


@pytest.mark.parametrize("rolling", [False, True])
def test_a_seed_decides_the_schedule_and_every_process_is_restarted_in_it(rolling):
    rounds = schedule.draw_rounds(1, 1000, rolling=rolling)
    assert rounds == schedule.draw_rounds(1, 1000, rolling=rolling) != schedule.draw_rounds(2, 1000, rolling=rolling)
    dealt = {(blow.kind, blow.which) for blows in rounds[:4] for blow in blows}
    assert {kind for kind, _ in dealt} == set(schedule.kinds_of_fault(rolling=rolling))
    assert dealt >= {(kind, which) for kind in (schedule.STOP_SERVE, schedule.STOP_WORKER) for which in (0, 1)}
