"""Once a vendor has the work, only polls and downloads are repeated, and success means that the bytes are ours."""

import json

import pytest
from aiohttp import web

from tests.support import media
from tests.support.gateway import ALLOWED_HOST
from tests.support.loopback import LoopbackServer, Seen, as_usual, hang_up, reply
from tests.support.vendors import FLUX, GPT, fal, openai
from tests.support.waiting import eventually

PICTURE = media.data_uri(media.image())


def draw(tenant, script, count=1, **fields):
    return tenant.finish("image.generate", {"prompt": script.prompt, "count": count}, **fields)


def named(**faults):
    return pytest.mark.parametrize("fault", faults.values(), ids=faults)


@pytest.fixture
def other_host():
    """A host that the guard allows, but that is not the vendor's. It serves an image, and keeps what it is sent."""

    async def serve(request):
        server.seen.append(await Seen.of(request))
        return web.Response(body=media.image())

    with LoopbackServer([web.route("*", "/{path:.*}", serve)], ALLOWED_HOST) as server:
        server.seen = []
        yield server


@pytest.mark.parametrize("stage", ["status", "result", "download"])
def test_a_failed_poll_or_download_is_repeated_but_not_the_submit(tenant, script, stage):
    script.next("fal", stage, fal.START_TIMEOUT, fal.CONCURRENCY_LIMIT, fal.UNAVAILABLE, hang_up, fal.CRASHED)
    job = draw(tenant, script)
    assert (job["status"], job["credits"]["charged"], script.accepted) == ("succeeded", 10, [FLUX])
    assert len(script.seen[stage]) == 6


def test_a_poll_waits_as_long_as_it_is_told(tenant, script):
    script.next("fal", "status", fal.platform_error(429, "Later.", headers={"Retry-After": "120"}))
    job = tenant.start("image.generate", {"prompt": script.prompt})
    assert tenant.wait_for_event(job, "job.poll_failed")["data"]["retry_in"] == 120
    tenant.post(f"/v1/jobs/{job['id']}/cancel")


def test_a_request_that_is_only_now_and_then_not_found_is_not_given_up(tenant, script):
    in_progress = reply(202, {"status": "IN_PROGRESS"})
    script.next("fal", "status", *[fal.RESULT_GONE, in_progress] * 3)
    assert (draw(tenant, script)["model"], script.accepted) == ("fal-image", [FLUX])


@pytest.mark.parametrize(
    ("fault", "code", "words"),
    [
        (fal.BAD_INPUT, "provider_rejected", "too small"),
        (fal.CONTENT_POLICY, "content_refused", "was flagged"),
        (fal.images(PICTURE, flagged=[True]), "content_refused", "safety checker"),
    ],
)
def test_completed_work_whose_result_is_a_refusal_fails_with_the_reason(tenant, script, fault, code, words):
    script.always("fal", "result", fault)
    job = draw(tenant, script)
    assert (job["error"]["code"], job["credits"]["charged"], script.accepted) == (code, 0, [FLUX])
    assert words in job["error"]["detail"]


@named(
    crashed={"status": fal.completed_with_error(), "result": fal.START_TIMEOUT},
    request_lost={"status": fal.RESULT_GONE},
    result_expired={"result": fal.RESULT_GONE},
    result_stays_500={"result": fal.CRASHED},
    result_unreadable={"result": reply(200, {"images": 7})},
    no_images={"result": fal.images()},
    bad_base64={"result": fal.images("data:image/png;base64,%%%")},
    not_a_link={"result": fal.images("image.png")},
    link_expired={"download": reply(404)},
    html={"download": reply(200, body=b"<html>Sign in</html>", content_type="image/png")},
    truncated={"download": reply(200, body=media.image(900, 900)[:1500], content_type="image/png")},
    empty={"download": reply(200, body=b"")},
    a_video={"download": reply(200, body=media.mp4())},
)
def test_work_that_gave_no_image_goes_to_the_next_model(tenant, script, fault):
    for stage, answer in fault.items():
        script.always("fal", stage, answer)
    job = draw(tenant, script)
    assert (job["model"], job["credits"]["charged"], script.accepted) == ("openai-image", 20, [FLUX, GPT])
    assert [each["id"] for each in tenant.all("/v1/artifacts")] == [job["output"]["images"][0]["id"]]


