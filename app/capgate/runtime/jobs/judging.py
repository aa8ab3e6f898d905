"""The policy's say over a job: at admission, again at its start, and before a dearer model is asked."""

from collections.abc import Sequence

from capgate.infra.errors import Conflict, NotFound
from capgate.infra.schema import Input
from capgate.runtime.catalog.capability import Act, AnyCapability
from capgate.runtime.context import Runtime
from capgate.runtime.jobs.record import JobRecord
from capgate.runtime.policy.bands import bands
from capgate.runtime.policy.bounds import require_within
from capgate.runtime.policy.rules import Verdict, judge
from capgate.runtime.policy.schemas import Action, Policy
from capgate.runtime.tenants.schemas import Tenant


async def screen(
    rt: Runtime, tenant: Tenant, capability: AnyCapability, given: Input, webhook_url: str | None
) -> list[Act]:
    """Refuse what is denied at any price, before a file is looked up. Answers what the rules are matched against."""
    require_within(rt, tenant, capability, given, webhook_url)
    return await acts_of(rt, tenant, capability, given)


async def acts_of(rt: Runtime, tenant: Tenant, capability: AnyCapability, given: Input) -> list[Act]:
    acts = [Act(capability.name, capability.effect)]
    try:
        if capability.judged_as:
            acts = list(await capability.judged_as(rt, tenant.id, given))
    except (NotFound, Conflict):
        _refuse_if_no_price_helps(tenant.policy, acts)
        raise
    _refuse_if_no_price_helps(tenant.policy, acts)
    return acts


def unless_denied(verdict: Verdict) -> Verdict:
    if verdict.action is Action.DENY:
        raise verdict.refusal()
    return verdict


def require_still_allowed(
    rt: Runtime, tenant: Tenant, capability: AnyCapability, job: JobRecord, given: Input, credits: int
) -> None:
    """Only a denial stops a job that was admitted. A new rule that asks for approval binds later jobs."""
    require_within(rt, tenant, capability, given, job.webhook_url)
    if job.acts:
        unless_denied(judge(tenant.policy, job.acts, credits))


def objection_to_paying(policy: Policy, acts: Sequence[Act] | None, credits: int) -> str | None:
    """Why a job may not raise its reservation to this. An approval is for the price that was shown."""
    match judge(policy, acts, credits).action if acts else Action.ALLOW:
        case Action.DENY:
            return "the policy allows"
        case Action.APPROVE:
            return "may be spent without a person's approval"
    return None


def _refuse_if_no_price_helps(policy: Policy, acts: Sequence[Act]) -> None:
    for act in acts:
        if all(band.action is Action.DENY for band in bands(policy, act)):
            raise judge(policy, [act], 0).refusal()
