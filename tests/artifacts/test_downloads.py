from datetime import datetime, timedelta
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from yarl import URL

from capgate.infra.errors import RangeNotSatisfiable
from capgate.infra.s3 import PART_BYTES
from capgate.infra.vault import Vault
from capgate.runtime.artifacts.serving import requested_span
from tests.support import media
from tests.support.client import refusal

DIGITS = b"0123456789"


def test_a_link_is_the_gateways_own_lasts_a_week_and_works_on_any_process(gateway, tenant):
    artifact = tenant.upload(DIGITS)
    life = datetime.fromisoformat(artifact["url_expires_at"]) - datetime.fromisoformat(artifact["created_at"])
    assert round(life / timedelta(days=1)) == 7
    assert artifact["url"].startswith(f"{gateway.url}/files/")
    answer = gateway.http.get(artifact["url"].replace(*gateway.urls))
    assert (answer.status_code, answer.content) == (200, DIGITS)
    assert gateway.environment["CAPGATE_S3_ENDPOINT"] not in f"{artifact} {answer.headers}"
    assert URL(artifact["url"]).query["signature"] not in gateway.logs()


def test_a_link_that_was_changed_or_cut_short_is_refused(gateway, tenant):
    artifact, other = tenant.upload(DIGITS), tenant.upload(b"other")
    link = URL(artifact["url"])
    for changed in (
        artifact["url"][:-1],
        artifact["url"].replace(artifact["id"], other["id"]),
        artifact["url"].replace(tenant.id, gateway.tenant().id),
        link.update_query(expires=int(link.query["expires"]) + 1),
        link.update_query(expires="never", signature="签名"),
        link.with_query(None),
    ):
        refusal(gateway.http.get(str(changed)), 403, "forbidden")


def test_an_expired_link_says_how_to_get_a_new_one(gateway, tenant):
    artifact = tenant.upload(DIGITS)
    signature = Vault(gateway.environment["CAPGATE_SECRET_KEY"]).sign("links", f"{tenant.id}/{artifact['id']}/1000")
    link = URL(artifact["url"]).with_query(expires=1000, signature=signature)
    problem = refusal(gateway.http.get(str(link)), 403, "forbidden")
    assert "expired" in problem["detail"]
    assert "new link" in problem["hint"]


def test_links_stop_serving_while_their_tenant_is_suspended(gateway, tenant):
    link = tenant.upload(DIGITS)["url"]
    gateway.change(tenant, suspended=True)
    refusal(gateway.http.get(link), 403, "tenant_suspended")
    gateway.change(tenant, suspended=False)
    assert gateway.http.get(link).content == DIGITS


def test_head_gives_the_headers_of_get_and_no_body(gateway, tenant):
    artifact = tenant.upload(DIGITS, "digits.txt")
    whole = gateway.http.get(artifact["url"])
    for head in (gateway.http.head(artifact["url"]), tenant.request("HEAD", f"/v1/artifacts/{artifact['id']}/content")):
        assert (head.status_code, head.content) == (200, b"")
        for name in ("content-length", "content-type", "content-disposition", "etag", "accept-ranges"):
            assert head.headers[name] == whole.headers[name]


@pytest.mark.parametrize(
    ("asked", "status", "content_range", "body"),
    [
        ("bytes=0-0", 206, "bytes 0-0/10", b"0"),
        ("bytes=7-", 206, "bytes 7-9/10", b"789"),
        ("bytes=-2", 206, "bytes 8-9/10", b"89"),
        ("bytes=8-99", 206, "bytes 8-9/10", b"89"),
        ("bytes=0-1,4-5", 200, None, DIGITS),
        ("bytes=5-2", 200, None, DIGITS),
    ],
)
def test_one_range_is_served_and_any_other_request_gets_the_whole(gateway, tenant, asked, status, content_range, body):
    answer = gateway.http.get(tenant.upload(DIGITS)["url"], headers={"Range": asked})
    assert (answer.status_code, answer.headers.get("content-range"), answer.content) == (status, content_range, body)


def test_a_range_may_span_two_parts_of_an_object(gateway, tenant):
    link = tenant.upload(bytes(PART_BYTES - 5) + DIGITS)["url"]
    assert gateway.http.get(link, headers={"Range": "bytes=-10"}).content == DIGITS


