import gzip

import pytest

from benchmarks import extraction
from tests.support import needs
from tests.support.client import refusal
from tests.support.loopback import endless, reply
from tests.support.receiver import Tripwire

SHELL = "<title>App</title><div id=app></div><script>app.innerHTML = '<p>Made by <a href=/js>a script</a>.'</script>"


def html(text):
    return reply(200, body=text.encode(), content_type="text/html")


def moved(to):
    return reply(302, headers={"Location": to})


def failure(tenant, url, code, **input):
    job = tenant.finish("web.read", {"url": url, **input})
    assert (job["status"], job["error"]["code"], job["credits"]["charged"]) == ("failed", code, 0), job
    return job["error"]


def test_a_page_is_read_with_no_vendor_and_its_links_start_from_where_it_was_found(tenant, receiver):
    final = receiver.always("/new/page", html("<title>Pumps</title><h1>Heat</h1><p>See <a href=next>more</a>."))
    job = tenant.finish("web.read", {"url": receiver.always("/old", moved("/new/page"))})
    markdown = f"# Heat\n\nSee [more]({receiver.url}/new/next)."
    assert job["output"] == {"url": final, "title": "Pumps", "markdown": markdown, "next_offset": None}
    assert (job["model"], job["credits"]["charged"]) == ("local-read", 1)


def test_a_meta_refresh_is_followed_like_a_redirect_but_not_forever(tenant, receiver):
    def refreshing(path, to):
        return receiver.always(path, html(f'<meta http-equiv="refresh" content="0;url={to}">Moving'))

    final = receiver.always("/here", html("<p>Arrived."))
    output = tenant.succeed("web.read", {"url": refreshing("/was", "/here")})
    assert (output["url"], output["markdown"]) == (final, "Arrived.")
    refreshing("/pong", "/ping")
    assert "more than 5 times" in failure(tenant, refreshing("/ping", "/pong"), "fetch_failed")["detail"]


def test_a_crawl_keeps_neither_a_shell_nor_a_refresh_but_goes_where_they_lead(tenant, receiver):
    start = receiver.always("/", html('<meta http-equiv="refresh" content="0;url=/app">Moving'))
    receiver.always("/app", html("<script src=a.js></script><nav><a href=/about>About</a></nav><p>Loading..."))
    about = receiver.always("/about", html("<p>We bake."))
    assert [page["url"] for page in tenant.succeed("web.crawl", {"url": start})["pages"]] == [about]


def test_a_long_page_comes_in_pieces_that_join_to_the_whole(tenant, receiver):
    paragraphs = [f"段落 {n} 🎨 has a few words of its own." for n in range(40)]
    url = receiver.always("/long", html("".join(f"<p>{each}</p>" for each in paragraphs)))
    pieces, offset = [], 0
    while offset is not None:
        output = tenant.succeed("web.read", {"url": url, "max_chars": 500, "offset": offset})
        pieces, offset = [*pieces, output["markdown"]], output["next_offset"]
    assert len(pieces) == 4
    assert "".join(pieces) == "\n\n".join(paragraphs)
    assert "input.offset: is past the end" in failure(tenant, url, "invalid_input", offset=5000)["detail"]


def test_a_compressed_page_in_a_mislabelled_legacy_encoding_is_read(tenant, receiver):
    text = "热泵把室外空气中的热量搬到室内，所以它用的电很少。"
    headers = {"Content-Type": "text/html; charset=ISO-8859-1", "Content-Encoding": "gzip"}
    url = receiver.always("/gbk", reply(200, body=gzip.compress(f"<p>{text}\0".encode("gbk")), headers=headers))
    assert tenant.succeed("web.read", {"url": url})["markdown"] == text


def test_a_docx_is_refused_and_a_missing_page_says_what_its_server_said(tenant, receiver):
    docx = receiver.serve("/report", b"PK\x03\x04" + bytes(26) + b"word/document.xml")
    assert "Office document" in failure(tenant, docx, "unsupported_type")["detail"]
    assert "404" in failure(tenant, receiver.always("/gone", reply(404)), "fetch_failed")["detail"]


def test_an_endless_page_and_a_gzip_bomb_are_refused_by_their_size(tenant, receiver):
    bomb = reply(200, body=gzip.compress(bytes(100 * 2**20), 1), headers={"Content-Encoding": "gzip"})
    for url in (receiver.always("/endless", endless(b"<html>")), receiver.always("/bomb", bomb)):
        assert failure(tenant, url, "too_large")["detail"] == "The page is larger than the limit of 25 MB."


@pytest.mark.parametrize("render", [False, True])
def test_a_redirect_to_a_guarded_address_is_blocked_before_any_connection(tenant, receiver, render):
    with Tripwire() as guarded:
        error = failure(tenant, receiver.always("/away", moved(guarded.url)), "blocked_address", render=render)
        assert "CAPGATE_OUTBOUND_ALLOW" in error["detail"]
        assert not guarded.tripped


@pytest.mark.parametrize("url", ["example.com", "ftp://127.0.0.2/a", "http://user:secret@127.0.0.2/"])
def test_what_is_not_a_plain_web_address_is_refused_at_once(tenant, url):
    assert "url" in refusal(tenant.run("web.read", {"url": url}), 422, "invalid_input")["detail"]


def test_our_own_signed_links_are_read_with_the_guard_on(tenant):
    artifact = tenant.upload(b"# Notes\n\nKept here.", "notes.md")
    output = tenant.succeed("web.read", {"url": artifact["url"]})
    assert (output["title"], output["markdown"]) == ("Notes", "# Notes\n\nKept here.")


def test_a_page_that_is_empty_without_javascript_says_so_and_is_read_with_render(tenant, receiver):
    needs.chromium()
    url = receiver.always("/app", html(SHELL))
    error = failure(tenant, url, "fetch_failed")
    assert "JavaScript" in error["detail"]
    assert "render: true" in error["hint"]
    output = tenant.succeed("web.read", {"url": url, "render": True})
    assert (output["title"], output["markdown"]) == ("App", f"Made by [a script]({receiver.url}/js).")


def test_render_makes_no_difference_to_what_is_not_html(tenant, receiver):
    url = receiver.serve("/data", b"[1, 2]")
    assert tenant.succeed("web.read", {"url": url, "render": True})["markdown"] == "```json\n[1, 2]\n```"


def test_a_bare_gateway_reads_the_sandboxs_samples_and_says_what_render_lacks(launch, receiver):
    tenant = launch(config="", workers=0, sandbox=True, chromium="/nowhere/chromium").tenant()
    result = tenant.succeed("web.search", {"query": "landing pages"})["results"][0]
    job = tenant.finish("web.read", {"url": result["url"]})
    assert (job["model"], job["output"]["title"]) == ("local-read", result["title"])
    assert "Ask for one thing only." in job["output"]["markdown"]

    url = receiver.always("/app", html(SHELL))
    assert "CAPGATE_CHROMIUM" in failure(tenant, url, "not_configured", render=True)["detail"]
    assert "CAPGATE_CHROMIUM" in failure(tenant, url, "fetch_failed")["hint"]


def test_the_main_text_of_real_articles_is_found(tenant, receiver):
    assert extraction.score(extraction.measure(tenant, receiver, needs.shared("extraction"))).f1 >= 0.95


def test_the_benchmark_scores_the_words_of_markdown_by_the_mean_over_pages():
    assert extraction.plain_text("# A\n\n[b](http://c.test/) **d**\\_e").split() == ["A", "b", "d_e"]
    score = extraction.score([("a b c d e", "a b c d x y"), ("one two", "")])
    assert score == (pytest.approx(1 / 3), 1 / 4)
