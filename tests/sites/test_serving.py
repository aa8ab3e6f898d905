"""A site is served as a good static host serves it."""

import unicodedata

import pytest

from tests.support import archives, media
from tests.support.sites import NAVIGATION, SCRIPT, deploy, visit

LONG = "A line that is worth compressing.\n" * 100
TYPES = {
    "app.js": "text/javascript; charset=utf-8",
    "module.mjs": "text/javascript; charset=utf-8",
    "style.css": "text/css; charset=utf-8",
    "PAGE.HTML": "text/html; charset=utf-8",
    "code.wasm": "application/wasm",
    "logo.svg": "image/svg+xml",
    "font.woff2": "font/woff2",
    "data.json": "application/json",
    "LICENSE": "application/octet-stream",
}
FILES = {
    **dict.fromkeys(TYPES, "the same bytes"),
    "index.html": "home",
    "about.html": "about",
    "docs/index.html": "docs",
    "other.example/index.html": "a folder named like a host",
    "both.html": "the page",
    "both/index.html": "the folder",
    "404.html": "our own",
    "long.txt": LONG,
    "empty.txt": "",
    "图表/がぞう🎨 café.html": "far",
    "100% a+b#c.txt": "odd",
}


@pytest.fixture(scope="module")
def url(shared_gateway):
    return deploy(shared_gateway.tenant(), FILES)["url"]


@pytest.fixture
def get(gateway, url):
    return lambda path, **options: visit(gateway, url, path, **options)


def test_a_media_type_follows_the_path_and_not_the_bytes(get):
    assert {path: get(path).headers["content-type"] for path in TYPES} == TYPES
    assert get("app.js").headers["x-content-type-options"] == "nosniff"


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("", "home"),
        ("?a=1", "home"),
        ("index.html", "home"),
        ("about", "about"),
        ("docs/", "docs"),
        ("both", "the page"),
        ("both/", "the folder"),
        ("empty.txt", ""),
        ("100%25%20a+b%23c.txt", "odd"),
        ("图表/がぞう🎨 café", "far"),
        (unicodedata.normalize("NFD", "图表/がぞう🎨 café.html"), "far"),
    ],
)
def test_index_pages_clean_urls_and_names_in_any_script_are_found(get, path, text):
    response = get(path)
    assert (response.status_code, response.text) == (200, text)


@pytest.mark.parametrize(
    ("path", "location"),
    [
        ("docs", "/docs/"),
        ("docs?q=a%20b&r=%26", "/docs/?q=a%20b&r=%26"),
        ("about/?q=1", "/about?q=1"),
        ("/other.example", "/other.example/"),
        ("//other.example", "/other.example/"),
    ],
)
def test_a_redirect_mends_the_final_slash_keeps_the_query_and_stays_on_the_host(get, path, location):
    response = get(path)
    assert (response.status_code, response.headers["location"]) == (301, location)


@pytest.mark.parametrize("path", ["nothing", "app.js/", "docs/../about", "docs%2Findex.html", "%00", "%ff", "a" * 5000])
def test_what_is_missing_gets_the_sites_own_page_uncached(get, path):
    response = get(path, headers={"Range": "bytes=0-1", "If-None-Match": "*"})
    assert (response.status_code, response.text, response.headers["cache-control"]) == (404, "our own", "no-store")


def test_everything_is_revalidated_and_an_unchanged_file_is_not_sent_again(get):
    for path in ("", "app.js"):
        first = get(path)
        assert first.headers["cache-control"] == "no-cache"
        again = get(path, headers={"If-None-Match": f'"other", W/{first.headers["etag"]}'})
        assert (again.status_code, again.content, again.headers["etag"]) == (304, b"", first.headers["etag"])
    assert get("about", headers={"If-None-Match": first.headers["etag"]}).status_code == 200


def test_ranges_count_the_files_own_bytes(get):
    part = get("long.txt", headers={"Range": "bytes=2-5", "Accept-Encoding": "gzip"})
    assert (part.status_code, part.text, part.headers["content-range"]) == (206, "line", f"bytes 2-5/{len(LONG)}")
    assert get("long.txt", headers={"Range": "bytes=2-5", "If-Range": '"older"'}).text == LONG
    past = get("long.txt", headers={"Range": "bytes=9999-"})
    assert (past.status_code, past.headers["content-range"]) == (416, f"bytes */{len(LONG)}")


def test_gzip_has_its_own_validator(get):
    gzip = {"Accept-Encoding": "br, gzip"}
    plain, packed = get("long.txt"), get("long.txt", headers=gzip)
    assert (packed.text, packed.headers["content-encoding"], plain.text) == (LONG, "gzip", LONG)
    assert packed.num_bytes_downloaded < len(LONG) / 10
    unchanged = get("long.txt", headers=gzip | {"If-None-Match": packed.headers["etag"]})
    assert unchanged.status_code == 304
    assert {each.headers["vary"] for each in (plain, packed, unchanged)} == {"Accept-Encoding"}
    assert get("long.txt", headers={"If-None-Match": packed.headers["etag"]}).status_code == 200
    assert "content-encoding" not in get("long.txt", headers={"Accept-Encoding": "gzip;q=0, *"}).headers


@pytest.mark.parametrize(("path", "coding"), [("long.txt", "identity"), ("long.txt", "gzip"), ("nothing", "gzip")])
def test_head_says_what_get_would(get, path, coding):
    def facts(response):
        names = ("content-length", "content-type", "content-encoding", "etag")
        return response.status_code, *map(response.headers.get, names)

    head, whole = (get(path, method=method, headers={"Accept-Encoding": coding}) for method in ("HEAD", "GET"))
    assert (facts(head), head.content) == (facts(whole), b"")


def test_an_unknown_host_under_the_domain_gets_a_plain_page(gateway, url):
    for address in (url.replace("launch-", "lunch-"), url.replace("launch-", "www.launch-")):
        response = visit(gateway, address)
        assert (response.status_code, response.headers["content-type"]) == (404, "text/html; charset=utf-8")
    assert visit(gateway, url.replace("launch", "LAUNCH")).text == "home"


def test_a_single_page_app_falls_back_only_for_page_routes(gateway, tenant):
    url = deploy(tenant, {"index.html": "app", "about.html": "about"}, spa=True)["url"]
    for path, headers in [("users/7", NAVIGATION), ("users/jane.doe", NAVIGATION), ("users/", None), ("users", None)]:
        page = visit(gateway, url, path, headers=headers)
        assert (page.status_code, page.text, page.headers["cache-control"]) == (200, "app", "no-cache")
    assert visit(gateway, url, "about").text == "about"
    json = {"Accept": "application/json"}
    for path, headers in [("a.js", SCRIPT), ("a.js", NAVIGATION), ("a.js", None), ("chunk", SCRIPT), ("api/x", json)]:
        missing = visit(gateway, url, path, headers=headers)
        assert (missing.status_code, missing.headers["cache-control"]) == (404, "no-store")

    deploy(tenant, {"index.html": "newer"})
    assert visit(gateway, url, "users/7").text == "newer"
    tenant.succeed("page.configure", {"site": "launch", "spa": False})
    assert visit(gateway, url, "users/7").status_code == 404


def test_a_page_in_a_legacy_encoding_is_not_labelled_utf_8(gateway, tenant):
    page = '<meta charset="gbk"><p>你好'.encode("gbk")
    archive = media.data_uri(archives.zip_of({"index.html": page}), "application/zip")
    response = visit(gateway, tenant.succeed("page.deploy", {"site": "old", "archive": archive})["url"])
    assert (response.content, response.headers["content-type"]) == (page, "text/html")
