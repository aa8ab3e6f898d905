import json
import os
import re
import subprocess
from collections import Counter

import jsonschema
import openapi_spec_validator
import pytest

from capgate.api.routes import ROUTERS
from capgate.capabilities import BUILT_IN
from capgate.infra import errors
from capgate.runtime.limits.schemas import LimitsChange
from tests.support import needs
from tests.support.client import ok
from tests.support.examples import made_real


def operations(document):
    return [operation for methods in document["paths"].values() for operation in methods.values()]


def test_the_committed_document_is_the_one_served(gateway, document):
    is_current = document == ok(gateway.anonymous.get("/openapi.json"))
    assert is_current, "openapi/openapi.json is out of date: run scripts/openapi"


def test_the_document_is_valid(document):
    openapi_spec_validator.validate(document)


def test_each_operation_has_one_method_and_a_plain_id_of_its_own(document):
    assert all(len(route.methods) == 1 for router in ROUTERS for route in router.routes if route.include_in_schema)
    ids = Counter(operation["operationId"] for operation in operations(document))
    assert [name for name, count in ids.items() if count > 1 or not re.fullmatch(r"(?!.*_v1_)[a-z_]+", name)] == []


def test_every_refusal_is_described_as_a_problem_document(document):
    for operation in operations(document):
        for status, answer in operation["responses"].items():
            assert int(status) < 400 or list(answer["content"]) == ["application/problem+json"]


@pytest.mark.parametrize("capability", BUILT_IN, ids=lambda capability: capability.name)
def test_each_capability_has_a_typed_operation_whose_example_really_runs(document, tenant, receiver, capability):
    def check(value, part):
        schema = part["content"]["application/json"]["schema"] | {"components": document["components"]}
        jsonschema.Draft202012Validator(schema).validate(value)

    operation = document["paths"][f"/v1/run/{capability.name}"]["post"]
    check({"input": capability.example}, operation["requestBody"])
    if capability.lacks:
        needs.chromium()
        needs.program("ffmpeg")
    job = tenant.finish(capability.name, made_real(capability.name, capability.example, tenant, receiver))
    assert job["status"] == "succeeded", job["error"]
    check(job, operation["responses"]["200"])
    with pytest.raises(jsonschema.ValidationError):
        check({"input": {"unknown": 1}}, operation["requestBody"])
    with pytest.raises(jsonschema.ValidationError):
        check(job | {"output": {}}, operation["responses"]["200"])


@pytest.mark.parametrize(
    "place", ["Problem.code", "JobError.code", "Event.type", "Delivery.type", "CapabilitySummary.effect"]
)
def test_codes_event_types_and_effects_are_open_strings(document, place):
    schema, field = place.split(".")
    described = document["components"]["schemas"][schema]["properties"][field]
    assert (described.get("type"), described.get("enum")) == ("string", None)


def test_the_docs_page_draws_every_operation_with_no_other_host(gateway, document, tmp_path):
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--host-resolver-rules=MAP * ^NOTFOUND, EXCLUDE 127.0.0.1",
        "--virtual-time-budget=20000",
        f"--user-data-dir={tmp_path}",
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
    ]
    command = [needs.chromium(), *flags, "--dump-dom", f"{gateway.url}/docs"]
    page = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert [path for path in document["paths"] if f'data-path="{path}"' not in page] == []


def test_the_manual_lists_each_error_code_with_its_status():
    manual = (needs.ROOT / "docs/errors.md").read_text()
    tree = [each for each in vars(errors).values() if isinstance(each, type) and "code" in vars(each)]
    rows = {f"| `{each.code}` | {'' if issubclass(each, errors.JobFailure) else each.status}" for each in tree}
    assert [row for row in rows if row not in manual] == []
    assert set(re.findall(r"^\| `(\w+)` \|", manual, re.MULTILINE)) == {each.code for each in tree}


def test_the_manual_lists_each_tenant_limit():
    manual = (needs.ROOT / "docs/limits.md").read_text()
    assert [name for name in LimitsChange.model_fields if f"| `{name}` |" not in manual] == []


def test_every_bound_is_in_json_schemas_own_words(document):
    assert not re.findall(r'"(?:ge|gt|le|lt)": \d', json.dumps(document))