def test_a_truncated_video_fails_its_job_for_free(tenant, script):
    script.always("fal", "download", reply(200, body=media.mp4()[:-100], content_type="video/mp4"))
    job = tenant.finish("video.generate", {"prompt": script.prompt})
    assert (job["error"]["code"], job["credits"]["charged"]) == ("provider_unavailable", 0)
    assert "cut short" in job["error"]["detail"]
    assert tenant.usage()["storage"]["used"] == 0


def test_one_bad_download_among_several_leaves_no_extra_artifact(tenant, script):
    script.next("fal", "download", as_usual, reply(200, body=b"<html>"))
    job = draw(tenant, script, count=2)
    assert (len(job["output"]["images"]), len(tenant.all("/v1/artifacts")), script.accepted) == (2, 2, [FLUX])


@named(
    list_of_files=fal.images(PICTURE),
    list_of_strings=reply(200, {"images": [PICTURE]}),
    one_file=reply(200, {"images": None, "image": {"url": PICTURE}}),
    one_string=reply(200, {"image": PICTURE}),
    mislabelled=fal.images(media.data_uri(media.image(), "text/html")),
)
def test_output_may_come_as_a_data_uri_in_any_usual_shape(gateway, tenant, script, fault):
    script.always("fal", "result", fault)
    (image,) = draw(tenant, script, model="fal-image")["output"]["images"]
    assert (image["media_type"], gateway.http.get(image["url"]).content) == ("image/png", media.image())


@pytest.mark.parametrize(
    ("vendor", "stage", "fault", "images", "charged"),
    [
        ("fal", "result", fal.images(PICTURE), 1, 10),
        ("fal", "result", fal.images(*[PICTURE] * 3, flagged=[False, True, False]), 2, 20),
        ("fal", "result", fal.images(*[PICTURE] * 5), 3, 30),
        ("openai", "submit", openai.images(media.image()), 1, 20),
    ],
)
def test_only_the_images_asked_for_and_given_are_charged(tenant, script, vendor, stage, fault, images, charged):
    script.always(vendor, stage, fault)
    job = draw(tenant, script, count=3, model=f"{vendor}-image")
    assert (len(job["output"]["images"]), job["credits"]["charged"]) == (images, charged)
    assert tenant.usage()["credits"]["remaining"] == 100_000 - charged


@named(already_completed=fal.ALREADY_COMPLETED, not_found=fal.CANCEL_NOT_FOUND)
def test_a_cancel_that_comes_too_late_for_the_vendor_is_not_repeated(gateway, tenant, script, fault):
    script.always("fal", "cancel", fault).working = True
    job = tenant.start("image.generate", {"prompt": script.prompt})
    tenant.wait_for_event(job, "job.submitted")
    tenant.post(f"/v1/jobs/{job['id']}/cancel")
    eventually(lambda: gateway.sql("SELECT 1 FROM jobs WHERE id = $1 AND due_at IS NULL", job["id"]))
    assert [seen.method for seen in script.seen["cancel"]] == ["PUT"]


