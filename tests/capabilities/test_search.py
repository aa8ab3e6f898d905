import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capgate.providers.searching import Search
from capgate.providers.searxng import query_for
from tests.support.client import refusal
from tests.support.loopback import Gate, hang_up, reply
from tests.support.receiver import Tripwire
from tests.support.vendors import searxng
from tests.support.vendors.searxng import found, result

PASSING_FAULTS = {
    "limiter": searxng.LIMITER,
    "engines blocked": searxng.ENGINES_BLOCKED,
    "500": searxng.CRASHED,
    "502": reply(502),
    "no answer": hang_up,
    "html": reply(200, body=b"<html>"),
}
passing_faults = pytest.mark.parametrize("fault", PASSING_FAULTS.values(), ids=PASSING_FAULTS)


def search(tenant, script, *results, **input):
    script.next("searxng", "search", found(*results))
    return tenant.succeed("web.search", {"query": script.prompt, **input})["results"]


@passing_faults
def test_a_failed_search_falls_back(tenant, script, fault):
    script.always("searxng", "search", fault)
    job = tenant.finish("web.search", {"query": script.prompt})
    assert (job["provider"], len(job["output"]["results"]), job["credits"]["charged"]) == ("backup", 10, 2)


@passing_faults
def test_a_failed_search_is_repeated_and_charged_once(tenant, script, fault):
    script.next("searxng", "search", fault, fault)
    job = tenant.finish("web.search", {"query": script.prompt}, model="search")
    assert (job["status"], job["credits"]["charged"], len(script.seen["search"])) == ("succeeded", 1, 3)


@pytest.mark.parametrize(
    ("fault", "code", "words", "requests"),
    [
        (searxng.JSON_IS_OFF, "provider_unavailable", "add json to search.formats", 1),
        (searxng.ENGINES_BLOCKED, "provider_unavailable", "google: CAPTCHA", 4),
        (searxng.BAD_PARAMETER, "provider_rejected", "Invalid value for time_range", 1),
        (reply(302, headers={"Location": "/outside"}), "provider_unavailable", "answered 302", 1),
    ],
)
def test_a_search_that_cannot_work_says_why_and_is_free(tenant, script, fault, code, words, requests):
    script.always("searxng", "search", fault)
    job = tenant.finish("web.search", {"query": script.prompt}, model="search")
    assert (job["error"]["code"], job["credits"]["charged"], len(script.seen["search"])) == (code, 0, requests)
    assert words in job["error"]["detail"]


def test_finding_nothing_is_a_success(tenant, script):
    assert search(tenant, script) == []


def test_results_count_even_where_some_engines_were_blocked(tenant, script):
    script.next("searxng", "search", found(result("https://a.example/"), unresponsive=[["google", "CAPTCHA"]]))
    assert len(tenant.succeed("web.search", {"query": script.prompt})["results"]) == 1


def test_filters_are_sent_and_also_applied_before_the_count(tenant, script):
    hosts = ["notexample.com", "ads.example.com", "Example.com", "example.com.other.example", "bücher.example"]
    pages = [result(f"https://{host}/") for host in (*hosts, "docs.example.com")]
    filters = {"domains": ["https://EXAMPLE.com/", "bücher.example"], "exclude_domains": ["*.ads.example.com"]}
    kept = search(tenant, script, *pages, count=2, recency="week", **filters)
    assert [(each["index"], each["url"]) for each in kept] == [(1, pages[2]["url"]), (2, pages[4]["url"])]
    assert script.seen["search"][0].query == {
        "q": f"{script.prompt} site:example.com OR site:xn--bcher-kva.example -site:ads.example.com",
        "format": "json",
        "time_range": "week",
    }


@pytest.mark.parametrize("domain", ["", "example.com/docs", "a.example OR site:b.example", "!!g", "me@a.example"])
def test_a_domain_that_is_not_one_is_refused(tenant, domain):
    problem = refusal(tenant.run("web.search", {"query": "q", "domains": [domain]}), 422, "invalid_input")
    assert [error["field"] for error in problem["errors"]] == ["input.domains.0"]


def test_repeats_and_links_that_are_not_web_pages_are_left_out(tenant, script):
    urls = ["https://a.example/", "https://a.example/", "javascript:alert(1)", "http://[", "http://a:b/", "", None]
    assert [each["url"] for each in search(tenant, script, *map(result, urls))] == ["https://a.example/"]


