"""Inputs of type file, by way of `video.generate`'s first frame, and the links that vendors return."""

import pytest

from tests.support import media
from tests.support.client import ok, refusal
from tests.support.loopback import endless, reply
from tests.support.receiver import Tripwire
from tests.support.vendors import fal
from tests.support.waiting import eventually

FRAME = media.noise()


def animate(script, frame):
    return "video.generate", {"prompt": script.prompt, "seconds": 4, "first_frame": frame}


def assert_the_vendor_got_the_bytes(script):
    (submit,) = script.seen["submit"]
    assert media.data_uri(FRAME) in submit.json.values()


def assert_failed_for_free(job, script, code):
    assert (job["status"], job["error"]["code"], job["credits"]["charged"]) == ("failed", code, 0), job["error"]
    assert script.seen["submit"] == []


@pytest.mark.parametrize("field", ["id", "url"])
def test_an_artifact_goes_in_by_its_id_or_by_its_link_which_the_guard_would_refuse(tenant, script, field):
    tenant.succeed(*animate(script, tenant.upload(FRAME)[field]))
    assert_the_vendor_got_the_bytes(script)


def test_one_of_our_links_is_still_verified(tenant, script):
    job = tenant.finish(*animate(script, tenant.upload(FRAME)["url"][:-1]))
    assert_failed_for_free(job, script, "forbidden")


def test_another_tenants_artifact_is_not_found(gateway, tenant, script):
    problem = refusal(tenant.run(*animate(script, gateway.tenant().upload(FRAME)["id"])), 404, "not_found")
    assert problem["errors"][0]["field"] == "input.first_frame"
    assert tenant.all("/v1/jobs") == []


def test_a_url_is_fetched_through_redirects_and_typed_by_its_bytes(tenant, script, receiver):
    receiver.always("/frame", reply(200, body=FRAME, content_type="text/plain"))
    tenant.succeed(*animate(script, receiver.always("/short", reply(302, headers={"Location": "/frame"}))))
    assert_the_vendor_got_the_bytes(script)
    assert [seen.path for seen in receiver.seen] == ["/short", "/frame"]


def test_a_data_uri_becomes_an_artifact(tenant, script):
    job = tenant.finish(*animate(script, media.data_uri(FRAME, "image/jpeg")))
    assert_the_vendor_got_the_bytes(script)
    artifact = ok(tenant.get(f"/v1/artifacts/{job['input']['first_frame']}"))
    assert (artifact["name"], artifact["media_type"], artifact["size"]) == ("first_frame.png", "image/png", len(FRAME))


@pytest.mark.parametrize(
    ("limits", "code"), [({"monthly_credits": 1}, "budget_exceeded"), ({"storage_bytes": 10}, "storage_exceeded")]
)
def test_a_refused_run_leaves_nothing_of_its_data_uri(gateway, script, limits, code):
    tenant = gateway.tenant(**limits)
    refusal(tenant.run(*animate(script, media.data_uri(FRAME))), 402, code)
    assert tenant.all("/v1/artifacts") == tenant.all("/v1/jobs") == []
    assert tenant.usage()["storage"]["used"] == 0
    eventually(lambda: gateway.objects(tenant) == [])


@pytest.mark.parametrize("frame", ["./frame.png", "data:image/png;base64,!", "http://name:password@127.0.0.2/"])
def test_what_is_not_a_file_is_refused_by_field(tenant, script, frame):
    problem = refusal(tenant.run(*animate(script, frame)), 422, "invalid_input")
    assert problem["errors"][0]["field"] == "input.first_frame"


@pytest.mark.parametrize("content", [FRAME[:-500], b"<html>Sign in</html>", media.mp4()], ids=["cut", "html", "video"])
def test_a_file_that_is_not_a_whole_image_fails_before_any_submit(tenant, script, content):
    job = tenant.finish(*animate(script, tenant.upload(content, "frame.png")["id"]))
    assert_failed_for_free(job, script, "unsupported_type")
    assert "input.first_frame" in job["error"]["detail"]


@pytest.mark.parametrize(
    ("answer", "code"),
    [(reply(404), "fetch_failed"), (reply(200, body=bytes(26 * 2**20)), "too_large"), (endless(FRAME), "too_large")],
    ids=["missing", "oversize", "endless"],
)
def test_a_url_that_gives_no_usable_file_fails_before_any_submit(tenant, script, receiver, answer, code):
    assert_failed_for_free(tenant.finish(*animate(script, receiver.always("/frame", answer))), script, code)


@pytest.mark.parametrize("route", ["address", "name", "redirect"])
def test_a_guarded_url_is_never_dialled(tenant, script, receiver, route):
    with Tripwire("127.0.0.1") as guarded:
        url = {
            "address": guarded.url,
            "name": f"http://localhost:{guarded.port}",
            "redirect": receiver.always("/hop", reply(307, headers={"Location": guarded.url})),
        }[route]
        job = tenant.finish(*animate(script, url))
        assert not guarded.tripped
    assert_failed_for_free(job, script, "blocked_address")
    assert "CAPGATE_OUTBOUND_ALLOW" in job["error"]["detail"]


def test_a_link_that_a_vendor_returns_is_guarded_too(tenant, script):
    with Tripwire() as guarded:
        script.always("fal", "result", fal.images(f"{guarded.url}/0.png"))
        job = tenant.finish("image.generate", {"prompt": script.prompt}, model="fal-image")
        assert not guarded.tripped
    assert (job["status"], job["credits"]["charged"]) == ("failed", 0)
    assert "CAPGATE_OUTBOUND_ALLOW" in job["error"]["detail"]


def test_a_vendors_file_is_copied_without_its_key_and_its_link_stays_with_us(gateway, tenant, script, receiver):
    script.always("fal", "result", fal.images(receiver.serve("/0.png", FRAME)))
    job = tenant.finish("image.generate", {"prompt": script.prompt})
    assert gateway.http.get(job["output"]["images"][0]["url"]).content == FRAME
    (download,) = receiver.seen
    assert "authorization" not in download.headers
    assert receiver.url not in f"{job} {tenant.events(job)}"


@pytest.mark.parametrize("content", [FRAME[:-500], b"<html>Expired</html>"], ids=["cut", "html"])
def test_a_job_does_not_succeed_with_a_file_that_is_not_what_it_claims(gateway, tenant, script, receiver, content):
    script.always("fal", "result", fal.images(receiver.serve("/0.png", FRAME), receiver.serve("/1.png", content)))
    job = tenant.finish("image.generate", {"prompt": script.prompt, "count": 2}, model="fal-image")
    assert (job["status"], job["credits"]["charged"], tenant.all("/v1/artifacts")) == ("failed", 0, [])
    eventually(lambda: gateway.objects(tenant) == [])
