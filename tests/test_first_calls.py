"""Each capability, through the whole path: API, Postgres, Redis, a worker, a vendor and S3."""

import hashlib

from tests.support import media
from tests.support.client import ok
from tests.support.vendors import FLUX, GPT, VEO


def test_an_image_is_made_stored_and_charged(gateway, tenant, script):
    accepted = tenant.run("image.generate", {"prompt": script.prompt, "count": 2})
    job = ok(accepted, 202)
    assert accepted.headers["location"] == f"/v1/jobs/{job['id']}"
    assert (job["status"], job["credits"]) == ("queued", {"reserved": 20, "charged": 0})

    job = tenant.ended(job)
    assert (job["status"], job["model"], job["provider"]) == ("succeeded", "fal-image", "studio")
    assert script.accepted == [FLUX]
    for image in job["output"]["images"]:
        content = gateway.http.get(image["url"]).content
        assert content == media.image()
        assert (image["media_type"], image["width"], image["height"]) == ("image/png", 64, 48)
        assert (image["size"], image["sha256"]) == (len(content), hashlib.sha256(content).hexdigest())
    assert tenant.usage()["credits"] == {"limit": 100_000, "reserved": 0, "charged": 20, "remaining": 99_980}
    assert tenant.usage()["storage"]["used"] == 2 * len(media.image())


def test_a_caller_who_waits_gets_the_ended_job(tenant, script):
    response = tenant.run(
        "image.generate", {"prompt": script.prompt, "aspect_ratio": "16:9"}, model="openai-image", wait=50
    )
    (image,) = ok(response)["output"]["images"]
    assert (image["width"], image["height"]) == (1536, 864)
    assert script.accepted == [GPT]


def test_a_video_is_priced_by_the_second_and_measured(tenant, script):
    job = tenant.finish("video.generate", {"prompt": script.prompt, "seconds": 6})
    video = job["output"]["video"]
    assert (video["media_type"], video["width"], video["height"], video["seconds"]) == ("video/mp4", 320, 180, 6)
    assert job["credits"]["charged"] == 30
    assert script.accepted == [VEO]


def test_a_search_answers_in_the_same_call(tenant, script):
    job = ok(tenant.run("web.search", {"query": script.prompt, "count": 2}))
    assert job["output"]["results"] == [
        {
            "index": n,
            "title": f"Page {n}",
            "url": f"https://site-{n}.example/page",
            "snippet": "Its snippet.",
            "published_at": None,
        }
        for n in (1, 2)
    ]
    assert tenant.event_types(job) == ["job.queued", "job.started", "job.submitting", "job.submitted", "job.succeeded"]
