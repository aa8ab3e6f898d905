"""Work that a vendor still has for a job that has ended is cancelled there. It is the job's last step."""

import asyncio
from typing import cast

import structlog

from capgate.runtime.catalog.provider import QueueProvider, VendorBusy, VendorError, VendorFailed, VendorSilent
from capgate.runtime.context import Runtime
from capgate.runtime.jobs.lease import Lease
from capgate.runtime.jobs.record import JobRecord

log = structlog.get_logger()

TRIES = 4
_CANCEL_SECONDS = 10


async def recall(rt: Runtime, lease: Lease) -> None:
    failure, tried = await tell_vendor(rt, lease.job), lease.job.attempt.recalls + 1
    if failure is None:
        lease.note("job.recalled", model=lease.job.model)
        await lease.release(due_in=None)
        return
    lease.note("job.recall_failed", model=lease.job.model, reason=str(failure))
    lease.change_attempt(recalls=tried)
    again = isinstance(failure, VendorBusy | VendorSilent) and tried < TRIES
    await lease.release(due_in=rt.settings.retry_delay(tried - 1) if again else None)


async def tell_vendor(rt: Runtime, job: JobRecord) -> VendorError | None:
    """Answers what went wrong, if anything did. Cancelling twice does no harm."""
    provider = rt.catalog.providers.get(job.offer.provider)
    if provider is None or job.attempt.running is None:
        return VendorFailed("its provider is no longer configured")
    try:
        async with asyncio.timeout(_CANCEL_SECONDS):
            await cast(QueueProvider, provider).cancel(job.attempt.running)
    except TimeoutError:
        return VendorSilent("no answer came in time")
    except VendorError as failure:
        return failure
    except Exception:
        log.exception("an adapter failed to cancel")
        return VendorFailed("its adapter failed")
    return None
