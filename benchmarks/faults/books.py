"""Reading the gateway's side of the story, once it has come to rest."""

import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.faults.evidence import Books, sha256
from benchmarks.faults.orders import Json
from tests.support.client import Tenant
from tests.support.gateway import Gateway

PATIENCE_SECONDS = 60
_UNDER_WAY = """
    SELECT FROM jobs WHERE finished_at IS NULL OR due_at IS NOT NULL
    UNION ALL SELECT FROM deliveries WHERE status = 'pending'
"""


def come_to_rest(gateway: Gateway) -> None:
    """What is still not done after a while is left for the checker to name."""
    _wait_for_no_rows(gateway, _UNDER_WAY)
    # What a killed process was storing is kept for hours, in case it is only slow. Here those hours pass.
    gateway.sql("UPDATE loose_objects SET delete_at = now()")
    _wait_for_no_rows(gateway, "SELECT FROM loose_objects")


def _wait_for_no_rows(gateway: Gateway, statement: str) -> None:
    give_up_at = time.monotonic() + PATIENCE_SECONDS
    while gateway.sql(f"{statement} LIMIT 1") and time.monotonic() < give_up_at:
        time.sleep(0.25)


def read_books(gateway: Gateway, tenant: Tenant, limits: Json) -> Books:
    def rows(columns: str, table: str) -> list[Json]:
        return [dict(row) for row in gateway.sql(f"SELECT {columns} FROM {table} WHERE tenant_id = $1", tenant.id)]

    return Books(
        limits=limits,
        usage=tenant.usage(),
        reported_credits=sum(row["credits"] for row in rows("credits", "daily_usage")),
        jobs=tenant.all("/v1/jobs"),
        events=tenant.owner.all("/v1/audit"),
        artifacts={row["id"]: row for row in rows("id, size, sha256", "artifacts")},
        drive_versions=rows("path, version, artifact_id, job_id", "drive_versions"),
        objects=_objects(gateway, f"{tenant.id}/"),
    )


def _objects(gateway: Gateway, prefix: str) -> dict[str, str | None]:
    s3, bucket = gateway.s3(), gateway.environment["CAPGATE_S3_BUCKET"]

    def keys(listing: str, field: str) -> list[str]:
        pages = s3.get_paginator(listing).paginate(Bucket=bucket, Prefix=prefix)
        return [each["Key"] for page in pages for each in page.get(field, ())]

    def hashed(key: str) -> tuple[str, str]:
        return key, sha256(s3.get_object(Bucket=bucket, Key=key)["Body"].read())

    with ThreadPoolExecutor(4) as threads:
        whole = dict(threads.map(hashed, keys("list_objects_v2", "Contents")))
    found = whole | dict.fromkeys(keys("list_multipart_uploads", "Uploads"))
    return {key.removeprefix(prefix): digest for key, digest in found.items()}


def errors_logged(gateway: Gateway) -> list[str]:
    return [
        f"{process.log.name}: {line[:200]} … {line[-300:]}"
        for process in gateway.processes
        for line in process.log.read_text().splitlines()
        if '"level": "error"' in line or "Traceback" in line
    ]
