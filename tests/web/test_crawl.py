import gzip

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st
from yarl import URL

from capgate.capabilities.web.crawl.scope import check_pattern, identity, matches
from capgate.content.sitemaps import MOST_ADDRESSES, parse_sitemap
from tests.support.client import refusal
from tests.support.loopback import Gate, endless, hang_up, reply
from tests.support.receiver import Receiver, Tripwire


def html(name, *links, head=""):
    menu = "".join(f'<a href="{link}">link</a> ' for link in links)
    text = f"This is the page called {name}, and it has a few words to say about itself."
    return f"<!doctype html><title>{name}</title>{head}<nav>{menu}</nav><main><p>{text}</p></main>"


def sitemap(*addresses, item="url"):
    root = "urlset" if item == "url" else "sitemapindex"
    items = "".join(f"<{item}><loc>{address}</loc></{item}>" for address in addresses)
    return f'<?xml version="1.0"?><{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{items}</{root}>'.encode()


class Site(Receiver):
    def page(self, path, *links, head="", name=None, headers=None):
        body = html(name or path, *links, head=head).encode()
        return self.always(path, reply(200, body=body, content_type="text/html", headers=headers))

    def pages(self, *paths):
        for path in paths:
            self.page(path)

    def redirect(self, path, to):
        return self.always(path, reply(301, headers={"Location": to}))

    def robots(self, text):
        self.serve("/robots.txt", text.encode())

    @property
    def asked(self):
        return [seen.target for seen in self.seen if seen.path not in ("/robots.txt", "/sitemap.xml")]


@pytest.fixture
def site():
    with Site() as server:
        server.always("/robots.txt", reply(404))
        yield server


def crawl(tenant, site, start="/", **input):
    return tenant.succeed("web.crawl", {"url": site.url + start, **input})


def paths(output):
    return [URL(page["url"]).path_qs for page in output["pages"]]


def reasons(output):
    return {URL(each["url"]).path_qs: each["reason"] for each in output["skipped"]}


def test_a_site_is_read_nearest_first_stored_as_markdown_and_charged_by_the_page(gateway, tenant, site):
    site.page("/", "/a", "/b", "mailto:me@a.example", "/logo.png")
    site.page("/a", "/a/deeper", "/")
    site.page("/a/deeper", "/a/deepest")
    site.pages("/b")
    job = tenant.start("web.crawl", {"url": site.url, "depth": 2, "max_pages": 50})
    assert job["credits"]["reserved"] == 50
    job = tenant.ended(job)
    output = job["output"]
    assert paths(output) == site.asked == ["/", "/a", "/b", "/a/deeper"]
    assert reasons(output) == {"/logo.png": "unsupported_type", "/a/deepest": "too_deep"}
    assert (job["credits"]["charged"], output["stopped_by"]) == (4, None)
    last = output["pages"][-1]
    assert (last["title"], last["artifact"]["name"]) == ("/a/deeper", "a-deeper.md")
    assert last["artifact"]["media_type"] == "text/markdown"
    assert "the page called /a/deeper" in gateway.http.get(last["artifact"]["url"]).text
    assert tenant.wait_for_event(job, "job.progress")["data"] == {"message": "crawling", "done": 1, "total": 50}


def test_include_and_exclude_decide_what_is_fetched_and_the_start_still_gives_its_links(tenant, site):
    site.page("/", "/docs/a", "/docs/old/b", "/blog/c")
    site.pages("/docs/a")
    output = crawl(tenant, site, include=["/docs/*"], exclude=["/docs/old/"])
    assert (paths(output), site.asked) == (["/docs/a"], ["/", "/docs/a"])
    assert reasons(output) == dict.fromkeys(["/", "/docs/old/b", "/blog/c"], "excluded")


