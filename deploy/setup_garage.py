"""Gives a new Garage node its layout, and capgate its key and bucket. Each step looks first, so it can run again.

It speaks to the admin API, because Garage's image has no shell to run a script in.
"""

import json
import os
import sys
from urllib.error import HTTPError, URLError
from urllib.request import ProxyHandler, Request, build_opener

# With one node, this only weighs it against others. It is no limit.
CAPACITY_BYTES = 100 * 10**9


def call(operation, body=None):
    request = Request(
        f"{os.environ['GARAGE_ADMIN_URL']}/v2/{operation}",
        data=body and json.dumps(body).encode(),
        headers={"Authorization": f"Bearer {os.environ['GARAGE_ADMIN_TOKEN']}"},
    )
    try:
        with build_opener(ProxyHandler({})).open(request, timeout=60) as response:
            return json.load(response)
    except HTTPError as error:
        sys.exit(f"Garage refused {operation}: {error.read().decode()}")
    except URLError as error:
        sys.exit(f"Cannot reach Garage: {error.reason}")


def lay_out():
    if call("GetClusterLayout")["version"] == 0:
        (node,) = call("GetClusterStatus")["nodes"]
        role = {"id": node["id"], "zone": "local", "capacity": CAPACITY_BYTES, "tags": []}
        call("UpdateClusterLayout", {"roles": [role]})
        call("ApplyClusterLayout", {"version": 1})


def grant(bucket, key, secret):
    if not any(each["id"] == key for each in call("ListKeys")):
        call("ImportKey", {"name": "capgate", "accessKeyId": key, "secretAccessKey": secret})
    existing = next((each for each in call("ListBuckets") if bucket in each["globalAliases"]), None)
    bucket_id = (existing or call("CreateBucket", {"globalAlias": bucket}))["id"]
    call("AllowBucketKey", {"bucketId": bucket_id, "accessKeyId": key, "permissions": {"read": True, "write": True}})


if __name__ == "__main__":
    lay_out()
    grant(*(os.environ[f"CAPGATE_S3_{name}"] for name in ("BUCKET", "ACCESS_KEY", "SECRET_KEY")))
    print("Garage is ready.")
