"""Starting a job and following it to its end. A job outlives the command, so leaving early says how to get back."""

import shlex
import uuid
from collections.abc import Callable

from capgate.cli.client.errors import ClientError, Exit, Json, for_a_shell
from capgate.cli.client.gateway import Gateway, segment
from capgate.cli.client.steps import Steps, has_steps
from capgate.cli.client.terminal import Terminal

ENDED = ("succeeded", "failed", "canceled")
# A wait answers early only when the job ends, so its length sets how fresh the progress is.
_WATCHED_WAIT, _UNWATCHED_WAIT = 2, 20
_FIRST_STEP_WAIT = 1


def run_job(
    gateway: Gateway,
    terminal: Terminal,
    capability: str,
    request: Json,
    *,
    idempotency_key: str | None = None,
    wait: bool = True,
    if_refused: Callable[[], None] = lambda: None,
) -> Json:
    """The job, however it went: pass it to `require_success`. `request` is the body of the run, without `wait`."""
    try:
        job = start(gateway, terminal, capability, request, idempotency_key=idempotency_key)
    except ClientError as error:
        if was_refused(error):
            if_refused()
        raise
    # A program is not kept waiting, perhaps for a day, for a person who has not been told.
    return follow(gateway, terminal, job, through_approval=terminal.for_people) if wait else job


def start(
    gateway: Gateway, terminal: Terminal, capability: str, request: Json, *, idempotency_key: str | None = None
) -> Json:
    key = f"cli-{uuid.uuid4().hex}" if idempotency_key is None else checked_key(idempotency_key)
    way_back = "The job may have started: `capgate job` lists it, and `capgate job ID --cancel` stops it."
    try:
        # With no wait the id comes at once, and with it something to resume or cancel.
        with terminal.progress(capability):
            return gateway.post(f"/v1/run/{segment(capability)}", request | {"wait": 0}, idempotency_key=key)
    except KeyboardInterrupt:
        failure = ClientError("Interrupted before the gateway answered.", exit_code=Exit.INTERRUPTED)
        failure.in_doubt = True
    except ClientError as error:
        if not error.in_doubt:
            raise
        failure = error
    again = f"To try again without paying twice, repeat the command with --idempotency-key {shlex.quote(key)}"
    failure.hint = f"{way_back}\n{again}"
    raise failure


def was_refused(error: ClientError) -> bool:
    """Of an error from `start`: no job began, and the gateway is there to take back what was uploaded for it."""
    return not error.in_doubt and error.exit_code is not Exit.UNAVAILABLE


def checked_key(key: str) -> str:
    if not (0 < len(key) <= 255 and key.isascii() and key.isprintable() and key == key.strip()):
        raise ClientError("--idempotency-key takes 1 to 255 printable ASCII characters, with no space at either end.")
    return key


def follow(gateway: Gateway, terminal: Terminal, job: Json, *, through_approval: bool = True) -> Json:
    if job["status"] in ENDED:
        return job
    way_back = f"Resume: capgate job {job['id']} --wait\nCancel: capgate job {job['id']} --cancel"
    wait = longest_wait = _WATCHED_WAIT if terminal.for_people else _UNWATCHED_WAIT
    steps = Steps(gateway, terminal, job) if has_steps(job) else None
    announced = False
    try:
        with terminal.progress(job["capability"]) as bar:
            while True:
                if steps:
                    wait = _FIRST_STEP_WAIT if steps.tell(job) else min(2 * wait, longest_wait)
                if job["status"] in ENDED or (awaits_a_person(job) and not through_approval):
                    break
                if job["status"] == "awaiting_approval" and not announced:
                    terminal.note(approval_needed(job))
                    announced = True
                progress = job.get("progress") or {}
                label = f"{job['capability']}: {progress.get('message') or job['status']}"
                bar.update(label, done=progress.get("done"), total=progress.get("total"))
                job = gateway.job(job["id"], wait=wait)
    except KeyboardInterrupt:
        raise ClientError("Interrupted. The job goes on.", hint=way_back, exit_code=Exit.INTERRUPTED) from None
    except ClientError as error:
        error.hint = f"The job goes on. {way_back}"
        raise
    return job


def awaits_a_person(job: Json) -> bool:
    """Itself, or in one of its steps. A job that was approved goes on showing its own approval."""
    approval = job.get("approval")
    is_a_steps = job["status"] not in ENDED and approval is not None and job["id"] not in approval["url"]
    return job["status"] == "awaiting_approval" or is_a_steps


def approval_needed(job: Json) -> str:
    approval = job.get("approval") or {}
    where = f" at {approval['url']}" if approval.get("url") else ""
    return f"A person must approve {'' if job['status'] == 'awaiting_approval' else 'a step of '}{job['id']}{where}"


def require_success(job: Json) -> None:
    """Raise for a job that failed, was canceled or awaits a person. One that is still under way passes."""
    if awaits_a_person(job):
        hint = f"Tell them, then: capgate job {job['id']} --wait"
        raise ClientError(approval_needed(job), hint=hint, exit_code=Exit.AWAITING_APPROVAL)
    if job["status"] == "canceled":
        raise ClientError(f"{job['id']} was canceled.", exit_code=Exit.JOB_FAILED)
    if job["status"] == "failed":
        error = job["error"]
        detail = f"{job['id']} failed: {error['detail']}"
        raise ClientError(detail, hint=for_a_shell(error["hint"]), exit_code=Exit.JOB_FAILED, problem=error)