def test_no_page_comes_twice(tenant, site):
    site.page("/", "/a#top", "/a#end", "/%61", "/a?utm_source=x", "/old", "/print", "/copy", "/b", "/c/")
    site.page("/a")
    site.redirect("/old", "/a")
    site.page("/print", head='<link rel="canonical" href="/a">')
    site.page("/copy", name="/a")
    site.redirect("/b", "/c/")
    site.page("/c/", head='<link rel="canonical" href="/">')  # a template's fault, which must not lose the page
    output = crawl(tenant, site)
    assert paths(output) == ["/", "/a", "/c/"]
    assert reasons(output) == dict.fromkeys(["/old", "/print", "/copy"], "duplicate")
    assert len(site.asked) == len(set(site.asked))


def test_links_are_resolved_against_the_base_tag_else_the_final_address(tenant, site):
    site.redirect("/start", "/docs/")
    site.page("/docs/", "guide")
    site.page("/docs/guide", "page", head='<base href="/other/">')
    site.page("/other/page")
    assert paths(crawl(tenant, site, "/start")) == ["/docs/", "/docs/guide", "/other/page"]


def test_a_page_in_a_legacy_encoding_gives_its_text(gateway, tenant, site):
    text = "热泵把室外空气中的热量搬进室内，所以比电暖器省电得多。"
    site.serve("/", f'<html><meta charset="gb2312"><title>热泵</title><p>{text}</p>'.encode("gbk"))
    (page,) = crawl(tenant, site, depth=0)["pages"]
    assert (page["title"], text in gateway.http.get(page["artifact"]["url"]).text) == ("热泵", True)


def test_each_hop_of_a_redirect_is_judged(tenant, site):
    with Tripwire() as tripwire, Site() as other:
        site.robots("User-agent: *\nDisallow: /private")
        site.page("/", "/away", "/inward", "/sneak", "/loop", f"{other.url}/linked")
        site.redirect("/away", f"{other.url}/page")
        site.redirect("/inward", tripwire.url)
        site.redirect("/sneak", "/private/page")
        site.redirect("/loop", "/loop")
        output = crawl(tenant, site)
        assert (tripwire.tripped, other.seen, site.at("/private/page")) == (False, [], [])
    elsewhere = dict.fromkeys(["/away", "/inward", "/linked"], "other_site")
    assert reasons(output) == {**elsewhere, "/sneak": "robots_txt", "/loop": "fetch_failed"}


def test_the_site_is_the_one_that_the_start_redirects_to(tenant, site):
    with Site() as other:
        site.redirect("/", other.page("/home", "/next"))
        other.pages("/next")
        assert [page["url"] for page in crawl(tenant, site)["pages"]] == [f"{other.url}/home", f"{other.url}/next"]


def test_a_start_that_leads_past_the_guard_is_blocked_with_no_connection(tenant, site):
    with Tripwire() as tripwire:
        for url in (tripwire.url, site.redirect("/", tripwire.url)):
            assert tenant.finish("web.crawl", {"url": url})["error"]["code"] == "blocked_address"
        assert not tripwire.tripped


@pytest.mark.parametrize(
    ("path", "fault", "code", "words"),
    [
        ("/", reply(404), "fetch_failed", "answered 404"),
        ("/", reply(200, body=b"\x89PNG\r\n"), "unsupported_type", "an image"),
        ("/", endless(b"<html>"), "too_large", "larger than the limit"),
        ("/", reply(429, headers={"Retry-After": "3600"}), "fetch_failed", "a wait of 3600 s"),
        ("/robots.txt", reply(200, body=b"\xef\xbb\xbfUser-agent: *\r\nDisallow: /"), "fetch_failed", "not allow /"),
        ("/robots.txt", endless(b"User-agent: *\nDisallow: /\n"), "fetch_failed", "not allow /"),
        ("/robots.txt", reply(500), "fetch_failed", "Without its robots.txt"),
        ("/robots.txt", hang_up, "fetch_failed", "Without its robots.txt"),
    ],
)
def test_a_start_that_cannot_be_read_fails_the_job_with_its_cause(tenant, site, path, fault, code, words):
    site.always(path, fault)
    job = tenant.finish("web.crawl", {"url": site.url})
    assert (job["error"]["code"], job["credits"]["charged"]) == (code, 0)
    assert words in job["error"]["detail"]
    assert site.asked == (["/"] if path == "/" else [])