def test_crawled_text_is_cleaned_and_gaps_are_filled(tenant, script):
    dirty, bare = result("https://a.example/", "nul \x00", "half \ud83d"), result("https://b.example/", None, None)
    texts = [(each["title"], each["snippet"]) for each in search(tenant, script, dirty, bare)]
    assert texts == [("nul \ufffd", "half \ufffd"), ("https://b.example/", "")]


def test_dates_are_given_in_utc_or_not_at_all(tenant, script):
    dates = ["2026-03-01T12:00:00", "2026-03-01T14:00:00+02:00", "yesterday", 5, "0001-01-01T00:00:00+05:00"]
    pages = [result(f"https://a.example/{number}", published=date) for number, date in enumerate(dates)]
    published = [each["published_at"] for each in search(tenant, script, *pages)]
    assert published == ["2026-03-01T12:00:00Z"] * 2 + [None] * 3


def test_a_query_stays_text(tenant, script):
    tenant.succeed("web.search", {"query": f"{script.prompt} !!g :fr <3 hi! C++ 100%25 &format=html#图"})
    (seen,) = script.seen["search"]
    assert seen.query == {"q": f'{script.prompt} "!!g" ":fr" "<3" hi! C++ 100%25 &format=html#图', "format": "json"}


@given(st.text('!:<ab" \t\n\u00a0\u3000\x1c'))
def test_no_word_reaches_searxng_as_a_command_and_none_is_lost(query):
    sent = query_for(Search(query=query))
    assert not any(word.startswith(("!", ":", "<")) for word in sent.split())
    assert sent.replace('"', "") == query.replace('"', "")


def test_later_pages_make_up_for_what_the_filters_took(tenant, script):
    pages = [found(result(f"https://a.example/{n}"), result(f"https://b.example/{n}")) for n in range(5)]
    script.next("searxng", "search", *pages)
    results = tenant.succeed("web.search", {"query": script.prompt, "domains": ["a.example"]})["results"]
    assert [each["url"] for each in results] == [f"https://a.example/{n}" for n in range(3)]
    assert [seen.query.get("pageno") for seen in script.seen["search"]] == [None, "2", "3"]


def test_content_adds_each_page_and_says_why_where_it_cannot(tenant, script, receiver):
    long_text = "A sentence of some length. " * 1000
    with Tripwire() as tripwire:
        urls = [
            receiver.serve("/short", b"Heat pumps move heat."),
            receiver.serve("/long", long_text.encode()),
            receiver.always("/gone", reply(404)),
            receiver.serve("/binary", b"\x89PNG\r\n" + bytes(100)),
            receiver.always("/moved", reply(302, headers={"Location": tripwire.url})),
        ]
        short, long, *unread = search(tenant, script, *map(result, urls), content=True)
        assert not tripwire.tripped
    assert short["markdown"] == "Heat pumps move heat."
    assert not short.keys() & {"next_offset", "content_error"}
    assert 9000 < len(long["markdown"]) <= 10_000
    rest = tenant.succeed("web.read", {"url": long["url"], "offset": long["next_offset"]})["markdown"]
    assert (long["markdown"] + rest).split() == long_text.split()
    assert [each["content_error"]["code"] for each in unread] == ["fetch_failed", "unsupported_type", "blocked_address"]
    assert not any("markdown" in each for each in unread)


def test_without_content_no_page_is_fetched(tenant, script, receiver):
    (only,) = search(tenant, script, result(receiver.serve("/page", b"Text.")))
    assert (only.keys(), receiver.seen) == ({"index", "title", "url", "snippet", "published_at"}, [])


def test_pages_are_read_side_by_side_and_one_that_hangs_does_not_fail_the_search(tenant, script, receiver):
    hangs = Gate()

    async def after_the_other_was_asked_for(request, usual):
        await asyncio.to_thread(hangs.wait_until_reached)
        return await reply(200, body=b"Text.")(request, usual)

    urls = receiver.always("/first", after_the_other_was_asked_for), receiver.always("/second", hangs)
    script.next("searxng", "search", found(*map(result, urls)))
    first, second = tenant.succeed("web.search", {"query": script.prompt, "content": True})["results"]
    assert (first["markdown"], second["content_error"]["code"]) == ("Text.", "timeout")
