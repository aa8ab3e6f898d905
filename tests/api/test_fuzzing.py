"""Schemathesis sends every operation valid and invalid requests, on a gateway that no other test uses."""

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.support import needs
from tests.support.gateway import Gateway

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
SCHEMA = schemathesis.openapi.from_dict(needs.openapi_document())
SCHEMA.config.generation.update(with_security_parameters=False)  # test_every_route.py tries the wrong keys
OPERATIONS = [result.ok() for result in SCHEMA.get_all_operations()]


@pytest.fixture(scope="module")
def gateway(services, vendors, tmp_path_factory):
    with Gateway(services, tmp_path_factory.mktemp("gateway"), vendors.config()) as running:
        yield running
        assert [record for record in running.log_records() if record["level"] == "error"] == []


def pointed_at(url, value, name=""):
    """The value with every address in it replaced, so that the gateway is never asked to call another host."""
    match value:
        case dict():
            return {key: pointed_at(url, item, key) for key, item in value.items()}
        case list():
            return [pointed_at(url, item, name) for item in value]
        case str() if str(name).endswith(("url", "_frame")) or value.count("/") > 1:
            return url
        case bytes():
            return value.replace(b"/", b"")
    return value


def test_generated_addresses_are_replaced_wherever_they_are():
    body = {"url": "x", "input": {"first_frame": "", "files": ["HTTP://a.example"], "prompt": "1/2"}}
    assert pointed_at("ours", body) == {
        "url": "ours",
        "input": {"first_frame": "ours", "files": ["ours"], "prompt": "1/2"},
    }


@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda operation: operation.label)
def test_no_request_gets_a_500_or_an_answer_outside_the_schema(gateway, receiver, belongings, operation):
    tenant = gateway.tenant(monthly_credits=None)
    real = belongings(tenant) if "_id}" in operation.path else {}
    real |= {"capability": "web.search", "name": "image.generate"}
    is_admins = operation.definition.raw["security"] == [{"adminToken": []}]
    client, statuses = gateway.admin if is_admins else tenant.owner, set()
    cases = operation.as_strategy(generation_mode=schemathesis.GenerationMode.POSITIVE)
    cases |= operation.as_strategy(generation_mode=schemathesis.GenerationMode.NEGATIVE)

    @settings(max_examples=15, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(case=cases, made_up_ids=st.booleans())
    def fuzz(case, made_up_ids):
        case.body = pointed_at(receiver.url, case.body)
        if case.path_parameters and not made_up_ids:
            case.path_parameters = {name: real[name] for name in case.path_parameters}
            if "capability" in case.path_parameters and isinstance(case.body, dict):
                case.body["input"] = {"query": "foxes"}
        headers = {"Authorization": f"Bearer {client.key}"}
        answer = case.call(base_url=gateway.url, session=session, headers=headers, timeout=90)
        statuses.add(answer.status_code)
        if operation.path == "/v1/keys/rotate" and answer.status_code == 200 and case.body["kind"] == "owner":
            client.key = answer.json()["key"]
        case.validate_response(answer, checks=CHECKS)

    with requests.Session() as session:
        session.trust_env = False
        fuzz()
    assert not statuses & {401, 403}, "the requests did not get past the key check"
