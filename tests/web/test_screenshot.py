"""What `web.screenshot` shows of a page, and what it says is wrong with it."""

import io

import pytest
from PIL import Image

from tests.support import needs
from tests.support.client import refusal
from tests.support.loopback import reply

HEAD = '<!doctype html><meta charset=utf-8><meta name=viewport content="width=device-width, initial-scale=1">'
HEAD += "<style>body { margin: 0 }</style>"
RED, GREEN, BLUE = (255, 0, 0), (0, 255, 0), (0, 0, 255)


@pytest.fixture(autouse=True)
def _chromium():
    needs.chromium()


def page(receiver, body, *, head=HEAD, status=200, headers=None):
    return receiver.always("/", reply(status, body=head + body, content_type="text/html", headers=headers))


def png(colour):
    Image.new("RGB", (100, 100), colour).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def pictures(gateway, output):
    return [Image.open(io.BytesIO(gateway.http.get(image["url"]).content)).convert("RGB") for image in output["images"]]


def messages(output, kind):
    return [problem["message"] for problem in output["problems"] if problem["kind"] == kind]


def test_a_sound_page_gives_its_first_screen_and_no_problems(gateway, tenant, receiver):
    receiver.always("/favicon.ico", reply(404))
    url = page(receiver, "<div style='height: 3000px; background: red'></div><script>console.warn('Fine')</script>")
    job = tenant.finish("web.screenshot", {"url": url})
    assert (job["status"], job["model"], job["credits"]["charged"]) == ("succeeded", "local-screenshot", 2), job
    (picture,) = pictures(gateway, job["output"])
    assert (picture.size, picture.getpixel((1279, 799))) == ((1280, 800), RED)
    assert job["output"]["problems"] == []


def test_each_fault_of_a_page_is_listed_once_and_a_flood_hides_none(tenant, receiver):
    receiver.always("/gone.png", reply(404))
    body = """<img src=gone.png><img src=gone.png>
        <main><div class="hero wide" style="width: 900px"><p>Wide</p></div>
        <p id=word>WWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWW</p>
        <pre style="overflow: auto"><code style="display: block; width: 2000px">Scrolls by itself</code></pre></main>
        <script>alert('Hello'); for (let n = 0; n < 50; n++) console.error('Fault\\0', n)</script>
        <script>missing()</script>"""
    output = tenant.succeed("web.screenshot", {"url": page(receiver, body), "width": 390, "full_page": True})

    assert [(image["width"], image["height"]) for image in output["images"]] == [(390, 844)]
    (failed,) = [problem for problem in output["problems"] if problem["kind"] == "failed_request"]
    assert (failed["url"], failed["code"]) == (f"{receiver.url}/gone.png", "fetch_failed")
    assert "answered 404" in failed["message"]
    assert messages(output, "console_error") == [f"Fault\ufffd {n}" for n in range(20)]
    assert messages(output, "more") == ["Only the first 20 of the kind console_error are listed."]
    (exception,) = messages(output, "exception")
    assert exception.startswith(f"Uncaught ReferenceError: missing is not defined (at {receiver.url}/:")
    box, word = messages(output, "overflow")
    assert "body > main > div.hero.wide reaches 510 px past the edge" in box
    assert "p#word reaches" in word


@pytest.mark.parametrize("full_page", [False, True])
def test_a_phone_shrinks_a_page_that_has_no_viewport_tag(gateway, tenant, receiver, full_page):
    body = """<body style="margin: 0"><style>@media (pointer: coarse) { div { background: red } }</style>
        <div style="width: 490px; height: 4900px"></div>"""
    url = page(receiver, body, head="<!doctype html>")
    output = tenant.succeed("web.screenshot", {"url": url, "width": 390, "full_page": full_page})
    (picture,) = pictures(gateway, output)
    assert picture.size == (390, 1950 if full_page else 844)
    assert [picture.getpixel((x, 800)) == RED for x in (190, 200)] == [True, False]
    assert [problem["kind"] for problem in output["problems"]] == ["no_viewport"]
    assert "Mobile" in receiver.at("/")[0].headers["user-agent"]