def test_a_later_page_that_cannot_be_read_is_only_skipped(tenant, site):
    site.page("/", "/gone", "/report", "/blank", "/fine")
    site.always("/robots.txt", reply(403))  # any 4xx means that there are no rules
    site.always("/gone", reply(404))
    site.serve("/report", b"PK\x03\x04 word/document.xml")
    site.serve("/blank", b" ")
    site.pages("/fine")
    output = crawl(tenant, site)
    assert paths(output) == ["/", "/fine"]
    assert reasons(output) == {"/gone": "fetch_failed", "/report": "unsupported_type", "/blank": "empty"}


def test_the_rules_for_this_crawler_and_a_pages_own_wishes_are_obeyed(tenant, site):
    site.robots("User-agent: *\nDisallow: /\n\nUser-agent: CapGate\nDisallow: /no\nAllow: /no/but")
    site.page("/", "/no/a", "/no/but", "/hidden", "/tagged", "/end")
    site.page("/hidden", "/behind", head='<meta name="robots" content="noindex">')
    site.page("/tagged", "/never", headers={"X-Robots-Tag": "capgate: none"})
    site.page("/end", "/never", head='<meta name="robots" content="nofollow">')
    site.page("/no/but", headers={"X-Robots-Tag": "otherbot: noindex, nofollow"})
    site.pages("/behind")
    output = crawl(tenant, site)
    assert paths(output) == ["/", "/no/but", "/end", "/behind"]
    assert reasons(output) == {"/no/a": "robots_txt", "/hidden": "noindex", "/tagged": "noindex"}
    assert (len(site.at("/robots.txt")), site.at("/no/a"), site.at("/never")) == (1, [], [])


def test_sitemaps_add_the_pages_that_no_link_leads_to(tenant, site):
    with Site() as other:
        listed = (f"{site.url}/{name}" for name in ("index.xml", "missing.xml", "pages.xml.gz"))
        site.robots(f"Sitemap: {site.url}/index.xml")
        site.serve("/index.xml", sitemap(*listed, f"{other.url}/map.xml", item="sitemap"))
        site.serve("/pages.xml.gz", gzip.compress(sitemap(f"{site.url}/orphan", f"{other.url}/foreign")))
        site.pages("/", "/orphan")
        output = crawl(tenant, site)
        assert (paths(output), reasons(output), other.seen) == (["/", "/orphan"], {"/foreign": "other_site"}, [])
    assert len(site.at("/index.xml")) == 1


def test_the_usual_sitemap_is_tried_where_robots_txt_names_none(tenant, site):
    site.serve("/sitemap.xml", sitemap(f"{site.url}/orphan"))
    site.pages("/", "/orphan")
    assert paths(crawl(tenant, site)) == ["/", "/orphan"]


def test_a_busy_page_is_asked_again_and_a_site_that_keeps_refusing_is_left(tenant, site):
    site.page("/", "/busy", "/refusing", "/after")
    site.next("/busy", reply(503, headers={"Retry-After": "1"}))
    site.pages("/busy")
    site.always("/refusing", reply(429, headers={"Retry-After": "86400"}))
    output = crawl(tenant, site)
    assert (paths(output), output["stopped_by"]) == (["/", "/busy"], "rate_limited")
    assert site.asked == ["/", "/busy", "/busy", "/refusing"]
    assert reasons(output) == dict.fromkeys(["/refusing", "/after"], "rate_limited")


def test_a_crawl_gives_what_it_has_when_its_time_is_nearly_up(tenant, site):
    site.page("/", "/hangs", "/after")
    site.always("/hangs", Gate())
    job = tenant.finish("web.crawl", {"url": site.url}, timeout_seconds=18)
    assert (paths(job["output"]), job["output"]["stopped_by"], job["credits"]["charged"]) == (["/"], "time_limit", 1)
    assert reasons(job["output"]) == dict.fromkeys(["/hangs", "/after"], "time_limit")


