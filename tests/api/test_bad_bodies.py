import http.client
import json
import select
import socket
import sys
from urllib.parse import urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capgate.infra.errors import InvalidInput, TooLarge
from capgate.infra.strict_json import parse_json
from tests.support.client import ok, refusal

RUN = "/v1/run/web.search"
MB = 1024**2


@pytest.fixture
def tenant(gateway):
    """One that is checked afterwards: nothing was made for it, and nothing was charged or counted."""
    tenant = gateway.tenant(quotas=[{"capability": "*", "calls": 1, "period": "day"}])
    before = tenant.usage()
    yield tenant
    assert (tenant.usage(), tenant.all("/v1/jobs"), tenant.all("/v1/artifacts")) == (before, [], [])


BODIES = {
    "NUL": (rb'{"input": {"query": "a\u0000b"}}', 422, "input.query: holds the character U+0000"),
    "NUL in a key": (rb'{"input": {"query": "a"}, "metadata": {"\u0000": "b"}}', 422, "metadata: has a key that"),
    "raw NUL": (b'{"input": {"query": "a\0b"}}', 422, "control character"),
    "high surrogate": (rb'{"input": {"query": "\ud83d"}}', 422, "half of a surrogate pair"),
    "low surrogate in a key": (rb'{"input": {"\udc00": 1}}', 422, "half of a surrogate pair"),
    "Latin-1": ('{"input": {"query": "café"}}'.encode("latin-1"), 422, "not UTF-8, at byte 24"),
    "UTF-16": ('{"input": {"query": "a"}}'.encode("utf-16"), 422, "not UTF-8"),
    "deep arrays": (b"[" * 10_000 + b"]" * 10_000, 413, "64 levels"),
    "deep objects": (b'{"input":' * 10_000 + b"1" + b"}" * 10_000, 413, "64 levels"),
    "cut short": (b'{"input": {"query": "a"', 422, "line 1 column 23"),
    "empty": (b"", 422, "body"),
    "array": (b"[]", 422, "should be an object"),
    "NaN": (b'{"input": {"query": "a"}, "wait": NaN}', 422, "not valid JSON"),
    "huge float": (b'{"input": {"query": "a"}, "wait": 1e999}', 422, "wait: is too large"),
    "huge integer": (b'{"input": {"query": "a"}, "wait": 1' + b"0" * 400 + b"}", 422, "wait"),
    "endless integer": (b'{"input": {"query": "a", "count": 1' + b"0" * 100_000 + b"}}", 422, "out of range"),
}


@pytest.mark.parametrize(("body", "status", "cause"), BODIES.values(), ids=BODIES)
def test_a_bad_body_gets_a_problem_document_that_names_the_cause(tenant, body, status, cause):
    code = {413: "too_large", 422: "invalid_input"}[status]
    assert cause in refusal(tenant.post(RUN, content=body), status, code)["detail"]


@pytest.mark.parametrize("path", ["/v1/jobs/job%00", "/v1/jobs?agent=%00", "/v1/jobs?agent=%ff", "/v1/jobs/%ed%a0%bd"])
def test_an_address_that_is_not_storable_text_is_refused(tenant, path):
    refusal(tenant.get(path), 422, "invalid_input")


def test_a_flood_of_unknown_fields_gets_a_short_answer_and_past_the_limit_is_not_validated(tenant):
    flood = dict.fromkeys(map(str, range(9_999)), 0)
    for body in ({"input": {"query": "a"}} | flood, {"input": {"query": "a"} | flood}):
        assert len(refusal(tenant.post(RUN, body), 422, "invalid_input")["errors"]) == 20
    problem = refusal(tenant.run("web.search", {"query": "a", "one more": 0} | flood), 413, "too_large")
    assert problem["detail"] == "input has more than the limit of 10,000 keys in one object."


def send_until_answered(client, framing):
    """Offers a body of 200 MB. Answers the problem's code, and how many MB went out before it came."""
    address, sent = urlsplit(client.url), 0
    with socket.create_connection((address.hostname, address.port), timeout=60) as connection:
        head = f"POST {RUN} HTTP/1.1\r\nHost: {address.netloc}\r\nAuthorization: Bearer {client.key}\r\n{framing}"
        connection.sendall(f"{head}\r\n\r\n".encode())
        while "chunked" in framing and sent < 200 and not select.select([connection], [], [], 0)[0]:
            connection.sendall(b"%x\r\n%s\r\n" % (MB, b" " * MB))
            sent += 1
        answer = http.client.HTTPResponse(connection)
        answer.begin()
        return json.load(answer)["code"], sent


def test_an_oversized_chunked_body_is_answered_soon_after_the_limit(tenant):
    code, sent = send_until_answered(tenant, "Transfer-Encoding: chunked")
    assert code == "too_large"
    assert 10 < sent < 60  # the sockets' buffers hold the difference


def test_a_body_declared_too_large_is_answered_before_any_of_it_is_sent(tenant):
    assert send_until_answered(tenant, f"Content-Length: {10 * MB + 1}") == ("too_large", 0)


def test_a_strangers_body_is_never_waited_for(gateway):
    assert send_until_answered(gateway.client("unknown"), "Content-Length: 100") == ("unauthorized", 0)


def test_a_body_of_exactly_the_limit_with_a_bom_and_curls_content_type_is_taken(tenant):
    body = '\ufeff{"input": {"query": "图表 🎨"}}\r\n'.encode().ljust(10 * MB)
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    assert ok(tenant.post("/v1/quote/web.search", content=body, headers=headers))["credits"] == 1


TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
)


def depth(value):
    items = value.values() if isinstance(value, dict) else value
    return 1 + max(map(depth, items), default=0) if isinstance(value, dict | list) else 0


@given(VALUES, st.booleans())
def test_the_parser_gives_back_any_value_within_the_depth_and_refuses_one_level_more(value, escaped):
    body = json.dumps([value], ensure_ascii=escaped).encode()
    assert parse_json(body, depth(value) + 1) == [value]
    with pytest.raises(TooLarge):
        parse_json(body, depth(value))


@given(VALUES, TEXT, st.sampled_from("\0\ud800\udbff\udc00\udfff"), st.booleans())
def test_the_parser_finds_what_cannot_be_stored_in_any_key_or_value(value, text, character, in_key):
    bad = {text + character: 1} if in_key else character + text
    with pytest.raises(InvalidInput):
        parse_json(json.dumps([value, {"in": [bad]}]).encode(), sys.maxsize)


@given(VALUES, st.integers(0, 100), st.binary(max_size=3))
def test_the_parser_reads_damaged_json_as_the_standard_library_does_or_refuses_it(value, at, damage):
    whole = json.dumps(value).encode()
    at %= len(whole)
    body = whole[:at] + damage + whole[at + 1 :]
    try:
        parsed = parse_json(body, 64)
    except InvalidInput:
        return
    assert parsed == json.loads(body)