def test_a_very_tall_page_is_split_then_cut_and_its_lazy_images_show(gateway, tenant, receiver):
    receiver.serve("/green.png", png(GREEN))
    receiver.serve("/blue.png", png(BLUE))
    body = """<div style="height: 100000px"></div><style>img { position: absolute; width: 99px; height: 99px }</style>
        <img loading=lazy src=green.png style="top: 16000px"><img id=late style="top: 8000px">
        <script>new IntersectionObserver(([seen]) => { if (seen.isIntersecting) late.src = 'blue.png' }).observe(late)
        </script>"""
    output = tenant.succeed("web.screenshot", {"url": page(receiver, body), "width": 320, "full_page": True})
    strips = pictures(gateway, output)
    assert [strip.size for strip in strips] == [(320, 8000)] * 4
    assert [strip.getpixel((50, 50)) for strip in strips[1:3]] == [BLUE, GREEN]
    assert messages(output, "cut") == ["The page is 100000 px tall, and the images show its first 32000 px."]


def test_an_error_page_that_forbids_scripts_is_shown_with_its_status(gateway, tenant, receiver):
    url = page(receiver, "<body bgcolor=red>Not here", status=404, headers={"Content-Security-Policy": "sandbox"})
    output = tenant.succeed("web.screenshot", {"url": url})
    assert pictures(gateway, output)[0].getpixel((600, 600)) == RED
    assert [(problem["url"], "404" in problem["message"]) for problem in output["problems"]] == [(url, True)]


def test_our_own_link_is_photographed_though_the_guard_refuses_our_address(gateway, tenant):
    output = tenant.succeed("web.screenshot", {"url": tenant.upload(png(GREEN), "green.png")["url"]})
    assert pictures(gateway, output)[0].getpixel((640, 400)) == GREEN
    assert output["problems"] == []


@pytest.mark.parametrize("content_type", ["application/zip", "application/pdf"])
def test_a_file_that_is_no_page_is_refused_and_not_charged(tenant, receiver, content_type):
    url = receiver.always("/file", reply(200, body=bytes(100), content_type=content_type))
    job = tenant.finish("web.screenshot", {"url": url})
    assert (job["error"]["code"], job["credits"]["charged"]) == ("unsupported_type", 0)


def test_any_version_of_a_locked_site_is_shown_to_its_own_tenant_alone(gateway, tenant):
    site = f"shot-{tenant.id[-8:].lower()}"
    for colour, publish in ((RED, True), (GREEN, False)):
        files = [
            {"path": "index.html", "text": HEAD},
            {"path": "über uns/index.html", "text": HEAD + "<img src=/dot.png>"},
            {"path": "dot.png", "source": tenant.upload(png(colour), "dot.png")["id"]},
        ]
        tenant.succeed("page.deploy", {"site": site, "files": files, "publish": publish, "password": "open sesame"})

    for version, colour in ((1, RED), (2, GREEN)):
        output = tenant.succeed("web.screenshot", {"site": site, "version": version, "path": "/über uns"})
        assert (pictures(gateway, output)[0].getpixel((50, 50)), output["problems"]) == (colour, [])
    assert tenant.finish("web.screenshot", {"site": site, "version": 3})["error"]["code"] == "not_found"
    assert gateway.tenant().finish("web.screenshot", {"site": site})["error"]["code"] == "not_found"


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({}, "either url or site"),
        ({"url": "http://127.0.0.2/", "site": "shop"}, "either url or site"),
        ({"url": "http://127.0.0.2/", "version": 1}, "go with site"),
        ({"url": "file:///page.html"}, "http or https"),
        ({"url": "http://127.0.0.2/", "width": 100_000}, "width"),
    ],
)
def test_input_that_names_no_one_page_is_refused(tenant, given, words):
    assert words in refusal(tenant.run("web.screenshot", given), 422, "invalid_input")["detail"]


def test_a_dead_link_of_our_own_is_a_problem_and_not_the_jobs_end(tenant, receiver):
    artifact = tenant.upload(png(RED), "gone.png")
    tenant.delete(f"/v1/artifacts/{artifact['id']}")
    output = tenant.succeed("web.screenshot", {"url": page(receiver, f"<img src='{artifact['url']}'>")})
    assert [problem["code"] for problem in output["problems"]] == ["not_found"]
