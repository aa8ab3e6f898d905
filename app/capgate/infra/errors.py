"""The one error tree. A code is a promise to callers; a docstring is the default detail.

GatewayError
├── refusals, which answer a request and can also end a job
│     Unauthorized  Forbidden  PolicyDenied  TenantSuspended  MethodNotAllowed  Conflict
│     IdempotencyConflict  NotConfigured  TooLarge  RangeNotSatisfiable  InvalidInput  MaxCreditsExceeded
│     BudgetExceeded  StorageExceeded  RateLimited  QuotaExceeded  Internal
│     NotFound ── NoSuchTenant
│     Unavailable ── DatabaseUnavailable  RedisUnavailable  StoreUnavailable  Overloaded
└── JobFailure, which only ends a job
      ProviderUnavailable  ProviderRejected  ContentRefused  OutcomeUnknown  Timeout
      BlockedAddress  FetchFailed  UnsupportedType  StorageUnavailable  ApprovalDenied  ApprovalExpired
      CheckFailed  StepFailed  ToolError

StartupError, for the operator: a process cannot start
"""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple


class StartupError(Exception):
    """The message names the cause and the remedy, and is shown without a traceback."""


class FieldError(NamedTuple):
    field: str
    message: str


class GatewayError(Exception):
    code: ClassVar[str]
    status: ClassVar[int]
    hint: str
    retryable: bool = False
    retry_after: float | None = None

    def __init__(
        self,
        detail: str | None = None,
        *,
        hint: str | None = None,
        retryable: bool | None = None,
        retry_after: float | None = None,
        errors: Sequence[FieldError] = (),
    ) -> None:
        self.detail = detail or self.__doc__ or ""
        self.errors = errors
        if hint is not None:
            self.hint = hint
        if retryable is not None:
            self.retryable = retryable
        if retry_after is not None:
            self.retry_after = retry_after
        super().__init__(self.detail)


class Unauthorized(GatewayError):
    """The request has no valid key."""

    code, status = "unauthorized", 401
    hint = "Send the header 'Authorization: Bearer KEY'. If the key was rotated, ask your owner for the new one."


class BudgetExceeded(GatewayError):
    """This job would cost more than the tenant has left."""

    code, status = "budget_exceeded", 402
    hint = "Ask for less or pick a cheaper model, or have the budget raised. GET /v1/usage shows what is left."


class StorageExceeded(GatewayError):
    """The tenant's storage is full."""

    code, status = "storage_exceeded", 402
    hint = "Delete artifacts that you no longer need, or ask the operator for more storage."


class Forbidden(GatewayError):
    """This key may not do that."""

    code, status = "forbidden", 403
    hint = "Ask the person who holds the right key to do it."


class PolicyDenied(GatewayError):
    """The owner's policy does not allow this."""

    code, status = "policy_denied", 403
    hint = "Do not look for a way round it. If the work needs this, ask your owner to change the policy."


class TenantSuspended(GatewayError):
    """The tenant is suspended."""

    code, status = "tenant_suspended", 403
    hint = "Stop, and tell your owner: only the operator can lift a suspension."


class NotFound(GatewayError):
    """There is no such thing."""

    code, status = "not_found", 404
    hint = "Check the id or name. It may have expired or been deleted."


class NoSuchTenant(NotFound):
    """There is no such tenant."""


class MethodNotAllowed(GatewayError):
    """This route does not take that method."""

    code, status = "method_not_allowed", 405
    hint = "Use a method from the Allow header."


class Conflict(GatewayError):
    """The request conflicts with the present state."""

    code, status = "conflict", 409
    hint = "Read the present state, then decide again."


class IdempotencyConflict(GatewayError):
    """This Idempotency-Key was already used for a different request."""

    code, status = "idempotency_conflict", 409
    hint = "Use a new key for a new request, or repeat the first request exactly."


class NotConfigured(GatewayError):
    """The gateway has no model for this capability."""

    code, status = "not_configured", 409
    hint = "Ask the operator to add a provider. GET /v1/capabilities lists what works now."


class TooLarge(GatewayError):
    """The input is past a limit."""

    code, status = "too_large", 413
    hint = "Send less."


class RangeNotSatisfiable(GatewayError):
    """The range starts past the end of the file."""

    code, status = "range_not_satisfiable", 416
    hint = "Ask for a range within the size that Content-Range gives."

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size


