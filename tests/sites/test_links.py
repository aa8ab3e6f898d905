"""Finding links and routing paths, as pure functions."""

import unicodedata
from urllib.parse import quote, urljoin, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capgate.capabilities.page import routing
from capgate.content.site_links import SignedLink, rewrite, scan

PUBLIC = "https://gate.example/prefix"
OURS = SignedLink("ten_" + "1" * 30, "art_" + "2" * 30)
LINK = f"{PUBLIC}/files/{OURS.tenant_id}/{OURS.artifact_id}/a%20b.png?expires=1800000000&signature={'3' * 40}"


def targets(text, media_type="text/html"):
    return {link.target for link in scan({"docs/page": (media_type, text.encode())}, PUBLIC).local}


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ('<A HREF=" a.html?x=1#top ">', {"docs/a.html"}),
        ('<a href="../../../up/"><a href=".">', {"up/", "docs/"}),
        ('<img src="caf%65%CC%81&amp;co.png">', {"docs/café&co.png"}),
        (
            '<img srcset="a.png 1x, b,c.png 2x,d.png, data:image/png;base64,AA 3x">',
            {"docs/a.png", "docs/b,c.png", "docs/d.png"},
        ),
        ('<base href="/v2/"><script src="app.js"></script>', {"v2/app.js"}),
        ('<base href="https://cdn.example/"><img src="a.png">', set()),
        ("<style>p { background: url(/a.png) }</style><p style=\"background: url('/b.png')\">", {"a.png", "b.png"}),
        ('<a href="#top"><a href=""><a href="?p=2"><a href="mailto:a@b.example"><a href="//b.example/">', set()),
        ('<!-- <a href="a"> --><script>"<img src=b>"</script><code>&lt;a href="c"></code><a href="http://[">', set()),
        ("<!-- only a comment -->", set()),
        ("<div>" * 1000 + '<img src="/deep.png">', {"deep.png"}),
    ],
)
def test_a_pages_local_links_are_resolved_as_a_browser_resolves_them(page, expected):
    assert targets(page) == expected


def test_a_style_sheets_comments_and_strings_hold_no_links():
    sheet = """@import "a.css"; @import url( 'b c.css' ); /* url(no.png) */
        p { content: "url(no.png)"; fill: url(#paint); background: URL(../d.png), url("data:x,url(no.png)") }"""
    assert targets(sheet, "text/css") == {"docs/a.css", "docs/b c.css", "d.png"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk", "shift_jis"])
@pytest.mark.parametrize("ampersand", ["&", "&amp;", "&#38;", "&#x26;", "\\u0026"])
def test_only_the_signed_link_changes_in_any_encoding(encoding, ampersand):
    page = "<p>日本\r\n<img src='{}'>"
    content = page.format(LINK.replace("&", ampersand)).encode(encoding)
    assert scan({"a": ("text/html", content)}, PUBLIC).signed == {"a": {OURS}}
    assert rewrite({"a": content}, PUBLIC, {OURS: "/copy.png"}) == {"a": page.format("/copy.png").encode(encoding)}


@given(st.sampled_from([b"", b"\xff\xfe", b"\xfe\xff", b"<a href=", b"<?xml", b"url("]), st.binary())
def test_any_bytes_can_be_scanned_and_survive_a_rewrite(start, rest):
    content = start + rest
    assert not scan({"a": ("text/html", content), "b": ("text/css", content)}, PUBLIC).signed
    assert rewrite({"a": content}, PUBLIC, {OURS: "/copy.png"}) == {"a": content}


names = st.text(st.characters(codec="utf-8", exclude_characters="/\0"), min_size=1).filter(lambda name: name.strip("."))


@given(st.lists(names, min_size=1, max_size=4).map("/".join), st.sampled_from(["NFC", "NFD"]))
def test_every_file_is_reached_by_its_name_in_either_form(path, form):
    stored = unicodedata.normalize("NFC", path)
    asked = routing.requested_path("/" + quote(unicodedata.normalize(form, path)))
    assert routing.route(asked, {stored}) == (stored,)


@given(st.lists(st.sampled_from(["/", "\\", "%5C", "%2F", "%09", ".", "a", "b.example", "@", ":"])).map("".join))
def test_a_redirect_stays_on_the_host_and_leads_straight_to_the_file(raw):
    path = routing.requested_path(f"/{raw}")
    for file, outcome in routing.candidates(path or "").items():
        if isinstance(outcome, routing.Moved):
            assert (
                urlsplit(urljoin("http://site.example/", outcome.location.replace("\\", "/"))).netloc == "site.example"
            )
            followed = routing.route(routing.requested_path(outcome.location), {file})
            assert (type(followed), followed) == (routing.Found, (file,))
