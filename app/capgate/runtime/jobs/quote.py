"""What a request would cost, and what the policy makes of it. A denial is an answer here, not a refusal."""

from capgate.infra.errors import PolicyDenied
from capgate.runtime.artifacts import inputs
from capgate.runtime.catalog.capability import AnyCapability
from capgate.runtime.context import Runtime
from capgate.runtime.jobs import asking, judging
from capgate.runtime.jobs.schemas import Quote, RunRequest
from capgate.runtime.policy.rules import judge
from capgate.runtime.tenants.schemas import Caller


async def quote(rt: Runtime, caller: Caller, capability: AnyCapability, request: RunRequest) -> Quote:
    tenant, given = caller.tenant, asking.validated(rt, capability, request)
    try:
        acts = await judging.screen(rt, tenant, capability, given, request.webhook_url)
        given = await asking.vetted(rt, caller, capability, given)
        await inputs.check_files(rt, tenant.id, given)
        given = await asking.normalised(rt, tenant.id, capability, given)
        first, *others = asking.affordable(rt, capability, request, given)
        verdict = judging.unless_denied(judge(tenant.policy, acts, first.credits))
    except PolicyDenied as denial:
        first = rt.catalog.offers(capability, given, request.model)[0]
        credits = None if capability.is_parent else first.credits
        return Quote(
            credits=credits,
            model=first.model or None,
            decision="deny",
            reason=denial.detail,
            credits_with_fallback=credits,
        )
    if capability.is_parent:
        return Quote(credits=None, model=None, decision=verdict.action.value, credits_with_fallback=None)
    prices = (offer.credits for offer in asking.within(others, request.max_credits))
    allowed = [price for price in prices if not judging.objection_to_paying(tenant.policy, acts, price)]
    return Quote(
        credits=first.credits,
        model=first.model or None,
        decision=verdict.action.value,
        credits_with_fallback=max([first.credits, *allowed]),
    )
