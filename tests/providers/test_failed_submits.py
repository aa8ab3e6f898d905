"""What follows a failed submit depends on what is known of the work. No model is ever paid twice for one job."""

import socket

import pytest

from tests.support.gateway import Gateway
from tests.support.loopback import Gate, after_working, hang_up, reply
from tests.support.vendors import FLUX, GPT, fal, openai

MODEL = {"fal": "fal-image", "openai": "openai-image"}
UPSTREAM = {"fal": FLUX, "openai": GPT}


def cases(**by_vendor):
    return pytest.mark.parametrize(
        ("vendor", "fault", "words"),
        [
            pytest.param(vendor, fault, words, id=f"{vendor}-{words}")
            for vendor, faults in by_vendor.items()
            for fault, words in faults
        ],
    )


def draw(tenant, script, **fields):
    return tenant.finish("image.generate", {"prompt": script.prompt}, **fields)


def noted(tenant, job, type):
    return [event["data"] for event in tenant.events(job) if event["type"] == type]


def assert_failed_for_free(tenant, job, code, words):
    assert (job["status"], job["error"]["code"], job["credits"]["charged"]) == ("failed", code, 0)
    assert words in job["error"]["detail"]
    credits = tenant.usage()["credits"]
    assert (credits["reserved"], credits["charged"]) == (0, 0)


@cases(
    fal=[(fal.CONCURRENCY_LIMIT, "429"), (fal.UNAVAILABLE, "503")],
    openai=[(openai.rate_limited(), "Too many images"), (openai.SLOW_DOWN, "Slow down"), (openai.OVERLOADED, "503")],
)
def test_a_busy_model_is_asked_again(tenant, script, vendor, fault, words):
    script.next(vendor, "submit", fault, fault)
    job = draw(tenant, script, model=MODEL[vendor])
    assert job["status"] == "succeeded"
    assert (len(script.seen["submit"]), script.accepted) == (3, [UPSTREAM[vendor]])
    failures = noted(tenant, job, "job.attempt_failed")
    assert [(each["outcome"], words in each["reason"]) for each in failures] == [("busy", True)] * 2


def test_models_that_stay_busy_are_given_up_on(tenant, script):
    script.always("fal", "submit", fal.UNAVAILABLE).always("openai", "submit", openai.SLOW_DOWN)
    job = draw(tenant, script)
    assert_failed_for_free(tenant, job, "provider_unavailable", "openai-image: it answered 429")
    assert len(script.seen["submit"]) == 2 * (1 + len(noted(tenant, job, "job.retry_scheduled"))) == 12


@cases(
    fal=[
        (fal.CRASHED, "500"),
        (fal.BAD_KEY, "operator's key"),
        (fal.NO_CREDIT, "out of credit"),
        (fal.NO_SUCH_MODEL, "404"),
    ],
    openai=[
        (openai.CRASHED, "500"),
        (openai.BAD_KEY, "operator's key"),
        (openai.NO_CREDIT, "out of credit"),
        (openai.NO_QUOTA, "is out of credit"),
        (openai.NO_SUCH_MODEL, "no such model"),
        (openai.images(), "gave no image"),
    ],
)
def test_a_model_that_cannot_do_the_work_is_not_asked_again(tenant, script, vendor, fault, words):
    script.next(vendor, "submit", fault)
    assert_failed_for_free(tenant, draw(tenant, script, model=MODEL[vendor]), "provider_unavailable", words)
    assert len(script.seen["submit"]) == 1


@pytest.mark.parametrize(
    "fault",
    [fal.CONCURRENCY_LIMIT, fal.UNAVAILABLE, fal.CRASHED, fal.BAD_KEY, fal.NO_CREDIT, fal.NO_SUCH_MODEL],
    ids=["429", "503", "500", "bad key", "no credit", "no such model"],
)
def test_the_next_model_takes_over_and_raises_the_reservation(tenant, script, fault):
    script.next("fal", "submit", fault)
    job = draw(tenant, script)
    assert (job["model"], job["provider"], job["credits"]) == ("openai-image", "lab", {"reserved": 20, "charged": 20})
    assert (len(script.seen["submit"]), script.accepted) == (2, [GPT])
    assert tenant.usage()["credits"] == {"limit": 100_000, "reserved": 0, "charged": 20, "remaining": 99_980}


@cases(fal=[(fal.CONTENT_POLICY, "was flagged")], openai=[(openai.MODERATED, "safety system")])
def test_refused_content_goes_to_no_other_vendor(make_first, script, vendor, fault, words):
    script.next(vendor, "submit", fault)
    tenant = make_first(vendor)
    assert_failed_for_free(tenant, draw(tenant, script), "content_refused", words)
    assert len(script.seen["submit"]) == 1


@cases(fal=[(fal.BAD_INPUT, "start_image_url: The image is too small")], openai=[(openai.BAD_INPUT, "png or webp")])
def test_rejected_input_goes_to_no_other_vendor(make_first, script, vendor, fault, words):
    script.next(vendor, "submit", fault)
    tenant = make_first(vendor)
    assert_failed_for_free(tenant, draw(tenant, script), "provider_rejected", words)
    assert len(script.seen["submit"]) == 1


