"""What the gateway asks of S3, seen by a stand-in store, since ours would accept the checksums that others reject."""

import asyncio

from pydantic import SecretStr

from capgate.infra.s3 import ObjectStore
from capgate.infra.settings import Settings
from capgate.runtime.artifacts.objects import chunks_of


def test_an_object_is_put_as_plain_bytes_with_no_optional_checksum(receiver):
    keys = {"s3_access_key": SecretStr("access"), "s3_secret_key": SecretStr("secret")}
    store = ObjectStore(Settings.model_construct(s3_endpoint=receiver.url, s3_bucket="bucket", **keys))
    asyncio.run(store.put("key", chunks_of(b"bytes")))
    store.close()
    (put,) = receiver.seen
    assert (put.method, put.path, put.body) == ("PUT", "/bucket/key", b"bytes")
    assert not [name for name in put.headers if "checksum" in name or name == "x-amz-trailer"]