def test_an_endless_calendar_and_a_link_farm_end_with_a_short_report(tenant, site):
    async def calendar(request, _usual):
        day = int(request.query.get("day", 0))
        return web.Response(text=html(day, *(f"/?day={day * 6000 + n}" for n in range(1, 6001))))

    site.always("/", calendar)
    output = crawl(tenant, site, max_pages=2, depth=20)
    assert (site.asked, output["stopped_by"]) == (["/", "/?day=1"], "max_pages")
    assert output["skipped_counts"] == {"max_pages": 5000, "too_many_links": 2}
    assert len(output["skipped"]) == 22


def test_a_tenant_can_crawl_its_own_site_with_the_guard_on(tenant):
    files = [{"path": "index.html", "text": html("home", "about")}, {"path": "about.html", "text": html("about", "/")}]
    deployed = tenant.succeed("page.deploy", {"site": "mine", "files": files})
    for url in (deployed["url"], deployed["preview_url"]):
        assert [page["title"] for page in tenant.succeed("web.crawl", {"url": url})["pages"]] == ["home", "about"]


def test_a_regular_expression_is_refused_as_a_pattern(tenant, site):
    problem = refusal(tenant.run("web.crawl", {"url": site.url, "include": ["^/docs/.*"]}), 422, "invalid_input")
    assert "not a regular expression" in problem["detail"]


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("/docs/*", "/docs", True),
        ("/docs/*", "/docsearch", False),
        ("docs/", "/docs/a/b", True),
        ("https://a.example/docs/", "/docs/a", True),
        ("*.pdf", "/a/b.pdf?v=2", True),
        ("*?page=*", "/list?page=2", True),
        ("*?page=*", "/xpage=2", False),
        ("/文档/", "/%E6%96%87%E6%A1%A3/a", True),
        ("/[a]", "/a", False),
    ],
)
def test_a_pattern_is_a_prefix_or_has_stars(pattern, path, expected):
    assert matches(URL(f"https://a.example{path}"), [check_pattern(pattern)]) is expected


def test_spellings_of_one_address_are_one_page_and_others_are_not():
    same = ["http://www.A.example/~a?x=1&y=2", "https://a.example:443/b/../%7ea?y=2&gclid=1&x=1#top"]
    assert len({identity(URL(each, encoded=True)) for each in same}) == 1
    different = ["/a", "/a/", "/A", "/a?x=1", "/a?x=2", ":8080/a", ".b.example/a", "/a%2Fb", "/a/b"]
    assert len({identity(URL(f"https://a.example{each}")) for each in different}) == len(different)


ADDRESSES = ["https://a.example/1", "https://a.example/图"]


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf\n" + sitemap(*ADDRESSES),
        sitemap(*ADDRESSES).decode().encode("utf-16"),
        sitemap(*(f"\n  <![CDATA[{address}]]>\n" for address in ADDRESSES)),
        sitemap(*ADDRESSES).replace(b"</url>", b"<i:image><i:loc>https://a.example/p.png</i:loc></i:image></url>"),
        sitemap(*ADDRESSES, "https://a.example/cut")[:-25],
        gzip.compress("\r\n".join(ADDRESSES).encode()),
    ],
)
def test_a_sitemap_as_sites_really_serve_it_gives_its_pages(content):
    assert parse_sitemap(content) == (ADDRESSES, [])


def test_a_sitemaps_entities_are_never_expanded():
    content = b'<!DOCTYPE urlset [<!ENTITY e "https://a.example/">]><urlset><url><loc>&e;</loc></url></urlset>'
    assert parse_sitemap(content) == ([], [])


def test_a_sitemap_is_read_only_as_far_as_the_protocol_allows():
    assert len(parse_sitemap(sitemap(*range(MOST_ADDRESSES + 10))).pages) == MOST_ADDRESSES
    assert parse_sitemap(gzip.compress(b" " * 51 * 1024**2 + sitemap(*ADDRESSES), 1)) == ([], [])


@given(st.integers(0, 200), st.binary(max_size=20), st.booleans())
def test_damage_to_a_sitemap_never_loses_what_came_before_it(at, junk, zipped):
    whole = sitemap(*ADDRESSES)
    damaged = whole[:at] + junk
    intact = whole[:at].count(b"</loc>")
    assert parse_sitemap(gzip.compress(damaged) if zipped else damaged).pages[:intact] == ADDRESSES[:intact]