LOST_ANSWERS = [
    (hang_up, "the connection broke"),
    (reply(502, body=b"<h1>Bad Gateway</h1>"), "502"),
    (fal.START_TIMEOUT, "504"),
    (reply(200, body=b"<html>"), "do not understand"),
]


@cases(fal=LOST_ANSWERS, openai=LOST_ANSWERS)
def test_work_that_may_have_been_taken_is_never_sent_again(make_first, script, vendor, fault, words):
    script.next(vendor, "submit", after_working(fault))
    tenant = make_first(vendor)
    assert_failed_for_free(tenant, draw(tenant, script), "outcome_unknown", words)
    assert (len(script.seen["submit"]), script.accepted) == (1, [UPSTREAM[vendor]])


def test_a_submit_that_is_never_answered_is_never_sent_again(launch, script):
    script.next("fal", "submit", Gate())
    tenant = launch(vendor_timeout_seconds=5).tenant()
    assert_failed_for_free(tenant, draw(tenant, script), "outcome_unknown", "no answer came in time")
    assert (len(script.seen["submit"]), script.accepted) == (1, [FLUX])


def test_a_cheaper_fallback_is_charged_at_its_own_price(make_first, script):
    script.next("openai", "submit", openai.NO_CREDIT)
    tenant = make_first("openai")
    job = draw(tenant, script)
    assert (job["model"], job["credits"], script.accepted) == ("fal-image", {"reserved": 20, "charged": 10}, [FLUX])
    assert tenant.usage()["credits"]["remaining"] == 99_990


@pytest.mark.parametrize(
    ("limits", "fields", "words"),
    [({}, {"max_credits": 19}, "more than max_credits"), ({"monthly_credits": 19}, {}, "more than the budget")],
)
def test_a_fallback_that_costs_too_much_is_skipped(gateway, script, limits, fields, words):
    tenant = gateway.tenant(**limits)
    script.next("fal", "submit", fal.CRASHED)
    job = draw(tenant, script, **fields)
    assert_failed_for_free(tenant, job, "provider_unavailable", words)
    assert [each["model"] for each in noted(tenant, job, "job.model_skipped")] == ["openai-image"]
    assert len(script.seen["submit"]) == 1


def test_the_first_model_keeps_its_price_after_a_dearer_one_was_tried(tenant, script):
    script.next("fal", "submit", fal.UNAVAILABLE).next("openai", "submit", openai.OVERLOADED)
    assert draw(tenant, script)["credits"] == {"reserved": 20, "charged": 10}
    assert script.accepted == [FLUX]


@cases(
    fal=[
        (fal.platform_error(429, "Later.", headers={"Retry-After": "120"}), "header"),
        (fal.platform_error(429, "Try again in 120 seconds."), "body"),
    ],
    openai=[
        (openai.rate_limited(120), "header"),
        (openai.error(429, "Later.", headers={"retry-after-ms": "120000", "Retry-After": "1"}), "milliseconds"),
    ],
)
def test_the_wait_that_a_vendor_asks_for_is_kept(tenant, script, vendor, fault, words):
    script.next(vendor, "submit", fault)
    job = tenant.start("image.generate", {"prompt": script.prompt}, model=MODEL[vendor])
    assert 60 < tenant.wait_for_event(job, "job.retry_scheduled")["data"]["seconds"] <= 120
    assert tenant.post(f"/v1/jobs/{job['id']}/cancel").json()["credits"]["charged"] == 0
    assert len(script.seen["submit"]) == 1


def test_a_wait_that_would_outlast_the_job_ends_it_at_once(tenant, script):
    script.next("openai", "submit", openai.rate_limited(86_400))
    assert_failed_for_free(tenant, draw(tenant, script, model="openai-image"), "provider_unavailable", "429")


def test_vendors_that_cannot_be_reached_are_passed_over_or_retried(launch, vendors, script):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))  # ours, and not listening
        nowhere = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        config = vendors.config().replace(f'"{vendors.fal.url}"', f'"{nowhere}"')
        tenant = launch(config=config.replace(f"{vendors.searxng.url}/searxng", nowhere)).tenant()
        assert (draw(tenant, script)["model"], script.accepted) == ("openai-image", [GPT])
        assert tenant.finish("web.search", {"query": script.prompt})["provider"] == "backup"

        job = draw(tenant, script, model="fal-image")
    assert (job["error"]["code"], job["credits"]["charged"]) == ("provider_unavailable", 0)
    assert [each["reason"] for each in noted(tenant, job, "job.attempt_failed")] == ["no connection could be made"] * 6


@pytest.fixture(scope="module")
def openai_first(services, vendors, tmp_path_factory):
    first, second = (line for line in vendors.config().splitlines(keepends=True) if "image.generate" in line)
    config = vendors.config().replace(first + second, second + first)
    with Gateway(services, tmp_path_factory.mktemp("openai-first"), config) as running:
        yield running


@pytest.fixture
def make_first(request):
    """A tenant for whom this vendor is the preferred one, and the other its fallback."""
    return lambda vendor: request.getfixturevalue("gateway" if vendor == "fal" else "openai_first").tenant()