@named(
    succeeds=as_usual,
    bad_key=fal.BAD_KEY,
    quotes_them=fal.model_error(422, "value_error", f"{fal.KEY} may not read HTTPS://cdn.example/files/1?token=x"),
)
def test_no_key_or_vendor_link_reaches_a_job_its_events_or_the_logs(gateway, vendors, tenant, script, fault):
    script.next("fal", "submit", fault).next("fal", "download", reply(404)).next("openai", "submit", openai.BAD_KEY)
    job = draw(tenant, script)
    shown = json.dumps([job, tenant.events(job)]) + gateway.logs()
    for secret in (fal.KEY, openai.KEY, f"{vendors.fal.url}/", f"{vendors.openai.url}/", "cdn.example"):
        assert secret not in shown
    stored = str(gateway.sql("SELECT jobs::text FROM jobs WHERE id = $1", job["id"])[0][0])
    assert fal.KEY not in stored


@pytest.mark.parametrize(("vendor", "stage"), [("fal", "submit"), ("fal", "status"), ("openai", "submit")])
def test_the_key_never_follows_a_redirect(tenant, script, other_host, vendor, stage):
    script.next(vendor, stage, reply(307, headers={"Location": f"{other_host.url}/moved"}))
    job = draw(tenant, script, model=f"{vendor}-image")
    assert any("answered 307" in event["data"].get("reason", "") for event in tenant.events(job))
    assert other_host.seen == []


def test_the_key_never_goes_to_a_foreign_status_url(tenant, script, other_host):
    script.next("fal", "submit", fal.ticket_pointing_to(other_host.url))
    assert (draw(tenant, script)["status"], script.accepted, other_host.seen) == ("succeeded", [FLUX], [])


def test_files_are_fetched_from_any_allowed_host_without_a_key(tenant, script, other_host):
    script.next("fal", "download", reply(302, headers={"Location": f"{other_host.url}/1.png"}))
    script.next("openai", "submit", openai.images(f"{other_host.url}/2.png"))
    assert [draw(tenant, script, model=model)["status"] for model in ("fal-image", "openai-image")] == ["succeeded"] * 2
    fetches = [*script.seen["download"], *other_host.seen]
    assert [seen.headers.get("authorization") for seen in fetches] == [None] * 3


def test_a_link_to_a_private_address_other_than_the_vendors_is_refused(vendors, tenant, script):
    script.next("fal", "result", fal.images(f"{vendors.searxng.url}/searxng/search?q={script.prompt}"))
    job = draw(tenant, script)
    assert (job["error"]["code"], job["credits"]["charged"], script.seen["search"]) == ("blocked_address", 0, [])


def test_a_vendors_words_are_cleaned_before_they_are_stored(tenant, script):
    script.next("fal", "result", fal.model_error(422, "value_error", "nul \x00 half \ud800"))
    assert draw(tenant, script)["error"]["detail"].endswith("nul \ufffd half \ufffd")


def test_traceparent_goes_to_each_vendor(tenant, script):
    headers = {"traceparent": "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"}
    script.next("fal", "submit", fal.CRASHED)
    draw(tenant, script, headers=headers)
    tenant.finish("web.search", {"query": script.prompt}, headers=headers)
    sent = [seen.headers["traceparent"] for seen in (*script.seen["submit"], *script.seen["search"])]
    assert sent == [headers["traceparent"]] * 3


def test_a_waiting_job_keeps_its_price_when_the_file_changes(launch, vendors, script):
    gateway = launch(workers=0)
    tenant = gateway.tenant()
    image = tenant.start("image.generate", {"prompt": script.prompt})
    video = tenant.start("video.generate", {"prompt": script.prompt})

    dearer = vendors.config().replace("credits = 10", "credits = 99")
    longer = 'credits = 5, fields = { prompt.to = "prompt", seconds = { to = "duration", default = 60 } }'
    (gateway.folder / "capgate.toml").write_text(dearer.replace("credits = 5", longer))
    gateway.restart_api()
    gateway.start_worker()

    assert tenant.ended(image)["credits"] == {"reserved": 10, "charged": 10}
    # Eight seconds were priced, so sixty are not bought.
    assert "no longer configured" in tenant.ended(video)["error"]["detail"]
    assert script.accepted == [FLUX]
    assert draw(tenant, script)["credits"]["charged"] == 99