def test_a_range_past_the_end_is_refused_with_the_size(gateway, tenant):
    answer = gateway.http.get(tenant.upload(DIGITS)["url"], headers={"Range": "bytes=10-"})
    refusal(answer, 416, "range_not_satisfiable")
    assert answer.headers["content-range"] == "bytes */10"


def test_validators_are_honoured(gateway, tenant):
    artifact = tenant.upload(DIGITS)
    etag = f'"{artifact["sha256"]}"'

    def status(**headers):
        return gateway.http.get(
            artifact["url"], headers={k.replace("_", "-"): v for k, v in headers.items()}
        ).status_code

    assert [status(if_none_match=held) for held in (etag, f'"a", W/{etag}', "*", '"a"')] == [304, 304, 304, 200]
    assert [status(range="bytes=1-", if_range=held) for held in (etag, f"W/{etag}", '"a"')] == [206, 200, 200]


@given(st.integers(1, 30), st.integers(0, 40), st.none() | st.integers(0, 40))
def test_a_range_selects_what_a_slice_would(size, first, more):
    header, stop = (f"bytes={first}-", None) if more is None else (f"bytes={first}-{first + more}", first + more + 1)
    if first < size:
        assert requested_span(header, size) == range(size)[first:stop]
    else:
        with pytest.raises(RangeNotSatisfiable):
            requested_span(header, size)


@given(st.text("0123456789-, ٣x", max_size=8), st.integers(0, 100))
def test_no_range_header_selects_bytes_outside_the_file(text, size):
    try:
        span = requested_span(f"bytes={text}", size)
    except RangeNotSatisfiable:
        return
    assert span is None or 0 <= span.start < span.stop <= size


@pytest.mark.parametrize(
    ("name", "content", "media_type", "shown"),
    [
        ("page.html", b"<script>alert(1)</script>", "text/html", "attachment"),
        ("logo.svg", b"<svg xmlns='http://www.w3.org/2000/svg' onload='alert(1)'/>", "image/svg+xml", "attachment"),
        ("fake.png", b"<script>alert(1)</script>", "application/octet-stream", "attachment"),
        ("real.html", media.image(), "image/png", "inline"),
    ],
    ids=["html", "svg", "html named as an image", "image named as html"],
)
def test_a_tenants_content_cannot_run_on_the_apis_origin(gateway, tenant, name, content, media_type, shown):
    artifact = tenant.upload(content, name)
    for answer in (gateway.http.get(artifact["url"]), tenant.get(f"/v1/artifacts/{artifact['id']}/content")):
        assert (answer.headers["content-type"], answer.headers["x-content-type-options"]) == (media_type, "nosniff")
        assert answer.headers["content-security-policy"].startswith("sandbox; default-src 'none';")
        assert answer.headers["content-disposition"].startswith(f"{shown};")


@pytest.mark.parametrize(
    ("name", "saved_as", "in_ascii"),
    [
        ("图表🎨.png", "图表🎨.png", "___.png"),
        ('say "hi"; 100%2F?#.txt', 'say "hi"; 100%2F?#.txt', "say _hi__ 100_2F__.txt"),
        ("../reports/q1.csv", "q1.csv", "q1.csv"),
        ("C:\\Users\\me\\cv.doc", "cv.doc", "cv.doc"),
        ("..", "file", "file"),
    ],
)
def test_a_name_is_kept_in_postgres_alone_and_downloads_safely(gateway, tenant, name, saved_as, in_ascii):
    artifact = tenant.upload(DIGITS, name)
    assert artifact["name"] == name
    _, plain, encoded = gateway.http.get(artifact["url"]).headers["content-disposition"].split("; ")
    assert (plain, unquote(encoded)) == (f'filename="{in_ascii}"', f"filename*=UTF-8''{saved_as}")
    stored = gateway.s3().head_object(
        Bucket=gateway.environment["CAPGATE_S3_BUCKET"], Key=f"{tenant.id}/{artifact['id']}"
    )
    assert (stored["Metadata"], stored.get("ContentDisposition")) == ({}, None)
