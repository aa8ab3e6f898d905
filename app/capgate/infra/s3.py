"""The object store: boto3 in threads, streaming both ways in bounded memory."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, ParamSpec, TypeVar

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from urllib3.exceptions import HTTPError

from capgate.infra.errors import NotFound, StoreUnavailable
from capgate.infra.settings import MB, Settings

if TYPE_CHECKING:
    from types_boto3_s3.type_defs import CompletedPartTypeDef

PART_BYTES = 8 * MB
READ_BYTES = MB
THREADS = 32

P = ParamSpec("P")
R = TypeVar("R")


class ObjectStore:
    def __init__(self, settings: Settings) -> None:
        self._bucket = settings.s3_bucket
        self._threads = ThreadPoolExecutor(THREADS, thread_name_prefix="s3")
        self._s3 = boto3.Session().client(
            "s3",
            endpoint_url=settings.s3_endpoint,
            region_name=settings.s3_region,
            aws_access_key_id=settings.s3_access_key.get_secret_value(),
            aws_secret_access_key=settings.s3_secret_key.get_secret_value(),
            config=Config(
                s3={"addressing_style": "path"},
                # Several S3-compatible stores reject the checksums that boto3 sends by default.
                request_checksum_calculation="when_required",
                response_checksum_validation="when_required",
                connect_timeout=3,
                read_timeout=30,
                retries={"mode": "standard", "total_max_attempts": 2},
                max_pool_connections=THREADS,
            ),
        )

    async def check(self) -> None:
        await self._call(self._s3.head_bucket, Bucket=self._bucket)

    async def put(self, key: str, chunks: AsyncIterable[bytes]) -> None:
        parts = _parts(chunks)
        first = await anext(parts)
        if len(first) < PART_BYTES:
            await self._call(self._s3.put_object, Bucket=self._bucket, Key=key, Body=first)
            return
        upload = (await self._call(self._s3.create_multipart_upload, Bucket=self._bucket, Key=key))["UploadId"]
        sent: list[CompletedPartTypeDef] = []
        # One part goes out while the next comes in.
        sending = asyncio.create_task(self._put_part(key, upload, 1, first))
        del first
        try:
            async for part in parts:
                if part:
                    sent.append(await sending)
                    sending = asyncio.create_task(self._put_part(key, upload, len(sent) + 1, part))
            sent.append(await sending)
        except BaseException:
            # Let the part land, so that `delete` finds all there is to abort.
            with suppress(StoreUnavailable):
                await sending
            raise
        await self._call(
            self._s3.complete_multipart_upload,
            Bucket=self._bucket,
            Key=key,
            UploadId=upload,
            MultipartUpload={"Parts": sent},
        )

    @asynccontextmanager
    async def open(self, key: str, span: range | None = None) -> AsyncIterator[AsyncIterator[bytes]]:
        """The object's bytes, or those in `span`. A failure to find it is raised before the first one."""
        get = partial(self._s3.get_object, Bucket=self._bucket, Key=key)
        found = await (self._call(get, Range=f"bytes={span.start}-{span.stop - 1}") if span else self._call(get))

        async def chunks() -> AsyncIterator[bytes]:
            while chunk := await self._call(found["Body"].read, READ_BYTES):
                yield chunk

        try:
            yield chunks()
        finally:
            # Closing waits for a read that is still in its thread.
            self._threads.submit(found["Body"].close)

    async def delete(self, key: str) -> None:
        """Remove the object, and whatever an interrupted upload of it left behind."""
        unfinished = await self._call(self._s3.list_multipart_uploads, Bucket=self._bucket, Prefix=key)
        for upload in unfinished.get("Uploads", []):
            with suppress(NotFound):
                await self._call(
                    self._s3.abort_multipart_upload, Bucket=self._bucket, Key=key, UploadId=upload["UploadId"]
                )
        with suppress(NotFound):
            await self._call(self._s3.delete_object, Bucket=self._bucket, Key=key)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._s3.close()

    async def _put_part(self, key: str, upload: str, number: int, body: bytes) -> "CompletedPartTypeDef":
        stored = await self._call(
            self._s3.upload_part, Bucket=self._bucket, Key=key, UploadId=upload, PartNumber=number, Body=body
        )
        return {"PartNumber": number, "ETag": stored["ETag"]}

    async def _call(self, method: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, partial(method, *args, **kwargs))
        except ClientError as error:
            if error.response.get("Error", {}).get("Code") in ("NoSuchKey", "NoSuchUpload"):
                raise NotFound("The file's bytes are no longer in the store.") from error
            raise StoreUnavailable from error
        except (BotoCoreError, HTTPError, OSError) as error:
            raise StoreUnavailable from error


async def _parts(chunks: AsyncIterable[bytes]) -> AsyncGenerator[bytes]:
    """Parts of exactly PART_BYTES, as some stores demand, then the shorter rest, which may be empty."""
    pending = bytearray()
    async for chunk in chunks:
        pending += chunk
        while len(pending) >= PART_BYTES:
            part, pending = bytes(memoryview(pending)[:PART_BYTES]), pending[PART_BYTES:]
            yield part
    yield bytes(pending)
