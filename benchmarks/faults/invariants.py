"""The checker. Each invariant is a pure function of the evidence, and yields a line for each violation."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from benchmarks.faults.causes import SHORT_OF, cause_of
from benchmarks.faults.evidence import Books, Evidence, artifacts_in, sha256
from benchmarks.faults.inboxes import callback_inbox
from benchmarks.faults.orders import PRICES, Json, mark_of
from benchmarks.faults.schedule import kinds_of_fault
from tests.support.client import FINAL
from tests.support.vendors import FLUX, GPT, VEO

_UPSTREAMS = {"fal-image": FLUX, "openai-image": GPT, "veo": VEO}
_MAKE_FILES = ("image.generate", "video.generate", "drive.upload")


def every_accepted_job_ended(evidence: Evidence) -> Iterator[str]:
    of_order = defaultdict(list)
    for _, job in evidence.jobs():
        if job["status"] not in FINAL:
            yield f"{job['id']} is still {job['status']}"
        if job["parent_id"] is None:
            of_order[int(job["metadata"]["order"])].append(job)
    for receipt in evidence.receipts:
        number, jobs = receipt.order.number, of_order[receipt.order.number]
        ids = [job["id"] for job in jobs]
        # A sending that got no answer may have been admitted after a later one was refused.
        may_have_one_more = receipt.refusal and receipt.unanswered and len(ids) == 1
        if receipt.gave_up:
            yield f"the client of order {number} gave up: {receipt.gave_up}"
        elif ids != ([receipt.job_id] if receipt.job_id else []) and not may_have_one_more:
            yield f"order {number} was answered with {receipt.job_id or receipt.refusal}, and we hold {ids}"
        elif receipt.ending and _ending(receipt.ending) != _ending(jobs[0]):
            yield f"{ids[0]} was {_ending(receipt.ending)} to its client, and is {_ending(jobs[0])}"


def every_success_has_its_bytes(evidence: Evidence) -> Iterator[str]:
    for tenant, books in evidence.books.items():
        for job in _makers_of_files(books):
            files = list(artifacts_in(job["output"]))
            if not files or {file["sha256"] for file in files} != _hashes_due(job, books, evidence):
                yield f"{job['id']} does not name the files that its vendor or its client sent"
            for file in files:
                if not file["sha256"] == books.objects.get(file["id"]) == _recorded_hash(file["id"], books):
                    yield f"{job['id']} names {file['id']}, whose bytes or row are missing or different"
        written = {
            (job["id"], file["path"].lstrip("/"), file["version"], file["artifact"]["id"])
            for job in _makers_of_files(books)
            for file in job["output"].get("files", ())
        }
        kept = {(v["job_id"], v["path"].lstrip("/"), v["version"], v["artifact_id"]) for v in books.drive_versions}
        for job_id, path, version, _ in sorted(written ^ kept):
            yield f"{job_id} and the drive of {tenant} disagree on version {version} of {path}"
    for receipt in evidence.receipts:
        for artifact_id, digest in receipt.downloads.items():
            if digest != _recorded_hash(artifact_id, evidence.books[receipt.order.tenant]):
                yield f"the client of {receipt.job_id} was sent other bytes for {artifact_id}"


def every_failure_is_explained(evidence: Evidence) -> Iterator[str]:
    for tenant, job in evidence.jobs():
        if job["status"] in ("failed", "canceled") and (evidence.rolling or not cause_of(job, tenant, evidence)):
            yield f"{job['id']} ({job['capability']}) {job['status']} with no excuse: {job['error']}"
    for receipt in evidence.receipts:
        if receipt.refusal and (evidence.rolling or SHORT_OF.get(receipt.refusal) != receipt.order.tenant):
            yield f"order {receipt.order.number} was refused with {receipt.refusal}, well within its tenant's limits"


def no_model_accepted_a_job_twice(evidence: Evidence) -> Iterator[str]:
    for mark, dealings in evidence.dealings.items():
        for model, times in Counter(dealings.accepted).items():
            if times > 1:
                yield f"{model} accepted {mark} {times} times"


def no_budget_or_quota_was_passed(evidence: Evidence) -> Iterator[str]:
    for tenant, books in evidence.books.items():
        for month in {job["created_at"][:7] for job in books.jobs}:
            jobs = [job for job in books.jobs if job["created_at"].startswith(month)]
            if (spent := sum(map(_price, jobs))) > books.limits["monthly_credits"]:
                yield f"{tenant} got work for {spent} credits on a budget of {books.limits['monthly_credits']}"
            for quota in books.limits["quotas"]:
                if (calls := _calls(jobs, quota["capability"])) > quota["calls"]:
                    yield f"{tenant} made {calls} calls of {quota['capability']} on a quota of {quota['calls']}"


def charges_add_up(evidence: Evidence) -> Iterator[str]:
    for tenant, books in evidence.books.items():
        due: Counter[str] = Counter()
        for job in books.jobs:
            due[job["id"]] += _price(job)
            if job["parent_id"]:  # a workflow shows its steps' sum
                due[job["parent_id"]] += _price(job)
        for job in books.jobs:
            if job["credits"]["charged"] != due[job["id"]]:
                yield f"{job['id']} was charged {job['credits']['charged']}, and owes {due[job['id']]}"
            upstream = _price(job) and _UPSTREAMS.get(job["model"])
            if upstream and upstream not in evidence.dealings[mark_of(job) or ""].accepted:
                yield f"{job['id']} was charged for {job['model']}, which never accepted it"
        totals = {
            "the price list": sum(map(_price, books.jobs)),
            "its balance": books.usage["credits"]["charged"],
            "the daily report": books.reported_credits,
            "its events": sum(each["data"].get("charged", 0) for each in books.events if each["job_id"]),
        }
        if len(set(totals.values())) > 1:
            yield f"the charges of {tenant} differ: {totals}"
        for quota in books.usage["quotas"]:
            if (calls := _calls(books.jobs, quota["capability"])) != quota["used"]:
                yield f"{tenant} made {calls} calls of {quota['capability']}, and {quota['used']} are counted"


def nothing_is_still_reserved(evidence: Evidence) -> Iterator[str]:
    for tenant, books in evidence.books.items():
        if reserved := books.usage["credits"]["reserved"]:
            yield f"{tenant} has {reserved} credits reserved"
        if any(books.usage["jobs"].values()):
            yield f"{tenant} has slots taken: {books.usage['jobs']}"


def every_ending_reached_its_webhook(evidence: Evidence) -> Iterator[str]:
    """A delivery may come twice, but then under one id."""
    taken = defaultdict(set)
    for each in evidence.arrivals:
        if not each.is_signed:
            yield f"{each.event_id} came to {each.inbox} with a bad signature"
        if each.event["type"].startswith("job.") and not each.fault:
            taken[each.inbox, each.event["data"]["id"]].add((each.event_id, _ending(each.event["data"])))
    calling_back = {str(each.order.number) for each in evidence.receipts if each.order.calls_back}
    for tenant, job in evidence.jobs():
        calls_back = job["parent_id"] is None and job["metadata"]["order"] in calling_back
        for inbox in (tenant, callback_inbox(tenant)) if calls_back else (tenant,):
            told = [ending for _, ending in taken.pop((inbox, job["id"]), ())]
            if job["status"] in FINAL and told != [_ending(job)]:
                yield f"{job['id']} is {_ending(job)}, and {inbox} was told {told or 'nothing'}"
    for inbox, job_id in taken:
        yield f"{inbox} was told of {job_id}, which is not one of its jobs"


def no_object_is_orphaned(evidence: Evidence) -> Iterator[str]:
    for tenant, books in evidence.books.items():
        named = {file["id"] for job in _makers_of_files(books) for file in artifacts_in(job["output"])}
        for artifact_id in sorted((books.objects.keys() | books.artifacts.keys()) - named):
            yield f"{tenant} has {artifact_id}, which no job made"
        if (stored := sum(row["size"] for row in books.artifacts.values())) != books.usage["storage"]["used"]:
            yield f"{tenant} stores {stored} bytes, and {books.usage['storage']['used']} are counted"


def no_process_met_a_fault_of_its_own(evidence: Evidence) -> Iterator[str]:
    yield from evidence.complaints


def the_run_was_as_hard_as_it_claims(evidence: Evidence) -> Iterator[str]:
    """Or all of the above could hold for want of trying."""
    due = set(kinds_of_fault(rolling=evidence.rolling)) | {each.order.capability for each in evidence.receipts}
    seen = {each.kind for each in evidence.struck}
    seen |= {job["capability"] for _, job in evidence.jobs() if job["status"] == "succeeded"}
    if not evidence.rolling:
        due |= SHORT_OF.keys()
        steps = (step for _, job in evidence.jobs() for step in (job["output"] or {}).get("steps", {}).values())
        seen |= {step["error"]["code"] for step in steps if step.get("error")}
        seen |= {each.refusal for each in evidence.receipts if each.refusal}
    for missing in sorted(due - seen):
        yield f"the run had no {missing}"


INVARIANTS: list[Callable[[Evidence], Iterator[str]]] = [
    every_accepted_job_ended,
    every_success_has_its_bytes,
    every_failure_is_explained,
    no_model_accepted_a_job_twice,
    no_budget_or_quota_was_passed,
    charges_add_up,
    nothing_is_still_reserved,
    every_ending_reached_its_webhook,
    no_object_is_orphaned,
    no_process_met_a_fault_of_its_own,
    the_run_was_as_hard_as_it_claims,
]


def check(evidence: Evidence) -> dict[str, list[str]]:
    """Each invariant in words, and its violations."""
    return {invariant.__name__.replace("_", " "): list(invariant(evidence)) for invariant in INVARIANTS}


def _ending(job: Json) -> str:
    return f"{job['error']['code'] if job['error'] else job['status']} for {job['credits']['charged']} credits"


def _price(job: Json) -> int:
    """No client cancels or sets a timeout, so only success costs anything."""
    return PRICES[job["model"]] if job["status"] == "succeeded" and job["model"] else 0


def _calls(jobs: list[Json], capability: str) -> int:
    counted = (job for job in jobs if job["status"] == "succeeded" or _ending(job).startswith("outcome_unknown"))
    return sum(job["capability"] == capability for job in counted)


def _makers_of_files(books: Books) -> list[Json]:
    return [job for job in books.jobs if job["status"] == "succeeded" and job["capability"] in _MAKE_FILES]


def _recorded_hash(artifact_id: str, books: Books) -> str | None:
    return books.artifacts.get(artifact_id, {}).get("sha256")


def _hashes_due(job: Json, books: Books, evidence: Evidence) -> set[str | None]:
    if mark := mark_of(job):
        # A vendor may have made a file whose job then fell back, so the one named must only be among them.
        return {file["sha256"] for file in artifacts_in(job["output"])} & evidence.dealings[mark].files
    if job["parent_id"]:
        return {books.objects.get(file["source"]) for file in job["input"]["files"]}
    order = evidence.receipts[int(job["metadata"]["order"])].order
    return {sha256(file["text"].encode()) for file in order.input["files"]}
