from collections.abc import Sequence
from typing import Any

import pydantic_core

from capgate.runtime.audit.schemas import Event
from capgate.runtime.context import Runtime
from capgate.runtime.jobs.record import JobRecord
from capgate.runtime.tenants.lock import LockedTenant
from capgate.runtime.webhooks import outbox
from capgate.runtime.webhooks.schemas import Webhook

LARGEST_WEBHOOK_OUTPUT = 20_000


async def notify(
    rt: Runtime, tx: LockedTenant, job: JobRecord, event: Event, webhooks: Sequence[Webhook] | None = None
) -> None:
    """Tell the tenant's webhooks, and the job's own `webhook_url`."""
    # A child has its parent's, which hears only what needs a person.
    url = job.webhook_url if job.parent_id is None or not job.has_ended else None
    await outbox.publish(
        rt,
        tx,
        event,
        lambda: _webhook_data(rt, job),
        webhooks=webhooks,
        capability=job.capability,
        also_to=outbox.Recipient(url, job.actor) if url else None,
        traceparent=job.traceparent,
        only_owners=job.is_private(tx.tenant.policy),
    )


def _webhook_data(rt: Runtime, job: JobRecord) -> dict[str, Any]:
    data = job.present(rt.links).model_dump(mode="json", exclude={"input"})
    if len(pydantic_core.to_json(data["output"])) > LARGEST_WEBHOOK_OUTPUT:
        del data["output"]
        data["output_omitted"] = True
    return data