class InvalidInput(GatewayError):
    """The request is not valid."""

    code, status = "invalid_input", 422
    hint = "Correct the request and send it again."

    @classmethod
    def of(cls, *errors: FieldError, hint: str | None = None) -> "InvalidInput":
        return cls("; ".join(f"{field}: {message}" for field, message in errors), hint=hint, errors=errors)


class MaxCreditsExceeded(GatewayError):
    """This job would cost more than its max_credits."""

    code, status = "max_credits_exceeded", 422
    hint = "Raise max_credits, or ask for less."


class RateLimited(GatewayError):
    """The tenant has sent too many requests this minute."""

    code, status, retryable = "rate_limited", 429, True
    hint = "Wait for Retry-After seconds. To follow a job, use ?wait= in place of quick polls."


class QuotaExceeded(GatewayError):
    """A quota is used up."""

    code, status, retryable = "quota_exceeded", 429, True
    hint = "Wait until the quota resets (Retry-After), or ask the operator to raise it."


class Internal(GatewayError):
    """The gateway met a fault of its own."""

    code, status, retryable = "internal", 500, True
    hint = "Try once more. If it happens again, give the operator the request's or the job's id."


class Unavailable(GatewayError):
    """The gateway cannot do this right now."""

    code, status, retryable, retry_after = "unavailable", 503, True, 2.0
    hint = "Wait for Retry-After seconds and send it again, with the same Idempotency-Key if it had one."


class DatabaseUnavailable(Unavailable):
    """The gateway cannot reach its database."""


class RedisUnavailable(Unavailable):
    """The gateway cannot reach Redis, so it accepts no new jobs. Reads still work."""


class Overloaded(Unavailable):
    """The gateway has more calls than it can keep up with. This one was not begun."""


class StoreUnavailable(Unavailable):
    """The gateway cannot reach its file store."""


class JobFailure(GatewayError):
    status = 422


class ProviderUnavailable(JobFailure):
    """No model could do the work."""

    code, retryable = "provider_unavailable", True
    hint = "Nothing was charged. Run it again later; without 'model', every suitable model is tried."


class ProviderRejected(JobFailure):
    """The vendor rejected the input."""

    code = "provider_rejected"
    hint = "Change the input as the detail says. The same input will be rejected again."


class ContentRefused(JobFailure):
    """The vendor refused the content."""

    code = "content_refused"
    hint = "The same request will be refused again. Ask for something else."


class OutcomeUnknown(JobFailure):
    """The vendor may have taken the work, but its answer never arrived."""

    code = "outcome_unknown"
    hint = "You were not charged. A new job may make the vendor do, and bill, the work twice; run one if that is fine."


class Timeout(JobFailure):
    """The job did not end in time."""

    code, retryable = "timeout", True
    hint = "Run it again with a larger timeout_seconds."


class BlockedAddress(JobFailure):
    """The address is not a public one."""

    code = "blocked_address"
    hint = "Use a public address, or upload the file and pass its artifact id."


class FetchFailed(JobFailure):
    """The address could not be fetched."""

    code = "fetch_failed"
    hint = "Check that the address works without signing in, or upload the file and pass its artifact id."


class UnsupportedType(JobFailure):
    """The file is damaged, or not of a type that this takes."""

    code = "unsupported_type"
    hint = "Pass a whole file of the type that the capability describes."


class StorageUnavailable(JobFailure):
    """The file store stayed out of reach until the job's deadline."""

    code, retryable = "storage_unavailable", True
    hint = "Nothing was charged. Run it again later."


class ApprovalDenied(JobFailure):
    """A person decided that this job must not run."""

    code = "approval_denied"
    hint = "Nothing was done or charged. Do not send it again unchanged: ask your owner what they want instead."


class CheckFailed(JobFailure):
    """A step's output did not pass its check."""

    code = "check_failed"
    hint = "Read that step's output, mend what led to it, and run the workflow again with resume_from."


class StepFailed(JobFailure):
    """A step failed, or was refused."""

    code = "step_failed"
    hint = "Follow that step's own hint, and run the workflow again with resume_from."


class ToolError(JobFailure):
    """A mounted server's tool answered with an error."""

    code = "tool_error"
    hint = "The detail is the tool's own. Change the input as it says; the tool may have done a part of its work."


class ApprovalExpired(JobFailure):
    """Nobody approved this job in time."""

    code = "approval_expired"
    hint = "Nothing was done or charged. If it is still wanted, run it again and tell your owner that it waits."
